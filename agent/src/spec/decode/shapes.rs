//! Decoding for the general shapes: words, text, options, lists and maps.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::{Decode, Decoder};
use crate::finding::catalog::spec::VALUE;
use crate::util::choice::Choice;
use crate::util::yaml::{self, Style, Value, YamlNode};

/// A value that is parsed from one short scalar.
pub trait Word: Sized {
    /// Completes "write ...".
    const EXPECTED: &str;

    fn parse(text: &str) -> Option<Self>;

    fn stand_in() -> Self;

    fn word_schema() -> Json {
        json!({"type": ["string", "number"]})
    }
}

impl<T: Word> Decode for T {
    const SPLITS: bool = true;

    fn decode(node: &YamlNode, decoder: &mut Decoder) -> Option<Self> {
        node.text().and_then(|text| T::parse(text.trim())).or_else(|| match node.text() {
            // Full-width letters, curly quotes and long dashes look right on the screen.
            Some(text) if !text.is_ascii() => decoder.reject(
                &VALUE,
                "holds a character that is not ASCII",
                format!("type it again, as {}", T::EXPECTED),
            ),
            _ => decoder.expected(T::EXPECTED),
        })
    }

    fn blank() -> Self {
        T::stand_in()
    }

    fn schema() -> Json {
        T::word_schema()
    }
}

impl<T: Choice> Word for T {
    const EXPECTED: &str = T::ONE_OF;

    fn parse(text: &str) -> Option<Self> {
        T::named(text)
    }

    fn stand_in() -> Self {
        T::FIRST
    }

    fn word_schema() -> Json {
        json!({"enum": Vec::from_iter(T::ALL.iter().map(T::to_string))})
    }
}

impl Word for bool {
    const EXPECTED: &str = "`true` or `false`";

    fn parse(text: &str) -> Option<Self> {
        yaml::boolean(text)
    }

    fn stand_in() -> Self {
        false
    }

    fn word_schema() -> Json {
        json!({"enum": [true, false, "true", "false", "yes", "no", "on", "off"]})
    }
}

impl Word for u32 {
    const EXPECTED: &str = "a whole number";

    fn parse(text: &str) -> Option<Self> {
        text.parse().ok()
    }

    fn stand_in() -> Self {
        0
    }

    fn word_schema() -> Json {
        json!({"type": ["integer", "string"], "minimum": 0, "pattern": "^[0-9]+$"})
    }
}

impl Word for Duration {
    const EXPECTED: &str = "a duration of up to a day, with its unit, such as `8s` or `10m`";

    fn parse(text: &str) -> Option<Self> {
        humantime::parse_duration(text).ok().filter(|duration| duration.as_secs() <= 86_400)
    }

    fn stand_in() -> Self {
        Self::ZERO
    }
}

/// One line of text, exactly as typed.
impl Decode for String {
    fn decode(node: &YamlNode, decoder: &mut Decoder) -> Option<Self> {
        let text =
            node.text().or_else(|| decoder.expected("one piece of text, in quotes if it holds `: `"))?;
        let text = if node.style() == Some(Style::Block) { text.trim_end_matches('\n') } else { text };
        if text.contains(char::is_control) {
            let fix = "keep it on one line, and use single quotes so that a backslash stays a backslash";
            return decoder.reject(&VALUE, "holds a line break or another control character", fix);
        }
        Some(text.to_owned())
    }

    fn blank() -> Self {
        Self::new()
    }

    fn schema() -> Json {
        json!({"type": ["string", "number", "boolean"]})
    }
}

impl<T: Decode> Decode for Option<T> {
    const REQUIRED: bool = false;

    fn decode(node: &YamlNode, decoder: &mut Decoder) -> Option<Self> {
        T::decode(node, decoder).map(Some)
    }

    fn blank() -> Self {
        None
    }

    fn schema() -> Json {
        T::schema()
    }
}

impl<T: Decode> Decode for Vec<T> {
    const REQUIRED: bool = false;
    const IS_LIST: bool = true;

    fn decode(node: &YamlNode, decoder: &mut Decoder) -> Option<Self> {
        let items = node.items().iter().filter(|item| !item.is_blank()).flat_map(|item| match item.text() {
            Some(text) if T::SPLITS && text.contains(',') => text
                .split(',')
                .filter(|part| !part.trim().is_empty())
                .map(|part| YamlNode {
                    at: item.at.clone(),
                    value: Value::Scalar(part.into(), Style::Quoted),
                })
                .collect(),
            _ => vec![item.clone()],
        });
        Some(
            items
                .enumerate()
                .filter_map(|(index, item)| decoder.try_value(&format!("[{index}]"), &item))
                .collect(),
        )
    }

    fn blank() -> Self {
        Self::new()
    }

    fn schema() -> Json {
        json!({"anyOf": [{"type": "array", "items": T::schema()}, T::schema()]})
    }
}

/// A map whose keys are the user's. It is sorted, so that the order of files and lines changes no output.
impl<T: Decode> Decode for BTreeMap<String, T> {
    const REQUIRED: bool = false;

    fn decode(node: &YamlNode, decoder: &mut Decoder) -> Option<Self> {
        let map = node.map().or_else(|| decoder.expected("a map of `name: value` lines"))?;
        let entries = map.iter().filter_map(|(name, node)| match node.is_null() {
            true => (node.is_blank() && !T::REQUIRED).then(|| (name.clone(), T::blank())),
            false => Some((name.clone(), decoder.try_value(name, node)?)),
        });
        Some(entries.collect())
    }

    fn blank() -> Self {
        Self::new()
    }

    fn schema() -> Json {
        json!({"type": "object", "additionalProperties": {"anyOf": [T::schema(), {"type": "null"}]}})
    }
}
