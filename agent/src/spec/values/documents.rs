//! YAML that the user writes for Kubernetes: chart values and manifests.

use std::collections::HashSet;
use std::fmt;

use serde_json::{Map, Value, json};

use crate::finding::catalog::spec::MANIFEST;
use crate::spec::decode::{Decode, Decoder};
use crate::util::secret::Secret;
use crate::util::yaml::{self, Style, YamlNode};

#[derive(Clone, Debug)]
pub struct ChartValues(pub Map<String, Value>);

impl Decode for ChartValues {
    fn decode(node: &YamlNode, decoder: &mut Decoder) -> Option<Self> {
        match chart_value("", node) {
            Value::Object(values) => Some(Self(values)),
            _ => decoder.expected("the chart's values as a map, with no `|`"),
        }
    }

    fn blank() -> Self {
        Self(Map::new())
    }

    fn schema() -> Value {
        json!({"type": "object"})
    }
}

/// As `Node::to_json`, except that a file mode such as `0440` is the number that Kubernetes needs.
pub(in crate::spec) fn chart_value(key: &str, node: &YamlNode) -> Value {
    match &node.value {
        yaml::Value::Map(map) => {
            map.iter().map(|(key, node)| (key.clone(), chart_value(key, node))).collect()
        }
        yaml::Value::List(items) => items.iter().map(|item| chart_value("", item)).collect(),
        yaml::Value::Scalar(text, Style::Plain) if key.to_lowercase().ends_with("mode") => {
            let digits = text.strip_prefix("0o").or(text.strip_prefix('0'));
            digits.and_then(|digits| u32::from_str_radix(digits, 8).ok()).map_or(node.to_json(), Value::from)
        }
        yaml::Value::Scalar(..) => node.to_json(),
    }
}

/// What names a Kubernetes object.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Object {
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
}

impl Object {
    /// The objects in a manifest file, as far as it can be understood.
    pub fn all_in(text: &str) -> Vec<Self> {
        let documents = yaml::parse(text).unwrap_or_default().documents;
        documents.iter().flat_map(unwrap_list).filter_map(Self::of).collect()
    }

    /// The objects of the manifest `before` that are in none of those `after`.
    pub fn dropped<'a>(before: &str, after: impl IntoIterator<Item = &'a str>) -> Vec<Self> {
        let staying: HashSet<_> = after.into_iter().flat_map(Self::all_in).collect();
        Self::all_in(before).into_iter().filter(|object| !staying.contains(object)).collect()
    }

    fn of(document: &YamlNode) -> Option<Self> {
        let text = |node: Option<&YamlNode>| node?.text().map(str::to_owned);
        let metadata = document.get("metadata")?;
        document.get("apiVersion")?;
        Some(Self {
            kind: text(document.get("kind"))?,
            namespace: text(metadata.get("namespace")),
            name: text(metadata.get("name"))?,
        })
    }

    /// The bundled chart that this object configures, if it is a HelmChartConfig.
    pub fn configured_chart(&self) -> Option<&str> {
        let is_beside_charts = self.namespace.as_deref().is_none_or(|namespace| namespace == "kube-system");
        (self.kind == "HelmChartConfig" && is_beside_charts).then_some(&self.name)
    }
}

fn unwrap_list(document: &YamlNode) -> &[YamlNode] {
    let is_list = document.get("kind").and_then(YamlNode::text).is_some_and(|kind| kind.ends_with("List"));
    match document.get("items") {
        Some(items) if is_list => items.items(),
        _ => std::slice::from_ref(document),
    }
}

impl fmt::Display for Object {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(out, "{} {namespace}/{}", self.kind, self.name),
            None => write!(out, "{} {}", self.kind, self.name),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Manifest {
    /// It may hold Secrets.
    pub text: Secret,
    pub objects: Vec<Object>,
}

impl Decode for Manifest {
    fn decode(node: &YamlNode, decoder: &mut Decoder) -> Option<Self> {
        let (text, _) = decoder.text_or_file(node, "the manifest as text after `|`")?;
        match objects(&text) {
            Ok(objects) => Some(Self { text: Secret::new(&text), objects }),
            Err((line, fault)) => decoder.reject(
                &MANIFEST,
                format!("line {line} of the manifest: {fault}"),
                "correct it: one failing file makes RKE2 reapply every manifest every 15 seconds",
            ),
        }
    }

    fn blank() -> Self {
        Self { text: Secret::blank(), objects: Vec::new() }
    }

    fn schema() -> Value {
        Secret::schema()
    }
}

fn objects(text: &str) -> Result<Vec<Object>, (usize, String)> {
    // RKE2 deletes every object of a file that becomes empty, and a half-written file looks just like that.
    if text.trim().is_empty() {
        return Err((1, "it is empty (to delete its objects, leave a comment in it)".into()));
    }
    let parsed = yaml::parse(text).map_err(|error| (error.at.line, error.message))?;
    if let Some(duplicate) = parsed.duplicates.first() {
        return Err((
            duplicate.at.line,
            format!("duplicate key, first set on line {}", duplicate.first_line),
        ));
    }
    let incomplete =
        |document: &YamlNode| (document.at.line, "an object needs apiVersion, kind and metadata.name".into());
    parsed
        .documents
        .iter()
        .flat_map(unwrap_list)
        .map(|item| Object::of(item).ok_or_else(|| incomplete(item)))
        .collect()
}
