//! What a server remembers of its manifests, so that it can tell an edit from a stale copy.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Context;
use serde::{Deserialize, Serialize};

use crate::finding::Finding;
use crate::util::lock::Lock;
use crate::util::root::Root;

/// Its digests are plain, so it is as secret as the manifests. Only keyed ones leave the node.
pub const PUBLISH_FILE: &str = "/var/lib/rke2-init/manifests.json";
/// It tells our `.skip` files from the operator's, so it never changes.
pub const SKIP_TEXT: &str =
    "# rke2-init lifts this file to publish the manifest, which a stale server must not do.\n";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct PublishRecord {
    /// No other server applies manifests, as far as this one knows.
    pub is_alone: bool,
    /// By the file's name without its prefix and suffix. One that has left the spec stays, as absent.
    pub manifests: BTreeMap<String, LocalManifest>,
    /// From the last comparison with the cluster.
    pub findings: Vec<Finding>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct LocalManifest {
    pub current: ManifestVersion,
    /// The file's checksum. It differs from the current text's once RKE2 has added its values to a HelmChart.
    pub on_disk: String,
    /// What led to the current version since the last comparison with the cluster, oldest first.
    pub before_edits: Vec<ManifestVersion>,
    /// The versions before those, oldest first.
    pub past: Vec<ManifestVersion>,
    pub last_edit: EditKind,
    /// The file rests behind our `.skip`.
    pub is_skipped: bool,
}

/// How likely it is that an edit back to an earlier version is meant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum EditKind {
    /// The daemon found it while RKE2 was down, as when cloud-init writes the user-data's spec again.
    #[default]
    Offline,
    Live,
    /// It comes from a command for the whole cluster.
    Deliberate,
}

/// The default stands for a manifest that the spec does not have.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct ManifestVersion {
    /// The checksum of the rendered text, as an Addon shows it.
    pub text: String,
    /// The digest of the settings behind the text, which is the same in every release.
    pub settings: Option<String>,
}

impl ManifestVersion {
    pub fn is_absent(&self) -> bool {
        self.text.is_empty()
    }
}

impl PublishRecord {
    /// A damaged record counts as none. The server then skips every manifest until it has asked the cluster.
    pub fn load(root: &Root) -> anyhow::Result<Option<Self>> {
        let bytes = root.read(PUBLISH_FILE).with_context(|| format!("cannot read {PUBLISH_FILE}"))?;
        Ok(bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }

    pub fn save(&self, root: &Root, _writer: &Lock) -> anyhow::Result<()> {
        let mut batch = super::batch(root);
        batch.write(Path::new(PUBLISH_FILE), &serde_json::to_vec_pretty(self)?, 0o600)?;
        batch.commit()
    }
}
