use super::*;
use crate::clients::ceph::rook::{Daemons, MONITOR, OSD, OSD_ID};
use crate::clients::ceph::{CephCommand, CephStatus};
use crate::clients::kubernetes::Deployment;
use crate::commands::retire::facts::CephFacts;

const MIGRATE: &[&str] = &["--migrate-ceph"];

fn daemon(labels: Value, node: &str) -> Deployment {
    decode(json!({
        "metadata": {"name": "daemon", "labels": labels},
        "spec": {"template": {"spec": {"nodeSelector": {"kubernetes.io/hostname": node}}}},
    }))
}

fn status(state: &str) -> CephStatus {
    decode(json!({
        "fsid": "ours",
        "health": {"checks": {}},
        "quorum_names": ["a", "b", "c"],
        "monmap": {"num_mons": 3},
        "pgmap": {"pgs_by_state": [{"state_name": state, "count": 8}]},
    }))
}

/// Both old nodes have an OSD, and the first a monitor too. The second's CRUSH host is not named after it.
fn with_ceph() -> ClusterFacts {
    let nodes = ["old-1.lab", "old-2.lab", "new-1", "new-2", "new-3"];
    let hosts = ["old-1-lab", "renamed", "new-1", "new-2", "new-3"].map(|host| (host, 100));
    let (crush, usage) = room::layout(&hosts, 1, "host");
    let osds = (0..).zip(nodes).map(|(id, node)| daemon(json!({"app": OSD, OSD_ID: format!("{id}")}), node));
    let monitors = ["old-1.lab", "new-1", "new-2"].map(|node| daemon(json!({"app": MONITOR}), node));
    let ceph = CephFacts {
        cluster: decode(json!({"metadata": {"name": "rook-ceph"}, "spec": {"mon": {"count": 3}}})),
        command: CephCommand::default(),
        daemons: Daemons(osds.chain(monitors).collect()),
        status: status("active+clean"),
        crush,
        usage,
    };
    ClusterFacts {
        cephs: vec![ceph],
        operators: vec![decode(json!({"spec": {"replicas": 1}}))],
        ..facts(nodes.map(worker).into_iter().chain([server("new-server")]))
    }
}

#[track_caller]
fn assert_refused(change: impl FnOnce(&mut ClusterFacts), id: &str, reason: &str) {
    let mut facts = with_ceph();
    change(&mut facts);
    let refused = refusals(&facts, MIGRATE);
    assert!(matches!(&refused[..], [only] if only.contains(reason)), "{refused:?}");
    assert_eq!(ids(&facts, MIGRATE), [id]);
}

#[test]
fn osds_go_before_any_drain_and_a_monitor_before_its_node() {
    let expected = [
        "Cordon old-1.lab, old-2.lab",
        "Mark osd.0 out and wait for the data to move",
        "Mark osd.1 out and wait for the data to move",
        "Confirm that it is safe to destroy osd.0, osd.1",
        "Scale Rook's operator down",
        "Delete the deployments of osd.0, osd.1",
        "Scale Rook's operator back up",
        "Purge osd.0, osd.1",
        "Remove old-1-lab, renamed from the CRUSH map",
        "Drain old-1.lab",
        "Wait for Ceph's monitors to be in full quorum without old-1.lab",
        "Delete the Node old-1.lab",
        "Drain old-2.lab",
        "Delete the Node old-2.lab",
    ];
    assert_eq!(steps(&with_ceph(), MIGRATE), expected);
    let together = steps(&with_ceph(), &["--migrate-ceph", "--osds-at-once=2"]);
    assert_eq!(together[1], "Mark osd.0, osd.1 out and wait for the data to move");
}

#[test]
fn a_resumed_run_finds_osds_whose_deployments_are_gone_and_puts_up_with_its_own_recovery() {
    let mut facts = with_ceph();
    begin(&mut facts);
    facts.cephs[0].daemons.0.drain(..2);
    facts.cephs[0].status = status("active+remapped+backfilling");
    let steps = steps(&facts, MIGRATE);
    assert_eq!(steps[2..4], ["Confirm that it is safe to destroy osd.0, osd.1", "Purge osd.0, osd.1"]);
}

#[test]
fn a_cordon_that_someone_else_set_does_not_excuse_an_unhealthy_ceph() {
    let change = |facts: &mut ClusterFacts| {
        facts.fleet.leaving.values_mut().for_each(|node| node.spec.unschedulable = true);
        facts.cephs[0].status = status("active+degraded");
    };
    assert_refused(change, "ceph.health", "8 placement groups are active+degraded");
}

#[test]
fn osds_that_cannot_be_removed_cleanly_are_refused() {
    let on_claim = daemon(json!({"app": OSD, OSD_ID: "0", "ceph.rook.io/pvc": "set1-0"}), "old-1.lab");
    assert_refused(|facts| facts.cephs[0].daemons.0[0] = on_claim, "ceph.osds", "storageClassDeviceSet");
    let elsewhere = daemon(json!({"app": OSD, OSD_ID: "0"}), "new-1");
    assert_refused(|facts| facts.cephs[0].daemons.0[0] = elsewhere, "ceph.osds", "share a CRUSH host");
    assert_refused(
        |facts| facts.cephs[0].cluster.spec.storage.schedule_always = true,
        "ceph.osds",
        "set the OSDs up again",
    );
}

#[test]
fn a_monitor_that_rook_could_not_replace_is_refused() {
    let second = daemon(json!({"app": MONITOR}), "old-1.lab");
    assert_refused(|facts| facts.cephs[0].daemons.0[6] = second, "ceph.monitors", "holds 2 of 3 monitors");
    let cordon = |facts: &mut ClusterFacts| {
        facts.fleet.staying[..2].iter_mut().for_each(|node| node.spec.unschedulable = true)
    };
    assert_refused(cordon, "ceph.monitors", "3 monitors need a node each, and 2 would be left");
    assert_refused(|facts| facts.operators[0].spec.replicas = 0, "ceph.monitors", "operator is not running");
    for check in [json!({"disabled": true}), json!({"timeout": "0"}), json!({"timeout": "0s"})] {
        let spec = decode(json!({"healthCheck": {"daemonHealth": {"mon": check}}}));
        assert_refused(|facts| facts.cephs[0].cluster.spec = spec, "ceph.monitors", "failover is turned off");
    }
}

#[test]
fn a_command_that_reaches_another_ceph_is_refused() {
    let cluster = decode(json!({"status": {"ceph": {"fsid": "theirs"}}}));
    assert_refused(|facts| facts.cephs[0].cluster = cluster, "ceph.command", "reaches the cluster ours");
}

#[test]
fn data_that_would_not_fit_is_refused() {
    assert_refused(|facts| facts.cephs[0].usage.nearfull_ratio = 0.001, "ceph.room", "nearly full");
}
