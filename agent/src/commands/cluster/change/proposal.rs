//! A layer's next revision, and what the nodes' plans make of it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::bail;

use crate::clients::kubernetes::{Api, Node};
use crate::commands::cluster::ask::{NodeReply, Presence};
use crate::commands::cluster::schedule::{Schedule, Slot, on_nodes};
use crate::finding::Finding;
use crate::finding::catalog::layer::{HELD, NODE, SERVERS};
use crate::node::layers::Contents;
use crate::node::layers::wire::{ClusterRecord, Layer, NodePlan, Task, TurnOutcome, random_id};
use crate::rke2::Role;
use crate::spec::LayerFile;
use crate::util::exit::UsageError;
use crate::util::{distinct, joined, sha256_hex, yaml};

/// A node that has missed more revisions than this looks as if the cluster had been restored.
const MAX_ANCESTORS: usize = 500;
/// A Secret takes 1 MiB, and must have room for two more revisions during a rollout.
const MAX_ALL_LAYERS: usize = 500 << 10;

pub struct Proposal {
    pub layer: Layer,
    pub file: Option<LayerFile>,
    /// The text of the newest revision until now.
    pub earlier: Option<LayerFile>,
}

pub struct Outline {
    pub schedule: Schedule,
    pub is_confirmed: bool,
    /// What `--confirm` takes to spare new credentials their try.
    pub untried_id: String,
}

impl Proposal {
    /// The same text and selector give the same revision again, which is how a rollout resumes.
    pub fn new(
        record: &ClusterRecord,
        contents: &Contents,
        name: String,
        file: Option<LayerFile>,
        selector: Option<String>,
    ) -> anyhow::Result<Self> {
        let text_of = |layer| contents.text(layer).ok().flatten();
        let others = record.layers.values().filter(|layer| layer.name != name).filter_map(text_of);
        if others.map(|text| text.len()).chain(file.as_ref().map(|file| file.text.len())).sum::<usize>()
            > MAX_ALL_LAYERS
        {
            bail!(UsageError(format!(
                "the layers together would pass the limit of {} KiB",
                MAX_ALL_LAYERS >> 10
            )));
        }
        let latest = record.latest(&name);
        let earlier = latest.and_then(text_of).map(|text| LayerFile::parse(&name, text));
        let in_use = latest.filter(|latest| !latest.is_removed);
        let selector = selector.or(in_use.map(|latest| latest.selector.clone())).unwrap_or_default();
        let is_same = |latest: &&Layer| match (&file, &earlier) {
            (Some(file), Some(earlier)) => file.text == earlier.text && selector == latest.selector,
            (None, _) => latest.is_removed,
            (Some(_), None) => false,
        };
        let layer = latest.filter(is_same).cloned().unwrap_or_else(|| {
            let mut ancestors: Vec<_> =
                latest.iter().flat_map(|it| it.ancestors.iter().chain([&it.revision])).cloned().collect();
            ancestors.drain(..ancestors.len().saturating_sub(MAX_ANCESTORS));
            let is_confirmed = latest.is_some_and(|latest| latest.is_confirmed);
            Layer {
                name,
                revision: random_id(),
                ancestors,
                selector,
                is_removed: file.is_none(),
                is_confirmed,
            }
        });
        Ok(Self { layer, file, earlier })
    }

