//! A spec as people save and type it gives the same files as a clean one.

use std::collections::BTreeMap;

use serde_json::json;

use crate::node::{Node, SPEC};

fn outcome(node: &Node) -> BTreeMap<String, Vec<u8>> {
    node.apply();
    node.files().into_iter().filter(|(path, _)| path.contains("rancher/")).collect()
}

#[test]
fn respellings_change_nothing() {
    let clean = Node::case("two-vcenters");
    let (text, expected) = (clean.read(SPEC), outcome(&clean));
    let thumbprint = text.split('"').nth(1).unwrap();
    let with = |from: &str, to: &str| {
        assert!(text.contains(from), "{from}");
        text.replace(from, to)
    };
    for variant in [
        with("\n", "\r\n"),
        with("\n", "  \n\n"),
        format!("\u{feff}{text}"),
        format!("---\n{text}...\n"),
        format!("x-pem: &cis cis\n{}", with("profile: cis", "profile: *cis")),
        format!("x-zones: &zones {{region: k8s-region}}\n{}", with("{region: k8s-region,", "{<<: *zones,")),
        with("[DC01]", "DC01"),
        with(
            "[192.0.2.12, 192.0.2.13, 192.0.2.14, 192.0.2.15]",
            "192.0.2.12,192.0.2.13, 192.0.2.14, 192.0.2.15",
        ),
        with("true", "yes"),
        with("role: server", "role: Server"),
        with("endpoint: 192.0.2.254", "endpoint: https://192.0.2.254:9345/"),
        with("retention: 24", "retention: '24'"),
        with(thumbprint, &thumbprint.replace(':', "").to_lowercase()),
        with(thumbprint, &thumbprint.replace(':', " ")),
        with(thumbprint, &format!("sha256 Fingerprint={thumbprint}")),
        with("example-password-a", "{file: /unix}"),
        with("example-password-a", "{file: /windows}"),
    ] {
        let node = Node::case("two-vcenters");
        node.write("unix", "example-password-a\n");
        node.write("windows", "\u{feff}example-password-a\r\n");
        node.write(SPEC, &variant);
        assert!(outcome(&node) == expected, "{variant}");
    }
}

#[test]
fn text_stays_as_typed() {
    let node = Node::case("nutanix-green");
    for token in
        ["yes", "0644", "1e3", "1.30", "0x1F", "1_000", "12:30", "089", "12345678901234567890123", ".inf"]
    {
        node.amend(&format!("cluster:\n  token: {token}")).apply();
        assert!(node.read(crate::node::CONFIG).contains(&format!("token: \"{token}\"\n")), "{token}");
    }
}

#[test]
fn a_heading_with_nothing_under_it_keeps_the_earlier_value_and_null_unsets_it() {
    let node = Node::case("nutanix-green");
    for empty in [
        "rke2:\n  # cni: calico\nstart: auto",
        "rke2:",
        "rke2: {node-label}",
        "rke2:\n  node-label:\n",
        "rke2:\n  node-label+:\n  -\n",
    ] {
        node.amend(empty).apply();
        assert_eq!(node.config()["node-label"], json!(["example.com/generation=green"]), "{empty}");
    }
    for unset in ["rke2: null", "rke2: {node-label: ~}", "rke2: {node-label: []}"] {
        node.amend(unset).apply();
        assert_eq!(node.config()["node-label"], json!(null), "{unset}");
    }
    node.amend("registries:\n  mirrors:\n    docker.io:\n").apply();
    assert!(node.read("etc/rancher/rke2/registries.yaml").contains("docker.io"));
}

#[test]
fn files_merge_in_name_order() {
    let node = Node::case("nutanix-green");
    node.write("etc/rke2-init/conf.d/10-a.yaml", "rke2: {node-label+: a=1, tls-san: a.example.com}");
    node.write("etc/rke2-init/conf.d/20-b.yaml", "rke2: {node-label+: [b=2], tls-san: b.example.com}");
    node.write("etc/rke2-init/conf.d/30-c.yaml.bak", "not: read");
    node.apply();
    assert_eq!(node.config()["node-label"], json!(["example.com/generation=green", "a=1", "b=2"]));
    assert_eq!(node.config()["tls-san"], json!(["b.example.com", "kube-api.example.com"]));
}
