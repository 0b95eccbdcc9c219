//! Targets that need no files. Each also checks what must hold for any input that it accepts.

use std::io::Write;
use std::time::Duration;

use serde_json::{Value, json};

use crate::clients::ceph::{CephStatus, Crush, Usage};
use crate::clients::kubernetes::Node;
use crate::commands::retire::plan::room::shortfalls;
use crate::node::layers::wire::{ANSWER, Answer, ClusterRecord};
use crate::node::snapshots::SnapshotScan;
use crate::rke2::Token;
use crate::rke2::log::{Entry, Event, complaint};
use crate::spec::{LayerFile, Thumbprint, Word, is_schedule};
use crate::util::gcfg::Gcfg;
use crate::util::machine_uuid::parse_vmware_serial;
use crate::util::secret::Secret;
use crate::util::yaml;

/// What we write is read back unchanged, by our own rules and by Go's.
pub fn yaml(bytes: &[u8]) -> bool {
    let Ok(parsed) = yaml::parse(&String::from_utf8_lossy(bytes)) else { return false };
    for document in parsed.documents.iter().filter(|document| document.map().is_some()) {
        document.go_texts();
        let (data, text) = (document.to_json(), yaml::emit(&document.to_json()).unwrap());
        let again = yaml::parse(&text).unwrap().documents.remove(0);
        assert_eq!(again.to_json(), data, "{text}");
        assert_eq!(again.as_go_reads(), data, "{text}");
    }
    true
}

/// The part that agents get of a valid layer is valid too.
pub fn layer(bytes: &[u8]) -> bool {
    let file = LayerFile::parse("layer", String::from_utf8_lossy(bytes).into());
    if !file.errors().is_empty() {
        return false;
    }
    file.shared_key();
    LayerFile::combine(&mut file.settings(), file.settings());
    let for_agents = file.for_agents();
    if !for_agents.is_empty() {
        let text = yaml::emit(&for_agents.into()).unwrap();
        assert_eq!(LayerFile::parse("agents", text.clone()).errors(), [], "{text}");
    }
    true
}

/// The text as each annotation that a node may write on itself, and as the cluster's record.
pub fn annotation(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let node = json!({
        "metadata": {"annotations": {ANSWER: text, "rke2.io/node-args": text}},
        "status": {"nodeInfo": {"kubeletVersion": text}},
    });
    let node: Node = serde_json::from_value(node).unwrap();
    let answer = Answer::on(&node);
    if let Some(answer) = &answer {
        assert_eq!(serde_json::from_value::<Answer>(json!(answer)).unwrap(), *answer);
        answer.problem.iter().for_each(|problem| drop((problem.cause(), problem.to_string())));
    }
    let record = serde_json::from_str::<ClusterRecord>(&text).ok();
    for layer in record.iter().flat_map(ClusterRecord::named_layers) {
        drop((layer.is_for_servers(), layer.scope()));
    }
    answer.is_some() || record.is_some() || node.join_host().is_some() || node.version().is_some()
}

/// The result does not depend on how the bytes arrive. The first one chooses the size of the pieces.
pub fn snapshot(bytes: &[u8]) -> bool {
    let Some((piece, body)) = bytes.split_first() else { return false };
    let mut file = body.to_vec();
    file.resize(body.len().next_multiple_of(512), 0);
    file.extend(ring::digest::digest(&ring::digest::SHA256, &file).as_ref());
    let token = Token::parse(&Secret::new("sample")).unwrap();
    let [whole, pieces] = [file.len(), usize::from(*piece) + 1].map(|size| {
        let mut contents = SnapshotScan::new().unwrap();
        file.chunks(size).for_each(|chunk| contents.write_all(chunk).unwrap());
        (contents.defect(), contents.opens_with(&token))
    });
    assert_eq!(whole, pieces);
    whole == (None, true)
}

pub fn log(bytes: &[u8]) -> bool {
    let entry = |(line, seconds): (&str, u64)| Entry {
        at: Duration::from_secs(seconds),
        event: match line {
            "starting" => Event::Starting,
            "ready" => Event::Ready,
            "ended" => Event::Ended(line.into()),
            "retrying" => Event::Retrying,
            _ => Event::Output(line.into()),
        },
    };
    let entries: Vec<_> = String::from_utf8_lossy(bytes).lines().zip((0..).step_by(10)).map(entry).collect();
    complaint(&entries, Duration::from_secs(60)).is_some()
}

/// What we write of a file is read back unchanged.
pub fn gcfg(bytes: &[u8]) -> bool {
    let Some(file) = Gcfg::parse(&String::from_utf8_lossy(bytes)) else { return false };
    assert_eq!(Gcfg::parse(&file.to_string()).map(|again| again.0), Some(file.0));
    true
}

pub fn token(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let Some(token) = Token::parse(&Secret::new(&text)) else { return false };
    assert!(text.trim().ends_with(token.credential.secret()) && !token.credential.secret().is_empty());
    assert_eq!(token.is_secure(), text.trim().starts_with("K10"));
    true
}

pub fn thumbprint(bytes: &[u8]) -> bool {
    let Some(thumbprint) = Thumbprint::parse(&String::from_utf8_lossy(bytes)) else { return false };
    let written = thumbprint.to_string();
    assert!(matches!(written.len(), 59 | 95) && written == written.to_uppercase());
    assert_eq!(Thumbprint::parse(&written), Some(thumbprint));
    true
}

/// A serial that is accepted holds exactly its UUID.
pub fn serial(bytes: &[u8]) -> bool {
    let serial = String::from_utf8_lossy(bytes);
    let Some(uuid) = parse_vmware_serial(&serial) else { return false };
    assert_eq!(serial.trim().replace([' ', '-'], "").to_lowercase(), format!("vmware{}", uuid.simple()));
    true
}

pub fn cron(bytes: &[u8]) -> bool {
    is_schedule(&String::from_utf8_lossy(bytes))
}

/// A list of four: the status, the CRUSH map, the OSDs and the pools.
pub fn ceph(bytes: &[u8]) -> bool {
    let Ok((status, crush, osds, pools)) = serde_json::from_slice::<(Value, Crush, _, _)>(bytes) else {
        return false;
    };
    crush.hosts();
    shortfalls(&crush, &Usage { osds, pools, nearfull_ratio: 0.85 }, &[0]);
    serde_json::from_value::<CephStatus>(status).map(|status| status.trouble(3)).is_ok()
}
