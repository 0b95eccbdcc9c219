//! A second cluster at the endpoint or a peer of a server that already runs.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use super::request::JoinRequest;
use super::survey::{self, ClusterIdentity};
use crate::clients::supervisor::Supervisor;
use crate::finding::Finding;
use crate::finding::catalog::join::OTHER_CLUSTER;
use crate::state::Creation;
use crate::util::distinct;

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Rival {
    pub address: SocketAddr,
    /// `None` unless it accepts our token.
    members: Option<usize>,
    own_members: Option<usize>,
}

impl Rival {
    fn compare(ours: &ClusterIdentity, theirs: &ClusterIdentity) -> Option<Self> {
        let shares_ca = theirs.authorities.iter().any(|authority| ours.authorities.contains(authority));
        let is_same = match (&ours.members, &theirs.members) {
            // Their IDs would repeat on a rebuilt server.
            (Some(ours), Some(theirs)) => {
                theirs.iter().any(|it| !it.name.is_empty() && ours.iter().any(|own| own.name == it.name))
            }
            _ => shares_ca,
        };
        let count = |view: &ClusterIdentity| view.members.as_ref().map(Vec::len);
        (!is_same).then(|| Self { address: theirs.address, members: count(theirs), own_members: count(ours) })
    }

    /// Whether it accepts our token and has more members. Only then may a cluster that nobody has joined give way.
    fn is_larger(&self) -> bool {
        self.members.zip(self.own_members).is_some_and(|(theirs, ours)| theirs > ours)
    }

    pub fn finding(&self) -> Finding {
        let message = match self.members {
            Some(count) => format!(
                "{} leads to another cluster, which accepts this server's token and has {count} etcd member(s)",
                self.address
            ),
            None => format!("{} leads to another cluster, which has another CA", self.address),
        };
        let fix = if self.is_larger() {
            "this server may have created a second cluster: if so, rebuild it without `cluster.first-server`"
        } else {
            "correct `cluster.endpoint` and `cluster.peers`; if that server created a second cluster, rebuild it"
        };
        OTHER_CLUSTER.found(message, fix)
    }
}

/// What becomes of a cluster that was alone so far, and has this many Nodes now.
pub fn after_looking(nodes: usize, rivals: &[Rival], vip: Option<IpAddr>) -> Creation {
    match rivals.iter().find(|rival| rival.is_larger()) {
        _ if nodes > 1 => Creation::Lasting,
        Some(rival) if rival.own_members == Some(1) => Creation::GaveWay { to: rival.address, vip },
        _ => Creation::Alone,
    }
}

/// Asks at every address of the endpoint, the VIP and the peers. `None` if this server's own supervisor does not answer.
pub async fn rivals(join: &JoinRequest) -> Option<Vec<Rival>> {
    let ours = survey::view(Supervisor::local(), (Ipv4Addr::LOCALHOST, 0).into(), &join.access).await?;
    let others = survey::others(join.places.iter().map(|(endpoint, _)| endpoint), &join.access).await;
    Some(distinct(others.iter().filter_map(|theirs| Rival::compare(&ours, theirs))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clients::etcd::EtcdMember;

    fn identity(ca: u8, members: Option<&str>) -> ClusterIdentity {
        let member = |name: &str| EtcdMember { name: name.into(), ..EtcdMember::default() };
        let members = members.map(|names| names.split(',').map(member).collect());
        ClusterIdentity {
            address: ([192, 0, 2, 1], 9345).into(),
            authorities: vec![vec![ca].into()],
            members,
        }
    }

    #[test]
    fn only_a_cluster_that_nobody_has_joined_gives_way_and_only_to_a_larger_one() {
        let rival =
            |members, own| Rival { address: ([192, 0, 2, 1], 9345).into(), members, own_members: Some(own) };
        assert_eq!(
            after_looking(1, &[rival(Some(2), 1)], None),
            Creation::GaveWay { to: ([192, 0, 2, 1], 9345).into(), vip: None }
        );
        assert_eq!(after_looking(2, &[rival(Some(3), 1)], None), Creation::Lasting);
        for rivals in [vec![], vec![rival(None, 1)], vec![rival(Some(1), 1)], vec![rival(Some(3), 2)]] {
            assert_eq!(after_looking(1, &rivals, None), Creation::Alone, "{rivals:?}");
        }
    }

    #[test]
    fn members_tell_clusters_apart_where_they_are_known_and_else_the_ca() {
        let ours = identity(1, Some("cp-1-new"));
        for (theirs, is_larger) in [
            (identity(1, Some("cp-1-new,cp-2-a")), None),
            (identity(1, None), None),
            // The middle of a rotation of the CA.
            (identity(2, Some("cp-1-new,cp-2-a")), None),
            (identity(2, None), Some(false)),
            (identity(2, Some("cp-2-a")), Some(false)),
            (identity(2, Some("cp-1-old,cp-2-a,cp-3-a")), Some(true)),
            (identity(1, Some("cp-2-a,cp-3-a")), Some(true)),
        ] {
            let rival = Rival::compare(&ours, &theirs);
            assert_eq!(rival.map(|rival| rival.is_larger()), is_larger, "{theirs:?}");
        }
    }
}
