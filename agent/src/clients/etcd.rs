//! etcd's peer port. A member lists the others there, even with no quorum and with RKE2's unit stopped.

use std::net::{IpAddr, SocketAddr};
use std::path::Path;

use anyhow::Context;
use serde::Deserialize;

use super::supervisor::TIMEOUT;
use crate::rke2::ETCD_PEER_PORT;
use crate::util::root::Root;
use crate::util::tcp::knock;
use crate::util::{host_of_url, tls};

const MAX_REPLY: usize = 1 << 20;

/// As both etcd and the supervisor list it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct EtcdMember {
    /// The node's name, a dash and 8 hex digits. Empty until the member has started.
    pub name: String,
    #[serde(rename = "peerURLs")]
    pub peer_urls: Vec<String>,
    pub is_learner: bool,
}

impl EtcdMember {
    pub fn address(&self) -> Option<IpAddr> {
        host_of_url(self.peer_urls.first()?)?.parse().ok()
    }

    pub fn node_name(&self) -> &str {
        self.name.rsplit_once('-').map_or(&self.name, |(node, _)| node)
    }
}

pub async fn is_listening(address: IpAddr) -> bool {
    matches!(tokio::time::timeout(TIMEOUT, knock((address, ETCD_PEER_PORT).into())).await, Ok(Ok(())))
}

/// `tls_folder` is that of a server of the same cluster.
pub async fn members(root: &Root, tls_folder: &Path, address: IpAddr) -> anyhow::Result<Vec<EtcdMember>> {
    let read =
        |name| root.read(tls_folder.join("etcd").join(name))?.context("this server has no etcd certificates");
    let roots = tls::certificates(&read("peer-ca.crt")?).unwrap_or_default();
    let identity = [read("peer-server-client.crt")?, read("peer-server-client.key")?].concat();
    let client = tls::client_as(Some(&identity), TIMEOUT, move |shown| shown.verify(&roots, &[]))?.build()?;
    let url = format!("https://{}/members", SocketAddr::new(address, ETCD_PEER_PORT));
    let reply = client.get(url).send().await?.error_for_status()?;
    Ok(serde_json::from_slice(&tls::body(reply, MAX_REPLY).await?)?)
}
