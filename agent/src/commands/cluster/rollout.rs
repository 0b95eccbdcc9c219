//! Giving out the turns of a schedule. The first failure halts it, and no other node is touched.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, bail};

use super::args::RolloutOptions;
use super::ask::ping;
use super::nodes::WatchedNodes;
use super::schedule::{Schedule, Slot, names, on_nodes};
use super::snapshot::SnapshotRecord;
use super::turns;
use crate::clients::kubernetes::{Api, Node, Quorum};
use crate::commands::runner::{Abort, Attempt, Drain, Runner, confirm, wait};
use crate::finding::Finding;
use crate::node::layers::wire::{
    Answer, ClusterRecord, FORMAT, Rollout, SNAPSHOT_NAME, Subject, Task, Turn, TurnOutcome, random_id,
};
use crate::util::exit::Exit;
use crate::util::print::{complain, say};
use crate::util::signals::unless_interrupted;

/// For a snapshot's record, and for tidying up after `--timeout` has run out.
const SHORT_WAIT: Duration = Duration::from_secs(60);

/// The failed turns, by node.
pub type Failures = BTreeMap<String, Finding>;

pub struct RolloutRun<'a> {
    api: &'a Api,
    runner: Runner<'a, ClusterRecord>,
    nodes: WatchedNodes<'a>,
    options: &'a RolloutOptions,
}

/// Waits for the turns that an earlier run has left open, since a node in its turn can give no true plan.
pub async fn await_earlier_turns(api: &Api, record: &ClusterRecord, timeout: Duration) -> anyhow::Result<()> {
    if !record.turns.is_empty() {
        say("Waiting for the turns that an earlier run began.");
        let nodes = wait(timeout, async || WatchedNodes::list(api).await.map(Attempt::Done)).await?;
        for (node, failure) in turns::ended(api, &nodes, &record.turns, timeout).await? {
            complain(on_nodes(&failure, &node).into_warning());
        }
    }
    Ok(())
}

/// Prints the findings and asks. Returns the exit code if the command ends here.
pub async fn review(
    api: &Api,
    schedule: &mut Schedule,
    options: &RolloutOptions,
) -> anyhow::Result<Option<Exit>> {
    schedule.require_quorum(&Quorum::read(api).await?);
    let mut drained = Vec::new();
    for slot in schedule.slots.iter().filter(|slot| options.drain && slot.restarts()) {
        drained.extend(api.pods_on(&slot.node).await?);
    }
    schedule.findings.extend(options.consent.losses(&drained));
    schedule.findings.iter().for_each(complain);
    Ok(if schedule.is_refused() {
        Some(Exit::Refused)
    } else if options.dry_run {
        Some(Exit::Done)
    } else if schedule.slots.is_empty() || confirm("Go ahead?", options.yes)? {
        None
    } else {
        Some(Exit::Refused)
    })
}

/// The same subject resumes the rollout that is unfinished.
pub fn rollout_of(record: &ClusterRecord, subject: Subject) -> Rollout {
    let is_same = |rollout: &&Rollout| match (&rollout.subject, &subject) {
        (Subject::Layer(theirs), Subject::Layer(ours)) => theirs.revision == ours.revision,
        (theirs, ours) => theirs == ours,
    };
    let earlier = record.rollout.as_ref().filter(is_same);
    Rollout {
        id: earlier.map_or_else(random_id, |earlier| earlier.id.clone()),
        has_snapshot: earlier.is_some_and(|earlier| earlier.has_snapshot),
        subject,
    }
}

pub fn report_halt(failures: &Failures) -> Exit {
    for (node, finding) in failures {
        complain(on_nodes(finding, node));
    }
    complain("The rollout has halted, and no further node was touched.");
    Exit::Failed
}

impl<'a> RolloutRun<'a> {
    /// `seen` is the record that the schedule was made from.
    pub async fn take_over(
        api: &'a Api,
        seen: &ClusterRecord,
        options: &'a RolloutOptions,
    ) -> anyhow::Result<Self> {
        let id_of = |record: &ClusterRecord| record.rollout.as_ref().map(|rollout| rollout.id.clone());
        let runner = Runner::take_over(api, options.timeout, |record: &mut ClusterRecord| {
            if record.layers != seen.layers || id_of(record) != id_of(seen) {
                bail!(Abort(
                    "another `rke2-init cluster` has changed the cluster since this one's plan".into()
                ));
            }
            record.format = FORMAT;
            // This run has waited for those before it made its plan.
            record.turns.retain(|node, turn| seen.turns.get(node).is_none_or(|known| known.id != turn.id));
            Ok(())
        });
        let runner = runner.await?;
        let nodes = wait(options.timeout, async || WatchedNodes::list(api).await.map(Attempt::Done)).await?;
        Ok(Self { api, runner, nodes, options })
    }

