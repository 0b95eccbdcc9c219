//! Chart values and manifests, and how their files are handed over.

use serde_json::{Value, json};

use super::{JOINS, chart_config, server};
use crate::node::{MANIFESTS, Node, SPEC};

const TEAM: &str = "# Ours\napiVersion: v1\nkind: Namespace\nmetadata: {name: team}\n";
const WITH_VIP: &str =
    "role: server\nprovider: none\ncluster: {token: made-up-token, vip: {address: 192.0.2.10}}\n";

fn kube_vip(name: &str) -> String {
    let labels = json!({"app.kubernetes.io/name": name});
    let container = json!({"image": "ghcr.io/kube-vip/kube-vip:v0.8.0", "env": [{"name": "address", "value": "192.0.2.10"}]});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
    let metadata = json!({"name": name, "namespace": "kube-system"});
    let spec = json!({"selector": {"matchLabels": labels}, "template": template});
    json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": metadata, "spec": spec}).to_string()
}

fn daemon_sets(node: &Node) -> Vec<Value> {
    let files = crate::node::tree(&node.path(MANIFESTS)).into_values();
    let objects = files.flat_map(|bytes| crate::node::documents(str::from_utf8(&bytes).unwrap()));
    objects.filter(|object| object["kind"] == "DaemonSet").collect()
}

#[test]
fn each_object_ends_in_one_file_of_ours_and_the_old_files_are_moved_whole() {
    let node = server(&format!("{JOINS}disable: [unwanted]\n"));
    node.add_manifest("Team_A.yml", TEAM.replace('\n', "\r\n"));
    node.add_manifest("sub/Team_A.yml", TEAM.replace("team", "other"));
    node.add_manifest(
        "mixed.yaml",
        TEAM.replace("team", "third") + &chart_config("rke2-canal", "mode: 0440\ntag: '1.30'\nk: n"),
    );
    let bundled = "apiVersion: helm.cattle.io/v1\nkind: HelmChart\nmetadata: {name: rke2-canal, namespace: kube-system}\n";
    let staying = [
        ("rke2-canal.yaml", bundled),
        ("skipped.yaml", TEAM),
        ("skipped.yaml.skip", ""),
        ("unwanted.yaml", TEAM),
        ("bad.yaml", "{"),
    ];
    staying.iter().for_each(|(name, text)| node.add_manifest(name, text));
    node.take_over()
        .expect(0, "skipped.yaml: RKE2 does not apply it")
        .expect(0, "bad.yaml: it holds no object");

    assert_eq!(
        node.foreign_manifests(),
        ["bad.yaml", "rke2-canal.yaml", "skipped.yaml", "skipped.yaml.skip", "unwanted.yaml"]
    );
    assert_eq!(node.chart_values("rke2-canal"), json!({"mode": 288, "tag": "1.30", "k": false}));
    assert_eq!(node.spec()["manifests"]["team-a"], TEAM);
    for (manifest, namespace) in [("team-a", "team"), ("team-a-2", "other"), ("mixed", "third")] {
        let objects = node.manifest(&format!("manifest-{manifest}"));
        assert_eq!(Vec::from_iter(objects.iter().map(|object| &object["metadata"]["name"])), [namespace]);
    }
}

