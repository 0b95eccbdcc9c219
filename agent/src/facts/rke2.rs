//! The installed RKE2, and what it has left on disk.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Version;
use crate::spec::{Role, Secret, Token};
use crate::support::root::Root;
use crate::support::{command, joined};

const BINARIES: [&str; 3] = ["/usr/local/bin/rke2", "/opt/rke2/bin/rke2", "/usr/bin/rke2"];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Installed {
    pub binary: PathBuf,
    /// Size and modification time, which tell when to ask for the version again.
    stamp: (u64, i64),
    /// `None` if the binary would not say.
    pub version: Option<Version>,
}

impl Installed {
    pub async fn find(root: &Root, known: Option<&Self>) -> Option<Self> {
        let (binary, file) =
            BINARIES.iter().find_map(|path| Some((PathBuf::from(path), root.join(path).metadata().ok()?)))?;
        let stamp = (file.len(), file.mtime());
        if let Some(known) =
            known.filter(|known| known.binary == binary && known.stamp == stamp && known.version.is_some())
        {
            return Some(known.clone());
        }
        let output = command::run(root.join(&binary), ["--version"]).await.unwrap_or_default();
        Some(Self { binary, stamp, version: output.split_whitespace().find_map(Version::parse) })
    }
}

/// RKE2's node state. Preloaded images and manifests are not state.
#[derive(Clone, Debug)]
pub struct Traces {
    pub found: Vec<PathBuf>,
    /// etcd's log exists, which is RKE2's own test for "initialised".
    pub etcd_member: bool,
    /// The cluster has removed this etcd member.
    pub tombstone: bool,
    /// A server has accepted this node at least once.
    pub accepted: bool,
    /// The token that this server's RKE2 last used or was rotated to.
    pub token: Option<Token>,
    /// The etcd member name that this machine made for itself.
    pub etcd_name: Option<String>,
}

impl Traces {
    pub fn read(root: &Root, data_dir: &Path) -> Self {
        let is_used = |path: &PathBuf| {
            root.join(path).is_file() || !root.list(path).iter().all(|entry| entry.ends_with("lost+found"))
        };
        let folders =
            ["server/db", "server/tls", "server/cred", "server/token"].map(|name| data_dir.join(name));
        let certificates = root.list(data_dir.join("agent")).into_iter().filter(|path| {
            path.extension().is_some_and(|extension| extension == "crt" || extension == "key")
        });
        let password = PathBuf::from("/etc/rancher/node/password");
        Self {
            found: folders.into_iter().chain([password]).filter(is_used).chain(certificates).collect(),
            etcd_member: root.exists(data_dir.join("server/db/etcd/member/wal")),
            tombstone: root.exists(data_dir.join("server/db/etcd/tombstone")),
            accepted: root.exists(data_dir.join("agent/client-kubelet.crt")),
            token: root
                .text(data_dir.join("server/token"))
                .and_then(|text| Token::parse(&Secret::new(&text))),
            etcd_name: root.text(data_dir.join("server/db/etcd/name")),
        }
    }

    pub fn any(&self) -> bool {
        !self.found.is_empty()
    }

    /// The role in which this state is a member of a cluster, if it is.
    pub fn joined_as(&self) -> Option<Role> {
        // A server's kubelet gets its certificate from the same server, before etcd exists.
        let was_server =
            self.found.iter().any(|path| path.parent().is_some_and(|folder| folder.ends_with("server")));
        if self.etcd_member || self.tombstone {
            Some(Role::Server)
        } else {
            (self.accepted && !was_server).then_some(Role::Agent)
        }
    }

    /// A few of the paths, for a message.
    pub fn summary(&self) -> String {
        joined(self.found.iter().take(3).map(|path| path.display()), ", ")
    }
}
