//! What `restore` checks before it stops anything. The restore itself is in the lab.

use std::io::{Cursor, Write};

use ring::digest::{SHA256, digest};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::node::{CONFIG, Node};

const FOLDER: &str = "var/lib/rancher/rke2/server/db/snapshots";
const RECORD: &str = "var/lib/rke2-init/restore.json";

fn token(node: &Node) -> String {
    node.config()["token"].as_str().unwrap().into()
}

/// Has what `restore` looks for: RKE2's key for this token, and etcd's checksum.
fn snapshot(token: &str) -> Vec<u8> {
    let mut bytes =
        format!("/bootstrap/{}\x10\x02", hex::encode(&digest(&SHA256, token.as_bytes()).as_ref()[..6]))
            .into_bytes();
    bytes.resize(8192, 0);
    bytes.extend(digest(&SHA256, &bytes).as_ref());
    bytes
}

fn zipped(files: &[&[u8]]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (index, bytes) in files.iter().enumerate() {
        archive.start_file(format!("../{index}"), SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn the_newest_is_told_by_its_name_and_half_written_files_are_left_out() {
    let node = Node::joined("single-vcenter");
    node.run(&["restore"]).expect(0, "No snapshot");
    node.run(&["restore", "latest", "--dry-run"]).expect(3, "there is no snapshot latest");
    for name in ["b-cp-1700000900.zip", "c-cp-1700000100", "a-cp-1700000999.part", ".metadata/b"] {
        node.write(&format!("{FOLDER}/{name}"), zipped(&[&snapshot(&token(&node))]));
    }
    let listed = node.run(&["restore"]).expect(0, "NAME").out;
    let names: Vec<_> = listed.lines().skip(1).filter_map(|row| row.split(' ').next()).collect();
    assert_eq!(names, ["b-cp-1700000900.zip", "c-cp-1700000100"]);
    node.run(&["restore", "latest", "--dry-run"])
        .expect(0, "Checking b-cp-1700000900.zip")
        .expect(0, "Plan:");
    node.run(&["restore", "latest", "--yes"]).expect(2, "--dry-run");
}

#[test]
fn doctor_warns_until_there_is_a_recent_snapshot() {
    let node = Node::case("nutanix-green");
    node.amend("cluster: {endpoint: '127.0.0.1:1'}").settle_in();
    node.write(&format!("{FOLDER}/old-cp-1700000100"), snapshot(""));
    assert!(node.run(&["doctor"]).out.contains("WARN    snapshot.age"));
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    node.write(&format!("{FOLDER}/new-cp-{now}"), snapshot(""));
    assert!(!node.run(&["doctor"]).out.contains("WARN    snapshot.age"));
}

#[test]
fn a_snapshot_that_cannot_be_restored_is_refused_with_its_cause_and_nothing_changes() {
    let node = Node::joined("single-vcenter");
    let whole = snapshot(&token(&node));
    let archive = zipped(&[&whole]);
    let mut damaged = whole.clone();
    damaged[4000] = 1;
    for (bytes, cause) in [
        (&whole[..5000], "cut short"),
        (&whole[..4096 + 32], "does not match its checksum"),
        (&damaged, "does not match its checksum"),
        (b"apiVersion: v1", "is not a snapshot"),
        (&archive[..archive.len() - 30], "damaged or cut short"),
        (&zipped(&[&whole, &whole]), "exactly one file"),
        (&zipped(&[&damaged]), "does not match its checksum"),
        (&snapshot("another-token"), "made with another token"),
    ] {
        let id = if cause.contains("token") { "[restore.token]" } else { "[restore.snapshot]" };
        node.write("root/snapshot", bytes);
        let before = node.files();
        node.run(&["restore", "/root/snapshot", "--dry-run"]).expect(3, cause).expect(3, id);
        assert!(node.files() == before, "{cause}");
    }
    std::fs::File::create(node.path("root/snapshot")).unwrap().set_len(17 << 30).unwrap();
    node.run(&["restore", "/root/snapshot", "--dry-run"]).expect(3, "limit of 16 GiB");
}

#[test]
fn only_a_server_with_the_needed_data_is_restored() {
    Node::joined("worker").run(&["restore"]).expect(2, "runs on a server");
    Node::case("single-vcenter").run(&["restore", "--keep-data", "--dry-run"]).expect(3, "restore.server");
    Node::case("single-vcenter")
        .amend("cluster: {restore: latest}")
        .run(&["validate"])
        .expect(2, "must name one");
}

#[test]
fn a_restore_under_way_outranks_a_pause_and_keeps_the_spec_out() {
    let node = Node::joined("single-vcenter");
    let config = node.read(CONFIG);
    let record = |step| {
        format!(
            r#"{{"goal": "rejoin", "step": "{step}", "began": 1, "on-fresh-vm": false, "is-unattended": false}}"#
        )
    };
    node.amend("rke2: {kubelet-arg: [max-pods=200]}");
    for text in [record("move-aside"), "{".into()] {
        node.write(RECORD, text);
        node.run(&["apply"]).expect(3, "restore.under-way");
        assert_eq!(node.read(CONFIG), config);
    }
    node.write("var/lib/rke2-init/paused", "");
    assert_eq!(node.json("status")["phase"], "restoring");
    node.remove("var/lib/rke2-init/paused");
    node.write(RECORD, record("start"));
    node.run(&["apply"]).expect(0, "rke2-init restore --rejoin");
    assert_ne!(node.read(CONFIG), config);
}
