//! What rke2-init remembers: across boots in `State`, and for one boot in `Boot`.

mod baseline;
mod boot;
mod files;
pub mod locks;
mod managed;
mod migration;
pub mod publish;
pub mod restore;
mod template;
mod trials;
pub mod vcenter_check;

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;

use anyhow::{Context, bail};
pub use baseline::{Baseline, DroppedManifest};
pub use boot::{Boot, CredentialResult, RestartRequest, Revision, Route, TrialClock, monotonic_now, notes};
pub use files::{File, Files, HEADER, Kind, MANIFEST_PREFIX};
pub use managed::{Generation, ManagedFiles, load_spec, spec_folder, spec_path};
use ring::hmac;
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use template::{SeenId, TEMPLATE_FILE, TemplateRecord};
pub use trials::{Failure, NoRemedy, Remedy, Trials};
use uuid::Uuid;

use crate::rke2::{Installed, Ranges, Role, Token, paths};
use crate::spec::{NodeName, Provider};
use crate::util::batch::Batch;
use crate::util::machine_uuid::same_machine;
use crate::util::root::Root;

pub const STATE_FOLDER: &str = "/var/lib/rke2-init";
pub const STATE_FILE: &str = "/var/lib/rke2-init/state.json";
/// A copy of `State::machine`, by which a clone is known even if the state cannot be used.
pub const MACHINE_FILE: &str = "/var/lib/rke2-init/machine.json";
pub const PAUSE_FILE: &str = "/var/lib/rke2-init/paused";
/// Covers the generations too. A new number needs a migration, and a sample in `tests/state`.
pub const FORMAT: u32 = 2;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct State {
    /// The format that it was read from. It is always written in today's.
    pub format: u32,
    pub machine: Machine,
    pub pins: Pins,
    pub progress: Progress,
    /// The id of the stored spec that is in force. Format 1 had none, so its files stand for it.
    pub accepted: Option<String>,
    /// A state without one takes today's settings.
    #[serde(default)]
    pub baseline: Option<Baseline>,
    /// The newest comes first.
    #[serde(default)]
    pub dropped_manifests: Vec<DroppedManifest>,
    pub files: ManagedFiles,
    pub trials: Trials,
    pub salt: Salt,
    /// Saves running RKE2 to learn its version.
    pub rke2: Option<Installed>,
}

/// Whose node this is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Machine {
    pub dmi: Option<Uuid>,
    pub vm_uuid: Option<Uuid>,
}

/// They bind from RKE2's first start.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Pins {
    pub name: NodeName,
    pub role: Role,
    pub provider: Provider,
    pub cloud: Cloud,
    pub data_dir: PathBuf,
    /// Binding on a server, where etcd is tied to the first. An agent only prefers them.
    pub addresses: Vec<IpAddr>,
    /// Stays when the CSI is removed, because its volumes do.
    pub cluster_id: Option<String>,
    /// A server's other fixed settings, by their key in the spec. They bind once it is a member.
    pub settings: Option<BTreeMap<String, String>>,
    pub defaults: Defaults,
}

/// The release whose defaults a node was created with. It keeps those, so that a package upgrade disturbs nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Defaults {
    /// Also for a node that RKE2 ran on before rke2-init came.
    #[default]
    #[serde(rename = "0.1")]
    V1,
    #[serde(rename = "0.2")]
    V2,
}

