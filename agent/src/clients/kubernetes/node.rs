//! A Node, and what RKE2 writes on it about etcd.

use serde::Deserialize;

use super::meta::{Condition, Meta};
use crate::rke2::Version;

/// Asks RKE2's member controller to remove the node's etcd member.
pub const REMOVE_MEMBER: &str = "etcd.rke2.cattle.io/remove";
pub const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";
pub const ETCD: &str = "node-role.kubernetes.io/etcd";
const MEMBER_NAME: &str = "etcd.rke2.cattle.io/node-name";
const REMOVED_MEMBER_NAME: &str = "etcd.rke2.cattle.io/removed-node-name";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Node {
    pub metadata: Meta,
    pub spec: NodeSpec,
    status: NodeStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct NodeSpec {
    pub unschedulable: bool,
    pub taints: Vec<Taint>,
    #[serde(rename = "providerID")]
    pub provider_id: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Taint {
    pub key: String,
    pub value: String,
    pub effect: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeStatus {
    conditions: Vec<Condition>,
    addresses: Vec<Address>,
    node_info: MachineInfo,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct MachineInfo {
    #[serde(rename = "machineID")]
    pub machine_id: String,
    #[serde(rename = "systemUUID")]
    pub system_uuid: String,
    #[serde(rename = "kubeletVersion")]
    pub kubelet_version: String,
}

#[derive(Clone, Debug, Deserialize)]
struct Address {
    address: String,
}

/// A node's part in etcd, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum EtcdMembership {
    /// A worker, or a server whose member has been removed.
    None,
    /// A learner, or a server that has not joined: it does not count towards quorum.
    NotVoting,
    /// Counts towards the size of the quorum, but cannot be relied on for a vote.
    Failing,
    Voting,
}

impl Node {
    pub fn name(&self) -> &str {
        &self.metadata.name
    }

    pub fn path(name: &str) -> String {
        format!("/api/v1/nodes/{name}")
    }

    pub fn is_ready(&self) -> bool {
        Condition::holds(&self.status.conditions, "Ready")
    }

    /// Whether its kubelet has stopped reporting.
    pub fn is_unreachable(&self) -> bool {
        self.condition("Ready").is_some_and(Condition::is_unknown)
    }

    pub fn version(&self) -> Option<Version> {
        Version::parse(&self.machine().kubelet_version)
    }

    pub fn takes_pods(&self) -> bool {
        self.is_ready() && !self.spec.unschedulable
    }

    pub fn runs_api_server(&self) -> bool {
        self.metadata.label(CONTROL_PLANE).is_some()
    }

    pub fn runs_etcd(&self) -> bool {
        self.metadata.label(ETCD).is_some()
    }

    pub fn is_server(&self) -> bool {
        self.runs_api_server() || self.runs_etcd()
    }

    pub fn answers_to(&self, host: &str) -> bool {
        self.addresses().chain([self.name()]).any(|address| address.eq_ignore_ascii_case(host))
    }

    pub fn addresses(&self) -> impl Iterator<Item = &str> {
        self.status.addresses.iter().map(|each| each.address.as_str())
    }

    pub fn machine(&self) -> &MachineInfo {
        &self.status.node_info
    }

    pub fn condition(&self, name: &str) -> Option<&Condition> {
        Condition::find(&self.status.conditions, name)
    }

    /// Whether it still waits for a cloud controller.
    pub fn is_uninitialised(&self) -> bool {
        self.spec.taints.iter().any(|taint| taint.key == "node.cloudprovider.kubernetes.io/uninitialized")
    }

    pub fn member_name(&self) -> Option<&str> {
        self.metadata.annotation(MEMBER_NAME)
    }

    pub fn member_removal_requested(&self) -> bool {
        self.metadata.annotation(REMOVE_MEMBER) == Some("true")
    }

    /// What etcd's leader last saw, which may be 15 s old.
    pub fn is_voter(&self) -> bool {
        Condition::holds(&self.status.conditions, "EtcdIsVoter")
    }

    pub fn membership(&self) -> EtcdMembership {
        // A confirmation for another member name is left from before the server joined again.
        let removed = self.metadata.annotation(REMOVED_MEMBER_NAME);
        let is_removed = removed.is_some() && self.member_name().is_none_or(|name| Some(name) == removed);
        let voter = self.condition("EtcdIsVoter");
        if !self.runs_etcd() || is_removed {
            EtcdMembership::None
        } else if voter.is_some_and(|voter| matches!(&*voter.reason, "MemberIsLearner" | "NotAMember")) {
            EtcdMembership::NotVoting
        } else if self.is_ready() && self.is_voter() && !self.member_removal_requested() {
            EtcdMembership::Voting
        } else {
            EtcdMembership::Failing
        }
    }

    /// While one member is down, etcd accepts no new one. A member can outlive its kubelet, so RKE2's word comes first.
    pub fn member_is_down(&self) -> bool {
        let is_down = match self.condition("EtcdIsVoter") {
            Some(voter) => voter.reason == "Unhealthy",
            None => self.is_unreachable(),
        };
        is_down && self.membership() == EtcdMembership::Failing
    }

    /// The host in `server:`, from the copy of its config that RKE2 publishes.
    pub fn join_host(&self) -> Option<String> {
        let arguments: Vec<String> =
            serde_json::from_str(self.metadata.annotation("rke2.io/node-args")?).ok()?;
        let url = arguments.iter().skip_while(|argument| *argument != "--server").nth(1)?;
        crate::util::host_of_url(url)
    }
}
