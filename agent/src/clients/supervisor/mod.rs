//! RKE2's supervisor, which listens on port 9345 of every server. No call here changes anything there.

mod config;
mod connection;
mod lookup;
mod reply;

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

pub use config::Config;
pub use connection::Connection;
use futures_util::future::join_all;
pub use lookup::{addresses, is_own};
pub use reply::{FailureKind, Reply, RequestFailure};
use rustls::pki_types::CertificateDer;

use crate::rke2::Token;
use crate::spec::{Endpoint, Host};
use crate::util::tls::Presented;

pub const TIMEOUT: Duration = Duration::from_secs(5);

/// Needs no credential.
pub const CA_BUNDLE: &str = "/cacerts";
// For the user `node`.
pub const READY: &str = "/v1-rke2/readyz";
pub const CONFIG: &str = "/v1-rke2/config";
/// A certificate, with its key, that may list Nodes.
pub const PROXY_IDENTITY: &str = "/v1-rke2/client-kube-proxy.crt";
/// A certificate, with its key, that may list HelmCharts.
pub const CONTROLLER_IDENTITY: &str = "/v1-rke2/client-rke2-controller.crt";
// For the user `server`.
/// On an external datastore it answers 400, before it looks at the token.
pub const MEMBERS: &str = "/db/info";
/// On an external datastore it checks the token, and then answers 400. On etcd it would send the CAs' keys.
pub const BOOTSTRAP: &str = "/v1-rke2/server-bootstrap";

#[derive(Clone)]
pub struct Supervisor {
    pub endpoint: Endpoint,
    pub addresses: Vec<SocketAddr>,
}

/// The certificates that a server's own must chain to.
#[derive(Clone, PartialEq)]
pub struct Trusted {
    pub roots: Vec<CertificateDer<'static>>,
    pub links: Vec<CertificateDer<'static>>,
}

impl Trusted {
    pub fn verify(&self, presented: &Presented) -> Result<(), rustls::Error> {
        presented.verify(&self.roots, &self.links)
    }
}

/// A token goes only to a server that is verified.
#[derive(Clone, Copy)]
pub enum Login<'a> {
    Anonymous,
    As { user: &'static str, token: &'a Token, trusted: &'a Trusted },
}

impl Supervisor {
    /// A name must be resolved into `addresses` before the first request.
    pub fn at(endpoint: Endpoint) -> Self {
        Self { endpoint, addresses: Vec::new() }
    }

    /// This server's own. Over loopback it lists etcd's members without a token.
    pub fn local() -> Self {
        Self::at(Host::Address(Ipv4Addr::LOCALHOST.into()).into())
    }

    /// One for each address of each endpoint that resolves.
    pub async fn at_every_address(endpoints: impl IntoIterator<Item = &Endpoint>) -> Vec<Self> {
        let resolve = async |endpoint: &Endpoint| {
            let found = addresses(endpoint).await.into_iter().flatten();
            Vec::from_iter(found.map(|address| Self { endpoint: endpoint.clone(), addresses: vec![address] }))
        };
        join_all(endpoints.into_iter().map(resolve)).await.concat()
    }

    /// One request, on a connection of its own.
    pub async fn get(&self, path: &str, login: Login<'_>) -> Result<Reply, RequestFailure> {
        Connection::to(self)?.get(path, login).await
    }
}
