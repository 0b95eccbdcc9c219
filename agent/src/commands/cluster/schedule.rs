//! From the nodes' answers to the order of their turns, or the reasons to give none. No I/O.

use std::collections::BTreeMap;

use super::ask::{NodeReply, Presence};
use crate::clients::kubernetes::{Node, Quorum};
use crate::finding::Finding;
use crate::finding::catalog::fleet::{QUORUM, UNFINISHED};
use crate::finding::catalog::layer::NODE;
use crate::node::layers::wire::{Answer, ClusterRecord, Task};
use crate::util::joined;

/// Turns that only note a new revision harm nothing, so many go together.
const IDLE_TURNS_AT_ONCE: usize = 100;

#[derive(Clone, Debug)]
pub struct Slot {
    pub node: String,
    pub is_server: bool,
    pub task: Task,
    /// Nothing changes on the node.
    pub is_idle: bool,
    pub has_new_credentials: bool,
}

impl Slot {
    pub fn new(node: &Node, task: Task) -> Self {
        Self {
            node: node.name().into(),
            is_server: node.is_server(),
            task,
            is_idle: false,
            has_new_credentials: false,
        }
    }

    pub fn restarts(&self) -> bool {
        matches!(self.task, Task::Restart { .. } | Task::Apply { restarts: true, .. })
    }
}

#[derive(Default)]
pub struct Schedule {
    /// Servers come first.
    pub slots: Vec<Slot>,
    /// A failure among them refuses the whole rollout.
    pub findings: Vec<Finding>,
}

impl Schedule {
    /// The nodes that can take turns. The others are noted as skipped, or as a refusal where they should have answered.
    pub fn participants<'a>(&mut self, replies: &'a [NodeReply]) -> Vec<(&'a Node, &'a Answer)> {
        let (mut participants, mut silent) = (Vec::new(), Vec::new());
        let mut skipped = BTreeMap::<&str, Vec<&str>>::new();
        for NodeReply { node, presence } in replies {
            let mut skip = |why| skipped.entry(why).or_default().push(node.name());
            match presence {
                _ if !node.is_ready() => skip("not Ready"),
                Presence::Unmanaged => skip("no rke2-init 0.2 or later has answered there"),
                Presence::Silent => silent.push(node.name()),
                Presence::Answered(answer) => match &answer.abstains {
                    Some(why) => skip(why),
                    None => participants.push((node, &**answer)),
                },
            }
        }
        self.findings.extend(NODE.listing(
            "nodes are Ready, but their rke2-init does not answer",
            silent,
            "see `systemctl status rke2-init` there, or leave them out with --selector",
        ));
        for (why, nodes) in skipped {
            let fix =
                "a node catches up with the layers when it can; `rke2-init cluster restart` then restarts it";
            self.findings
                .extend(NODE.listing(&format!("skipped ({why})"), nodes, fix).map(Finding::into_warning));
        }
        participants
    }

    /// A halted layer leaves the nodes unlike, so nothing else goes out until it is finished or taken back.
    pub fn require_finished(&mut self, record: &ClusterRecord, own_layer: Option<&str>) {
        if let Some(layer) = record.unfinished_layer().filter(|layer| Some(&*layer.name) != own_layer) {
            self.findings.push(UNFINISHED.found(
                format!("the rollout of the layer {} is unfinished", layer.name),
                "first finish it with the same command, apply a corrected or the earlier file, or remove the layer",
            ));
        }
    }

    /// Each server checks again in its turn. This spares a rollout that could only halt.
    pub fn require_quorum(&mut self, quorum: &Quorum) {
        if let Some(loss) = self.loss_of(quorum) {
            self.findings.push(QUORUM.found(loss, "repair the servers that are down first, or retire them"));
        }
    }

    /// Why one of its restarts would cost etcd its quorum.
    pub fn loss_of(&self, quorum: &Quorum) -> Option<String> {
        self.slots
            .iter()
            .filter(|slot| slot.restarts())
            .find_map(|slot| quorum.avoidable_loss_without(&slot.node))
    }

    pub fn is_refused(&self) -> bool {
        self.findings.iter().any(Finding::is_failure)
    }

    /// Servers go singly. So does the first agent, so that a change which breaks agents reaches no second one.
    pub fn batches(&self, max_unavailable: usize) -> Vec<Vec<Slot>> {
        let (idle, busy): (Vec<_>, Vec<_>) = self.slots.iter().cloned().partition(|slot| slot.is_idle);
        let singles = (busy.iter().filter(|slot| slot.is_server).count() + 1).min(busy.len());
        let (singles, rest) = busy.split_at(singles);
        let batches =
            singles.chunks(1).chain(rest.chunks(max_unavailable)).chain(idle.chunks(IDLE_TURNS_AT_ONCE));
        batches.map(<[Slot]>::to_vec).collect()
    }
}

/// A node's finding, as the command shows it.
pub fn on_nodes(finding: &Finding, nodes: &str) -> Finding {
    Finding {
        message: format!("on {nodes}: {}", finding.cause()),
        file: None,
        line: None,
        key: None,
        ..finding.clone()
    }
}

pub fn names(slots: &[Slot]) -> String {
    joined(slots.iter().map(|slot| &slot.node), ", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn servers_and_the_first_agent_go_singly_and_idle_turns_go_last() {
        let slot = |name: &str| Slot {
            node: name.into(),
            is_server: name.starts_with("cp"),
            is_idle: name.ends_with('i'),
            ..Slot::new(&Node::default(), Task::Snapshot)
        };
        let slots = ["cp1", "cp2i", "cp3", "w1i", "w2", "w3", "w4", "w5"].map(slot).into();
        let batches = Schedule { slots, findings: Vec::new() }.batches(2);
        let batches: Vec<_> = batches.iter().map(|batch| names(batch)).collect();
        assert_eq!(batches, ["cp1", "cp3", "w2", "w3, w4", "w5", "cp2i, w1i"]);
    }
}