/// Who initialises the Node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", rename_all_fields = "kebab-case")]
pub enum Cloud {
    BuiltIn,
    External,
    /// With the provider ID that is preset, if one is.
    Vsphere {
        provider_id: Option<Uuid>,
    },
    /// Nobody: the cluster is on vSphere, and this host is not a VMware VM.
    #[serde(rename = "outsider")]
    NonVmware,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Progress {
    /// The cluster was created with our chart values for the pod network.
    #[serde(default)]
    pub pod_network: bool,
    /// containerd uses SELinux unless a setting says otherwise. It is chosen once, since pods keep their labels.
    pub selinux: Option<bool>,
    /// It has been part of a cluster, and so never creates one, whatever becomes of its data.
    pub member: bool,
    /// RKE2 has been ready once and its unit was enabled. From then on, starting it is systemd's job.
    pub enabled: bool,
    /// It was a server without etcd when it was adopted, so only this says that it has joined.
    pub adopted_without_etcd: bool,
    /// `apply` has lifted `start: manual`.
    pub start_requested: bool,
    /// A supervisor has answered here, which forbids creating a cluster for as long as the spec names this address.
    pub cluster_seen_at: Option<String>,
    /// As the cluster told them to an agent.
    pub ranges: Option<Ranges>,
    /// Digests of the passwords that have been the cluster's token, by which a stale one is known.
    pub tokens: BTreeSet<String>,
    /// The digest of the last new token that a server accepted. No rollback takes it back.
    pub proven_token: Option<String>,
    /// `apply --new-cluster` has let it create its cluster.
    pub forced_creation: bool,
    #[serde(skip_serializing_if = "Creation::is_none")]
    pub creation: Creation,
}

/// What has become of the cluster that this server created.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Creation {
    /// It has created none.
    #[default]
    None,
    /// No other Node has been seen in it, so it would give way to a larger cluster.
    Alone,
    /// Another Node has joined it, or it was created with `--new-cluster`.
    Lasting,
    /// It was a second cluster, and has been stopped for the one at `to`. `vip` is the address to let go of.
    GaveWay { to: SocketAddr, vip: Option<IpAddr> },
}

impl Creation {
    fn is_none(&self) -> bool {
        *self == Self::None
    }
}

/// Makes the digests of secrets useless beyond this node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Salt(String);

impl Salt {
    pub fn random() -> Self {
        Self(format!("{:032x}", fastrand::u128(..)))
    }

    pub fn digest(&self, text: &str) -> String {
        hex::encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, self.0.as_bytes()), text.as_bytes()))
    }

    pub fn of_token(&self, token: &Token) -> String {
        self.digest(&token.digest())
    }
}

/// A batch whose new folders get the modes that RKE2 would give them, and private ones below our state.
pub fn batch(root: &Root) -> Batch<'_> {
    Batch::new(root, |folder| {
        let is_private = folder.starts_with(STATE_FOLDER)
            || folder.ends_with("server")
            || folder.ends_with(paths::MANIFESTS);
        if is_private { 0o700 } else { 0o755 }
    })
}

impl State {
    pub fn load(root: &Root) -> anyhow::Result<Option<Self>> {
        let Some(bytes) = root.read(STATE_FILE).context("it cannot be read")? else { return Ok(None) };
        let stored: Value = serde_json::from_slice(&bytes).context("it is damaged")?;
        let current = match stored["format"].as_u64().context("it is damaged")? {
            1 => migration::from_format_1(stored).context("it is damaged")?,
            format if format == u64::from(FORMAT) => stored,
            format => bail!("it has format {format}, and this release of rke2-init reads up to {FORMAT}"),
        };
        serde_json::from_value(current).context("it is damaged")
    }

    /// The generations whose files must stay stored.
    pub fn retained(&self) -> impl Iterator<Item = &Generation> {
        let failed = self.trials.failure.iter().map(|failure| &failure.generation);
        self.files.generations.iter().chain(&self.trials.good).chain(failed)
    }
}

impl Progress {
    /// Whether the cluster once had `token`, and has been rotated to the one that RKE2 now `uses`.
    pub fn is_stale(&self, salt: &Salt, token: &Token, uses: &Token) -> bool {
        self.member && token.digest() != uses.digest() && self.tokens.contains(&salt.of_token(token))
    }
}

impl Machine {
    /// The record of a state that cannot be used. Every format keeps it under the same key.
    pub fn recover(root: &Root) -> Option<Self> {
        let read = |path| serde_json::from_slice::<Value>(&root.read(path).ok()??).ok();
        let in_state = read(STATE_FILE).and_then(|state| state.get("machine").cloned());
        in_state
            .into_iter()
            .chain(read(MACHINE_FILE))
            .find_map(|machine| serde_json::from_value(machine).ok())
    }

    /// Both UUIDs, if they prove that `other` is another machine. An unknown identity proves nothing.
    pub fn differs_from(&self, other: &Self) -> Option<(Uuid, Uuid)> {
        let pair = match (self.vm_uuid, other.vm_uuid) {
            (Some(ours), Some(theirs)) => Some((ours, theirs)),
            _ => self.dmi.zip(other.dmi),
        };
        pair.filter(|(ours, theirs)| !same_machine(*ours, *theirs))
    }
}
