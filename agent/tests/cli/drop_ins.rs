//! Changes to a joined node that come through RKE2's config.yaml.d, with no change in the spec.

use crate::changes::held;
use crate::node::Node;
use crate::stored_state::stored;

const DROP_IN: &str = "etc/rancher/rke2/config.yaml.d/50.yaml";

fn phase(node: &Node) -> String {
    node.json("status")["phase"].as_str().unwrap().to_owned()
}

#[test]
fn one_that_redefines_the_node_holds_rke2_whatever_the_spec() {
    let node = Node::joined("two-vcenters");
    for line in [
        "cluster-reset: true",
        "data-dir: /data",
        "node-name: cp-9",
        "with-node-id: yes",
        "server: https://other:9345",
    ] {
        node.write(DROP_IN, line);
        for spec in ["", "role: ["] {
            node.amend(spec).assert_refuses(3, "node.drop-in-clash");
            assert_eq!(phase(&node), "held", "{line}");
        }
    }
    node.write(DROP_IN, "{cluster-reset: false, node-name: cp-1, data-dir: /var/lib/rancher/rke2/}");
    assert_eq!(phase(node.amend("")), "refused");
}

#[test]
fn one_that_was_waived_or_is_older_than_the_upgrade_holds_nothing() {
    let (waived, upgraded) = (Node::joined("two-vcenters"), stored(1));
    for node in [&waived, &upgraded] {
        node.write(DROP_IN, "server: https://other:9345");
    }
    waived.amend("ignore-checks: node.drop-in-clash").apply();
    for node in [waived.amend(""), upgraded.amend("node: {ip: 192.0.2.11}")] {
        node.run(&["apply"]).expect(3, "node.drop-in-clash");
        assert_eq!(phase(node), "refused");
        node.write(DROP_IN, "server: https://third:9345");
        assert_eq!(phase(node), "held");
    }
}

#[test]
fn a_destructive_change_holds_rke2_until_it_is_confirmed() {
    for (before, after, cause) in [
        ("ingress-controller: traefik", "ingress-controller: none", "would remove traefik"),
        ("cni: [multus, canal]", "", "would remove multus"),
        ("", "disable+: rke2-coredns", "would remove rke2-coredns"),
        ("datastore-endpoint: https://a", "datastore-endpoint: https://b", "another host or database"),
    ] {
        let node = Node::case("nutanix-green");
        node.write(DROP_IN, before);
        node.settle_in();
        node.write(DROP_IN, after);
        // Neither a broken spec nor a harmless edit lets it through.
        for spec in ["role: [", "rke2: {debug: true}", ""] {
            node.amend(spec).assert_refuses(3, cause);
            assert_eq!(phase(&node), "held", "{spec}");
        }
        let id = held(&node, "config.yaml.d");
        assert_eq!(node.run(&["apply"]).err.matches("error[change.destructive]").count(), 1);
        node.run(&["apply", "--confirm", &id]).expect(0, "");
        node.run(&["apply"]).expect(0, "Nothing to change");
    }
}

#[test]
fn a_lost_setting_can_go_into_the_spec() {
    let node = Node::case("nutanix-green");
    node.write(DROP_IN, "cni: [multus, canal]");
    node.settle_in();
    node.remove(DROP_IN);
    held(&node, "would remove multus");
    node.amend("rke2: {cni: [multus, canal]}").apply();
}

#[test]
fn a_state_with_no_record_of_them_takes_todays_settings() {
    let node = stored(1);
    node.write(DROP_IN, "disable+: rke2-metrics-server");
    node.amend("role: [").run(&["apply"]).expect(2, "");
    node.write(DROP_IN, "disable+: [rke2-metrics-server, rke2-coredns]");
    let ran = node.run(&["apply"]).expect(3, "would remove rke2-coredns");
    assert!(!ran.err.contains("would remove rke2-metrics-server"), "{ran:?}");
}
