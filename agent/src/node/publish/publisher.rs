//! The half that needs the API server: comparing, lifting skips until RKE2 has applied the files, and watching.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, ensure};
use tokio::time::{Instant, sleep};

use super::skips::{Skips, publisher_lock};
use super::track::checksum;
use crate::clients::kubernetes::{Api, Watch, config, is_conflict};
use crate::finding::Finding;
use crate::finding::catalog::publish::UNPUBLISHED;
use crate::node::decide::ConfirmId;
use crate::node::observe::AdminFiles;
use crate::rke2::NAMESPACE;
use crate::state::publish::PublishRecord;
use crate::state::{PAUSE_FILE, locks};
use crate::util::backoff::Backoff;
use crate::util::joined;
use crate::util::lock::Lock;
use crate::util::root::Root;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// While a skip is lifted, the history is read this often.
const PACE: Duration = Duration::from_secs(1);
/// By then, a server that has lifted the version before has seen the new one, and put its skip back.
const BEFORE_LIFT: Duration = Duration::from_secs(2);
/// Three of RKE2's scans.
const LONGEST_LIFT: Duration = Duration::from_secs(48);
const LOCK_TIMEOUT: Duration = Duration::from_mins(2);
const AFTER_FAILURE: Backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(30));
const WHILE_UNSETTLED: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_mins(10));

#[derive(Clone)]
pub struct Publisher {
    pub(super) root: Root,
    pub(super) name: String,
    pub(super) release: String,
    pub(super) skips: Skips,
    /// The manifests that it publishes even where it is behind.
    pub(super) forced: BTreeSet<String>,
}

pub struct Publication {
    /// The manifests that were seen applied after their skips were lifted.
    pub applied: BTreeSet<String>,
    pub is_confirmed: bool,
    /// Nothing is left to do until the cluster changes.
    is_settled: bool,
    watches: [Watch; 2],
}

/// The right to lift skips. They are put back when it is dropped, however the work ends.
struct Lifts<'a> {
    publisher: &'a Publisher,
    /// Each manifest's checksum, and since when it is due.
    due: BTreeMap<String, (String, Instant)>,
    _lock: Lock,
}

impl Publisher {
    pub fn take_over(&mut self, names: impl IntoIterator<Item = String>) {
        self.forced.extend(names);
    }

    /// Publishes what this server may, and puts lost objects back.
    pub async fn publish(&self, confirm: Option<&ConfirmId>) -> anyhow::Result<Publication> {
        self.attempt(confirm, true).await
    }

    /// Publishes now and whenever the history or an Addon changes. In between it sends nothing.
    pub async fn keep_published(self) {
        let (mut after_failure, mut while_unsettled, mut seeks_losses) =
            (AFTER_FAILURE, WHILE_UNSETTLED, true);
        loop {
            let Ok(publication) = self.attempt(None, seeks_losses).await else {
                after_failure.wait().await;
                continue;
            };
            seeks_losses = false;
            for name in &publication.applied {
                tracing::info!("published {name}");
            }
            if publication.is_settled {
                while_unsettled = WHILE_UNSETTLED;
            }
            let began = Instant::now();
            let has_changed = tokio::select! {
                has_changed = self.watch(&publication.watches) => has_changed.unwrap_or(false),
                () = while_unsettled.wait(), if !publication.is_settled => true,
            };
            if has_changed || began.elapsed() > LOCK_TIMEOUT {
                after_failure = AFTER_FAILURE;
            }
            after_failure.wait().await;
        }
    }

    async fn watch(&self, [history, addons]: &[Watch; 2]) -> anyhow::Result<bool> {
        let api = self.connect(None).await?;
        tokio::select! {
            has_changed = api.changed(history) => has_changed,
            has_changed = api.changed(addons) => has_changed,
        }
    }

    async fn connect(&self, read_timeout: Option<Duration>) -> anyhow::Result<Api> {
        let mut config = config(&AdminFiles::find(&self.root).kubeconfig, REQUEST_TIMEOUT).await?;
        config.read_timeout = read_timeout;
        Api::new(config)
    }

    async fn attempt(&self, confirm: Option<&ConfirmId>, seeks_losses: bool) -> anyhow::Result<Publication> {
        let mut lifts = Lifts::wait(self).await?;
        let outcome = self.rounds(&mut lifts, confirm, seeks_losses).await;
        let noted = self.update(|record| {
            let edited = record.manifests.iter().filter(|(_, local)| local.is_skipped && local.is_edited());
            let mut names: BTreeSet<_> = lifts.due.keys().collect();
            if outcome.is_err() {
                names.extend(edited.map(|(name, _)| name));
            }
            let names = joined(names, ", ");
            record.findings.retain(|finding| !finding.is(&UNPUBLISHED));
            if !names.is_empty() {
                record.findings.push(unpublished(&names, outcome.as_ref().err()));
            }
        });
        noted.await.and(outcome)
    }

