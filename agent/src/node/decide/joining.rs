//! Whether the node creates a cluster or joins one, through whom, and with which token.

use std::net::{IpAddr, Ipv4Addr};

use super::ownership::Ownership;
use super::{Admission, Decision};
use crate::finding::Finding;
use crate::finding::catalog::join::{FOUNDING, PEERS};
use crate::finding::catalog::node::{NEW_CLUSTER, REFOUNDING, TOKEN};
use crate::node::gate::{self, JoinRequest, join_address};
use crate::node::host::selinux::Selinux;
use crate::node::observe::Observation;
use crate::node::render::PodNetwork;
use crate::rke2::{Token, key};
use crate::spec::{Endpoint, Host, NodeName, Spec};
use crate::state::{Cloud, Creation, Defaults, Progress, Route};

pub fn decide(
    spec: &Spec,
    observed: &Observation,
    ownership: &Ownership,
    (name, cloud, addresses): (NodeName, Cloud, Vec<IpAddr>),
    progress: &mut Progress,
) -> (Decision, Vec<Finding>) {
    let facts = &observed.facts;
    let mut found = Vec::new();
    let token = token(spec, observed, ownership, progress, &mut found);
    let own_ranges = spec.rke2.ranges(crate::rke2::Family::first(&addresses));

    let is_first = spec.is_first_server(&name);
    let targets = gate::targets(spec, &addresses, is_first);
    let responder = targets
        .iter()
        .map(ToString::to_string)
        .find(|target| Some(target) == progress.cluster_seen_at.as_ref());
    let could_create = is_first && !token.is_secure() && !progress.member;
    let may_create = could_create && responder.is_none();
    let join = JoinRequest::new(spec, facts, &name, &token, &own_ranges, targets, may_create);
    let route = observed.boot.route.as_ref().filter(|(id, _)| *id == join.id).map(|(_, route)| route);

    let alone = join.targets.is_empty();
    let has_backups = spec.cluster.restore.is_some() || facts.effective(spec).is_on(key!("etcd-s3"));
    let has_nobody_to_ask = alone && (!has_backups || progress.forced_creation);
    let (creates, via, admission) = match route {
        _ if ownership.joined => (false, None, Admission::Open),
        _ if may_create && (has_nobody_to_ask || facts.network.is_none()) => (true, None, Admission::Open),
        Some(Route::Create) if may_create => (true, None, Admission::Passed),
        Some(Route::Join { via, ranges, .. }) => {
            progress.ranges = if spec.is_server() { None } else { ranges.clone() };
            (false, join.targets.iter().find(|target| target.to_string() == *via).cloned(), Admission::Passed)
        }
        _ => {
            progress.ranges.take_if(|_| ownership.pins.is_none());
            (false, None, Admission::Gate)
        }
    };
    if could_create {
        found.extend(crate::spec::unfit_to_create(&facts.effective(spec)));
    }
    if !ownership.joined {
        progress.creation = match (creates, progress.forced_creation) {
            (false, _) => Creation::None,
            (true, false) => Creation::Alone,
            (true, true) => Creation::Lasting,
        };
    }
    if alone && !may_create && admission == Admission::Gate {
        found.push(nobody_to_join(spec, &name, progress));
    }
    let is_itself =
        |target: &Endpoint| target.host.address().is_some_and(|address| addresses.contains(&address));
    if may_create && !alone && join.targets.iter().all(is_itself) {
        let message =
            "the only join address is this node's own, so once rebuilt it would create a second cluster";
        found.push(PEERS.found(message, "list the other servers in `cluster.peers`"));
    }
    if let Some(responder) = responder
        && could_create
        && admission == Admission::Gate
    {
        let message = format!(
            "there has been a sign of a cluster at {responder}, so this node will not create a new one"
        );
        found.push(
            FOUNDING
                .found(message, "if that cluster is gone permanently, run `rke2-init apply --new-cluster`"),
        );
    }
    let pod_network = PodNetwork::of(spec, facts);
    if !ownership.joined && !progress.member && !observed.boot.started {
        let cluster_lacks_it = matches!(route, Some(Route::Join { pod_network: false, .. }));
        progress.pod_network =
            pod_network.is_some() && ownership.defaults(observed) >= Defaults::V2 && !cluster_lacks_it;
        progress.selinux = None;
    }
    let can_use_selinux =
        ownership.defaults(observed) >= Defaults::V2 && facts.host.selinux == Selinux::WithPolicy;
    let selinux = *progress.selinux.get_or_insert(can_use_selinux);
    let itself = || own_supervisor(&addresses);
    let server = (!creates).then(|| via.or_else(|| join_address(spec, &addresses)).unwrap_or_else(itself));
    // With a `server`, RKE2 would look for etcd there, and leave this server's SQLite database behind.
    let is_here = |server: &Endpoint| {
        is_itself(server) || *server == itself() || server.host.to_string() == name.as_str()
    };
    let uses_sqlite = ownership.joined
        && facts.effective(spec).uses_sqlite()
        && (facts.rke2_state.sqlite || server.as_ref().is_some_and(is_here));
    let server = if uses_sqlite { None } else { server };
    let networks =
        addresses.iter().filter_map(|address| Some(facts.network.as_ref()?.find(*address)?.net.trunc()));
    let decision = Decision {
        networks: networks.collect(),
        ranges: progress.ranges.clone().unwrap_or(own_ranges),
        name,
        addresses,
        server,
        token,
        cloud,
        defaults: ownership.defaults(observed),
        selinux,
        pod_network: if progress.pod_network { pod_network } else { None },
        admission,
        join,
    };
    (decision, found)
}