    /// `prepare` comes once the rollout is on record, and before its first turn.
    pub async fn carry_out(
        &self,
        rollout: Rollout,
        schedule: &Schedule,
        prepare: impl AsyncFn() -> anyhow::Result<()>,
    ) -> anyhow::Result<Failures> {
        let work = async {
            let failures = self.close_turns(&self.record().await?.turns).await?;
            if !failures.is_empty() {
                return Ok(failures);
            }
            self.runner.update(|record| record.rollout = Some(rollout.clone())).await?;
            self.runner.until(async || prepare().await.map(Attempt::Done)).await?;
            self.take_turns(&rollout, schedule).await
        };
        let outcome = unless_interrupted(work).await.flatten();
        let tidied = tokio::time::timeout(SHORT_WAIT, self.uncordon()).await;
        match outcome {
            Ok(_) if !matches!(tidied, Ok(Ok(()))) => {
                bail!("cannot uncordon the nodes; run the same command again")
            }
            Ok(failures) => Ok(failures),
            Err(error) => {
                bail!("{error:#}\nThe rollout has halted. Run the same command again to go on from here.")
            }
        }
    }

    async fn take_turns(&self, rollout: &Rollout, schedule: &Schedule) -> anyhow::Result<Failures> {
        let has_slot = |node: &&Node| schedule.slots.iter().any(|slot| slot.node == node.name());
        let restarts_server = schedule.slots.iter().any(|slot| slot.is_server && slot.restarts());
        let mut members = Vec::new();
        if restarts_server && !rollout.has_snapshot && !self.options.no_snapshot {
            let all = self.runner.until(async || self.nodes.current().await.map(Attempt::Done)).await?;
            members.extend(all.values().map(|reply| &reply.node).filter(|node| node.runs_etcd()).cloned());
        }
        if !members.is_empty() {
            let can_save = |node: &&Node| {
                node.is_ready() && Answer::on(node).is_some_and(|answer| answer.abstains.is_none())
            };
            let server = members.iter().filter(can_save).min_by_key(|node| !has_slot(node));
            self.snapshot(server)
                .await
                .context("no snapshot of etcd was saved; --no-snapshot goes without one")?;
        }
        let (batches, mut is_proven) = (schedule.batches(self.options.max_unavailable.get()), false);
        for (mut batch, number) in batches.iter().cloned().zip(1..) {
            let verb = if batch.iter().any(Slot::restarts) { "Restart" } else { "Update" };
            say(format_args!("[{number}/{}] {verb} {}", batches.len(), names(&batch)));
            for slot in &mut batch {
                if let Task::Apply { skips_tries, .. } = &mut slot.task {
                    *skips_tries |= is_proven;
                }
            }
            for slot in batch.iter().filter(|slot| slot.restarts()) {
                self.runner.until(async || self.all_ready(schedule).await).await?;
                if self.options.drain {
                    self.drain(&slot.node).await?;
                }
            }
            let failures = self.give_turns(&batch).await?;
            if !failures.is_empty() {
                return Ok(failures);
            }
            is_proven |= batch.iter().any(|slot| slot.has_new_credentials);
        }
        if schedule.slots.iter().any(Slot::restarts) {
            self.runner.until(async || self.all_ready(schedule).await).await?;
        }
        Ok(Failures::new())
    }

    /// A node that has failed since the plan, in its turn or after it, holds up the next restart.
    async fn all_ready(&self, schedule: &Schedule) -> anyhow::Result<Attempt> {
        let all = self.nodes.current().await?;
        let scheduled = schedule.slots.iter().filter_map(|slot| all.get(&slot.node));
        let down = scheduled.map(|reply| &reply.node).filter(|node| !node.is_ready());
        // etcd's leader takes some seconds to see that a server which has restarted is back.
        let loss = schedule.loss_of(&Quorum::of(all.values().map(|reply| &reply.node)));
        Ok(Attempt::unless(down.map(|node| format!("{} is not Ready", node.name())).chain(loss)))
    }

    async fn give_turns(&self, batch: &[Slot]) -> anyhow::Result<Failures> {
        let mut turns = BTreeMap::new();
        for Slot { node, task, .. } in batch {
            let now =
                self.runner.until(async || self.api.get::<Node>(&Node::path(node)).await.map(Attempt::Done));
            let last = now.await?.as_ref().and_then(Answer::on).and_then(|answer| answer.turn);
            // The run that this one took over from may have got further since the plan.
            if last.as_ref().is_some_and(|last| {
                matches!(task, Task::Restart { .. })
                    && last.task == *task
                    && last.outcome == TurnOutcome::Done
            }) {
                continue;
            }
            turns.insert(
                node.clone(),
                Turn { id: random_id(), after: last.map(|last| last.id), task: task.clone() },
            );
        }
        self.runner.update(|record| record.turns.extend(turns.clone())).await?;
        self.close_turns(&turns).await
    }