    async fn rounds(
        &self,
        lifts: &mut Lifts<'_>,
        confirm: Option<&ConfirmId>,
        mut seeks_losses: bool,
    ) -> anyhow::Result<Publication> {
        let api = self.connect(Some(REQUEST_TIMEOUT)).await?;
        let (mut applied, mut is_confirmed, mut after_conflict) = (BTreeSet::new(), false, Backoff::local());
        loop {
            let round = match self.round(&api, confirm).await {
                Err(error) if is_conflict(&error) => {
                    after_conflict.wait().await;
                    continue;
                }
                round => round?,
            };
            is_confirmed |= round.is_confirmed;
            let due = round.due();
            let is_applied = |name: &String, sum: &String| round.view.applied.get(name) == Some(sum);
            applied.extend(
                lifts
                    .due
                    .iter()
                    .filter(|(name, (sum, _))| is_applied(name, sum))
                    .map(|(name, _)| name.clone()),
            );
            lifts.follow(due).await?;
            let is_over = lifts.due.values().all(|(_, since)| since.elapsed() > LONGEST_LIFT);
            // Last, so that an error in the search cannot hold a change back.
            if is_over && !(std::mem::take(&mut seeks_losses) && self.mark_losses(&api, &round).await?) {
                let is_settled = lifts.due.is_empty() && round.view.is_listed();
                return Ok(Publication { applied, is_confirmed, is_settled, watches: round.watches });
            }
            sleep(PACE).await;
        }
    }

    /// Changes the record, and the skips with it.
    pub(super) async fn update(&self, change: impl FnOnce(&mut PublishRecord)) -> anyhow::Result<()> {
        let writer = self.writer().await?;
        let before =
            PublishRecord::load(&self.root)?.context("this server has no record of its manifests")?;
        let mut record = before.clone();
        change(&mut record);
        self.skips.arrange(&self.root, &writer, &record)?;
        if record == before { Ok(()) } else { record.save(&self.root, &writer) }
    }

    async fn writer(&self) -> anyhow::Result<Lock> {
        let lock = locks::writer(&self.root).await?;
        ensure!(!self.root.exists(PAUSE_FILE), "rke2-init is paused");
        Ok(lock)
    }
}

impl<'a> Lifts<'a> {
    async fn wait(publisher: &'a Publisher) -> anyhow::Result<Self> {
        let (began, mut backoff) = (Instant::now(), Backoff::local());
        loop {
            if let Some(lock) = publisher_lock(&publisher.root)? {
                let record = PublishRecord::load(&publisher.root)?.unwrap_or_default();
                publisher.skips.put_back(&publisher.root, record.manifests.keys())?;
                return Ok(Self { publisher, due: BTreeMap::new(), _lock: lock });
            }
            ensure!(began.elapsed() < LOCK_TIMEOUT, "another rke2-init on this server is still publishing");
            backoff.wait().await;
        }
    }

    /// Lifts the skips that have been `due` for long enough, and puts the others back.
    async fn follow(&mut self, due: BTreeMap<String, String>) -> anyhow::Result<()> {
        let Publisher { root, skips, .. } = self.publisher;
        let is_over = |(name, (sum, _)): &(&String, &(String, Instant))| due.get(*name) != Some(sum);
        skips.put_back(root, self.due.iter().filter(is_over).map(|(name, _)| name))?;
        self.due.retain(|name, (sum, _)| due.get(name) == Some(sum));
        for (name, sum) in due {
            let (sum, since) = self.due.entry(name.clone()).or_insert((sum, Instant::now()));
            if since.elapsed() >= BEFORE_LIFT && !skips.is_lifted(root, &name) {
                let writer = self.publisher.writer().await?;
                // A pass may have replaced the file since the round.
                if checksum(root, skips, &name)?.as_ref() == Some(sum) && !skips.is_hidden(root, &name) {
                    skips.lift(root, &writer, &name)?;
                }
            }
        }
        Ok(())
    }
}

impl Drop for Lifts<'_> {
    fn drop(&mut self) {
        // Where this fails, the next pass tries again, and reports it.
        let _ = self.publisher.skips.put_back(&self.publisher.root, self.due.keys());
    }
}

fn unpublished(names: &str, error: Option<&anyhow::Error>) -> Finding {
    match error {
        Some(error) => UNPUBLISHED.found(
            format!("cannot publish {names}: {error:#}"),
            "repair the API server; the daemon keeps trying, and so does the next `rke2-init apply`",
        ),
        None => UNPUBLISHED.found(
            format!("RKE2 has not applied {names}"),
            format!("`kubectl -n {NAMESPACE} describe addon` gives its reason; the daemon keeps trying"),
        ),
    }
}
