//! `manifests:`. Objects keep their names and content, so RKE2 takes them over where they are.

use std::collections::BTreeSet;

use serde_json::Value;

use super::charts::CONFIG;
use super::{Concessions, Import, Part};
use crate::node::observe::Setup;
use crate::node::observe::setup::{ManifestFile, Origin, is_named};
use crate::util::yaml;

/// With all of them together under this size, the spec stays well within the limit for one file.
const MAX_TOTAL: usize = 8 << 20;
const MAX_NAME: usize = 56;

pub fn carry(setup: &Setup, concessions: &Concessions, charts: &BTreeSet<String>, import: &mut Import) {
    for (name, file) in named(setup) {
        if let Some(why) = obstacle(setup, concessions, &name, file) {
            import.leave(file.path.display(), why);
            continue;
        }
        let is_in_charts = |object: &Value| {
            let name = object["metadata"]["name"].as_str();
            name.is_some_and(|name| charts.contains(name) && is_named(object, CONFIG, name))
        };
        let rest: Vec<_> = file.objects.iter().filter(|object| !is_in_charts(object)).cloned().collect();
        let text = if rest.len() == file.objects.len() {
            let text = file.text.replace("\r\n", "\n");
            Some(format!("{}\n", text.trim_start_matches(['\u{feff}', '\n']).trim_end_matches('\n')))
        } else {
            yaml::emit_all(&rest).ok()
        };
        if !rest.is_empty() {
            import.spec.set(&["manifests", &name], text);
        }
        import.carried.insert(file.path.clone());
    }
    for (file, _) in setup.kube_vips() {
        let why = "it still runs kube-vip, so do not add `cluster.vip`, which would run a second one";
        if !import.carried.contains(&file.path) {
            import.leave(file.path.display(), why);
        }
    }
}

/// The files that go into the spec, each with its name there.
pub fn movable<'a>(setup: &'a Setup, concessions: &Concessions) -> Vec<(String, &'a ManifestFile)> {
    named(setup)
        .into_iter()
        .filter(|(name, file)| obstacle(setup, concessions, name, file).is_none())
        .collect()
}

fn obstacle(setup: &Setup, concessions: &Concessions, name: &str, file: &ManifestFile) -> Option<String> {
    let no_larger =
        setup.manifests.iter().map(|other| other.text.len()).filter(|size| *size <= file.text.len());
    let why = match file.origin {
        Origin::Linked => "it is reached through a link, so something else keeps it",
        Origin::Unused => "RKE2 does not apply it",
        _ if file.objects.is_empty() => "it holds no object that can be read",
        _ if no_larger.sum::<usize>() > MAX_TOTAL => "it is too large for the spec",
        _ => return concessions.allows(&Part::Manifest(name.into())).err(),
    };
    Some(why.into())
}

fn named(setup: &Setup) -> Vec<(String, &ManifestFile)> {
    let mut named: Vec<(String, &ManifestFile)> = Vec::new();
    for file in setup.manifests.iter().filter(|file| !matches!(file.origin, Origin::Ours | Origin::Bundled)) {
        let stem = file.path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
        let stem: String =
            stem.replace(|c: char| !c.is_ascii_alphanumeric(), "-").chars().take(MAX_NAME).collect();
        let stem = Some(stem.trim_matches('-')).filter(|stem| !stem.is_empty()).unwrap_or("manifest");
        let mut candidates =
            [stem.to_owned()].into_iter().chain((2..).map(|number| format!("{stem}-{number}")));
        let name = candidates.find(|name| named.iter().all(|(taken, _)| taken != name));
        named.extend(name.map(|name| (name, file)));
    }
    named
}
