//! The cluster checks, with the credentials that RKE2 has left on this node.

mod csi;
mod fleet;
mod manifests;
mod node;
mod trouble;
mod values;
mod workloads;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

pub use self::workloads::CPI;
use self::workloads::{CSI_CONTROLLER, CSI_NODE};
use super::outcome::{Outcomes, Section, within};
use super::subject::CheckedNode;
use super::vcenter::Zone;
use crate::clients::kubernetes::{Api, Node, is_denied};
use crate::finding::catalog::cluster::*;
use crate::finding::catalog::publish;
use crate::finding::{Check, Finding};
use crate::node::render::storage_class;
use crate::rke2::key;
use crate::rke2::paths;
use crate::spec::Spec;
use crate::util::root::Root;

/// An API server that has answered.
pub struct Contact {
    api: Api,
    /// A kubelet's credentials reach only its own Node.
    is_admin: bool,
    timeout: Duration,
    name: String,
    pub node: Option<Node>,
}

pub enum NoContact {
    NotStarted,
    Failed(Finding),
}

impl Contact {
    /// Asks for the Node `name`.
    pub async fn make(root: &Root, spec: &Spec, name: &str, timeout: Duration) -> Result<Self, NoContact> {
        let admin = PathBuf::from(spec.rke2.text(key!("write-kubeconfig")).unwrap_or_default());
        let is_admin = spec.is_server() && root.exists(&admin);
        let kubeconfig = if is_admin { admin } else { spec.rke2.data_dir().join(paths::KUBELET_KUBECONFIG) };
        if !root.exists(&kubeconfig) {
            return Err(NoContact::NotStarted);
        }
        let ask = async {
            let api = Api::new(crate::clients::kubernetes::config(&root.join(&kubeconfig), timeout).await?)?;
            let node = api.get(&Node::path(name)).await?;
            Ok(Self { api, is_admin, timeout, name: name.to_owned(), node })
        };
        within(timeout, ask).await.map_err(|error| {
            let fix = match is_denied(&error) {
                true => "restart RKE2, which renews the node's certificates",
                false => &format!(
                    "see `journalctl -u {}`; on an agent, run doctor on a server too",
                    spec.role.unit()
                ),
            };
            NoContact::Failed(API.found(format!("with {}: {}", kubeconfig.display(), cause(&error)), fix))
        })
    }

    pub fn examine_node(&self, subject: &CheckedNode, spec: &Spec, tagged: Option<&Zone>) -> Section {
        let Some(node) = &self.node else { return self.no_node() };
        let mut outcomes = Outcomes::of(&API, Ok(API.title.to_owned()));
        outcomes.pass(&NODE, NODE.title);
        node::examine(node, subject, spec, tagged, &mut outcomes);
        Section::new("node", &self.name, outcomes)
    }

    pub fn no_node(&self) -> Section {
        let fix = "see RKE2's journal on that machine; the CPI also deletes a Node whose VM is in no listed vCenter";
        let finding = NODE.found(format!("the cluster has no Node {}", self.name), fix);
        Section::new("node", &self.name, Outcomes::of(&NODE, Err(finding)))
    }

    /// What only a server may read.
    pub async fn examine_cluster(&self, spec: &Spec) -> Option<Section> {
        if !self.is_admin {
            return None;
        }
        let api = &self.api;
        let fleet = async {
            let mut nodes = Vec::new();
            let mut outcomes = self
                .step(&[MACHINE_IDS, SYSTEM_UUIDS, OTHER_NODES], async {
                    nodes = api.nodes().await?;
                    Ok(fleet::examine(&nodes, &self.name))
                })
                .await;
            let csi = spec.csi().map(|_| [CSI_CONTROLLER, CSI_NODE]).into_iter().flatten();
            for workload in spec.cpi().map(|_| CPI).into_iter().chain(csi) {
                let examine =
                    async { Ok(Outcomes::of(workload.check, workload.examine(api, &nodes).await?)) };
                outcomes.append(self.step(std::slice::from_ref(workload.check), examine).await);
            }
            if let Some(vsphere) = spec.csi() {
                outcomes.attempt(&CSI_ROLE, within(self.timeout, csi::role(api)).await);
                if let Some(topology) = &vsphere.topology {
                    outcomes.attempt(&CSI_TOPOLOGY, within(self.timeout, csi::topology(api, topology)).await);
                }
                if let Some(class) = storage_class::zonal(vsphere).or_else(|| storage_class::plain(spec)) {
                    outcomes.attempt(&STORAGE_CLASS, within(self.timeout, csi::class(api, &class)).await);
                }
                if vsphere.vcenters.len() > 1 {
                    outcomes.attempt(&CSI_VOLUMES, within(self.timeout, csi::volumes(api)).await);
                }
            }
            outcomes
        };
        let values = async { Ok(Outcomes::of(&CHART_VALUES, values::examine(api, spec).await?)) };
        let (mut outcomes, values, manifests, fleet) = tokio::join!(
            self.step(&[CHART_JOBS], workloads::chart_jobs(api)),
            self.step(&[CHART_VALUES], values),
            self.step(&[publish::SERVERS], manifests::examine(api)),
            fleet
        );
        outcomes.append(values);
        outcomes.append(manifests);
        outcomes.append(fleet);
        Some(Section::new("cluster", "", outcomes))
    }

    /// If `step` fails or takes too long, its `checks` could not be made.
    async fn step(&self, checks: &[Check], step: impl Future<Output = Result<Outcomes>>) -> Outcomes {
        within(self.timeout, step).await.unwrap_or_else(|error| {
            let mut outcomes = Outcomes::default();
            outcomes.abandon(checks, &cause(&error));
            outcomes
        })
    }
}

impl NoContact {
    /// Before RKE2's first start this is not a fault, unless the cluster `is_needed` for the question.
    pub fn section(self, name: &str, is_needed: bool) -> Section {
        let (mut outcomes, why) = (Outcomes::default(), "RKE2 has not given this node credentials yet");
        match self {
            Self::NotStarted if is_needed => outcomes.found(API.found(why, "ask on a server that runs")),
            Self::NotStarted => outcomes.could_not_check(&API, why),
            Self::Failed(finding) => outcomes.found(finding),
        }
        Section::new("node", name, outcomes)
    }
}

/// The outermost and the innermost message; the client library's layers between them repeat each other.
fn cause(error: &anyhow::Error) -> String {
    crate::util::distinct([error.to_string(), error.root_cause().to_string()]).join(": ")
}
