//! Each fault is reported under its own id, since scripts and `ignore-checks` depend on that.

use regex::Regex;

use crate::node::{MANIFESTS, Node, SPEC, in_crate, tree};

/// Unit tests, these tests and the lab's.
fn test_code() -> String {
    let mut code = String::new();
    for (folder, extension) in [("src", ".rs"), ("tests/cli", ".rs"), ("../tests", ".py")] {
        for (file, bytes) in tree(&in_crate(folder)) {
            if !file.ends_with(extension) || file.starts_with("standins/") {
                continue;
            }
            let text = str::from_utf8(&bytes).unwrap();
            code += match text.split_once("#[cfg(test)]\nmod tests {") {
                Some((_, tests)) => tests,
                None if folder != "src" || text.contains("#[test]") => text,
                None => "",
            };
        }
    }
    code
}

#[test]
fn every_check_is_named_by_a_test() {
    // A waiver, and a line that expects a pass, raise nothing.
    let waivers = Regex::new(r#"ignore[-_]checks\W+\[[^\]]*\]|.*"pass".*"#).unwrap();
    let code = waivers.replace_all(&test_code(), "").into_owned();
    let page = std::fs::read_to_string(in_crate("../docs/checks.md")).unwrap();
    let ids: Vec<_> =
        page.lines().filter_map(|row| Some(row.strip_prefix("| `")?.split_once('`')?.0)).collect();
    assert!(ids.len() > 200, "only {} ids were found", ids.len());
    let is_named = |id: &&str| {
        code.contains(&format!("\"{id}\""))
            || [format!("[{id}]"), format!(" {id}\"")].iter().any(|form| code.contains(form))
    };
    assert_eq!(Vec::from_iter(ids.into_iter().filter(|id| !is_named(id))), [""; 0]);
}

/// The command must report this id now, and must not have done so before the fault.
#[track_caller]
fn assert_raises(node: &Node, command: &str, id: &str, fault: impl FnOnce()) {
    let label = format!("[{id}]");
    assert!(!node.run(&[command]).all().contains(&label), "{id} is raised without its fault");
    fault();
    let said = node.run(&[command]).all();
    assert!(said.contains(&label), "{id} is not in:\n{said}");
}

#[test]
fn faults_of_the_spec() {
    let secure_token = format!("cluster: {{token: 'K10{}::server:made-up'}}", "ab".repeat(32));
    for (id, fault) in [
        ("spec.file", "cluster: {token: {file: /missing}}"),
        ("spec.file-unchecked", "registries: {configs: {a.example.com: {tls: {ca_file: /ca.pem}}}}"),
        ("spec.required", "vsphere: {cluster-id: null}"),
        ("spec.value", "cluster: {found-window: soon}"),
        ("spec.owned-key", "rke2: {server: 'https://a.example.com:9345'}"),
        ("spec.exposed-secret", "files: {/etc/a: {content: example-password-a, mode: '0644'}}"),
        ("spec.join", "cluster: {endpoint: null, vip: null, first-server: null}"),
        ("spec.join-port", "cluster: {endpoint: 'a.example.com:6443'}"),
        ("spec.peers", "cluster: {peers: []}"),
        ("spec.token", "cluster: {token: abcdef.0123456789abcdef}"),
        ("spec.secure-token", &secure_token),
        ("spec.address", "node: {ip: [192.0.2.5, 192.0.2.6]}"),
        ("spec.overlap", "rke2: {cluster-cidr: 192.0.0.0/16}"),
        ("spec.label", "rke2: {node-label: 'a=b c'}"),
        ("spec.server-taint", "rke2: {node-taint: 'team=a:NoExecute'}"),
        ("spec.unused", "provider: none"),
        ("spec.own-secret", "charts: {rancher-vsphere-csi: {vCenter: {configSecret: {name: mine}}}}"),
        ("spec.vsphere", "vsphere: {vcenters: []}"),
        ("spec.no-vsphere", "vsphere: null"),
        ("spec.cluster-id", "vsphere: {cluster-id: k8s}"),
        ("spec.cloud-controller", "provider: external"),
        ("spec.manifest", "charts: {My_App: {a: b}}"),
        ("spec.chart-secret", "charts: {app: {password: example-password-a}}"),
        ("spec.registries", "registries: {configs: {a.example.com: {auth: {username: a}}}}"),
    ] {
        let node = Node::case("two-vcenters");
        assert_raises(&node, "validate", id, || _ = node.amend(fault));
    }
    let node = Node::case("nutanix-green");
    assert_raises(&node, "validate", "spec.missing", || node.remove(SPEC));
}

#[test]
fn faults_of_the_user_data() {
    let node = Node::case("nutanix-green");
    let writes = "#cloud-config\nwrite_files: [{path: /etc/rke2-init/conf.d/a.yaml}]\n";
    for (code, label, text) in [
        (2, "[spec.user-data]", "#cloud-config\nhostname: a\n".to_owned()),
        (0, "[spec.user-data-risk]", format!("{writes}runcmd: [mount -a]\n")),
    ] {
        node.write("user-data", text);
        node.run(&["validate", "--user-data", "/user-data"]).expect(code, label);
    }
}

fn coredns_config() -> &'static str {
    "{apiVersion: helm.cattle.io/v1, kind: HelmChartConfig, metadata: {name: rke2-coredns, namespace: kube-system}}"
}

