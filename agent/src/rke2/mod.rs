//! What we know of RKE2.

pub mod charts;
mod config_file;
pub mod datastore;
mod installed;
mod key_table;
pub mod keys;
pub mod kube_vip;
pub mod log;
mod named_files;
mod network;
pub mod paths;
mod role;
mod selection;
mod settings;
pub mod skew;
mod token;
mod variables;
mod version;

pub use config_file::{ConfigFile, long_name};
pub use installed::Installed;
pub(crate) use keys::key;
pub use network::{API_PORT, Cni, ETCD_CLIENT_PORT, ETCD_PEER_PORT, Family, Ranges, cni_interfaces};
pub use role::Role;
pub use selection::{ChartGroup, ChartSelection};
pub use settings::{Setting, Settings};
pub use token::{Credential, Token};
pub use variables::key_of_variable;
pub use version::{Version, Versions};

/// Names the manifest file that last applied an object.
pub const OWNER_ANNOTATION: &str = "objectset.rio.cattle.io/owner-name";

/// Where RKE2 keeps its own objects.
pub const NAMESPACE: &str = "kube-system";

/// The kubelet sets these kernel parameters, or exits on other values where it may not set them.
pub const KUBELET_SYSCTLS: [(&str, &str); 4] = [
    ("vm.overcommit_memory", "1"),
    ("vm.panic_on_oom", "0"),
    ("kernel.panic", "10"),
    ("kernel.panic_on_oops", "1"),
];

/// RKE2's own Pod Security file exempts these beside its own namespace, under the CIS profile.
pub const CIS_EXEMPT_NAMESPACES: [&str; 2] = ["compliance-operator-system", "tigera-operator"];
