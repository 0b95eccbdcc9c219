//! The cluster's Nodes, listed once and then kept current by a watch, so that no turn costs a whole list.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::watch;
use tokio::task::JoinSet;

use super::ask::NodeReply;
use crate::clients::kubernetes::{Api, Listing, Node, Watch};
use crate::util::backoff::Backoff;

/// A watch can die without a sign, so one that has been quiet for longer is not believed.
const LONGEST_QUIET: Duration = Duration::from_secs(1);
const AFTER_FAILURE: Backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(2));

/// By the Node's name.
pub type Replies = BTreeMap<String, NodeReply>;

struct Heard {
    replies: Arc<Replies>,
    at: Instant,
}

pub struct WatchedNodes<'a> {
    api: &'a Api,
    heard: watch::Receiver<Heard>,
    _task: JoinSet<!>,
}

impl<'a> WatchedNodes<'a> {
    pub async fn list(api: &'a Api) -> anyhow::Result<Self> {
        let (heard, from) = list(api).await?;
        let (sender, heard) = watch::channel(heard);
        let mut task = JoinSet::new();
        task.spawn(keep_current(Api(api.0.clone()), from, sender));
        Ok(Self { api, heard, _task: task })
    }

    pub async fn current(&self) -> anyhow::Result<Arc<Replies>> {
        if let heard = self.heard.borrow()
            && heard.at.elapsed() < LONGEST_QUIET
        {
            return Ok(heard.replies.clone());
        }
        Ok(list(self.api).await?.0.replies)
    }

    /// It never returns while the watch is dead, so a caller also looks for itself.
    pub async fn until(&self, holds: impl Fn(&Replies) -> bool) -> Arc<Replies> {
        let mut heard = self.heard.clone();
        let replies = heard.wait_for(|heard| holds(&heard.replies)).await.map(|heard| heard.replies.clone());
        match replies {
            Ok(replies) => replies,
            Err(_) => std::future::pending().await,
        }
    }
}

async fn list(api: &Api) -> anyhow::Result<(Heard, Watch)> {
    let Listing { items, watch } = api.snapshot::<Node>("/api/v1/nodes", "").await?;
    let replies = items.into_iter().map(|node| (node.name().to_owned(), NodeReply::of(node))).collect();
    Ok((Heard { replies: Arc::new(replies), at: Instant::now() }, watch))
}

async fn keep_current(api: Api, mut from: Watch, sender: watch::Sender<Heard>) -> ! {
    let mut backoff = AFTER_FAILURE;
    loop {
        if let Ok(mut events) = api.events(&from).await {
            while let Ok(Some(event)) = events.next::<Node>().await {
                backoff = AFTER_FAILURE;
                sender.send_modify(|Heard { replies, at }| {
                    let (replies, name) = (Arc::make_mut(replies), event.object.name().to_owned());
                    if event.is_deletion() {
                        replies.remove(&name);
                    } else {
                        replies.insert(name, NodeReply::of(event.object));
                    }
                    *at = Instant::now();
                });
            }
        }
        from = loop {
            backoff.wait().await;
            if let Ok((heard, from)) = list(&api).await {
                sender.send_replace(heard);
                break from;
            }
        };
    }
}
