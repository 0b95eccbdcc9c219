//! What a node is doing and why, worked out afresh by whoever asks.

mod certificates;
mod metrics;
pub mod node;
mod text;

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::Serialize;
use uuid::Uuid;

use self::certificates::Expiry;
use crate::clients::systemd::{Activity, Systemd, Unit};
use crate::finding::Finding;
use crate::finding::catalog::host::{CLOCK, TOOLS};
use crate::finding::catalog::node::{
    DRIFT, FIGHT, PROVIDER_ID, RESTART, SERVICE, TRIAL, TRIAL_FAILED, UNTRIED,
};
use crate::node::decide::Phase;
use crate::node::decide::Request;
use crate::node::decide::lifecycle::FileState;
use crate::node::gate;
use crate::node::observe::KubeletApi;
use crate::node::observe::Platform;
use crate::node::observe::health;
use crate::node::pipeline::{Evaluation, Situation};
use crate::node::publish;
use crate::rke2::{Role, Versions};
use crate::spec::NodeName;
use crate::state::vcenter_check::VcenterCheck;
use crate::state::{Cloud, notes};
use crate::util::distinct;
use crate::util::machine_uuid::vsphere_provider_id;
use crate::util::root::Root;
use crate::util::timestamp::Timestamp;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Report {
    pub phase: Phase,
    /// One line, with the first cause and its fix.
    pub summary: String,
    pub name: Option<NodeName>,
    pub role: Option<Role>,
    pub addresses: Vec<IpAddr>,
    pub rke2: Versions,
    /// The earliest of those that a restart of RKE2 renews.
    pub certificates_expire: Option<Timestamp>,
    pub ca_expires: Option<Timestamp>,
    pub platform: Platform,
    pub uuid: Option<Uuid>,
    /// The one that the Node should have, where that is known.
    pub provider_id: Option<String>,
    pub restart_pending: bool,
    /// The revision of each of the cluster's layers in its spec.
    pub layers: BTreeMap<String, String>,
    pub findings: Vec<Finding>,
    /// On a server that has checked vCenter. It has no bearing on the phase.
    pub vcenter: Option<VcenterCheck>,
    pub checked: Checked,
    /// The finding that the summary is about.
    #[serde(skip)]
    cause: Option<Finding>,
    #[serde(skip)]
    unit: Option<Unit>,
}

/// When each check last ran. The spec and the host are checked anew for every report.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Checked {
    /// The daemon's last pass in this boot.
    pub daemon: Option<Timestamp>,
    /// RKE2's health and the Node.
    pub node: Option<Timestamp>,
    pub vcenter: Option<Timestamp>,
}

impl Report {
    /// The whole truth for a command: the daemon's notes, RKE2's unit and the Node.
    pub async fn gather(root: &Root, evaluation: &Evaluation) -> Self {
        let mut report = Self::local(root, evaluation).await;
        report.add_node(root, evaluation).await;
        report
    }

    /// As much of that as this machine knows.
    pub async fn local(root: &Root, evaluation: &Evaluation) -> Self {
        // What a daemon noted is out of date once it has gone.
        let noted = notes::TROUBLE.get(root).filter(|(process, _)| root.exists(format!("/proc/{process}")));
        let mut trouble = noted.map(|(_, findings)| findings).unwrap_or_default();
        let drift = evaluation.drift();
        let files = match &drift {
            _ if trouble.iter().any(Finding::is_failure) => FileState::Failed,
            Some(_) => FileState::Drifted,
            None => FileState::Written,
        };
        trouble.extend(drift);
        let mut situation = Situation::new(evaluation, Request::default(), files);
        if let Err(error) = situation.add_unit(root, &mut Systemd::default(), evaluation).await {
            situation.observed.files = FileState::Failed;
            trouble.push(SERVICE.found(format!("{error:#}"), "start the system bus"));
        }
        if !situation.observed.run.as_ref().is_some_and(|run| run.is_on_trial()) {
            trouble.retain(|finding| !finding.is(&TRIAL));
        }
        Self::new(root, evaluation, &situation, trouble).await
    }

