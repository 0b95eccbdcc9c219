//! What a restore does in the restored cluster, and what it leaves to the operator.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::json;

use super::reset::{self, aside};
use super::server::Server;
use crate::clients::kubernetes::{Api, Journal, Lease, Node};
use crate::commands::runner::{Attempt, wait};
use crate::node::decide::Request;
use crate::node::layers::wire::ClusterRecord;
use crate::node::observe::AdminFiles;
use crate::node::pipeline::evaluate;
use crate::node::publish::{self, Publisher};
use crate::node::render::{CPI_SECRET, cpi_credential_keys};
use crate::node::snapshots::Snapshot;
use crate::node::vcenter_login::{LoginFailure, log_in_once};
use crate::rke2::charts::{CPI_CHART, CSI_CHART};
use crate::rke2::{NAMESPACE, Role, key, paths};
use crate::spec::VCenter;
use crate::state::Cloud;
use crate::state::restore::{RestoreGoal, RestoreRecord};
use crate::util::joined;
use crate::util::machine_uuid::vsphere_provider_id;
use crate::util::print::say;
use crate::util::secret::Secret;

const TIMEOUT: Duration = Duration::from_secs(10);

async fn connect(server: &Server<'_>) -> anyhow::Result<Api> {
    AdminFiles::find(server.root).connect(TIMEOUT).await
}

/// The other servers that have not been heard from since the restore began.
async fn absent_servers(api: &Api, server: &Server<'_>, record: &RestoreRecord) -> anyhow::Result<Vec<Node>> {
    let mut absent = Vec::new();
    for node in api.servers().await?.into_iter().filter(|node| node.name() != server.pins.name.as_str()) {
        let lease = api.get::<Lease>(&Lease::path_of_node(node.name())).await?;
        let renewed = lease.and_then(|lease| lease.renewed());
        if renewed.is_none_or(|renewed| renewed < record.began_at()) {
            absent.push(node);
        }
    }
    Ok(absent)
}

/// A Node owns its password, which would keep out a new machine of that name.
pub async fn delete_lost_nodes(server: &Server<'_>, record: &RestoreRecord) -> anyhow::Result<()> {
    let api = connect(server).await?;
    let lost = if record.on_fresh_vm { absent_servers(&api, server, record).await? } else { Vec::new() };
    for node in lost {
        // Deleting a Node removes its etcd member, so one that has just come back must be left alone.
        api.delete_unchanged(&Node::path(node.name()), &node.metadata).await?;
        say(format_args!("deleted the Node {}", node.name()));
    }
    delete_own_node(&api, server, record).await
}

/// Whether the Node of this server's name has another VM's provider ID, which can never change.
fn is_of_lost_vm(node: &Node, server: &Server, record: &RestoreRecord) -> bool {
    let created = node.metadata.creation_timestamp.as_ref().and_then(|at| humantime::parse_rfc3339(at).ok());
    let is_other = |uuid| !node.spec.provider_id.eq_ignore_ascii_case(&vsphere_provider_id(uuid));
    let is_lost = match server.pins.cloud {
        Cloud::BuiltIn => false,
        _ if record.on_fresh_vm => true,
        Cloud::Vsphere { provider_id } => {
            provider_id.or(server.evaluation.observed.facts.dmi.bios_uuid).is_some_and(is_other)
        }
        Cloud::External | Cloud::NonVmware => false,
    };
    is_lost && !node.spec.provider_id.is_empty() && created < Some(record.began_at())
}

/// Leaves RKE2 stopped, since a kubelet registers only when it starts. The API server goes on meanwhile.
async fn delete_own_node(api: &Api, server: &Server<'_>, record: &RestoreRecord) -> anyhow::Result<()> {
    let path = Node::path(server.pins.name.as_str());
    let old_node =
        async || anyhow::Ok(api.get(&path).await?.filter(|node| is_of_lost_vm(node, server, record)));
    if old_node().await?.is_none() {
        return Ok(());
    }
    reset::stop_unit(server, Role::Server.unit()).await?;
    // RKE2's finalizer would remove the only etcd member.
    api.patch(&path, json!({"metadata": {"finalizers": null}})).await?;
    if let Some(node) = old_node().await? {
        ensure!(node.metadata.finalizers.is_empty(), "the lost Node of this name has a finalizer again");
        api.delete_unchanged(&path, &node.metadata).await?;
        say(format_args!("deleted the Node {}, which registers anew", node.name()));
    }
    Ok(())
}

/// Returns what is left to do.
pub async fn finish(server: &Server<'_>, record: &RestoreRecord) -> anyhow::Result<Vec<String>> {
    let mut left = Vec::new();
    if record.goal != RestoreGoal::Rejoin {
        if server.settings.is_on(key!("disable-apiserver")) {
            left.push(
                "Run `rke2-init restore --rejoin` on each other server. Delete the Nodes of lost ones. If this VM is new and has an old name, replace it afterwards."
                    .into(),
            );
        } else {
            let in_cluster = async || in_cluster(server, record).await.map(Attempt::Done);
            left.extend(wait(server.timeout, in_cluster).await?);
        }
    }
    if record.is_unattended {
        take_snapshot(server, record).await?;
        left.push("Remove `cluster.restore` from the user-data.".into());
    }
    let kept = [paths::ETCD, paths::SERVER_TLS].map(|path| aside(server, record, path).with_file_name(""));
    let kept = Vec::from_iter(kept.iter().filter(|folder| folder.exists()).map(|folder| folder.display()));
    if !kept.is_empty() {
        left.push(format!("Once all is well, delete the old data in {}", joined(kept, " and ")));
    }
    Ok(left)
}

