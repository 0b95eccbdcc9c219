//! Where RKE2 does something that a spec's author would not expect.

use crate::node::{CONFIG, Node, documents, in_crate};

const ENVIRONMENT: &str = "etc/rancher/rke2/rke2-init.env";
const POD_SECURITY: &str = "etc/rancher/rke2/rke2-init-pod-security.yaml";

/// A server that joined under the first release.
fn old_server() -> Node {
    let node = Node::case("two-vcenters").with_tree(&in_crate("tests/state/1"));
    node.join();
    node
}

/// With a join address at which nothing listens.
fn doctor(node: &Node, amendment: &str) -> String {
    let nowhere = "cluster: {endpoint: '127.0.0.1:1', vip: {address: 127.0.0.1}, peers: ['127.0.0.2:2']}";
    node.amend(&format!("{nowhere}\n{amendment}")).run(&["doctor"]).out
}

#[test]
fn no_secret_reaches_a_key_that_rke2_publishes() {
    let node = Node::case("two-vcenters");
    node.amend("rke2: {etcd-s3-session-token: 'hush$token', etcd-s3-proxy: 'http://proxy.example.com:3128'}");
    assert!(!node.run(&["plan"]).all().contains("hush"));
    node.apply();
    assert!(!node.read(CONFIG).contains("hush"));
    assert!(node.read(ENVIRONMENT).ends_with("\nAWS_SESSION_TOKEN=\"hush\\$token\"\n"));
    for setting in [
        "etcd-s3-proxy: 'http://robot:hush@proxy.example.com'",
        "kube-apiserver-extra-env: 'HTTPS_PROXY=http://robot:hush@proxy.example.com'",
        "kube-apiserver-extra-env: 'KEY=example-secret-key'",
    ] {
        let refused =
            node.amend(&format!("rke2: {{{setting}}}")).run(&["apply"]).expect(2, "RKE2 publishes this key");
        assert!(!refused.all().contains("hush"));
    }
}

#[test]
fn selinux_is_used_by_a_new_node_that_has_the_policy() {
    let with_selinux = |node: Node| {
        node.write("sys/fs/selinux/enforce", "1");
        node.write("etc/selinux/config", "SELINUX=enforcing\n");
        node
    };
    let selinux = |node: &Node| {
        node.apply();
        node.config()["selinux"].as_bool()
    };
    let [new, started] = [Node::case("nutanix-green"), Node::case("nutanix-green")].map(with_selinux);
    assert_eq!(selinux(&new), None);
    [&new, &started].iter().for_each(|node| node.write("usr/share/selinux/packages/rke2.pp", ""));
    assert_eq!(selinux(&new), Some(true));
    assert_eq!(selinux(new.amend("rke2: {selinux: false}")), Some(false));

    started.join();
    started.amend("cluster: {endpoint: '127.0.0.1:1'}").run(&["apply", "--adopt"]).expect(0, "");
    assert_eq!(selinux(&started), None);
    assert!(started.run(&["doctor"]).out.contains("set `rke2.selinux: true`"));
}

#[test]
fn a_joined_node_keeps_its_choice_when_the_selinux_policy_comes_or_goes() {
    const POLICY: &str = "usr/share/selinux/packages/rke2.pp";
    for had_policy in [false, true] {
        let node = Node::case("nutanix-green");
        node.write("etc/rke2-init/conf.d/10.yaml", "cluster: {endpoint: '127.0.0.1:1'}");
        node.write("sys/fs/selinux/enforce", "1");
        node.write("etc/selinux/config", "SELINUX=enforcing\n");
        let switch = |is_on| if is_on { node.write(POLICY, "") } else { node.remove(POLICY) };
        switch(true);
        switch(had_policy);
        node.settle_in();
        switch(!had_policy);
        node.run(&["apply"]).expect(0, "Nothing to change");
        assert_eq!(node.config()["selinux"] == true, had_policy);
        let is_told = |node: &Node| node.run(&["doctor"]).out.contains("host.old-default");
        assert_eq!(is_told(&node), !had_policy);
        assert!(!is_told(node.amend("rke2: {selinux: true}")));
    }
}

#[test]
fn pod_security_keeps_the_exemptions_of_rke2s_cis_profile() {
    let exempt = |node: &Node| {
        node.apply();
        documents(&node.read(POD_SECURITY))[0]["plugins"][0]["configuration"]["exemptions"]["namespaces"]
            .to_string()
    };
    let node = Node::case("nutanix-green");
    assert_eq!(exempt(node.amend("pod-security: {warn: baseline}")), r#"["kube-system"]"#);
    node.write("etc/rancher/rke2/config.yaml.d/a.yaml", "profile: cis");
    assert_eq!(exempt(&node), r#"["kube-system","compliance-operator-system","tigera-operator"]"#);
    assert!(node.read(POD_SECURITY).contains("enforce: \"restricted\""));
    assert!(!exempt(&old_server()).contains("compliance"), "an upgrade would ask for a restart");
}

#[test]
fn doctor_names_the_image_that_a_mirror_lacks() {
    let node = Node::case("nutanix-green");
    assert!(!doctor(&node, "").contains("kube-vip/kube-vip"));
    let report = doctor(&node, "rke2: {system-default-registry: mirror.example.com}");
    assert!(report.contains("mirror.example.com/kube-vip/kube-vip:v"), "{report}");
}

#[test]
fn the_etcd_profile_needs_a_release_that_has_it() {
    let node = Node::case("nutanix-green");
    node.write("usr/local/bin/rke2", "rke2 version v1.32.5+rke2r1");
    node.apply();
    node.amend("rke2: {profile: etcd}").assert_refuses(3, "install RKE2 v1.32.6");
}

#[test]
fn a_taint_that_comes_after_the_join_is_said_to_have_no_effect() {
    let taint = "rke2: {node-taint: 'a=b:NoSchedule'}";
    assert!(!Node::case("nutanix-green").amend(taint).apply().err.contains("node.taints"));
    Node::joined("nutanix-green").amend(taint).run(&["apply"]).expect(0, "kubectl taint");
}

#[test]
fn an_endpoint_that_may_float_is_named_until_it_is_excluded_or_known() {
    let node = Node::case("single-vcenter");
    for (more, is_named) in [
        ("", true),
        ("exclude-cidr: 192.0.2.10/32", false),
        ("peers: [192.0.2.10]", false),
        ("node-cidr: 198.51.100.0/24", false),
    ] {
        let ran = node
            .amend(&format!("cluster: {{endpoint: 192.0.2.10, {more}}}"))
            .run(&["validate"])
            .expect(0, "");
        assert_eq!(ran.err.contains("spec.floating-endpoint"), is_named, "{more}");
    }
}
