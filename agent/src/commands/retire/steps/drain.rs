//! Evicts a node's pods, and waits until they run elsewhere and its volumes are free.

use std::collections::BTreeSet;

use super::{Abort, Attempt, Drain, RetireRun};
use crate::clients::kubernetes::{Attachment, Deployment, OwnerReference, Pod, Volume};
use crate::commands::retire::facts::DAEMON_SETS;
use crate::commands::retire::plan::{self, Fleet, pods};
use crate::commands::retire::record::MovingWorkload;

fn count_ready<'a>(pods: impl IntoIterator<Item = &'a Pod>, owner: &OwnerReference) -> usize {
    pods.into_iter().filter(|pod| pod.is_ready() && pod.metadata.controller() == Some(owner)).count()
}

impl RetireRun<'_> {
    pub(super) async fn drain(&self, name: &str) -> anyhow::Result<Drain> {
        let mut drain = Drain::default();
        self.until(async || self.clear_to_drain(name).await).await?;
        self.evict_all(name, &mut drain).await?;
        self.until(async || self.volumes_detached(name).await).await?;
        self.until(async || self.pods_ready().await).await?;
        Ok(drain)
    }

    async fn clear_to_drain(&self, name: &str) -> anyhow::Result<Attempt> {
        let fleet = self.fleet().await?;
        let mut dangers: Vec<_> = plan::dangers(&fleet).into_iter().map(|danger| danger.message).collect();
        if let Some(node) = fleet.leaving.get(name) {
            dangers.extend(self.ceph_dangers(node).await?);
        }
        if !self.args.no_wait_for_pods {
            dangers.extend(self.unready_daemon_sets(&fleet).await?);
        }
        Ok(Attempt::unless(dangers))
    }

    async fn unready_daemon_sets(&self, fleet: &Fleet) -> anyhow::Result<Vec<String>> {
        let sets: Vec<Deployment> = self.api.list(DAEMON_SETS, &[]).await?;
        // The controller gives this label to all the pods of a DaemonSet, which spares reading the rest.
        let pods = self.api.list("/api/v1/pods", &[("labelSelector", "controller-revision-hash")]).await?;
        Ok(pods::unready_daemon_sets(&sets, &pods, fleet))
    }

    /// Also comes before each later step that cannot be undone, since pods may have arrived after the drain.
    pub(super) async fn evict_all(&self, name: &str, drain: &mut Drain) -> anyhow::Result<()> {
        self.until(async || {
            self.node(name).await?;
            drain.attempt(self.api, name, async |pods| self.admit(pods).await).await
        })
        .await
    }

    /// Applies the plan's rules to the pods as they are now, and records their workloads before any is evicted.
    async fn admit(&self, pods: &[Pod]) -> anyhow::Result<()> {
        let volumes = self.api.list(Volume::PATH, &[]).await?;
        let review = pods::review(pods, &self.fleet().await?, &volumes, self.args.consent);
        Abort::on_refusal(review.losses)?;
        let mut workloads = Vec::<MovingWorkload>::new();
        for namespace in pods.iter().map(|pod| &pod.metadata.namespace).collect::<BTreeSet<_>>() {
            let mut peers = self.api.pods_in(namespace, "").await?;
            peers.retain(|peer| !review.immovable.contains(&peer.metadata.uid));
            let owners = pods
                .iter()
                .filter(|pod| pod.metadata.namespace == *namespace)
                .filter_map(|pod| pod.metadata.controller());
            // A Job's pods end by themselves, so their number says nothing.
            for owner in owners.filter(|owner| owner.kind != "Job") {
                workloads.push(MovingWorkload {
                    namespace: namespace.clone(),
                    owner: owner.clone(),
                    ready: count_ready(&peers, owner),
                });
            }
        }
        self.runner
            .update(|record| {
                for workload in workloads.iter().filter(|workload| workload.ready > 0) {
                    if record.moving.iter().all(|known| known.owner != workload.owner) {
                        record.moving.push(workload.clone());
                    }
                }
            })
            .await
    }

    async fn volumes_detached(&self, name: &str) -> anyhow::Result<Attempt> {
        let volumes: Vec<Volume> = self.api.list(Volume::PATH, &[]).await?;
        let attachments: Vec<Attachment> =
            self.api.list("/apis/storage.k8s.io/v1/volumeattachments", &[]).await?;
        // The volumes of DaemonSet pods stay attached to the end.
        let remaining = self.api.pods_on(name).await?;
        let is_kept = |name: &str| {
            volumes.iter().any(|volume| {
                volume.metadata.name == name && remaining.iter().any(|pod| volume.is_used_by(pod))
            })
        };
        let attached = attachments.iter().filter(|attachment| attachment.spec.node_name == name);
        let attached = attached
            .map(|each| each.spec.source.persistent_volume_name.as_ref().unwrap_or(&each.metadata.name));
        Ok(Attempt::unless(
            attached
                .filter(|volume| !is_kept(volume))
                .map(|volume| format!("volume {volume} is still attached")),
        ))
    }

    async fn pods_ready(&self) -> anyhow::Result<Attempt> {
        if self.args.no_wait_for_pods {
            return Ok(Attempt::Done(()));
        }
        let moving = self.runner.journal().await?.record.moving;
        let mut reasons = Vec::new();
        for namespace in moving.iter().map(|workload| &workload.namespace).collect::<BTreeSet<_>>() {
            let pods = self.api.pods_in(namespace, "").await?;
            for workload in moving.iter().filter(|workload| workload.namespace == *namespace) {
                let ready = count_ready(&pods, &workload.owner);
                if ready < workload.ready && ready < self.replicas(workload).await? {
                    let OwnerReference { kind, name, .. } = &workload.owner;
                    reasons.push(format!(
                        "{kind} {namespace}/{name} has {ready} ready pods, and had {}",
                        workload.ready
                    ));
                }
            }
        }
        Ok(Attempt::unless(reasons))
    }

    /// How many pods a workload wants now, since it may have been scaled down or deleted meanwhile.
    async fn replicas(
        &self,
        MovingWorkload { namespace, owner, ready }: &MovingWorkload,
    ) -> anyhow::Result<usize> {
        if owner.api_version != "apps/v1" {
            return Ok(*ready);
        }
        let path =
            format!("/apis/apps/v1/namespaces/{namespace}/{}s/{}", owner.kind.to_lowercase(), owner.name);
        let set = self.api.get::<Deployment>(&path).await?.filter(|set| set.metadata.uid == owner.uid);
        Ok(set.map_or(0, |set| set.spec.replicas))
    }

    /// Evicts the pods that came back, now that their Node is gone.
    pub(super) async fn evict_leftovers(&self, name: &str) -> anyhow::Result<Attempt> {
        let pods = self.api.pods_on(name).await?;
        Abort::on_refusal(self.args.consent.eviction.losses(&pods))?;
        let mut reasons = Vec::new();
        for pod in pods.iter().filter(|pod| !pod.goes_with_node() && !pod.is_terminating()) {
            reasons.extend(self.api.evict(&pod.metadata).await?.obstacle());
        }
        Ok(Attempt::unless(reasons))
    }

    pub(super) async fn settle(&self) -> anyhow::Result<()> {
        self.until(async || self.pods_ready().await).await?;
        self.runner.update(|record| record.moving.clear()).await
    }
}
