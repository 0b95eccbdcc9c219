//! The RKE2 that is installed.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::process::Command;

use super::Version;
use super::paths::BINARIES;
use crate::util::command;
use crate::util::root::{Root, change_time};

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
        let version = if root.is_live() {
            let output = command::run(&binary, ["--version"]).await.unwrap_or_default();
            output.split_whitespace().find_map(Version::parse)
        } else {
            // An image's programs are not ours to run, and may be for another CPU.
            root.read(&binary).ok().flatten().and_then(|bytes| version_in(&bytes))
        };
        Some(Self { binary, stamp, version })
    }

    /// The script that kills RKE2's containers, which outlive its unit.
    pub fn killall(&self) -> PathBuf {
        self.binary.with_file_name("rke2-killall.sh")
    }

    /// Runs `etcd-snapshot VERB` on the snapshots of this name. Its exit code does not prove that one was saved.
    pub async fn snapshot(&self, verb: &str, name: &str, timeout: Duration) -> anyhow::Result<()> {
        let mut run = Command::new(&self.binary);
        command::finish(run.args(["etcd-snapshot", verb, "--name", name]), timeout).await.map(drop)
    }

    /// How long it has been there; `None` if it has been replaced since it was found.
    pub fn age(&self, root: &Root) -> Option<Duration> {
        let file = root
            .join(&self.binary)
            .metadata()
            .ok()
            .filter(|file| (file.len(), file.mtime()) == self.stamp)?;
        change_time(&file)?.elapsed().ok()
    }
}

/// The release that RKE2's build has stamped into the program, unless it names several.
fn version_in(program: &[u8]) -> Option<Version> {
    let pattern = regex::bytes::Regex::new(r"(?-u)v1\.\d+\.\d+(-rc\d+)?\+rke2r\d").ok()?;
    let mut versions =
        pattern.find_iter(program).filter_map(|found| Version::parse(str::from_utf8(found.as_bytes()).ok()?));
    let first = versions.next()?;
    versions.all(|version| version == first).then_some(first)
}
