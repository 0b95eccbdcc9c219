//! RKE2's effective settings, before and after an adoption.

use std::fmt::Display;
use std::net::IpAddr;

use crate::finding::Finding;
use crate::finding::catalog::node::{ADOPTION, ADOPTION_LOSS, DROPPED_KEYS};
use crate::node::decide::{Decision, address, changes, pins};
use crate::node::import::{has_proxy, provider_of, same_registries};
use crate::node::observe::{Observation, Setup};
use crate::rke2::keys::{self, Class, Key, Owner, ValueKind};
use crate::rke2::paths::{CONFIG_FILE, ENVIRONMENT_FILE, REGISTRIES_FILE};
use crate::rke2::{ChartSelection, Family, Role, Setting, Version, key};
use crate::spec::Spec;
use crate::state::{File, Files};
use crate::util::joined;

const INGRESS: &Key = key!("ingress-controller");

/// The refusal for a fixed setting, unless it stays the same or the spec waives it.
pub fn keep(spec: &Spec, key: &str, present: impl Display, wanted: impl Display) -> Option<Finding> {
    (present.to_string() != wanted.to_string() && !spec.lets_change(key)).then(|| {
        let fix =
            format!("keep {present}; `rke2-init import --output PATH` writes a spec that fits this node");
        ADOPTION.found(format!("is {wanted}, and this node has run with {present}"), fix).at(key)
    })
}

pub fn fixed(
    spec: &Spec,
    observed: &Observation,
    decision: &Decision,
    before: &Setup,
    after: &Setup,
) -> Vec<Finding> {
    let (old, new) = (&before.settings, &after.settings);
    let mut found = Vec::new();
    if before.state.was_server() || before.state.accepted {
        found.extend(keep(spec, "role", before.role, spec.role));
    }
    found.extend(keep(spec, "rke2.data-dir", old.data_dir().display(), new.data_dir().display()));
    // Without a config, nothing says what the node ran with.
    if !before.has_config() {
        return found;
    }
    found.extend(before.name.as_ref().and_then(|name| keep(spec, "node.name", name, &decision.name)));
    found.extend(keep(spec, "provider", provider_of(old).0, provider_of(new).0));
    if before.role != Role::Server || !spec.is_server() {
        return found;
    }
    let configured = || old.list(key!("node-ip")).first()?.parse::<IpAddr>().ok();
    let member = if before.state.etcd_member { before.etcd_address.or_else(configured) } else { None };
    found.extend(member.and_then(|member| match decision.addresses.first() {
        Some(wanted) => keep(spec, "node.ip", member, wanted),
        None if address::still_fits(spec, None, member) => None,
        None => keep(spec, "node.ip", member, "another address"),
    }));
    let family = Family::first(&Vec::from_iter(member.or(decision.addresses.first().copied())));
    let [present, wanted] = [old, new].map(|settings| pins::fixed(settings, family, &observed.salt));
    for ((key, present), wanted) in present.iter().zip(wanted.values()).filter(|((_, a), b)| a != b) {
        found.extend(match key.as_str() {
            "cluster.agent-token" => {
                let present = if old.has(key!("agent-token")) {
                    "the agent token in RKE2's config"
                } else {
                    "no agent token"
                };
                keep(spec, key, present, if new.has(key!("agent-token")) { "a new token" } else { "not set" })
            }
            _ => keep(spec, key, present, wanted),
        });
    }
    if old.is_on(key!("disable-etcd")) && new.is_on(key!("disable-etcd")) {
        let [present, wanted] =
            [old, new].map(|it| if it.uses_sqlite() { "this node (SQLite)" } else { "another server" });
        found.extend(keep(spec, "cluster.endpoint", present, wanted));
    }
    found
}

