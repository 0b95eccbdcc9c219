//! Whether this node could join through one supervisor.

use reqwest::StatusCode;

use super::api_server::{self, ClusterView};
use super::charts::{self, ClusterCharts};
use super::members;
use super::request::{JoinRequest, JoiningServer};
use super::session::{Obstacle, Session};
use crate::clients::supervisor::{self, Config, Supervisor};
use crate::finding::Finding;
use crate::finding::catalog::join::{AGENT_TOKEN, DNS, SETTINGS, UNCHECKED};
use crate::rke2::Ranges;
use crate::spec::Endpoint;

pub type ProbeResult = Result<Welcome, Obstacle>;

#[derive(Debug)]
pub struct Welcome {
    pub ranges: Option<Ranges>,
    pub pod_network: bool,
    pub warnings: Vec<Finding>,
}

pub struct Probe(pub Session);

impl Probe {
    pub fn new(endpoint: &Endpoint, join: &JoinRequest) -> Self {
        Self(Session::new(Supervisor::at(endpoint.clone()), &join.access))
    }

    pub async fn ask(&mut self, join: &JoinRequest) -> ProbeResult {
        let result = self.questions(join).await;
        self.0.hang_up();
        result
    }

    async fn questions(&mut self, join: &JoinRequest) -> ProbeResult {
        self.0.requests = 0;
        let target = &self.0.supervisor.endpoint;
        self.0.supervisor.addresses = supervisor::addresses(target).await.ok_or_else(|| {
            let fix = "create the DNS record, or correct the name or the host's name servers";
            Obstacle::Unknown(DNS.found(format!("{} does not resolve from this host", target.host), fix))
        })?;
        let config = self.config_when_ready(join).await?;
        let members = match join.server {
            Some(_) => self.0.members().await?,
            None => None,
        };
        let cluster = api_server::ask(&mut self.0, join).await?;
        let mut findings = Vec::new();
        if let Some(server) = &join.server {
            findings.extend(members::obstacles(server, members.as_deref(), &cluster.etcd_nodes));
            findings.extend(server.settings.datastore_difference(members.is_some()));
            findings.extend(server.settings.differences(&config));
            findings.extend(chart_differences(join, server, &config, &cluster));
            findings.extend(peer_without_etcd(server, &config, &self.0.supervisor.endpoint));
        }
        findings.extend(cluster.version_skew(join));
        findings.extend(cluster.unchecked.map(|message| {
            UNCHECKED
                .found(message, "open port 6443 at the endpoint or a peer, or compare by hand with a server")
        }));
        findings.retain(|finding| !join.ignored.contains(&finding.id.as_str()));
        if findings.iter().any(Finding::is_failure) {
            Err(Obstacle::Present(findings))
        } else {
            Ok(Welcome { ranges: config.ranges(), pod_network: cluster.has_pod_network, warnings: findings })
        }
    }

    async fn config_when_ready(&mut self, join: &JoinRequest) -> Result<Config, Obstacle> {
        let session = &mut self.0;
        let ready = session.as_node(supervisor::READY).await?;
        if ready.is_denied() && join.server.is_some() {
            session.members().await?;
            let target = &session.supervisor.endpoint;
            let message = format!("{target} accepts the token, but its servers have another agent token");
            return Err(AGENT_TOKEN
                .found(message, "give every server the same `cluster.agent-token`, or none")
                .into());
        }
        if ready.status != StatusCode::OK && join.server.is_none() {
            return Err(session.refusal(&ready));
        }
        let reply = session.as_node(supervisor::CONFIG).await?;
        let config = session.expect_ok(reply)?.json().map(Config);
        let config = config.ok_or_else(|| session.not_ready("its settings cannot be read"))?;
        // An etcd-only server is not ready until a server with an API server has joined it.
        if ready.status != StatusCode::OK && config.runs_api_server() {
            return Err(session.refusal(&ready));
        }
        Ok(config)
    }
}

/// Only servers that run an API server apply manifests, so only their choice of charts counts.
fn chart_differences(
    join: &JoinRequest,
    server: &JoiningServer,
    config: &Config,
    cluster: &ClusterView,
) -> Vec<Finding> {
    if !server.settings.runs_api_server {
        return Vec::new();
    }
    let disabled = if config.runs_api_server() { config.disabled_charts() } else { None };
    let theirs = ClusterCharts { disabled, installed: cluster.charts.as_deref() };
    charts::differences(&server.settings.charts, join.version, &theirs)
}

fn peer_without_etcd(server: &JoiningServer, config: &Config, target: &Endpoint) -> Option<Finding> {
    let message =
        format!("neither this server nor {target} runs etcd, so neither could start after a power cut");
    (server.needs_etcd_peer && !config.runs_etcd())
        .then(|| SETTINGS.found(message, "put a server that runs etcd first in `cluster.peers`"))
}
