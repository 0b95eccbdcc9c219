//! Several requests to one supervisor, behind one TLS handshake.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Context;
use reqwest::header;

use super::{Login, Reply, RequestFailure, Supervisor, TIMEOUT, Trusted};
use crate::rke2::Credential;
use crate::util::tls::{self, Presented};

const MAX_REPLY: usize = 1 << 20;

/// Keep it for one round of questions only, so that a balancer cannot tie us to one server.
pub struct Connection {
    url: String,
    client: reqwest::Client,
    peer: Arc<Mutex<Peer>>,
}

/// The client connects again by itself if the server hangs up, and a balancer may then choose another server.
#[derive(Default)]
struct Peer {
    shown: Vec<Presented>,
    /// Once this is set, no connection is open or made whose certificate fails it.
    trusted: Option<Trusted>,
}

impl Peer {
    fn show(&mut self, presented: Presented) -> Result<(), rustls::Error> {
        let outcome = self.trusted.as_ref().map_or(Ok(()), |trusted| trusted.verify(&presented));
        self.shown.push(presented);
        outcome
    }

    fn require(&mut self, trusted: &Trusted) -> Result<(), rustls::Error> {
        if self.trusted.as_ref() != Some(trusted) {
            self.shown.iter().try_for_each(|presented| trusted.verify(presented))?;
            self.trusted = Some(trusted.clone());
        }
        Ok(())
    }
}

fn lock(peer: &Mutex<Peer>) -> MutexGuard<'_, Peer> {
    peer.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Connection {
    /// Nothing is sent before the first request.
    pub fn to(supervisor: &Supervisor) -> Result<Self, RequestFailure> {
        let peer = Arc::<Mutex<Peer>>::default();
        let recorder = peer.clone();
        let host = supervisor.endpoint.host.to_string();
        let client = tls::client(TIMEOUT, move |presented| lock(&recorder).show(presented))
            .and_then(|client| Ok(client.resolve_to_addrs(&host, &supervisor.addresses).build()?))
            .map_err(|error| RequestFailure::new(&error, false))?;
        Ok(Self { url: supervisor.endpoint.to_string(), client, peer })
    }

    pub async fn get(&self, path: &str, login: Login<'_>) -> Result<Reply, RequestFailure> {
        let outcome = self.exchange(path, login).await;
        outcome.map_err(|error| RequestFailure::new(&error, !lock(&self.peer).shown.is_empty()))
    }

    async fn exchange(&self, path: &str, login: Login<'_>) -> anyhow::Result<Reply> {
        let mut request = self.client.get(format!("{}{path}", self.url));
        if let Login::As { user, token, trusted } = login {
            lock(&self.peer).require(trusted)?;
            request = match &token.credential {
                Credential::Password(password) => request.basic_auth(user, Some(password.expose())),
                Credential::Bootstrap(token) => request.bearer_auth(token.expose()),
            };
        }
        let response = request.send().await?;
        let date = response.headers().get(header::DATE);
        let date = date.and_then(|date| httpdate::parse_http_date(date.to_str().ok()?).ok());
        let presented = lock(&self.peer).shown.last().cloned().context("it showed no certificate")?;
        let status = response.status();
        Ok(Reply { status, date, presented, body: tls::body(response, MAX_REPLY).await? })
    }
}
