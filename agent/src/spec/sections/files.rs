//! `files:`.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};

use crate::spec::decode::{Decode, Decoder, Fields, Word};
use crate::util::secret::Secret;
use crate::util::yaml::YamlNode;

const PRIVATE: Mode = Mode(0o600);

#[derive(Clone, Debug)]
pub struct UserFile {
    pub content: Content,
    pub mode: Mode,
}

/// Text that may hold secrets anywhere.
#[derive(Clone, Debug)]
pub struct Content(pub Secret);

#[derive(Clone, Copy, Debug)]
pub struct Mode(pub u32);

/// The text that `files` puts at `path`.
pub fn file_text<'a>(files: &'a BTreeMap<String, UserFile>, path: &Path) -> Option<&'a str> {
    files.iter().find(|(given, _)| Path::new(given) == path).map(|(_, file)| file.content.0.expose())
}

impl Decode for UserFile {
    fn decode(node: &YamlNode, decoder: &mut Decoder) -> Option<Self> {
        if node.text().is_some() {
            return Some(Self { content: Content::decode(node, decoder)?, mode: PRIVATE });
        }
        let mut fields = Fields::of(node, decoder)?;
        let content = match node.get("file") {
            Some(source) => {
                fields.take::<String>("file".into(), None, decoder);
                let alone = crate::util::yaml::Value::Map([("file".to_owned(), source.clone())].into());
                Content::decode(&YamlNode { at: node.at.clone(), value: alone }, decoder)
                    .unwrap_or_else(Content::blank)
            }
            None => fields.take("content".into(), None, decoder),
        };
        let mode = fields.take("mode".into(), Some(PRIVATE), decoder);
        fields.finish(decoder);
        Some(Self { content, mode })
    }

    fn blank() -> Self {
        Self { content: Content::blank(), mode: PRIVATE }
    }

    fn schema() -> Value {
        let mut map = Fields::schema();
        Fields::describe::<Content>(&mut map, "content", "The text, or `{file: PATH}`.", true);
        Fields::describe::<String>(&mut map, "file", "Short for `content: {file: PATH}`.", true);
        Fields::describe::<Mode>(&mut map, "mode", "In octal. Default: 0600.", true);
        json!({"anyOf": [String::schema(), map]})
    }
}

impl Decode for Content {
    fn decode(node: &YamlNode, decoder: &mut Decoder) -> Option<Self> {
        let (text, _) = decoder.text_or_file(node, "the text after `|`")?;
        if text.contains("PRIVATE KEY-----") {
            decoder.note_secret(Secret::new(&text));
        }
        Some(Self(Secret::new(&text)))
    }

    fn blank() -> Self {
        Self(Secret::blank())
    }

    fn schema() -> Value {
        Secret::schema()
    }
}

impl Word for Mode {
    const EXPECTED: &str =
        "an octal mode in quotes, such as '0644', that lets the owner read and nobody else write";

    /// The limits also catch the usual modes after a tool has turned them into decimal.
    fn parse(text: &str) -> Option<Self> {
        let mode = u32::from_str_radix(text.trim_start_matches("0o"), 8).ok()?;
        (mode & !0o755 == 0 && mode & 0o400 != 0).then_some(Self(mode))
    }

    fn stand_in() -> Self {
        PRIVATE
    }
}
