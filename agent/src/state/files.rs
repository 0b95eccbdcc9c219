//! Rendered files, as they are written and stored.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::rke2::ConfigFile;
use crate::rke2::paths::CONFIG_FILE;
use crate::util::{sha256_hex, yaml};

pub const MANIFEST_PREFIX: &str = "rke2-init-";
pub const HEADER: &str =
    "# Written by rke2-init, which undoes edits. Change the spec in /etc/rke2-init instead.\n";

/// How the header starts, whatever its wording.
const HEADER_MARK: &str = "# Written by rke2-init";
/// It stands for the header in a restart digest. Stored digests depend on it, so it never changes.
const DIGEST_PREFIX: &str =
    "# Written by rke2-init, which undoes edits. Change the spec in /etc/rke2-init instead.\n";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// YAML that RKE2 reads when it starts.
    Config,
    /// The variables of RKE2's unit.
    Environment,
    /// Objects of ours, which RKE2 applies while it runs.
    Manifest,
    /// The user's objects, which may hold secrets anywhere.
    UserManifest,
    NetworkManager,
    /// Any other file for the host.
    Host,
    /// Somebody else's file with our part merged in. It is never removed, and never restored from a generation.
    Shared,
    /// An entry of `files`, with its mode. RKE2 may read it when it starts.
    UserFile(u32),
    /// A secret that RKE2 takes over at its first start. It is never removed or restored either.
    Seed,
}

impl Kind {
    pub fn mode(self) -> u32 {
        match self {
            Self::Config | Self::Environment | Self::Manifest | Self::UserManifest => 0o600,
            Self::NetworkManager | Self::Host | Self::Shared => 0o644,
            Self::Seed => 0o600,
            Self::UserFile(mode) => mode,
        }
    }

    pub fn is_read_at_start(self) -> bool {
        matches!(self, Self::Config | Self::Environment | Self::UserFile(_))
    }

    pub fn is_manifest(self) -> bool {
        matches!(self, Self::Manifest | Self::UserManifest)
    }
}

/// It has no `Debug`, because the text may hold secrets.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct File {
    pub path: PathBuf,
    pub kind: Kind,
    pub text: String,
}

/// In the order of writing.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Files(pub Vec<File>);

impl Files {
    pub fn get(&self, path: &Path) -> Option<&File> {
        self.0.iter().find(|file| file.path.as_os_str() == path.as_os_str())
    }

    /// The files that are wholly ours.
    pub fn own(&self) -> impl Iterator<Item = &File> {
        self.0.iter().filter(|file| !matches!(file.kind, Kind::Shared | Kind::Seed))
    }

    pub fn digest(&self) -> String {
        digest(self.own().map(|file| (file, file.text.clone())))
    }

    /// Changes only when a running RKE2 needs a restart. A server that is running has no use for `server:`.
    pub fn restart_digest(&self, is_server: bool) -> String {
        let counts = |line: &&str| !(is_server && line.starts_with("server: "));
        let content = |file: &File| match file.text.split_once('\n') {
            Some((header, rest)) if header.starts_with(HEADER_MARK) => rest
                .split_inclusive('\n')
                .filter(counts)
                .fold(DIGEST_PREFIX.to_owned(), |text, line| text + line),
            _ => file.text.clone(),
        };
        digest(self.own().filter(|file| file.kind.is_read_at_start()).map(|file| (file, content(file))))
    }

    /// These files with the start-up files of `other`, and config.yaml still last.
    pub fn with_startup_of(self, other: Self) -> Self {
        let rest = self.0.into_iter().filter(|file| !file.kind.is_read_at_start());
        Self(rest.chain(other.0.into_iter().filter(|file| file.kind.is_read_at_start())).collect())
    }

    /// These files with `host` in place of their files for the host.
    pub fn with_host_files(self, host: Vec<File>) -> Self {
        let is_for_host = |file: &File| matches!(file.kind, Kind::NetworkManager | Kind::Host | Kind::Shared);
        Self(host.into_iter().chain(self.0.into_iter().filter(|file| !is_for_host(file))).collect())
    }

    pub fn config(&self) -> Option<ConfigFile> {
        self.get(Path::new(CONFIG_FILE)).map(|file| ConfigFile::parse(file.path.clone(), &file.text))
    }

    /// Changes config.yaml where there is no spec to render it from.
    pub fn amend_config(&mut self, change: impl Fn(&mut serde_json::Value)) -> anyhow::Result<()> {
        for file in self.0.iter_mut().filter(|file| file.path == *CONFIG_FILE) {
            let before = yaml::to_json_documents(file.text.as_bytes()).unwrap_or_default();
            let mut after = before.clone();
            after.iter_mut().filter(|config| config.is_object()).for_each(&change);
            if after != before {
                file.text = format!("{HEADER}{}", yaml::emit_all(&after)?);
            }
        }
        Ok(())
    }
}

fn digest<'a>(files: impl Iterator<Item = (&'a File, String)>) -> String {
    let texts = files.map(|(file, text)| format!("{}\0{text}\0", file.path.display()));
    sha256_hex(texts.collect::<String>().as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rewording_the_header_asks_for_no_restart() {
        let digest = |text: String| {
            Files(vec![File { path: CONFIG_FILE.into(), kind: Kind::Config, text }]).restart_digest(true)
        };
        let ours = digest(format!("{HEADER}cni: a\n"));
        assert_eq!(ours, digest(format!("{HEADER_MARK} in other words\ncni: a\n")));
        assert_ne!(ours, digest(format!("{HEADER}cni: b\n")));
    }
}
