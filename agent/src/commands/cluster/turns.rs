//! Waiting for the turns that are open. Silence ends none of them.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::anyhow;

use super::ask::{NodeReply, Presence, ping};
use super::load_record;
use super::nodes::{Replies, WatchedNodes};
use crate::clients::kubernetes::{Api, Node};
use crate::commands::runner::{Attempt, wait};
use crate::finding::Finding;
use crate::finding::catalog::layer::NODE;
use crate::node::layers::wire::{Answer, Turn, TurnOutcome};

/// Most turns without a restart have ended by then.
const FIRST_LOOK: Duration = Duration::from_millis(500);

/// Returns the failures, by node, once all the turns have ended. It changes nothing, so any command may wait.
pub async fn ended(
    api: &Api,
    nodes: &WatchedNodes<'_>,
    turns: &BTreeMap<String, Turn>,
    timeout: Duration,
) -> anyhow::Result<BTreeMap<String, Finding>> {
    // The run that opened them may have been killed before its ping.
    let names: Vec<_> = turns.keys().map(String::as_str).collect();
    wait(timeout, async || ping(api, &names, "").await.map(Attempt::Done)).await?;
    // The watch shows at once the turns that their nodes end. Every other end is found by looking.
    let failures_in = |all: &Replies| {
        let mut failures = BTreeMap::new();
        for (name, turn) in turns.iter().rev() {
            match reported(&all.get(name)?.node, turn)? {
                TurnOutcome::Working => return None,
                TurnOutcome::Failed(finding) => drop(failures.insert(name.clone(), finding)),
                TurnOutcome::Done => {}
            }
        }
        Some(failures)
    };
    tokio::select! {
        biased;
        all = nodes.until(|all| failures_in(all).is_some()) => Ok(failures_in(&all).unwrap_or_default()),
        failures = look_until_ended(api, turns, timeout) => failures,
    }
}

async fn look_until_ended(
    api: &Api,
    turns: &BTreeMap<String, Turn>,
    timeout: Duration,
) -> anyhow::Result<BTreeMap<String, Finding>> {
    tokio::time::sleep(FIRST_LOOK.min(timeout)).await;
    wait(timeout, async || {
        let open = load_record(api).await?.turns;
        let (mut failures, mut working) = (BTreeMap::new(), Vec::new());
        for (name, turn) in turns {
            let reply = api.get::<Node>(&Node::path(name)).await?.map(NodeReply::of);
            let is_open = open.get(name).is_some_and(|open| open.id == turn.id);
            match outcome(reply.as_ref(), turn, is_open) {
                Some(TurnOutcome::Done) => {}
                Some(TurnOutcome::Failed(finding)) => drop(failures.insert(name.clone(), finding)),
                Some(TurnOutcome::Working) => working.push(format!("{name} is in its turn")),
                None => working.push(format!("{name} has not answered")),
            }
        }
        Ok(match Attempt::unless(working) {
            Attempt::Waiting(reason) => Attempt::Waiting(reason),
            _ => Attempt::Done(failures),
        })
    })
    .await
    .map_err(|error| anyhow!("{error:#}\nA turn never expires. If its node will not come back, retire it, or run `rke2-init cluster unlock NODE`."))
}

fn reported(node: &Node, turn: &Turn) -> Option<TurnOutcome> {
    Answer::on(node)?.turn.filter(|report| report.id == turn.id).map(|report| report.outcome)
}

/// `None` while the node is silent.
fn outcome(reply: Option<&NodeReply>, turn: &Turn, is_open: bool) -> Option<TurnOutcome> {
    let failed =
        |message: &str| Some(TurnOutcome::Failed(NODE.found(message, "see `rke2-init cluster status`")));
    let Some(NodeReply { node, presence }) = reply else { return failed("its Node was deleted in its turn") };
    match (reported(node, turn), presence) {
        (None | Some(TurnOutcome::Working), _) if !is_open => failed("its turn was ended by another command"),
        (Some(TurnOutcome::Working), _) if !node.is_ready() => None,
        (Some(outcome), _) => Some(outcome),
        (None, Presence::Answered(answer)) => failed(&format!(
            "it did not take its turn: {}",
            answer.abstains.as_deref().unwrap_or("it has had another since")
        )),
        (None, Presence::Silent | Presence::Unmanaged) => None,
    }
}
