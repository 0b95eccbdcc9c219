//! The host and its join address: what the pipeline and the gate find, and what only `doctor` asks.

mod guestinfo;
mod old_defaults;
mod ports;
mod resources;
mod system;

use anyhow::{Context, Result};

use super::outcome::{Outcomes, PassOrFinding, Section};
use crate::clients::systemd::Systemd;
use crate::finding::Check;
use crate::finding::Finding;
use crate::finding::catalog::machine::{CPUS, DISK_SPACE, DISK_UUIDS, MEMORY, PORTS};
use crate::finding::catalog::{host, join, node, spec as spec_checks};
use crate::node::decide::Phase;
use crate::node::observe::{Facts, Os, Platform};
use crate::node::pipeline::Evaluation;
use crate::node::{gate, status};
use crate::spec::{Provider, Spec};
use crate::util::joined;
use crate::util::reader::Reader;
use crate::util::root::Root;

pub async fn examine(root: &Root, evaluation: &Evaluation) -> Section {
    let (facts, status) = (&evaluation.observed.facts, status::Report::local(root, evaluation).await);
    let mut outcomes = Outcomes::default();
    // The daemon's notes on the gate may be old, and `join_address` asks again.
    let findings = status.findings.iter().filter(|finding| !finding.id.starts_with("join."));
    findings.cloned().for_each(|finding| outcomes.found(finding));

    if let Some(spec) = evaluation.observed.draft.spec() {
        let mut add = |check: &Check, verdict| {
            // The pipeline drops the findings that are ignored, so their absence proves nothing.
            if !outcomes.has(check) && !spec.ignores_id(check.id) {
                outcomes.attempt(check, verdict);
            }
        };
        add(&spec_checks::MISSING, Ok(Ok(format!("there is a valid spec with the role {}", spec.role))));
        for (check, seen) in vouched_for(evaluation, &status) {
            add(
                &check,
                evaluation
                    .verdict
                    .decision()
                    .context("the node is stopped by an earlier check")
                    .and(seen)
                    .map(Ok),
            );
        }
        if let Some(verdict) = service(&status, spec, evaluation.verdict.joined) {
            add(&node::SERVICE, Ok(verdict));
        }
        if root.is_live() {
            add(&host::CLOCK, clock(facts).await);
            add(&host::DAEMON, system::daemon(root));
            if facts.dmi.platform == Platform::Vmware && facts.host.vmware_tools.is_some() {
                add(&host::GUESTINFO, guestinfo::check(&evaluation.observed.draft).await);
            }
        }
        let os = Reader::strict(root, Os::read);
        let version = facts.rke2.as_ref().and_then(|rke2| rke2.version);
        for fault in os.iter().flat_map(|os| os.faults(version, &facts.effective(spec))) {
            add(if fault.is(&host::MODULES) { &host::MODULES } else { &host::CGROUPS }, Ok(Err(fault)));
        }
        if spec.provider == Provider::Vsphere && facts.dmi.platform == Platform::Vmware {
            add(&host::TOOLS, Ok(tools(facts)));
        }
        if spec.may_have_csi() && facts.dmi.platform == Platform::Vmware && !outcomes.has(&DISK_UUIDS) {
            outcomes.attempt(&DISK_UUIDS, os.and_then(|os| system::disk_uuids(&os)));
        }
        let decision = evaluation.verdict.decision();
        decision.iter().flat_map(|it| old_defaults::find(spec, facts, it)).for_each(|it| outcomes.found(it));
        outcomes.attempt(&PORTS, ports::ports(root, spec));
    }
    outcomes.attempt(&MEMORY, resources::memory(root));
    outcomes.attempt(&CPUS, resources::cpus(root));
    outcomes.attempt(&DISK_SPACE, resources::disk_space(root, &evaluation.observed.data_dir));
    Section::new("host", "", outcomes)
}

