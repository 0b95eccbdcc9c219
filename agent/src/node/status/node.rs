//! Whether the cluster has this node as it should.

use anyhow::Context;

use crate::clients::kubernetes::Node;
use crate::finding::Finding;
use crate::finding::catalog::node::{PROVIDER_ID, READY, UNINITIALIZED};
use crate::node::observe::KubeletApi;
use crate::state::{Cloud, Pins};

pub async fn check(api: &KubeletApi, pins: &Pins, provider_id: Option<&str>) -> Vec<Finding> {
    let node = api.get(&Node::path(pins.name.as_str())).await;
    match node.and_then(|node| node.with_context(|| format!("the cluster has none named {}", pins.name))) {
        Ok(node) => unmet(&node, pins.cloud, provider_id),
        Err(error) => {
            vec![READY.found(format!("cannot read the Node: {error:#}"), "wait, or run `rke2-init doctor`")]
        }
    }
}

/// `provider_id` is the one that a VMware VM must get.
pub fn unmet(node: &Node, cloud: Cloud, provider_id: Option<&str>) -> Vec<Finding> {
    let mut found = Vec::new();
    let actual = node.spec.provider_id.as_str();
    let is_waiting = node.is_uninitialised();
    if is_waiting {
        let message = "the Node has the `uninitialized` taint, so no cloud provider has taken it up yet";
        found.push(UNINITIALIZED.found(message, "wait, or run `rke2-init doctor` here and on a server"));
    }
    let fix = "a provider ID never changes: retire this node and replace it";
    match provider_id {
        _ if actual.is_empty() && is_waiting => {}
        Some(expected) if !actual.eq_ignore_ascii_case(expected) => {
            let actual = if actual.is_empty() { "none" } else { actual };
            found.push(
                PROVIDER_ID
                    .found(format!("the Node's provider ID is {actual}, and this VM is {expected}"), fix),
            );
        }
        None if cloud == Cloud::NonVmware && !actual.is_empty() => {
            let message = format!(
                "this host is not a VMware VM, and with the provider ID {actual} the CPI may delete its Node"
            );
            found.push(PROVIDER_ID.found(message, fix));
        }
        _ => {}
    }
    if !node.is_ready() {
        let why = node.condition("Ready").filter(|ready| !ready.message.is_empty());
        let why = why.map(|ready| format!(": {}", ready.message)).unwrap_or_default();
        found.push(READY.found(
            format!("the Node is not Ready{why}"),
            "wait for the CNI to start, or run `rke2-init doctor`",
        ));
    }
    found
}
