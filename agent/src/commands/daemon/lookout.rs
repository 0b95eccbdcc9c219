//! A server that has created a cluster keeps looking for an older one, which the network may have hidden.

use std::ffi::OsString;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use futures_util::future::{FutureExt, LocalBoxFuture};
use tokio::process::Command;

use crate::clients::systemd::Activity;
use crate::finding::Finding;
use crate::finding::catalog::join::OTHER_CLUSTER;
use crate::node::execute::update_state;
use crate::node::gate::{self, JoinRequest};
use crate::node::host::vip_release;
use crate::node::observe::AdminFiles;
use crate::node::pipeline::Evaluation;
use crate::rke2::Role;
use crate::state::Creation;
use crate::util::backoff::Backoff;
use crate::util::command;
use crate::util::root::Root;

const WHILE_ALONE: Backoff = Backoff::new(Duration::from_secs(2), Duration::from_secs(30));
const LATER: Backoff = Backoff::new(Duration::from_secs(10), Duration::from_mins(10));
const API_TIMEOUT: Duration = Duration::from_secs(10);
const STOP_TIMEOUT: Duration = Duration::from_mins(3);

#[derive(Default)]
pub struct Lookout {
    job: Option<Job>,
    /// It ends when it has other findings than those below.
    task: Option<LocalBoxFuture<'static, Vec<Finding>>>,
    findings: Vec<Finding>,
}

#[derive(Clone, PartialEq)]
enum Job {
    Look { request_id: String, is_alone: bool },
    Leave { killall: PathBuf, data_dir: PathBuf, vip: Option<IpAddr> },
}

impl Lookout {
    /// Starts, keeps or ends the task, and returns what it has found.
    pub fn follow(&mut self, root: &Root, evaluation: &Evaluation, unit: Option<Activity>) -> &[Finding] {
        let job = unit.and_then(|unit| job(evaluation, unit));
        if job != self.job {
            *self = Self { job, ..Self::default() };
        }
        if self.task.is_none() {
            let known = self.findings.clone();
            self.task = match (self.job.clone(), evaluation.verdict.decision()) {
                (Some(Job::Look { is_alone, .. }), Some(decision)) => {
                    Some(look(root.clone(), decision.join.clone(), is_alone, known).boxed_local())
                }
                (Some(Job::Leave { killall, data_dir, vip }), _) => {
                    Some(leave(killall, data_dir, vip, known).boxed_local())
                }
                _ => None,
            };
        }
        &self.findings
    }

    /// It loses nothing if it is cancelled.
    pub async fn changed(&mut self) {
        let Some(task) = &mut self.task else { return std::future::pending().await };
        self.findings = task.await;
        self.task = None;
    }
}

fn job(evaluation: &Evaluation, unit: Activity) -> Option<Job> {
    let (verdict, observed) = (&evaluation.verdict, &evaluation.observed);
    let is_held = verdict.hold.is_some() && verdict.findings.iter().any(|finding| finding.is(&OTHER_CLUSTER));
    let is_ignored = verdict.spec().is_some_and(|spec| spec.ignores_id(OTHER_CLUSTER.id));
    match &evaluation.state()?.progress.creation {
        Creation::GaveWay { vip, .. } if is_held => Some(Job::Leave {
            killall: observed.facts.rke2.as_ref()?.killall(),
            data_dir: observed.data_dir.clone(),
            vip: *vip,
        }),
        creation @ (Creation::Alone | Creation::Lasting) if unit == Activity::Up && !is_ignored => {
            let join = &verdict.decision()?.join;
            let job = Job::Look { request_id: join.id.clone(), is_alone: *creation == Creation::Alone };
            (!join.targets.is_empty()).then_some(job)
        }
        _ => None,
    }
}

async fn look(root: Root, join: JoinRequest, is_alone: bool, known: Vec<Finding>) -> Vec<Finding> {
    let mut pace = if is_alone { WHILE_ALONE } else { LATER };
    loop {
        pace.wait().await;
        let Some(rivals) = gate::rivals(&join).await else { continue };
        // The Nodes are counted last, so that one that has just joined is not missed. An error proves nothing.
        if is_alone && let Ok(nodes) = count_nodes(&root).await {
            let creation = gate::after_looking(nodes, &rivals, join.vip);
            if let Err(error) = update_state(&root, |state| state.progress.creation = creation).await {
                tracing::warn!("{error:#}");
            }
        }
        let findings: Vec<_> = rivals.iter().map(gate::Rival::finding).collect();
        if findings != known {
            return findings;
        }
    }
}

async fn count_nodes(root: &Root) -> anyhow::Result<usize> {
    Ok(AdminFiles::find(root).connect(API_TIMEOUT).await?.nodes().await?.len())
}

async fn leave(
    killall: PathBuf,
    data_dir: PathBuf,
    vip: Option<IpAddr>,
    known: Vec<Finding>,
) -> Vec<Finding> {
    let words = |words: &[&str]| words.iter().map(OsString::from).collect::<Vec<_>>();
    let mut variable = OsString::from("--setenv=RKE2_DATA_DIR=");
    variable.push(data_dir);
    let mut commands =
        vec![words(&["systemctl", "stop", Role::Server.unit()]), vec![variable, killall.into()]];
    commands.extend(vip.map(|vip| [words(&["ip"]), vip_release(vip).into()].concat()));
    let mut pace = LATER;
    loop {
        let mut findings = Vec::new();
        for words in &commands {
            // This unit lacks the capabilities, so systemd runs them.
            let mut run = Command::new("systemd-run");
            run.args(["--wait", "--collect", "--quiet"]).args(words);
            if let Err(error) = command::finish(&mut run, STOP_TIMEOUT).await {
                let message = format!("cannot stop all of the second cluster: {error:#}");
                findings.push(OTHER_CLUSTER.found(message, "reboot this server; it stays held"));
            }
        }
        if findings != known {
            return findings;
        }
        if findings.is_empty() {
            return std::future::pending().await;
        }
        pace.wait().await;
    }
}
