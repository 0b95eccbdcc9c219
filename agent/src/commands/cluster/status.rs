//! `cluster status`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::{Duration, SystemTime};

use anyhow::bail;
use serde::Serialize;

use super::ask::{NodeReply, Presence, ask, selected};
use super::load_record;
use super::snapshot::SnapshotRecord;
use crate::clients::kubernetes::{Api, Quorum};
use crate::finding::Finding;
use crate::finding::catalog::fleet::{CERTIFICATES, NOT_READY};
use crate::finding::catalog::layer::NODE;
use crate::node::layers::wire::{Answer, STATUS_PING, Subject};
use crate::spec::HeldLayers;
use crate::util::exit::{Exit, UsageError};
use crate::util::{joined, print};

const DAY: i64 = 24 * 3600;
const FEWEST_CERTIFICATE_DAYS: i64 = 30;

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct ClusterReport {
    healthy: bool,
    nodes: Vec<Row>,
    /// There is none with an external datastore.
    etcd: Option<Etcd>,
    newest_snapshot: Option<NewestSnapshot>,
    unfinished_rollout: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct Row {
    name: String,
    role: &'static str,
    /// The node's own, or else `silent` or `unmanaged`.
    phase: String,
    rke2_version: Option<String>,
    version: Option<String>,
    layers: BTreeMap<String, String>,
    restart_pending: Option<bool>,
    certificate_days: Option<i64>,
    problem: Option<Finding>,
}

#[derive(Serialize)]
struct Etcd {
    members: usize,
    down: BTreeSet<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct NewestSnapshot {
    name: String,
    age_seconds: u64,
}

pub async fn run(api: &Api, selector: &str, json: bool, timeout: Duration) -> anyhow::Result<Exit> {
    let nodes = selected(api, selector).await?;
    if nodes.is_empty() {
        bail!(UsageError(format!("no node matches {selector}")));
    }
    let nodes: Vec<_> = ask(api, &nodes, STATUS_PING, timeout).await?.into_iter().map(Row::of).collect();
    let quorum = Quorum::read(api).await?;
    let snapshots = SnapshotRecord::list(api).await?.unwrap_or_default();
    let usable = snapshots.iter().filter(|record| record.status.ready_to_use);
    let newest = usable.filter_map(|record| Some((record.created()?, &record.spec.snapshot_name))).max();
    let unfinished_rollout = load_record(api).await?.rollout.map(|rollout| match rollout.subject {
        Subject::Layer(layer) => format!("the layer {}", layer.name),
        Subject::Restart { .. } => "a restart".into(),
    });
    let report = ClusterReport {
        healthy: nodes.iter().all(|row| row.problem.is_none())
            && quorum.failing.is_empty()
            && unfinished_rollout.is_none(),
        nodes,
        etcd: (quorum.members() > 0).then(|| Etcd { members: quorum.members(), down: quorum.failing }),
        newest_snapshot: newest.map(|(created, name)| NewestSnapshot {
            name: name.clone(),
            age_seconds: created.elapsed().unwrap_or_default().as_secs(),
        }),
        unfinished_rollout,
    };
    if json {
        print::json(&report)?;
    } else {
        print::say(&report);
    }
    Ok(if report.healthy { Exit::Done } else { Exit::Failed })
}

impl Row {
    fn of(NodeReply { node, presence }: NodeReply) -> Self {
        let last = Answer::on(&node).unwrap_or_default();
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let days =
            last.certificates_expire.map(|expiry| expiry.wrapping_sub(now).cast_signed().div_euclid(DAY));
        let expiring = days.filter(|days| *days < FEWEST_CERTIFICATE_DAYS).map(|days| {
            CERTIFICATES.found(
                format!("its certificates have {days} days left"),
                "run `rke2-init cluster restart --all`",
            )
        });
        let not_ready = (!node.is_ready())
            .then(|| NOT_READY.found("the Node is not Ready", "see `rke2-init status` there"));
        let absent = |message, fix| not_ready.clone().or(Some(NODE.found(message, fix)));
        let (phase, restart_pending, problem) = match presence {
            Presence::Answered(answer) => {
                (answer.phase, Some(answer.restart_pending), answer.problem.or(not_ready).or(expiring))
            }
            Presence::Silent => (
                "silent".into(),
                None,
                absent("its rke2-init does not answer", "see `systemctl status rke2-init` there"),
            ),
            Presence::Unmanaged => (
                "unmanaged".into(),
                None,
                absent(
                    "no rke2-init 0.2 or later has answered",
                    "install it there, or leave the node out with --selector",
                ),
            ),
        };
        Self {
            name: node.name().into(),
            role: if node.is_server() { "server" } else { "agent" },
            phase,
            rke2_version: Some(node.machine().kubelet_version.clone()).filter(|version| !version.is_empty()),
            version: Some(last.version).filter(|version| !version.is_empty()),
            layers: last.layers,
            restart_pending,
            certificate_days: days,
            problem,
        }
    }

    fn cells(&self) -> [String; 9] {
        let cells = [
            self.name.clone(),
            self.role.into(),
            self.phase.clone(),
            self.rke2_version.clone().unwrap_or_default(),
            self.version.clone().unwrap_or_default(),
            HeldLayers::describe(&self.layers),
            if self.restart_pending == Some(true) { "pending".into() } else { String::new() },
            joined(self.certificate_days.map(|days| format!("{days}d")), ""),
            joined(self.problem.as_ref().map(Finding::cause), ""),
        ];
        cells.map(|cell| if cell.is_empty() { "-".into() } else { cell.replace(char::is_control, " ") })
    }
}

impl fmt::Display for ClusterReport {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let heading = ["NODE", "ROLE", "PHASE", "RKE2", "RKE2-INIT", "LAYERS", "RESTART", "CERTS", "PROBLEM"]
            .map(String::from);
        let rows: Vec<_> = [heading].into_iter().chain(self.nodes.iter().map(Row::cells)).collect();
        let widths: Vec<_> = (0..8)
            .map(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or_default())
            .chain([0])
            .collect();
        for row in &rows {
            writeln!(
                out,
                "{}",
                joined(row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}")), "  ")
            )?;
        }
        let Some(Etcd { members, down }) = &self.etcd else {
            return self.write_rollout(out, "\netcd: none, or external");
        };
        let named = if down.is_empty() { String::new() } else { format!("; down: {}", joined(down, ", ")) };
        let snapshot = self.newest_snapshot.as_ref().map_or("none".into(), |snapshot| {
            let age = humantime::format_duration(Duration::from_secs(snapshot.age_seconds / 60 * 60));
            format!("{}, {age} old", snapshot.name)
        });
        let healthy = members - down.len();
        self.write_rollout(
            out,
            &format!(
                "\netcd: {healthy} of {members} members are healthy{named}\nnewest snapshot: {snapshot}"
            ),
        )
    }
}

impl ClusterReport {
    fn write_rollout(&self, out: &mut fmt::Formatter<'_>, before: &str) -> fmt::Result {
        out.write_str(before)?;
        self.unfinished_rollout.iter().try_for_each(|subject| write!(out, "\nunfinished rollout: {subject}"))
    }
}
