//! Everything that is read from the host, gathered before anything is decided.

mod admin;
pub mod dmi;
mod foreign;
pub mod health;
mod history;
mod host;
mod journal;
mod kubelet_api;
mod named_files;
pub mod network;
mod observation;
mod os;
mod provisioning;
mod rke2;
pub mod setup;
mod unit;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::finding::Finding;
use crate::finding::catalog::host::UNREADABLE;
use crate::node::host::data_disk::DataDisk;
use crate::node::host::{HostedNode, Needs};
use crate::rke2::{Installed, Setting, Settings, key};
use crate::spec::Spec;
use crate::util::reader::Reader;
use crate::util::root::Root;
pub use admin::AdminFiles;
pub use dmi::{Dmi, Platform};
pub use foreign::ForeignFiles;
pub use history::History;
pub use host::{HostFacts, ISCSI_NAME_FILE, MACHINE_ID_FILE, iscsi_name, machine_id};
pub use kubelet_api::KubeletApi;
pub use network::Network;
pub use observation::{Observation, UnusableState};
pub use os::Os;
pub use provisioning::{CloudInit, Customisation, Provisioning};
pub use rke2::Rke2State;
pub use setup::Setup;

#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// While there is one, the other facts may show as absent what is there.
    pub unreadable: Vec<Finding>,
    pub dmi: Dmi,
    /// As the kernel has it, which is how VMware Tools reports it.
    pub host_name: Option<String>,
    /// `None` under `--root`, where the running system's network says nothing about the node.
    pub network: Option<Network>,
    /// Mount points that hold RKE2's data and are not mounted yet.
    pub missing_mounts: Vec<PathBuf>,
    pub rke2: Option<Installed>,
    pub rke2_state: Rke2State,
    pub foreign: ForeignFiles,
    pub host: HostFacts,
    /// The files that the spec or RKE2's present config names, where they exist.
    pub named_files: BTreeMap<PathBuf, named_files::NamedFile>,
    /// These two are read only until the node has joined.
    pub os: Os,
    pub provisioning: Provisioning,
}

impl Facts {
    /// What RKE2 would run with if it started now.
    pub fn on_disk(&self) -> Settings {
        Settings::default().overlaid(self.foreign.config.iter().chain(&self.foreign.drop_ins))
    }

    /// What RKE2 runs with under this spec, once it has read config.yaml.d too. Only the node's own keys are missing.
    pub fn effective(&self, spec: &Spec) -> Settings {
        spec.rke2_config().overlaid(&self.foreign.drop_ins)
    }

    fn with_units_settings(&self, spec: &Spec) -> Settings {
        let mut settings = self.host.unit_settings.clone();
        settings.0.extend(self.effective(spec).0);
        settings
    }

    /// No setting says whether containerd uses SELinux.
    pub fn leaves_selinux_open(&self, spec: &Spec) -> bool {
        !self.with_units_settings(spec).has(key!("selinux"))
    }

    /// What the host fixes ask for under this spec.
    pub fn host_needs(&self, spec: &Spec) -> Needs {
        let mut settings = self.with_units_settings(spec);
        let mut named =
            settings.named_files().into_iter().filter_map(|(_, path)| self.named_files.get(&path));
        if self.host.protects_kernel_defaults
            || named.any(|file| file.protects_kernel_defaults)
            || spec.files.values().any(|file| named_files::protects_kernel_defaults(file.content.0.expose()))
        {
            settings.set(key!("protect-kernel-defaults"), Setting::Flag(true));
        }
        self.host.fixes.needs(&HostedNode { spec, settings, is_live: self.network.is_some() })
    }

    /// The files that RKE2 would read under this spec, each with its key. Under `--root`, nothing is pulled.
    pub fn files_named_by(&self, spec: &Spec) -> Vec<(String, PathBuf)> {
        spec.named_files(&self.effective(spec), self.network.is_some())
    }

    /// With those that RKE2's present config names.
    pub fn named_paths(&self, spec: Option<&Spec>) -> Vec<PathBuf> {
        let wanted = spec.iter().flat_map(|spec| self.files_named_by(spec)).map(|(_, path)| path);
        let present = self.foreign.settings().named_files().into_iter().map(|(_, path)| path);
        crate::util::distinct(wanted.chain(present))
    }

    /// `rke2` is found beforehand, since that may run a program.
    pub fn gather(root: &Root, data_dir: &Path, rke2: Option<Installed>, spec: Option<&Spec>) -> Self {
        let (facts, errors) = Reader::with_errors(root, |host| {
            // First, so that no other fact is older than the news that provisioning is over.
            let is_new = spec.is_some() && Rke2State::read(host, data_dir).joined_as().is_none();
            let (os, provisioning) =
                if is_new { (Os::read(host), Provisioning::read(host)) } else { Default::default() };
            let (dmi, data_disk) = (Dmi::read(host), DataDisk::read(host, data_dir));
            let mut facts = Self {
                host_name: host_name(host),
                network: root.is_live().then(|| Network::read(host)),
                rke2,
                missing_mounts: data_disk.missing.clone(),
                rke2_state: Rke2State::read(host, data_dir),
                foreign: ForeignFiles::read(host, data_dir),
                host: HostFacts::read(
                    host,
                    dmi.platform == Platform::Vmware,
                    data_dir,
                    data_disk,
                    spec.map(|spec| spec.role),
                ),
                dmi,
                os,
                provisioning,
                ..Self::default()
            };
            facts.named_files = named_files::read(host, facts.named_paths(spec));
            facts
        });
        let fix = "run as root; otherwise repair that path or its disk";
        let unreadable =
            crate::util::distinct(errors).into_iter().take(3).map(|error| UNREADABLE.found(error, fix));
        Self { unreadable: unreadable.collect(), ..facts }
    }
}

pub fn host_name(host: &Reader) -> Option<String> {
    if host.root.is_live() {
        let name = nix::unistd::gethostname().map(|name| Some(name.to_string_lossy().into_owned()));
        return host.check("the host name", name.map_err(Into::into));
    }
    host.lines("/etc/hostname").into_iter().find(|line| !line.is_empty() && !line.starts_with('#'))
}
