//! RKE2's config.yaml.d, by the rules that hold for the spec.

use crate::finding::Finding;
use crate::finding::catalog::spec::{AMBIGUOUS, OVERRIDE, OWNED_KEY, RKE2, UNUSED};
use crate::rke2::ConfigFile;
use crate::rke2::keys::{self, Key, ValueKind};
use crate::spec::decode::nearest;
use crate::spec::draft::place;
use crate::spec::{Spec, rules};
use crate::util::matches;
use crate::util::yaml::{Place, Style, YamlNode};

pub fn check(spec: &Spec, effective: &Spec, files: &[ConfigFile]) -> Vec<Finding> {
    if files.is_empty() {
        return Vec::new();
    }
    let of_spec = rules::of_settings(spec);
    let mut found = rules::of_settings(effective);
    // The effective settings hold rke2-init's own keys too.
    found.retain(|finding| !finding.is(&OWNED_KEY) && !finding.is(&OVERRIDE) && !of_spec.contains(finding));
    for file in files {
        for (name, node) in file.keys.iter().flatten() {
            let fault = match keys::find(name.trim_end_matches('+')) {
                Some(key) if key.servers_only && !spec.is_server() => None,
                Some(key) => misread(key, node).map(|finding| finding.at(key.name)),
                None => misspelt(name),
            };
            found.extend(fault.map(|finding| place(finding, &place_in(file, node))));
        }
    }
    found
}

/// Puts a finding about an RKE2 key at the last drop-in that sets the key.
pub fn blame(finding: Finding, files: &[ConfigFile]) -> Finding {
    let name = finding.key.as_deref().and_then(|key| key.strip_prefix("rke2.")?.split('[').next());
    let setter = files.iter().rev().find_map(|file| {
        let (given, node) =
            file.keys.iter().flatten().rfind(|(given, _)| Some(given.trim_end_matches('+')) == name)?;
        Some((given.clone(), place_in(file, node)))
    });
    match setter {
        Some((key, at)) => place(finding.at(key), &at),
        None => finding,
    }
}

fn place_in(file: &ConfigFile, node: &YamlNode) -> Place {
    Place { file: file.path.display().to_string().into(), line: node.at.line }
}

/// A drop-in is the place for keys that are newer than our table, so only a near miss is named.
fn misspelt(name: &str) -> Option<Finding> {
    let known: Vec<_> = keys::all().map(|key| key.name).collect();
    let meant = nearest(name, &known)?;
    let is_close = strsim::levenshtein(&name.to_lowercase().replace('_', "-"), meant) <= 3;
    is_close.then(|| {
        UNUSED.found("RKE2 ignores a key that it does not know", format!("did you mean `{meant}`?")).at(name)
    })
}

/// RKE2 reads YAML 1.1, prints each value back to text, and parses that as a flag.
fn misread(key: &Key, node: &YamlNode) -> Option<Finding> {
    let is_all = |pattern| {
        !node.is_null()
            && node.items().iter().all(|item| matches(pattern, item.text().unwrap_or_default().trim()))
    };
    let is_retyped = |item: &YamlNode| {
        item.style() == Some(Style::Plain)
            && matches(
                r"^(0\d+|0x[\da-fA-F]+|\d+[eE]\d+|\d{20,}|(?i:y|n|yes|no|on|off))$",
                item.text().unwrap_or_default(),
            )
    };
    let fatal = |form: &str| {
        Some(RKE2.found("RKE2 cannot parse this value", format!("write {form}, or remove the key")))
    };
    match key.kind {
        ValueKind::Flag if !is_all("^(?i:true|false|yes|no|on|off|[ynft01])$") => fatal("`true` or `false`"),
        ValueKind::Number if !is_all(r"^[-+]?\d[\d_]*$") => fatal("a whole number"),
        ValueKind::Flag | ValueKind::Number => None,
        _ if node.items().iter().any(|item| item.map().is_some()) => {
            Some(UNUSED.found("RKE2 ignores a map here", "write text or a list, with `name=value` for pairs"))
        }
        _ if node.items().iter().any(is_retyped) => {
            Some(AMBIGUOUS.found(
                "RKE2 reads this as a number or a boolean, and so gets other text",
                "put it in quotes",
            ))
        }
        _ => None,
    }
}
