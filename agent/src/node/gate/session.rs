//! Requests to one supervisor, with each way in which they fail put into words.

use std::time::{Duration, SystemTime};

use reqwest::StatusCode;

use super::trust;
use crate::clients::etcd::EtcdMember;
use crate::clients::supervisor::{
    self, Connection, FailureKind, Login, Reply, RequestFailure, Supervisor, Trusted,
};
use crate::finding::Finding;
use crate::finding::catalog::join::{CLOCK, NOT_READY, TOKEN, UNREACHABLE};
use crate::rke2::Token;
use crate::spec::Spec;

const MAX_SKEW: Duration = Duration::from_mins(5);

/// Why a node cannot join through a supervisor.
#[derive(Debug)]
pub enum Obstacle {
    /// The failure proves nothing, as when this host's own network or DNS is at fault.
    Unknown(Finding),
    Silent {
        finding: Finding,
        timed_out: bool,
    },
    /// Something is there, and cannot be joined as things are.
    Present(Vec<Finding>),
}

impl From<Finding> for Obstacle {
    fn from(finding: Finding) -> Self {
        Self::Present(vec![finding])
    }
}

impl Obstacle {
    pub fn into_findings(self) -> Vec<Finding> {
        match self {
            Self::Unknown(finding) | Self::Silent { finding, .. } => vec![finding],
            Self::Present(findings) => findings,
        }
    }
}

#[derive(Clone, Debug)]
pub struct SupervisorAccess {
    pub token: Token,
    /// The password of RKE2's `node` user.
    pub node_token: Token,
    ignores_clock: bool,
}

impl SupervisorAccess {
    pub fn new(spec: &Spec, token: &Token) -> Self {
        let node_token = spec.cluster.agent_token.as_ref().unwrap_or(token).clone();
        Self { token: token.clone(), node_token, ignores_clock: spec.ignores_id(CLOCK.id) }
    }
}

pub struct Session {
    access: SupervisorAccess,
    pub supervisor: Supervisor,
    /// Kept while the supervisor is not ready, so that waiting costs fewer requests.
    trusted: Option<Trusted>,
    connection: Option<Connection>,
    pub requests: u32,
}

impl Session {
    pub fn new(supervisor: Supervisor, access: &SupervisorAccess) -> Self {
        Self { supervisor, access: access.clone(), trusted: None, connection: None, requests: 0 }
    }

    pub fn hang_up(&mut self) {
        self.connection = None;
    }

    /// Checks the supervisor's certificate against its CA and the token, once.
    pub async fn trusted(&mut self) -> Result<Trusted, Obstacle> {
        if let Some(trusted) = &self.trusted {
            return Ok(trusted.clone());
        }
        let reply = self.get(supervisor::CA_BUNDLE, Login::Anonymous).await?;
        if reply.status != StatusCode::OK {
            return Err(self.not_ready(&reply.problem()));
        }
        let trusted =
            trust::establish(&self.supervisor.endpoint, &self.access.token, &reply.presented, &reply.body)?;
        Ok(self.trusted.insert(trusted).clone())
    }

    pub async fn as_node(&mut self, path: &str) -> Result<Reply, Obstacle> {
        let trusted = &self.trusted().await?;
        let token = &self.access.node_token.clone();
        self.get(path, Login::As { user: "node", token, trusted }).await
    }

    pub async fn as_server(&mut self, path: &str) -> Result<Reply, Obstacle> {
        let trusted = &self.trusted().await?;
        let token = &self.access.token.clone();
        self.get(path, Login::As { user: "server", token, trusted }).await
    }

    /// etcd's members, or `None` on an external datastore. Either way it proves the server token.
    pub async fn members(&mut self) -> Result<Option<Vec<EtcdMember>>, Obstacle> {
        let reply = self.as_server(supervisor::MEMBERS).await?;
        if matches!(reply.status, StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND) {
            let reply = self.as_server(supervisor::BOOTSTRAP).await?;
            return if reply.is_denied() { Err(self.refusal(&reply)) } else { Ok(None) };
        }
        let members = self.expect_ok(reply)?.members();
        members.map(Some).ok_or_else(|| self.not_ready("its list of etcd members cannot be read"))
    }

    pub fn expect_ok(&self, reply: Reply) -> Result<Reply, Obstacle> {
        if reply.status == StatusCode::OK { Ok(reply) } else { Err(self.refusal(&reply)) }
    }

    pub fn refusal(&self, reply: &Reply) -> Obstacle {
        if !reply.is_denied() {
            return self.not_ready(&reply.problem());
        }
        let fix = "use the cluster's current token; where it has an agent token, agents need that one";
        TOKEN.found(format!("{} rejects the token", self.supervisor.endpoint), fix).into()
    }

    pub fn not_ready(&self, why: &str) -> Obstacle {
        let message = format!("{} is not ready ({why})", self.supervisor.endpoint);
        NOT_READY.found(message, "wait, or see `rke2-init status` on the servers").into()
    }

    async fn get(&mut self, path: &str, login: Login<'_>) -> Result<Reply, Obstacle> {
        self.requests += 1;
        match self.send(path, login).await {
            Ok(reply) => match reply.date.and_then(|date| self.clock_skew(date)) {
                Some(finding) if !self.access.ignores_clock => Err(finding.into()),
                _ => Ok(reply),
            },
            Err(failure) => {
                self.trusted = None;
                Err(self.explain(&failure))
            }
        }
    }

    /// A connection that has failed is not used again.
    async fn send(&mut self, path: &str, login: Login<'_>) -> Result<Reply, RequestFailure> {
        let connection = self.connection.take().map_or_else(|| Connection::to(&self.supervisor), Ok)?;
        let reply = connection.get(path, login).await?;
        self.connection = Some(connection);
        Ok(reply)
    }

    fn clock_skew(&self, theirs: SystemTime) -> Option<Finding> {
        let (gap, side) = match SystemTime::now().duration_since(theirs) {
            Ok(gap) => (gap, "ahead of"),
            Err(early) => (early.duration(), "behind"),
        };
        let minutes = (gap.as_secs() + 30) / 60;
        let message =
            format!("this host's clock is {minutes} minutes {side} that of {}", self.supervisor.endpoint);
        (gap > MAX_SKEW).then(|| CLOCK.found(message, "set both clocks, with a time service"))
    }

    fn explain(&self, RequestFailure { kind, cause }: &RequestFailure) -> Obstacle {
        let target = &self.supervisor.endpoint;
        let fix = "check that the servers are up, and that port 9345 is open and balanced to them";
        let finding = UNREACHABLE.found(format!("no supervisor answers at {target}: {cause}"), fix);
        match kind {
            FailureKind::BrokeOff => {
                NOT_READY.found(format!("{target} did not finish its answer: {cause}"), fix).into()
            }
            // An earlier request was answered, and a balancer then sent this one to a server that is down.
            _ if self.requests > 1 => finding.into(),
            FailureKind::Alert | FailureKind::Local => Obstacle::Unknown(finding),
            FailureKind::TimedOut => Obstacle::Silent { finding, timed_out: true },
            FailureKind::Absent => Obstacle::Silent { finding, timed_out: false },
        }
    }
}
