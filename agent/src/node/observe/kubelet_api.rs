//! The API server, asked with the kubelet's own credentials.

use std::time::Duration;

use anyhow::{Context, anyhow};
use serde::de::DeserializeOwned;

use crate::clients::kubernetes::{Api, config};
use crate::rke2::paths::KUBELET_KUBECONFIG;
use crate::state::Pins;
use crate::util::root::Root;

const TIMEOUT: Duration = Duration::from_secs(5);

/// Requests in turn share one connection. A kubeconfig that cannot be used fails each of them.
pub struct KubeletApi(anyhow::Result<Api>);

impl KubeletApi {
    pub async fn new(root: &Root, pins: &Pins) -> Self {
        Self(config(&root.join(pins.data_dir.join(KUBELET_KUBECONFIG)), TIMEOUT).await.and_then(Api::new))
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<Option<T>> {
        let api = self.0.as_ref().map_err(|error| anyhow!("{error:#}"))?;
        tokio::time::timeout(TIMEOUT, api.get(path)).await.context("the API server does not answer")?
    }
}
