//! Verdicts on the subject's Node.

use super::CPI;
use super::fleet::{REGION, ZONE};
use crate::clients::kubernetes::Node;
use crate::commands::doctor::outcome::{Outcomes, PassOrFinding, listed};
use crate::commands::doctor::subject::CheckedNode;
use crate::commands::doctor::vcenter::Zone;
use crate::finding::Finding;
use crate::finding::catalog::cluster::{NODE_ADDRESSES, NODE_ZONE};
use crate::finding::catalog::node::{PROVIDER_ID, READY, TAINTS, UNINITIALIZED};
use crate::node::status::node::unmet;
use crate::spec::{Provider, Spec};
use crate::state::Cloud;
use crate::util::machine_uuid::vsphere_provider_id;

/// `tagged` is what the CPI would read from vCenter now.
pub fn examine(
    node: &Node,
    subject: &CheckedNode,
    spec: &Spec,
    tagged: Option<&Zone>,
    outcomes: &mut Outcomes,
) {
    let (actual, on_vsphere) = (&node.spec.provider_id, spec.provider == Provider::Vsphere);
    let possible: Vec<_> = subject.uuids.iter().copied().map(vsphere_provider_id).collect();
    let expected =
        if on_vsphere { possible.iter().find(|id| *id == actual).or(possible.first()) } else { None };
    let cloud = if on_vsphere && !subject.is_vm() { Cloud::NonVmware } else { Cloud::External };
    for finding in unmet(node, cloud, expected.map(String::as_str)) {
        outcomes.found(with_next_step(finding, node, spec));
    }
    if node.is_uninitialised() {
        outcomes.abandon(&[PROVIDER_ID, NODE_ADDRESSES], "the cloud controller has not set this yet");
    }
    let taints = node.spec.taints.iter().map(|taint| format!("{}:{}", taint.key, taint.effect));
    for (check, verdict) in [
        (READY, Ok(READY.title.to_owned())),
        (UNINITIALIZED, Ok(format!("the Node is initialised; its taints: {}", listed(taints)))),
        (PROVIDER_ID, Ok(listed([actual]))),
        (NODE_ADDRESSES, addresses(node, subject)),
    ] {
        if !outcomes.has(&check) {
            outcomes.judge(&check, verdict);
        }
    }
    missing_taints(node, subject).into_iter().for_each(|finding| outcomes.found(finding));
    let needs_zone = subject.is_vm() && spec.cpi().is_some_and(|vsphere| vsphere.topology.is_some());
    if !node.is_uninitialised() && (needs_zone || node.metadata.label(ZONE).is_some()) {
        outcomes.judge(&NODE_ZONE, zone(node, tagged));
    }
}

/// In `status`, the fix for these two is to run `doctor`.
fn with_next_step(finding: Finding, node: &Node, spec: &Spec) -> Finding {
    let fix = match spec.provider {
        _ if finding.is(&READY) => {
            "if the network plugin is not ready, see `cluster.chart-jobs` on a server; otherwise read \
            agent/logs/kubelet.log in the node's RKE2 data folder"
        }
        _ if !finding.is(&UNINITIALIZED) => return finding,
        Provider::Vsphere if spec.is_server() => &format!(
            "fix the `vcenter.*` and `cluster.cpi-pods` failures, and leave the taint alone; if none is left, \
                the CPI has cached the wrong VM or none, so run `{}`",
            CPI.restart_command()
        ),
        Provider::Vsphere => {
            &format!("run `rke2-init doctor --node {}` on a server, which can ask vCenter", node.name())
        }
        Provider::External => "read the log of the cloud controller that `manifests` installs",
        Provider::None => "give this node the same `provider` as the servers",
    };
    Finding { fix: fix.to_owned(), ..finding }
}

/// Taints are set only when a Node first registers. A CNI removes its own, which ends in `not-ready`.
fn missing_taints(node: &Node, subject: &CheckedNode) -> Option<Finding> {
    let is_missing = |wanted: &&String| {
        let (pair, effect) = wanted.rsplit_once(':').unwrap_or_default();
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        let mut taints = node.spec.taints.iter();
        !key.ends_with("not-ready")
            && !taints.any(|it| it.key == key && it.value == value && it.effect == effect)
    };
    let missing = crate::util::joined(subject.taints.iter().filter(is_missing), " ");
    (!missing.is_empty()).then(|| {
        let message =
            format!("the Node lacks {missing}; `node-taint` counts only when a Node first registers");
        TAINTS.found(message, format!("run `kubectl taint --overwrite node {} {missing}`", node.name()))
    })
}

fn addresses(node: &Node, subject: &CheckedNode) -> PassOrFinding {
    let shown = listed(crate::util::distinct(node.addresses()));
    match subject.addresses.iter().find(|own| !node.addresses().any(|each| each.parse() == Ok(**own))) {
        None => Ok(shown),
        Some(own) => Err(NODE_ADDRESSES.found(
            format!("the Node has {shown}, but not the machine's {own}"),
            "if another machine has this name, rename one; otherwise see `vcenter.guest-addresses` on a server",
        )),
    }
}

fn zone(node: &Node, tagged: Option<&Zone>) -> PassOrFinding {
    let [region, zone] = [REGION, ZONE].map(|key| node.metadata.label(key).unwrap_or("none"));
    let labelled = Zone { region: region.to_owned(), zone: zone.to_owned() };
    let fix = format!(
        "the CPI sets the labels only once: move the VM back, or drain the Node and set {REGION} and {ZONE} yourself"
    );
    match tagged {
        Some(tagged) if *tagged != labelled => {
            Err(NODE_ZONE.found(format!("the Node has {labelled}, but vCenter says {tagged}"), fix))
        }
        None if node.metadata.label(ZONE).is_none() => {
            Err(NODE_ZONE.found("the Node has no zone label", fix))
        }
        _ => Ok(labelled.to_string()),
    }
}
