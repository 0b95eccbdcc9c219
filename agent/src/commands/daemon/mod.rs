//! The daemon: a pass at the start, and another whenever something that it depends on changes.

mod announce;
mod files;
mod lookout;
mod metrics_file;
mod network;
mod repair_limiter;

use std::path::PathBuf;
use std::time::Duration;

use announce::Announcer;
use files::{Interest, Watcher};
use lookout::Lookout;
use metrics_file::MetricsFile;
use network::NetworkEvents;
use repair_limiter::RepairLimiter;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use crate::clients::systemd::Activity;
use crate::commands::doctor::first_start::Launcher;
use crate::finding::catalog::node::DRIFT;
use crate::node::decide::{Phase, Request};
use crate::node::execute::Retries;
use crate::node::layers::{self, Member};
use crate::node::pipeline::{Driver, Evaluation};
use crate::node::publish::PublishTask;
use crate::node::status::Report;
use crate::rke2::Role;
use crate::rke2::paths::{self, RANCHER_FILES, manifest_folder};
use crate::spec;
use crate::state::publish::PUBLISH_FILE;
use crate::state::restore::RESTORE_FILE;
use crate::state::{PAUSE_FILE, STATE_FILE, notes};
use crate::util::root::Root;
use crate::util::timestamp::Timestamp;

const BLIND_PACE: Duration = Duration::from_secs(5);
const METRICS_RETRY: Duration = Duration::from_secs(60);

pub struct Daemon {
    driver: Driver,
    watcher: Watcher,
    network: NetworkEvents,
    announcer: Announcer,
    limiter: RepairLimiter,
    lookout: Lookout,
    metrics: MetricsFile,
    vcenter_check: Launcher,
    publishing: PublishTask,
    member: watch::Sender<Option<Member>>,
    restores: Retries,
}

impl Daemon {
    /// It ends only by a signal, which is safe at any point, as a power cut must be.
    pub async fn run(root: Root, configs: Vec<PathBuf>) -> anyhow::Result<!> {
        let mut daemon = Self {
            metrics: MetricsFile::new(root.clone()),
            driver: Driver::new(root, configs),
            watcher: Watcher::default(),
            network: NetworkEvents::default(),
            announcer: Announcer::default(),
            limiter: RepairLimiter::default(),
            lookout: Lookout::default(),
            vcenter_check: Launcher::default(),
            publishing: PublishTask::default(),
            member: watch::Sender::new(None),
            restores: Retries::default(),
        };
        tokio::spawn(announce::feed_watchdog());
        let link = layers::serve(daemon.driver.root.clone(), daemon.member.subscribe());
        tokio::select! {
            never = daemon.keep_passing() => never,
            never = link => never,
        }
    }

    async fn keep_passing(&mut self) -> ! {
        loop {
            let again = self.pass().await;
            tokio::select! {
                quiet = self.watcher.changed() => self.watcher.settle(quiet).await,
                () = self.network.changed() => {}
                () = self.driver.woken() => {}
                () = self.lookout.changed() => {}
                () = sleep_until(again.unwrap_or_else(Instant::now)), if again.is_some() => {}
            }
            if let Some(next_allowed) = self.limiter.next_allowed() {
                sleep_until(next_allowed).await;
            }
        }
    }

