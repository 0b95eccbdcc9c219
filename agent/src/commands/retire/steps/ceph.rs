//! Empties and removes OSDs, and waits for Ceph.

use serde::Deserialize;

use super::{Abort, Attempt, RetireRun, operator};
use crate::clients::ceph::rook::{self, Daemons};
use crate::clients::ceph::{CephCommand, CephStatus, Crush, OsdId};
use crate::clients::kubernetes::Node;
use crate::commands::retire::facts::CephFacts;
use crate::commands::retire::plan::{CephStep, osd_names};
use crate::commands::runner::still_there;

async fn trouble(ceph: &CephFacts) -> anyhow::Result<Option<String>> {
    let status: CephStatus = ceph.command.ask(&["status"]).await?;
    let trouble = status.trouble(ceph.cluster.spec.mon.count);
    Ok(trouble.map(|trouble| format!("Ceph {} is not healthy: {trouble}", ceph.cluster.metadata)))
}

async fn run_on(ceph: &CephCommand, command: &[&str], osds: &[OsdId]) -> anyhow::Result<String> {
    let names = osd_names(osds);
    ceph.run(&command.iter().copied().chain(names.iter().map(String::as_str)).collect::<Vec<_>>()).await
}

/// Just after an OSD is marked out the placement groups still read as clean, so this asks about the OSDs first.
async fn emptied(ceph: &CephFacts, osds: &[OsdId]) -> anyhow::Result<Attempt> {
    #[derive(Deserialize)]
    struct Destroyable {
        safe_to_destroy: Vec<OsdId>,
    }
    let answer: Destroyable =
        serde_json::from_str(&run_on(&ceph.command, &["osd", "safe-to-destroy"], osds).await?)?;
    let in_use = osds.iter().filter(|id| !answer.safe_to_destroy.contains(id));
    let reasons = in_use.map(|id| format!("osd.{id} is not yet safe to destroy"));
    Ok(Attempt::unless(reasons.chain(trouble(ceph).await?)))
}

async fn mark_out(ceph: &CephFacts, osds: &[OsdId]) -> anyhow::Result<Attempt> {
    // Out alone leaves the weight on the host: CRUSH can then fail to find the few hosts that are left, and
    // the purge moves data a second time.
    for name in osd_names(osds) {
        ceph.command.run(&["osd", "crush", "reweight", &name, "0"]).await?;
    }
    run_on(&ceph.command, &["osd", "out"], osds).await.map(|_| Attempt::Done(()))
}

async fn remove_hosts(ceph: &CephCommand, hosts: &[String]) -> anyhow::Result<Attempt> {
    let crush: Crush = ceph.ask(&["osd", "crush", "dump"]).await?;
    for host in crush.hosts().into_keys().filter(|host| hosts.iter().any(|ours| ours == host)) {
        // Ceph refuses this for a host that is not empty.
        ceph.run(&["osd", "crush", "rm", host]).await?;
    }
    Ok(Attempt::Done(()))
}

impl RetireRun<'_> {
    pub(super) async fn take_ceph_step(&self, ceph: &CephFacts, step: &CephStep) -> anyhow::Result<()> {
        self.until(async || self.fleet().await.map(Attempt::Done)).await?;
        match step {
            CephStep::Empty(osds) => {
                self.until(async || Ok(Attempt::unless(trouble(ceph).await?))).await?;
                self.until(async || {
                    self.fleet().await?;
                    mark_out(ceph, osds).await
                })
                .await?;
                self.until(async || emptied(ceph, osds).await).await
            }
            CephStep::ConfirmEmpty(osds) => self.until(async || emptied(ceph, osds).await).await,
            CephStep::StopOperator => self.until(async || operator::stop(self.api).await).await,
            CephStep::DeleteDeployments(osds) => {
                self.until(async || self.delete_deployments(ceph, osds).await).await
            }
            CephStep::StartOperator => operator::restore(self.api).await,
            CephStep::Purge(osds) => self.until(async || self.purge(ceph, osds).await).await,
            CephStep::RemoveHosts(hosts) => {
                self.until(async || remove_hosts(&ceph.command, hosts).await).await
            }
        }
    }

    async fn delete_deployments(&self, ceph: &CephFacts, osds: &[OsdId]) -> anyhow::Result<Attempt> {
        let daemons = Daemons::read(self.api, &ceph.cluster.metadata.namespace).await?;
        for osd in daemons.of(rook::OSD).filter(|osd| rook::is_among(&osd.metadata, osds)) {
            self.api.delete(&osd.path(), &osd.metadata).await?;
        }
        Ok(Attempt::Done(()))
    }

    async fn purge(&self, ceph: &CephFacts, osds: &[OsdId]) -> anyhow::Result<Attempt> {
        let pods = self.api.pods_in(&ceph.cluster.metadata.namespace, &format!("app={}", rook::OSD)).await?;
        if let Some(pod) = pods.iter().find(|pod| rook::is_among(&pod.metadata, osds) && !pod.is_finished()) {
            return Ok(Attempt::Waiting(still_there(self.api, pod).await?));
        }
        run_on(&ceph.command, &["osd", "down"], osds).await?;
        for name in osd_names(osds) {
            // Without --force, Ceph itself checks once more that the OSD is safe to destroy.
            ceph.command.run(&["osd", "purge", &name]).await?;
        }
        Ok(Attempt::Done(()))
    }

    /// What keeps `node` from being drained, as far as Ceph goes.
    pub(super) async fn ceph_dangers(&self, node: &Node) -> anyhow::Result<Vec<String>> {
        let mut dangers = Vec::new();
        for ceph in &self.facts.cephs {
            let daemons = Daemons::read(self.api, &ceph.cluster.metadata.namespace).await?;
            if let Some(osd) = daemons.pinned(rook::OSD, node).next() {
                return Err(Abort(format!(
                    "Rook has put {} on {} since the plan was made",
                    osd.metadata,
                    node.name()
                ))
                .into());
            }
            dangers.extend(trouble(ceph).await?);
        }
        Ok(dangers)
    }

    pub(super) async fn await_monitors(&self, name: &str) -> anyhow::Result<()> {
        let Some(node) = self.facts.fleet.leaving.get(name) else { return Ok(()) };
        self.until(async || {
            for ceph in &self.facts.cephs {
                let daemons = Daemons::read(self.api, &ceph.cluster.metadata.namespace).await?;
                let reason = match daemons.pinned(rook::MONITOR, node).next() {
                    Some(monitor) => Some(format!(
                        "Rook has yet to replace {}, which takes it 10 to 20 minutes by default",
                        monitor.metadata
                    )),
                    None => trouble(ceph).await?,
                };
                if let Some(reason) = reason {
                    return Ok(Attempt::Waiting(reason));
                }
            }
            Ok(Attempt::Done(()))
        })
        .await
    }
}