#[test]
fn the_tolerations_can_be_left_to_a_manifest() {
    let (node, id) = (Node::case("single-vcenter"), "spec.tolerations");
    let own = format!("manifests: {{dns: '{}'}}", coredns_config());
    node.amend(&own).assert_refuses(2, "[spec.tolerations]");
    node.amend(&format!("{own}\nignore-checks: [{id}]")).apply();
    assert!(!node.path(&format!("{MANIFESTS}/rke2-init-chart-rke2-coredns.yaml")).exists());
}

#[test]
fn faults_of_the_host() {
    let manifest = format!("{MANIFESTS}/dns.yaml");
    let faults: [(&str, &[(&str, &str)]); 7] = [
        ("host.modules", &[("lib/modules/6.1.0/modules.dep", "kernel/fs/overlay.ko:")]),
        ("host.cgroups", &[("usr/local/bin/rke2", "v1.35.1+rke2r1"), ("sys/fs/cgroup/memory/tasks", "")]),
        ("host.reboot", &[("run/systemd/shutdown/scheduled", "MODE=reboot")]),
        (
            "host.fapolicyd",
            &[
                ("etc/fapolicyd/rules.d/a.rules", ""),
                ("etc/rke2-init/conf.d/a.yaml", "rke2: {data-dir: '/a,b'}"),
            ],
        ),
        ("node.drop-in-clash", &[("etc/rancher/rke2/config.yaml.d/a.yaml", "node-name: other")]),
        ("node.chart-clash", &[(&manifest, coredns_config())]),
        ("node.paused", &[("var/lib/rke2-init/paused", "")]),
    ];
    for (id, files) in faults {
        let node = Node::case("single-vcenter");
        assert_raises(&node, "plan", id, || files.iter().for_each(|(path, text)| node.write(path, text)));
    }
}

#[test]
fn faults_of_a_host_that_is_not_a_vmware_vm() {
    let own_uuid = "node: {vm-uuid: 0b7e6d52-91c4-4f3a-8a15-6c2d9e47f801}";
    let node = Node::case("single-vcenter");
    assert_raises(&node, "plan", "host.identity", || _ = node.amend(own_uuid));
    assert_raises(node.amend(""), "plan", "host.vmware", || node.remove("sys"));
    assert_raises(&node, "plan", "host.mixed", || _ = node.amend(own_uuid));
    let agent = "role: agent\nprovider: vsphere\ncluster: {endpoint: kube.example.com, token: made-up}";
    assert_raises(&node, "plan", "host.mixed-unknown", || node.write(SPEC, agent));
}

#[test]
fn faults_of_an_edit_to_a_joined_node() {
    for (id, fault) in [
        ("node.csi-removal", "vsphere: {csi: {enabled: false}}"),
        ("change.destructive", "rke2: {disable: rke2-metrics-server}"),
        ("node.taints", "rke2: {node-taint: 'CriticalAddonsOnly=true:NoExecute'}"),
    ] {
        let node = Node::joined("single-vcenter");
        assert_raises(&node, "plan", id, || _ = node.amend(fault));
    }
}

#[test]
fn a_file_of_kernel_parameters_that_overrides_ours() {
    let node = Node::case("nutanix-green");
    node.amend("host: {sysctl: {vm.swappiness: 1}}").apply();
    assert_raises(&node, "plan", "host.sysctl", || node.write("etc/sysctl.d/99-a.conf", "vm.swappiness=60"));
}

#[test]
fn user_data_that_is_only_a_path() {
    let node = Node::blank();
    node.write("var/lib/cloud/instance/user-data.txt", "/tmp/user-data");
    assert!(
        node.json("status")["findings"].as_array().unwrap().iter().any(|it| it["id"] == "node.user-data")
    );
}