#[test]
fn a_chart_config_that_charts_cannot_express_stays_a_manifest() {
    let node = server(JOINS);
    let with = |chart, field: &str| {
        chart_config(chart, "a: 1").replace("\"spec\":{", &format!("\"spec\":{{{field},"))
    };
    node.add_manifest("a.yaml", with("rke2-canal", r#""failurePolicy":"abort""#));
    node.add_manifest("b.yaml", with("rke2-coredns", r#""valuesSecrets":[{"name":"more","keys":["v"]}]"#));
    node.add_manifest("c.yaml", chart_config("rke2-metrics-server", "a: 1"));
    node.take_over();
    assert_eq!(node.manifest("chart-rke2-canal")[0]["spec"]["failurePolicy"], "abort");
    assert_eq!(node.manifest("manifest-b")[0]["spec"]["valuesSecrets"][0]["name"], "more");
    assert_eq!(node.manifest("manifest-c")[0]["spec"], json!({"valuesContent": "a: 1"}));
}

#[test]
fn with_a_provider_coredns_gains_tolerations_unless_its_config_must_stay_whole() {
    let config = chart_config("rke2-coredns", "a: 1");
    let with_secret =
        config.replace("\"spec\":{", r#""spec":{"valuesSecrets":[{"name":"more","keys":["v"]}],"#);
    let [plain, whole] = [&config, &with_secret].map(|text| {
        let node = server(&format!("{JOINS}cloud-provider-name: harvester\n"));
        node.add_manifest("dns.yaml", text);
        node.take_over();
        node
    });
    let values = plain.chart_values("rke2-coredns");
    assert!(values["a"] == 1 && values["tolerations"].is_array());
    assert_eq!(whole.manifest("manifest-dns"), crate::node::documents(&with_secret));
    assert!(!whole.path(&format!("{MANIFESTS}/rke2-init-chart-rke2-coredns.yaml")).exists());
}

#[test]
fn a_linked_manifest_stays_with_whatever_keeps_it() {
    let node = server(JOINS);
    node.write("srv/git/team.yaml", TEAM);
    node.add_manifest("plain.yaml", TEAM.replace("team", "other"));
    std::os::unix::fs::symlink(node.path("srv/git"), node.path(&format!("{MANIFESTS}/git"))).unwrap();
    node.take_over().expect(0, "through a link");
    assert_eq!(node.foreign_manifests(), ["git/team.yaml"]);
}

#[test]
fn an_imported_kube_vip_runs_once_and_unchanged() {
    let node = server("token: made-up-token\ntls-san: [192.0.2.10]\n");
    node.add_manifest("kubevip.json", kube_vip("kube-vip-ds"));
    let before = daemon_sets(&node);
    node.take_over();
    assert_eq!((daemon_sets(&node), node.foreign_manifests().len()), (before, 0));
    assert_eq!(node.config()["server"], "https://192.0.2.10:9345");

    node.amend("cluster: {endpoint: null, vip: {address: 192.0.2.10}}")
        .assert_refuses(2, "[node.second-vip]");
}

#[test]
fn a_vip_in_the_spec_takes_over_a_kube_vip_of_the_same_name_and_refuses_any_other() {
    let node = server(JOINS);
    node.write(SPEC, WITH_VIP);
    node.add_manifest("vip.yaml", kube_vip("kube-vip"));
    node.run(&["apply", "--adopt"]).expect(0, "");
    assert_eq!((daemon_sets(&node).len(), node.foreign_manifests().len()), (1, 0));

    for path in [format!("{MANIFESTS}/vip.yaml"), "var/lib/rancher/rke2/agent/pod-manifests/vip.yaml".into()]
    {
        let node = server(JOINS);
        node.write(SPEC, WITH_VIP);
        node.write(&path, kube_vip("kube-vip-ds"));
        node.refuses(
            &["apply", "--adopt"],
            3,
            &["[node.second-vip]", "kube-vip-ds", "`endpoint: 192.0.2.10` in place of `vip`"],
        );
        node.write(SPEC, WITH_VIP.replace("vip: {address: 192.0.2.10}", "endpoint: 192.0.2.10"));
        node.run(&["apply", "--adopt"]).expect(0, "");
        assert_eq!(node.read(&path), kube_vip("kube-vip-ds"));
    }
}

#[test]
fn a_written_spec_replaces_a_file_for_the_same_chart_and_names_what_it_lacks() {
    let node = server(&format!("{JOINS}debug: true\nnode-label: [a=1]\n"));
    node.add_manifest("old.yaml", TEAM.to_owned() + &chart_config("rke2-coredns", "a: {b: 1, c: 2}"));
    let spec = "role: server\nprovider: none\ncluster: {endpoint: kube.example.com, token: made-up-token}\n\
                rke2: {node-label: [b=2]}\ncharts: {rke2-coredns: {a: {b: 3}}}\n";
    node.write(SPEC, spec);
    let ran = node.run(&["apply", "--adopt"]).expect(0, "old.yaml.original");
    for text in [
        "the spec lacks: a.c\n",
        "Namespace team",
        "the spec lacks: debug\n",
        "other values than the spec for: node-label\n",
    ] {
        assert!(ran.err.contains(text), "{text}: {}", ran.err);
    }
    assert_eq!(node.foreign_manifests(), [""; 0]);
}
