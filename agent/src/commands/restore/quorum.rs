//! What the other servers run: the old cluster, which forbids a restore, or the restored one, which they may rejoin.

use std::net::IpAddr;

use futures_util::future::join_all;

use super::refuse;
use super::server::Server;
use crate::clients::etcd::{self, EtcdMember};
use crate::clients::supervisor::{self, Supervisor};
use crate::commands::runner::Attempt;
use crate::finding::Finding;
use crate::finding::catalog::restore::{OTHER_CA, QUORUM};
use crate::node::gate::{self, ClusterIdentity};
use crate::rke2::paths;
use crate::state::restore::RestoreGoal;
use crate::util::{distinct, joined, tls};

#[derive(Debug)]
struct Voter {
    name: String,
    is_own: bool,
    is_up: bool,
}

pub async fn check(server: &Server<'_>, goal: &RestoreGoal) -> anyhow::Result<()> {
    if *goal == RestoreGoal::Rejoin || !server.root.is_live() {
        return Ok(());
    }
    let clusters = join_all(memberships(server).await.into_iter().map(voters)).await;
    clusters.iter().find_map(|voters| obstacle(voters, goal)).map_or(Ok(()), refuse)
}

fn obstacle(voters: &[Voter], goal: &RestoreGoal) -> Option<Finding> {
    let others =
        Vec::from_iter(voters.iter().filter(|voter| voter.is_up && !voter.is_own).map(|voter| &voter.name));
    let quorum = voters.len() / 2 + 1;
    let is_whole = !others.is_empty() && voters.iter().filter(|voter| voter.is_up).count() >= quorum;
    let names = joined(&others, ", ");
    if *goal == RestoreGoal::KeepData && is_whole {
        let fix = "remove a lost server with `rke2-init retire`; to go ahead even so, first run `rke2-init restore --rejoin` there";
        return Some(QUORUM.found(format!("the cluster has not lost its quorum: etcd runs on {names}"), fix));
    }
    (others.len() >= quorum).then(|| {
        let fix = "run `rke2-init restore --rejoin` there first, or turn those machines off; stopping RKE2's unit leaves etcd running";
        QUORUM.found(format!("the old cluster still has a quorum, on {names}"), fix)
    })
}

/// Each list of members that anybody gives. With none, the spec's peers stand for the members.
async fn memberships(server: &Server<'_>) -> Vec<Vec<(String, IpAddr)>> {
    let (cluster, tls_folder) = (&server.spec.cluster, &server.in_data_dir(paths::SERVER_TLS));
    let addresses = async |endpoints: &[_]| {
        let found = Supervisor::at_every_address(endpoints).await.into_iter().flat_map(|it| it.addresses);
        distinct(server.pins.addresses.first().copied().into_iter().chain(found.map(|address| address.ip())))
    };
    let everywhere = addresses(&cluster.supervisors()).await;
    let (from_etcd, from_supervisors) = tokio::join!(
        join_all(everywhere.iter().map(|address| etcd::members(server.root, tls_folder, *address))),
        join_all(server.tokens().map(|token| gate::survey(&server.spec, token))),
    );
    let from_supervisors = from_supervisors.into_iter().flatten().filter_map(|view| view.members);
    let voting = |members: Vec<EtcdMember>| {
        let voters = members.iter().filter(|member| !member.is_learner);
        Vec::from_iter(voters.filter_map(|member| Some((member.node_name().to_owned(), member.address()?))))
    };
    let lists = distinct(from_etcd.into_iter().flatten().chain(from_supervisors).map(voting));
    if !lists.is_empty() {
        return lists;
    }
    let mut peers = addresses(&cluster.peers).await;
    // A fresh VM's own address says nothing about the old cluster.
    peers.drain(..usize::from(server.is_fresh).min(peers.len()));
    vec![peers.into_iter().map(|address| (address.to_string(), address)).collect()]
}

async fn voters(members: Vec<(String, IpAddr)>) -> Vec<Voter> {
    let look = async |(name, address): (String, IpAddr)| Voter {
        name: name.escape_debug().to_string(),
        is_own: supervisor::is_own(&(address, 0).into()),
        is_up: etcd::is_listening(address).await,
    };
    join_all(members.into_iter().map(look)).await
}

/// The restored cluster has this server's CA, accepts the spec's token, and does not list this server's member.
pub async fn restored_cluster(server: &Server<'_>) -> anyhow::Result<Attempt> {
    let own_member = &server.evaluation.observed.facts.rke2_state.etcd_name;
    let own_ca = server.root.read(server.in_data_dir(paths::SERVER_TLS).join("server-ca.crt"))?;
    let own_ca = own_ca.and_then(|pem| tls::certificates(&pem));
    let why_not = |view: &ClusterIdentity| match &view.members {
        None => Some(format!("{} is not ready, or rejects the token", view.address)),
        Some(members) if members.iter().any(|member| Some(&member.name) == own_member.as_ref()) => {
            Some(format!("{} is still the old cluster", view.address))
        }
        Some(_) if server.spec.ignores_id(OTHER_CA.id) => None,
        Some(_) => {
            own_ca.as_ref().filter(|own| !own.iter().any(|it| view.authorities.contains(it))).map(|_| {
                format!(
                    "{} has another CA; if that is right, add `{}` to `ignore-checks`",
                    view.address, OTHER_CA.id
                )
            })
        }
    };
    let views = join_all(server.spec.token().map(|token| gate::survey(&server.spec, token))).await;
    let reasons = Vec::from_iter(views.iter().flatten().map(why_not));
    Ok(match reasons.iter().any(Option::is_none) {
        true => Attempt::Done(()),
        false if reasons.is_empty() => {
            Attempt::Waiting("no other server answers; restore one of them".into())
        }
        false => Attempt::unless(reasons.into_iter().flatten()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_restore_is_refused_while_it_would_leave_a_second_cluster_running() {
        // This server comes first. `U` is up.
        for (members, snapshot, keep_data) in [
            ("U", false, false),
            ("UU", false, true),
            ("-U", false, false),
            ("UUU", true, true),
            ("-UU", true, true),
            ("UU-", false, true),
            ("U--", false, false),
            ("UUU--", false, true),
            ("-UUU-", true, true),
        ] {
            let voter = |(at, state): (usize, char)| Voter {
                name: format!("cp-{at}"),
                is_own: at == 0,
                is_up: state == 'U',
            };
            let voters = Vec::from_iter(members.chars().enumerate().map(voter));
            let refusals = [RestoreGoal::Snapshot("latest".into()), RestoreGoal::KeepData]
                .map(|goal| obstacle(&voters, &goal).is_some());
            assert_eq!(refusals, [snapshot, keep_data], "{members}");
        }
    }
}
