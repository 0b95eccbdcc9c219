//! The files that ours replace.
//!
//! RKE2 labels each object with the file that last applied it, and deletes only those with a file's own label that
//! have left that file. So a replaced manifest is moved away whole: editing or emptying it would delete objects.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use crate::finding::Finding;
use crate::finding::catalog::node::{CHART_CLASH, DROPPED_KEYS, SECOND_VIP};
use crate::node::decide::foreign::DEFINING_KEYS;
use crate::node::import::values_of;
use crate::node::observe::Setup;
use crate::node::observe::setup::Origin;
use crate::rke2::keys::{self, Key, Owner};
use crate::rke2::kube_vip::vip_address;
use crate::rke2::paths::ADOPTED_DROP_IN;
use crate::rke2::{ConfigFile, Family, Setting, key};
use crate::spec::Spec;
use crate::state::{Kind, MANIFEST_PREFIX};
use crate::util::joined;

const MAX_LISTED: usize = 10;

/// It has no `Debug`, because a key may hold a secret.
#[derive(Clone, Default)]
pub struct Handover {
    /// These files are moved to our folder of kept copies.
    pub replaced: Vec<(PathBuf, Kind)>,
    /// Their keys that we do not know, which a newer RKE2 may. They go on in a drop-in.
    pub unknown_keys: Map<String, Value>,
    /// A running RKE2 already has the settings in our files, and needs no restart.
    pub is_unchanged: bool,
}

impl Handover {
    pub(super) fn new(spec: &Spec, before: &Setup, after: &Setup, found: &mut Vec<Finding>) -> Self {
        let drop_ins = replaced_drop_ins(spec, before);
        let earlier = before.drop_ins.iter().filter(|file| file.path == *ADOPTED_DROP_IN);
        let entries =
            earlier.chain(&before.config).chain(drop_ins.clone()).flat_map(|file| file.keys.iter().flatten());
        let unknown = entries.filter(|(name, _)| keys::find(name.trim_end_matches('+')).is_none());
        let mut handover = Self {
            unknown_keys: unknown.map(|(name, node)| (name.clone(), node.as_go_reads())).collect(),
            replaced: drop_ins.iter().map(|file| (file.path.clone(), Kind::Config)).collect(),
            is_unchanged: false,
        };
        let ours = after.manifests.iter().filter(|file| file.origin == Origin::Ours);
        let ours: HashMap<_, _> =
            ours.flat_map(|file| &file.objects).rev().map(|it| (identity(it), it)).collect();
        let successor = |object: &Value| ours.get(&identity(object)).copied();
        for file in before
            .manifests
            .iter()
            .filter(|file| file.objects.iter().any(|object| successor(object).is_some()))
        {
            match file.origin {
                Origin::Foreign => {
                    handover.replaced.push((file.path.clone(), Kind::UserManifest));
                    found.extend(
                        losses(&file.objects, successor)
                            .into_iter()
                            .map(|loss| loss.in_file(file.path.display())),
                    );
                }
                Origin::Linked => {
                    let message = "has objects that the spec has too, and is reached through a link";
                    found.push(
                        CHART_CLASH
                            .found(message, "remove the link; RKE2 keeps its objects")
                            .in_file(file.path.display()),
                    );
                }
                Origin::Ours | Origin::Bundled | Origin::Unused => {}
            }
        }
        let in_files: HashSet<_> =
            before.manifests.iter().flat_map(|file| &file.objects).map(identity).collect();
        let overwritten = before
            .cluster
            .objects
            .iter()
            .filter(|object| successor(object).is_some() && !in_files.contains(&identity(object)));
        found.extend(losses(overwritten, successor));
        handover
    }
}

