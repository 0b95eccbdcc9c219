//! A spec in the form that the state keeps: merged, with the files that it names, and with no comments.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::decode::Decoder;
use super::{Inputs, Spec};
use crate::finding::Finding;
use crate::rke2::keys::{self, ValueKind};
use crate::util::root::Root;
use crate::util::secret::Secret;
use crate::util::sha256_hex;
use crate::util::yaml::{Place, Style, Value, YamlNode};

/// A scalar is stored as its text behind one of these letters, because its style decides how it is read.
const STYLES: [(char, Style); 4] =
    [('p', Style::Plain), ('q', Style::Quoted), ('|', Style::Block), ('b', Style::Binary)];

#[derive(Clone)]
pub struct StoredSpec {
    /// The digest of its bytes.
    pub id: String,
    pub spec: Arc<Spec>,
    source: Arc<StoredSource>,
}

#[derive(Serialize, Deserialize)]
struct StoredSource {
    tree: Json,
    files: BTreeMap<PathBuf, String>,
}

impl StoredSpec {
    pub(super) fn new(spec: Spec, tree: &YamlNode, files: BTreeMap<PathBuf, String>) -> Self {
        let mut tree = encode(tree);
        if !spec.is_server() {
            drop_servers_secrets(&mut tree, &spec);
        }
        let stored =
            Self { id: String::new(), spec: spec.into(), source: StoredSource { tree, files }.into() };
        Self { id: sha256_hex(&stored.bytes()), ..stored }
    }

    pub fn bytes(&self) -> Vec<u8> {
        serde_json::to_vec(&*self.source).unwrap_or_default()
    }

    /// The rules are not applied again: a stricter release must not reject what a node already runs on.
    pub fn open(bytes: &[u8]) -> Option<Self> {
        Self::open_with_secrets(bytes).map(|(stored, _)| stored)
    }

    pub fn open_with_secrets(bytes: &[u8]) -> Option<(Self, Vec<Secret>)> {
        let source: StoredSource = serde_json::from_slice(bytes).ok()?;
        let tree = decode(&source.tree, &Place { file: "the accepted spec".into(), line: 1 })?;
        let mut inputs = Inputs::empty(&Root::new(None));
        inputs.delivered =
            source.files.iter().map(|(path, text)| (path.clone(), text.clone().into())).collect();
        let mut decoder = Decoder::new(&inputs, &tree);
        let spec: Spec = decoder.value("", &tree);
        let is_whole = !decoder.findings.iter().any(Finding::is_failure);
        let secrets = decoder.secrets.into_iter().map(|(_, secret)| secret).collect();
        is_whole.then(|| (Self { id: sha256_hex(bytes), spec: spec.into(), source: source.into() }, secrets))
    }

    /// The values by their key, down to the second level, with the text of the files that they name.
    pub fn values(&self) -> BTreeMap<String, Json> {
        self.source.values()
    }

    /// The keys whose values differ, down to the second level, such as `rke2.cni`. Quoting and order do not count.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let (ours, theirs) = (self.source.values(), other.source.values());
        let keys: BTreeSet<_> = ours.keys().chain(theirs.keys()).collect();
        keys.into_iter().filter(|key| ours.get(*key) != theirs.get(*key)).cloned().collect()
    }
}

impl StoredSource {
    fn values(&self) -> BTreeMap<String, Json> {
        let mut values = BTreeMap::new();
        for (section, content) in self.tree.as_object().into_iter().flatten() {
            match self.plain(content) {
                Json::Object(map) => {
                    values.extend(map.into_iter().map(|(key, it)| (format!("{section}.{key}"), it)))
                }
                other => values.extend([(section.clone(), other)]),
            }
        }
        values.retain(|_, value| value != "");
        values
    }

    /// Without styles, and with each `{file: PATH}` replaced by its text.
    fn plain(&self, value: &Json) -> Json {
        let text = |value: &Json| Some(value.as_str()?.get(1..)?.to_owned());
        match (value, text(&value["file"]).and_then(|path| self.files.get(Path::new(&path)))) {
            (_, Some(content)) => content.trim_end_matches('\n').into(),
            (Json::Object(map), _) => {
                map.iter().map(|(key, value)| (key.clone(), self.plain(value))).collect()
            }
            (Json::Array(items), _) => match &items[..] {
                [only] => self.plain(only),
                _ => items.iter().map(|item| self.plain(item)).collect(),
            },
            _ => text(value).unwrap_or_default().trim_end_matches('\n').into(),
        }
    }
}

/// An agent may be given a server's whole spec, and must get no copy of those secrets from us.
fn drop_servers_secrets(tree: &mut Json, spec: &Spec) {
    let mut remove = |section: &str, key: &str| {
        tree.pointer_mut(section).and_then(Json::as_object_mut).and_then(|map| map.shift_remove(key));
    };
    remove("", "charts");
    remove("", "manifests");
    remove("/vsphere", "vcenters");
    remove("/cluster", "ca");
    if spec.cluster.agent_token.is_some() {
        remove("/cluster", "token");
    }
    for key in keys::all()
        .filter(|key| key.servers_only && matches!(key.kind, ValueKind::Secret | ValueKind::Arguments))
    {
        remove("/rke2", key.name);
    }
}

fn encode(node: &YamlNode) -> Json {
    match &node.value {
        Value::Scalar(text, style) => {
            let letter = STYLES.iter().find(|(_, known)| known == style).map(|(letter, _)| *letter);
            letter.into_iter().chain(text.chars()).collect::<String>().into()
        }
        Value::List(items) => items.iter().map(encode).collect(),
        Value::Map(map) => map.iter().map(|(key, node)| (key.clone(), encode(node))).collect(),
    }
}

fn decode(value: &Json, at: &Place) -> Option<YamlNode> {
    let value = match value {
        Json::Array(items) => Value::List(items.iter().map(|item| decode(item, at)).collect::<Option<_>>()?),
        Json::Object(map) => Value::Map(
            map.iter().map(|(key, item)| Some((key.clone(), decode(item, at)?))).collect::<Option<_>>()?,
        ),
        scalar => STYLES.iter().find_map(|(letter, style)| {
            Some(Value::Scalar(scalar.as_str()?.strip_prefix(*letter)?.into(), *style))
        })?,
    };
    Some(YamlNode { at: at.clone(), value })
}

/// The source holds secrets.
impl fmt::Debug for StoredSpec {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "StoredSpec({})", self.id)
    }
}
