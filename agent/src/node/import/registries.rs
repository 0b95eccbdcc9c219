//! `registries:`, from RKE2's registries.yaml.

use super::{Concessions, Import, Part};
use crate::node::observe::Setup;
use crate::rke2::key;
use crate::rke2::paths::REGISTRIES_FILE;
use crate::spec::Outline;
use crate::util::yaml::{self, YamlNode};

const FIELDS: [(&str, [&str; 4]); 2] = [
    ("auth", ["username", "password", "auth", "identity_token"]),
    ("tls", ["ca_file", "cert_file", "key_file", "insecure_skip_verify"]),
];

pub fn carry(setup: &Setup, concessions: &Concessions, import: &mut Import) {
    if setup.settings.has(key!("private-registry")) {
        let path = setup.settings.text(key!("private-registry")).unwrap_or_default();
        return import.leave(path, "`rke2.private-registry` still names it");
    }
    let Some(text) = &setup.registries else { return };
    let file = concessions.allows(&Part::Registries).and_then(|()| {
        let file = yaml::parse(text).map_err(|error| format!("line {} is not valid YAML", error.at.line))?;
        let file = file.documents.into_iter().next();
        let is_old = file.as_ref().is_some_and(|file| file.get("auths").is_some());
        if is_old { Err("the spec has no `auths`".into()) } else { Ok(file) }
    });
    match file {
        Ok(Some(file)) => {
            copy(&file, &mut import.spec);
            import.carried.insert(REGISTRIES_FILE.into());
        }
        Ok(None) => {}
        Err(why) => import.leave(REGISTRIES_FILE, why),
    }
}

/// Whether RKE2 reads the same from both files.
pub fn same_registries(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|text| {
        let mut spec = Outline::default();
        yaml::parse(text).unwrap_or_default().documents.iter().for_each(|file| copy(file, &mut spec));
        spec
    });
    one == other
}

/// RKE2 reads these fields as typed, and skips all others.
fn copy(file: &YamlNode, spec: &mut Outline) {
    for (name, mirror) in entries(file, "mirrors") {
        // A mirror with no endpoint still takes part in the embedded registry.
        spec.set(&["registries", "mirrors", name], serde_json::json!({}));
        let endpoints = mirror.get("endpoint").map(YamlNode::items).unwrap_or_default().iter();
        spec.set(
            &["registries", "mirrors", name, "endpoint"],
            Vec::from_iter(endpoints.filter_map(YamlNode::text)),
        );
        for (pattern, replacement) in entries(mirror, "rewrite") {
            spec.set(
                &["registries", "mirrors", name, "rewrite", pattern],
                replacement.text().unwrap_or_default(),
            );
        }
    }
    for (host, config) in entries(file, "configs") {
        spec.set(&["registries", "configs", host], serde_json::json!({}));
        for (section, fields) in FIELDS {
            for (field, node) in
                entries(config, section).filter(|(field, _)| fields.contains(&field.as_str()))
            {
                let path = ["registries", "configs", host, section, field];
                match field.as_str() {
                    "insecure_skip_verify" => spec.set(&path, node.as_go_reads()),
                    _ => spec.set(&path, node.text().filter(|text| !text.is_empty())),
                }
            }
        }
    }
}

fn entries<'a>(node: &'a YamlNode, key: &str) -> impl Iterator<Item = (&'a String, &'a YamlNode)> + use<'a> {
    node.get(key).and_then(YamlNode::map).into_iter().flatten()
}
