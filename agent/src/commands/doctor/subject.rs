//! The node that is being examined: this machine, or another Node of its cluster.

use std::net::IpAddr;

use uuid::Uuid;

use crate::clients::kubernetes::Node;
use crate::node::pipeline::Evaluation;
use crate::spec::{PLATFORM_LABEL, Spec};
use crate::state::Cloud;
use crate::util::machine_uuid::{VSPHERE_SCHEME, parse_uuid, same_machine};

pub struct CheckedNode {
    pub name: String,
    /// What its BIOS UUID may be; none if it is not a VMware VM.
    pub uuids: Vec<Uuid>,
    /// With a provider ID, the CPI no longer looks for the VM by name.
    pub has_provider_id: bool,
    /// What its kubelet is given as `node-ip`.
    pub addresses: Vec<IpAddr>,
    /// The taints in its config, where that is known.
    pub taints: Vec<String>,
}

impl CheckedNode {
    /// Where an earlier check has kept its name and address from being settled, they are as the spec and host give them.
    pub fn this_machine(spec: &Spec, evaluation: &Evaluation) -> Self {
        let (facts, pins) = (&evaluation.observed.facts, evaluation.state().map(|state| &state.pins));
        let (preset, is_vm) = match pins.map(|pins| pins.cloud) {
            Some(Cloud::Vsphere { provider_id }) => (provider_id, true),
            Some(_) => (None, false),
            None => (None, facts.dmi.bios_uuid.is_some()),
        };
        let uuids = match preset.or(facts.dmi.bios_uuid) {
            _ if !is_vm => Vec::new(),
            Some(uuid) => vec![uuid],
            None => facts.dmi.product_uuid.map(in_both_orders).unwrap_or_default(),
        };
        let name = pins.map(|pins| &pins.name).or(spec.node.name.as_ref()).map(ToString::to_string);
        Self {
            name: name.unwrap_or_else(|| facts.host_name.as_deref().unwrap_or("localhost").to_lowercase()),
            uuids,
            has_provider_id: preset.is_some(),
            taints: facts.effective(spec).list(crate::rke2::key!("node-taint")).to_vec(),
            addresses: pins.map_or_else(|| spec.node.addresses(), |pins| pins.addresses.clone()),
        }
    }

    pub fn registered_as(self, node: &Node) -> Self {
        Self { has_provider_id: !node.spec.provider_id.is_empty(), ..self }
    }

    pub fn other(node: &Node) -> Self {
        let claimed = node.spec.provider_id.strip_prefix(VSPHERE_SCHEME).and_then(parse_uuid);
        let is_vm =
            claimed.is_some() || node.is_uninitialised() || node.metadata.label(PLATFORM_LABEL.0).is_some();
        let uuids = match (claimed, parse_uuid(&node.machine().system_uuid)) {
            (Some(claimed), reported) if reported.is_none_or(|it| same_machine(it, claimed)) => vec![claimed],
            (_, Some(reported)) if is_vm => in_both_orders(reported),
            _ => Vec::new(),
        };
        let given = node.metadata.annotation("alpha.kubernetes.io/provided-node-ip").unwrap_or_default();
        let addresses = given.split(',').filter_map(|address| address.parse().ok()).collect();
        Self { name: node.name().to_owned(), uuids, has_provider_id: false, addresses, taints: Vec::new() }
            .registered_as(node)
    }

    pub fn is_vm(&self) -> bool {
        !self.uuids.is_empty()
    }
}

/// The byte order of `product_uuid`, which is also what the kubelet reports, cannot be predicted.
fn in_both_orders(uuid: Uuid) -> Vec<Uuid> {
    vec![uuid, Uuid::from_bytes(uuid.to_bytes_le())]
}
