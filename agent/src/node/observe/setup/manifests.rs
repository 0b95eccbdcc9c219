//! The files in RKE2's manifests folder, and the objects in them.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::rke2::NAMESPACE;
use crate::spec::MAX_FILE;
use crate::state::MANIFEST_PREFIX;
use crate::util::reader::Reader;
use crate::util::yaml;

/// How the names of RKE2's bundled charts start.
const BUNDLED: [&str; 3] = ["rke2-", "rancher-vsphere-", "harvester-"];

/// It has no `Debug`, because it may hold Secrets.
#[derive(Clone)]
pub struct ManifestFile {
    pub path: PathBuf,
    pub text: String,
    pub objects: Vec<Value>,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Ours,
    /// RKE2 writes it at every start, and deletes it if the chart is not selected. Its content is left out.
    Bundled,
    /// A plain file of somebody else's, which RKE2 applies.
    Foreign,
    /// RKE2 applies it, but it is a link or lies behind one, so something else keeps it.
    Linked,
    /// A `.skip` file or `disable` keeps RKE2 from applying it.
    Unused,
}

impl ManifestFile {
    pub fn new(path: PathBuf, text: String, origin: Origin) -> Self {
        let documents = yaml::parse(&text).unwrap_or_default().documents;
        let objects =
            documents.iter().map(yaml::YamlNode::as_go_reads).flat_map(|mut document| {
                match document.get_mut("items").map(Value::take) {
                    Some(Value::Array(items)) => items,
                    _ => vec![document],
                }
            });
        Self { objects: objects.collect(), path, text, origin }
    }

    /// Every file, in the order in which RKE2 applies them.
    pub fn all_in(host: &Reader, folder: &Path, disabled: &[String]) -> Vec<Self> {
        let read = |(path, is_linked): (PathBuf, bool)| {
            let (stem, parent) = (path.file_stem()?.to_str()?, path.parent()?.strip_prefix(folder).ok()?);
            let is_disabled = disabled.iter().any(|name| name == stem || parent.starts_with(name));
            let origin = if stem.starts_with(MANIFEST_PREFIX) {
                Origin::Ours
            } else if is_disabled || host.exists(path.with_added_extension("skip")) {
                Origin::Unused
            } else if is_linked {
                Origin::Linked
            } else {
                Origin::Foreign
            };
            let file = Self::new(path.clone(), host.document(&path, MAX_FILE).unwrap_or_default(), origin);
            let is_bundled = BUNDLED.iter().any(|prefix| stem.starts_with(prefix))
                && file.objects.iter().any(|object| is_named(object, "HelmChart", stem));
            Some(if is_bundled { Self::new(path.clone(), String::new(), Origin::Bundled) } else { file })
        };
        let mut files: Vec<_> = manifest_paths(host, folder, false).into_iter().filter_map(read).collect();
        files.sort_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
        files
    }
}

/// The files with a name that RKE2 reads, and whether a link leads to each. Like RKE2, it follows one link at most.
fn manifest_paths(host: &Reader, folder: &Path, is_linked: bool) -> Vec<(PathBuf, bool)> {
    let mut found = Vec::new();
    for path in host.list(folder) {
        let is_link = host.link_metadata(&path).is_some_and(|entry| entry.is_symlink());
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        if host.metadata(&path).is_some_and(|entry| entry.is_dir()) && !(is_link && is_linked) {
            found.extend(manifest_paths(host, &path, is_link || is_linked));
        } else if !name.starts_with('.') && [".yaml", ".yml", ".json"].iter().any(|end| name.ends_with(end)) {
            found.push((path, is_link || is_linked));
        }
    }
    found
}

/// Whether this is the object of that kind and name in RKE2's namespace.
pub fn is_named(object: &Value, kind: &str, name: &str) -> bool {
    object["kind"] == kind
        && object["metadata"]["name"] == name
        && object["metadata"]["namespace"] == NAMESPACE
}