/// A drop-in goes if the spec says all that it says, or if it decides what only the spec may.
pub(super) fn replaced_drop_ins<'a>(spec: &Spec, setup: &'a Setup) -> Vec<&'a ConfigFile> {
    let (old, new) = (setup.launch.without_arguments(setup.files()), spec.rke2_config());
    let is_in_spec = |key: &Key| match old.0.get(key) {
        // A provider has its own say in the cloud controller.
        _ if key.owner != Owner::User || key == key!("disable-cloud-controller") && new.has(key) => true,
        _ if key.servers_only && !spec.is_server() => true,
        Some(Setting::List(items)) => items.iter().all(|item| new.list(key).contains(item)),
        Some(Setting::Secret(secret)) => new.secret(key) == Some(secret),
        _ => old.value(key, Family::Ipv4) == new.value(key, Family::Ipv4),
    };
    let (mut replaced, mut staying) = (Vec::new(), Vec::new());
    for file in &setup.drop_ins {
        let known: Vec<_> = file.names().filter_map(keys::find).collect();
        // An earlier file that stays would otherwise have the last word on a key.
        let is_covered =
            !known.is_empty() && known.iter().all(|key| is_in_spec(key) && !staying.contains(key));
        if is_covered || file.names().any(|name| DEFINING_KEYS.contains(&name)) {
            replaced.push(file);
        } else {
            staying.extend(known);
        }
    }
    replaced
}

/// kube-vip of another name would run beside ours. One of the same name becomes ours, if Kubernetes allows that.
pub(super) fn second_vip(spec: &Spec, before: &Setup, after: &Setup) -> Vec<Finding> {
    let Some(vip) = &spec.cluster.vip else { return Vec::new() };
    let own =
        after.manifests.iter().filter(|file| file.path.ends_with(format!("{MANIFEST_PREFIX}kube-vip.yaml")));
    let own = own.flat_map(|file| &file.objects);
    let becomes_ours = |object: &Value| {
        vip_address(object) == Some(vip.address)
            && own.clone().any(|ours| {
                identity(ours) == identity(object) && ours["spec"]["selector"] == object["spec"]["selector"]
            })
    };
    let refuse = |path: &Path, object| {
        let message =
            format!("already runs kube-vip as {}, and `cluster.vip` would run a second one", name_of(object));
        let fix = format!(
            "write `endpoint: {}` in place of `vip` under `cluster`, and that one goes on running",
            vip.address
        );
        SECOND_VIP.found(message, fix).in_file(path.display())
    };
    before
        .kube_vips()
        .filter(|(_, object)| !becomes_ours(object))
        .map(|(file, object)| refuse(&file.path, object))
        .collect()
}

/// What replaced objects have, and the spec lacks.
fn losses<'a>(
    objects: impl IntoIterator<Item = &'a Value>,
    successor: impl Fn(&Value) -> Option<&'a Value>,
) -> Vec<Finding> {
    let (mut orphans, mut found) = (Vec::new(), Vec::new());
    let mut warn = |items: Vec<String>, message: &str, fix: String| {
        if !items.is_empty() {
            let more = if items.len() > MAX_LISTED { " and more" } else { "" };
            let message = format!("{message}: {}{more}", joined(items.iter().take(MAX_LISTED), ", "));
            found.push(DROPPED_KEYS.found(message, fix));
        }
    };
    for object in objects {
        let Some(ours) = successor(object) else {
            orphans.push(name_of(object));
            continue;
        };
        if let (true, Some(old), Some(new)) =
            (object["kind"] == "HelmChartConfig", values_of(object), values_of(ours))
        {
            // These have their place under `vsphere:`.
            let is_ours =
                |key: &String| ["vCenter", "nodes", "nodesEnable", "storageClass"].contains(&key.as_str());
            let keys = old.as_object().into_iter().flatten().filter(|(key, _)| !is_ours(key));
            let chart = object["metadata"]["name"].as_str().unwrap_or_default();
            let lost = keys.flat_map(|(key, value)| missing(key.clone(), value, &new[key])).collect();
            warn(
                lost,
                &format!("{chart} has values that the spec lacks"),
                format!("add those that still matter under `charts.{chart}`"),
            );
        }
    }
    warn(
        orphans,
        "is replaced, so no file will have these objects, which stay in the cluster",
        "add them under `manifests`".into(),
    );
    found
}

fn missing(path: String, old: &Value, new: &Value) -> Vec<String> {
    match old.as_object() {
        Some(map) => {
            map.iter().flat_map(|(key, old)| missing(format!("{path}.{key}"), old, &new[key])).collect()
        }
        None => Vec::from_iter((new.is_null() && !old.is_null()).then_some(path)),
    }
}

fn identity(object: &Value) -> [&Value; 3] {
    [&object["kind"], &object["metadata"]["namespace"], &object["metadata"]["name"]]
}

fn name_of(object: &Value) -> String {
    let [kind, _, name] = identity(object).map(|part| part.as_str().unwrap_or_default());
    format!("{kind} {name}")
}
