//! Reads all that the plan depends on, and changes nothing.

use std::net::{IpAddr, SocketAddr};

use anyhow::Context;
use serde::Deserialize;

use super::Args;
use super::plan::Fleet;
use super::plan::pods::unready_daemon_sets;
use crate::clients::ceph::rook::{self, CephCluster, Daemons};
use crate::clients::ceph::{CephCommand, CephStatus, Crush, Kubectl, Usage};
use crate::clients::kubernetes::{Api, Budget, Deployment, Node, Pod, Volume};
use crate::commands::retire::record::Retirement;
use crate::node::publish::ManifestHistory;
use crate::util::root::Root;

pub const DAEMON_SETS: &str = "/apis/apps/v1/daemonsets";

#[derive(Default)]
pub struct ClusterFacts {
    pub fleet: Fleet,
    pub record: Retirement,
    /// The pods on the nodes that leave.
    pub pods: Vec<Pod>,
    /// The DaemonSets that work on a node that leaves, and not yet on one that stays.
    pub unready_daemon_sets: Vec<String>,
    pub budgets: Vec<Budget>,
    pub volumes: Vec<Volume>,
    /// The names and addresses by which this command reaches its API server.
    pub api_hosts: Vec<String>,
    pub operators: Vec<Deployment>,
    pub cephs: Vec<CephFacts>,
    /// Read only if a server leaves.
    pub manifests: Option<ManifestHistory>,
}

pub struct CephFacts {
    pub cluster: CephCluster,
    pub command: CephCommand,
    pub daemons: Daemons,
    pub status: CephStatus,
    pub crush: Crush,
    pub usage: Usage,
}

impl ClusterFacts {
    pub async fn read(
        api: &Api,
        fleet: Fleet,
        record: Retirement,
        api_hosts: Vec<String>,
        kubectl: &Kubectl,
        args: &Args,
    ) -> anyhow::Result<Self> {
        let (mut pods, daemon_sets, budgets, volumes, operators, clusters) = tokio::try_join!(
            api.list::<Pod>("/api/v1/pods", &[]),
            api.list(DAEMON_SETS, &[]),
            api.list("/apis/policy/v1/poddisruptionbudgets", &[]),
            api.list(Volume::PATH, &[]),
            rook::operators(api),
            rook::clusters(api),
        )?;
        let unready_daemon_sets = unready_daemon_sets(&daemon_sets, &pods, &fleet);
        pods.retain(|pod| fleet.leaving.contains_key(&pod.spec.node_name));
        anyhow::ensure!(
            args.ceph_command.is_none() || clusters.len() <= 1,
            "--ceph-command reaches one Ceph cluster, and there are {}; give each a toolbox instead",
            clusters.len()
        );
        let mut cephs = Vec::new();
        for cluster in clusters {
            let daemons = Daemons::read(api, &cluster.metadata.namespace).await?;
            let command = args
                .ceph_command
                .clone()
                .unwrap_or_else(|| default_command(&cluster, &daemons, &operators, kubectl));
            let (status, crush, usage) = tokio::try_join!(
                command.ask(&["status"]),
                command.ask(&["osd", "crush", "dump"]),
                Usage::read(&command)
            )
            .with_context(|| {
                format!(
                    "cannot ask Ceph {}; that takes kubectl with Rook's toolbox or plugin, or --ceph-command",
                    cluster.metadata
                )
            })?;
            cephs.push(CephFacts { cluster, command, daemons, status, crush, usage });
        }
        let has_server = fleet.leaving.values().any(Node::runs_api_server);
        let manifests = if has_server { ManifestHistory::fetch(api).await? } else { None };
        Ok(Self {
            fleet,
            record,
            pods,
            unready_daemon_sets,
            budgets,
            volumes,
            api_hosts,
            operators,
            cephs,
            manifests,
        })
    }
}

fn default_command(
    cluster: &CephCluster,
    daemons: &Daemons,
    operators: &[Deployment],
    kubectl: &Kubectl,
) -> CephCommand {
    let namespace = &cluster.metadata.namespace;
    if let Some(toolbox) = daemons.of(rook::TOOLBOX).find(|toolbox| toolbox.spec.replicas > 0) {
        return CephCommand::toolbox(kubectl, namespace, &toolbox.metadata.name);
    }
    let operator =
        operators.iter().map(|operator| &operator.metadata.namespace).max_by_key(|each| *each == namespace);
    CephCommand::plugin(kubectl, namespace, operator.unwrap_or(namespace))
}

/// What the kubeconfig's URL leads to. A VIP or a load balancer is not a node's address, and outlives any one server.
pub async fn api_hosts(api: &Api, url: &http::Uri, root: &Root) -> anyhow::Result<Vec<String>> {
    #[derive(Deserialize)]
    struct Versions {
        #[serde(rename = "serverAddressByClientCIDRs")]
        addresses: Vec<Advertised>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Advertised {
        server_address: String,
    }

    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    // Behind a proxy the name need not resolve here.
    let addresses: Vec<_> =
        tokio::net::lookup_host((host, 0)).await.into_iter().flatten().map(|each| each.ip()).collect();
    let mut hosts: Vec<_> = addresses.iter().map(IpAddr::to_string).chain([host.to_owned()]).collect();
    if addresses.iter().any(IpAddr::is_loopback) {
        // This machine's own API server, or the far end of a tunnel: ask it who it is.
        let advertised =
            api.get::<Versions>("/api").await?.into_iter().flat_map(|versions| versions.addresses);
        let sockets = advertised.filter_map(|each| each.server_address.parse::<SocketAddr>().ok());
        hosts.extend(
            sockets.map(|socket| socket.ip().to_string()).chain(root.text("/etc/hostname").ok().flatten()),
        );
    }
    Ok(hosts)
}
