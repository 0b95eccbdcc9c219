//! A merged and checked spec, with everything that is wrong with it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::OnceLock;

use super::Masker;
use super::decode::{Decoder, Places};
use super::merge::merge;
use super::sources::{CONFIG_FILE, Inputs, Source};
use super::{Provider, Spec, StoredSpec, Waiver};
use crate::finding::Finding;
use crate::finding::catalog::spec::{FILE_UNCHECKED, KEY, MISSING, SYNTAX};
use crate::util::secret::Secret;
use crate::util::yaml::{self, Map, Place, Value, YamlNode};

#[derive(Default)]
pub struct Draft {
    spec: Option<StoredSpec>,
    pub findings: Vec<Finding>,
    /// There is no spec yet, or it has no `role`: the rest is still on its way.
    pub arriving: bool,
    /// Every secret that was read, by key, even if the spec is invalid.
    pub secrets: Vec<(String, Secret)>,
    /// Its `ignore-checks`, even if the spec is invalid or incomplete.
    pub waivers: Vec<Waiver>,
    /// The spec's files, those that it names with `{file: PATH}`, and those that look like a part of it.
    pub files: Vec<PathBuf>,
    /// The revision of each of the cluster's layers in it.
    pub layers: BTreeMap<String, String>,
    /// Nothing is wrong but that a file which the spec names does not exist, and it may still come.
    pub awaits_file: bool,
    masker: OnceLock<Masker>,
    pub(super) places: Places,
    pub(super) api_server_files: BTreeMap<PathBuf, String>,
    /// Files that look meant as part of the spec. The review reports them.
    pub(super) strays: Vec<Finding>,
}

impl Draft {
    #[cfg(test)]
    pub fn of_text(text: &str) -> Self {
        let (folder, name) = (tempfile::tempdir().unwrap(), "spec.yaml");
        std::fs::write(folder.path().join(name), text).unwrap();
        let root = crate::util::root::Root::new(Some(folder.path().into()));
        Self::new(&Inputs::read(&root, &[folder.path().join(name)]))
    }

    pub fn new(inputs: &Inputs) -> Self {
        let mut findings = inputs.findings.clone();
        let files: Vec<PathBuf> =
            inputs.sources.iter().map(|source| PathBuf::from(&*source.start.file)).collect();
        let (mut merged, mut start) = (Map::new(), None);
        for source in &inputs.sources {
            if let Some(YamlNode { at, value: Value::Map(map) }) = parse_one(source, &mut findings) {
                merge(&mut merged, map);
                start = Some(at);
            }
        }
        let layers = inputs.layers.lay_over(&mut merged, &mut findings);
        // With a file unread, every key in it would be reported as missing.
        if findings.iter().any(|finding| finding.is_failure() && !finding.is(&KEY)) {
            return Self { findings, files, layers, ..Self::default() };
        }
        let Some(at) = start else {
            findings.extend(inputs.strays.iter().cloned().map(Finding::into_warning));
            findings.push(MISSING.found("there is no spec", format!("write one to {CONFIG_FILE}")));
            return Self { findings, files, arriving: true, ..Self::default() };
        };
        merged.retain(|key, _| !key.starts_with("x-"));
        let tree = YamlNode { at, value: Value::Map(merged) };

        let mut decoder = Decoder::new(inputs, &tree);
        let mut spec: Spec = decoder.value("", &tree);
        if inputs.is_fragment && tree.get("provider").is_none() && spec.vsphere.is_some() {
            spec.provider = Provider::Vsphere;
        }
        let secrets: Vec<&Secret> = decoder.secrets.iter().map(|(_, secret)| secret).collect();
        for finding in super::rules::all(&spec, &secrets) {
            decoder.add_unless_follow_up(finding);
        }
        for (key, path) in spec.named_files(&spec.rke2_config(), true) {
            if !inputs.has_attachment(&path) && super::file_text(&spec.files, &path).is_none() {
                let message = format!("{} is not here, and the node waits for it", path.display());
                let fix = "put it under `files`, or make sure that the node has it";
                decoder.add_unless_follow_up(FILE_UNCHECKED.found(message, fix).at(key));
            }
        }
        findings.append(&mut decoder.findings);
        findings.extend(super::rules::as_typed(&tree));
        findings.retain(|finding| !spec.ignores(finding));
        let failures = findings.iter().filter(|finding| finding.is_failure()).count();
        // The spec may itself name a file that looks like a part of it.
        let is_named =
            |stray: &&Finding| decoder.attachments.iter().any(|path| path.to_str() == stray.file.as_deref());
        let strays: Vec<_> = inputs.strays.iter().filter(|stray| !is_named(stray)).cloned().collect();
        if failures > 0 {
            findings.extend(strays.iter().cloned().map(Finding::into_warning));
        }
        findings.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
        findings.dedup();
        let api_server_files = super::review::api_server_files(inputs, &spec.rke2);
        Self {
            masker: OnceLock::new(),
            waivers: spec.ignore_checks.clone(),
            spec: (failures == 0).then(|| StoredSpec::new(spec, &tree, inputs.attached.take())),
            findings,
            arriving: tree.get("role").is_none(),
            secrets: decoder.secrets,
            layers,
            files: [
                files,
                decoder.attachments,
                strays.iter().flat_map(|stray| &stray.file).map(PathBuf::from).collect(),
            ]
            .concat(),
            awaits_file: failures > 0 && failures == decoder.absent_files,
            places: decoder.places,
            strays,
            api_server_files,
        }
    }

