//! A file that is to become a layer: what it may hold, and which part of it agents get.

use serde_json::{Map as JsonMap, Value as Json};

use crate::finding::Finding;
use crate::finding::catalog::layer::CONTENT;
use crate::finding::catalog::spec::MISSING;
use crate::rke2::keys::{self, Class};
use crate::spec::draft::{parse_one, place};
use crate::spec::sources::Source;
use crate::spec::{Draft, Inputs};
use crate::util::root::Root;
use crate::util::yaml::{self, Place, Style, Value, YamlNode};

pub const MAX_LAYER: usize = 256 << 10;

/// What makes a node that node, what it needs in order to join, and what can never change.
const NOT_IN_A_LAYER: [&str; 14] = [
    "role",
    "provider",
    "node",
    "rke2.node-label",
    "cluster.token",
    "cluster.agent-token",
    "cluster.endpoint",
    "cluster.vip.address",
    "cluster.first-server",
    "cluster.ca",
    "cluster.restore",
    "cluster.layers",
    "vsphere.cluster-id",
    "start",
];
/// These make manifests, which every server must have alike.
const MANIFEST_KEYS: [&str; 5] = ["vsphere", "charts", "manifests", "chart-failure-policy", "cluster.vip"];

pub struct LayerFile {
    /// As it was typed. Servers get this.
    pub text: String,
    /// The warnings of a part of a spec on its own, and its secrets.
    pub draft: Draft,
    tree: Option<YamlNode>,
}

impl LayerFile {
    pub fn parse(shown_as: &str, text: String) -> Self {
        let source = Source { start: Place { file: shown_as.into(), line: 1 }, text: text.clone() };
        let tree = parse_one(&source, &mut Vec::new());
        // The files that it names are on the nodes, which check them.
        let mut inputs = Inputs::empty(&Root::new(Some("/nonexistent".into()))).off_node().fragment();
        inputs.sources.push(source);
        Self { text, draft: Draft::new(&inputs), tree }
    }

    /// Why it cannot be a layer.
    pub fn errors(&self) -> Vec<Finding> {
        let mut errors: Vec<_> = self.draft.findings.iter().filter(|it| it.is_failure()).cloned().collect();
        if errors.iter().all(|error| error.is(&MISSING)) && self.settings().is_empty() {
            return vec![
                CONTENT.found("the file sets nothing", "to take a layer off, use `rke2-init cluster remove`"),
            ];
        }
        let fixed = keys::all().filter(|key| key.class == Class::Fixed).map(|key| format!("rke2.{key}"));
        for key in NOT_IN_A_LAYER.map(String::from).into_iter().chain(fixed) {
            if let Some(node) = self.find(&key) {
                let message = "a layer cannot set this: it is fixed, or a node needs it in order to join";
                errors
                    .push(place(CONTENT.found(message, "keep it in the nodes' own files").at(key), &node.at));
            }
        }
        errors
    }

    /// The first key that every server must have alike.
    pub fn shared_key(&self) -> Option<String> {
        let shared = keys::all().filter(|key| key.shared).map(|key| format!("rke2.{key}"));
        MANIFEST_KEYS.map(String::from).into_iter().chain(shared).find(|key| self.find(key).is_some())
    }

    /// Also finds `key+`, and a `null` in the place of a section, which would wipe the key.
    fn find(&self, key: &str) -> Option<&YamlNode> {
        key.split('.').try_fold(self.tree.as_ref()?, |node, step| match node.map() {
            Some(map) => {
                map.get(step).or_else(|| map.get(&format!("{step}+"))).filter(|node| !node.is_blank())
            }
            None => Some(node),
        })
    }

    /// The same settings as data, with anchors resolved.
    pub fn settings(&self) -> JsonMap<String, Json> {
        let sections = self.tree.iter().filter_map(YamlNode::map).flatten();
        let sections = sections.filter(|(key, node)| !key.starts_with("x-") && !node.is_blank());
        sections
            .map(|(key, node)| (key.clone(), if key == "charts" { node.to_json() } else { as_typed(node) }))
            .collect()
    }

