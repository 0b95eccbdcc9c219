//! API server flags that make RKE2 drop one of its own safe defaults.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::finding::Finding;
use crate::finding::catalog::spec::{API_ACCESS, RKE2};
use crate::rke2::keys::Key;
use crate::rke2::{Settings, key};
use crate::spec::{Inputs, Spec, file_text};
use crate::util::yaml::{self, YamlNode};

const ARGUMENTS: &Key = key!("kube-apiserver-arg");
const AUTHENTICATION: &str = "authentication-config";
const AUTHORIZATION: &str = "authorization-config";

/// The text of the files that the review looks into, where they can be read.
pub fn api_server_files(inputs: &Inputs, settings: &Settings) -> BTreeMap<PathBuf, String> {
    let paths =
        [AUTHENTICATION, AUTHORIZATION].into_iter().filter_map(|flag| settings.argument(ARGUMENTS, flag));
    paths.filter_map(|path| Some((path.into(), inputs.text_of(path.as_ref()).ok()?))).collect()
}

pub fn check(spec: &Spec, files: &BTreeMap<PathBuf, String>, found: &mut Vec<Finding>) {
    let settings = &spec.rke2;
    let document = |flag| {
        let path = Path::new(settings.argument(ARGUMENTS, flag)?);
        let text = file_text(&spec.files, path).or(files.get(path).map(String::as_str))?;
        yaml::parse(text).ok()?.documents.into_iter().next()
    };
    let faults = [
        authentication(settings, document(AUTHENTICATION)),
        authorization(settings, document(AUTHORIZATION)),
    ];
    found.extend(faults.into_iter().flatten().map(|finding| finding.at(format!("rke2.{ARGUMENTS}"))));
}

fn both(flag: &str, other: &str) -> Option<Finding> {
    Some(RKE2.found(format!("the API server exits if `{flag}` stands beside {other}"), "keep one of the two"))
}

fn authentication(settings: &Settings, document: Option<YamlNode>) -> Option<Finding> {
    settings.argument(ARGUMENTS, AUTHENTICATION)?;
    if settings.list(ARGUMENTS).iter().any(|item| item.trim_start_matches('-').starts_with("oidc-")) {
        return both(AUTHENTICATION, "an `oidc-*` flag");
    }
    let finding = || {
        let message = format!("with `{AUTHENTICATION}`, RKE2 no longer switches anonymous access off");
        API_ACCESS.found(message, "add `anonymous-auth=false`, or else an `anonymous` section to that file")
    };
    let in_file = document.map(|document| document.get("anonymous").is_some());
    match (settings.argument(ARGUMENTS, "anonymous-auth"), in_file) {
        (Some(_), Some(true)) => both("anonymous-auth", "the authentication file's `anonymous` section"),
        (Some(_), _) | (None, Some(true)) => None,
        (None, Some(false)) => Some(finding()),
        (None, None) => Some(finding().into_warning()),
    }
}

fn authorization(settings: &Settings, document: Option<YamlNode>) -> Option<Finding> {
    let lacking = |flag: &str| {
        let message = format!("`{flag}` replaces RKE2's `Node,RBAC`, and the cluster needs both");
        API_ACCESS.found(message, "list Node and RBAC among the authorizers")
    };
    let is_whole = |modes: Vec<&str>| ["Node", "RBAC"].iter().all(|mode| modes.contains(mode));
    let modes = settings
        .list(ARGUMENTS)
        .iter()
        .filter_map(|item| item.trim_start_matches('-').strip_prefix("authorization-mode="));
    let modes: Vec<_> = modes.flat_map(|modes| modes.split(',')).collect();
    match (settings.argument(ARGUMENTS, AUTHORIZATION), document) {
        (None, _) => (!modes.is_empty() && !is_whole(modes)).then(|| lacking("authorization-mode")),
        (Some(_), _) if !modes.is_empty() => both(AUTHORIZATION, "`authorization-mode`"),
        (Some(_), None) => Some(lacking(AUTHORIZATION).into_warning()),
        (Some(_), Some(document)) => {
            let authorizers = document.get("authorizers").map_or(&[][..], YamlNode::items);
            let types = authorizers.iter().filter_map(|authorizer| authorizer.get("type")?.text());
            (!is_whole(types.collect())).then(|| lacking(AUTHORIZATION))
        }
    }
}
