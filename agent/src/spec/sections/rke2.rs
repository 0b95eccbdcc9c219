//! `rke2:`, typed by the table of RKE2's keys.

use serde_json::Value;

use crate::finding::catalog::spec::{OWNED_KEY, VALUE};
use crate::rke2::keys::{self, ValueKind};
use crate::rke2::{Setting, Settings, key};
use crate::spec::Item;
use crate::spec::decode::{Decode, Decoder, Fields, unknown_key};
use crate::util::secret::Secret;
use crate::util::yaml::YamlNode;

const PROVIDER_NAME: &keys::Key = key!("cloud-provider-name");

impl Decode for Settings {
    const REQUIRED: bool = false;

    fn decode(node: &YamlNode, decoder: &mut Decoder) -> Option<Self> {
        let map = node.map().or_else(|| decoder.expected("a map of RKE2's keys"))?;
        let mut settings = Self::default();
        for (name, node) in map {
            let key = keys::find(name);
            // `provider` has no word for RKE2's other providers, such as Harvester.
            let is_other_provider = key == Some(PROVIDER_NAME)
                && decoder.says("provider", "external")
                && !matches!(node.text(), Some("vsphere" | "rancher-vsphere"));
            if let (Some((reason, fix)), false) = (key.and_then(keys::Key::refusal), is_other_provider) {
                decoder.within(name, &node.at, |decoder| decoder.report(OWNED_KEY.found(reason, fix)));
            } else if let Some(key) = key {
                let setting = decoder.within(name, &node.at, |decoder| setting(key.kind, node, decoder));
                settings.0.extend(setting.map(|setting| (key, setting)));
            } else {
                let known: Vec<_> = keys::of_users().map(|key| key.name).collect();
                let hint =
                    "a key newer than rke2-init's table can go in a file in /etc/rancher/rke2/config.yaml.d";
                unknown_key(name, node, &known, hint, decoder);
            }
        }
        // So that the order of files and lines changes no output.
        settings.0.sort_by_cached_key(|key, _| key.name);
        Some(settings)
    }

    fn blank() -> Self {
        Self::default()
    }

    fn schema() -> Value {
        let mut schema = Fields::schema();
        for key in keys::of_users().chain([PROVIDER_NAME]) {
            let describe = match key.kind {
                ValueKind::Text => Fields::describe::<String>,
                ValueKind::Secret => Fields::describe::<Secret>,
                ValueKind::List | ValueKind::Arguments => Fields::describe::<Vec<String>>,
                ValueKind::Flag => Fields::describe::<bool>,
                ValueKind::Number => Fields::describe::<u32>,
            };
            describe(
                &mut schema,
                key.name,
                if key.servers_only { "For servers." } else { "For both roles." },
                true,
            );
        }
        schema
    }
}

/// `None` also for a key with no value, which RKE2 would count as set.
fn setting(kind: ValueKind, node: &YamlNode, decoder: &mut Decoder) -> Option<Setting> {
    if node.is_null() {
        return None;
    }
    let list = |items: Vec<String>| (!items.is_empty()).then_some(Setting::List(items));
    match kind {
        ValueKind::Text => match String::decode(node, decoder)? {
            text if text.trim().is_empty() => {
                decoder.reject(&VALUE, "is empty", "give a value, or leave the key out")
            }
            text => Some(Setting::Text(text)),
        },
        ValueKind::Secret => Secret::decode(node, decoder).map(Setting::Secret),
        ValueKind::List => list(Vec::<Item>::decode(node, decoder)?.into_iter().map(|item| item.0).collect()),
        ValueKind::Arguments => list(Vec::decode(node, decoder)?),
        ValueKind::Flag => bool::decode(node, decoder).map(Setting::Flag),
        ValueKind::Number => u32::decode(node, decoder).map(Setting::Number),
    }
}
