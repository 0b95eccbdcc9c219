//! `rke2-init plan`.

use std::path::PathBuf;

use serde_json::json;

use crate::clients::systemd::Systemd;
use crate::node::decide::changes::Changes;
use crate::node::decide::lifecycle::FileState;
use crate::node::decide::{Phase, Request};
use crate::node::pipeline::{Situation, evaluate};
use crate::node::plan::{Action, describe};
use crate::node::publish;
use crate::state::notes;
use crate::util::distinct;
use crate::util::exit::Exit;
use crate::util::print;
use crate::util::root::Root;

#[derive(clap::Args)]
#[group(id = "plan")]
pub struct Args {
    /// Show what `apply --adopt` would change
    #[arg(long)]
    adopt: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Exit 1 if `apply` would report a change, also one that the daemon has made, or if a restart is pending
    #[arg(long)]
    exit_code: bool,
}

pub async fn run(args: Args, root: &Root, configs: &[PathBuf]) -> anyhow::Result<Exit> {
    let evaluation =
        evaluate(root, configs, Request { adopt: args.adopt, preview: true, ..Request::default() }).await;
    let unpublished = publish::findings(root, &evaluation);
    let findings: Vec<_> = evaluation
        .plan
        .as_ref()
        .err()
        .into_iter()
        .chain(&evaluation.verdict.findings)
        .chain(&unpublished)
        .collect();
    let stop = evaluation
        .verdict
        .stop
        .filter(|phase| *phase != Phase::Pending)
        .or(evaluation.plan.is_err().then_some(Phase::Failed));
    let plan = evaluation.plan();
    let changes = plan.iter().flat_map(|plan| {
        plan.changes.iter().map(|change| describe(plan, change, &evaluation.observed.draft))
    });
    let changes: Vec<_> = changes.collect();
    let actions: Vec<_> = plan.iter().flat_map(|plan| &plan.actions).map(Action::to_string).collect();
    let Changes { live, restart, held, .. } = &evaluation.verdict.changes;
    let by_class = [("live at once", live), ("needs a restart", restart)];
    let mut situation = Situation::new(&evaluation, Request::default(), FileState::Written);
    let asked = situation.add_unit(root, &mut Systemd::default(), &evaluation).await;
    // The diff is of use without systemd, and only the exit code must not guess.
    if args.exit_code {
        asked?;
    }
    let is_written = changes.is_empty() && actions.is_empty();
    let restart_pending = evaluation.observed.state().is_some() && situation.needs_restart();
    let would_start = situation.unit.as_ref().is_some_and(|unit| unit.is_down());
    // Only `apply` takes these off the list.
    let unreported = notes::UNREPORTED.get(root).unwrap_or_default();
    let would_change = !is_written || restart_pending || would_start || !unreported.is_empty();
    if args.json {
        print::json(&json!({
            "stopped": stop,
            "changed": would_change,
            "restart-pending": restart_pending,
            "changes": changes,
            "actions": actions,
            "unreported": unreported,
            "findings": findings,
            "live": live,
            "needs-restart": restart,
            "confirm": held.map(|id| id.to_string()),
        }))?;
    } else {
        changes.iter().for_each(print::say);
        actions.iter().for_each(|action| print::say(format_args!("host: {action}")));
        findings.iter().for_each(print::complain);
        for (class, keys) in by_class.iter().filter(|(_, keys)| !keys.is_empty()) {
            print::say(format_args!("{class}: {}", keys.join(", ")));
        }
        if let Some(id) = held {
            let causes = findings.iter().filter(|finding| finding.fix.ends_with(&format!("{id}`")));
            let places = distinct(causes.filter_map(|finding| finding.key.clone().or(finding.file.clone())));
            print::say(format_args!(
                "held, with all of the above, until `rke2-init apply --confirm {id}`: {}",
                places.join(", ")
            ));
        }
        if stop.is_none() && is_written {
            print::say("Nothing to change.");
            if restart_pending {
                print::say("A restart is pending: run `rke2-init apply --restart`.");
            }
        }
        if args.exit_code {
            for path in &unreported {
                print::say(format_args!(
                    "the daemon has changed {}, and no `apply` has reported it yet",
                    path.display()
                ));
            }
        }
    }
    Ok(stop.map_or(if args.exit_code && would_change { Exit::Failed } else { Exit::Done }, Phase::exit))
}
