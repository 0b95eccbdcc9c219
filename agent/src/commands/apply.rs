//! `rke2-init apply`.

use std::path::PathBuf;
use std::time::Duration;

use tokio::time::Instant;

use super::changed::Changed;
use super::waiting::WaitLine;
use crate::clients::systemd::Activity;
use crate::finding::catalog::publish::{BEHIND, UNPUBLISHED};
use crate::node::decide::lifecycle::NodeState;
use crate::node::decide::lifecycle::trial::OUTSIDE_FACTOR;
use crate::node::decide::{ConfirmId, Phase, Request};
use crate::node::execute::{CredentialTries, restart};
use crate::node::gate;
use crate::node::observe::health;
use crate::node::pipeline::{Driver, Pass, Round};
use crate::node::publish::{self, PublishTask, Publisher};
use crate::node::status::Report;
use crate::util::backoff::Backoff;
use crate::util::exit::Exit;
use crate::util::print;
use crate::util::root::Root;
use crate::util::signals::unless_interrupted;

const DEFAULT_TIMEOUT: Duration = Duration::from_mins(10);

#[derive(clap::Args)]
#[group(id = "apply")]
pub struct Args {
    /// Take over a config or RKE2 state that rke2-init did not make on this machine
    #[arg(long)]
    adopt: bool,
    /// Let a former member, or a first server that has seen a cluster, create a new one
    #[arg(long, conflicts_with = "adopt")]
    new_cluster: bool,
    /// Let a held change through, by the id that its hold printed
    #[arg(long, value_name = "ID")]
    confirm: Option<ConfirmId>,
    /// Restart RKE2 and wait until it is healthy; if it is not, its last healthy settings are put back
    #[arg(long, value_name = "WHEN", num_args = 0..=1, require_equals = true, default_missing_value = "always")]
    restart: Option<When>,
    /// Wait until RKE2 is healthy, and the Node is Ready and initialised
    #[arg(long)]
    wait: bool,
    /// How long each wait may take [default: 10m, and `trial.timeout` for a restart]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
    /// Print JSON that says whether anything changed, also where the daemon was quicker
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum When {
    Always,
    /// Only if a restart is pending, or RKE2 is not healthy
    IfNeeded,
}

#[derive(Clone, Copy, PartialEq)]
enum Goal {
    Started,
    EndOfTrial,
    Ready,
}

struct Apply {
    driver: Driver,
    /// What is left to ask for: each part is dropped once it has had its effect.
    request: Request,
    timeout: Option<Duration>,
    line: WaitLine,
    has_changed: bool,
    changed: Changed,
    is_json: bool,
    publishing: PublishTask,
}

/// Where a wait ended.
struct Applied {
    pass: Pass,
    round: Round,
    report: Report,
    exit: Exit,
}

pub async fn run(args: Args, root: Root, configs: Vec<PathBuf>) -> anyhow::Result<Exit> {
    let Args { adopt, new_cluster, confirm, restart, wait, timeout, json } = args;
    let is_live = root.is_live();
    if !is_live && (restart.is_some() || wait) {
        return Ok(super::usage("--restart and --wait need the running system, which --root leaves alone"));
    }
    if confirm.is_none() {
        // Without root this fails, and so does the first pass, which says why.
        let _ = CredentialTries::forget_failures(&root);
    }
    let retry = restart == Some(When::Always);
    let mut apply = Apply {
        driver: Driver::new(root, configs),
        request: Request { start: is_live, adopt, new_cluster, retry, confirm, preview: false },
        timeout: timeout.map(|timeout| timeout.min(Duration::from_secs(u32::MAX.into()))),
        line: WaitLine::new(),
        has_changed: false,
        changed: Changed::default(),
        is_json: json,
        publishing: PublishTask::default(),
    };
    let limit = apply.timeout.unwrap_or(DEFAULT_TIMEOUT);

    let mut outcome = apply.until(Goal::Started, limit).await;
    apply.request.start = false;
    if let (Some(when), Exit::Done) = (restart, outcome.exit) {
        outcome = apply.restart(when, outcome).await?;
    }
    if wait && outcome.exit == Exit::Done {
        outcome = apply.until(Goal::Ready, limit).await;
    }
    apply.publish(&mut outcome).await?;
    outcome.report.findings.iter().for_each(print::complain);
    apply.changed.started = apply.driver.effects.has_started;
    let daemons = apply.changed.claim_daemons(&apply.driver.root).await?;
    if json {
        print::json(&apply.changed.to_json(&outcome.report))?;
    } else if outcome.exit == Exit::Done {
        if !apply.has_changed {
            print::say("Nothing to change.");
        }
        daemons.iter().for_each(|path| print::say(format_args!("the daemon has changed {}", path.display())));
        if is_live {
            print::say(outcome.report.headline());
        }
    }
    Ok(outcome.exit)
}

impl Apply {
    /// Takes passes until the goal holds, the deadline comes, or waiting is of no use.
    async fn until(&mut self, goal: Goal, limit: Duration) -> Applied {
        let (deadline, mut backoff) = (Instant::now() + limit, Backoff::local());
        loop {
            let pass = self.driver.converge(self.request).await;
            self.tell(&pass);
            if pass.evaluation.verdict.stop.is_none() && pass.failures.is_empty() {
                self.request = Request {
                    start: self.request.start,
                    confirm: self.request.confirm,
                    ..Request::default()
                };
            }
            let round = self.driver.advance(&pass, self.request).await;
            let root = &self.driver.root;
            let mut report =
                Report::new(root, &pass.evaluation, &round.situation, round.findings.clone()).await;
            if goal == Goal::Ready {
                // The Node may be waiting for the CPI's values, and no daemon need be running.
                self.publishing.follow(root, &pass.evaluation, round.situation.unit.as_ref());
                report.add_node(root, &pass.evaluation).await;
            }
            let is_under_way = matches!(round.state, Some(NodeState::Starting | NodeState::OnTrial));
            let is_reached = match goal {
                Goal::Started if !root.is_live() => report.phase == Phase::Configured,
                Goal::Started => matches!(report.phase, Phase::Starting | Phase::Running),
                Goal::EndOfTrial => round.state == Some(NodeState::Running),
                Goal::Ready => report.phase == Phase::Ready && round.state == Some(NodeState::Running),
            };
            // A rollback refuses the spec while its trial goes on.
            let is_hopeless =
                if goal == Goal::EndOfTrial { !is_under_way } else { !root.is_live() || report.is_final() };
            if is_reached || is_hopeless || Instant::now() >= deadline {
                self.line.clear();
                if !is_reached && !is_hopeless {
                    let waited = humantime::format_duration(limit);
                    print::complain(format_args!(
                        "error: timed out after {waited}, while {}",
                        report.headline()
                    ));
                }
                let exit = match report.phase {
                    _ if is_reached => Exit::Done,
                    _ if report.findings.iter().any(gate::is_refusal) => Exit::Refused,
                    phase => phase.exit(),
                };
                return Applied { pass, round, report, exit };
            }
            self.line.show(report.headline());
            // The gate sets its own pace. Anything else may change with no signal to this process.
            let soon = || Instant::now() + backoff.next_delay();
            let again = match round.again {
                Some(again) if report.phase == Phase::Joining => again,
                again => again.into_iter().chain(std::iter::once_with(soon)).min().unwrap_or(deadline),
            };
            let _ = tokio::time::timeout_at(again.min(deadline), self.driver.woken()).await;
        }
    }

