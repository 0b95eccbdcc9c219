//! Pinging daemons, and collecting their answers.

use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use serde_json::json;

use crate::clients::kubernetes::{Api, Node, is_malformed};
use crate::commands::runner::{Attempt, wait};
use crate::node::layers::wire::{Answer, PING, random_id};
use crate::util::exit::UsageError;

/// A daemon that has lost its API server tries again well within this time.
pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);
const PINGS_AT_ONCE: usize = 16;
/// For a node that is not Ready or has never answered, and so probably will not.
const GRACE: Duration = Duration::from_secs(2);

pub struct NodeReply {
    pub node: Node,
    pub presence: Presence,
}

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
    for some in nodes.chunks(PINGS_AT_ONCE) {
        try_join_all(some.iter().map(async |name| api.patch(&Node::path(name), change.clone()).await))
            .await?;
    }
    Ok(())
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
    let start = Instant::now();
    wait(timeout.saturating_add(GRACE), async || {
        let nodes = api.nodes().await?.into_iter().filter(|node| names.contains(&node.name()));
        let mut replies: Vec<_> = nodes.map(NodeReply::of).collect();
        let is_awaited = |reply: &NodeReply| match reply.presence {
            Presence::Answered(_) => false,
            Presence::Silent if reply.node.is_ready() => start.elapsed() < timeout,
            Presence::Silent | Presence::Unmanaged => start.elapsed() < GRACE.min(timeout),
        };
        let awaited = replies.iter().filter(|reply| is_awaited(reply));
        if let Attempt::Waiting(reason) =
            Attempt::unless(awaited.map(|reply| format!("{} has not answered", reply.node.name())))
        {
            return Ok(Attempt::Waiting(reason));
        }
        replies.sort_by_key(|reply| !reply.node.is_server());
        Ok(Attempt::Done(replies))
    })
    .await
}
