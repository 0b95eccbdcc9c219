//! The host fixes. Each file says what one fix reads, when it applies, what it writes and what it does.

mod action;
pub mod data_disk;
mod etcd_user;
mod fapolicyd;
mod firewalld;
mod modules;
mod network_manager;
mod nm_cloud_setup;
mod other_role;
pub mod selinux;
mod service;
mod sysctls;
mod units;
pub mod vmware_tools;
mod vxlan_offload;

use std::fmt::Debug;
use std::path::PathBuf;
use std::sync::Arc;

pub use action::{Action, ActionStep};
pub use modules::Kernel;
pub use service::Service;

use crate::finding::Finding;
use crate::rke2::{Cni, Settings, cni_interfaces};
use crate::spec::{HostFixes, Spec};
use crate::state::{File, HEADER, Kind};
use crate::util::reader::Reader;

/// What one fix has read from the host. Its methods are pure.
trait Fix: Debug + Send + Sync {
    fn add_needs(&self, node: &HostedNode, needs: &mut Needs);

    /// What must follow a write, because nothing on the host would show later that it is due.
    fn after(&self, _written: &Written, _switches: &HostFixes) -> Option<Action> {
        None
    }
}

/// The node that the host must suit.
pub struct HostedNode<'a> {
    pub spec: &'a Spec,
    /// With RKE2's drop-ins.
    pub settings: Settings,
    /// False under `--root`, where there is no running system to warn about.
    pub is_live: bool,
}

#[derive(Default)]
pub struct Needs {
    pub files: Vec<File>,
    pub actions: Vec<Action>,
    pub findings: Vec<Finding>,
}

pub struct Written {
    /// The files that a pass changes, and the folders that it makes.
    pub paths: Vec<PathBuf>,
    /// RKE2 has never run, and no pass of this boot has made all the fixes yet.
    pub is_first: bool,
    pub is_live: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Fixes(Vec<Arc<dyn Fix>>);

impl Fixes {
    /// Their order is that of their files and actions.
    pub fn read(host: &Reader, is_vmware_vm: bool, data_disk: data_disk::DataDisk) -> Self {
        Self(vec![
            Arc::new(other_role::OtherRole),
            Arc::new(data_disk),
            Arc::new(selinux::Selinux::read(host)),
            Arc::new(network_manager::NetworkManager::read(host)),
            Arc::new(modules::Modules::read(host)),
            Arc::new(sysctls::Sysctls::read(host)),
            Arc::new(etcd_user::EtcdUser::read(host)),
            Arc::new(nm_cloud_setup::NmCloudSetup::read(host)),
            Arc::new(firewalld::Firewalld::read(host)),
            Arc::new(fapolicyd::Fapolicyd::read(host)),
            Arc::new(vxlan_offload::VxlanOffload::read(host)),
            Arc::new(vmware_tools::VmwareTools::read(host, is_vmware_vm)),
            Arc::new(units::Units),
        ])
    }

    pub fn needs(&self, node: &HostedNode) -> Needs {
        let mut needs = Needs::default();
        self.0.iter().for_each(|fix| fix.add_needs(node, &mut needs));
        needs
    }

    pub fn after(&self, written: &Written, switches: &HostFixes) -> Vec<Action> {
        self.0.iter().filter_map(|fix| fix.after(written, switches)).collect()
    }
}

impl HostedNode<'_> {
    /// An agent gets the CNI from the cluster, so only a server can assume RKE2's default.
    fn cni_interfaces(&self) -> Vec<&'static str> {
        cni_interfaces(self.settings.cni().or(self.spec.is_server().then_some(Cni::Canal)))
    }
}

impl Needs {
    fn write(&mut self, path: impl Into<PathBuf>, kind: Kind, text: &str) {
        self.files.push(File { path: path.into(), kind, text: format!("{HEADER}{text}") });
    }
}

impl Written {
    fn has(&self, path: &str) -> bool {
        self.paths.iter().any(|written| written == path)
    }
}

/// The arguments with which `ip` takes the VIP off its interface, where a killed kube-vip leaves it.
pub fn vip_release(vip: std::net::IpAddr) -> [std::ffi::OsString; 4] {
    ["address", "flush", "to", &ipnet::IpNet::from(vip).to_string()].map(Into::into)
}