    async fn restart(&mut self, when: When, mut before: Applied) -> anyhow::Result<Applied> {
        let (root, evaluation) = (&self.driver.root, &before.pass.evaluation);
        let (Some(unit), Some(state)) = (&before.round.situation.unit, evaluation.state()) else {
            return Ok(before);
        };
        let wanted = state.files.current().map(|generation| generation.startup.clone());
        let is_due = match (when, before.round.state) {
            (When::Always, _) => true,
            _ if before.report.restart_pending => true,
            // The trial that is under way will tell.
            (When::IfNeeded, Some(NodeState::OnTrial)) => false,
            (When::IfNeeded, Some(NodeState::Running)) => {
                let symptoms =
                    health::check(root, &state.pins, &evaluation.observed.facts.on_disk(), unit).await;
                if symptoms.into_findings().is_empty() {
                    return Ok(before);
                }
                true
            }
            // A start that has only just begun is not a failure.
            (When::IfNeeded, _) => before.report.findings.iter().any(|finding| finding.is_failure()),
        };
        if is_due {
            let node = (&evaluation.observed, state);
            if let Err(refusal) =
                restart::request(root, node, unit, self.timeout, self.request.confirm).await?
            {
                before.report.findings.insert(0, refusal);
                return Ok(Applied { exit: Exit::Refused, ..before });
            }
            (self.has_changed, self.changed.restarted) = (true, true);
        }
        // Time enough for the spec's settings, then for the last healthy ones, and for the return.
        let trial = evaluation.trial_settings();
        let limit = (self.timeout.unwrap_or_default().max(trial.timeout) * OUTSIDE_FACTOR + trial.steady) * 3;
        let mut after = self.until(Goal::EndOfTrial, limit).await;
        let loaded = after.round.situation.observed.run.as_ref().map(|run| &run.loaded);
        if after.exit != Exit::Done || loaded != wanted.as_ref() {
            print::complain(match after.exit {
                Exit::Done => {
                    "error: RKE2 was not healthy on the spec's settings, and is healthy again on the earlier ones"
                }
                _ => "error: RKE2 is not healthy after its restart",
            });
            after.exit = Exit::Failed;
        }
        Ok(after)
    }

