//! A Lease: a kubelet's heartbeat, or a lock.

use std::time::SystemTime;

use serde::Deserialize;

use super::Meta;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Lease {
    pub metadata: Meta,
    pub spec: LeaseSpec,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LeaseSpec {
    pub holder_identity: String,
    pub lease_duration_seconds: u32,
    /// In RFC 3339, by the holder's clock.
    pub renew_time: Option<String>,
}

impl Lease {
    pub fn renewed(&self) -> Option<SystemTime> {
        humantime::parse_rfc3339(self.spec.renew_time.as_ref()?).ok()
    }

    pub fn collection(namespace: &str) -> String {
        format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases")
    }

    pub fn path_of_node(node: &str) -> String {
        format!("{}/{node}", Self::collection("kube-node-lease"))
    }
}
