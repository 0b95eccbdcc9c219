//! Maps with fixed keys. One declaration gives the type, its decoding and its schema.

use serde_json::{Value, json};

use super::{Decode, Decoder};
use crate::finding::catalog::spec::KEY;
use crate::rke2::keys;
use crate::util::yaml::{Map, Place, YamlNode};

/// Declares a section. A field's key is its name in kebab case, or the text after `as`.
macro_rules! section {
    ($(#[doc = $about:literal])* $name:ident {
        $($(#[doc = $doc:literal])* $field:ident $(as $key:literal)?: $type:ty $(= $default:expr)?,)*
    }) => {
        $(#[doc = $about])*
        #[derive(Clone, Debug)]
        pub struct $name {
            $($(#[doc = $doc])* pub $field: $type,)*
        }

        impl crate::spec::Decode for $name {
            const REQUIRED: bool = false;

            fn decode(node: &crate::util::yaml::YamlNode, decoder: &mut crate::spec::decode::Decoder) -> Option<Self> {
                let mut fields = crate::spec::decode::Fields::of(node, decoder)?;
                let section = Self {
                    $($field: fields.take(section!(@key $field $($key)?), None$(.or(Some($default)))?, decoder),)*
                };
                fields.finish(decoder);
                Some(section)
            }

            fn blank() -> Self {
                Self { $($field: None$(.or(Some($default)))?.unwrap_or_else(<$type as crate::spec::Decode>::blank),)* }
            }

            fn schema() -> serde_json::Value {
                let mut schema = crate::spec::decode::Fields::schema();
                $(crate::spec::decode::Fields::describe::<$type>(
                    &mut schema,
                    &section!(@key $field $($key)?),
                    concat!($($doc),*),
                    None::<$type>$(.or(Some($default)))?.is_some(),
                );)*
                schema
            }
        }
    };
    (@key $field:ident) => { stringify!($field).replace('_', "-") };
    (@key $field:ident $key:literal) => { String::from($key) };
}
pub(in crate::spec) use section;

/// A map whose keys are being taken one by one.
pub struct Fields<'a> {
    map: &'a Map,
    at: &'a Place,
    known: Vec<String>,
}

impl<'a> Fields<'a> {
    pub fn of(node: &'a YamlNode, decoder: &mut Decoder) -> Option<Self> {
        let map = node
            .map()
            .or_else(|| decoder.expected("a map of `key: value` lines, indented under this key"))?;
        Some(Self { map, at: &node.at, known: Vec::new() })
    }

    pub fn take<T: Decode>(&mut self, key: String, default: Option<T>, decoder: &mut Decoder) -> T {
        let value = match self.map.get(&key) {
            Some(node) if !node.is_null() => decoder.try_value(&key, node),
            null if T::REQUIRED && default.is_none() => {
                decoder.within(&key, null.map_or(self.at, |node| &node.at), |decoder| {
                    decoder.missing(null.is_some())
                })
            }
            _ => None,
        };
        self.known.push(key);
        value.or(default).unwrap_or_else(T::blank)
    }

    pub fn finish(self, decoder: &mut Decoder) {
        let known: Vec<&str> = self.known.iter().map(String::as_str).collect();
        for (key, node) in self.map.iter().filter(|(key, _)| !self.known.contains(key)) {
            unknown_key(key, node, &known, &format!("the keys here are: {}", known.join(", ")), decoder);
        }
    }

    pub fn schema() -> Value {
        json!({"type": "object", "additionalProperties": false, "properties": {}, "required": []})
    }

    pub fn describe<T: Decode>(section: &mut Value, key: &str, about: &str, has_default: bool) {
        let mut schema = T::schema();
        schema["description"] = about.trim().into();
        if T::IS_LIST {
            section["properties"][format!("{key}+")] = schema.clone();
        }
        section["properties"][key] = schema;
        if let Some(required) = section["required"].as_array_mut()
            && T::REQUIRED
            && !has_default
        {
            required.push(key.into());
        }
    }
}

pub fn unknown_key(key: &str, node: &YamlNode, known: &[&str], hint: &str, decoder: &mut Decoder) {
    let is_word = key.len() <= 64 && key.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    // An unquoted comma in `{password: a,b}`, or a missing space after a colon, turns a secret into a key.
    if !is_word || node.is_null() && !known.iter().any(|known| strsim::levenshtein(known, key) <= 2) {
        let message = "unknown key, not shown because it may be part of a secret";
        let fix = format!("put a space after each colon, and quote text that holds a comma; {hint}");
        let finding = crate::spec::draft::place(KEY.found(message, fix), &node.at);
        return decoder.findings.push(finding);
    }
    let fix = match (belongs_elsewhere(key), nearest(key, known)) {
        (Some(advice), Some(nearest)) => format!("did you mean `{nearest}`? Otherwise {advice}"),
        (Some(advice), None) => advice,
        (None, Some(nearest)) => format!("did you mean `{nearest}`? Otherwise remove it; {hint}"),
        (None, None) => format!("remove it; {hint}"),
    };
    decoder.within(key, &node.at, |decoder| decoder.report(KEY.found("unknown key", fix)));
}

/// The known key that `key` is most like, if any is much like it.
pub fn nearest<'a>(key: &str, known: &[&'a str]) -> Option<&'a str> {
    let spelt = key.to_lowercase().replace('_', "-");
    let likeness =
        |known| strsim::jaro_winkler(&spelt, known) + strsim::normalized_levenshtein(&spelt, known);
    let alike = known.iter().map(|known| (likeness(known), *known)).filter(|(likeness, _)| *likeness > 1.2);
    alike.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, known)| known)
}

/// Advice for a key of RKE2's, or of another section, that has the wrong indentation or heading.
fn belongs_elsewhere(key: &str) -> Option<String> {
    let schema = crate::spec::schema();
    let sections = schema["properties"].as_object()?;
    let home = sections.iter().find(|(_, section)| section["properties"].get(key).is_some());
    match home {
        Some((name, _)) => Some(format!("move it under the top-level `{name}:`")),
        None if sections.contains_key(key) => Some("move it to the top level, with no indentation".into()),
        None => keys::find(key)?.refusal().map(|(_, advice)| advice.into()),
    }
}
