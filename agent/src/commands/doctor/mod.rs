//! `rke2-init doctor`: why a node is not working, from the host through vCenter to the cluster.

mod bundle;
mod cluster;
pub mod first_start;
mod host;
mod outcome;
mod report;
mod snapshots;
mod subject;
pub(super) mod vcenter;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use self::cluster::Contact;
use self::outcome::{Outcomes, Section};
use self::report::DoctorReport;
use self::subject::CheckedNode;
use self::vcenter::{Examined, Options, VcenterChecks};
use crate::finding::catalog::cluster::API;
use crate::node::decide::Request;
use crate::node::pipeline::{Evaluation, evaluate};
use crate::spec::{NodeName, Spec};
use crate::util::exit::Exit;
use crate::util::print;
use crate::util::root::Root;
use crate::util::signals::unless_interrupted;

#[derive(clap::Args)]
#[group(id = "doctor")]
pub struct Args {
    /// Examine another Node and its VM; only on a server, since agents have no vCenter password
    #[arg(long, value_name = "NAME", value_parser = node_name)]
    node: Option<NodeName>,
    /// Also list the checks that passed
    #[arg(long)]
    all: bool,
    /// Print JSON, which has every check
    #[arg(long)]
    json: bool,
    /// Also pack the checks, the spec, the files, the state and the journals, without secrets, into a new .tar.gz
    #[arg(long, value_name = "PATH")]
    bundle: Option<PathBuf>,
    /// Send a password that vCenter has refused before; a few bad logins lock the account
    #[arg(long)]
    retry_login: bool,
    /// How long to wait for each answer of vCenter and the API server
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = timeout)]
    timeout: Duration,
    /// The daemon's one check of vCenter
    #[arg(long, hide = true, conflicts_with = "node")]
    first_start: bool,
}

pub async fn run(args: Args, root: &Root, configs: &[PathBuf]) -> Result<Exit> {
    if let Some(path) = args.bundle.as_deref().filter(|path| path.symlink_metadata().is_ok()) {
        return Ok(super::output::refuse_to_replace(path));
    }
    let evaluation = evaluate(root, configs, Request::default()).await;
    let spec = evaluation.observed.draft.spec();
    if args.node.is_some() && spec.is_some_and(|spec| !spec.is_server()) {
        print::complain("error: --node works only on a server, since an agent may read only its own Node");
        return Ok(Exit::BadInput);
    }
    if args.first_start && !first_start::claim(root).await? {
        return Ok(Exit::Done);
    }
    let tools_wait = if args.first_start { first_start::TOOLS_WAIT } else { Duration::ZERO };
    let options = Options { timeout: args.timeout, retry_login: args.retry_login, tools_wait };
    let checks = spec.and_then(|spec| Some(VcenterChecks::new(spec, spec.cpi()?, options))).transpose()?;

    // A signal must not end the process while it has sessions open.
    let mut sections = unless_interrupted(examine(&args, root, &evaluation, checks.as_ref())).await;
    if let Some(checks) = &checks {
        checks.leave(sections.as_deref_mut().unwrap_or_default()).await;
    }
    let report = DoctorReport::new(sections?, &evaluation.observed.draft);
    if checks.is_some() && args.node.is_none() && configs.is_empty() {
        first_start::update(root, &report).await;
    }
    if args.json {
        print::json(&report)?;
    } else {
        let colour = std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        print::say(report.text(args.all, colour)?);
    }
    if let Some(path) = &args.bundle {
        bundle::write(path, root, &evaluation, &report).await?;
        print::complain(format_args!("Wrote {}. Read it before you pass it on.", path.display()));
    }
    Ok(match spec {
        None => Exit::BadInput,
        Some(_) if report.healthy => Exit::Done,
        Some(_) => Exit::Failed,
    })
}

async fn examine(
    args: &Args,
    root: &Root,
    evaluation: &Evaluation,
    checks: Option<&VcenterChecks<'_>>,
) -> Vec<Section> {
    let Some(spec) = evaluation.observed.draft.spec() else {
        let mut rest = Outcomes::default();
        rest.could_not_check(&API, "vCenter and the cluster are asked only with a valid spec");
        return vec![host::examine(root, evaluation).await, Section::new("cluster", "", rest)];
    };
    let spec = &evaluation
        .verdict
        .decision()
        .map_or_else(|| spec.clone(), |decision| decision.with_pod_network(spec));
    let own = CheckedNode::this_machine(spec, evaluation);
    if args.first_start {
        return vcenters(root, checks, &own).await.sections;
    }
    let beyond = beyond_the_host(args, root, spec, own, checks);
    if args.node.is_some() {
        return beyond.await;
    }
    let snapshots = snapshots::examine(root, spec, &evaluation.observed);
    let (host, join, beyond, snapshots) = tokio::join!(
        host::examine(root, evaluation),
        host::join_address(spec, evaluation),
        beyond,
        snapshots
    );
    [host].into_iter().chain(join).chain(beyond).chain(snapshots).collect()
}

/// The Node comes first, because it decides how the CPI looks for the VM.
async fn beyond_the_host(
    args: &Args,
    root: &Root,
    spec: &Spec,
    own: CheckedNode,
    checks: Option<&VcenterChecks<'_>>,
) -> Vec<Section> {
    let name = args.node.as_ref().map_or(own.name.clone(), ToString::to_string);
    let contact = Contact::make(root, spec, &name, args.timeout).await;
    let subject = match contact.as_ref().ok().and_then(|contact| contact.node.as_ref()) {
        Some(node) if args.node.is_some() => CheckedNode::other(node),
        Some(node) => own.registered_as(node),
        None if args.node.is_some() => {
            return vec![contact.map_or_else(|none| none.section(&name, true), |contact| contact.no_node())];
        }
        None => own,
    };
    let cluster = async { contact.as_ref().ok()?.examine_cluster(spec).await };
    let (Examined { sections, zone }, cluster) = tokio::join!(vcenters(root, checks, &subject), cluster);
    let node = match contact {
        Ok(contact) => contact.examine_node(&subject, spec, zone.as_ref()),
        Err(none) => none.section(&name, false),
    };
    sections.into_iter().chain([node]).chain(cluster).collect()
}

async fn vcenters(root: &Root, checks: Option<&VcenterChecks<'_>>, subject: &CheckedNode) -> Examined {
    match checks {
        Some(checks) => checks.examine(root, subject).await,
        None => Examined::default(),
    }
}

fn node_name(text: &str) -> Result<NodeName, &'static str> {
    NodeName::new(text).ok_or("expected a Node's name, as `kubectl get nodes` shows it")
}

fn timeout(text: &str) -> Result<Duration, &'static str> {
    let is_sane = |limit: &Duration| !limit.is_zero() && *limit <= Duration::from_hours(1);
    humantime::parse_duration(text).ok().filter(is_sane).ok_or("expected a duration up to 1h, such as 30s")
}
