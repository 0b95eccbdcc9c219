//! The secrets of a spec.

use serde_json::{Value, json};

use crate::spec::decode::{Decode, Decoder};
use crate::util::secret::Secret;
use crate::util::yaml::YamlNode;

const MAX_BYTES: usize = 16 << 10;

impl Secret {
    /// What makes it unusable, and the fix.
    pub(in crate::spec) fn fault(&self) -> Option<(&'static str, &'static str)> {
        match self.expose() {
            "" => Some(("is empty", "give the secret, or leave the key out")),
            text if text.len() > MAX_BYTES => {
                Some(("is over the limit of 16 KiB", "check that this is the right file"))
            }
            text if text.contains(char::is_control) => Some((
                "holds a line break or another control character",
                "keep the secret on one line, and use single quotes so that a backslash stays a backslash",
            )),
            _ => None,
        }
    }
}

impl Decode for Secret {
    fn decode(node: &YamlNode, decoder: &mut Decoder) -> Option<Self> {
        decoder.secret(node)
    }

    fn blank() -> Self {
        Self::new("")
    }

    fn schema() -> Value {
        let file = json!({
            "type": "object",
            "properties": {"file": {"type": "string", "pattern": "^/"}},
            "required": ["file"],
            "additionalProperties": false,
        });
        json!({"anyOf": [String::schema(), file]})
    }
}
