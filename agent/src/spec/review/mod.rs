//! A valid spec against what RKE2 will really run with: its drop-ins, its version and the files that it reads.

mod api_server;
mod charts;
pub(super) mod cron;
mod drop_ins;
mod ranges;
mod tokens;
mod values;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub(super) use api_server::api_server_files;

use super::{Cluster, Draft, Spec};
use crate::finding::Finding;
use crate::finding::catalog::node::SECOND_VIP;
use crate::finding::catalog::spec::{ADDRESS, LABEL, RKE2, UNWORKABLE, VALUE};
use crate::rke2::kube_vip::{is_kube_vip, vip_address};
use crate::rke2::{ConfigFile, Version};
use crate::util::yaml::to_json_documents;

/// What is known of the node. Away from it, that is nothing.
#[derive(Default)]
pub struct Surroundings<'a> {
    pub drop_ins: &'a [ConfigFile],
    pub version: Option<Version>,
    /// The charts whose values are in somebody else's manifest file.
    pub foreign_charts: Vec<&'a str>,
}

/// Without the findings that the spec waives.
fn review(spec: &Spec, around: &Surroundings, files: &BTreeMap<PathBuf, String>) -> Vec<Finding> {
    let effective = Spec { rke2: spec.rke2_config().overlaid(around.drop_ins), ..spec.clone() };
    let mut found = drop_ins::check(spec, &effective, around.drop_ins);
    values::check(&effective, &mut found);
    tokens::check(spec, &mut found);
    if spec.is_server() {
        ranges::check(&effective, around.version, &mut found);
        api_server::check(&effective, files, &mut found);
        charts::check(&effective, around, &mut found);
        found.extend(vip_among_peers(&spec.cluster));
        found.extend(second_kube_vip(spec));
        found.extend(values::advertised_address(&spec.rke2, &effective.rke2));
    }
    found.retain(|finding| !spec.ignores(finding));
    found.into_iter().map(|finding| drop_ins::blame(finding, around.drop_ins)).collect()
}

fn vip_among_peers(cluster: &Cluster) -> Option<Finding> {
    let vip = cluster.vip.as_ref()?.address;
    cluster.peers.iter().any(|peer| peer.host.address() == Some(vip)).then(|| {
        let message =
            format!("{vip} is also in `cluster.peers`, so kube-vip would take a server's own address");
        let fix = "give the VIP a free address, and list only the servers' own addresses as peers";
        UNWORKABLE.found(message, fix).at("cluster.vip.address")
    })
}

fn second_kube_vip(spec: &Spec) -> Option<Finding> {
    let vip = spec.cluster.vip.as_ref()?.address;
    let holds_it = |text: &str| {
        let objects = to_json_documents(text.as_bytes()).unwrap_or_default();
        objects.iter().any(|object| is_kube_vip(object) && vip_address(object) == Some(vip))
    };
    let mut texts = spec.manifests.iter().map(|(name, manifest)| (name, manifest.text.expose()));
    let (name, _) = texts.find(|(_, text)| text.contains("kube-vip") && holds_it(text))?;
    let message = format!("the manifest {name} already runs a kube-vip that holds {vip}");
    let fix = format!("write `endpoint: {vip}` in place of `vip`, or remove that manifest");
    Some(SECOND_VIP.found(message, fix).at("cluster.vip"))
}

impl Draft {
    /// What is wrong with a valid spec on this node, each finding with its file and line.
    pub fn review(&self, around: &Surroundings) -> Vec<Finding> {
        self.spec().map(|spec| self.review_of(spec, around)).unwrap_or_default()
    }

    /// Reviews any spec, such as the accepted one, beside this draft's files.
    pub fn review_of(&self, spec: &Spec, around: &Surroundings) -> Vec<Finding> {
        let found = review(spec, around, &self.api_server_files)
            .into_iter()
            .filter_map(|finding| self.places.locate(finding));
        found.chain(self.strays.iter().filter(|stray| !spec.ignores(stray)).cloned()).collect()
    }
}

/// On a node that has joined, a fault that RKE2 survives only warns, unless an edit has just brought it in.
/// `before` is the review of the spec that the node last accepted, if it has one.
pub fn on_joined_node(found: Vec<Finding>, before: Option<&[Finding]>) -> Vec<Finding> {
    let is_new = |finding: &Finding| {
        let is_same = |old: &Finding| {
            (&old.id, &old.key, &old.message) == (&finding.id, &finding.key, &finding.message)
        };
        finding.key.is_some() && before.is_some_and(|before| !before.iter().any(is_same))
    };
    let stops_rke2 = |finding: &Finding| [RKE2, LABEL, ADDRESS, VALUE].iter().any(|check| finding.is(check));
    let judge =
        |finding| if stops_rke2(&finding) || is_new(&finding) { finding } else { finding.into_warning() };
    found.into_iter().map(judge).collect()
}
