//! From the facts to the steps to take, or the reasons not to. Nothing here does I/O.

mod ceph;
pub mod etcd;
mod fleet;
pub mod pods;
pub mod room;
mod step;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

pub use fleet::Fleet;
use fleet::is_under_way;
pub use step::{CephStep, RetireStep, osd_names};

use super::Args;
use super::facts::ClusterFacts;
use crate::clients::ceph::rook;
use crate::clients::kubernetes::{EtcdMembership, Node, Pod};
use crate::commands::retire::record::LeavingNode;
use crate::finding::Finding;
use crate::finding::catalog::fleet::{API_SERVER, BUDGET, DAEMON_SETS, JOIN_ADDRESS, NOT_READY, UNFINISHED};

#[derive(Debug, Default)]
pub struct RetirePlan {
    pub steps: Vec<RetireStep>,
    /// A failure among them refuses the whole plan.
    pub findings: Vec<Finding>,
    /// What to put on record for each node before the first step.
    pub entries: BTreeMap<String, LeavingNode>,
}

impl RetirePlan {
    pub fn is_refused(&self) -> bool {
        self.findings.iter().any(Finding::is_failure)
    }
}

pub fn plan(facts: &ClusterFacts, args: &Args) -> RetirePlan {
    let ClusterFacts { fleet, record, .. } = facts;
    let mut plan = RetirePlan::default();
    if fleet.leaving.is_empty() {
        plan.steps.extend((!record.moving.is_empty()).then_some(RetireStep::AwaitPods));
        return plan;
    }

    plan.findings.extend(dangers(fleet));
    plan.findings.extend(own_server(facts));
    plan.findings.extend(last_holder(facts));
    plan.findings.extend(UNFINISHED.listing(
        "an earlier retirement is unfinished, and also covers",
        fleet.staying.iter().filter(|node| is_under_way(node, record)).map(Node::name),
        "name these nodes too, or uncordon them to keep them",
    ));
    plan.findings.extend(pods::review(&facts.pods, fleet, &facts.volumes, args.consent).losses);
    let warnings = [
        JOIN_ADDRESS.listing(
            "nodes that stay have a node that leaves as their join address",
            stale_join_addresses(fleet),
            "point their `cluster.endpoint` at a VIP, a load balancer or a server that stays",
        ),
        // No refusal: Longhorn and others lift their budgets once the other pods have gone.
        BUDGET.listing(
            "disruption budgets allow no eviction now",
            blocking_budgets(facts),
            "the drain waits for these pods; if their budgets do not lift, add replicas or loosen them",
        ),
        DAEMON_SETS.listing(
            "DaemonSets work on nodes that leave, and not on all that stay",
            &facts.unready_daemon_sets,
            "the drain waits for them; see that the new nodes can get their images, or give --no-wait-for-pods",
        ),
    ];
    plan.findings.extend(warnings.into_iter().flatten().map(Finding::into_warning));

    for (name, node) in &fleet.leaving {
        let known = record.entry(node);
        let entry = LeavingNode {
            uid: node.metadata.uid.clone(),
            provider_id: node.spec.provider_id.clone(),
            selector: args.selector.clone(),
            crush_hosts: known.map(|entry| entry.crush_hosts.clone()).unwrap_or_default(),
        };
        plan.entries.insert(name.clone(), entry);
    }
    let open: Vec<_> = fleet
        .leaving
        .values()
        .filter(|node| !node.spec.unschedulable)
        .map(|node| node.name().into())
        .collect();
    plan.steps.extend((!open.is_empty()).then_some(RetireStep::Cordon(open)));
    for (index, cluster) in facts.cephs.iter().enumerate() {
        ceph::extend(&mut plan, index, cluster, facts, args);
    }
    let with_monitor = ceph::monitor_nodes(facts);
    for node in etcd::removal_order(fleet) {
        let name = || node.name().to_owned();
        plan.steps.push(RetireStep::Drain(name()));
        plan.steps.extend(with_monitor.contains(node.name()).then(|| RetireStep::AwaitMonitors(name())));
        plan.steps
            .extend((node.membership() != EtcdMembership::None).then(|| RetireStep::RemoveMember(name())));
        plan.steps.push(RetireStep::DeleteNode(name()));
    }
    plan
}

/// Why no node may be taken away now. Asked again before each drain and each removal of a member.
pub fn dangers(fleet: &Fleet) -> Vec<Finding> {
    let mut dangers = Vec::new();
    // Taking a dead node away costs the others nothing, and may be what repairs the cluster.
    if fleet.leaving.values().any(Node::is_ready) {
        dangers.extend(NOT_READY.listing(
            "nodes that stay are not Ready",
            fleet.staying.iter().filter(|node| !node.is_ready()).map(Node::name),
            "wait for them, repair them, or retire them first",
        ));
    }
    if !fleet.staying.iter().any(Node::runs_api_server) {
        dangers
            .push(API_SERVER.found("no server with an API server would stay", "join the new servers first"));
    }
    dangers.extend(etcd::dangers(fleet));
    dangers
}

fn last_holder(facts: &ClusterFacts) -> Option<Finding> {
    let Fleet { leaving, staying, .. } = &facts.fleet;
    let leaving: Vec<_> = leaving.values().filter(|node| node.runs_api_server()).map(Node::name).collect();
    let staying: Vec<_> = staying.iter().filter(|node| node.runs_api_server()).map(Node::name).collect();
    facts.manifests.as_ref()?.last_holder(&leaving, &staying)
}

fn own_server(facts: &ClusterFacts) -> Option<Finding> {
    let ClusterFacts { fleet, api_hosts, .. } = facts;
    let is_ours = |node: &&Node| node.runs_api_server() && api_hosts.iter().any(|host| node.answers_to(host));
    let ours = fleet.leaving.values().find(is_ours)?;
    // A DNS name may list old and new servers side by side, and then the new ones take over.
    let is_loopback =
        api_hosts.iter().any(|host| host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback()));
    if !is_loopback && fleet.staying.iter().any(|node| is_ours(&node)) {
        return None;
    }
    let other = fleet.staying.iter().find(|node| node.runs_api_server() && node.is_ready());
    Some(API_SERVER.found(
        format!("this command talks to the API server on {}, which it would stop", ours.name()),
        format!(
            "run it on {}, or give a --kubeconfig that points there",
            other.map_or("a server that stays", Node::name)
        ),
    ))
}

fn stale_join_addresses(fleet: &Fleet) -> impl Iterator<Item = String> {
    fleet.staying.iter().filter_map(|node| {
        let host = node.join_host()?;
        let mut servers = fleet.leaving.values().filter(|old| old.is_server());
        servers.any(|old| old.answers_to(&host)).then(|| format!("{} joins through {host}", node.name()))
    })
}

fn blocking_budgets(facts: &ClusterFacts) -> BTreeSet<String> {
    let mut by_namespace = BTreeMap::<_, Vec<&Pod>>::new();
    for pod in
        facts.pods.iter().filter(|pod| pod.is_ready() && !pod.goes_with_node() && !rook::is_daemon(pod))
    {
        by_namespace.entry(&pod.metadata.namespace).or_default().push(pod);
    }
    let held = facts.budgets.iter().filter_map(|budget| {
        let pod = by_namespace.get(&budget.metadata.namespace)?.iter().find(|pod| budget.holds(pod))?;
        Some(format!("{} holds pod {}", budget.metadata, pod.metadata))
    });
    held.collect()
}
