//! From a survey to a verdict: what may be written, and whether RKE2 may start. No I/O.

mod address;
mod adoption;
mod decision;
mod identity;
mod joining;
mod phase;
mod pins;
mod standing;

pub use decision::{Admission, Cloud, Decision};
pub use joining::own_supervisor;
pub use phase::Phase;
use standing::Standing;

use crate::check::catalog::node::{EARLY_UNIT, PAUSED, RANCHER, USER_DATA};
use crate::check::{self, Finding};
use crate::facts::{RANCHER_FILES, Survey};
use crate::spec::Spec;
use crate::state::State;

/// What the operator has asked for, beyond what the daemon does by itself.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request {
    /// Lift `start: manual`, and start an RKE2 that was stopped.
    pub start: bool,
    pub adopt: bool,
    /// Try again a spec that was rolled back.
    pub retry: bool,
}

#[derive(Debug)]
pub struct Verdict {
    pub course: Course,
    pub findings: Vec<Finding>,
    /// Why systemd must not start RKE2.
    pub hold: Option<Finding>,
    /// RKE2's data makes this node a member of a cluster.
    pub joined: bool,
}

#[derive(Debug)]
pub enum Course {
    /// Nothing is written, and nothing is started.
    Halt(Phase),
    /// The spec cannot be applied, so a node that has started keeps its last good files.
    Keep(Phase, Box<State>),
    Apply(Box<Decision>, Box<State>),
}

/// A reason to go no further with the spec.
struct Stop(Phase, Vec<Finding>);

pub fn judge(survey: &Survey, request: Request) -> Verdict {
    let mut findings = survey.draft.findings.clone();
    let halt =
        |Stop(phase, findings), hold| Verdict { course: Course::Halt(phase), findings, hold, joined: false };
    if let Some(finding) = rancher(survey) {
        return halt(Stop(Phase::StoodDown, vec![finding]), None);
    }
    let standing = match Standing::of(survey, request) {
        Ok(standing) => standing,
        Err(Stop(Phase::Held, causes)) => {
            let hold = causes.first().cloned();
            return halt(Stop(Phase::Held, causes), hold);
        }
        // With no spec yet, a node of somebody else's making is no concern of ours.
        Err(_) if survey.draft.arriving && survey.stored.is_ok() => {
            return halt(Stop(Phase::WaitingForSpec, findings), None);
        }
        Err(Stop(phase, causes)) => return halt(Stop(phase, [causes, findings].concat()), None),
    };
    let dangers = standing.dangers(survey);
    let settled = match survey.draft.spec() {
        // An etcd restore passes through states that look like dangers.
        _ if survey.paused => Err(Stop(
            Phase::Paused,
            vec![PAUSED.found("repair and starting are paused", "run `rke2-init resume`")],
        )),
        _ if !dangers.is_empty() => Err(Stop(Phase::Held, dangers)),
        Some(spec) => settle(spec, survey, &standing, request, &mut findings),
        None if survey.draft.arriving && standing.pins.is_none() => {
            Err(Stop(Phase::WaitingForSpec, user_data_hint(survey).into_iter().collect()))
        }
        None => Err(Stop(Phase::InvalidSpec, Vec::new())),
    };
    let mut hold = None;
    let course = match settled {
        Ok((decision, state)) => Course::Apply(Box::new(decision), Box::new(state)),
        Err(Stop(phase, causes)) => {
            hold = causes.first().filter(|_| phase == Phase::Held).cloned();
            findings.splice(..0, causes);
            // Writing below a mount point that is not mounted would hide the files later.
            let may_repair = !survey.paused && survey.facts.missing_mounts.is_empty() && !request.adopt;
            match standing.kept_state(survey).filter(|_| may_repair) {
                Some(state) => Course::Keep(phase, Box::new(state)),
                None => Course::Halt(phase),
            }
        }
    };
    let early = early_unit(survey, &course).filter(|_| hold.is_none());
    findings.extend(early.clone());
    Verdict { course, findings, hold: hold.or(early), joined: standing.joined }
}

