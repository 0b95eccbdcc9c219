//! YAML as it was typed: scalars stay text until a reader asks for a type, and every node knows its line.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value as Json;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub file: Arc<str>,
    pub line: usize,
}

pub type Map = IndexMap<String, YamlNode>;

#[derive(Clone, Debug)]
pub struct YamlNode {
    /// For a map's value, the line of its key.
    pub at: Place,
    pub value: Value,
}

#[derive(Clone, Debug)]
pub enum Value {
    Scalar(Arc<str>, Style),
    List(Vec<YamlNode>),
    Map(Map),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Plain,
    Quoted,
    /// `|` or `>`.
    Block,
    /// Base64 under the `!!binary` tag.
    Binary,
}

impl YamlNode {
    /// Nothing was typed after the key.
    pub fn is_blank(&self) -> bool {
        matches!(&self.value, Value::Scalar(text, Style::Plain) if text.is_empty())
    }

    pub fn is_null(&self) -> bool {
        matches!(&self.value, Value::Scalar(text, Style::Plain)
            if matches!(&**text, "" | "~" | "null" | "Null" | "NULL"))
    }

    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Scalar(text, _) if !self.is_null() => Some(text),
            _ => None,
        }
    }

    pub fn style(&self) -> Option<Style> {
        match self.value {
            Value::Scalar(_, style) => Some(style),
            _ => None,
        }
    }

    pub fn map(&self) -> Option<&Map> {
        match &self.value {
            Value::Map(map) => Some(map),
            _ => None,
        }
    }

    pub fn get(&self, key: &str) -> Option<&YamlNode> {
        self.map()?.get(key).filter(|node| !node.is_null())
    }

    /// A list's items; a single value counts as a list of one.
    pub fn items(&self) -> &[YamlNode] {
        match &self.value {
            Value::List(items) => items,
            _ if self.is_null() => &[],
            _ => std::slice::from_ref(self),
        }
    }

    /// For data with no schema. A number counts as one only if it prints back as typed, so `1.30` stays text.
    pub fn to_json(&self) -> Json {
        match &self.value {
            Value::Scalar(..) if self.is_null() => Json::Null,
            Value::Scalar(text, Style::Plain) => {
                let number = || text.parse::<serde_json::Number>().ok().filter(|n| n.to_string() == **text);
                boolean(text)
                    .map(Json::Bool)
                    .or_else(|| number().map(Json::Number))
                    .unwrap_or((**text).into())
            }
            Value::Scalar(text, _) => (**text).into(),
            Value::List(items) => items.iter().map(YamlNode::to_json).collect(),
            Value::Map(map) => map.iter().map(|(key, node)| (key.clone(), node.to_json())).collect(),
        }
    }
}

pub fn boolean(text: &str) -> Option<bool> {
    let is_any = |words: [&str; 3]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    [(true, ["true", "yes", "on"]), (false, ["false", "no", "off"])]
        .into_iter()
        .find_map(|(value, words)| is_any(words).then_some(value))
}
