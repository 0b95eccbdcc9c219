//! The secrets of a spec.

use serde_json::{Value, json};

use crate::rke2::Token;
use crate::spec::decode::{Decode, Decoder};
use crate::util::secret::{MASK, Secret};
use crate::util::yaml::YamlNode;

const MAX_BYTES: usize = 16 << 10;

impl Secret {
    /// Also masks the password of a secure token on its own. Very short text is left: it would match everywhere.
    pub fn mask_in(&self, text: &str) -> String {
        let password = Token::parse(self).map(|token| token.credential.secret().to_owned());
        let parts = [self.expose()].into_iter().chain(password.as_deref()).filter(|part| part.len() >= 4);
        parts.fold(text.to_owned(), |text, part| {
            let is_word =
                part.len() <= 12 && part.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-');
            if is_word { mask_word(&text, part) } else { text.replace(part, MASK) }
        })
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

/// A secret that is a plain word is masked only where it stands as a value. Elsewhere the mask would garble the
/// sentence, and the gap would give the word away.
fn mask_word(text: &str, word: &str) -> String {
    let before = r#"[=:"']|(?i:password|passwd|token|secret|key):? "#;
    match regex_lite::Regex::new(&format!(r"^{word}$|({before}){word}($|[^\w-])")) {
        Ok(regex) => regex.replace_all(text, format!("${{1}}{MASK}${{2}}")).into_owned(),
        Err(_) => text.replace(word, MASK),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_that_is_a_word_is_masked_only_as_a_value() {
        let mask = |text| Secret::new("other").mask_in(text);
        let prose = "no other server has another address: other-ca";
        assert_eq!(mask(prose), prose);
        assert_eq!(mask("other"), MASK);
        assert_eq!(mask("a=other, u:other@h, password other"), "a=<secret>, u:<secret>@h, password <secret>");
        assert_eq!(Secret::new("0ther").mask_in("an0thers"), "an<secret>s");
    }
}
