//! What the template was, so that a clone can tell what it has inherited.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::check::Finding;
use crate::check::catalog::template::{HOST_NAME, MACHINE_ID};
use crate::facts::dmi::same_machine;
use crate::facts::{self, Dmi, Facts, machine_id};
use crate::support::root::Root;
use crate::support::sha256_hex;

pub const ORIGIN_FILE: &str = "/var/lib/rke2-init/template.json";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Origin {
    /// The VM that was sealed, and its name.
    machine: Option<Uuid>,
    host_name: Option<String>,
    machine_ids: Vec<SeenId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct SeenId {
    digest: String,
    /// The one VM that may have it. An ID that `seal` removed has none.
    owner: Option<Uuid>,
}

fn digest(machine_id: &str) -> String {
    sha256_hex(machine_id.as_bytes())
}

fn is_on(dmi: &Dmi, machine: Option<Uuid>) -> bool {
    match (dmi.uuid(), machine) {
        (Some(this), Some(that)) => same_machine(this, that),
        (this, that) => this == that,
    }
}

impl Origin {
    /// A lost record only means that there is nothing to compare with.
    pub fn read(root: &Root) -> Self {
        root.text(ORIGIN_FILE).and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
    }

    /// The record that `seal` leaves, made before it removes the machine ID.
    pub fn sealed(mut self, root: &Root) -> Self {
        if let Some(digest) = machine_id(root).as_deref().map(digest) {
            self.machine_ids.retain(|seen| seen.digest != digest);
            self.machine_ids.push(SeenId { digest, owner: None });
        }
        Self { machine: Dmi::read(root).uuid(), host_name: facts::host_name(root), ..self }
    }

    /// A machine that boots with no role may be a template, whose clones will share its ID. `None` is no news.
    pub fn idle(&self, facts: &Facts) -> Option<Self> {
        let (digest, owner) = (digest(facts.host.machine_id.as_ref()?), Some(facts.dmi.uuid()?));
        let is_new = self.machine_ids.iter().all(|seen| seen.digest != digest);
        let mut origin = is_new.then(|| self.clone())?;
        origin.machine_ids.push(SeenId { digest, owner });
        Some(origin)
    }

    pub fn inherited_machine_id(&self, facts: &Facts) -> Option<Finding> {
        let (id, dmi) = (facts.host.machine_id.as_ref()?, &facts.dmi);
        // On KVM, systemd derives the ID from the VM's UUID, so a sealed VM rightly gets its old one back.
        let is_derived = Uuid::try_parse(id).is_ok_and(|id| is_on(dmi, Some(id)));
        let seen = self.machine_ids.iter().find(|seen| seen.digest == digest(id))?;
        let is_own = is_derived || (seen.owner.is_some() && is_on(dmi, seen.owner));
        (!is_own).then(|| {
            MACHINE_ID.found(
                "the machine ID came from the template, so this clone and others may get one DHCP address",
                "run `rke2-init seal` on the template, power it off without another boot, and replace this clone",
            )
        })
    }

    pub fn inherited_host_name(&self, facts: &Facts) -> Option<Finding> {
        let name = self.host_name.as_ref()?;
        let is_inherited = facts.host_name.as_ref() == Some(name) && !is_on(&facts.dmi, self.machine);
        is_inherited.then(|| {
            HOST_NAME.found(
                format!("the host name is still the template's, {name}, which every clone would claim"),
                "set `hostname` in the user-data, or `node.name` in the spec",
            )
        })
    }
}
