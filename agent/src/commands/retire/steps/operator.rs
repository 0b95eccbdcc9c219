//! Scales Rook's operator down and back. Its former size is written in the same patch, so no kill can lose it.

use std::time::Duration;

use serde_json::json;

use crate::clients::ceph::rook::{self, REPLICAS_BEFORE};
use crate::clients::kubernetes::Api;
use crate::commands::runner::{Attempt, wait};

/// Apart from `--timeout`, which may be what has just run out.
const RESTORE_TIMEOUT: Duration = Duration::from_mins(2);

pub(super) async fn stop(api: &Api) -> anyhow::Result<Attempt> {
    let mut running = Vec::new();
    for operator in rook::operators(api).await? {
        if operator.spec.replicas > 0 {
            let before = rook::replicas_before(&operator).unwrap_or(operator.spec.replicas).to_string();
            let change =
                json!({"metadata": {"annotations": {REPLICAS_BEFORE: before}}, "spec": {"replicas": 0}});
            api.patch(&operator.path(), change).await?;
        }
        running.extend(api.pods_in(&operator.metadata.namespace, &format!("app={}", rook::OPERATOR)).await?);
    }
    let running = running.iter().filter(|pod| !pod.is_finished());
    Ok(Attempt::unless(running.map(|pod| format!("pod {} is still running", pod.metadata))))
}

/// Scales back every operator that a run has scaled down.
pub async fn restore(api: &Api) -> anyhow::Result<()> {
    wait(RESTORE_TIMEOUT, async || {
        for operator in rook::operators(api).await? {
            if let Some(replicas) = rook::replicas_before(&operator) {
                let change =
                    json!({"metadata": {"annotations": {REPLICAS_BEFORE: null}}, "spec": {"replicas": replicas}});
                api.patch(&operator.path(), change).await?;
            }
        }
        Ok(Attempt::Done(()))
    })
    .await
}
