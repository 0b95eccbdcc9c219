//! The decoder's position in the tree, and what it has found so far.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::{Decode, Places};
use crate::finding::catalog::spec::{FILE, FILE_UNCHECKED, REQUIRED, SERVER_SECRET, VALUE};
use crate::finding::{Check, Finding};
use crate::rke2::keys;
use crate::spec::Inputs;
use crate::util::secret::Secret;
use crate::util::yaml::{Place, Style, YamlNode};

pub struct Decoder<'a> {
    inputs: &'a Inputs,
    tree: &'a YamlNode,
    key: String,
    pub places: Places,
    pub findings: Vec<Finding>,
    pub secrets: Vec<(String, Secret)>,
    pub attachments: Vec<PathBuf>,
    /// How many of those do not exist.
    pub absent_files: usize,
}

impl<'a> Decoder<'a> {
    pub fn new(inputs: &'a Inputs, tree: &'a YamlNode) -> Self {
        let mut places = Places::default();
        places.is_fragment = inputs.is_fragment;
        Self {
            inputs,
            tree,
            key: String::new(),
            places,
            findings: Vec::new(),
            secrets: Vec::new(),
            attachments: Vec::new(),
            absent_files: 0,
        }
    }

    /// Runs `work` one step down the tree. `step` is a key, or an index such as `[0]`.
    pub fn within<T>(&mut self, step: &str, at: &Place, work: impl FnOnce(&mut Self) -> T) -> T {
        let length = self.key.len();
        if length > 0 && !step.is_empty() && !step.starts_with('[') {
            self.key.push('.');
        }
        self.key.push_str(step);
        self.places.of_keys.insert(self.key.clone(), at.clone());
        let result = work(self);
        self.key.truncate(length);
        result
    }

    pub fn try_value<T: Decode>(&mut self, step: &str, node: &YamlNode) -> Option<T> {
        self.within(step, &node.at, |decoder| T::decode(node, decoder))
    }

    pub fn value<T: Decode>(&mut self, step: &str, node: &YamlNode) -> T {
        self.try_value(step, node).unwrap_or_else(T::blank)
    }

    /// Reports something about the current key.
    pub fn report(&mut self, finding: Finding) {
        let finding = if self.key.is_empty() { finding } else { finding.at(&self.key) };
        self.findings.push(self.places.place(finding));
    }

    /// Adds a finding about the decoded spec, unless it only follows from an error that is already reported.
    pub fn add_unless_follow_up(&mut self, finding: Finding) {
        self.findings.extend(self.places.locate(finding));
    }

    fn give_up<T>(&mut self) -> Option<T> {
        self.places.mark_blank(&self.key);
        None
    }

    pub fn reject<T>(
        &mut self,
        check: &Check,
        message: impl Into<String>,
        fix: impl Into<String>,
    ) -> Option<T> {
        self.report(check.found(message, fix));
        self.give_up()
    }

    /// The value is never quoted back: a secret may have been pasted in the wrong place.
    pub fn expected<T>(&mut self, what: &str) -> Option<T> {
        self.reject(&VALUE, "invalid value", format!("write {what}"))
    }

    pub fn missing<T>(&mut self, written_as_null: bool) -> Option<T> {
        match (self.is_ignored(), written_as_null) {
            (true, _) => None,
            // A later file can add a key to a map, but not to an item of a list.
            _ if self.inputs.is_fragment && !self.key.contains('[') => self.give_up(),
            (false, true) => {
                self.reject(&REQUIRED, "has no value", "give one, in single quotes if it is text")
            }
            (false, false) => self.reject(&REQUIRED, "is required", "add it"),
        }
    }

    /// Whether a top-level key has this word.
    pub fn says(&self, key: &str, word: &str) -> bool {
        self.tree.get(key).and_then(YamlNode::text).is_some_and(|text| text.trim().eq_ignore_ascii_case(word))
    }

    /// Whether this is an agent's spec and the current key is for servers.
    pub fn is_ignored(&self) -> bool {
        let mut steps = self.key.split(['.', '[']);
        self.says("role", "agent")
            && match (steps.next(), steps.next()) {
                (Some("vsphere" | "charts" | "manifests"), _) => true,
                (Some("rke2"), Some(key)) => keys::find(key).is_some_and(|key| key.servers_only),
                (Some("cluster"), Some("ca")) => true,
                (Some("cluster"), Some("token")) => {
                    self.tree.get("cluster").is_some_and(|cluster| cluster.get("agent-token").is_some())
                }
                _ => false,
            }
    }

    /// Text, or the content of `{file: PATH}`. The flag says that it came as lines, with a final newline.
    pub fn text_or_file(&mut self, node: &YamlNode, what: &str) -> Option<(String, bool)> {
        if let Some(text) = node.text() {
            return Some((text.to_owned(), node.style() == Some(Style::Block)));
        }
        let Some(path) = named_file(node) else {
            return self.expected(&format!("{what}, or `{{file: PATH}}` with an absolute path"));
        };
        if self.is_ignored() {
            return None;
        }
        self.attachments.push(path.to_owned());
        match self.inputs.attachment(path) {
            Ok(text) => Some((text.trim_start_matches('\u{feff}').replace("\r\n", "\n"), true)),
            Err(error)
                if self.inputs.off_node
                    && matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) =>
            {
                let message = format!("{} cannot be read here, so its content is unchecked", path.display());
                self.reject(&FILE_UNCHECKED, message, "make sure that the node has it")
            }
            Err(error) => {
                self.absent_files += usize::from(error.kind() == ErrorKind::NotFound);
                let message = format!("cannot read {}: {error}", path.display());
                self.reject(&FILE, message, "put the file there, or correct the path")
            }
        }
    }

    /// For a secret that is a whole file, such as a private key.
    pub fn note_secret(&mut self, secret: Secret) {
        self.secrets.push((self.key.clone(), secret));
    }

    pub fn secret(&mut self, node: &YamlNode) -> Option<Secret> {
        if self.is_ignored() && named_file(node).is_none_or(|path| self.inputs.has_attachment(path)) {
            let message = "an agent holds this secret, which only servers need";
            self.report(SERVER_SECRET.found(message, "leave it out of agents' user-data and templates"));
        }
        let (text, as_lines) = self.text_or_file(node, "the secret as text in single quotes")?;
        self.findings.extend(self.inputs.exposure(named_file(node).unwrap_or(Path::new(&*node.at.file))));
        let secret = Secret::new(if as_lines { text.trim_end_matches('\n') } else { &text });
        self.secrets.push((self.key.clone(), secret.clone()));
        match secret.fault() {
            Some((message, fix)) => self.reject(&VALUE, message, fix),
            None => Some(secret),
        }
    }
}

fn named_file(node: &YamlNode) -> Option<&Path> {
    let path = Path::new(node.get("file")?.text()?);
    (node.map()?.len() == 1 && path.is_absolute()).then_some(path)
}
