//! Doing this node's duty. Each stage can be taken again, so it goes on after a crash or a power cut.

use std::time::{Duration, Instant};

use anyhow::Context;

use super::Signals;
use super::duty::{CatchUp, Duty, LayerChange, OwnTurn, Stage, save_layer, save_layers};
use super::wire::{SNAPSHOT_NAME, Task};
use crate::finding::Finding;
use crate::finding::catalog::layer::NODE;
use crate::finding::catalog::node::{CREDENTIAL, ROLLED_BACK, TRIAL_FAILED};
use crate::finding::catalog::publish::UNPUBLISHED;
use crate::node::decide::lifecycle::NodeState;
use crate::node::decide::{ConfirmId, Phase, Request};
use crate::node::execute::restart;
use crate::node::observe::Observation;
use crate::node::pipeline::{Driver, Evaluation, Pass, Round};
use crate::node::publish::{self, Publisher};
use crate::node::status::Report;
use crate::state::{State, notes};
use crate::util::backoff::Backoff;
use crate::util::root::Root;

const AFTER_FAILURE: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(60));
/// The daemon's own passes try new credentials, each within a time limit.
const LONGEST_TRIES: Duration = Duration::from_mins(5);
const LONGEST_SNAPSHOT: Duration = Duration::from_mins(10);

pub async fn keep_doing(root: &Root, signals: &Signals) -> ! {
    let mut backoff = AFTER_FAILURE;
    loop {
        match next_stage(root).await {
            Ok(true) => signals.work_is_done.notify_one(),
            Ok(false) => {
                backoff = AFTER_FAILURE;
                signals.work_is_due.notified().await;
            }
            Err(error) => {
                tracing::warn!("cannot go on with the cluster's change: {error:#}");
                backoff.wait().await;
            }
        }
    }
}

/// False if there is nothing to do.
async fn next_stage(root: &Root) -> anyhow::Result<bool> {
    let mut duty = Duty::load(root)?;
    if duty.is_idle() || !root.is_live() {
        return Ok(false);
    }
    let mut work = Work { root, driver: Driver::new(root.clone(), Vec::new()) };
    if let Some(catch_up) = duty.catch_up.take() {
        work.catch_up(&catch_up).await?;
    } else if let Some(turn) = &mut duty.turn {
        turn.stage = work.advance(turn).await?;
        match &turn.stage {
            Stage::Done => tracing::info!("finished this node's turn"),
            Stage::Failed(finding) => tracing::warn!("this node's turn has failed: {}", finding.cause()),
            Stage::Begun | Stage::Restarting { .. } => return duty.save(root).map(|()| true),
        }
        turn.change = None;
    }
    duty.save(root).map(|()| true)
}

struct Work<'a> {
    root: &'a Root,
    driver: Driver,
}