    pub async fn store(&self, api: &Api) -> anyhow::Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        let for_agents = if self.layer.is_for_servers() { Default::default() } else { file.for_agents() };
        Contents::store(api, Role::Server, &self.layer.revision, &file.text).await?;
        Contents::store(api, Role::Agent, &self.layer.revision, &yaml::emit(&for_agents.into())?).await
    }

    /// `chosen` are the Nodes that the selector matches.
    pub fn outline(
        &self,
        record: &ClusterRecord,
        everyone: &[Node],
        chosen: &BTreeSet<String>,
        replies: &[NodeReply],
        confirm: Option<&str>,
    ) -> Outline {
        let mut schedule = Schedule::default();
        schedule.require_finished(record, Some(&self.layer.name));
        schedule.findings.extend(self.servers_left_out(everyone, chosen, replies));
        let participants = schedule.participants(replies);
        if participants.is_empty() && !self.layer.is_removed {
            schedule
                .findings
                .push(NODE.found("no selected node can try the layer", "see `rke2-init cluster status`"));
        }
        let (mut plans, mut repeats) = (Vec::new(), BTreeMap::new());
        for (node, answer) in participants {
            let Some(plan) = answer.plan.as_ref().filter(|plan| plan.revision == self.layer.revision) else {
                let message = "another `rke2-init cluster` was asking the nodes at the same time";
                schedule.findings.push(NODE.found(message, "run the command again when that one has ended"));
                break;
            };
            let wanted = chosen.contains(node.name()).then_some(&self.layer.revision);
            // A node that failed and kept the layer has an empty plan, and may still owe its restart.
            let failed = answer.turn.as_ref().filter(|turn| matches!(turn.outcome, TurnOutcome::Failed(_)));
            if let (Some(Task::Apply { restarts, .. }), Some(_)) =
                (failed.map(|turn| &turn.task), record.unfinished_layer())
            {
                repeats.insert(node.name(), *restarts && answer.restart_pending);
            }
            let is_level = plan.is_empty() && answer.layers.get(&self.layer.name) == wanted;
            if !is_level || repeats.contains_key(node.name()) || plan.findings.iter().any(Finding::is_failure)
            {
                plans.push((node, plan));
            }
        }
        schedule.findings.extend(findings(&plans));

        let holds = joined(
            plans
                .iter()
                .filter_map(|(node, plan)| Some(format!("{} {}", node.name(), plan.confirm.as_ref()?))),
            " ",
        );
        let text = self.file.as_ref().map_or("", |file| &file.text);
        let id = |purpose| {
            sha256_hex(format!("{purpose}\0{}\0{holds}\0{text}", self.layer.name).as_bytes())[..8].to_owned()
        };
        let (held_id, untried_id) = (id("held"), id("untried"));
        let skips_tries = confirm == Some(&untried_id);
        let is_confirmed = !holds.is_empty() && (skips_tries || confirm == Some(&held_id));
        if !is_confirmed {
            let losses = distinct(plans.iter().flat_map(|(_, plan)| &plan.destructive));
            let fix = format!("to go ahead, run the same command with `--confirm {held_id}`");
            schedule.findings.extend(HELD.listing("the change is destructive", losses, fix));
        }
        schedule.slots.extend(plans.into_iter().map(|(node, plan)| Slot {
            is_idle: plan.is_empty() && !repeats.contains_key(node.name()),
            has_new_credentials: !plan.credentials.is_empty(),
            ..Slot::new(
                node,
                Task::Apply {
                    restarts: !plan.restart.is_empty() || repeats.get(node.name()) == Some(&true),
                    confirm: plan.confirm.clone(),
                    skips_tries,
                },
            )
        }));
        Outline { schedule, is_confirmed, untried_id }
    }

    /// A server that is off or paused catches up later. One that ignores layers never would.
    fn servers_left_out(
        &self,
        everyone: &[Node],
        chosen: &BTreeSet<String>,
        replies: &[NodeReply],
    ) -> Option<Finding> {
        let key = self.file.as_ref()?.shared_key()?;
        let will_follow = |node: &Node| {
            let presence =
                replies.iter().find(|reply| reply.node.name() == node.name()).map(|reply| &reply.presence);
            let ignores_layers = match presence {
                Some(Presence::Answered(answer)) => answer.ignores_layers,
                Some(Presence::Silent) => false,
                Some(Presence::Unmanaged) | None => true,
            };
            !ignores_layers && chosen.contains(node.name())
        };
        SERVERS.listing(
            &format!("every server must have the same `{key}`, and the layer would not reach"),
            everyone.iter().filter(|node| node.is_server() && !will_follow(node)).map(Node::name),
            "select all servers, and see that each runs this rke2-init without `cluster.layers: false`",
        )
    }
}

/// Each finding once, with the nodes that make it.
fn findings(plans: &[(&Node, &NodePlan)]) -> Vec<Finding> {
    let findings = distinct(plans.iter().flat_map(|(_, plan)| &plan.findings));
    let with_nodes = |finding: &Finding| {
        let nodes =
            plans.iter().filter(|(_, plan)| plan.findings.contains(finding)).map(|(node, _)| node.name());
        on_nodes(finding, &joined(nodes, ", "))
    };
    findings.into_iter().map(with_nodes).collect()
}