/// The pipeline reports only faults. These are its checks whose passes are worth a line in a bug report.
fn vouched_for(evaluation: &Evaluation, status: &status::Report) -> [(Check, Result<String>); 5] {
    let version = evaluation.observed.facts.rke2.as_ref().and_then(|rke2| rke2.version);
    let identity =
        status.uuid.map(|uuid| format!("{uuid} on {}", serde_json::json!(status.platform)).replace('"', ""));
    let addresses =
        evaluation.verdict.decision().map(|it| joined(&it.addresses, ", ")).filter(|text| !text.is_empty());
    [
        (host::IDENTITY, identity.context("DMI gives no UUID")),
        (host::ADDRESS, addresses.context("there is no network to choose from under --root")),
        (host::RKE2_VERSION, version.map(|it| it.to_string()).context("no RKE2 tells its version")),
        (node::DROP_IN, Ok(node::DROP_IN.title.to_owned())),
        (
            node::DRIFT,
            evaluation
                .plan()
                .map(|_| node::DRIFT.title.to_owned())
                .context("there is no plan to compare with"),
        ),
    ]
}

/// `None` where RKE2 is not due to run, or another finding says why it does not.
fn service(status: &status::Report, spec: &Spec, has_joined: bool) -> Option<PassOrFinding> {
    let fix = format!("see `journalctl -u rke2-init -u {}`", spec.role.unit());
    match status.phase {
        Phase::Running => Some(Ok(format!("{} is up", spec.role.unit()))),
        Phase::Pending if status.findings.iter().any(|finding| finding.is(&node::DRIFT)) => None,
        Phase::Pending | Phase::Joining | Phase::Starting | Phase::Stopped => {
            Some(Err(node::SERVICE.found(status.headline(), fix)))
        }
        // The accepted spec is in force, so nothing in the one on disk explains it.
        Phase::Refused if has_joined && status.is_rke2_down() => {
            Some(Err(node::SERVICE.found(format!("{} is stopped", spec.role.unit()), fix)))
        }
        _ => None,
    }
}

async fn clock(facts: &Facts) -> Result<PassOrFinding> {
    if Systemd::default().is_clock_set().await.context("cannot ask systemd-timedated")? {
        return Ok(Ok("the clock is synchronised".to_owned()));
    }
    let why =
        if facts.host.has_time_service { "the time service has no source" } else { "no time service runs" };
    let fix =
        "give chrony or systemd-timesyncd a server that it can reach: certificates and etcd need the time";
    Ok(Err(host::CLOCK.found(format!("the clock is not synchronised: {why}"), fix)))
}

/// At boot it is enough that Tools will start; by now it must run.
fn tools(facts: &Facts) -> PassOrFinding {
    match &facts.host.vmware_tools {
        Some(tools) if tools.running => Ok(format!("{} runs", tools.unit)),
        _ => Err(host::TOOLS.found(
            "VMware Tools is not running, so vCenter cannot tell the CPI this VM's name and addresses",
            "install open-vm-tools and start it",
        )),
    }
}

/// `None` where the spec names no other server.
pub async fn join_address(spec: &Spec, evaluation: &Evaluation) -> Option<Section> {
    let mut outcomes = Outcomes::default();
    let Some(join) = evaluation.verdict.decision().map(|decision| &decision.join) else {
        outcomes.could_not_check(&join::UNREACHABLE, "the node is stopped by an earlier check");
        return Some(Section::new("join", &spec.cluster.join_address()?.to_string(), outcomes));
    };
    let target = join.targets.first()?.to_string();
    let (findings, rivals) = tokio::join!(gate::diagnose(join), async {
        if spec.is_server() && evaluation.verdict.joined { gate::rivals(join).await } else { None }
    });
    match &findings[..] {
        [silence] if silence.is(&join::UNREACHABLE) && join.found_window.is_some() => {
            outcomes.pass(
                &join::FOUNDING,
                "nothing answers, as is right before the first server creates the cluster",
            );
        }
        findings => {
            if !findings.iter().any(Finding::is_failure) {
                let checks = [join::UNREACHABLE, join::NOT_READY, join::NAME, join::CA, join::TOKEN];
                checks.iter().for_each(|check| outcomes.pass(check, check.title));
            }
            findings.iter().cloned().for_each(|finding| outcomes.found(finding));
        }
    }
    if findings.iter().any(|finding| finding.is(&join::UNREACHABLE)) {
        join.vip_image.iter().cloned().for_each(|finding| outcomes.found(finding));
    }
    match rivals.as_deref() {
        Some([]) => outcomes
            .pass(&join::OTHER_CLUSTER, "no address of the endpoint or a peer leads to another cluster"),
        rivals => rivals.into_iter().flatten().for_each(|rival| outcomes.found(rival.finding())),
    }
    Some(Section::new("join", &target, outcomes))
}
