//! The one vCenter check beside a server's first start, and its record, which `status` shows.

use std::fmt;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::outcome::{Outcome, Status};
use super::report::Report;
use crate::pipeline::Look;
use crate::start::{Activity, Unit};
use crate::support::root::Root;
use crate::write::{Batch, Lock};

const RECORD: &str = "/var/lib/rke2-init/vcenter-check.json";
/// VMware Tools reports every 30 seconds.
pub(super) const PATIENCE: Duration = Duration::from_secs(150);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "result", rename_all = "kebab-case")]
pub enum Record {
    Unfinished,
    Passed,
    Failed { checks: Vec<Outcome> },
}

/// The daemon's part. A child does the work, so that the daemon stays small and never waits for vCenter.
#[derive(Default)]
pub struct Launcher {
    is_done: bool,
}

impl Launcher {
    pub fn launch_if_due(&mut self, root: &Root, look: &Look, unit: Option<&Unit>) {
        let is_running = unit.is_some_and(|unit| matches!(unit.activity, Activity::Starting | Activity::Up));
        let is_first = look.state().is_some_and(|state| !state.progress.enabled);
        let has_vcenters = look.survey.draft.spec().is_some_and(|spec| spec.cpi().is_some());
        if self.is_done || !(is_running && is_first && has_vcenters) || root.exists(RECORD) {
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
    let _lock = Lock::writer(root).await?;
    let is_new = !root.exists(RECORD);
    if is_new {
        Record::Unfinished.save(root)?;
    }
    Ok(is_new)
}

/// Any later run replaces the record too, so that `status` does not go on showing a fault that was fixed.
pub(super) async fn update(root: &Root, report: &Report) {
    let Some(old) = Record::read(root) else { return };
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
    let new = if checks.is_empty() { Record::Passed } else { Record::Failed { checks } };
    if new != old
        && let Err(error) = Lock::writer(root).await.and_then(|_lock| new.save(root))
    {
        tracing::warn!("cannot record the result for `status`: {error:#}");
    }
}

impl Record {
    pub fn read(root: &Root) -> Option<Self> {
        serde_json::from_slice(&root.read(RECORD).ok()??).ok()
    }

    fn save(&self, root: &Root) -> Result<()> {
        let mut batch = Batch::new(root);
        batch.write(Path::new(RECORD), &serde_json::to_vec(self)?, 0o600)?;
        batch.commit()
    }
}

impl fmt::Display for Record {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unfinished => out.write_str("the check has not finished"),
            Self::Passed => out.write_str("passed its last check"),
            Self::Failed { checks } => {
                out.write_str("failed its last check; `rke2-init doctor` checks again")?;
                checks.iter().try_for_each(|outcome| write!(out, "\n  {}", outcome.text(false)))
            }
        }
    }
}
