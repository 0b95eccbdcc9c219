//! RKE2's unit, as systemd sees it.

use std::time::Duration;

use crate::check::Finding;
use crate::check::catalog::node::SERVICE;
use crate::spec::{Draft, Role};
use crate::state::{Ledger, notes};
use crate::support::command;
use crate::support::root::Root;

#[derive(Clone, Debug)]
pub struct Unit {
    pub role: Role,
    pub activity: Activity,
    /// When its process started, in microseconds on the monotonic clock; 0 if it has none yet.
    pub started_at: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Down,
    /// It has a job that waits its turn, or is stopping.
    Queued,
    /// RKE2 restarts for ever, so this is also how failure looks.
    Starting,
    Up,
}

impl Unit {
    pub fn new(role: Role, active_state: &str, has_job: bool) -> Self {
        let activity = match active_state {
            "activating" => Activity::Starting,
            "deactivating" => Activity::Queued,
            _ if has_job => Activity::Queued,
            "active" | "reloading" | "refreshing" => Activity::Up,
            _ => Activity::Down,
        };
        Self { role, activity, started_at: 0 }
    }

    pub fn is_down(&self) -> bool {
        self.activity == Activity::Down
    }

    /// Whether it is ready, in a later process than `before` had.
    pub fn is_up_since(&self, before: &Self) -> bool {
        self.activity == Activity::Up
            && (self.started_at != before.started_at || before.activity != Activity::Up)
    }

    /// The digest of the files as this RKE2 read them.
    pub fn startup_digest(&self, root: &Root, ledger: &Ledger) -> Option<String> {
        let revisions = notes::REVISIONS.get(root).unwrap_or_default();
        let first_since = revisions.into_iter().find(|revision| revision.at > self.started_at);
        first_since.map(|revision| revision.replaced).or_else(|| Some(ledger.current()?.startup.clone()))
    }

    pub fn needs_restart(&self, root: &Root, ledger: &Ledger) -> bool {
        matches!(self.activity, Activity::Up | Activity::Starting)
            && self.started_at != 0
            && self.startup_digest(root, ledger).as_ref()
                != ledger.current().map(|generation| &generation.startup)
    }

    /// Why it is still starting, if its log says.
    pub async fn complaint(&self, root: &Root, draft: &Draft) -> Option<Finding> {
        // Reading the journal would only slow a start that has just begun.
        if notes::STARTED.age(root).is_some_and(|age| age < Duration::from_secs(1)) {
            return None;
        }
        let unit = self.role.unit();
        let arguments = ["--boot", "--unit", unit, "--lines=60", "--output=cat", "--all", "--quiet"];
        let log = command::run("journalctl", arguments).await.ok()?;
        let line = draft.mask(last_complaint(&log)?);
        let fix = if line.to_lowercase().contains("node password rejected") {
            "another machine has had this name: if it is gone, delete its Node, which frees the name".into()
        } else {
            format!("see `journalctl -u {unit}`")
        };
        Some(
            SERVICE
                .found(format!("{unit} is not ready: {}", line.chars().take(400).collect::<String>()), fix),
        )
    }
}

/// RKE2 logs many errors on its way up, so only those that it cannot get past count.
fn last_complaint(log: &str) -> Option<&str> {
    const LASTING: [&str; 5] =
        ["level=fatal", "password rejected", "failed to get ca certs", "kubelet exited", "panic:"];
    let since_last_ready = log.lines().rev().take_while(|line| !line.starts_with("Started "));
    let mut lines = since_last_ready.clone();
    let line = lines.find(|line| LASTING.iter().any(|sign| line.to_lowercase().contains(sign)));
    let line =
        line.or_else(|| since_last_ready.clone().find(|line| line.contains("process exited, code=")))?;
    Some(line.split_once("msg=").map_or(line, |(_, message)| message.trim_matches('"')))
}
