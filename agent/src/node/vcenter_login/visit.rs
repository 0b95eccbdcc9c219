//! One vCenter, from its name to an open session.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;

use super::trust;
use crate::clients::vcenter::client::{Client, is_refusal};
use crate::clients::vcenter::refusals::Refusals;
use crate::clients::vcenter::reply::ServiceContent;
use crate::finding::catalog::vcenter::{API, CONNECT, DNS, LOGIN, LOGOUT, TLS};
use crate::finding::{Check, Finding, PassOrFinding};
use crate::spec::{Host, VCenter};
use crate::util::{joined, tls};

pub struct Visit<'a> {
    pub vcenter: &'a VCenter,
    pub client: Client,
    /// `host:port`.
    pub address: String,
    timeout: Duration,
    /// On the certificate of the latest handshake.
    verdict: Arc<Mutex<Option<PassOrFinding>>>,
}

impl<'a> Visit<'a> {
    pub fn new(vcenter: &'a VCenter, timeout: Duration) -> Result<Self> {
        let verdict = Arc::new(Mutex::new(None));
        let (settings, latest) = (vcenter.clone(), Arc::clone(&verdict));
        let http = tls::client(timeout, move |presented| {
            let verdict = trust::judge(settings.trust(), &presented);
            let answer =
                verdict.as_ref().map(drop).map_err(|finding| rustls::Error::General(finding.message.clone()));
            if let Ok(mut latest) = latest.lock() {
                *latest = Some(verdict);
            }
            answer
        })?
        .build()?;
        let address = vcenter.host.with_port(vcenter.port.0);
        let client = Client::new(http, format!("https://{address}").parse()?, timeout);
        Ok(Self { vcenter, client, address, timeout, verdict })
    }

    /// Everything that needs no credentials. `passed` hears of each check that passes, with what was seen.
    pub async fn greet(&self, mut passed: impl FnMut(&Check, String)) -> Result<ServiceContent, Finding> {
        if let Host::Name(name) = &self.vcenter.host {
            passed(&DNS, self.resolve(name).await?);
        }
        let service = self.client.service().await;
        let certificate = self.verdict.lock().ok().and_then(|latest| latest.clone());
        if let (Err(error), None) = (&service, &certificate) {
            return Err(CONNECT.found(
                format!("no TLS connection to {}: {}", self.address, error.root_cause()),
                "check `host`, `port` and the firewalls between the servers and vCenter; the CPI uses no proxy",
            ));
        }
        passed(&CONNECT, format!("connected to {}", self.address));
        if let Some(certificate) = certificate {
            passed(&TLS, certificate?);
        }
        service.map_err(|error| bad_reply(&error))
    }

    async fn resolve(&self, name: &str) -> PassOrFinding {
        let why = match tokio::time::timeout(self.timeout, tokio::net::lookup_host((name, 0))).await {
            Ok(Ok(found)) => return Ok(format!("{name} is {}", joined(found.map(|at| at.ip()), ", "))),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "no answer in time".to_owned(),
        };
        let fix = "fix `host`, or the servers' own DNS: the CPI uses it, and cannot use the cluster's";
        Err(DNS.found(format!("{name} does not resolve from this host: {why}"), fix))
    }

    /// One try, and none with credentials that were refused before unless `retry` is set.
    pub async fn log_in(
        &self,
        service: &ServiceContent,
        with_tags: bool,
        refusals: &mut Refusals,
        retry: bool,
    ) -> Result<(), LoginFailure> {
        let (username, password) = (&self.vcenter.username, self.vcenter.password.expose());
        let login = [&self.address, username, password];
        let refused = |message| Err(LoginFailure::Refused(LOGIN.found(message, REFUSED_FIX)));
        if refusals.holds(login) && !retry {
            return refused(format!(
                "the password of {username} was refused in an earlier run, and was not sent again"
            ));
        }
        let mut answer = self.client.log_in(service, username, password).await;
        if with_tags && answer.is_ok() {
            answer = self.client.log_in_to_rest(username, password).await;
        }
        if let Some(error) = answer.as_ref().err().filter(|error| !is_refusal(error)) {
            return Err(LoginFailure::Other(LOGIN.found(
                format!("{username} could not log in: {error:#}"),
                "check the vCenter's health, and that the account has a role on it: Read-only is enough for the CPI",
            )));
        }
        if let Err(error) = refusals.record(login, answer.is_err()) {
            tracing::warn!("cannot record the answer of {} to the login: {error}", self.address);
        }
        answer.or_else(|error| refused(format!("the password of {username} was refused: {error:#}")))
    }

    pub async fn log_out(&self) -> Option<PassOrFinding> {
        let fix = "end it under Administration > Sessions, or let it expire";
        match self.client.log_out().await {
            Ok(had_session) => had_session.then(|| Ok("logged out".to_owned())),
            Err(error) => Some(Err(LOGOUT.found(format!("a session may still be open: {error}"), fix))),
        }
    }
}

const REFUSED_FIX: &str = "correct `username` or `password` on every server, since the CPI's own tries lock the \
    account; if it was locked, or was fixed in vCenter, run `rke2-init doctor --retry-login`";

pub enum LoginFailure {
    Refused(Finding),
    Other(Finding),
}

pub fn bad_reply(error: &anyhow::Error) -> Finding {
    let fix = "check that `host` and `port` lead to a healthy vCenter, and that the account may read the VMs and \
        all above them; for a slow one, raise --timeout";
    API.found(format!("{error:#}"), fix)
}