    /// `open` are all that the record has.
    async fn close_turns(&self, open: &BTreeMap<String, Turn>) -> anyhow::Result<Failures> {
        let failures = turns::ended(self.api, &self.nodes, open, self.options.timeout).await;
        // What a run sees after it was taken over says nothing of its own turns.
        let record = self.record().await?;
        let failures = failures?;
        if !record.turns.is_empty() {
            self.runner.update(|record| record.turns.clear()).await?;
        }
        if !record.cordoned.is_empty() {
            self.uncordon().await?;
        }
        Ok(failures)
    }

    /// Fails once another run has taken over.
    async fn record(&self) -> anyhow::Result<ClusterRecord> {
        wait(self.options.timeout, async || Ok(Attempt::Done(self.runner.journal().await?.record))).await
    }

    async fn drain(&self, name: &str) -> anyhow::Result<()> {
        let node =
            self.runner.until(async || self.api.get::<Node>(&Node::path(name)).await.map(Attempt::Done));
        if node.await?.is_some_and(|node| !node.spec.unschedulable) {
            self.runner.update(|record| record.cordoned.extend([name.into()])).await?;
            self.runner.until(async || self.api.cordon(name, true).await.map(Attempt::Done)).await?;
        }
        let (mut drain, consent) = (Drain::default(), self.options.consent);
        let admit = async |pods: &[_]| Ok(Abort::on_refusal(consent.losses(pods))?);
        self.runner.until(async || drain.attempt(self.api, name, admit).await).await
    }

    /// Only the nodes that a rollout has cordoned, and whose turns are over.
    async fn uncordon(&self) -> anyhow::Result<()> {
        let freed = self.runner.until(async || {
            let ClusterRecord { mut cordoned, turns, .. } = self.runner.journal().await?.record;
            cordoned.retain(|node| !turns.contains_key(node));
            for node in &cordoned {
                self.api.cordon(node, false).await?;
            }
            Ok(Attempt::Done(cordoned))
        });
        let freed = freed.await?;
        if freed.is_empty() {
            Ok(())
        } else {
            self.runner.update(|record| record.cordoned.retain(|node| !freed.contains(node))).await
        }
    }

    async fn snapshot(&self, server: Option<&Node>) -> anyhow::Result<()> {
        let server = server.context("no server with etcd takes turns")?;
        say(format_args!("Take a snapshot of etcd on {}", server.name()));
        let before =
            self.runner.until(async || SnapshotRecord::list(self.api).await.map(Attempt::Done)).await?;
        let before = before.context("this RKE2 keeps no records of its snapshots")?;
        let known: BTreeSet<_> = before.into_iter().map(|record| record.metadata.uid).collect();
        if let Some(failure) = self.give_turns(&[Slot::new(server, Task::Snapshot)]).await?.values().next() {
            bail!("{}", failure.cause());
        }
        wait(SHORT_WAIT.min(self.options.timeout), async || {
            let mut new = SnapshotRecord::list(self.api).await?.unwrap_or_default();
            new.retain(|record| {
                !known.contains(&record.metadata.uid) && record.spec.snapshot_name.starts_with(SNAPSHOT_NAME)
            });
            if new.iter().any(|record| record.status.ready_to_use) {
                return Ok(Attempt::Done(()));
            }
            match new.into_iter().find_map(|record| record.status.error) {
                Some(error) => bail!(Abort(error.message)),
                None => Ok(Attempt::Waiting("RKE2 has no record of the snapshot".into())),
            }
        })
        .await?;
        self.runner
            .update(|record| record.rollout.iter_mut().for_each(|rollout| rollout.has_snapshot = true))
            .await
    }

    /// A layer counts as finished from here on, and the nodes that had no turn are told.
    pub async fn finish(&self, subject: &Subject) -> anyhow::Result<()> {
        if let Subject::Layer(layer) = subject {
            self.runner
                .update(|record| drop(record.layers.insert(layer.name.clone(), layer.clone())))
                .await?;
            self.runner
                .until(async || {
                    let all = self.nodes.current().await?;
                    ping(self.api, &Vec::from_iter(all.keys().map(String::as_str)), "")
                        .await
                        .map(Attempt::Done)
                })
                .await?;
        }
        self.forget().await
    }

    pub async fn forget(&self) -> anyhow::Result<()> {
        self.runner.update(|record| record.rollout = None).await
    }
}
