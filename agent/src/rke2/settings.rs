//! RKE2's settings by key, and the values that it ends up with.

use std::net::IpAddr;
use std::path::Path;

use indexmap::IndexMap;
use ipnet::IpNet;
use serde_json::{Value, json};

use super::keys::{self, Key, ValueKind};
use super::{Cni, ConfigFile, Family, Ranges, Version, key};
use crate::util::choice::Choice;
use crate::util::joined;
use crate::util::secret::Secret;
use crate::util::yaml::{self, YamlNode};

#[derive(Clone, Debug, PartialEq)]
pub enum Setting {
    Text(String),
    Secret(Secret),
    List(Vec<String>),
    Flag(bool),
    Number(u32),
}

/// In the order in which they are written.
#[derive(Clone, Debug, Default)]
pub struct Settings(pub IndexMap<&'static Key, Setting>);

impl Settings {
    /// What RKE2 makes of these settings with `files` read after them, as it reads `config.yaml.d`.
    pub fn overlaid<'a>(mut self, files: impl IntoIterator<Item = &'a ConfigFile>) -> Self {
        for (name, node) in files.into_iter().filter_map(|file| file.keys.as_ref()).flatten() {
            let Some(key) = keys::find(name.trim_end_matches('+')) else { continue };
            match Setting::read(key.kind, node) {
                Some(Setting::List(items)) if name.ends_with('+') => self.append(key, items),
                Some(setting) => self.set(key, setting),
                None if name.ends_with('+') => {}
                None => drop(self.0.shift_remove(key)),
            }
        }
        self
    }

    pub fn set(&mut self, key: &'static Key, setting: Setting) {
        self.0.insert(key, setting);
    }

    pub fn append(&mut self, key: &'static Key, items: Vec<String>) {
        if !items.is_empty() {
            let all = crate::util::distinct(self.list(key).iter().cloned().chain(items));
            self.set(key, Setting::List(all));
        }
    }

    pub fn has(&self, key: &Key) -> bool {
        self.0.contains_key(key)
    }

    /// The text that is set, or else RKE2's default.
    pub fn text(&self, key: &Key) -> Option<&str> {
        match self.0.get(key) {
            Some(Setting::Text(text)) => Some(text),
            _ => key.default,
        }
    }

    pub fn secret(&self, key: &Key) -> Option<&Secret> {
        match self.0.get(key)? {
            Setting::Secret(secret) => Some(secret),
            _ => None,
        }
    }

    pub fn list(&self, key: &Key) -> &[String] {
        match self.0.get(key) {
            Some(Setting::List(items)) => items,
            _ => &[],
        }
    }

    pub fn flag(&self, key: &Key) -> Option<bool> {
        match self.0.get(key)? {
            Setting::Flag(flag) => Some(*flag),
            _ => None,
        }
    }

    pub fn is_on(&self, key: &Key) -> bool {
        self.flag(key).unwrap_or(key.default == Some("true"))
    }

    /// The value of `name` in a `*-arg` list, where the last item counts and a bare name means `true`.
    pub fn argument(&self, key: &Key, name: &str) -> Option<&str> {
        let items = self.list(key).iter().map(|item| item.trim().trim_start_matches('-'));
        let mut pairs = items.map(|item| item.split_once('=').unwrap_or((item, "true")));
        pairs.rfind(|(given, _)| *given == name).map(|(_, value)| value)
    }

    pub fn data_dir(&self) -> &Path {
        Path::new(self.text(key!("data-dir")).unwrap_or_default())
    }

    /// The main CNI, if one is named.
    pub fn cni(&self) -> Option<Cni> {
        self.list(key!("cni")).last().and_then(|name| Cni::named(name))
    }

    pub fn is_cis(&self) -> bool {
        self.text(key!("profile")) == Some("cis")
    }

    /// Without etcd, another datastore or a server to join, RKE2 keeps the cluster in SQLite.
    pub fn uses_sqlite(&self) -> bool {
        self.is_on(key!("disable-etcd")) && !self.has(key!("datastore-endpoint")) && !self.has(key!("server"))
    }

    /// Whether a server runs RKE2's own cloud controller. Up to v1.35, any provider's name switches it off.
    pub fn runs_cloud_controller(&self, version: Option<Version>) -> bool {
        !self.is_on(key!("disable-cloud-controller"))
            && match self.text(key!("cloud-provider-name")) {
                None | Some("ovirt") => true,
                Some("rancher-vsphere" | "harvester") => false,
                Some(_) => version.is_none_or(|version| version.minor >= 36),
            }
    }

    /// The ranges as given, or else RKE2's defaults, which follow the node's first address family.
    pub fn ranges(&self, family: Family) -> Ranges {
        let ranges = |key, [ipv4, ipv6]: [&str; 2]| {
            let default = if family == Family::Ipv4 { ipv4 } else { ipv6 };
            let given = self.networks(key);
            if given.is_empty() { default.parse().into_iter().collect() } else { given }
        };
        Ranges {
            pods: ranges(key!("cluster-cidr"), ["10.42.0.0/16", "fd00:42::/56"]),
            services: ranges(key!("service-cidr"), ["10.43.0.0/16", "fd00:43::/112"]),
            domain: self.text(key!("cluster-domain")).unwrap_or_default().to_owned(),
        }
    }

    pub fn networks(&self, key: &Key) -> Vec<IpNet> {
        self.list(key)
            .iter()
            .filter_map(|range| range.parse().ok())
            .map(|range: IpNet| range.trunc())
            .collect()
    }

    /// The value that RKE2 runs with, defaults included, in one spelling. A secret shows only as `set`.
    pub fn value(&self, key: &Key, family: Family) -> String {
        let ranges = || self.ranges(family);
        match self.0.get(key) {
            _ if key == key!("cluster-cidr") => joined(ranges().pods, ","),
            _ if key == key!("service-cidr") => joined(ranges().services, ","),
            None if key == key!("cluster-dns") => {
                joined(ranges().services.iter().filter_map(tenth_address), ",")
            }
            Some(Setting::List(items)) if key == key!("cluster-dns") => {
                joined(items.iter().filter_map(|item| item.parse::<IpAddr>().ok()), ",")
            }
            Some(Setting::Text(text)) => text.trim().to_owned(),
            Some(Setting::Secret(_)) => "set".into(),
            Some(Setting::List(items)) => items.join(","),
            Some(Setting::Flag(flag)) => flag.to_string(),
            Some(Setting::Number(number)) => number.to_string(),
            None => key.default.unwrap_or(if key.kind == ValueKind::Flag { "false" } else { "" }).to_owned(),
        }
    }
}

