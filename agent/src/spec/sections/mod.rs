//! The spec's keys. Their doc comments are the descriptions in the JSON Schema.

mod ca;
mod cluster;
mod files;
mod host;
mod registries;
mod rke2;
mod vsphere;

use std::collections::BTreeMap;
use std::time::Duration;

pub use cluster::{Cluster, NodeSettings, Vip};
pub use files::{UserFile, file_text};
pub(super) use host::is_name;
pub use host::{Firewalld, HostFixes};
pub use registries::{Registries, RegistryAuth, RegistryConfig};
pub use vsphere::{StorageClassSettings, Topology, Trust, VCenter, Vsphere};

use super::decode::section;
use super::{ChartValues, Item, Manifest, MetricsPath, NodeName, Object, ProxyUrl, Waiver};
use crate::finding::Finding;
use crate::rke2::key;
use crate::rke2::{Role, Settings, Token};
use crate::util::choice::choice;

section! {
    Spec {
        /// Delivered last: a spec without it is still arriving.
        role: Role,
        /// Who initialises the node: vSphere's CPI, a controller from `manifests`, or RKE2 itself.
        provider: Provider,
        /// `manual` writes the files, but leaves the first start to `rke2-init apply`.
        start: Start = Start::Auto,
        /// How to find or create the cluster.
        cluster: Cluster,
        /// This node alone.
        node: NodeSettings,
        /// The CPI and the CSI. Needed on servers only.
        vsphere: Option<Vsphere>,
        /// RKE2's own keys.
        rke2: Settings,
        /// Helm values by chart name, merged over ours into one HelmChartConfig.
        charts: BTreeMap<String, ChartValues>,
        /// What Helm does when one of those charts fails. `retry` needs a recent RKE2 on every server.
        chart_failure_policy: Option<FailurePolicy>,
        /// Kubernetes manifests by name, as text or as files.
        manifests: BTreeMap<String, Manifest>,
        /// Files by absolute path, written before RKE2 starts.
        files: BTreeMap<String, UserFile>,
        /// RKE2's registries.yaml.
        registries: Registries,
        /// The proxy for RKE2 and containerd.
        proxy: Proxy,
        /// Cluster-wide Pod Security defaults.
        pod_security: Option<PodSecurity>,
        /// A switch for each host fix, and what else the host needs before RKE2 starts.
        host: HostFixes,
        /// How a start on changed settings is judged.
        trial: TrialSettings,
        /// A `.prom` file that the daemon keeps fresh, in the folder of node_exporter's textfile collector.
        metrics_file: Option<MetricsPath>,
        /// Ids of checks to pass over, and `change.KEY` for a fixed setting that may change.
        ignore_checks: Vec<Waiver>,
    }
}

choice! { Provider { None = "none", Vsphere = "vsphere", External = "external" } }
choice! { Start { Auto = "auto", Manual = "manual" } }
choice! { FailurePolicy { Reinstall = "reinstall", Abort = "abort", Retry = "retry" } }
choice! { SecurityLevel { Privileged = "privileged", Baseline = "baseline", Restricted = "restricted" } }

section! {
    TrialSettings {
        /// How long RKE2 may take to be healthy before its last healthy settings are put back. Default: 10m.
        timeout: Duration = Duration::from_mins(10),
        /// How long it must stay healthy. Default: 20s.
        steady: Duration = Duration::from_secs(20),
    }
}

section! {
    Proxy {
        /// The proxy for http URLs.
        http: Option<ProxyUrl>,
        /// The proxy for https URLs.
        https: Option<ProxyUrl>,
        /// More hosts, domains and ranges to reach directly. The cluster's own are added.
        no_proxy: Vec<Item>,
    }
}

section! {
    PodSecurity {
        /// Default: `restricted` under the CIS profile, else `privileged`.
        enforce: Option<SecurityLevel>,
        /// Default: the same as `enforce`.
        audit: Option<SecurityLevel>,
        /// Default: the same as `enforce`.
        warn: Option<SecurityLevel>,
        /// Added to the namespaces that RKE2 itself needs.
        exempt_namespaces: Vec<Item>,
    }
}

impl Spec {
    pub fn is_server(&self) -> bool {
        self.role == Role::Server
    }

    pub fn is_first_server(&self, name: &NodeName) -> bool {
        self.is_server() && self.cluster.first_server.as_ref() == Some(name)
    }

    /// Whether `ignore-checks` lets this fixed setting change.
    pub fn lets_change(&self, key: &str) -> bool {
        self.ignore_checks.iter().any(|waiver| waiver.lets_change(key))
    }

    pub fn ignores(&self, finding: &Finding) -> bool {
        self.ignores_id(&finding.id)
    }

    pub fn ignores_id(&self, id: &str) -> bool {
        self.ignore_checks.iter().any(|waiver| waiver.covers(id))
    }

    /// The token that this node gives to RKE2 as `token`.
    pub fn token(&self) -> Option<&Token> {
        match &self.cluster.agent_token {
            Some(token) if !self.is_server() => Some(token),
            _ => self.cluster.token.as_ref(),
        }
    }

    /// The vSphere settings, where this node installs the CPI from them.
    pub fn cpi(&self) -> Option<&Vsphere> {
        if self.is_server() && self.provider == Provider::Vsphere { self.vsphere.as_ref() } else { None }
    }

    /// The vSphere settings, where this node also installs the CSI.
    pub fn csi(&self) -> Option<&Vsphere> {
        self.cpi().filter(|vsphere| vsphere.csi.enabled)
    }

    /// An agent's spec need not say whether the cluster has the CSI, which is the default.
    pub fn may_have_csi(&self) -> bool {
        self.provider == Provider::Vsphere && self.vsphere.as_ref().is_none_or(|vsphere| vsphere.csi.enabled)
    }

    /// Whether the cluster runs without RKE2's built-in cloud controller.
    pub fn disables_cloud_controller(&self) -> bool {
        let given = self.rke2.flag(key!("disable-cloud-controller"));
        self.provider == Provider::Vsphere || given.unwrap_or(self.provider == Provider::External)
    }

    /// The objects in `manifests`.
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.manifests.values().flat_map(|manifest| &manifest.objects)
    }
}
