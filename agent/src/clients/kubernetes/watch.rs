//! Waiting for objects to change, without polling.

use std::pin::Pin;

use anyhow::Context;
use futures_util::io::Lines;
use futures_util::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, StreamExt};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::Api;
use super::api::MAX_REPLY_MIB;

/// The API server's default of under an hour would wake an idle daemon for nothing.
const LONGEST_WATCH_SECONDS: u32 = 7 * 24 * 3600;

/// A list, and the point from which to watch it.
pub struct Listing<T> {
    pub items: Vec<T>,
    pub watch: Watch,
}

pub struct Watch(String);

pub struct Events(Lines<Pin<Box<dyn AsyncBufRead + Send>>>);

#[derive(Deserialize)]
pub struct Event<T> {
    r#type: String,
    pub object: T,
}

impl<T> Event<T> {
    pub fn is_deletion(&self) -> bool {
        self.r#type == "DELETED"
    }
}

impl Events {
    /// `None` where events were lost, so that the list must be read again. The watch's end is an error.
    pub async fn next<T: DeserializeOwned>(&mut self) -> anyhow::Result<Option<Event<T>>> {
        let line = self.0.next().await.context("the watch has ended")?.context("a watch was interrupted")?;
        Ok(serde_json::from_str(&line).ok().filter(|event: &Event<T>| event.r#type != "ERROR"))
    }
}

impl Api {
    /// `fields` is a field selector, which may be empty.
    pub async fn snapshot<T: DeserializeOwned>(
        &self,
        path: &str,
        fields: &str,
    ) -> anyhow::Result<Listing<T>> {
        let listed = self.list_with_version(path, &[("fieldSelector", fields)]).await?;
        let (items, version) = listed.with_context(|| format!("the API server does not serve {path}"))?;
        let list = format!("{path}?fieldSelector={}", fields.replace('=', "%3D"));
        let watch =
            format!("{list}&watch=true&resourceVersion={version}&timeoutSeconds={LONGEST_WATCH_SECONDS}");
        Ok(Listing { items, watch: Watch(watch) })
    }

    /// Waits until the list has changed since its snapshot; false if the watch ends first.
    /// The client must have no read timeout.
    pub async fn changed(&self, watch: &Watch) -> anyhow::Result<bool> {
        let Events(mut lines) = self.events(watch).await?;
        Ok(lines.next().await.transpose().context("a watch was interrupted")?.is_some())
    }

    /// The changes since the snapshot, in their order.
    pub async fn events(&self, Watch(uri): &Watch) -> anyhow::Result<Events> {
        let request = http::Request::get(uri).body(Vec::new())?;
        let body = self.0.request_stream(request).await.context("cannot watch the API server")?;
        let body: Pin<Box<dyn AsyncBufRead + Send>> = Box::pin(body.take(MAX_REPLY_MIB << 20));
        Ok(Events(body.lines()))
    }
}
