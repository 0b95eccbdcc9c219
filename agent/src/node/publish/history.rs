//! The Secret in which servers agree on each manifest's current version. It holds keyed digests, and no content.

use std::collections::BTreeMap;

use anyhow::{Context, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use ring::hmac;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::clients::kubernetes::{Api, Listing, Meta};
use crate::rke2::NAMESPACE;
use crate::state::publish::ManifestVersion;

pub const SECRET: &str = "rke2-init-manifests";
const FIELD: &str = "history.json";
/// Two or three to a version. With 200 manifests, the Secret stays under half its size limit.
const EARLIER_DIGESTS: usize = 80;
const DIGESTS_OF_ONE_VERSION: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct ManifestHistory {
    key: String,
    pub manifests: BTreeMap<String, Published>,
    /// What each server last said that it has, by server and manifest.
    pub servers: BTreeMap<String, BTreeMap<String, Held>>,
}

/// A manifest's current version in the cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Published {
    /// The rendered text, and what RKE2 has rewritten it to.
    pub texts: Vec<String>,
    /// Settings that are known to give this text.
    pub settings: Vec<String>,
    /// The releases that render those settings so.
    pub release: Option<String>,
    /// It has left the spec.
    pub is_dropped: bool,
    /// `None` for a version that was found in the cluster.
    pub by: Option<String>,
    pub at: String,
    /// The texts and settings of earlier versions, newest first.
    pub earlier: Vec<String>,
}

/// A `Version` with keyed digests.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Held {
    pub text: String,
    pub settings: Option<String>,
    /// The server had the current version, and was edited back to this earlier one.
    pub has_returned: bool,
}

impl Held {
    pub fn is_same(&self, other: &Self) -> bool {
        self.text == other.text || (self.settings.is_some() && self.settings == other.settings)
    }
}

impl Published {
    pub fn has_text(&self, held: &Held) -> bool {
        self.texts.contains(&held.text)
    }

    pub fn has_settings(&self, held: &Held) -> bool {
        held.settings.as_ref().is_some_and(|settings| self.settings.contains(settings))
    }

    pub fn matches(&self, held: &Held) -> bool {
        self.has_text(held) || self.has_settings(held)
    }

    pub fn had(&self, held: &Held) -> bool {
        self.earlier.contains(&held.text)
            || held.settings.as_ref().is_some_and(|it| self.earlier.contains(it))
    }

    /// Learns other digests of this same version.
    pub fn learn(&mut self, held: Held) {
        self.earlier.retain(|digest| *digest != held.text && Some(digest) != held.settings.as_ref());
        for (known, digest) in [(&mut self.texts, Some(held.text)), (&mut self.settings, held.settings)] {
            if let Some(digest) = digest.filter(|digest| !known.contains(digest)) {
                if known.len() == DIGESTS_OF_ONE_VERSION {
                    known.remove(1);
                }
                known.push(digest);
            }
        }
    }

    /// As in "cp-1 changed kube-vip at 2027-01-04T10:00:00Z".
    pub fn describe(&self, name: &str) -> String {
        match (&self.by, self.is_dropped) {
            (Some(server), false) => format!("{server} changed {name} at {}", self.at),
            (Some(server), true) => format!("{server} dropped {name} at {}", self.at),
            (None, _) => format!("a server that keeps no history changed {name} before {}", self.at),
        }
    }
}

impl ManifestHistory {
    pub fn new(key: String) -> Self {
        Self { key, ..Self::default() }
    }

    pub fn keyed(&self, digest: &str) -> String {
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, self.key.as_bytes()), digest.as_bytes());
        hex::encode(tag).chars().take(16).collect()
    }

    pub fn held(&self, version: &ManifestVersion) -> Held {
        let settings = version.settings.as_deref().map(|digest| self.keyed(digest));
        Held { text: self.keyed(&version.text), settings, has_returned: false }
    }

    /// Whether a file with this checksum is the manifest's current version.
    pub fn is_current(&self, name: &str, checksum: &str) -> bool {
        self.manifests.get(name).is_some_and(|published| published.texts.contains(&self.keyed(checksum)))
    }

    pub fn held_by(&self, server: &str, name: &str) -> Option<&Held> {
        self.servers.get(server)?.get(name)
    }

    /// Makes `version` the current one.
    pub fn advance(&mut self, name: &str, version: &ManifestVersion, by: Option<&str>, at: &str) {
        let held = self.held(version);
        let Published { texts, settings, earlier, .. } = self.manifests.remove(name).unwrap_or_default();
        let mut published = Published {
            is_dropped: version.is_absent(),
            by: by.map(Into::into),
            at: at.into(),
            earlier: [texts, settings, earlier].into_iter().flatten().take(EARLIER_DIGESTS).collect(),
            ..Published::default()
        };
        published.learn(held);
        self.manifests.insert(name.into(), published);
        for held in self.servers.values_mut().filter_map(|manifests| manifests.get_mut(name)) {
            held.has_returned = false;
        }
    }

    pub async fn fetch(api: &Api) -> anyhow::Result<Option<Self>> {
        StoredHistory::list(api).await?.items.first().map(StoredHistory::open).transpose()
    }

    /// Fails with a conflict if the Secret is no longer as it was `read`.
    pub async fn store(&self, api: &Api, read: Option<&StoredHistory>) -> anyhow::Result<()> {
        let data = json!({FIELD: BASE64_STANDARD.encode(serde_json::to_vec(self)?)});
        let Some(StoredHistory { metadata, .. }) = read else {
            let secret =
                json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": SECRET}, "data": data});
            return api.create(&secrets(), secret).await;
        };
        let change = json!({"metadata": {"resourceVersion": metadata.resource_version}, "data": data});
        api.patch(&format!("{}/{SECRET}", secrets()), change).await
    }
}

#[derive(Deserialize)]
pub struct StoredHistory {
    metadata: Meta,
    #[serde(default)]
    data: Value,
}

impl StoredHistory {
    /// The Secret, in a list of one or none.
    pub async fn list(api: &Api) -> anyhow::Result<Listing<Self>> {
        api.snapshot(&secrets(), &format!("metadata.name={SECRET}")).await
    }

    pub fn open(&self) -> anyhow::Result<ManifestHistory> {
        let bytes = self.data[FIELD].as_str().and_then(|text| BASE64_STANDARD.decode(text).ok());
        bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()).with_context(|| {
            format!("the Secret {NAMESPACE}/{SECRET} is damaged: delete it, and a new one is made")
        })
    }
}

pub fn random_key() -> anyhow::Result<String> {
    let key = ring::rand::generate::<[u8; 32]>(&ring::rand::SystemRandom::new());
    Ok(hex::encode(key.map_err(|_| anyhow!("the system gives no random numbers"))?.expose()))
}

fn secrets() -> String {
    format!("/api/v1/namespaces/{NAMESPACE}/secrets")
}
