//! Good input for each target, from the project's own samples where it has them.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::state::{HEADER, MANIFEST_PREFIX};
use crate::util::{sha256_hex, yaml};

/// One input holds several files: each starts with this and its path, on a line of its own.
pub const FILE_MARK: &str = "\n==> ";
const SPEC: &str = "etc/rke2-init/config.yaml";

type Samples = Vec<Vec<u8>>;

fn all<T: Into<Vec<u8>>>(texts: impl IntoIterator<Item = T>) -> Samples {
    texts.into_iter().map(Into::into).collect()
}

fn in_tests(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(path)
}

fn read(path: &str) -> String {
    std::fs::read_to_string(in_tests(path)).unwrap()
}

fn file(path: &str, text: &str) -> String {
    format!("{FILE_MARK}{path}\n{text}")
}

/// Each file below a folder of `agent/tests`, with its path from there.
fn files(folder: &str) -> Vec<(String, String)> {
    let mut found = Vec::new();
    for entry in std::fs::read_dir(in_tests(folder)).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        let path = format!("{folder}/{name}");
        if entry.path().is_dir() {
            found.extend(files(&path).into_iter().map(|(inner, text)| (format!("{name}/{inner}"), text)));
        } else {
            found.push((name, read(&path)));
        }
    }
    found.sort();
    found
}

pub fn packed(folder: &str) -> String {
    files(folder).iter().map(|(path, text)| file(path, text)).collect()
}

fn cases() -> impl Iterator<Item = String> {
    files("cases")
        .into_iter()
        .filter_map(|(path, _)| Some(path.strip_suffix(&format!("/node/{SPEC}"))?.into()))
}

pub fn specs() -> Samples {
    all(cases().map(|case| read(&format!("cases/{case}/node/{SPEC}"))))
}

pub fn merged_specs() -> Samples {
    let drop_in = "x-a: &a [v=2]\nrke2: {node-label+: [a=b], kubelet-arg: *a}\nproxy: null\n";
    let drop_in = file("etc/rke2-init/conf.d/a.yaml", drop_in);
    all(cases().map(|case| packed(&format!("cases/{case}/node")) + &drop_in))
}

pub fn user_data() -> Samples {
    let examples = ["first-server", "joining-server", "worker", "control-host"];
    let [first, joining, worker, host] = examples.map(|name| read(&format!("../../cloud-init/{name}.yaml")));
    let mime = format!(
        "Content-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: text/cloud-config\n\
         Merge-Type: list(append)\n\n{worker}\n--b--\n"
    );
    let jinja = format!("## template: jinja\n{}", worker.replace("worker-1", "{{ v1.local_hostname }}"));
    let content = BASE64_STANDARD.encode("role: agent\n");
    let encoded = format!(
        "#cloud-config\nwrite_files: [{{path: /{SPEC}, encoding: b64, content: {content}}}]\n\
         runcmd: [[hostnamectl, set-hostname, a], 'mount /dev/sdb /var/lib/rancher']\n"
    );
    let mut samples = all([first, joining, worker, host, mime, jinja, encoded]);
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut packer, &samples[2]).unwrap();
    samples.push(packer.finish().unwrap());
    samples
}

/// Each section of the specs that a layer may hold.
pub fn layers() -> Samples {
    let specs = specs().into_iter().flat_map(|spec| yaml::to_json_documents(&spec).unwrap());
    let sections = specs.flat_map(|spec| {
        let keys = ["registries", "proxy", "files", "host", "charts", "manifests", "pod-security"];
        keys.map(|key| Some(yaml::emit(&json!({key: spec.get(key)?})).unwrap()))
    });
    all(sections
        .flatten()
        .chain(["x-a: &a [v=2]\nrke2: {kubelet-arg+: *a, etcd-snapshot-retention: 9}\n".into()]))
}

/// What each case renders for RKE2, as if somebody else had written it.
pub fn set_ups() -> Samples {
    let unit = "[Service]\nEnvironment=\"HTTPS_PROXY=http://proxy.example.com:3128\" RKE2_DEBUG=true\n\
                ExecStart=\nExecStart=/usr/bin/rke2 server --node-label a=b $EXTRA\n";
    let by_hand = ["single-vcenter", "two-vcenters", "cilium", "air-gap"].map(|case| {
        let rendered = files(&format!("cases/{case}/expected")).into_iter();
        let rendered = rendered.filter(|(path, _)| path.contains("rancher/rke2"));
        let text: String = rendered.map(|(path, text)| file(&path, &text)).collect();
        text.replace(HEADER, "").replace(MANIFEST_PREFIX, "my-")
    });
    let small = file("etc/rancher/rke2/config.yaml", "server: https://kube.example.com:9345\ntoken: a\n")
        + &file("etc/rancher/rke2/config.yaml.d/a.yaml", "tls-san+: [a.example.com]\ncni: [multus, canal]\n")
        + &file("etc/systemd/system/rke2-server.service.d/a.conf", unit);
    all(by_hand.into_iter().chain([small]))
}

