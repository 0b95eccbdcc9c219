//! Takes known secrets out of any text, in a time that does not grow with their number.

use std::collections::BTreeSet;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use crate::rke2::Token;
use crate::util::secret::{MASK, Secret};

/// Shorter text would match everywhere.
const SHORTEST: usize = 4;

/// It has no `Debug`, because it holds the secrets.
pub struct Masker {
    /// `None` if there are too many to search for.
    texts: Option<AhoCorasick>,
    words: BTreeSet<String>,
}

impl Masker {
    /// The password of a secure token is also masked on its own.
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a Secret>) -> Self {
        let parts = secrets.into_iter().flat_map(|secret| {
            let password = Token::parse(secret).map(|token| token.credential.secret().to_owned());
            password.into_iter().chain([secret.expose().to_owned()])
        });
        let (words, texts): (BTreeSet<_>, BTreeSet<_>) =
            parts.filter(|part| part.len() >= SHORTEST).partition(|part| is_word(part));
        // One secret may be a part of another. The default kind would take megabytes for a long one.
        let mut builder = AhoCorasick::builder();
        builder.match_kind(MatchKind::LeftmostLongest).kind(Some(AhoCorasickKind::NoncontiguousNFA));
        Self { texts: builder.build(texts).ok(), words }
    }

    pub fn mask(&self, text: &str) -> String {
        let Some(texts) = &self.texts else { return MASK.into() };
        let mut masked = String::new();
        texts.replace_all_with(text, &mut masked, |_, _, masked| {
            masked.push_str(MASK);
            true
        });
        self.words
            .iter()
            .filter(|word| text.contains(*word))
            .fold(masked, |text, word| mask_word(&text, word))
    }
}

fn is_word(text: &str) -> bool {
    text.len() <= 12 && text.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-')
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

#[cfg(test)]
mod tests {
    use super::*;

    fn mask(secrets: &[&str], text: &str) -> String {
        Masker::new(&Vec::from_iter(secrets.iter().copied().map(Secret::new))).mask(text)
    }

    #[test]
    fn a_secret_that_is_a_word_is_masked_only_as_a_value() {
        let prose = "no other server has another address: other-ca";
        assert_eq!(mask(&["other"], prose), prose);
        assert_eq!(mask(&["other"], "other"), MASK);
        assert_eq!(
            mask(&["other"], "a=other, u:other@h, password other"),
            "a=<secret>, u:<secret>@h, password <secret>"
        );
        assert_eq!(mask(&["0ther"], "an0thers"), "an<secret>s");
    }

    #[test]
    fn a_secret_that_begins_with_another_is_masked_whole() {
        assert_eq!(mask(&["Pass-1", "Pass-1-and-more"], "Pass-1-and-more, Pass-1"), "<secret>, <secret>");
    }
}
