//! One pass of the whole pipeline, as the daemon and `apply` both take it.

use std::path::{Path, PathBuf};

use tokio::time::Instant;

use super::effects::Effects;
use super::{Adoptee, Evaluation, Situation, write_failure};
use crate::clients::systemd::Activity;
use crate::finding::Finding;
use crate::finding::catalog::node::SERVICE;
use crate::node::decide::lifecycle::{FileState, NodeState};
use crate::node::decide::{Phase, Request};
use crate::node::execute::{self, actions};
use crate::node::execute::{CredentialTries, FollowUp};
use crate::node::observe::Observation;
use crate::node::plan::{Change, Plan};
use crate::node::publish::Intent;
use crate::node::{layers, publish};
use crate::rke2::Installed;
use crate::state::notes;
use crate::util::backoff::Backoff;
use crate::util::root::Root;

pub struct Driver {
    pub root: Root,
    pub effects: Effects,
    credentials: CredentialTries,
    configs: Vec<PathBuf>,
    host_fixes: actions::HostFixer,
    retry: Backoff,
    was_rke2_up: bool,
    /// Until there is a state to record it, each pass would otherwise run RKE2 for its version.
    rke2: Option<Installed>,
}

/// What the local half of a pass did.
pub struct Pass {
    pub evaluation: Evaluation,
    is_written: bool,
    /// Paths that others had edited, each with its copy.
    pub kept: Vec<(PathBuf, PathBuf)>,
    pub failures: Vec<Finding>,
}

/// Where the lifecycle stands after a pass.
pub struct Round {
    /// `None` if systemd could not be asked, or an effect failed.
    pub state: Option<NodeState>,
    pub situation: Situation,
    pub findings: Vec<Finding>,
    /// When the next pass is due, if nothing changes before then.
    pub again: Option<Instant>,
    pub is_admitted: bool,
}

impl Pass {
    /// The changes that were written.
    pub fn changes(&self) -> &[Change] {
        match self.evaluation.plan() {
            Some(plan) if self.is_written => &plan.changes,
            _ => &[],
        }
    }

    /// The files that were put back as they were, with no change in the spec behind it.
    pub fn repairs(&self) -> impl Iterator<Item = &Path> {
        let before = self.evaluation.observed.state().and_then(|state| state.files.current());
        let after = self.evaluation.plan().and_then(Plan::generation);
        let is_same = before.map(|it| &it.id) == after.map(|it| &it.id);
        self.changes().iter().filter(move |_| is_same).map(|change| change.path.as_path())
    }
}

impl Driver {
    pub fn new(root: Root, configs: Vec<PathBuf>) -> Self {
        Self {
            root,
            effects: Effects::default(),
            credentials: CredentialTries::default(),
            configs,
            host_fixes: actions::HostFixer::default(),
            retry: Backoff::local(),
            was_rke2_up: false,
            rke2: None,
        }
    }

    pub fn configs(&self) -> &[PathBuf] {
        &self.configs
    }

    /// The local work: the hold, the files and the host fixes. It waits for nothing on the network.
    pub async fn converge(&mut self, request: Request) -> Pass {
        let root = &self.root;
        let rke2 = match &self.rke2 {
            Some(known) => Installed::find(root, Some(known)).await,
            None => Observation::find_rke2(root).await,
        };
        self.rke2.clone_from(&rke2);
        let adoptee = Adoptee::read(root, request).await;
        let lock = crate::state::locks::writer(root).await;
        let observed = adoptee.add_to(Observation::with_rke2(root, &self.configs, rke2));
        let evaluation = Evaluation::new(root, observed, request);
        // A hold comes before the files and is lifted after them, so RKE2 never starts on the wrong ones.
        let hold = evaluation.verdict.hold.as_ref().map(Finding::cause);
        let written = lock.and_then(|lock| {
            if hold.is_some() {
                notes::HOLD.set(root, hold.as_ref())?;
                notes::WAS_HELD.set(root, Some(&true))?;
            }
            if evaluation.verdict.stop == Some(Phase::WaitingForSpec)
                && !evaluation.observed.draft.awaits_file
                && let Some(template) = evaluation.observed.template.idle(&evaluation.observed.facts)
                && root.is_live()
            {
                execute::save_template(root, &lock, &template)?;
            }
            // The snapshot's manifests may be newer than this server's spec.
            let is_restoring = evaluation.verdict.stop == Some(Phase::Restoring);
            let intent = if is_restoring { Intent::Follow } else { layers::intent(root) };
            publish::prepare(root, &lock, &evaluation, intent, request.start || self.was_rke2_up)?;
            let kept = evaluation
                .plan()
                .map_or(Ok(Vec::new()), |plan| execute::commit(root, &lock, &evaluation.observed, plan));
            // An adoption looks past the dangers, so one that is refused has not shown that they are gone.
            let has_judged = evaluation.observed.facts.unreadable.is_empty()
                && !(request.adopt && evaluation.verdict.stop.is_some());
            if (kept.is_ok() || evaluation.verdict.joined) && has_judged {
                notes::HOLD.set(root, hold.as_ref())?;
            }
            kept
        });
        let is_written = written.is_ok();
        let mut failures: Vec<_> = written.as_ref().err().map(write_failure).into_iter().collect();
        if let Some(plan) = evaluation.plan()
            && is_written
            && root.is_live()
        {
            let (draft, systemd) = (&evaluation.observed.draft, &mut self.effects.systemd);
            failures.extend(self.host_fixes.run(root, systemd, draft, plan).await);
            if failures.is_empty() && evaluation.verdict.decision().is_some() {
                failures.extend(notes::PREPARED.set(root, Some(&true)).err().as_ref().map(write_failure));
            }
        }
        Pass { evaluation, is_written, kept: written.unwrap_or_default(), failures }
    }

    /// The rest: the lifecycle's effects, and the tries of new credentials. The findings include the pass's failures.
    pub async fn advance(&mut self, pass: &Pass, request: Request) -> Round {
        let evaluation = &pass.evaluation;
        let files = if pass.failures.is_empty() { FileState::Written } else { FileState::Failed };
        let mut situation = Situation::new(evaluation, request, files);
        let mut follow_up = FollowUp { findings: pass.failures.clone(), ..FollowUp::default() };
        let state = self.effects.run(&self.root, evaluation, &mut situation, &mut follow_up).await;
        let state = state.map_err(|error| {
            situation.observed.files = FileState::Failed;
            follow_up.findings.push(
                SERVICE.found(format!("{error:#}"), "check that RKE2's unit is installed and not masked"),
            );
        });
        self.was_rke2_up = situation.observed.unit == Some(Activity::Up);
        let credentials = &evaluation.verdict.changes.credentials;
        if let Some(retry) = self.credentials.launch(&self.root, &evaluation.observed, credentials) {
            follow_up.again_by(retry);
        }
        // Mounts and the host name announce themselves to nobody.
        if situation.observed.files == FileState::Failed
            || evaluation.verdict.waits_for_host()
            || evaluation.observed.draft.awaits_file
        {
            follow_up.again_by(Instant::now() + self.retry.next_delay());
        } else {
            self.retry = Backoff::local();
        }
        let FollowUp { findings, again, is_admitted } = follow_up;
        Round { state: state.ok(), situation, findings, again, is_admitted }
    }

    /// Returns when RKE2's unit has done something, or a try of a credential has ended.
    pub async fn woken(&mut self) {
        tokio::select! {
            () = self.effects.systemd.changed() => {}
            () = self.credentials.finished() => {}
        }
    }
}