impl Setting {
    pub fn to_json(&self) -> Value {
        match self {
            Self::Text(text) => json!(text),
            Self::Secret(secret) => json!(secret.expose()),
            Self::List(items) => json!(items),
            Self::Flag(flag) => json!(flag),
            Self::Number(number) => json!(number),
        }
    }

    /// As RKE2 reads a value in its config. `None` is as good as no value.
    fn read(kind: ValueKind, node: &YamlNode) -> Option<Self> {
        let texts = node.go_texts();
        let mut texts = texts.iter().map(String::as_str);
        let list = |items: Vec<&str>| {
            let items: Vec<_> =
                items.into_iter().filter(|item| !item.is_empty()).map(str::to_owned).collect();
            (!items.is_empty()).then_some(Self::List(items))
        };
        match kind {
            ValueKind::List => list(texts.flat_map(|text| text.split(',')).map(str::trim).collect()),
            ValueKind::Arguments => list(texts.collect()),
            ValueKind::Text => texts.rfind(|text| !text.is_empty()).map(|text| Self::Text(text.into())),
            ValueKind::Secret => {
                texts.rfind(|text| !text.is_empty()).map(|text| Self::Secret(Secret::new(text)))
            }
            // A count below zero, such as a retention of -1, means to RKE2 what zero does.
            ValueKind::Number => texts
                .next_back()?
                .parse::<i32>()
                .ok()
                .map(|number| Self::Number(number.max(0).unsigned_abs())),
            // Go's own spellings come on top of YAML's.
            ValueKind::Flag => texts
                .next_back()
                .map(|text| yaml::boolean(text).unwrap_or(matches!(text, "1" | "t" | "T" | "y" | "Y")))
                .map(Self::Flag),
        }
    }
}

fn tenth_address(range: &IpNet) -> Option<IpAddr> {
    Some(match range.network() {
        IpAddr::V4(first) => IpAddr::V4(first.to_bits().checked_add(10)?.into()),
        IpAddr::V6(first) => IpAddr::V6(first.to_bits().checked_add(10)?.into()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn effective(files: &[&str]) -> Settings {
        let files: Vec<_> = files.iter().map(|text| ConfigFile::parse("".into(), text)).collect();
        Settings::default().overlaid(&files)
    }

    #[test]
    fn a_later_file_replaces_or_appends_as_in_rke2() {
        let settings = effective(&[
            "cni: [multus, calico]\nnode-label: a=1\ntls-san: x\ndebug: yes",
            "cni: cilium\nnode-label+: b=2\ntls-san: []\nno-such-key: 1",
        ]);
        assert_eq!(settings.list(key!("cni")), ["cilium"]);
        assert_eq!(settings.list(key!("node-label")), ["a=1", "b=2"]);
        assert!(!settings.has(key!("tls-san")) && settings.is_on(key!("debug")));
    }

    #[test]
    fn a_default_and_the_same_value_written_out_are_one_value() {
        let written = effective(&[
            "cni: canal\ncluster-cidr: 10.42.0.1/16\ncluster-dns: 10.43.0.10\ndisable-etcd: no\ncluster-domain: cluster.local",
        ]);
        for key in keys::all() {
            assert_eq!(
                written.value(key, Family::Ipv4),
                Settings::default().value(key, Family::Ipv4),
                "{key}"
            );
        }
        assert_eq!(Settings::default().value(key!("cluster-dns"), Family::Ipv6), "fd00:43::a");
    }
}
