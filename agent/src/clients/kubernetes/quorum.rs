//! etcd's votes, as far as the Nodes and their Leases show them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::node::ETCD;
use super::{Api, EtcdMembership, Lease, Node};
use crate::util::backoff::Backoff;
use crate::util::joined;

/// The members that count towards the quorum, by the names of their Nodes.
#[derive(Clone, Debug, Default)]
pub struct Quorum {
    pub voting: BTreeSet<String>,
    pub failing: BTreeSet<String>,
}

impl Quorum {
    pub fn of<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> Self {
        let mut quorum = Self::default();
        for node in nodes {
            match node.membership() {
                EtcdMembership::Voting => quorum.voting.insert(node.name().into()),
                EtcdMembership::Failing => quorum.failing.insert(node.name().into()),
                EtcdMembership::NotVoting | EtcdMembership::None => false,
            };
        }
        quorum
    }

    pub async fn read(api: &Api) -> anyhow::Result<Self> {
        Ok(Self::of(&api.list("/api/v1/nodes", &[("labelSelector", ETCD)]).await?))
    }

    pub fn members(&self) -> usize {
        self.voting.len() + self.failing.len()
    }

    pub fn needed(&self) -> usize {
        self.members() / 2 + 1
    }

    pub fn remove(&mut self, node: &str) {
        self.voting.remove(node);
        self.failing.remove(node);
    }

    /// Why etcd would have no quorum while the member on `node` is stopped. It names the members that are down.
    pub fn loss_without(&self, node: &str) -> Option<String> {
        let votes = self.voting.iter().filter(|name| *name != node).count();
        let (members, needed) = (self.members(), self.needed());
        if votes >= needed || !(self.voting.contains(node) || self.failing.contains(node)) {
            return None;
        }
        let down = if self.failing.is_empty() {
            String::new()
        } else {
            format!("; down: {}", joined(&self.failing, ", "))
        };
        Some(format!(
            "etcd would lose its quorum when {node} stops: {votes} of {members} members could vote, and it takes {needed}{down}"
        ))
    }

    /// The same for a restart. Fewer than three members have no vote to spare at the best of times, and a member
    /// that is down costs none.
    pub fn avoidable_loss_without(&self, node: &str) -> Option<String> {
        if self.members() >= 3 && self.voting.contains(node) { self.loss_without(node) } else { None }
    }

    /// Waits until enough voters besides `node` renew their Leases, and counts those that do not as failing.
    ///
    /// A dead server's conditions stay true for up to 50 s. A Lease's own time is by another machine's clock, so
    /// only a renewal that we see is proof of life. A kubelet renews four times in its Lease's duration.
    pub async fn confirm_without(&mut self, api: &Api, node: &str) -> anyhow::Result<()> {
        if self.loss_without(node).is_some() {
            return Ok(());
        }
        let others: Vec<_> = self.voting.iter().filter(|name| *name != node).collect();
        let mut silent = BTreeMap::new();
        for &name in &others {
            silent.extend(
                api.get::<Lease>(&Lease::path_of_node(name)).await?.map(|lease| (name.clone(), lease.spec)),
            );
        }
        let timeout = silent.values().map(|lease| lease.lease_duration_seconds).max().unwrap_or_default();
        let (start, timeout) = (Instant::now(), Duration::from_secs(timeout.into()) / 2);
        let mut backoff = Backoff::local();
        while others.len() - silent.len() < self.needed() {
            if start.elapsed() > timeout {
                self.voting.retain(|name| !silent.contains_key(name));
                self.failing.extend(silent.into_keys());
                break;
            }
            backoff.wait().await;
            for (name, before) in silent.clone() {
                let now = api.get::<Lease>(&Lease::path_of_node(&name)).await?;
                if now.is_some_and(|now| now.spec.renew_time != before.renew_time) {
                    silent.remove(&name);
                }
            }
        }
        Ok(())
    }
}
