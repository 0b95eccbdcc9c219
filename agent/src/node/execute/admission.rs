//! What comes between the files and a first start: the clock, VMware Tools, and the gate.

use tokio::time::Instant;

use super::FollowUp;
use super::backups::BackupGuard;
use super::tools::ToolsWait;
use crate::clients::systemd::Systemd;
use crate::finding::catalog::host::{CLOCK, TOOLS};
use crate::node::decide::{Admission, Decision};
use crate::node::execute;
use crate::node::gate::Gate;
use crate::node::observe::Observation;
use crate::state::{Cloud, Route, notes};
use crate::util::backoff::Backoff;
use crate::util::lock::Lock;
use crate::util::root::Root;

#[derive(Default)]
pub struct FirstStart {
    clock: Clock,
    tools: ToolsWait,
    lock: Option<Lock>,
    gate: Option<Gate>,
    backups: BackupGuard,
    /// For what must be polled on this machine.
    backoff: Option<Backoff>,
}

#[derive(Default)]
enum Clock {
    #[default]
    Unasked,
    AwaitedSince(Instant),
    Settled,
}

impl FirstStart {
    /// True once nothing stands before the start. The gate's lock is then held until this is dropped.
    pub async fn is_due(
        &mut self,
        root: &Root,
        systemd: &mut Systemd,
        observed: &Observation,
        decision: &Decision,
        follow_up: &mut FollowUp,
    ) -> anyhow::Result<bool> {
        if !self.is_clock_settled(systemd, observed).await {
            let message =
                "the time service has not set the clock yet, and certificates would carry the wrong time";
            follow_up.findings.push(CLOCK.found(message, "wait, or shorten `host.clock-wait`"));
            return Ok(self.poll(follow_up));
        }
        if let Cloud::Vsphere { provider_id: Some(_) } = decision.cloud
            && let Some(tools) = &observed.facts.host.vmware_tools
            && !self.tools.is_over(tools.running, Instant::now())
        {
            let message = "VMware Tools may not have reported yet, and the CPI looks for this VM only once";
            let fix = "wait up to two minutes; a node that is named exactly as its host does not wait";
            follow_up.findings.push(TOOLS.found(message, fix));
            return Ok(self.poll(follow_up));
        }
        if decision.admission == Admission::Open {
            return Ok(true);
        }
        if self.lock.is_none() {
            self.lock = crate::state::locks::gate(root)?;
            if self.lock.is_none() {
                return Ok(self.poll(follow_up));
            }
            // The last holder may have started RKE2 since this pass began.
            if notes::STARTED.is_set(root) != observed.boot.started {
                return Ok(self.poll(follow_up));
            }
            // An answer that an earlier process got may be out of date by now.
            if decision.admission == Admission::Passed {
                notes::ROUTE.set(root, None)?;
                follow_up.again = Some(Instant::now());
                return Ok(false);
            }
        }
        if decision.admission == Admission::Passed {
            return Ok(true);
        }
        self.ask(root, observed, decision, follow_up).await.map(|()| false)
    }

    fn poll(&mut self, follow_up: &mut FollowUp) -> bool {
        follow_up.again = Some(Instant::now() + self.backoff.get_or_insert_with(Backoff::local).next_delay());
        false
    }

    /// The outcome goes into a note, from which the next pass renders the config that RKE2 will start with.
    async fn ask(
        &mut self,
        root: &Root,
        observed: &Observation,
        decision: &Decision,
        follow_up: &mut FollowUp,
    ) -> anyhow::Result<()> {
        let join = &decision.join;
        self.gate.take_if(|gate| gate.request_id != join.id);
        let gate = self.gate.get_or_insert_with(|| Gate::new(join));
        follow_up.again = Some(gate.next_round);
        if Instant::now() < gate.next_round {
            return Ok(());
        }
        let mut round = gate.round(join).await;
        if round.outcome == Ok(Route::Create) {
            let obstacles = self.backups.obstacles(root, observed, &decision.token).await;
            if !obstacles.is_empty() {
                round.outcome = Err(obstacles);
            }
        }
        if let Some(responder) = round.responder
            && join.found_window.is_some()
        {
            tracing::info!(
                "there is a sign of a cluster at {responder}, so this node joins and will not create a new one"
            );
            execute::update_state(root, |state| state.progress.cluster_seen_at = Some(responder.to_string()))
                .await?;
        }
        follow_up.is_admitted = round.outcome.is_ok();
        follow_up.again = Some(if follow_up.is_admitted { Instant::now() } else { gate.next_round });
        let id = join.id.clone();
        match round.outcome {
            Ok(route) => notes::ROUTE.set(root, Some(&(id, route))).and(notes::GATE.set(root, None)),
            Err(findings) => notes::GATE.set(root, Some(&(id, findings))),
        }
    }

    async fn is_clock_settled(&mut self, systemd: &mut Systemd, observed: &Observation) -> bool {
        let limit = observed.draft.spec().map(|spec| spec.host.clock_wait).unwrap_or_default();
        let since = match self.clock {
            Clock::Unasked => Instant::now(),
            Clock::AwaitedSince(since) => since,
            Clock::Settled => return true,
        };
        let must_ask = observed.facts.host.has_time_service && !limit.is_zero();
        // A clock that cannot be asked about is not waited for.
        let is_set = !must_ask || systemd.is_clock_set().await.unwrap_or(true);
        if !is_set && since.elapsed() < limit {
            self.clock = Clock::AwaitedSince(since);
            return false;
        }
        if !is_set {
            tracing::warn!(
                "the clock is still not set after {}, so the start goes ahead",
                humantime::format_duration(limit)
            );
        }
        self.clock = Clock::Settled;
        true
    }
}
