//! What a proposal would change, on which nodes and in which class.

use indexmap::IndexMap;

use super::proposal::Proposal;
use crate::commands::cluster::ask::{NodeReply, Presence};
use crate::commands::cluster::spec::masked;
use crate::finding::Finding;
use crate::util::diff::unified;
use crate::util::print::say;

pub fn print(proposal: &Proposal, replies: &[NodeReply]) {
    let layer = &proposal.layer;
    say(format_args!("Layer {}, {}:", layer.name, layer.scope()));
    let [old, new] = [&proposal.earlier, &proposal.file]
        .map(|file| file.as_ref().map(|file| masked(file, file.settings())).unwrap_or_default());
    let diff = unified(&old, &new);
    diff.lines().filter(|line| !line.starts_with("@@")).for_each(|line| say(format_args!("  {line}")));

    let mut groups = IndexMap::<String, Vec<&str>>::new();
    for reply in replies.iter().filter(|reply| reply.node.is_ready()) {
        let Presence::Answered(answer) = &reply.presence else { continue };
        let Some(plan) = answer
            .plan
            .as_ref()
            .filter(|plan| plan.revision == layer.revision && !plan.findings.iter().any(Finding::is_failure))
        else {
            continue;
        };
        let lines = plan
            .by_class()
            .into_iter()
            .filter(|(_, keys)| !keys.is_empty())
            .map(|(class, keys)| format!("\n  {class}: {}", keys.join(", ")));
        let text = if plan.is_empty() { "\n  no change".into() } else { lines.collect() };
        groups.entry(text).or_default().push(reply.node.name());
    }
    for (text, nodes) in groups {
        say(format_args!("On {}:{text}", nodes.join(", ")));
    }
}