pub fn states() -> Samples {
    let stored = ["state/1", "state/1-rolled-back", "state/2"].into_iter().flat_map(files);
    let stored = stored.filter(|(path, _)| !path.contains("generations"));
    let version = json!({"text": "a", "settings": "b"});
    let manifest = json!({
        "current": version, "on-disk": "a", "before-edits": [version], "past": [], "last-edit": "live", "is-skipped": true,
    });
    let others = [
        ("layers", json!({"a": {"revision": "1", "text": "rke2: {debug: true}", "is-unknown": false}})),
        (
            "manifests",
            json!({"is-alone": false, "manifests": {"rke2-init-kube-vip": manifest}, "findings": []}),
        ),
        (
            "restore",
            json!({"goal": "rejoin", "step": "stop", "began": 1, "on-fresh-vm": false, "is-unattended": false}),
        ),
        ("template", json!({"host-name": "a", "machine-ids": [{"digest": "a", "owner": null}]})),
        ("vcenter-check", json!({"result": "passed", "at": "2026-01-02T03:04:05Z"})),
    ];
    let others = others.map(|(name, data)| (format!("var/lib/rke2-init/{name}.json"), data.to_string()));
    all(stored.chain(others).map(|(path, text)| file(&path, &text)))
}

pub fn annotations() -> Samples {
    let finding = crate::finding::catalog::spec::KEY.found("wrong", "correct it").at("rke2.cni");
    let layer = json!({"name": "a", "revision": "2", "ancestors": ["1"], "selector": "node-role.kubernetes.io/etcd=true"});
    let task = json!({"apply": {"restarts": true, "confirm": "ab", "skips-tries": false}});
    let answer = json!({
        "ping": "1", "version": "0.2.0", "phase": "ready", "certificates-expire": 1_900_000_000, "problem": finding,
        "layers": {"a": "1"}, "plan": {"revision": "2", "live": ["charts"], "findings": [finding]},
        "turn": {"id": "3", "task": task, "outcome": {"failed": finding}},
    });
    let record = json!({
        "format": 1, "layers": {"a": layer}, "turns": {"cp-1": {"id": "3", "after": null, "task": task}},
        "rollout": {"id": "4", "subject": {"layer": layer}, "has-snapshot": true},
    });
    let arguments = json!(["server", "--server", "https://[2001:db8::1]:9345"]);
    all([answer.to_string(), record.to_string(), arguments.to_string(), "v1.35.1+rke2r1".into()])
}

pub fn snapshots() -> Samples {
    all([format!("\x07/bootstrap/000000000000\x10\x01 /bootstrap/{}\x10\x02", &sha256_hex(b"sample")[..12])])
}

pub fn logs() -> Samples {
    let no_answer = "level=info msg=\"Failed to test etcd connection: context deadline exceeded\"\n";
    all([
        "starting\nlevel=error msg=\"Shutdown request received: \\\"a \\\\\\\"b\\\\\\\"\\\"\"\nended\nretrying\nstarting".into(),
        "starting\nlevel=info msg=\"Connected to etcd\"\nready\nlevel=error msg=\"Kubelet exited: killed\"".into(),
        "starting\npanic: nil map\nlevel=fatal msg=\"etcdserver: no leader\" a=b".into(),
        no_answer.repeat(4),
    ])
}

pub fn gcfg() -> Samples {
    all([
        "; a\r\n[Global] # b\nport=1\n[VirtualCenter \"vc\"]\npassword = \" x\\\\#\\\" \" ; c\ninsecure-flag\n",
    ])
}

pub fn tokens() -> Samples {
    all([&*format!("K10{}::server:pass:word", "0f".repeat(32)), "K10::abcdef.0123456789abcdef", "plain"])
}

pub fn thumbprints() -> Samples {
    all([format!("sha256 Fingerprint={}", ["CA"; 32].join(":")), format!("SHA1:{}", "3e".repeat(20))])
}

pub fn serials() -> Samples {
    all([read("cases/two-vcenters/node/sys/class/dmi/id/product_serial")])
}

pub fn schedules() -> Samples {
    all(["5,35 1-5/2 ? JAN-mar sun", "@daily", "@every 1h30.5m", "CRON_TZ=Europe/Rome 0 */3 * * 6"])
}

pub fn ceph() -> Samples {
    let status = json!({
        "fsid": "a", "quorum_names": ["a"], "monmap": {"num_mons": 3},
        "health": {"checks": {"RECENT_CRASH": {"summary": {"message": "1 OSD"}}}},
        "pgmap": {"pgs_by_state": [{"state_name": "active+clean+deep", "count": 4}]},
    });
    let host = |id: i64| json!({"id": -2 - id, "name": "a", "type_name": "host", "items": [{"id": id}]});
    let root =
        json!({"id": -1, "name": "b", "type_name": "root", "items": [{"id": -2}, {"id": -3}, {"id": -4}]});
    let steps = json!([{"op": "take", "item": -1}, {"op": "chooseleaf_firstn", "num": 0, "type": "host"}]);
    let crush =
        json!({"buckets": [root, host(0), host(1), host(2)], "rules": [{"rule_id": 0, "steps": steps}]});
    let osds = [0, 1, 2].map(
        |id| json!({"id": id, "kb": 900, "kb_used": 9, "pgs": 8, "crush_weight": 1, "reweight": 1, "status": "up"}),
    );
    let pools = json!([{"pool_name": "a", "size": 2, "crush_rule": 0, "bytes_used": 9000}]);
    all([json!([status, crush, osds, pools]).to_string()])
}
