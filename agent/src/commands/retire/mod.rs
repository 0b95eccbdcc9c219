//! `rke2-init retire`: takes nodes out of a cluster, with their pods, OSDs and etcd members.
//!
//! Facts about the cluster become a plan, and the plan's steps are taken in order. A run that is stopped
//! resumes by planning again, so the plan covers only what is left.

mod args;
mod facts;
pub(super) mod plan;
mod record;
mod report;
mod steps;

use anyhow::{Context, bail};

use super::runner::{Admin, confirm};
use crate::clients::ceph::rook;
use crate::clients::kubernetes::{Api, Journal, Node, is_malformed};
use crate::util::exit::{Exit, UsageError};
use crate::util::print::say;
use crate::util::root::Root;
use crate::util::signals::unless_interrupted;
pub use args::Args;
use facts::ClusterFacts;
use plan::{Fleet, RetirePlan};
use record::Retirement;
use steps::operator;

pub async fn run(args: Args, root: &Root) -> anyhow::Result<Exit> {
    let Admin { api, url, kubectl } = args.access.connect(root).await?;
    let record = Journal::<Retirement>::load(&api).await?.record;
    let fleet = choose(&api, &args, &record).await?;
    // This cannot wait for the plan: without a toolbox, Ceph is asked through the operator's pod.
    if !args.dry_run && rook::operators(&api).await?.iter().any(|it| rook::replicas_before(it).is_some()) {
        if !confirm("An earlier run left Rook's operator scaled down. Scale it back up?", args.yes)? {
            return Ok(Exit::Refused);
        }
        operator::restore(&api).await?;
        say("Rook's operator is scaled back up.");
    }
    let api_hosts = facts::api_hosts(&api, &url, root).await?;
    let facts = ClusterFacts::read(&api, fleet, record, api_hosts, &kubectl, &args).await?;
    let plan = plan::plan(&facts, &args);
    report::plan(&plan, url);
    if plan.is_refused() {
        return Ok(Exit::Refused);
    }
    if !plan.steps.is_empty() {
        if args.dry_run {
            return Ok(Exit::Done);
        }
        if !confirm("Go ahead?", args.yes)? {
            return Ok(Exit::Refused);
        }
        carry_out(&api, &facts, &plan, &args).await?;
    }
    let mut entries = facts.record.nodes;
    entries.extend(plan.entries);
    report::machines(&facts.fleet.chosen(), &entries);
    Ok(Exit::Done)
}

async fn choose(api: &Api, args: &Args, record: &Retirement) -> anyhow::Result<Fleet> {
    let selector = args.selector.as_deref();
    let names = match selector {
        None => args.nodes.iter().cloned().collect(),
        Some(selector) => match api.list::<Node>("/api/v1/nodes", &[("labelSelector", selector)]).await {
            Ok(nodes) => nodes.into_iter().map(|node| node.metadata.name).collect(),
            Err(error) if is_malformed(&error) => bail!(UsageError(format!("bad --selector: {error}"))),
            Err(error) => return Err(error),
        },
    };
    Ok(Fleet::choose(api.nodes().await?, names, selector, record).map_err(UsageError)?)
}

/// However the steps end, Rook's operator is not left scaled down.
async fn carry_out(api: &Api, facts: &ClusterFacts, plan: &RetirePlan, args: &Args) -> anyhow::Result<()> {
    let Err(error) = unless_interrupted(steps::carry_out(api, facts, plan, args)).await.flatten() else {
        return Ok(());
    };
    let cause = format!("{error:#}");
    if !facts.cephs.is_empty() {
        let advice =
            || format!("{cause}\nRook's operator may still be scaled down; run the same command again");
        operator::restore(api).await.with_context(advice)?;
    }
    bail!("{cause}\nRun the same command again to go on from here.")
}