    /// Returns when the next one is due, if nothing changes before then.
    async fn pass(&mut self) -> Option<Instant> {
        let pass = self.driver.converge(Request::default()).await;
        self.announcer.pass(&pass);
        self.limiter.record(Instant::now(), pass.repairs());
        let mut round = self.driver.advance(&pass, Request::default()).await;
        if round.is_admitted {
            // The next pass starts RKE2, and the watches and the report can wait for that.
            return round.again;
        }
        round.findings.extend(self.limiter.finding());

        let (evaluation, root) = (&pass.evaluation, self.driver.root.clone());
        round.findings.extend_from_slice(self.lookout.follow(
            &root,
            evaluation,
            round.situation.observed.unit,
        ));
        self.metrics.follow(evaluation);
        self.vcenter_check.launch_if_due(&root, evaluation, round.situation.unit.as_ref());
        self.publishing.follow(&root, evaluation, round.situation.unit.as_ref());
        let member = Member::of(evaluation, round.situation.observed.unit == Some(Activity::Up));
        self.member.send_if_modified(|known| std::mem::replace(known, member.clone()) != member);
        let mut due: Vec<_> = round.again.into_iter().chain(self.limiter.end()).collect();
        if matches!(&evaluation.observed.restore, Some(Ok(record)) if record.is_unattended) && root.is_live()
        {
            due.push(self.restores.launch_restore(&root).await);
        }
        // What is watched for the first time may have changed since the pass read it.
        match self.listen(evaluation).await {
            Ok(has_grown) => due.extend(has_grown.then(Instant::now)),
            Err(error) => {
                let message = format!("changes are noticed only every {BLIND_PACE:?}: {error:#}");
                round.findings.push(
                    DRIFT.found(message, "check the system bus and the limits `fs.inotify.max_user_*`"),
                );
                due.push(Instant::now() + BLIND_PACE);
            }
        }
        let mut report = Report::new(&root, evaluation, &round.situation, round.findings.clone()).await;
        if let Err(finding) = self.metrics.update(&report) {
            report.findings.push(finding.clone());
            round.findings.push(finding);
            due.push(Instant::now() + METRICS_RETRY);
        }
        // Where this fails, so has the pass, which says so.
        let trouble = (!round.findings.is_empty()).then(|| (std::process::id(), round.findings));
        let _ = notes::TROUBLE.set(&root, trouble.as_ref());
        let _ = notes::LAST_PASS.set(&root, Timestamp::now().0.try_into().ok().as_ref());
        self.announcer.report(report);
        due.into_iter().min()
    }

    async fn listen(&mut self, evaluation: &Evaluation) -> anyhow::Result<bool> {
        let mut has_grown =
            self.network.listen(evaluation.verdict.waits_for_host() && self.driver.root.is_live())?;
        // A node that waits for its address reaches systemd meanwhile, so that its start need not.
        let waiting = evaluation.observed.draft.spec().filter(|_| evaluation.verdict.waits_for_host());
        let role = evaluation.state().map(|state| state.pins.role).or(waiting.map(|spec| spec.role));
        if let (Some(role), true) = (role, self.driver.root.is_live()) {
            has_grown |= self.driver.effects.systemd.listen(role).await?;
        }
        let mut interests = interests(evaluation, self.driver.configs());
        interests.extend(self.metrics.interests());
        Ok(self.watcher.watch(&self.driver.root, interests)? || has_grown)
    }
}

fn interests(evaluation: &Evaluation, configs: &[PathBuf]) -> Vec<Interest> {
    let observed = &evaluation.observed;
    let mut folders =
        vec![PathBuf::from(spec::DROP_IN_FOLDER), PathBuf::from(spec::CONFIG_FILE).with_file_name("")];
    let mut files: Vec<PathBuf> = [STATE_FILE, PAUSE_FILE, PUBLISH_FILE, RESTORE_FILE, paths::CONFIG_FILE]
        .iter()
        .chain(&RANCHER_FILES)
        .map(Into::into)
        .collect();
    files.extend([notes::RESTART_REQUEST.path(), spec::LAYERS_FILE.into()]);
    files.extend(observed.draft.files.iter().chain(configs).cloned());
    let mut own = Vec::new();
    if evaluation.verdict.stop != Some(Phase::WaitingForSpec) || observed.draft.awaits_file {
        folders.push(paths::DROP_IN_FOLDER.into());
        files.extend(observed.facts.named_paths(observed.draft.spec()));
        own.extend(
            evaluation
                .plan()
                .iter()
                .flat_map(|plan| &plan.files.0)
                .map(|file| Interest::OwnFile(file.path.clone())),
        );
        let signs = [paths::SERVER_TOKEN, paths::ETCD_TOMBSTONE, paths::ETCD_LOG];
        let is_server = evaluation.state().is_some_and(|state| state.pins.role == Role::Server);
        // etcd writes beside its log all the time, so that is watched only until it appears.
        let wanted = signs
            .iter()
            .filter(|sign| is_server && !(sign.ends_with("wal") && observed.facts.rke2_state.etcd_member));
        files.extend(wanted.map(|sign| observed.data_dir.join(sign)));
        own.extend(is_server.then(|| Interest::OwnFolder(manifest_folder(&observed.data_dir))));
    }
    let files = files.into_iter().map(Interest::File).chain(own);
    folders.into_iter().map(Interest::Folder).chain(files).collect()
}
