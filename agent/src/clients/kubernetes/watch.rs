//! Waiting for objects to change, without polling.

use anyhow::Context;
use futures_util::AsyncBufReadExt;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Api, Meta};

/// The API server's default of under an hour would wake an idle daemon for nothing.
const LONGEST_WATCH_SECONDS: u32 = 7 * 24 * 3600;

/// A short list, and the point from which to watch it.
pub struct Listing<T> {
    pub items: Vec<T>,
    pub watch: Watch,
}

pub struct Watch(String);

impl Api {
    /// `fields` is a field selector, which may be empty.
    pub async fn snapshot<T: DeserializeOwned>(
        &self,
        path: &str,
        fields: &str,
    ) -> anyhow::Result<Listing<T>> {
        #[derive(Deserialize)]
        struct List<T> {
            items: Vec<T>,
            metadata: Meta,
        }
        let list = format!("{path}?fieldSelector={}", fields.replace('=', "%3D"));
        let List { items, metadata } =
            self.get(&list).await?.with_context(|| format!("the API server does not serve {path}"))?;
        let version = metadata.resource_version.unwrap_or_default();
        let watch =
            format!("{list}&watch=true&resourceVersion={version}&timeoutSeconds={LONGEST_WATCH_SECONDS}");
        Ok(Listing { items, watch: Watch(watch) })
    }

    /// Waits until the list has changed since its snapshot; false if the watch ends first.
    /// The client must have no read timeout.
    pub async fn changed(&self, Watch(uri): &Watch) -> anyhow::Result<bool> {
        let request = http::Request::get(uri).body(Vec::new())?;
        let events = self.0.request_stream(request).await.context("cannot watch the API server")?;
        Ok(!std::pin::pin!(events).fill_buf().await.context("a watch was interrupted")?.is_empty())
    }
}
