//! What the spec leaves open about this node.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::node::gate::JoinRequest;
use crate::node::render::PodNetwork;
use crate::rke2::{Ranges, Token};
use crate::spec::{Endpoint, NodeName, Spec};
use crate::state::{Cloud, Defaults};

#[derive(Clone, Debug)]
pub struct Decision {
    pub name: NodeName,
    /// Empty only under `--root`, where there is no network to choose from.
    pub addresses: Vec<IpAddr>,
    /// The networks that those addresses lie in.
    pub networks: Vec<IpNet>,
    /// `None` creates a cluster.
    pub server: Option<Endpoint>,
    pub token: Token,
    pub cloud: Cloud,
    pub defaults: Defaults,
    /// The default for RKE2's `selinux`.
    pub selinux: bool,
    /// Set where the cluster was created with these values.
    pub pod_network: Option<PodNetwork>,
    pub ranges: Ranges,
    pub admission: Admission,
    /// What the gate asks, or would ask.
    pub join: JoinRequest,
}

impl Decision {
    /// The spec that the manifests are made from.
    pub fn with_pod_network(&self, spec: &Spec) -> Spec {
        self.pod_network.as_ref().map_or_else(|| spec.clone(), |ours| ours.added_to(spec))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    /// The gate must be asked first.
    Gate,
    /// The gate has been asked in this boot.
    Passed,
    /// The node has joined, or creates a cluster with nobody to ask.
    Open,
}
