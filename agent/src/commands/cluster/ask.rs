//! Pinging daemons, and collecting their answers.

use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::json;

use super::nodes::{Replies, WatchedNodes};
use crate::clients::kubernetes::{Api, Node, is_malformed};
use crate::commands::runner::{Attempt, wait};
use crate::node::layers::wire::{Answer, PING, random_id};
use crate::util::exit::UsageError;

/// A daemon that has lost its API server tries again well within this time.
pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);
const PINGS_AT_ONCE: usize = 16;
/// For a node that is not Ready or has never answered, and so probably will not.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct NodeReply {
    pub node: Node,
    pub presence: Presence,
}

#[derive(Clone)]
pub enum Presence {
    Answered(Box<Answer>),
    /// Its daemon has answered before.
    Silent,
    /// No rke2-init that knows of `cluster` has run there.
    Unmanaged,
}

impl NodeReply {
    pub fn of(node: Node) -> Self {
        let presence = match Answer::on(&node) {
            Some(answer) if answer.is_for_last_ping(&node) => Presence::Answered(answer.into()),
            Some(_) => Presence::Silent,
            None => Presence::Unmanaged,
        };
        Self { node, presence }
    }
}

/// The Nodes that have these labels.
pub async fn selected(api: &Api, selector: &str) -> anyhow::Result<Vec<Node>> {
    match api.list("/api/v1/nodes", &[("labelSelector", selector)]).await {
        Err(error) if is_malformed(&error) => Err(UsageError(format!("bad --selector: {error}")).into()),
        nodes => nodes,
    }
}

pub async fn ping(api: &Api, nodes: &[&str], prefix: &str) -> anyhow::Result<()> {
    let change = json!({"metadata": {"annotations": {PING: format!("{prefix}{}", random_id())}}});
    let pings = stream::iter(nodes).map(async |name| api.patch(&Node::path(name), change.clone()).await);
    pings.buffer_unordered(PINGS_AT_ONCE).try_collect().await
}

/// What the nodes say within `timeout`, servers first. A later ping by another command serves as well as ours.
pub async fn ask(
    api: &Api,
    nodes: &[Node],
    prefix: &str,
    timeout: Duration,
) -> anyhow::Result<Vec<NodeReply>> {
    let names: Vec<_> = nodes.iter().map(Node::name).collect();
    wait(timeout, async || ping(api, &names, prefix).await.map(Attempt::Done)).await?;
    // Listed after the pings, so that an answer to an earlier one never counts.
    let watched = wait(timeout, async || WatchedNodes::list(api).await.map(Attempt::Done)).await?;
    let start = Instant::now();
    let is_awaited = |reply: &&NodeReply| match reply.presence {
        Presence::Answered(_) => false,
        Presence::Silent if reply.node.is_ready() => start.elapsed() < timeout,
        Presence::Silent | Presence::Unmanaged => start.elapsed() < GRACE.min(timeout),
    };
    let look = async || {
        let all = watched.current().await?;
        let awaited = named(&all, &names).filter(is_awaited);
        Ok(match Attempt::unless(awaited.map(|reply| format!("{} has not answered", reply.node.name()))) {
            Attempt::Waiting(reason) => Attempt::Waiting(reason),
            Attempt::Done(()) => Attempt::Done(all),
        })
    };
    let all = tokio::select! {
        all = wait(timeout.saturating_add(GRACE), look) => all?,
        all = watched.until(|all| named(all, &names).rev().all(|reply| matches!(reply.presence, Presence::Answered(_)))) => all,
    };
    let mut replies: Vec<_> = named(&all, &names).cloned().collect();
    replies.sort_by_key(|reply| !reply.node.is_server());
    Ok(replies)
}

/// Those that still have a Node.
fn named<'a>(all: &'a Replies, names: &'a [&str]) -> impl DoubleEndedIterator<Item = &'a NodeReply> {
    names.iter().filter_map(|name| all.get(*name))
}
