//! What in etcd's membership keeps a new server out.

use super::request::JoiningServer;
use super::settings::Datastore;
use crate::clients::etcd::EtcdMember;
use crate::clients::kubernetes::Node;
use crate::finding::Finding;
use crate::finding::catalog::join::{ETCD, MEMBER};
use crate::util::joined;

pub fn obstacles(server: &JoiningServer, members: Option<&[EtcdMember]>, nodes: &[Node]) -> Vec<Finding> {
    let Some(members) = members else { return Vec::new() };
    if server.settings.datastore != Datastore::EtcdMember {
        return Vec::new();
    }
    let name = server.name.as_str();
    // This machine's own member, from a join that was cut short, is not a clash, and need not be added again.
    let is_own = |member: &EtcdMember| Some(&member.name) == server.own_member.as_ref();
    let clashes = |member: &&EtcdMember| member.node_name() == name && !is_own(member);
    let mut findings = Vec::from_iter(members.iter().find(clashes).map(|member| {
        MEMBER.found(
            format!("etcd has a member {} on another machine", member.name.escape_debug()),
            format!("if that machine is gone, run `kubectl delete node {name}`; or rename this one"),
        )
    }));
    let is_listed =
        |node: &Node| members.iter().any(|member| Some(member.name.as_str()) == node.member_name());
    let down = nodes.iter().filter(|node| node.member_is_down() && is_listed(node) && node.name() != name);
    let down = joined(down.map(Node::name), " ");
    if !down.is_empty() && !members.iter().any(is_own) {
        findings.push(ETCD.found(
            format!("etcd accepts no new member while one is down: {down}"),
            format!("start that server again or, if it is gone, run `rke2-init retire {down}` on another"),
        ));
    }
    findings
}
