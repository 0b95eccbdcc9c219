//! Plumbing that every layer shares.

pub mod backoff;
pub mod batch;
pub mod choice;
pub mod command;
pub mod diff;
pub mod exit;
pub mod gcfg;
pub mod json;
pub mod lock;
pub mod log;
pub mod machine_uuid;
#[cfg(test)]
pub mod mutation;
pub mod print;
pub mod reader;
pub mod root;
pub mod secret;
pub mod signals;
pub mod tcp;
pub mod timestamp;
pub mod tls;
pub mod yaml;

use std::hash::Hash;

use indexmap::IndexSet;

/// The items in order, each once.
pub fn distinct<T: Eq + Hash>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    IndexSet::<T>::from_iter(items).into_iter().collect()
}

/// Without the brackets of an IPv6 address.
pub fn host_of_url(url: &str) -> Option<String> {
    Some(url::Url::parse(url).ok()?.host_str()?.trim_matches(['[', ']']).to_owned())
}

pub fn sha256_hex(bytes: &[u8]) -> String {
    hex::encode(ring::digest::digest(&ring::digest::SHA256, bytes))
}

pub fn joined<T: ToString>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// Whether `pattern`, a regular expression of our own, matches somewhere in `text`. Every pass calls this on
/// a few short texts, so what counts is the time to compile. Classes such as `\d` are ASCII, as in Go.
pub fn matches(pattern: &str, text: &str) -> bool {
    let regex = regex_lite::Regex::new(pattern);
    debug_assert!(regex.is_ok(), "{regex:?}");
    regex.is_ok_and(|regex| regex.is_match(text))
}
