//! `seal`, and what a clone notices.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::node::{Node, SPEC};

const ID: &str = "8c1f0e5a4b7d4c2e9f3a6b5d0e1c2f34";
const SECRET: &str = "example-secret";
const SITE: &str = "provider: none\ncluster: {first-server: cp-1, token: {file: /etc/rke2-init/token}}\n";
const NODE_FILE: &str = "etc/rke2-init/conf.d/50-node.yaml";
const SECRET_OBJECT: &str = "{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {a: example-secret}}";
const SHARED: [&str; 12] = [
    "var/lib/dbus/machine-id",
    "etc/ssh/ssh_host_ed25519_key",
    "etc/ssh/ssh_host_ed25519_key.pub",
    "var/lib/cloud/instances/build/user-data.txt",
    "var/lib/cloud/data/instance-id",
    "var/log/cloud-init-output.log",
    "var/lib/NetworkManager/internal-1-eth0.lease",
    "var/lib/NetworkManager/secret_key",
    "var/lib/dhcp/dhclient.eth0.leases",
    "var/lib/wicked/duid.xml",
    "var/lib/systemd/random-seed",
    "var/lib/rke2-init/paused",
];

/// Fit to be a template.
fn image() -> Node {
    let image = Node::blank();
    image.put("usr/local/bin/rke2", "#!/bin/sh\necho rke2 version v1.36.3+rke2r1\n");
    fs::set_permissions(image.path("usr/local/bin/rke2"), PermissionsExt::from_mode(0o755)).unwrap();
    image.put("usr/local/lib/systemd/system/rke2-server.service", "[Service]\n");
    image.put("var/lib/rancher/rke2/agent/images/core.tar.zst", "images");
    image.put("etc/ssh/sshd_config", "Port 22\n").put("var/lib/cloud/scripts/per-boot/a", "true\n");
    image.put("etc/machine-id", "").put(SPEC, SITE).run_on(1, "template");
    image
}

impl Node {
    /// Replaces the file, which may be read-only.
    fn put(&self, name: &str, text: &str) -> &Self {
        let _ = fs::remove_file(self.path(name));
        self.write(name, text);
        self
    }

    fn run_on(&self, machine: u8, host_name: &str) -> &Self {
        self.put("sys/class/dmi/id/product_uuid", &format!("5d0b6f0e-3c1a-4e8b-9a57-2f6c1d7e8a{machine:02}"));
        self.put("etc/hostname", host_name)
    }

    fn deliver(&self, spec: &str) -> &Self {
        self.put("etc/rke2-init/token", SECRET).put(NODE_FILE, spec)
    }

    /// What the command printed.
    #[track_caller]
    fn expect(&self, arguments: &str, code: i32) -> String {
        let printed = self.run(&arguments.split(' ').collect::<Vec<_>>()).expect(code, "").all();
        assert!(!printed.contains(SECRET), "{printed}");
        printed
    }

    /// Every file but the record that `seal` leaves.
    fn contents(&self) -> BTreeMap<String, Vec<u8>> {
        self.files().into_iter().filter(|(path, _)| !path.ends_with("template.json")).collect()
    }
}

#[test]
fn check_names_every_leftover_and_seal_removes_just_those() {
    let image = image();
    let clean = image.contents();
    for name in SHARED.into_iter().chain(["etc/machine-id"]) {
        image.put(name, ID);
    }
    image.link("var/lib/cloud/instance", "/var/lib/cloud/instances/build");
    image.link("etc/systemd/system/multi-user.target.wants/rke2-agent.service", "/lib/rke2-agent.service");
    let used = image.contents();

    let report = image.expect("seal --check", 1);
    assert_eq!(report.matches("[template.leftover]").count(), SHARED.len() + 3, "{report}");
    assert_eq!(image.contents(), used);

    image.expect("seal", 0);
    assert_eq!(image.contents(), clean);
    image.expect("seal --check", 0);
    assert!(!image.expect("seal", 0).contains("Removed"));
}

#[test]
fn a_clone_knows_the_version_of_rke2_until_the_program_is_replaced() {
    let image = image();
    image.expect("seal", 0);
    let program = image.path("usr/local/bin/rke2");
    let sealed_at = program.metadata().unwrap().modified().unwrap();
    let version_after_writing_at = |time| {
        image.write("usr/local/bin/rke2", "#!/bin/sh\necho rke2 version v1.36.4+rke2r1\n");
        fs::File::open(&program).unwrap().set_modified(time).unwrap();
        image.json("status")["rke2"]["installed"].clone()
    };
    assert_eq!(version_after_writing_at(sealed_at), "v1.36.3+rke2r1");
    assert_eq!(version_after_writing_at(std::time::UNIX_EPOCH), "v1.36.4+rke2r1");
}

