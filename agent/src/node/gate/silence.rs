//! How long the network must show no cluster before the first server creates one.

use std::net::IpAddr;
use std::time::Duration;

use tokio::time::Instant;

use super::evidence::Evidence;
use crate::finding::Finding;
use crate::finding::catalog::join::FOUNDING;
use crate::util::{distinct, joined};

/// With the default window, 200 s: more than spanning tree holds a switch port back, or a VM takes to reboot.
const TIME_OUT_FACTOR: u32 = 25;
/// A peer that comes back from a reboot refuses connections until its RKE2 listens.
const REBOOT_FACTOR: u32 = 5;
/// The factors stretch no window beyond this.
const LONGEST: Duration = Duration::from_mins(5);

/// An unbroken run of rounds without a sign of a cluster.
#[derive(Clone, Copy)]
pub struct Silence {
    since: Instant,
    /// Since when no address has timed out.
    refused_since: Option<Instant>,
}

impl Silence {
    pub fn new(since: Instant) -> Self {
        Self { since, refused_since: Some(since) }
    }

    /// Adds the round that `began` then. The result says what to wait for, or nothing if the wait is over.
    pub fn add(&mut self, began: Instant, evidence: &[Evidence], window: Duration) -> Option<Finding> {
        let stretched = |factor| window.saturating_mul(factor).min(LONGEST).max(window);
        let doubts = doubts(evidence);
        self.refused_since = if doubts.is_empty() { self.refused_since.or(Some(began)) } else { None };
        let short = if self.refused_since == Some(self.since) { window } else { stretched(REBOOT_FACTOR) };
        let long = stretched(TIME_OUT_FACTOR);
        // Only a round that began after the window had passed can close it.
        if began - self.since >= long || self.refused_since.is_some_and(|since| began - since >= short) {
            return None;
        }
        let pause = "if there is a cluster already, run `rke2-init pause` now";
        Some(if doubts.is_empty() {
            let short = humantime::format_duration(short);
            FOUNDING.found(format!("no cluster answers; creating one if that holds for {short}"), pause)
        } else {
            FOUNDING.found(
                format!(
                    "no cluster answers, but a switch port that is not forwarding yet or a reboot could hide one at {}; \
                     creating one if that holds for {}",
                    joined(doubts, ", "),
                    humantime::format_duration(long)
                ),
                format!("to shorten the wait, start the servers in `cluster.peers`; {pause}"),
            )
        })
    }
}

/// The addresses that could hide a cluster. A peer that refuses proves that this host's network works.
fn doubts(evidence: &[Evidence]) -> Vec<IpAddr> {
    let network_works = evidence.contains(&Evidence::PeerRefuses);
    distinct(evidence.iter().filter_map(|evidence| match evidence {
        Evidence::TimesOut(address) => Some(*address),
        Evidence::Vacant(address) if !network_works => Some(*address),
        _ => None,
    }))
}

#[cfg(test)]
mod tests {
    use super::Evidence::*;
    use super::*;

    const ADDRESS: IpAddr = IpAddr::V4(std::net::Ipv4Addr::new(192, 0, 2, 1));

    /// The second at which a cluster is created, with one round a second.
    fn created_at(window: u64, evidence: impl Fn(u64) -> Vec<Evidence>) -> Option<u64> {
        let start = Instant::now();
        let mut silence = Silence::new(start);
        let seconds = Duration::from_secs;
        (0..1000).find(|at| silence.add(start + seconds(*at), &evidence(*at), seconds(window)).is_none())
    }

    #[test]
    fn refusals_keep_the_short_window() {
        assert_eq!(created_at(8, |_| vec![Vacant(ADDRESS), PeerRefuses, PeerRefuses]), Some(8));
        assert_eq!(created_at(8, |_| vec![EndpointRefuses]), Some(8));
        assert_eq!(created_at(8, |_| vec![]), Some(8));
    }

    #[test]
    fn time_outs_take_long_but_not_for_ever() {
        assert_eq!(created_at(8, |_| vec![PeerRefuses, TimesOut(ADDRESS)]), Some(200));
        assert_eq!(created_at(8, |_| vec![Vacant(ADDRESS)]), Some(200));
        assert_eq!(created_at(60, |_| vec![TimesOut(ADDRESS)]), Some(300));
        assert_eq!(created_at(600, |_| vec![TimesOut(ADDRESS)]), Some(600));
    }

    #[test]
    fn a_peer_that_has_just_booted_gets_time_to_start_rke2() {
        let booted = |at| vec![if at < 30 { TimesOut(ADDRESS) } else { PeerRefuses }];
        assert_eq!(created_at(8, booted), Some(70));
    }
}
