//! Further settings for the vSphere drivers' own config files.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use crate::finding::catalog::spec::{OWNED_KEY, VALUE};
use crate::spec::decode::{Decode, Decoder};
use crate::util::gcfg::{self, Heading};
use crate::util::secret::Secret;
use crate::util::yaml::YamlNode;

/// A part of the CPI's vsphere.yaml.
#[derive(Clone, Debug)]
pub struct CpiConfig(pub Map<String, Value>);

impl Decode for CpiConfig {
    const REQUIRED: bool = false;

    fn decode(node: &YamlNode, decoder: &mut Decoder) -> Option<Self> {
        let Value::Object(config) = node.to_json() else {
            return decoder.expected("the sections of vsphere.yaml as a map, with no `|`");
        };
        let vcenters = config.get("vcenter").and_then(Value::as_object).into_iter().flat_map(Map::values);
        if vcenters.chain(config.get("global")).any(|section| section.get("password").is_some()) {
            let message = "holds a password, and this config goes into a ConfigMap";
            return decoder.reject(&OWNED_KEY, message, "give it under `vsphere.vcenters`");
        }
        Some(Self(config))
    }

    fn blank() -> Self {
        Self(Map::new())
    }

    fn schema() -> Value {
        json!({"type": "object"})
    }
}

/// Entries of the CSI's csi-vsphere.conf, sorted so that the order of lines changes no output.
#[derive(Clone, Debug)]
pub struct CsiConfig(pub BTreeMap<(Heading, String), Secret>);

impl Decode for CsiConfig {
    const REQUIRED: bool = false;

    fn decode(node: &YamlNode, decoder: &mut Decoder) -> Option<Self> {
        let mut entries = BTreeMap::new();
        for (name, section) in
            node.map().or_else(|| decoder.expected("the sections of csi-vsphere.conf as a map"))?
        {
            let (Some(heading), Some(keys)) = (Heading::parse(name), section.map()) else {
                if section.is_null() {
                    continue;
                }
                return decoder
                    .expected("each section as `Name:` or `Name \"subsection\":`, with its keys below it");
            };
            for (key, node) in keys.iter().filter(|(_, node)| !node.is_null()) {
                let value =
                    decoder.within(&format!("{name}.{key}"), &node.at, |decoder| entry(key, node, decoder));
                entries.extend(value.map(|value| ((heading.clone(), key.clone()), value)));
            }
        }
        Some(Self(entries))
    }

    fn blank() -> Self {
        Self(BTreeMap::new())
    }

    fn schema() -> Value {
        json!({"type": "object", "additionalProperties": {"type": ["object", "null"]}})
    }
}

fn entry(key: &str, node: &YamlNode, decoder: &mut Decoder) -> Option<Secret> {
    match key.to_lowercase().as_str() {
        "cluster-id" => decoder.reject(&OWNED_KEY, "rke2-init sets this key", "use `vsphere.cluster-id`"),
        "password" => decoder.secret(node),
        _ if gcfg::is_name(key) => String::decode(node, decoder).map(|text| Secret::new(&text)),
        _ => decoder.reject(&VALUE, "is not a key that the CSI could read", "use letters, digits and `-`"),
    }
}
