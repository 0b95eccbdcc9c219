//! `rke2-init plan`.

use std::path::PathBuf;

use serde_json::json;

use crate::decide::{Phase, Request};
use crate::pipeline::look;
use crate::plan::{Action, describe};
use crate::support::exit::Exit;
use crate::support::print;
use crate::support::root::Root;

#[derive(clap::Args)]
#[group(id = "plan")]
pub struct Args {
    /// Show what `apply --adopt` would change
    #[arg(long)]
    adopt: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, root: &Root, configs: &[PathBuf]) -> anyhow::Result<Exit> {
    let look = look(root, configs, Request { adopt: args.adopt, ..Request::default() }).await;
    let findings: Vec<_> = look.plan.as_ref().err().into_iter().chain(&look.verdict.findings).collect();
    let stop = look.verdict.stop().or(look.plan.is_err().then_some(Phase::Failed));
    let plan = look.plan();
    let changes = plan
        .iter()
        .flat_map(|plan| plan.changes.iter().map(|change| describe(plan, change, &look.survey.draft)));
    let changes: Vec<_> = changes.collect();
    let actions: Vec<_> = plan.iter().flat_map(|plan| &plan.actions).map(Action::to_string).collect();
    if args.json {
        print::json(&json!({"stopped": stop, "changes": changes, "actions": actions, "findings": findings}))?;
    } else {
        changes.iter().for_each(print::say);
        actions.iter().for_each(|action| print::say(format_args!("host: {action}")));
        findings.iter().for_each(print::complain);
        if stop.is_none() && changes.is_empty() && actions.is_empty() {
            print::say("Nothing to change.");
        }
    }
    Ok(stop.map_or(Exit::Done, Phase::exit))
}