pub fn others(spec: &Spec, observed: &Observation, before: &Setup, after: &Setup) -> Vec<Finding> {
    let mut found = Vec::new();
    if before.launch.config_file() != *CONFIG_FILE {
        let message =
            format!("RKE2 is told to read {}, and not our config", before.launch.config_file().display());
        let fix = format!(
            "move that file to {CONFIG_FILE}, and remove RKE2_CONFIG_FILE or --config from RKE2's unit"
        );
        found.push(ADOPTION.found(message, fix));
    }
    if !before.has_config() {
        return found;
    }
    let version = observed.facts.rke2.as_ref().and_then(|rke2| rke2.version);
    let [old, new] = [before, after].map(|setup| {
        let mut settings = setup.settings.clone();
        let is_off = before.role == Role::Server && !settings.runs_cloud_controller(version);
        settings.set(key!("disable-cloud-controller"), Setting::Flag(is_off));
        settings
    });
    if before.state.any() && spec.is_server() {
        let fix = "keep the node's own value, or add `node.adoption-loss` to `ignore-checks`";
        let mut running = old.clone();
        if !old.has(INGRESS) && new.has(INGRESS) {
            running.append(INGRESS, default_ingress(before, version));
        }
        let losses = changes::by_settings(&running, spec, observed).into_iter();
        found.extend(losses.map(|loss| Finding { key: loss.key, ..ADOPTION_LOSS.found(loss.message, fix) }));
    }
    let is_compared = |key: &&Key| {
        let is_ours = key.owner != Owner::User && ![key!("token"), key!("node-ip")].contains(key);
        old.has(key) && !is_ours && key.class != Class::Fixed
    };
    let (dropped, changed): (Vec<_>, Vec<_>) = (keys::all().filter(is_compared))
        .filter(|key| match key.kind {
            ValueKind::List | ValueKind::Arguments => {
                old.list(key).iter().any(|item| !new.list(key).contains(item))
            }
            ValueKind::Secret => old.secret(key) != new.secret(key),
            _ => old.value(key, Family::Ipv4) != new.value(key, Family::Ipv4),
        })
        .partition(|key| !new.has(key));
    for (keys, what) in
        [(dropped, "has keys that the spec lacks"), (changed, "has other values than the spec for")]
    {
        if !keys.is_empty() {
            let fix = "before RKE2 restarts, copy what still matters from the spec that `rke2-init import --output PATH` writes";
            found.push(DROPPED_KEYS.found(format!("the adopted config {what}: {}", joined(keys, ", ")), fix));
        }
    }
    found
}

/// From v1.36 the default depends on the cluster's age, and only the bundled files show it.
fn default_ingress(setup: &Setup, version: Option<Version>) -> Vec<String> {
    let has_file =
        |name: &&str| setup.manifests.iter().any(|file| file.path.ends_with(format!("rke2-{name}.yaml")));
    let found = ["ingress-nginx", "traefik"].into_iter().find(has_file);
    let class = found.or(version.is_none().then_some("ingress-nginx"));
    ChartSelection::of(&setup.settings).with_defaults(version, class).ingress_controller
}

/// Whether a restart would give RKE2 nothing new, beyond what rke2-init adds to any config.
pub fn is_unchanged(spec: &Spec, before: &Setup, after: &Setup, files: &Files) -> bool {
    let (old, new) = (&before.settings, &after.settings);
    let is_same = |key: &Key| match key.kind {
        // Import writes these two out.
        _ if key == key!("disable-cloud-controller") || key == key!("advertise-address") && !old.has(key) => {
            true
        }
        ValueKind::List | ValueKind::Arguments => {
            spec.rke2.list(key).iter().all(|item| old.list(key).contains(item))
        }
        ValueKind::Secret => old.secret(key) == new.secret(key),
        _ => old.value(key, Family::Ipv4) == new.value(key, Family::Ipv4),
    };
    let mut others = files.0.iter().filter(|file| file.kind.is_read_at_start() && file.path != *CONFIG_FILE);
    let is_as_before = |file: &File| match file.path.to_str() {
        Some(REGISTRIES_FILE) => {
            same_registries(before.registries.as_deref().unwrap_or_default(), &file.text)
        }
        Some(ENVIRONMENT_FILE) => has_proxy(before, &spec.proxy),
        _ => false,
    };
    before.state.any() && before.has_config() && keys::of_users().all(is_same) && others.all(is_as_before)
}
