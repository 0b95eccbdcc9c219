//! Text that must not be shown.

use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use crate::spec::decode::{Decode, Decoder};
use crate::yaml::Node;

pub const MASK: &str = "<secret>";
const MAX_BYTES: usize = 16 << 10;

/// It has no `Display` and no `Serialize`, and its `Debug` shows nothing.
#[derive(Clone, Debug)]
pub struct Secret(SecretString);

impl Secret {
    pub fn new(text: &str) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }

    /// Also masks the password of a secure token on its own. Very short text is left: it would match everywhere.
    pub fn mask_in(&self, text: &str) -> String {
        let password = super::Token::parse(self).map(|token| token.credential.secret().to_owned());
        let parts = [self.expose()].into_iter().chain(password.as_deref()).filter(|part| part.len() >= 4);
        parts.fold(text.to_owned(), |text, part| text.replace(part, MASK))
    }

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
    fn decode(node: &Node, decoder: &mut Decoder) -> Option<Self> {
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
