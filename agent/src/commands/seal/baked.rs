//! The part of the spec that a template holds. It is incomplete, so there is no `Spec` to ask.

use std::path::{Path, PathBuf};

use super::search::{files_below, matching_any};
use crate::finding::Finding;
use crate::finding::catalog::spec::{CHART_SECRET, FILE, KEY, MANIFEST, OWNED_KEY, SYNTAX, VALUE};
use crate::finding::catalog::template::{ROLE, SECRET, UNKNOWN_FILE};
use crate::rke2::{ConfigFile, Settings};
use crate::spec::{CONFIG_FILE, DROP_IN_FOLDER, Draft, Inputs, MAX_FILE, Object};
use crate::util::root::{Root, read_file_limited};
use crate::util::yaml::{self, YamlNode};

const FOLDER: &str = "/etc/rke2-init";
const DELIVER: &str = "write `{file: PATH}` in its place, and let user-data deliver that file";

pub struct Baked<'a> {
    root: &'a Root,
    /// Each on its own, since a secret that a later file overrides is on the disk all the same.
    files: Vec<(PathBuf, Option<YamlNode>)>,
}

pub fn text(root: &Root, path: impl AsRef<Path>) -> Option<String> {
    read_file_limited(&root.join(path), MAX_FILE).ok()
}

pub fn first_document(text: &str) -> Option<YamlNode> {
    yaml::parse(text).ok()?.documents.into_iter().next()
}

pub fn holds_secret_object(manifest: &str) -> bool {
    Object::all_in(manifest).iter().any(|object| object.kind == "Secret")
}

impl<'a> Baked<'a> {
    pub fn read(root: &'a Root) -> anyhow::Result<Self> {
        let paths = matching_any(root, [CONFIG_FILE.to_owned(), format!("{DROP_IN_FOLDER}/*.yaml")])?;
        let parse = |path| text(root, path).as_deref().and_then(first_document);
        Ok(Self { root, files: paths.iter().map(|path| (path.clone(), parse(path))).collect() })
    }

    fn values(&self, key: &str) -> impl Iterator<Item = (&Path, &YamlNode)> {
        self.files.iter().filter_map(move |(path, tree)| Some((path.as_path(), tree.as_ref()?.get(key)?)))
    }

    pub fn data_dirs(&self) -> impl Iterator<Item = PathBuf> {
        self.values("rke2").filter_map(|(_, rke2)| rke2.get("data-dir")?.text()).map(PathBuf::from)
    }

    pub fn settings(&self) -> Settings {
        let file =
            |(path, rke2): (&Path, &YamlNode)| ConfigFile { path: path.into(), keys: rke2.map().cloned() };
        Settings::default().overlaid(&Vec::from_iter(self.values("rke2").map(file)))
    }

    pub fn merged(&self) -> Draft {
        Draft::new(&Inputs::read(self.root, &[]).off_node())
    }

    pub fn check(&self) -> anyhow::Result<Vec<Finding>> {
        let fix =
            "leave it to user-data: with a role, the spec counts as complete before the node's part arrives";
        let role = |(path, _): (&Path, _)| ROLE.found("is baked in", fix).at("role").in_file(path.display());
        let mut found: Vec<_> = self.values("role").map(role).collect();

        // User-data can add a missing key, but is unlikely to mend a wrong one.
        let lasting = [FILE, SYNTAX, KEY, VALUE, OWNED_KEY, MANIFEST, CHART_SECRET];
        let merged = self.merged();
        found.extend(
            merged.findings.into_iter().filter(|finding| lasting.iter().any(|check| finding.is(check))),
        );

        let mut known: Vec<_> = self.files.iter().map(|(path, _)| path.clone()).collect();
        for (path, _) in &self.files {
            let draft = Draft::new(&Inputs::read(self.root, std::slice::from_ref(path)).off_node());
            let secret =
                |(key, _): &(String, _)| SECRET.found("is a secret, and is baked in", DELIVER).at(key);
            found.extend(draft.secrets.iter().map(|entry| secret(entry).in_file(path.display())));
            known.extend(draft.files);
        }
        found.extend(self.secret_manifests());

        let others =
            files_below(self.root, Path::new(FOLDER))?.into_iter().filter(|path| !known.contains(path));
        found.extend(others.filter(|path| !text(self.root, path).is_some_and(|text| is_public(&text))).map(
            |path| {
                let fix = "let user-data deliver it, or remove it";
                UNKNOWN_FILE
                    .found("is not part of the baked spec, and may be a secret", fix)
                    .in_file(path.display())
            },
        ));
        Ok(found)
    }

    fn secret_manifests(&self) -> Vec<Finding> {
        let mut found = Vec::new();
        for (path, manifests) in self.values("manifests") {
            for (name, source) in manifests.map().into_iter().flatten() {
                let from_file = || text(self.root, source.get("file")?.text()?);
                if source
                    .text()
                    .map(str::to_owned)
                    .or_else(from_file)
                    .is_some_and(|text| holds_secret_object(&text))
                {
                    let finding = SECRET.found("holds a Secret, and is baked in", DELIVER);
                    found.push(finding.at(format!("manifests.{name}")).in_file(path.display()));
                }
            }
        }
        found
    }
}

/// A file that user-data's part of the spec may well name: certificates, or a manifest without a Secret.
fn is_public(text: &str) -> bool {
    let is_certificate = text.contains("-----BEGIN CERTIFICATE-----");
    let is_manifest = !Object::all_in(text).is_empty();
    let is_secret = text.contains("PRIVATE KEY-----") || holds_secret_object(text);
    text.trim().is_empty() || ((is_certificate || is_manifest) && !is_secret)
}
