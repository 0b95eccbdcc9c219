//! This node's part in the changes to a whole cluster: the layers that it holds, its answers, and its turns.
//!
//! Two loops run beside the daemon's passes. `link` talks to the API server and puts work on the disk. `work` does
//! that work as `apply` would, and needs no API server for it, so a node that fails goes back by itself.

mod answer;
mod contents;
mod duty;
mod follow;
mod link;
mod preview;
pub mod wire;
mod work;

pub use contents::{Contents, set_up};
pub use duty::intent;
pub use link::selects;
use tokio::sync::{Notify, watch};

use crate::node::pipeline::Evaluation;
use crate::rke2::Role;
use crate::rke2::paths::KUBELET_KUBECONFIG;
use crate::util::root::Root;

/// What the link must know of the node. It starts anew whenever this changes.
#[derive(Clone, PartialEq)]
pub struct Member {
    name: String,
    role: Role,
    kubeconfig: std::path::PathBuf,
    is_paused: bool,
    ignores_layers: bool,
    /// These two only make it start anew: when the API server is back, and when the layers were lost or damaged.
    is_up: bool,
    has_layers: bool,
}

impl Member {
    /// `None` until RKE2 has been ready here, and on a node whose data is in doubt.
    pub fn of(evaluation: &Evaluation, is_up: bool) -> Option<Self> {
        let (observed, verdict) = (&evaluation.observed, &evaluation.verdict);
        let pins = &observed
            .state()
            .filter(|state| state.progress.enabled && verdict.joined && verdict.hold.is_none())?
            .pins;
        let accepted = observed.history.accepted.as_ref().map(|stored| &*stored.spec);
        Some(Self {
            name: pins.name.to_string(),
            role: pins.role,
            kubeconfig: pins.data_dir.join(KUBELET_KUBECONFIG),
            is_paused: observed.paused,
            ignores_layers: observed.draft.spec().or(accepted).is_some_and(|spec| !spec.cluster.layers),
            is_up,
            has_layers: !observed.draft.layers.is_empty(),
        })
    }

    fn abstains(&self) -> Option<&'static str> {
        match (self.ignores_layers, self.is_paused) {
            (true, _) => Some("`cluster.layers` is false"),
            (false, true) => Some("paused"),
            (false, false) => None,
        }
    }
}

#[derive(Default)]
struct Signals {
    work_is_due: Notify,
    work_is_done: Notify,
}

pub async fn serve(root: Root, mut member: watch::Receiver<Option<Member>>) -> ! {
    let signals = Signals::default();
    let link = async {
        loop {
            let current = member.borrow_and_update().clone();
            let linked = async {
                match &current {
                    Some(member) if root.is_live() => link::keep(&root, member, &signals).await,
                    _ => std::future::pending().await,
                }
            };
            tokio::select! {
                never = linked => break never,
                Ok(()) = member.changed() => {}
            }
        }
    };
    tokio::select! {
        never = link => never,
        never = work::keep_doing(&root, &signals) => never,
    }
}
