//! What the template was, so that a clone can tell what it has inherited.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::rke2::Installed;
use crate::util::root::Root;

pub const TEMPLATE_FILE: &str = "/var/lib/rke2-init/template.json";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct TemplateRecord {
    /// The VM that was sealed, and its name.
    pub machine: Option<Uuid>,
    pub host_name: Option<String>,
    pub machine_ids: Vec<SeenId>,
    pub iscsi_names: Vec<SeenId>,
    /// So that a clone's first boot need not run RKE2 to learn its version.
    pub rke2: Option<Installed>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SeenId {
    pub digest: String,
    /// The one VM that may have it. An ID that `seal` removed has none.
    pub owner: Option<Uuid>,
}

impl TemplateRecord {
    /// A lost record only means that there is nothing to compare with.
    pub fn read(root: &Root) -> Self {
        root.text(TEMPLATE_FILE)
            .ok()
            .flatten()
            .and_then(|text| serde_json::from_str(&text).ok())
            .unwrap_or_default()
    }
}
