//! Verdicts on the subject's Node.

use super::fleet::{REGION, ZONE};
use crate::check::catalog::cluster::{NODE_ADDRESSES, NODE_READY, NODE_TAINTS, NODE_ZONE, PROVIDER_ID};
use crate::cluster::Node;
use crate::doctor::outcome::{Outcomes, Verdict, listed};
use crate::doctor::subject::{Subject, vsphere_id};
use crate::doctor::vcenter::Zone;
use crate::spec::{Provider, Spec};

/// `tagged` is what the CPI would read from vCenter now.
pub fn examine(node: &Node, subject: &Subject, spec: &Spec, tagged: Option<&Zone>, outcomes: &mut Outcomes) {
    outcomes.judge(&NODE_READY, ready(node));
    outcomes.judge(&NODE_TAINTS, taints(node, spec));
    let awaits_id = node.is_uninitialised() && node.spec.provider_id.is_empty();
    if spec.provider == Provider::Vsphere && !awaits_id {
        outcomes.judge(&PROVIDER_ID, provider_id(node, subject));
    }
    if node.is_uninitialised() {
        return outcomes.abandon(&[PROVIDER_ID, NODE_ADDRESSES], "the cloud controller has not set this yet");
    }
    outcomes.judge(&NODE_ADDRESSES, addresses(node, subject));
    let has_zones = spec.vsphere.as_ref().is_some_and(|vsphere| vsphere.topology.is_some());
    if (has_zones && subject.is_vm()) || node.metadata.label(ZONE).is_some() {
        outcomes.judge(&NODE_ZONE, zone(node, tagged));
    }
}

fn ready(node: &Node) -> Verdict {
    if node.is_ready() {
        return Ok(format!("{} is Ready", node.name()));
    }
    let why = node.condition("Ready").map_or("its kubelet has not reported", |ready| &ready.message);
    let fix = "if the network plugin is not ready, see `cluster.chart-jobs` on a server; otherwise read \
        agent/logs/kubelet.log in the node's RKE2 data folder";
    Err(NODE_READY.found(format!("{} is not Ready: {why}", node.name()), fix))
}

fn taints(node: &Node, spec: &Spec) -> Verdict {
    if !node.is_uninitialised() {
        let taints = node.spec.taints.iter().map(|taint| format!("{}:{}", taint.key, taint.effect));
        return Ok(format!("it is initialised; its taints: {}", listed(taints)));
    }
    let fix = match spec.provider {
        Provider::Vsphere if spec.is_server() => {
            "fix the `vcenter.*` and `cluster.cpi-pods` failures".to_owned()
        }
        Provider::Vsphere => {
            format!("run `rke2-init doctor --node {}` on a server, which can ask vCenter", node.name())
        }
        Provider::External => "read the log of the cloud controller that `manifests` installs".to_owned(),
        Provider::None => "give this node the same `provider` as the servers".to_owned(),
    };
    let message = "no cloud controller has removed the `uninitialized` taint, so ordinary pods stay away";
    Err(NODE_TAINTS.found(message, format!("{fix}; never remove the taint by hand")))
}

fn provider_id(node: &Node, subject: &Subject) -> Verdict {
    let id = &node.spec.provider_id;
    let again =
        "a provider ID cannot be changed: drain and delete the Node, then restart RKE2 on the machine";
    let problem = match (vsphere_id(node), subject.uuids.first()) {
        (Some(uuid), _) if subject.uuids.contains(&uuid) => return Ok(id.clone()),
        (_, None) if id.is_empty() => return Ok("none, as it should be on a host that is no VM".to_owned()),
        (_, Some(_)) if id.is_empty() => {
            "it has no provider ID and no taint, so the CPI never saw to it".to_owned()
        }
        (Some(_), Some(own)) => format!("its provider ID is {id}, but this VM's BIOS UUID is {own}"),
        _ => format!("its provider ID is {id}, so the CPI deletes it when it is not Ready"),
    };
    Err(PROVIDER_ID.found(problem, again))
}

fn addresses(node: &Node, subject: &Subject) -> Verdict {
    let shown = listed(crate::support::distinct(node.addresses()));
    match subject.addresses.iter().find(|own| !node.addresses().any(|each| each.parse() == Ok(**own))) {
        None => Ok(shown),
        Some(own) => Err(NODE_ADDRESSES.found(
            format!("the Node has {shown}, but not the machine's {own}"),
            "if another machine has this name, rename one; otherwise see `vcenter.guest-addresses` on a server",
        )),
    }
}

fn zone(node: &Node, tagged: Option<&Zone>) -> Verdict {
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