#[test]
fn the_files_of_a_spec_that_was_applied_go_too() {
    let image = image();
    image.put("etc/NetworkManager/NetworkManager.conf", "");
    let clean = image.contents();
    let spec = "role: server\nrke2: {data-dir: /data, profile: cis}\nmanifests: {a: '# None yet.'}\n";
    image.run_on(1, "cp-1").deliver(spec).expect("apply", 0);
    for name in [NODE_FILE, "etc/rke2-init/token"] {
        image.remove(name);
    }
    image.run_on(1, "template").expect("seal --check", 1);
    image.expect("seal", 0);
    assert_eq!(image.contents(), clean);
}

#[test]
fn combustion_needs_the_machine_id_gone() {
    let image = image();
    image.put("usr/lib/dracut/modules.d/35combustion/combustion", "").expect("seal", 0);
    assert!(!image.path("etc/machine-id").exists());
}

#[test]
fn node_state_is_refused_and_nothing_changes() {
    let moved = |file| Some((file, "rke2: {data-dir: /data}\ndata-dir: /data\n"));
    for (state, setting) in [
        ("etc/rancher/node/password", None),
        ("var/lib/rancher/rke2/server/db/etcd/name", None),
        ("var/lib/rancher/rke2/server/token", None),
        ("var/lib/rancher/rke2/agent/client-kubelet.key", None),
        ("data/server/tls/client-admin.key", moved(NODE_FILE)),
        ("data/server/cred/passwd", moved("etc/rancher/rke2/config.yaml.d/a.yaml")),
    ] {
        let image = image();
        image.put(state, SECRET).put("etc/machine-id", ID);
        setting.map(|(file, text)| image.put(file, text));
        let before = image.contents();
        let folder = Path::new(state).parent().unwrap().parent().unwrap().to_str().unwrap();
        assert!(image.expect("seal", 3).contains(folder), "{state}");
        assert!(image.expect("seal --check", 1).contains("[template.node-state]"), "{state}");
        assert_eq!(image.contents(), before);
        assert!(!image.path("var/lib/rke2-init").exists());
    }
}

#[test]
fn check_fails_on_what_seal_must_not_remove() {
    let inline_manifest = format!("manifests:\n  a: |\n    {SECRET_OBJECT}\n");
    for (file, text, id) in [
        (NODE_FILE, "role: agent", "template.role"),
        (NODE_FILE, "\u{feff}role: agent\r\n", "template.role"),
        (NODE_FILE, "cluster: {agent-token: example-secret}", "template.secret"),
        (NODE_FILE, "vsphere: {vcenters: [{password: example-secret}]}", "template.secret"),
        (NODE_FILE, "proxy: {https: 'http://me:example-secret@proxy.example.com'}", "template.secret"),
        (NODE_FILE, "rke2: {etcd-s3-secret-key: example-secret}", "template.secret"),
        (
            NODE_FILE,
            "registries: {configs: {a.example.com: {auth: {password: example-secret}}}}",
            "template.secret",
        ),
        (NODE_FILE, &inline_manifest, "template.secret"),
        (NODE_FILE, "clutser: {token: example-secret}", "spec.key"),
        (NODE_FILE, "cluster: {token: example-secret", "spec.syntax"),
        ("etc/rke2-init/token", SECRET, "template.secret"),
        ("etc/rke2-init/vc-a", SECRET, "template.unknown-file"),
        ("etc/rke2-init/config.yaml.bak", "cluster: {token: example-secret}", "template.unknown-file"),
        ("etc/rancher/rke2/config.yaml", "cni: cilium", "template.rke2-config"),
        ("etc/rancher/rke2/config.yaml.d/a.yaml", "token: example-secret", "template.secret"),
        (
            "etc/rancher/rke2/registries.yaml",
            "configs: {a: {auth: {token: example-secret}}}",
            "template.secret",
        ),
        ("var/lib/rancher/rke2/server/manifests/site/a.yaml", SECRET_OBJECT, "template.secret"),
        ("etc/cloud/cloud-init.disabled", "", "template.cloud-init"),
    ] {
        let image = image();
        let before = image.put(file, text).contents();
        image.expect("seal", 0);
        assert_eq!(image.contents(), before);
        let report = image.expect("seal --check", 1);
        assert!(report.contains(&format!("error[{id}]")), "{text}: {report}");
    }
}

#[test]
fn a_secret_that_a_later_file_overrides_is_still_baked_in() {
    let image = image();
    image.put(SPEC, "cluster: {token: example-secret}").put(NODE_FILE, SITE);
    assert!(image.expect("seal --check", 1).contains("config.yaml: cluster.token"));
}

#[test]
fn check_needs_rke2_and_its_units() {
    for name in ["usr/local/bin/rke2", "usr/local/lib/systemd/system/rke2-server.service"] {
        let image = image();
        image.remove(name);
        assert!(image.expect("seal --check", 1).contains("[template.rke2]"));
    }
}

