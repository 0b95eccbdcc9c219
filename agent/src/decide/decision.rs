//! What the spec leaves open about this node.

use std::net::IpAddr;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::gate::Errand;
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
    pub admission: Admission,
    /// What the gate asks, or would ask.
    pub errand: Errand,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    /// The gate must be asked first.
    Gate,
    /// The gate has been asked in this boot.
    Passed,
    /// The node has joined, or founds with nobody to ask.
    Open,
}

/// Who initialises the Node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", rename_all_fields = "kebab-case")]
pub enum Cloud {
    BuiltIn,
    External,
    /// With the provider ID that is preset, if one is.
    Vsphere {
        provider_id: Option<Uuid>,
    },
    /// Nobody: the cluster is on vSphere, and this host is no VMware VM.
    Outsider,
}