/// With a `server`, RKE2 can never create a cluster, so even a lone member is given one: itself.
pub fn own_supervisor(addresses: &[IpAddr]) -> Endpoint {
    Host::Address(addresses.first().copied().unwrap_or(Ipv4Addr::LOCALHOST.into())).into()
}

pub fn unfit_for_new_cluster(spec: &Spec, ownership: &Ownership, decision: &Decision) -> Option<Finding> {
    let (message, fix) = if ownership.joined {
        ("RKE2's data here belongs to a cluster", "stop RKE2 and move its data directory aside first")
    } else if !spec.is_first_server(&decision.name) {
        ("this node is not the first server", "name it in `cluster.first-server`")
    } else if decision.token.is_secure() {
        ("a secure (K10) token names a cluster that exists", "use a plain password as the token")
    } else {
        return None;
    };
    Some(NEW_CLUSTER.found(message, fix))
}

fn nobody_to_join(spec: &Spec, name: &NodeName, progress: &Progress) -> Finding {
    let (message, fix) = match &spec.cluster.first_server {
        Some(first) if !progress.member => (
            format!(
                "this node is {name}, only {first} may create the cluster, and there is no endpoint to join"
            ),
            "correct `cluster.first-server` or the host name, or set `cluster.endpoint`",
        ),
        _ => (
            "this node has been a member, its data is gone, and there is no endpoint to join".into(),
            "restore the data or set `cluster.endpoint`; `rke2-init apply --new-cluster` lets it create a new cluster",
        ),
    };
    REFOUNDING.found(message, fix)
}

/// The spec's token, unless RKE2 has been rotated away from it: a server could then not decrypt its own data.
fn token(
    spec: &Spec,
    observed: &Observation,
    ownership: &Ownership,
    progress: &mut Progress,
    found: &mut Vec<Finding>,
) -> Token {
    let salt = &observed.salt;
    let given = spec.token().cloned().unwrap_or_else(<Token as crate::spec::Decode>::blank);
    let (Some(used), true) = (&observed.facts.rke2_state.token, ownership.joined && spec.is_server()) else {
        if !progress.member {
            progress.tokens = [salt.of_token(&given)].into();
        }
        return given;
    };
    if progress.tokens.is_empty() {
        progress.tokens.insert(salt.of_token(&given));
    }
    progress.tokens.insert(salt.of_token(used));
    if given.digest() == used.digest()
        || progress.proven_token == Some(salt.of_token(&given)) && !progress.is_stale(salt, &given, used)
    {
        given
    } else if progress.is_stale(salt, &given, used) {
        let message = "is not the cluster's token any more, so the one in RKE2's data directory is used";
        found.push(TOKEN.found(message, "put the rotated token in every server's spec").at("cluster.token"));
        used.clone()
    } else {
        let message =
            "is new to this server, which cannot start with it unless the cluster was rotated to it";
        found.push(
            TOKEN
                .found(message, "run `rke2 token rotate` before RKE2 restarts, or put it back")
                .at("cluster.token"),
        );
        given
    }
}
