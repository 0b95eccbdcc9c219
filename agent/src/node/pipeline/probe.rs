//! Probing an RKE2 that is on trial, and keeping the trial's time.

use std::time::Duration;

use super::Evaluation;
use crate::clients::systemd::{Activity, Unit};
use crate::finding::Finding;
use crate::finding::catalog::join::{DNS, NOT_READY, UNREACHABLE};
use crate::node::decide::lifecycle::trial::{Cause, Health, Run};
use crate::node::gate;
use crate::node::observe::health;
use crate::rke2::Role;
use crate::state::{Pins, TrialClock, monotonic_now, notes};
use crate::util::root::Root;

/// After so long without a probe, RKE2 has been stopped or nobody has watched it, so the trial begins again.
const LONGEST_GAP: Duration = Duration::from_secs(60);

pub struct Probed {
    /// Why RKE2 is not healthy.
    pub symptoms: Vec<Finding>,
    /// How long until the time alone changes the outcome.
    pub due_in: Option<Duration>,
}

/// Fills in the health of `run`, and how long its trial has lasted.
pub async fn probe(
    root: &Root,
    evaluation: &Evaluation,
    pins: &Pins,
    unit: &Unit,
    run: &mut Run,
) -> anyhow::Result<Probed> {
    let observed = &evaluation.observed;
    let (mut cause, mut symptoms) = if unit.activity == Activity::Up {
        let symptoms = health::check(root, pins, &observed.facts.on_disk(), unit).await;
        let cause = if symptoms.local.is_empty() {
            symptoms.lease.as_ref().map(|_| Cause::Outside)
        } else {
            Some(Cause::Here)
        };
        (cause, symptoms.into_findings())
    } else {
        let (kind, finding) = unit.complaint(root, &observed.draft).await.unzip();
        let looks_outside = kind.is_some_and(|kind| kind.looks_outside());
        (Some(if looks_outside { Cause::Outside } else { Cause::Here }), Vec::from_iter(finding))
    };

    let now = monotonic_now();
    let since = |moment: u64| Duration::from_micros(now.saturating_sub(moment));
    let earlier = notes::TRIAL_CLOCK.get(root);
    let earlier =
        earlier.filter(|clock| clock.settings == run.loaded && since(clock.last_probe) < LONGEST_GAP);
    let was_healthy =
        earlier.as_ref().and_then(|clock| clock.healthy).filter(|(process, _)| *process == unit.started_at);
    let clock = TrialClock {
        settings: run.loaded.clone(),
        began: earlier.map_or(now, |clock| clock.began),
        last_probe: now,
        healthy: cause.is_none().then(|| was_healthy.unwrap_or((unit.started_at, now))),
    };
    notes::TRIAL_CLOCK.set(root, Some(&clock))?;

    let steady_in =
        clock.healthy.map(|(_, moment)| evaluation.trial_settings().steady.saturating_sub(since(moment)));
    run.elapsed = since(clock.began);
    if unit.activity == Activity::Starting && symptoms.is_empty() && run.elapsed >= run.timeout {
        match (unit.role, evaluation.verdict.decision()) {
            (Role::Server, _) => symptoms.extend(health::failing_api_server(&observed.facts.on_disk()).await),
            // An agent whose connections time out logs nothing for long, so the endpoint is asked before it is blamed.
            (Role::Agent, Some(decision)) => {
                symptoms = gate::diagnose(&decision.join).await;
                symptoms
                    .retain(|finding| [DNS, UNREACHABLE, NOT_READY].iter().any(|check| finding.is(check)));
                cause = Some(if symptoms.is_empty() { Cause::Here } else { Cause::Outside });
            }
            (Role::Agent, None) => {}
        }
    }
    run.health = match (cause, steady_in) {
        (Some(cause), _) => Health::Failing(cause),
        (None, Some(Duration::ZERO)) => Health::Steady,
        (None, _) => Health::Passing,
    };
    let due_in = steady_in.or_else(|| run.limit(cause?).checked_sub(run.elapsed));
    Ok(Probed { symptoms, due_in })
}
