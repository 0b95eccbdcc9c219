//! Targets that run a command with `--root` on a scratch node, and so also reach all that uses a parser's result.

use std::path::{Component, Path};

use clap::Parser;
use tempfile::TempDir;

use super::samples::{self, FILE_MARK};
use crate::commands::{Cli, dispatch};
use crate::spec::CONFIG_FILE;
use crate::util::exit::Exit;

struct ScratchNode(TempDir);

impl ScratchNode {
    /// A VMware VM with no spec.
    fn new() -> Self {
        let node = Self(TempDir::new().unwrap());
        node.unpack(samples::packed("cases/two-vcenters/node").as_bytes());
        std::fs::remove_file(node.0.path().join(&CONFIG_FILE[1..])).unwrap();
        node
    }

    fn joined() -> Self {
        let node = Self::new();
        for path in ["server/db/etcd/member/wal/0.wal", "agent/client-kubelet.crt"] {
            node.write(&format!("var/lib/rancher/rke2/{path}"), b"");
        }
        node.write("etc/rancher/node/password", b"0123");
        node
    }

    /// A path that is not plainly below the root, or that cannot be written, is left out.
    fn write(&self, path: &str, bytes: &[u8]) {
        if Path::new(path).components().all(|part| matches!(part, Component::Normal(_))) {
            let path = self.0.path().join(path);
            let _ =
                std::fs::create_dir_all(path.parent().unwrap()).and_then(|()| std::fs::write(path, bytes));
        }
    }

    fn unpack(&self, packed: &[u8]) {
        let text = String::from_utf8_lossy(packed);
        for (path, content) in text.split(FILE_MARK).filter_map(|file| file.split_once('\n')) {
            self.write(path, content.as_bytes());
        }
    }

    fn run(&self, arguments: &[&str]) -> Option<Exit> {
        let start = ["rke2-init", "--root", self.0.path().to_str().unwrap()];
        let cli = Cli::try_parse_from(start.iter().chain(arguments)).unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(dispatch(cli)).ok()
    }
}

pub fn spec(packed: &[u8]) -> bool {
    let node = ScratchNode::new();
    node.unpack(packed);
    node.run(&["plan"]).is_some_and(|exit| exit != Exit::BadInput)
}

pub fn user_data(bytes: &[u8]) -> bool {
    let node = ScratchNode(TempDir::new().unwrap());
    node.write("user-data", bytes);
    node.run(&["validate", "--partial", "--user-data", "/user-data"]) == Some(Exit::Done)
}

/// A spec that `import` writes is one that the node can adopt.
pub fn import(packed: &[u8]) -> bool {
    let node = ScratchNode::joined();
    node.unpack(packed);
    let is_imported = node.run(&["import"]) == Some(Exit::Done);
    if is_imported {
        assert_ne!(node.run(&["plan", "--adopt"]), Some(Exit::BadInput));
    }
    is_imported
}

/// The input replaces some files of a joined node's state.
pub fn state(packed: &[u8]) -> bool {
    let node = ScratchNode::joined();
    for folder in ["cases/two-vcenters/node", "state/1", "state/2"] {
        node.unpack(samples::packed(folder).as_bytes());
    }
    node.unpack(packed);
    node.run(&["status"]);
    node.run(&["plan"]).is_some_and(|exit| exit != Exit::BadInput)
}
