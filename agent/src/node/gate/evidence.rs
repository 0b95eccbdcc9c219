//! What the network says about a cluster, at an address where no supervisor answers.

use std::io::ErrorKind;
use std::net::{IpAddr, SocketAddr};

use futures_util::future::join_all;

use super::request::{AddressKind, JoinRequest};
use crate::clients::supervisor::{self, FailureKind, Login, Supervisor};
use crate::rke2::{API_PORT, ETCD_CLIENT_PORT, ETCD_PEER_PORT};
use crate::spec::{Endpoint, Host};
use crate::util::tcp::knock;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Evidence {
    /// Forbids creating a cluster.
    Sign(String),
    /// A peer is up, and runs nothing of a cluster.
    PeerRefuses,
    /// The endpoint is up, and has no server behind it.
    EndpointRefuses,
    /// Nothing holds the endpoint or the VIP. That is usual on day one, and a dead switch port looks the same.
    Vacant(IpAddr),
    /// A server may be there.
    TimesOut(IpAddr),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum PortState {
    Accepted,
    Refused,
    NoHost,
    TimedOut,
}

/// One address, as seen on each port that a cluster uses.
#[derive(Debug)]
pub struct Sighting {
    place: AddressKind,
    address: IpAddr,
    /// The supervisor's port first.
    port_states: Vec<(u16, PortState)>,
    answers_arp: bool,
    shows_api_certificate: bool,
}

/// Every address of `target`, but this host's own.
pub async fn look(join: &JoinRequest, target: &Endpoint) -> Vec<Sighting> {
    let place =
        join.places.iter().find(|(at, _)| at == target).map_or(AddressKind::Peer, |(_, place)| *place);
    let addresses = supervisor::addresses(target).await.unwrap_or_default();
    let others = addresses.into_iter().filter(|address| !supervisor::is_own(address));
    join_all(
        others.map(|at| look_at(join, if Some(at.ip()) == join.vip { AddressKind::Vip } else { place }, at)),
    )
    .await
}

async fn look_at(join: &JoinRequest, place: AddressKind, supervisor: SocketAddr) -> Sighting {
    let address = supervisor.ip();
    let mut ports = vec![supervisor.port(), API_PORT];
    // An external etcd may well run on the same machines.
    if !join.has_external_datastore() {
        ports.extend([ETCD_CLIENT_PORT, ETCD_PEER_PORT]);
    }
    let port_states =
        join_all(ports.into_iter().map(|port| async move { (port, try_port((address, port).into()).await) }));
    let api = async { place == AddressKind::Endpoint && shows_certificate(address).await };
    let (port_states, shows_api_certificate) = tokio::join!(port_states, api);
    let neighbours = std::fs::read_to_string("/proc/net/arp").unwrap_or_default();
    Sighting {
        place,
        address,
        port_states,
        answers_arp: is_resolved(&neighbours, address),
        shows_api_certificate,
    }
}

async fn try_port(address: SocketAddr) -> PortState {
    match tokio::time::timeout(supervisor::TIMEOUT, knock(address)).await {
        Ok(Ok(())) => PortState::Accepted,
        Ok(Err(error)) if error.kind() == ErrorKind::ConnectionRefused => PortState::Refused,
        Ok(Err(_)) => PortState::NoHost,
        Err(_) => PortState::TimedOut,
    }
}

async fn shows_certificate(address: IpAddr) -> bool {
    let endpoint = Endpoint { host: Host::Address(address), port: API_PORT };
    let reply = Supervisor::at(endpoint).get("/livez", Login::Anonymous).await;
    reply.err().is_none_or(|failure| failure.kind == FailureKind::BrokeOff)
}

/// Whether the kernel's ARP table has a complete entry.
fn is_resolved(table: &str, address: IpAddr) -> bool {
    let address = address.to_string();
    table.lines().any(
        |line| matches!(Vec::from_iter(line.split_whitespace())[..], [at, _, "0x2", ..] if at == address),
    )
}

impl Sighting {
    /// `hangs` says that the request to its supervisor ran into the time limit.
    pub fn weigh(&self, hangs: bool) -> Evidence {
        let address = self.address;
        let has = |wanted| self.port_states.iter().any(|(_, state)| *state == wanted);
        // Nobody balances etcd's peer port, so only a server accepts there.
        let is_a_servers = |port| self.place != AddressKind::Endpoint || port == ETCD_PEER_PORT;
        let open = self
            .port_states
            .iter()
            .find(|(port, state)| *state == PortState::Accepted && is_a_servers(*port));
        if let Some((port, _)) = open {
            return Evidence::Sign(format!("{address} accepts connections on port {port}"));
        }
        match (self.place, self.port_states.first().map(|(_, state)| *state)) {
            (AddressKind::Vip, _) if has(PortState::Refused) || self.answers_arp => {
                Evidence::Sign(format!("another machine holds the VIP {address}"))
            }
            (AddressKind::Vip, _) if has(PortState::TimedOut) => Evidence::TimesOut(address),
            (AddressKind::Peer, _) if has(PortState::TimedOut) || has(PortState::NoHost) => {
                Evidence::TimesOut(address)
            }
            (AddressKind::Peer, _) => Evidence::PeerRefuses,
            (AddressKind::Endpoint, _) if self.shows_api_certificate => {
                Evidence::Sign(format!("an API server answers at {address}"))
            }
            (AddressKind::Endpoint, Some(PortState::Accepted)) if hangs => Evidence::TimesOut(address),
            (AddressKind::Endpoint, Some(PortState::Accepted | PortState::Refused)) => {
                Evidence::EndpointRefuses
            }
            (AddressKind::Endpoint | AddressKind::Vip, _) => Evidence::Vacant(address),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ADDRESS: IpAddr = IpAddr::V4(std::net::Ipv4Addr::new(192, 0, 2, 1));

    /// One letter for each of 9345, 6443, 2379 and 2380.
    fn sighting(place: AddressKind, letters: &str) -> Sighting {
        let state = |letter| match letter {
            'A' => PortState::Accepted,
            'R' => PortState::Refused,
            'N' => PortState::NoHost,
            _ => PortState::TimedOut,
        };
        let port_states = [9345, 6443, 2379, 2380].into_iter().zip(letters.chars().map(state)).collect();
        Sighting { place, address: ADDRESS, port_states, answers_arp: false, shows_api_certificate: false }
    }

    #[test]
    fn any_open_port_of_a_peer_and_any_answer_from_the_vip_is_a_sign() {
        let signs = [
            sighting(AddressKind::Peer, "ARRR"),
            sighting(AddressKind::Peer, "TARR"),
            sighting(AddressKind::Peer, "RRAR"),
            sighting(AddressKind::Peer, "RRRA"),
            sighting(AddressKind::Vip, "RRRR"),
            sighting(AddressKind::Endpoint, "RRAA"),
            Sighting { answers_arp: true, ..sighting(AddressKind::Vip, "TTTT") },
            Sighting { shows_api_certificate: true, ..sighting(AddressKind::Endpoint, "TARR") },
        ];
        for sighting in signs {
            assert!(matches!(sighting.weigh(false), Evidence::Sign(_)), "{sighting:?}");
        }
    }

    #[test]
    fn refusals_are_good_evidence_and_time_outs_weak() {
        for (place, letters, hangs, expected) in [
            (AddressKind::Peer, "RRRR", false, Evidence::PeerRefuses),
            (AddressKind::Peer, "RRTT", false, Evidence::TimesOut(ADDRESS)),
            (AddressKind::Peer, "NNNN", false, Evidence::TimesOut(ADDRESS)),
            (AddressKind::Vip, "NNNN", false, Evidence::Vacant(ADDRESS)),
            (AddressKind::Vip, "TTTT", true, Evidence::TimesOut(ADDRESS)),
            (AddressKind::Endpoint, "AATT", false, Evidence::EndpointRefuses),
            (AddressKind::Endpoint, "AARR", true, Evidence::TimesOut(ADDRESS)),
            (AddressKind::Endpoint, "TTTT", true, Evidence::Vacant(ADDRESS)),
        ] {
            assert_eq!(sighting(place, letters).weigh(hangs), expected, "{place:?} {letters}");
        }
    }

    #[test]
    fn only_a_complete_arp_entry_counts() {
        let table = "IP address  HW type  Flags  HW address  Mask  Device\n\
            192.0.2.1  0x1  0x0  00:00:00:00:00:00  *  eth0\n192.0.2.10  0x1  0x2  02:00:00:00:00:01  *  eth0\n";
        assert!(!is_resolved(table, ADDRESS));
        assert!(is_resolved(table, [192, 0, 2, 10].into()));
    }
}
