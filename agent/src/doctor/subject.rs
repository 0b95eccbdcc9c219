//! The node that is being examined: this machine, or another Node of its cluster.

use std::net::IpAddr;

use uuid::Uuid;

use crate::cluster::Node;
use crate::decide::{Cloud, Decision};
use crate::facts::{Dmi, dmi};

pub struct Subject {
    pub name: String,
    /// What its BIOS UUID may be; none if it is no VMware VM.
    pub uuids: Vec<Uuid>,
    /// With a provider ID, the CPI no longer looks for the VM by name.
    pub has_provider_id: bool,
    /// What its kubelet is given as `node-ip`.
    pub addresses: Vec<IpAddr>,
}

impl Subject {
    pub fn this_machine(decision: &Decision, dmi: &Dmi) -> Self {
        let (preset, uuid) = match decision.cloud {
            Cloud::Vsphere { provider_id } => (provider_id, provider_id.or(dmi.uuid())),
            Cloud::BuiltIn | Cloud::External | Cloud::Outsider => (None, None),
        };
        Self {
            name: decision.name.to_string(),
            uuids: uuid.into_iter().collect(),
            has_provider_id: preset.is_some(),
            addresses: decision.addresses.clone(),
        }
    }

    pub fn other(node: &Node) -> Self {
        let uuids = match (vsphere_id(node), dmi::parse_uuid(&node.machine().system_uuid)) {
            (Some(uuid), _) => vec![uuid],
            // The kubelet reports `product_uuid`, whose byte order cannot be predicted.
            (None, Some(uuid)) if node.is_uninitialised() => vec![uuid, Uuid::from_bytes(uuid.to_bytes_le())],
            (None, _) => Vec::new(),
        };
        let given = node.metadata.annotation("alpha.kubernetes.io/provided-node-ip").unwrap_or_default();
        Self {
            name: node.name().to_owned(),
            uuids,
            has_provider_id: !node.spec.provider_id.is_empty(),
            addresses: given.split(',').filter_map(|address| address.parse().ok()).collect(),
        }
    }

    pub fn is_vm(&self) -> bool {
        !self.uuids.is_empty()
    }
}

/// The UUID in a provider ID of the vSphere CPI.
pub fn vsphere_id(node: &Node) -> Option<Uuid> {
    node.spec.provider_id.strip_prefix("vsphere://")?.parse().ok()
}
