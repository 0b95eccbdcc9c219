//! Taking over a node must not turn it into another.

use std::path::Path;

use super::Decision;
use super::standing::foreign_config;
use crate::check::Finding;
use crate::check::catalog::node::{ADOPTION, DROPPED_KEYS};
use crate::facts::{Rke2Config, Survey};
use crate::spec::{DEFAULT_DATA_DIR, Spec, rke2_keys};
use crate::support::joined;

pub fn check(spec: &Spec, survey: &Survey, decision: &Decision) -> Vec<Finding> {
    let facts = &survey.facts;
    let foreign = foreign_config(survey);
    let setting =
        |key| foreign.and_then(|config: &Rke2Config| config.keys.as_ref()?.get(key)?.items().first()?.text());
    let mut found = Vec::new();
    let mut agree = |key: &str, present: String, wanted: String| {
        if present != wanted {
            let message = format!("is {wanted}, and this node has run with {present}");
            found.push(ADOPTION.found(message, format!("set it to {present}")).at(key));
        }
    };
    if let Some(role) = facts.traces.joined_as() {
        agree("role", role.to_string(), spec.role.to_string());
    }
    if facts.traces.any() {
        let present =
            foreign.map_or(&*survey.data_dir, |_| Path::new(setting("data-dir").unwrap_or(DEFAULT_DATA_DIR)));
        if present != spec.rke2.data_dir() {
            agree("rke2.data-dir", present.display().to_string(), spec.rke2.data_dir().display().to_string());
        }
        if let Some(name) = foreign.and(setting("node-name").or(facts.host_name.as_deref())) {
            agree("node.name", name.to_lowercase(), decision.name.to_string());
        }
    }
    let present =
        setting("node-ip").and_then(|list| list.split(',').next()?.trim().parse::<std::net::IpAddr>().ok());
    if let Some((present, wanted)) =
        present.zip(decision.addresses.first()).filter(|_| facts.traces.etcd_member)
    {
        agree("node.ip", present.to_string(), wanted.to_string());
    }
    let is_dropped = |key: &&str| !spec.rke2.has(key) && rke2_keys::refusal(key).is_none();
    let dropped = joined(foreign.iter().flat_map(|config| config.names()).filter(is_dropped), ", ");
    if !dropped.is_empty() {
        let message = format!("the adopted config.yaml has keys that the spec lacks: {dropped}");
        found.push(
            DROPPED_KEYS.found(message, "add those that still matter under `rke2:`, before RKE2 restarts"),
        );
    }
    found
}