fn settle(
    spec: &Spec,
    survey: &Survey,
    standing: &Standing,
    request: Request,
    findings: &mut Vec<Finding>,
) -> Result<(Decision, State), Stop> {
    let facts = &survey.facts;
    let mut require = |phase, found: Vec<Finding>| {
        let heeded = found.into_iter().filter(|finding| !spec.ignores(finding));
        let (failures, warnings): (Vec<_>, Vec<_>) = heeded.partition(Finding::is_failure);
        findings.extend(warnings);
        if failures.is_empty() { Ok(()) } else { Err(Stop(phase, failures)) }
    };
    let wait = |finding| Stop(Phase::WaitingForHost, vec![finding]);
    let refuse = |finding| Stop(Phase::Refused, vec![finding]);
    require(Phase::WaitingForHost, check::host::mounts(facts))?;
    let fitness = [
        standing.pins.map(|pins| pins::check(spec, pins, facts)).unwrap_or_default(),
        identity::check(spec, facts, standing.pins),
        check::host::check(spec, facts),
        survey.origin.inherited_machine_id(facts).into_iter().collect(),
        check::neighbours::check(spec, &facts.neighbours),
    ];
    require(Phase::Refused, fitness.concat())?;

    if standing.pins.is_none() && spec.node.name.is_none() {
        require(Phase::WaitingForHost, survey.origin.inherited_host_name(facts).into_iter().collect())?;
    }
    let name = identity::name(spec, facts, standing.pins).map_err(wait)?;
    let cloud = identity::cloud(spec, facts, standing.pins, &name).map_err(refuse)?;
    let addresses = address::choose(spec, facts.network.as_ref(), standing.pins).map_err(wait)?;
    let mut progress = standing.progress.clone();
    progress.start_requested |= request.start;
    let (decision, remarks) =
        joining::decide(spec, survey, standing, (name, cloud, addresses), &mut progress);
    require(Phase::Refused, remarks)?;
    if request.adopt {
        require(Phase::Refused, adoption::check(spec, survey, &decision))?;
    }
    if let Some(network) = &facts.network {
        require(Phase::Refused, check::host::cni_interface(spec, &decision, network).into_iter().collect())?;
        if !standing.joined && !survey.boot.started {
            // An agent's spec need not have the ranges, so it learns them at the gate.
            if spec.is_server() || progress.ranges.is_some() {
                require(Phase::Refused, check::host::overlap(&decision.ranges, network))?;
            }
            require(Phase::WaitingForHost, check::host::prerequisites(facts, &decision.addresses))?;
        }
    }
    let state = standing.next_state(survey, pins::of(spec, &decision, standing.pins), progress, request);
    Ok((decision, state))
}

/// Rancher also installs its agent on clusters that it only imports, whose config stays ours.
fn rancher(survey: &Survey) -> Option<Finding> {
    let is_ours = survey.state().is_some_and(|state| state.progress.member);
    let sign = survey.facts.neighbours.rancher.filter(|file| *file == RANCHER_FILES[0] || !is_ours)?;
    let message = "rancher-system-agent owns RKE2's config here, so rke2-init stands down";
    Some(RANCHER.found(message, "configure this node in Rancher").in_file(sign))
}

fn user_data_hint(survey: &Survey) -> Option<Finding> {
    let path = survey.facts.neighbours.user_data_path.as_ref()?;
    let message = format!("the user-data is only the path {path}, not that file's content");
    Some(USER_DATA.found(message, "make the node driver send the file's content"))
}

/// A unit that the template enabled would start without a config, and a server would then found a cluster.
fn early_unit(survey: &Survey, course: &Course) -> Option<Finding> {
    let is_admitted = matches!(course, Course::Apply(decision, _) if decision.admission != Admission::Gate);
    let is_blank =
        !survey.facts.traces.any() && !survey.boot.started && survey.facts.missing_mounts.is_empty();
    let is_ours = !survey.paused && standing::foreign_config(survey).is_none();
    let unit = survey.facts.host.rke2_units.iter().find(|unit| unit.enabled)?;
    (is_blank && is_ours && !is_admitted).then(|| {
        let message = format!("{} is enabled, and is held back until the node may join", unit.unit);
        EARLY_UNIT.found(message, "leave it disabled in the template, as `rke2-init seal` does")
    })
}

impl Verdict {
    pub fn decision(&self) -> Option<&Decision> {
        match &self.course {
            Course::Apply(decision, _) => Some(decision),
            _ => None,
        }
    }

    /// The state as it is to be written, less the files.
    pub fn state(&self) -> Option<&State> {
        match &self.course {
            Course::Apply(_, state) | Course::Keep(_, state) => Some(state),
            Course::Halt(_) => None,
        }
    }

    /// Whether a change on the host, such as an address that comes, could take the node further.
    pub fn waits_for_host(&self) -> bool {
        matches!(self.stop(), Some(Phase::WaitingForHost | Phase::Held))
    }

    /// Why the spec is not applied.
    pub fn stop(&self) -> Option<Phase> {
        match self.course {
            Course::Halt(phase) | Course::Keep(phase, _) => Some(phase),
            Course::Apply(..) => None,
        }
    }
}
