//! The record of a retirement, from which a later run resumes it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::clients::kubernetes::{Node, OwnerReference, Record};

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Retirement {
    pub nodes: BTreeMap<String, LeavingNode>,
    /// Workloads that lost pods to a drain and have not been seen whole since.
    pub moving: Vec<MovingWorkload>,
}

impl Record for Retirement {
    const COMMAND: &str = "retire";
    const NAMESPACE: &str = crate::rke2::NAMESPACE;
    const NAME: &str = "rke2-init-retire";
}

impl Retirement {
    /// The entry of this very node, and not of an earlier one with its name.
    pub fn entry(&self, node: &Node) -> Option<&LeavingNode> {
        self.nodes.get(node.name()).filter(|entry| entry.uid == node.metadata.uid)
    }
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct LeavingNode {
    pub uid: String,
    pub provider_id: String,
    /// The `--selector` that chose the node, which can no longer find it once it is deleted.
    pub selector: Option<String>,
    /// Its hosts in Ceph's CRUSH map, to which nothing else leads once its OSD deployments are deleted.
    pub crush_hosts: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct MovingWorkload {
    pub namespace: String,
    pub owner: OwnerReference,
    /// How many of its pods were ready before the drain.
    pub ready: usize,
}