#[test]
fn check_passes_public_files_and_ignored_checks() {
    let image = image();
    image.put("etc/rke2-init/vc-a.pem", "-----BEGIN CERTIFICATE-----\nAA==\n-----END CERTIFICATE-----\n");
    image.put("etc/rke2-init/a.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: a}}");
    image
        .put("etc/cloud/cloud-init.disabled", "")
        .put(NODE_FILE, "ignore-checks: template.secret, template.cloud-init");
    image.expect("seal --check", 0);
}

#[test]
fn a_link_never_leads_seal_out_of_the_image() {
    let (image, outside) = (image(), Node::blank());
    let before = outside.put("var/lib/dhcp/dhclient.leases", "lease").contents();
    image.link("var/lib/dhcp", outside.path("var/lib/dhcp"));
    assert!(image.expect("seal", 1).contains("/var/lib/dhcp is a link"));
    assert_eq!(outside.contents(), before);
}

#[test]
fn a_clone_reports_the_templates_machine_id() {
    let image = image();
    image.put("etc/machine-id", ID).expect("seal", 0);
    image.run_on(2, "cp-1").deliver("role: server");
    assert!(image.put("etc/machine-id", ID).expect("apply", 0).contains("warning[template.machine-id]"));
    assert!(!image.put("etc/machine-id", &ID.replace('8', "9")).expect("apply", 0).contains("template."));
}

#[test]
fn a_sealed_vm_may_keep_its_name_and_the_id_that_kvm_gives_it() {
    let (image, id) = (image(), "5d0b6f0e3c1a4e8b9a572f6c1d7e8a01");
    image.run_on(1, "cp-1").put("etc/machine-id", id).expect("seal", 0);
    assert!(
        !image.put("etc/machine-id", id).deliver("role: server").expect("apply", 0).contains("template.")
    );
}

#[test]
fn a_clone_waits_for_a_name_of_its_own() {
    let image = image();
    image.expect("seal", 0);
    assert!(
        image.run_on(2, "template").deliver("role: server").expect("apply", 1).contains("template.host-name")
    );
    assert!(!image.path("etc/rancher").exists());
    image.deliver("role: server\nnode: {name: cp-1}").expect("apply", 0);
}

#[test]
fn an_iscsi_name_is_reset_as_the_distribution_needs_and_a_clone_that_has_it_is_told() {
    const FILE: &str = "etc/iscsi/initiatorname.iscsi";
    const NAME: &str = "InitiatorName=iqn.2004-10.com.example:01:aabb\n";
    let image = image();
    assert!(image.put(FILE, NAME).expect("seal --check", 1).contains("iSCSI initiator name"));
    image.expect("seal", 0);
    assert!(!image.path(FILE).exists());
    image.put(FILE, NAME).put("etc/debian_version", "12").expect("seal", 0);
    assert_eq!(image.read(FILE), "GenerateName=yes\n");
    image.expect("seal --check", 0);

    image.run_on(2, "cp-1").deliver("role: server");
    assert!(!image.expect("plan", 0).contains("iscsi"));
    assert!(image.put(FILE, NAME).expect("plan", 0).contains("[template.iscsi-name]"));
}

#[test]
fn a_cas_key_is_a_secret_and_no_node_state() {
    let image = image();
    image.put("var/lib/rancher/rke2/server/tls/etcd/peer-ca.key", "-----BEGIN EC PRIVATE KEY-----");
    let report = image.expect("seal --check", 1);
    assert!(report.contains("[template.secret]") && !report.contains("node-state"), "{report}");
}

#[test]
fn an_os_that_cannot_run_rke2_is_named_by_seal_by_doctor_and_at_the_first_start() {
    let image = image();
    image
        .put("lib/modules/6.9.0/modules.dep", "")
        .put("lib/modules/6.12.0/modules.builtin", "kernel/net/nf_conntrack.ko");
    image.put(
        "lib/modules/6.12.0/modules.dep",
        "kernel/fs/overlay.ko.xz:\nkernel/net/xt_mark.ko.xz:\nkernel/net/xt_commentary.ko:",
    );
    image.put("sys/fs/cgroup/memory/tasks", "");
    image.put("sys/block/sda/device/vendor", "VMware").put("sys/block/sda/device/model", "Virtual disk");
    let names_both = |report: String| {
        assert!(report.contains("need: br_netfilter, xt_comment, xt_conntrack\n"), "{report}");
        assert!(report.contains("cgroup v1"), "{report}");
        report
    };
    assert!(names_both(image.expect("seal --check", 1)).contains("no UUID is shown by sda"));
    image.run_on(2, "cp-1").deliver("role: server");
    names_both(image.expect("apply", 1));
    assert!(!image.path("etc/rancher").exists());

    image
        .deliver("role: server\nrke2: {kubelet-arg: fail-cgroupv1=false}\nignore-checks: host.modules")
        .apply();
    image.join();
    image.deliver("role: server").apply();
    names_both(image.expect("doctor", 1));
}