impl Work<'_> {
    /// It restarts nothing. What the node cannot accept stays held, as after an edit by hand.
    async fn catch_up(&mut self, CatchUp { layers, is_confirmed }: &CatchUp) -> anyhow::Result<()> {
        let was_held =
            self.driver.converge(Request::default()).await.evaluation.verdict.changes.held.is_some();
        save_layers(self.root, layers)?;
        tracing::info!("caught up with the cluster's layers");
        let verdict = self.accept(None).await.evaluation.verdict;
        if *is_confirmed && !was_held && !verdict.findings.iter().any(|finding| finding.is(&CREDENTIAL)) {
            self.accept(verdict.changes.held).await;
        }
        Ok(())
    }

    /// Takes passes until every new credential has had its try.
    async fn accept(&mut self, confirm: Option<ConfirmId>) -> Pass {
        let (began, mut backoff) = (Instant::now(), Backoff::local());
        loop {
            let pass = self.driver.converge(Request { confirm, ..Request::default() }).await;
            if pass.evaluation.verdict.stop != Some(Phase::Pending) || began.elapsed() > LONGEST_TRIES {
                return pass;
            }
            backoff.wait().await;
        }
    }

    async fn advance(&mut self, turn: &OwnTurn) -> anyhow::Result<Stage> {
        match (&turn.stage, &turn.task, &turn.change) {
            (Stage::Begun, Task::Snapshot, _) => Ok(match self.snapshot().await {
                Ok(()) => Stage::Done,
                Err(error) => {
                    Stage::Failed(NODE.found(format!("{error:#}"), "see the journal of rke2-server"))
                }
            }),
            (Stage::Begun, Task::Apply { restarts, confirm, skips_tries }, Some(change)) => {
                self.apply(change, confirm.as_ref().and_then(|id| id.parse().ok()), *skips_tries, *restarts)
                    .await
            }
            (Stage::Begun, ..) => {
                let (pass, round) = self.pass().await;
                let replaces = round.situation.unit.map(|unit| unit.started_at);
                Ok(Stage::Restarting {
                    wanted: startup(&pass.evaluation).into(),
                    replaces,
                    is_requested: false,
                })
            }
            (Stage::Restarting { wanted, replaces, is_requested }, _, change) => {
                self.restart(wanted, *replaces, *is_requested, change.as_ref()).await
            }
            (ended, ..) => Ok(ended.clone()),
        }
    }

    async fn apply(
        &mut self,
        change: &LayerChange,
        confirm: Option<ConfirmId>,
        skips_tries: bool,
        restarts: bool,
    ) -> anyhow::Result<Stage> {
        save_layer(self.root, &change.name, Some(&change.next))?;
        if skips_tries {
            let mut attempts = notes::ATTEMPTS.get(self.root).unwrap_or_default();
            attempts.extend(change.credentials.iter().map(|id| (id.clone(), Ok(()))));
            notes::ATTEMPTS.set(self.root, Some(&attempts))?;
        }
        let Pass { evaluation, failures, .. } = self.accept(confirm).await;
        if evaluation.verdict.stop.is_some() {
            self.revert(change).await?;
            return Ok(failure(&evaluation, &evaluation.verdict.findings));
        }
        if let Some(finding) = evaluation.plan.as_ref().err().or(failures.first()) {
            return Ok(Stage::Failed(finding.clone()));
        }
        if !change.is_reversible
            && let Some(publisher) = Publisher::of(self.root, &evaluation)
        {
            // Its findings tell what came of it.
            let _ = publisher.publish(None).await;
            if let Some(finding) =
                publish::findings(self.root, &evaluation).into_iter().find(|finding| finding.is(&UNPUBLISHED))
            {
                return Ok(Stage::Failed(finding));
            }
        }
        let wanted = startup(&evaluation).into();
        Ok(if restarts {
            Stage::Restarting { wanted, replaces: None, is_requested: false }
        } else {
            Stage::Done
        })
    }

    async fn revert(&mut self, change: &LayerChange) -> anyhow::Result<()> {
        save_layer(self.root, &change.name, change.previous.as_ref())?;
        self.driver.converge(Request::default()).await;
        Ok(())
    }

    async fn pass(&mut self) -> (Pass, Round) {
        let pass = self.driver.converge(Request::default()).await;
        let round = self.driver.advance(&pass, Request::default()).await;
        (pass, round)
    }

    /// The lifecycle runs the trial and its rollback. This asks for it, and waits for its end.
    async fn restart(
        &mut self,
        wanted: &str,
        replaces: Option<u64>,
        is_requested: bool,
        change: Option<&LayerChange>,
    ) -> anyhow::Result<Stage> {
        let mut backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(2));
        let (pass, round) = loop {
            let (pass, round) = self.pass().await;
            // With no state, an effect has failed, such as ending a server's turn while its API server restarts.
            if !matches!(round.state, None | Some(NodeState::Starting | NodeState::OnTrial)) {
                break (pass, round);
            }
            // The daemon's own pass may have ended the trial during this one, and nothing signals that.
            if let (Some(seen), Ok(Some(stored))) = (pass.evaluation.observed.state(), State::load(self.root))
                && seen.trials != stored.trials
            {
                continue;
            }
            // The unit may have changed between the pass and the first listening.
            if let Some(unit) = &round.situation.unit
                && self.driver.effects.systemd.listen(unit.role).await.unwrap_or(false)
            {
                continue;
            }
            let latest = tokio::time::Instant::now() + backoff.next_delay();
            let again = round.again.map_or(latest, |again| again.min(latest));
            let _ = tokio::time::timeout_at(again, self.driver.woken()).await;
        };
        let (evaluation, is_healthy) = (&pass.evaluation, round.state == Some(NodeState::Running));
        let loaded = round.situation.observed.run.as_ref().map(|run| run.loaded.as_str());
        let process = round.situation.unit.as_ref().map(|unit| unit.started_at);
        if is_healthy && loaded == Some(wanted) && process != replaces {
            return Ok(Stage::Done);
        }
        let failed = match (&round.situation.unit, evaluation.state()) {
            (Some(unit), Some(state))
                if !is_requested && loaded.is_some() && startup(evaluation) == wanted =>
            {
                match restart::request(self.root, (&evaluation.observed, state), unit, None, None).await? {
                    Ok(()) => {
                        return Ok(Stage::Restarting { wanted: wanted.into(), replaces, is_requested: true });
                    }
                    Err(refusal) => Stage::Failed(refusal),
                }
            }
            _ => failure(
                evaluation,
                &Report::new(self.root, evaluation, &round.situation, round.findings.clone()).await.findings,
            ),
        };
        if let Some(change) = change.filter(|change| change.is_reversible && is_healthy) {
            self.revert(change).await?;
        }
        Ok(failed)
    }

    async fn snapshot(&self) -> anyhow::Result<()> {
        let rke2 = Observation::find_rke2(self.root).await.context("RKE2 is not installed")?;
        let run = async |verb| rke2.snapshot(verb, SNAPSHOT_NAME, LONGEST_SNAPSHOT).await;
        run("save").await?;
        // RKE2 never prunes such snapshots unasked. One too many is no reason to halt.
        let _ = run("prune").await;
        Ok(())
    }
}

/// The digest of the start-up settings that are in force.
fn startup(evaluation: &Evaluation) -> &str {
    evaluation.state().and_then(|state| state.files.current()).map_or("", |generation| &generation.startup)
}

/// The usual advice is for a node that is changed by hand.
fn failure(evaluation: &Evaluation, findings: &[Finding]) -> Stage {
    let mut finding = findings.iter().find(|finding| finding.is_failure()).cloned().unwrap_or_else(|| {
        NODE.found("RKE2 does not run on the new settings", "see `rke2-init status` and the journal there")
    });
    if finding.is(&ROLLED_BACK) || finding.is(&TRIAL_FAILED) {
        finding.fix = "correct the settings, and run the command again".into();
    } else if let Some((advice, _)) = finding.fix.split_once("; to go ahead") {
        finding.fix = advice.into();
    }
    Stage::Failed(Finding { message: evaluation.observed.draft.mask(&finding.message), ..finding })
}