    /// The spec, if nothing is wrong with it.
    pub fn spec(&self) -> Option<&Spec> {
        self.stored().map(|stored| &*stored.spec)
    }

    /// The valid spec, in the form that the state keeps.
    pub fn stored(&self) -> Option<&StoredSpec> {
        self.spec.as_ref()
    }

    /// False only where a valid spec lists the check in `ignore-checks`.
    pub fn is_enabled(&self, finding: &Finding) -> bool {
        self.spec().is_none_or(|spec| !spec.ignores(finding))
    }

    /// Masks this spec's secrets in text from elsewhere, such as a log line.
    pub fn mask(&self, text: &str) -> String {
        self.masker.get_or_init(|| Masker::new(self.secrets.iter().map(|(_, secret)| secret))).mask(text)
    }
}

pub(super) fn place(finding: Finding, at: &Place) -> Finding {
    Finding { line: Some(at.line), ..finding.in_file(&at.file) }
}

/// The parser trips a line or so after what copying from a web page leaves behind, and does not name it.
fn syntax_fix(text: &str, line_index: usize) -> &'static str {
    let near = || text.lines().take(line_index + 1).skip(line_index.saturating_sub(1));
    if text.trim_start().starts_with("```") || near().any(|line| line.starts_with("```")) {
        "remove Markdown's ``` lines"
    } else if near().any(|line| line.contains('\u{a0}')) {
        "replace the no-break space on this line, or the one before, with a plain space"
    } else if near().any(|line| line.trim_start_matches(' ').starts_with('\t')) {
        "indent with spaces, not tabs"
    } else {
        "check the indentation, and put text that holds punctuation in single quotes"
    }
}

/// The one map that a file holds, if it holds anything.
pub(super) fn parse_one(source: &Source, findings: &mut Vec<Finding>) -> Option<YamlNode> {
    let parsed = match yaml::parse_at(&source.text, source.start.clone()) {
        Ok(parsed) => parsed,
        Err(error) => {
            let fix = syntax_fix(&source.text, error.at.line.saturating_sub(source.start.line));
            findings.push(place(SYNTAX.found(format!("invalid YAML: {}", error.message), fix), &error.at));
            return None;
        }
    };
    for duplicate in parsed.duplicates {
        let message = format!("duplicate key, first set on line {}", duplicate.first_line);
        findings.push(place(KEY.found(message, "keep one of the two").at(duplicate.path), &duplicate.at));
    }
    let mut documents = parsed.documents.into_iter();
    let document = documents.next()?;
    let (message, fix, at) = match documents.next() {
        Some(second) => {
            ("a second YAML document starts here", "remove the `---`, or use a second file", second.at)
        }
        None if document.map().is_none() => {
            ("the file is not a map of keys", "write `key: value` lines", document.at)
        }
        None => return Some(document),
    };
    findings.push(place(SYNTAX.found(message, fix), &at));
    None
}
