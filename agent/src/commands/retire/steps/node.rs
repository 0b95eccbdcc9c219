//! Cordons a node, removes its etcd member and deletes it.

use serde_json::json;

use super::{Attempt, Drain, RetireRun};
use crate::clients::kubernetes::{EtcdMembership, Node, Quorum, REMOVE_MEMBER};
use crate::commands::retire::plan;

impl RetireRun<'_> {
    pub(super) async fn cordon(&self, nodes: &[String]) -> anyhow::Result<()> {
        self.until(async || {
            for node in nodes {
                self.api.cordon(node, true).await?;
            }
            Ok(Attempt::Done(()))
        })
        .await
    }

    pub(super) async fn remove_member(&self, name: &str, drain: &mut Drain) -> anyhow::Result<()> {
        self.evict_all(name, drain).await?;
        self.until(async || {
            let fleet = self.fleet().await?;
            let Some(node) = fleet.leaving.get(name).filter(|node| node.membership() != EtcdMembership::None)
            else {
                return Ok(Attempt::Done(()));
            };
            if !node.member_removal_requested() {
                let dangers = plan::dangers(&fleet);
                if !dangers.is_empty() {
                    return Ok(Attempt::unless(dangers.into_iter().map(|danger| danger.message)));
                }
                let mut quorum = Quorum::of(fleet.all());
                quorum.confirm_without(self.api, name).await?;
                if let Some(loss) = quorum.loss_without(name) {
                    return Ok(Attempt::Waiting(loss));
                }
                // That took some seconds.
                self.runner.journal().await?;
                self.node(name).await?;
                let request =
                    json!({"metadata": {"uid": node.metadata.uid, "annotations": {REMOVE_MEMBER: "true"}}});
                self.api.patch(&Node::path(name), request).await?;
            }
            Ok(Attempt::Waiting(
                "RKE2 has not confirmed the removal; see the journal of rke2-server on the other servers"
                    .into(),
            ))
        })
        .await
    }

    pub(super) async fn delete_node(&mut self, name: &str, drain: &mut Drain) -> anyhow::Result<()> {
        self.evict_all(name, drain).await?;
        let (path, planned) =
            (Node::path(name), self.facts.fleet.leaving.get(name).map(|node| &node.metadata.uid));
        self.until(async || {
            let Some(node) =
                self.api.get::<Node>(&path).await?.filter(|node| Some(&node.metadata.uid) == planned)
            else {
                return Ok(Attempt::Done(()));
            };
            if node.metadata.deletion_timestamp.is_none() {
                self.check_as_planned(&node)?;
                self.api.delete_unchanged(&path, &node.metadata).await?;
            }
            Ok(Attempt::Waiting(format!("a finalizer holds the Node {name}")))
        })
        .await?;
        self.deleted.insert(name.into());
        self.until(async || self.evict_leftovers(name).await).await?;
        self.settle().await
    }
}