    /// It comes last, because it never gives the signals back.
    async fn publish(&mut self, outcome: &mut Applied) -> anyhow::Result<()> {
        self.publishing = PublishTask::default();
        let (root, evaluation, confirm) = (&self.driver.root, &outcome.pass.evaluation, self.request.confirm);
        let is_up = outcome.round.situation.observed.unit == Some(Activity::Up);
        let mut is_asked = false;
        if let (Some(publisher), true) = (Publisher::of(root, evaluation), is_up) {
            // A failure that matters is among the findings.
            if let Ok(publication) = unless_interrupted(publisher.publish(confirm.as_ref())).await? {
                publication.applied.iter().for_each(|name| self.say(format_args!("published {name}")));
                self.changed.published = publication.applied.clone();
                self.has_changed |= publication.is_confirmed || !publication.applied.is_empty();
                is_asked = true;
            }
        }
        let findings = &mut outcome.report.findings;
        findings.retain(|finding| !finding.is(&BEHIND) && !finding.is(&UNPUBLISHED));
        findings.extend(publish::findings(root, evaluation));
        let is_behind = findings.iter().any(|finding| finding.is(&BEHIND));
        if let (Some(id), true, Exit::Done) = (confirm, is_behind && !self.has_changed, outcome.exit) {
            let (why, exit) = match is_asked {
                true => ("it is not the id of this difference", Exit::Refused),
                false => ("RKE2's API server does not answer", Exit::Failed),
            };
            print::complain(format_args!("error: nothing was published for {id}: {why}"));
            outcome.exit = exit;
        }
        Ok(())
    }

    /// Standard output is kept for the JSON.
    fn say(&self, line: std::fmt::Arguments) {
        if self.is_json { print::complain(line) } else { print::say(line) }
    }

    fn tell(&mut self, pass: &Pass) {
        self.line.clear();
        self.changed.add(&self.driver.root, pass);
        for change in pass.changes() {
            self.say(format_args!("{} {}", change.edit.past_tense(), change.path.display()));
            self.has_changed = true;
        }
        for (path, copy) in &pass.kept {
            self.say(format_args!("kept the earlier {} as {}", path.display(), copy.display()));
        }
    }
}