    /// `trouble` is what went wrong beyond the verdict. The Node is not asked about.
    pub async fn new(
        root: &Root,
        evaluation: &Evaluation,
        situation: &Situation,
        mut trouble: Vec<Finding>,
    ) -> Self {
        let (observed, verdict) = (&evaluation.observed, &evaluation.verdict);
        trouble.extend(evaluation.plan.as_ref().err().cloned());
        let phase = match situation.observed.phase() {
            Phase::Pending | Phase::Joining if trouble.iter().any(|it| it.is(&CLOCK) || it.is(&TOOLS)) => {
                Phase::WaitingForHost
            }
            phase => phase,
        };
        let join = verdict.decision().map(|decision| &decision.join);
        if let (Phase::Joining, Some((id, findings))) = (phase, notes::GATE.get(root))
            && join.is_some_and(|join| join.id == id)
        {
            trouble.splice(..0, findings);
        }
        if let Some(unit) = situation.unit.as_ref().filter(|unit| unit.activity == Activity::Starting) {
            trouble.splice(..0, gate::why_not_started(root, unit, observed, join).await);
        }
        let restart_pending = observed.state().is_some() && situation.needs_restart();
        if restart_pending {
            let event = match (situation.versions.not_yet_running(), &situation.edited_file) {
                (Some(installed), _) => format!("{installed} was installed"),
                (None, Some(file)) => format!("{} last changed", file.display()),
                (None, None) => "its config last changed".into(),
            };
            let message = format!("a restart is pending: RKE2 started before {event}");
            trouble.push(RESTART.found(message, "run `rke2-init apply --restart`"));
        }
        trouble.extend(publish::findings(root, evaluation));
        let expiry = Expiry::read(root, &observed.data_dir);
        trouble
            .extend(expiry.findings(Timestamp::now()).filter(|finding| observed.draft.is_enabled(finding)));
        let vcenter = VcenterCheck::read(root);
        let pins = evaluation
            .state()
            .or(if verdict.joined { observed.state() } else { None })
            .map(|state| &state.pins);
        let vm = pins.and_then(|pins| match pins.cloud {
            Cloud::Vsphere { provider_id } => provider_id.or(observed.facts.dmi.bios_uuid),
            _ => None,
        });
        let in_order = if verdict.stop.is_some() {
            [verdict.findings.clone(), trouble]
        } else {
            [trouble, verdict.findings.clone()]
        };
        let mut report = Self {
            phase,
            summary: String::new(),
            name: pins.map(|pins| pins.name.clone()),
            role: pins.map(|pins| pins.role).or(observed.draft.spec().map(|spec| spec.role)),
            addresses: pins.map(|pins| pins.addresses.clone()).unwrap_or_default(),
            rke2: situation.versions,
            certificates_expire: expiry.leaves,
            ca_expires: expiry.authorities,
            platform: observed.facts.dmi.platform,
            uuid: observed.draft.spec().and_then(|spec| spec.node.vm_uuid).or(observed.facts.dmi.uuid()),
            provider_id: vm.map(vsphere_provider_id),
            restart_pending,
            layers: observed.draft.layers.clone(),
            checked: Checked {
                daemon: notes::LAST_PASS.get(root).map(|seconds| Timestamp(seconds.into())),
                node: None,
                vcenter: vcenter.as_ref().and_then(VcenterCheck::time),
            },
            vcenter,
            cause: None,
            unit: situation.unit.clone(),
            findings: distinct(in_order.concat()),
        };
        report.set_phase(phase);
        report
    }

    pub fn is_rke2_down(&self) -> bool {
        self.unit.as_ref().is_some_and(Unit::is_down)
    }

    /// Goes on from a running RKE2 to real success.
    pub async fn add_node(&mut self, root: &Root, evaluation: &Evaluation) {
        let (Phase::Running, Some(state), Some(unit)) = (self.phase, evaluation.state(), &self.unit) else {
            return;
        };
        let settings = evaluation.observed.facts.on_disk();
        let in_cluster = async {
            let api = KubeletApi::new(root, &state.pins).await;
            let mut unmet = node::check(&api, &state.pins, self.provider_id.as_deref()).await;
            // A Node that cannot be read, or is not Ready, explains its Lease.
            if unmet.is_empty() {
                unmet.extend(health::stale_lease(&api, &state.pins, &settings, unit).await);
            }
            unmet
        };
        let (in_cluster, mut unmet) =
            tokio::join!(in_cluster, health::failing_components(&state.pins, &settings));
        unmet.extend(in_cluster);
        unmet.retain(|finding| evaluation.observed.draft.is_enabled(finding));
        let phase = if unmet.is_empty() { Phase::Ready } else { Phase::Running };
        self.findings.splice(..0, unmet);
        self.checked.node = Some(Timestamp::now());
        self.set_phase(phase);
    }

    /// The summary without its fix.
    pub fn headline(&self) -> &str {
        self.summary.split("; fix: ").next().unwrap_or_default()
    }

    /// Whether only a person can take the node further.
    pub fn is_final(&self) -> bool {
        let will_pass = matches!(
            self.phase,
            Phase::WaitingForHost
                | Phase::Pending
                | Phase::Joining
                | Phase::Starting
                | Phase::Running
                | Phase::Ready
        );
        !will_pass
            || self.findings.iter().any(|finding| gate::is_refusal(finding) || finding.is(&PROVIDER_ID))
    }

    fn set_phase(&mut self, phase: Phase) {
        let unit = self.role.map_or("RKE2", Role::unit);
        let plain = match phase {
            Phase::Configured => "the files are written; `rke2-init apply` starts RKE2".into(),
            Phase::Pending => "RKE2 is yet to be started by rke2-init.service or `rke2-init apply`".into(),
            Phase::Joining => "asking the cluster".into(),
            Phase::Starting => format!("{unit} is starting"),
            Phase::Stopped => format!("{unit} has been stopped; `rke2-init apply` starts it"),
            Phase::Running => format!("{unit} is up"),
            Phase::Ready => "the Node is Ready".into(),
            _ => String::new(),
        };
        // A standing warning about the host is not what the node waits for.
        let is_cause = |finding: &&Finding| {
            plain.is_empty()
                || finding.is_failure()
                || finding.id.starts_with("join.")
                || URGENT.contains(&finding.id.as_str())
        };
        self.cause = self.findings.iter().find(is_cause).cloned();
        let cause = self.cause.as_ref().map(|finding| format!("{}; fix: {}", finding.cause(), finding.fix));
        self.phase = phase;
        self.summary = format!("{phase}: {}", cause.unwrap_or(plain)).replace(char::is_control, " ");
    }
}

/// The warnings that belong in the summary.
const URGENT: [&str; 6] = [TRIAL.id, TRIAL_FAILED.id, UNTRIED.id, RESTART.id, FIGHT.id, DRIFT.id];
