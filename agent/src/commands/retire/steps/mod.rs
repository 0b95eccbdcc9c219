//! Takes the steps of a plan. Every effect on the cluster is here.

mod ceph;
mod drain;
mod node;
pub mod operator;

use std::collections::BTreeSet;

use super::Args;
use super::facts::ClusterFacts;
use super::plan::{Fleet, RetirePlan, RetireStep};
use super::record::Retirement;
use crate::clients::kubernetes::{Api, Node};
use crate::commands::runner::{Abort, Attempt, Drain, Runner};
use crate::util::print::say;

struct RetireRun<'a> {
    api: &'a Api,
    runner: Runner<'a, Retirement>,
    facts: &'a ClusterFacts,
    args: &'a Args,
    chosen: BTreeSet<String>,
    /// A machine that still runs may register again, which is no reason to stop.
    deleted: BTreeSet<String>,
}

pub async fn carry_out(
    api: &Api,
    facts: &ClusterFacts,
    plan: &RetirePlan,
    args: &Args,
) -> anyhow::Result<()> {
    let (chosen, leaving) = (facts.fleet.chosen(), &facts.fleet.leaving);
    let runner = Runner::take_over(api, args.timeout, |record: &mut Retirement| {
        if !leaving.is_empty() && leaving.values().all(|node| record.entry(node).is_none()) {
            // A new retirement: the last one is finished or called off.
            record.nodes.retain(|name, _| chosen.contains(name));
            record.moving.clear();
        }
        record.nodes.extend(plan.entries.clone());
        Ok(())
    });
    let mut run =
        RetireRun { api, runner: runner.await?, facts, args, chosen, deleted: facts.fleet.gone.clone() };
    let mut drain = Drain::default();
    for (step, number) in plan.steps.iter().zip(1..) {
        say(format_args!("[{number}/{}] {step}", plan.steps.len()));
        match step {
            RetireStep::Cordon(nodes) => run.cordon(nodes).await,
            RetireStep::Ceph(index, step) => run.take_ceph_step(&facts.cephs[*index], step).await,
            RetireStep::Drain(node) => run.drain(node).await.map(|done| drain = done),
            RetireStep::AwaitMonitors(node) => run.await_monitors(node).await,
            RetireStep::RemoveMember(node) => run.remove_member(node, &mut drain).await,
            RetireStep::DeleteNode(node) => run.delete_node(node, &mut drain).await,
            RetireStep::AwaitPods => run.settle().await,
        }?;
    }
    Ok(())
}

impl RetireRun<'_> {
    async fn until<T>(&self, attempt: impl AsyncFnMut() -> anyhow::Result<Attempt<T>>) -> anyhow::Result<T> {
        self.runner.until(attempt).await
    }

    /// The nodes as they are now. Hours may have passed since the plan, and uncordoning a node calls it off.
    async fn fleet(&self) -> anyhow::Result<Fleet> {
        let mut fleet = Fleet::split(self.api.nodes().await?, &self.chosen);
        fleet.leaving.retain(|name, _| !self.deleted.contains(name));
        fleet.leaving.values().try_for_each(|node| self.check_as_planned(node))?;
        Ok(fleet)
    }

    /// `fleet`, for one node. It is `None` once it is gone.
    async fn node(&self, name: &str) -> anyhow::Result<Option<Node>> {
        let node = self.api.get::<Node>(&Node::path(name)).await?;
        node.iter().try_for_each(|node| self.check_as_planned(node))?;
        Ok(node)
    }

    fn check_as_planned(&self, node: &Node) -> Result<(), Abort> {
        let name = node.name();
        if self.facts.fleet.leaving.get(name).is_none_or(|planned| planned.metadata.uid != node.metadata.uid)
        {
            Err(Abort(format!("{name} has been replaced by another node of that name")))
        } else if !node.spec.unschedulable {
            Err(Abort(format!("someone has uncordoned {name}")))
        } else {
            Ok(())
        }
    }
}
