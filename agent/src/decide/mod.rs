//! What the spec leaves open about this node, settled from the facts and the state. No I/O.

use std::net::IpAddr;

use ipnet::IpNet;
use uuid::Uuid;

use crate::spec::{Endpoint, NodeName, Ranges, Token};

#[derive(Clone, Debug)]
pub struct Decision {
    pub name: NodeName,
    /// Empty only under `--root`, where there is no network to choose from.
    pub addresses: Vec<IpAddr>,
    /// The networks that those addresses lie in.
    pub networks: Vec<IpNet>,
    /// `None` founds a cluster.
    pub server: Option<Endpoint>,
    pub token: Token,
    pub cloud: Cloud,
    pub ranges: Ranges,
}

/// Who initialises the Node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cloud {
    BuiltIn,
    External,
    Vsphere {
        provider_id: Option<Uuid>,
    },
    /// Nobody: the cluster is on vSphere, and this host is no VMware VM.
    Outsider,
}