async fn in_cluster(server: &Server<'_>, record: &RestoreRecord) -> anyhow::Result<Vec<String>> {
    let (root, api, mut left) = (server.root, connect(server).await?, Vec::new());
    let absent = absent_servers(&api, server, record).await?;
    if !absent.is_empty() {
        left.push(format!(
            "Run `rke2-init restore --rejoin` on {}. For one that was lost or rebuilt since, first run `kubectl delete node NAME`.",
            joined(absent.iter().map(Node::name), ", ")
        ));
    } else if record.on_fresh_vm && !server.spec.cluster.supervisors().is_empty() {
        left.push("Build the other servers. They join by themselves.".into());
    }
    let evaluation = evaluate(root, &[], Request::default()).await;
    if let Some(mut publisher) = Publisher::of(root, &evaluation) {
        if needs_specs_credentials(server, &api).await? {
            say("vCenter rejects the snapshot's password and accepts the spec's, so the spec's is published");
            publisher.take_over([CPI_CHART, CSI_CHART].map(|chart| format!("chart-{chart}")));
        }
        publisher.publish(None).await?;
        left.extend(
            publish::findings(root, &evaluation).iter().map(|it| format!("{}; {}", it.message, it.fix)),
        );
    }
    if let Some(layer) = Journal::<ClusterRecord>::load(&api).await?.record.unfinished_layer() {
        let name = &layer.name;
        left.push(format!("The layer {name} was being rolled out, and nodes may still have it. Apply a good one, or remove it."));
    }
    if record.goal != RestoreGoal::KeepData {
        // Their watches may be ahead of etcd, and a kubelet registers only when it starts.
        left.push("Restart RKE2 on every agent, also on those that `kubectl get nodes` lacks.".into());
    }
    Ok(left)
}

#[derive(Deserialize)]
struct SecretObject {
    #[serde(default)]
    data: BTreeMap<String, String>,
}

/// The user-data may be older than the snapshot, or newer. Only vCenter can tell.
async fn needs_specs_credentials(server: &Server<'_>, api: &Api) -> anyhow::Result<bool> {
    let Some(vsphere) = server.spec.cpi() else { return Ok(false) };
    let path = format!("/api/v1/namespaces/{NAMESPACE}/secrets/{CPI_SECRET}");
    let Some(SecretObject { data }) = api.get(&path).await? else { return Ok(false) };
    let value = |key: String| String::from_utf8(BASE64_STANDARD.decode(data.get(&key)?).ok()?).ok();
    // The spec must not take a vCenter away from the cluster.
    if data.keys().filter(|key| key.contains("password")).count() != vsphere.vcenters.len() {
        return Ok(false);
    }
    let mut is_needed = false;
    for (index, ours) in vsphere.vcenters.iter().enumerate() {
        let [Some(username), Some(password)] = cpi_credential_keys(index, ours).map(value) else {
            return Ok(false);
        };
        let theirs = VCenter { username, password: Secret::new(&password), ..ours.clone() };
        if (&theirs.username, &theirs.password) == (&ours.username, &ours.password) {
            continue;
        }
        is_needed |= matches!(log_in_once(server.root, &theirs, false).await, Err(LoginFailure::Refused(_)));
        if !is_needed || log_in_once(server.root, ours, false).await.is_err() {
            return Ok(false);
        }
    }
    Ok(is_needed)
}

/// It is what makes the same user-data refuse to restore again. RKE2's exit code does not say whether it was saved.
async fn take_snapshot(server: &Server<'_>, record: &RestoreRecord) -> anyhow::Result<()> {
    let snapshots = server.snapshots();
    let is_saved = async || {
        let (listed, unlisted) = snapshots.list(server.root).await?;
        unlisted.map_or(Ok(()), |finding| Err(anyhow::anyhow!(finding.message)))?;
        let mut off_site = listed.into_iter().filter(|it| it.path.is_none() || snapshots.bucket().is_none());
        anyhow::Ok(off_site.any(|snapshot| snapshot.taken >= record.began_at()))
    };
    if !is_saved().await? {
        // Each failed upload leaves a whole copy here.
        let is_ours = |snapshot: &Snapshot| {
            snapshot.name.starts_with("restored-") && snapshot.taken >= record.began_at()
        };
        let (listed, _) = snapshots.list(server.root).await?;
        listed
            .into_iter()
            .filter(is_ours)
            .filter_map(|snapshot| snapshot.path)
            .try_for_each(std::fs::remove_file)?;
        server
            .rke2()?
            .snapshot("save", "restored", server.timeout)
            .await
            .context("cannot take a snapshot")?;
        ensure!(
            is_saved().await?,
            "RKE2 has not saved a snapshot; `kubectl get etcdsnapshotfile -o yaml` says why"
        );
    }
    Ok(())
}
