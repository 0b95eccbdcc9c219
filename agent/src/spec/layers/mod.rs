//! Layers: parts of the spec that come from the cluster. A node keeps a copy, so that a boot needs no API server.

mod file;

use std::collections::BTreeMap;
use std::io;

pub use file::{LayerFile, MAX_LAYER};
use serde::{Deserialize, Serialize};

use super::draft::{parse_one, place};
use super::merge::merge;
use super::sources::{Inputs, Source};
use crate::finding::Finding;
use crate::finding::catalog::layer::{OVERRIDE, UNKNOWN};
use crate::finding::catalog::spec::FILE;
use crate::util::joined;
use crate::util::root::Root;
use crate::util::yaml::{self, Map, Place, Value, YamlNode};

pub const LAYERS_FILE: &str = "/var/lib/rke2-init/layers.json";

/// By name, which is the order of merging.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HeldLayers(pub BTreeMap<String, HeldLayer>);

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct HeldLayer {
    pub revision: String,
    /// `None` where the layer is removed or does not select this node. The revision stays, so that a restore
    /// cannot bring an earlier one back.
    pub text: Option<String>,
    /// The cluster's record does not have this revision.
    pub is_unknown: bool,
}

impl HeldLayers {
    pub fn read(root: &Root) -> io::Result<Self> {
        let Some(bytes) = root.read(LAYERS_FILE)? else { return Ok(Self::default()) };
        // The parser's own message could quote a secret.
        serde_json::from_slice(&bytes)
            .map_err(|_| io::Error::new(io::ErrorKind::InvalidData, "it is damaged"))
    }

    pub(super) fn read_or_report(root: &Root, findings: &mut Vec<Finding>) -> Self {
        Self::read(root).unwrap_or_else(|error| {
            let found = |fix| FILE.found(format!("cannot be read: {error}"), fix).in_file(LAYERS_FILE);
            findings.push(match error.kind() {
                io::ErrorKind::PermissionDenied => {
                    found("run as root to include the cluster's layers").into_warning()
                }
                _ => found("rke2-init.service fetches the layers again when it reaches the API server"),
            });
            Self::default()
        })
    }

    pub fn with(mut self, name: &str, layer: Option<&HeldLayer>) -> Self {
        self.0.remove(name);
        self.0.extend(layer.map(|layer| (name.to_owned(), layer.clone())));
        self
    }

    /// The revision of each layer that is part of this node's spec.
    fn revisions(&self) -> BTreeMap<String, String> {
        let in_use = self.0.iter().filter(|(_, layer)| layer.text.is_some());
        in_use.map(|(name, layer)| (name.clone(), layer.revision.clone())).collect()
    }

    pub fn describe(revisions: &BTreeMap<String, String>) -> String {
        joined(revisions.iter().map(|(name, revision)| format!("{name}@{revision}")), ",")
    }

    /// Merges the layers over the node's own files, unless those say `cluster.layers: false`. Returns their revisions.
    pub(super) fn lay_over(&self, merged: &mut Map, findings: &mut Vec<Finding>) -> BTreeMap<String, String> {
        let switch = merged.get("cluster").and_then(|cluster| cluster.get("layers")?.text());
        if self.0.is_empty() || switch.and_then(yaml::boolean) == Some(false) {
            return BTreeMap::new();
        }
        let local = merged.clone();
        for (name, layer) in &self.0 {
            if layer.is_unknown {
                findings.push(UNKNOWN.found(
                    format!(
                        "the cluster has no record of revision {} of the layer {name}, as after a restore, so this node keeps it",
                        layer.revision
                    ),
                    "set the layer again with `rke2-init cluster apply`, or remove it with `rke2-init cluster remove`",
                ));
            }
            let Some(text) = layer.text.clone() else { continue };
            let source = Source { start: Place { file: format!("layer {name}").into(), line: 1 }, text };
            if let Some(YamlNode { value: Value::Map(map), .. }) = parse_one(&source, findings) {
                find_overrides(&local, &map, "", name, findings);
                merge(merged, map);
            }
        }
        self.revisions()
    }
}

impl Inputs {
    /// As if the node held this revision too.
    pub fn with_layer(mut self, name: &str, layer: &HeldLayer) -> Self {
        self.layers = self.layers.with(name, Some(layer));
        self
    }
}

fn find_overrides(local: &Map, layer: &Map, parent: &str, name: &str, findings: &mut Vec<Finding>) {
    for (key, theirs) in layer.iter().filter(|(_, node)| !node.is_blank()) {
        let Some(ours) = local.get(key).filter(|ours| !ours.is_null()) else { continue };
        let path = format!("{parent}{key}");
        if let (Some(ours), Some(theirs)) = (ours.map(), theirs.map()) {
            find_overrides(ours, theirs, &format!("{path}."), name, findings);
        } else if ours.to_json() != theirs.to_json() && !path.starts_with("x-") {
            let fix = "change it with `rke2-init cluster apply`, since an edit here has no effect";
            findings.push(place(
                OVERRIDE.found(format!("the layer {name} overrides this"), fix).at(path),
                &ours.at,
            ));
        }
    }
}
