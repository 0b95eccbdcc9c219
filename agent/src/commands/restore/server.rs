//! This server, as a restore needs to know it, and whether it can be restored.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};

use super::refuse;
use crate::finding::Finding;
use crate::finding::catalog::node::TOMBSTONE;
use crate::finding::catalog::restore::{SERVER, UNDER_WAY};
use crate::node::decide::{Phase, Request};
use crate::node::observe::Observation;
use crate::node::pipeline::{Driver, Evaluation, evaluate};
use crate::node::snapshots::Snapshots;
use crate::rke2::{Installed, Role, Settings, Token, key};
use crate::spec::Spec;
use crate::state::Pins;
use crate::state::restore::{RestoreGoal, RestoreRecord};
use crate::util::exit::UsageError;
use crate::util::root::Root;

pub struct Server<'a> {
    pub root: &'a Root,
    pub spec: Arc<Spec>,
    pub settings: Settings,
    pub pins: Pins,
    /// As it was before this run changed anything.
    pub evaluation: Evaluation,
    /// It has never been in a cluster.
    pub is_fresh: bool,
    /// For each wait.
    pub timeout: Duration,
}

/// The one on disk, or else the accepted one.
pub fn spec_of(observed: &Observation) -> anyhow::Result<Arc<Spec>> {
    let stored = observed.draft.stored().or(observed.history.accepted.as_ref());
    let spec = stored.ok_or(UsageError("this node has no valid spec; see `rke2-init validate`".into()))?;
    if spec.spec.is_server() {
        Ok(spec.spec.clone())
    } else {
        Err(UsageError("`restore` runs on a server".into()).into())
    }
}

impl<'a> Server<'a> {
    pub async fn find(root: &'a Root, configs: &[PathBuf], timeout: Duration) -> anyhow::Result<Self> {
        let evaluation = evaluate(root, configs, Request::default()).await;
        let (observed, verdict) = (&evaluation.observed, &evaluation.verdict);
        let spec = spec_of(observed)?;
        let is_restoring = verdict.stop == Some(Phase::Restoring);
        let obstacle = match (&verdict.hold, verdict.stop) {
            (_, Some(Phase::Held)) => {
                verdict.findings.iter().find(|it| it.is_failure() && !it.is(&TOMBSTONE))
            }
            _ if evaluation.state().is_none() && !is_restoring => verdict.findings.first(),
            _ => None,
        };
        if let Some(finding) = obstacle {
            return refuse(finding.clone());
        }
        if observed.paused {
            return refuse(SERVER.found("rke2-init is paused", "run `rke2-init resume`"));
        }
        let state = evaluation.state().or(observed.state()).context("this server has no state")?;
        Ok(Self {
            root,
            settings: observed.facts.effective(&spec),
            spec,
            pins: state.pins.clone(),
            is_fresh: !state.progress.member && !verdict.joined,
            timeout,
            evaluation,
        })
    }

    pub fn check_fitness(&self, goal: &RestoreGoal, earlier: Option<&RestoreRecord>) -> anyhow::Result<()> {
        self.unfitness(goal, earlier).map_or(Ok(()), refuse)
    }

    fn unfitness(&self, goal: &RestoreGoal, earlier: Option<&RestoreRecord>) -> Option<Finding> {
        let data = &self.evaluation.observed.facts.rke2_state;
        let has_other_datastore =
            self.settings.has(key!("datastore-endpoint")) || self.settings.uses_sqlite();
        let is_half_made = earlier.is_some_and(|record| record.has_changed_data() && record.holds_rke2());
        let (message, fix) = match goal {
            _ if self.pins.role != Role::Server => ("this node is an agent", "run it on a server"),
            _ if has_other_datastore => {
                ("this cluster's data is not in RKE2's etcd", "restore that datastore by its own means")
            }
            _ if self.root.is_live() && !self.rke2().is_ok_and(|rke2| self.root.exists(rke2.killall())) => {
                ("RKE2 and its rke2-killall.sh are not both installed", "install RKE2 again")
            }
            RestoreGoal::Rejoin if self.spec.cluster.supervisors().is_empty() => {
                ("the spec names no other server to join", "set `cluster.endpoint`")
            }
            RestoreGoal::Rejoin => return None,
            _ if self.settings.is_on(key!("disable-etcd")) => (
                "this server runs no etcd",
                "restore an etcd server, and run `rke2-init restore --rejoin` here",
            ),
            RestoreGoal::KeepData if is_half_made => {
                let fix = "finish that one, or restore a snapshot";
                return Some(UNDER_WAY.found("an earlier restore has set this member's data aside", fix));
            }
            RestoreGoal::KeepData if !data.etcd_member => (
                "this server has no etcd data to keep",
                "run it on a surviving member, or restore a snapshot",
            ),
            _ => return None,
        };
        Some(SERVER.found(message, fix))
    }

    /// The one that RKE2 has used, and the spec's. They differ around a rotation.
    pub fn tokens(&self) -> impl Iterator<Item = &Token> {
        self.evaluation.observed.facts.rke2_state.token.iter().chain(self.spec.token())
    }

    pub fn snapshots(&self) -> Snapshots {
        Snapshots::of(self.root, &self.spec, &self.settings)
    }

    pub fn in_data_dir(&self, path: impl AsRef<Path>) -> PathBuf {
        self.pins.data_dir.join(path)
    }

    pub fn rke2(&self) -> anyhow::Result<&Installed> {
        self.evaluation.observed.facts.rke2.as_ref().context("RKE2 is not installed")
    }

    pub fn driver(&self) -> Driver {
        Driver::new(self.root.clone(), Vec::new())
    }

    /// One pass, so that nothing depends on the daemon: it writes the files, and sets or lifts the hold.
    pub async fn write_files(&self) -> anyhow::Result<()> {
        match self.driver().converge(Request::default()).await.failures.first() {
            Some(failure) => bail!("{}", failure.cause()),
            None => Ok(()),
        }
    }
}