    /// Without all that only servers use. Every node may read this part.
    pub fn for_agents(&self) -> JsonMap<String, Json> {
        let mut settings = self.settings();
        let of_servers = keys::all().filter(|key| key.servers_only).map(|key| format!("rke2.{key}"));
        for key in MANIFEST_KEYS.into_iter().chain(["pod-security"]).map(String::from).chain(of_servers) {
            let (section, name) = match key.split_once('.') {
                Some((section, name)) => (settings.get_mut(section).and_then(Json::as_object_mut), name),
                None => (Some(&mut settings), &*key),
            };
            if let Some(section) = section {
                section.retain(|key, _| key.trim_end_matches('+') != name);
            }
        }
        settings.retain(|_, section| section.as_object().is_none_or(|section| !section.is_empty()));
        settings
    }

    /// Lays `over` on `base` so that the result, as one file, has the effect of the two in turn.
    pub fn combine(base: &mut JsonMap<String, Json>, over: JsonMap<String, Json>) {
        let items = |value: Json| match value {
            Json::Array(items) => items,
            Json::Null => Vec::new(),
            single => vec![single],
        };
        for (key, value) in over {
            if let Some(list) = key.strip_suffix('+') {
                let key = if base.contains_key(list) { list } else { &key };
                let earlier = base.entry(key).or_insert(Json::Null);
                *earlier = [items(earlier.take()), items(value)].concat().into();
                continue;
            }
            base.shift_remove(&format!("{key}+"));
            match (base.get_mut(&key), value) {
                // The keys of `rewrite` are regular expressions, where a final `+` is no request to append.
                (Some(Json::Object(earlier)), Json::Object(later)) if key == "rewrite" => {
                    earlier.extend(later)
                }
                (Some(Json::Object(earlier)), Json::Object(later)) => Self::combine(earlier, later),
                (_, value) => drop(base.insert(key, value)),
            }
        }
    }
}

/// A password of `yes` must not become `true`, and the spec reads a flag or a number from its text just as well.
fn as_typed(node: &YamlNode) -> Json {
    match &node.value {
        Value::Scalar(text, Style::Plain)
            if yaml::boolean(text).is_some_and(|flag| flag.to_string() != **text) =>
        {
            (**text).into()
        }
        Value::Scalar(..) => node.to_json(),
        Value::List(items) => items.iter().map(as_typed).collect(),
        Value::Map(map) => map
            .iter()
            .filter(|(_, node)| !node.is_blank())
            .map(|(key, node)| (key.clone(), as_typed(node)))
            .collect(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn layer(text: &str) -> LayerFile {
        LayerFile::parse("layer.yaml", text.into())
    }

    #[test]
    fn agents_get_nothing_that_is_for_servers_and_their_text_stays_text() {
        let file = layer(
            "x-login: &login {username: on, password: yes}\n\
             registries: {configs: {a.example: {auth: *login}}}\n\
             rke2: {etcd-s3-secret-key: s3, kube-apiserver-arg+: [v=2], kubelet-arg+: [v=2]}\n\
             vsphere: {vcenters: [{password: p}]}\n\
             manifests: {a: b}\n\
             cluster: {vip: {services: true}}\n\
             proxy:\n",
        );
        let expected = json!({
            "registries": {"configs": {"a.example": {"auth": {"username": "on", "password": "yes"}}}},
            "rke2": {"kubelet-arg+": ["v=2"]},
        });
        assert_eq!(Json::from(file.for_agents()), expected);
    }

    #[test]
    fn combined_layers_still_append_to_a_nodes_own_list_unless_one_replaces_it() {
        for (texts, expected) in [
            (["rke2: {tls-san+: a}", "rke2: {tls-san+: [b]}"], json!({"tls-san+": ["a", "b"]})),
            (["rke2: {tls-san: [a]}", "rke2: {tls-san+: [b]}"], json!({"tls-san": ["a", "b"]})),
            (
                ["rke2: {tls-san+: [a], debug: true}", "rke2: {tls-san: [b]}"],
                json!({"debug": true, "tls-san": ["b"]}),
            ),
        ] {
            let mut combined = JsonMap::new();
            texts.iter().for_each(|text| LayerFile::combine(&mut combined, layer(text).settings()));
            assert_eq!(combined["rke2"], expected);
        }
    }
}
