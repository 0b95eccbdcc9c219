//! The one vCenter check beside a server's first start, and its record, which `status` shows.

use std::process::Stdio;
use std::time::Duration;

use anyhow::Result;

use super::report::DoctorReport;
use crate::clients::systemd::{Activity, Unit};
use crate::finding::{Outcome, Status};
use crate::node::pipeline::Evaluation;
use crate::state::vcenter_check::{CheckResult, VCENTER_CHECK_FILE, VcenterCheck};
use crate::util::root::Root;

/// VMware Tools reports every 30 seconds.
pub(super) const TOOLS_WAIT: Duration = Duration::from_secs(150);

/// The daemon's part. A child does the work, so that the daemon stays small and never waits for vCenter.
#[derive(Default)]
pub struct Launcher {
    is_done: bool,
}

impl Launcher {
    pub fn launch_if_due(&mut self, root: &Root, evaluation: &Evaluation, unit: Option<&Unit>) {
        let is_running = unit.is_some_and(|unit| matches!(unit.activity, Activity::Starting | Activity::Up));
        let is_first = evaluation.state().is_some_and(|state| !state.progress.enabled);
        let has_vcenters = evaluation.observed.draft.spec().is_some_and(|spec| spec.cpi().is_some());
        if self.is_done || !(is_running && is_first && has_vcenters) || root.exists(VCENTER_CHECK_FILE) {
            return;
        }
        self.is_done = true;
        // This path still leads to our binary when a package has replaced it.
        let mut command = tokio::process::Command::new("/proc/self/exe");
        command
            .arg0("rke2-init")
            .args(["doctor", "--first-start"])
            .env_remove("NOTIFY_SOCKET")
            .stdin(Stdio::null());
        match command.spawn() {
            Ok(mut child) => drop(tokio::spawn(async move { child.wait().await })),
            Err(error) => tracing::warn!("cannot check vCenter: {error}; run `rke2-init doctor`"),
        }
    }
}

/// False if the check has been begun before.
pub(super) async fn claim(root: &Root) -> Result<bool> {
    let _lock = crate::state::locks::writer(root).await?;
    let is_new = !root.exists(VCENTER_CHECK_FILE);
    if is_new {
        VcenterCheck::save(root, CheckResult::Unfinished)?;
    }
    Ok(is_new)
}

/// Any later run replaces the record too, so that `status` does not go on showing a fault that was fixed.
pub(super) async fn update(root: &Root, report: &DoctorReport) {
    if !root.exists(VCENTER_CHECK_FILE) {
        return;
    }
    let of_vcenter = report.outcomes().filter(|(_, outcome)| outcome.id.starts_with("vcenter."));
    let checks =
        of_vcenter.filter(|(_, outcome)| outcome.status != Status::Pass).map(|(section, outcome)| Outcome {
            message: format!("{}: {}", section.subject, outcome.message),
            ..outcome.clone()
        });
    let mut checks: Vec<_> = checks.collect();
    // What could not be checked follows from what failed.
    if checks.iter().any(|outcome| outcome.status == Status::Fail) {
        checks.retain(|outcome| outcome.status != Status::CouldNotCheck);
    }
    let new = if checks.is_empty() { CheckResult::Passed } else { CheckResult::Failed { checks } };
    if let Err(error) =
        crate::state::locks::writer(root).await.and_then(|_lock| VcenterCheck::save(root, new))
    {
        tracing::warn!("cannot record the result for `status`: {error:#}");
    }
}
