//! The last word before a first server creates a cluster: its backups may show that there is one to restore.

use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::time::{Instant, timeout};

use crate::finding::Finding;
use crate::finding::catalog::restore::{BACKUPS, BUCKET, UNDER_WAY};
use crate::node::observe::Observation;
use crate::node::snapshots::{Snapshots, is_token_hash_of, unlisted};
use crate::rke2::Token;
use crate::state::{locks, notes};
use crate::util::backoff::Backoff;
use crate::util::command;
use crate::util::root::Root;

/// Day one waits no longer for the bucket.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// Each costs a request.
const SNAPSHOTS_ASKED: usize = 50;
const PACE: Backoff = Backoff::new(Duration::from_secs(2), Duration::from_mins(2));
const RESTORE_UNIT: &str = "rke2-init-restore";

/// A job that is tried again and again, ever more slowly.
pub struct Retries {
    due: Instant,
    pace: Backoff,
}

impl Default for Retries {
    fn default() -> Self {
        Self { due: Instant::now(), pace: PACE }
    }
}

impl Retries {
    fn take(&mut self) -> bool {
        let is_due = Instant::now() >= self.due;
        if is_due {
            self.due = Instant::now() + self.pace.next_delay();
        }
        is_due
    }

    /// Starts `restore` for `cluster.restore`, unless one runs. It needs rights that the daemon lacks, so it gets a
    /// unit of its own. Returns when to call again.
    pub async fn launch_restore(&mut self, root: &Root) -> Instant {
        if self.take() && locks::restore(root).is_ok_and(|lock| lock.is_some()) {
            let launch = async {
                let program = std::env::current_exe()?.to_string_lossy().into_owned();
                let arguments =
                    ["--unit", RESTORE_UNIT, "--collect", "--quiet", &program, "restore", "--unattended"];
                command::run("systemd-run", arguments).await
            };
            if let Err(error) = launch.await {
                tracing::warn!("cannot start the restore: {error:#}");
            }
        }
        self.due
    }
}

#[derive(Default)]
pub struct BackupGuard {
    retries: Retries,
    /// The spec that the last answer was for, and that answer.
    last: Option<(String, Vec<Finding>)>,
}

impl BackupGuard {
    /// What stands in the way of an empty cluster. Call it only while nothing else does.
    pub async fn obstacles(&mut self, root: &Root, observed: &Observation, token: &Token) -> Vec<Finding> {
        let is_forced = observed.state().is_some_and(|state| state.progress.forced_creation);
        let (Some(stored), false) = (observed.draft.stored(), is_forced) else { return Vec::new() };
        if self.last.take_if(|(id, _)| *id != stored.id).is_some() {
            self.retries = Retries::default();
        }
        let (_, found) = self.last.get_or_insert_with(|| (stored.id.clone(), Vec::new()));
        if let Some(snapshot) = &stored.spec.cluster.restore {
            self.retries.launch_restore(root).await;
            let fix = format!("wait; `journalctl -u {RESTORE_UNIT}` shows how far it is");
            let under_way = UNDER_WAY.found(format!("this server is about to restore {snapshot}"), fix);
            return vec![notes::RESTORE_OBSTACLE.get(root).unwrap_or(under_way)];
        }
        if self.retries.take() {
            let snapshots = Snapshots::of(root, &stored.spec, &observed.facts.effective(&stored.spec));
            let late = || {
                BUCKET
                    .found(format!("the bucket has not answered in {LONGEST_WAIT:?}"), "check the way to it")
            };
            match timeout(LONGEST_WAIT, earlier_cluster(&snapshots, token))
                .await
                .unwrap_or_else(|_| Err(late()))
            {
                Ok(proof) => *found = Vec::from_iter(proof),
                // A proof that was seen once stands.
                Err(finding) if found.is_empty() => {
                    tracing::warn!("{}", finding.into_warning());
                    tracing::warn!(
                        "so a cluster is created, though the bucket may hold the snapshots of an earlier one"
                    );
                }
                Err(_) => {}
            }
        }
        found.clone()
    }
}

async fn earlier_cluster(snapshots: &Snapshots, token: &Token) -> Result<Option<Finding>, Finding> {
    let listed = snapshots.in_bucket().await?;
    let Some(bucket) = snapshots.bucket() else { return Ok(None) };
    for some in listed.chunks(5).take(SNAPSHOTS_ASKED / 5) {
        let hashes = try_join_all(some.iter().map(|snapshot| bucket.token_hash(&snapshot.name))).await;
        let hashes = hashes.map_err(|error| unlisted(&bucket.location(), &error))?;
        let is_ours = |hash: &Option<String>| hash.as_ref().is_some_and(|hash| is_token_hash_of(hash, token));
        if let Some((snapshot, _)) = some.iter().zip(&hashes).find(|(_, hash)| is_ours(hash)) {
            let message = format!(
                "{} holds {}, which was made with this token, and an empty cluster would prune such snapshots",
                bucket.location(),
                snapshot.name.escape_debug()
            );
            let fix = "run `rke2-init restore`, or `rke2-init apply --new-cluster`; a spec that is meant for a new \
                       cluster needs a new token or a new `rke2.etcd-s3-folder`";
            return Ok(Some(BACKUPS.found(message, fix)));
        }
    }
    Ok(None)
}
