//! The one meaning of "healthy": every component that this node runs answers, and the cluster hears from it.
//!
//! RKE2's READY alone is not enough. It comes with a dead kubelet, and the Node then stays Ready for 50 seconds.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::{Duration, SystemTime};

use anyhow::{Context, ensure};
use futures_util::future::join_all;

use super::KubeletApi;
use crate::clients::kubernetes::Lease;
use crate::clients::systemd::Unit;
use crate::finding::Finding;
use crate::finding::catalog::node::HEALTH;
use crate::rke2::keys::Key;
use crate::rke2::{API_PORT, Role, Settings, key};
use crate::state::Pins;
use crate::util::root::Root;
use crate::util::tls;

const TIMEOUT: Duration = Duration::from_secs(5);
/// A kubelet renews its Lease every 10 seconds.
const LEASE_DURATION: Duration = Duration::from_secs(40);
const SECURE: (&str, [&str; 2]) = ("https", ["secure-port", "bind-address"]);

/// Why an RKE2 that has sent READY is not healthy.
#[derive(Default)]
pub struct Symptoms {
    /// The components on this machine that do not answer.
    pub local: Vec<Finding>,
    /// The Lease is not fresh, or the API server cannot be asked.
    pub lease: Option<Finding>,
}

impl Symptoms {
    pub fn into_findings(self) -> Vec<Finding> {
        self.local.into_iter().chain(self.lease).collect()
    }
}

#[derive(Debug, PartialEq)]
struct Component {
    name: &'static str,
    arguments: &'static Key,
    url: String,
}

pub async fn check(root: &Root, pins: &Pins, settings: &Settings, unit: &Unit) -> Symptoms {
    let lease = async { stale_lease(&KubeletApi::new(root, pins).await, pins, settings, unit).await };
    let (local, lease) = tokio::join!(failing_components(pins, settings), lease);
    Symptoms { local, lease }
}

pub async fn failing_components(pins: &Pins, settings: &Settings) -> Vec<Finding> {
    let components = if has_kubelet(pins, settings) { components(pins.role, settings) } else { Vec::new() };
    join_all(components.iter().map(probe)).await.into_iter().flatten().collect()
}

/// For a server that is not ready. RKE2 waits for its API server, and does not log why that is down.
pub async fn failing_api_server(settings: &Settings) -> Option<Finding> {
    if settings.is_on(key!("disable-apiserver")) {
        return None;
    }
    probe(&component(settings, ("API server", key!("kube-apiserver-arg")), SECURE, API_PORT)?).await
}

pub async fn stale_lease(api: &KubeletApi, pins: &Pins, settings: &Settings, unit: &Unit) -> Option<Finding> {
    if !has_kubelet(pins, settings) {
        return None;
    }
    let error = lease(api, pins, unit).await.err()?;
    Some(
        HEALTH
            .found(format!("the Node's Lease is not renewed: {error:#}"), "wait, or run `rke2-init doctor`"),
    )
}

fn has_kubelet(pins: &Pins, settings: &Settings) -> bool {
    pins.role == Role::Agent || !settings.is_on(key!("disable-agent"))
}

/// Where a component listens follows its own arguments, so that a moved port is never taken for a failure.
fn component(
    settings: &Settings,
    (name, arguments): (&'static str, &'static Key),
    (scheme, [port_flag, address_flag]): (&str, [&str; 2]),
    default: u16,
) -> Option<Component> {
    let port = settings.argument(arguments, port_flag).and_then(|port| port.parse().ok()).unwrap_or(default);
    let given = settings.argument(arguments, address_flag).and_then(|address| address.parse().ok());
    let address = given.filter(|address: &IpAddr| !address.is_unspecified());
    let at = SocketAddr::new(address.unwrap_or(Ipv4Addr::LOCALHOST.into()), port);
    (port != 0).then(|| Component { name, arguments, url: format!("{scheme}://{at}/healthz") })
}

fn components(role: Role, settings: &Settings) -> Vec<Component> {
    let plain = ("http", ["healthz-port", "healthz-bind-address"]);
    let mut all = vec![component(settings, ("kubelet", key!("kubelet-arg")), plain, 10248)];
    for (name, arguments, switch, port) in [
        ("scheduler", key!("kube-scheduler-arg"), key!("disable-scheduler"), 10259),
        (
            "controller manager",
            key!("kube-controller-manager-arg"),
            key!("disable-controller-manager"),
            10257,
        ),
    ] {
        if role == Role::Server && !settings.is_on(switch) {
            all.push(component(settings, (name, arguments), SECURE, port));
        }
    }
    all.into_iter().flatten().collect()
}

async fn probe(Component { name, arguments, url }: &Component) -> Option<Finding> {
    let answer = async {
        // Their certificates may be self-signed, and nothing is sent but the path.
        let status = tls::client(TIMEOUT, |_| Ok(()))?.build()?.get(url).send().await?.status();
        // One that only wants a login is alive.
        ensure!(!status.is_server_error(), "HTTP {}", status.as_u16());
        Ok(())
    };
    let error: anyhow::Error = answer.await.err()?;
    let message = format!("the {name} is not healthy at {url}: {}", error.root_cause());
    Some(HEALTH.found(message, format!("check `rke2.{arguments}`, and the {name}'s log")))
}

async fn lease(api: &KubeletApi, pins: &Pins, unit: &Unit) -> anyhow::Result<()> {
    let lease: Lease =
        api.get(&Lease::path_of_node(pins.name.as_str())).await?.context("there is none yet")?;
    // The kubelet stamps it by this machine's clock.
    let renewed = lease.renewed().context("it has no time")?;
    let age = SystemTime::now().duration_since(renewed).unwrap_or_default();
    ensure!(age <= unit.age(), "its last renewal was before RKE2 started");
    ensure!(age <= LEASE_DURATION, "its last renewal is over {LEASE_DURATION:?} old");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rke2::ConfigFile;

    fn urls(role: Role, config: &str) -> Vec<String> {
        let settings = Settings::default().overlaid([&ConfigFile::parse("".into(), config)]);
        components(role, &settings)
            .into_iter()
            .map(|component| component.url.replace("/healthz", ""))
            .collect()
    }

    #[test]
    fn only_the_components_that_the_node_runs_are_asked_where_they_listen() {
        assert_eq!(urls(Role::Agent, ""), ["http://127.0.0.1:10248"]);
        assert_eq!(urls(Role::Server, "").len(), 3);
        let moved = "kubelet-arg: [healthz-port=0]\ndisable-scheduler: true\n\
                     kube-controller-manager-arg: [--secure-port=1, 'bind-address=fd00::1']";
        assert_eq!(urls(Role::Server, moved), ["https://[fd00::1]:1"]);
    }
}
