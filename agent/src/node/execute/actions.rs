//! Making the host fixes that are more than a file.

use crate::clients::systemd::Systemd;
use crate::finding::Finding;
use crate::finding::catalog::host::FIX;
use crate::node::host::{Action, ActionStep};
use crate::node::plan::Plan;
use crate::spec::Draft;
use crate::util::command;
use crate::util::reader::Reader;
use crate::util::root::Root;

#[derive(Default)]
pub struct HostFixer {
    /// The actions that failed, since nothing would show the next pass that some are still to do.
    pending: Vec<Action>,
    /// The actions that worked while another keeps failing, which a mere retry must not make again.
    done: Vec<Action>,
}

impl HostFixer {
    pub async fn run(
        &mut self,
        root: &Root,
        systemd: &mut Systemd,
        draft: &Draft,
        plan: &Plan,
    ) -> Vec<Finding> {
        let still_pending = |action: &Action| draft.spec().is_none_or(|spec| (action.is_retried)(&spec.host));
        if self.pending.is_empty() || !plan.changes.is_empty() {
            self.done.clear();
        }
        let mut due: Vec<_> = self.pending.drain(..).filter(still_pending).collect();
        for action in &plan.actions {
            if !self.done.contains(action) && !due.contains(action) {
                due.push(action.clone());
            }
        }
        let mut failures = Vec::new();
        for action in due {
            let failure = perform(root, systemd, &action).await.err();
            if let Some(failure) = failure.filter(|failure| draft.is_enabled(failure)) {
                failures.push(failure);
                self.pending.push(action);
            } else {
                self.done.push(action);
            }
        }
        failures
    }
}

async fn perform(root: &Root, systemd: &mut Systemd, action: &Action) -> Result<(), Finding> {
    attempt(root, systemd, action).await.map(|()| tracing::info!("done: {action}")).map_err(|error| {
        FIX.found(format!("cannot {action}: {error:#}"), format!("remove the cause, or {}", action.way_out))
    })
}

async fn attempt(root: &Root, systemd: &mut Systemd, action: &Action) -> anyhow::Result<()> {
    for step in &action.steps {
        match step {
            ActionStep::Run(program, arguments) => drop(command::run(program, arguments).await?),
            ActionStep::ReloadNetworkManager => systemd.reload_network_manager().await?,
            ActionStep::DisableAndStop(unit) => {
                systemd.disable(unit).await?;
                systemd.stop(unit).await?;
            }
            ActionStep::EnableAndStart(unit) => {
                systemd.enable(unit).await?;
                systemd.start(unit).await?;
            }
        }
    }
    Reader::strict(root, |host| (action.read_back)(host))?
}
