//! `rke2-init cluster`: the whole cluster, from any machine with a kubeconfig.
//!
//! A change is first a proposal, for which every node works out its own plan. Those plans become a schedule of
//! turns, and the rollout gives them out one after the other.

mod args;
mod ask;
mod change;
mod nodes;
mod restart;
mod rollout;
mod schedule;
mod snapshot;
mod spec;
mod status;
mod turns;

use anyhow::{anyhow, bail};
pub use args::Args;
use args::ClusterCommand;

use crate::clients::kubernetes::{Api, Journal};
use crate::node::layers::wire::ClusterRecord;
use crate::node::turn;
use crate::util::exit::{Exit, UsageError};
use crate::util::print::{complain, say};
use crate::util::root::Root;

pub async fn run(args: Args, root: &Root) -> anyhow::Result<Exit> {
    let connect = async || args.access.connect(root).await.map(|admin| admin.api);
    match args.command {
        ClusterCommand::Status { selection, json, timeout } => {
            status::run(&connect().await?, &selection.selector, json, timeout).await
        }
        ClusterCommand::Apply { file, name, selector, options } => {
            let name = change::layer_name(name, &file)?;
            let Some(content) = change::read(&file)? else { return Ok(Exit::BadInput) };
            change::run(&connect().await?, name, Some(content), selector, &options).await
        }
        ClusterCommand::Remove { name, options } => {
            change::run(&connect().await?, name, None, None, &options).await
        }
        ClusterCommand::Restart { all, selection, options } => {
            restart::run(&connect().await?, all, selection.selector, &options).await
        }
        ClusterCommand::Spec { node, output } => spec::run(&connect().await?, node, output).await,
        ClusterCommand::Lock { server } => lock(&connect().await?, &server).await,
        ClusterCommand::Unlock { node } => unlock(&connect().await?, &node).await,
    }
}

async fn load_record(api: &Api) -> anyhow::Result<ClusterRecord> {
    let record = Journal::<ClusterRecord>::load(api).await?.record;
    record.check_format().map_err(|problem| anyhow!("{problem}; use a newer one"))?;
    Ok(record)
}

async fn lock(api: &Api, server: &str) -> anyhow::Result<Exit> {
    if api.servers().await?.iter().all(|node| node.name() != server) {
        bail!(UsageError(format!("there is no server named {server}")));
    }
    if let Err(refusal) = turn::take(api, server).await? {
        complain(refusal);
        return Ok(Exit::Refused);
    }
    say(format_args!("{server} has the turn until `rke2-init cluster unlock {server}`."));
    Ok(Exit::Done)
}

async fn unlock(api: &Api, name: &str) -> anyhow::Result<Exit> {
    if api.nodes().await?.iter().all(|node| node.name() != name) {
        bail!(UsageError(format!("there is no node named {name}")));
    }
    if load_record(api).await?.turns.contains_key(name) {
        Journal::update(api, |record: &mut ClusterRecord| drop(record.turns.remove(name))).await?;
    }
    turn::release(api, name).await?;
    say(format_args!("{name} does not have a turn."));
    Ok(Exit::Done)
}
