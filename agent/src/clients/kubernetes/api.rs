//! The few calls that we make to the API server.

use anyhow::Context;
use futures_util::AsyncReadExt;
use http::{Method, Request, header};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::node::CONTROL_PLANE;
use super::{ContainerStatus, Meta, Node, Pod};

const PAGE_SIZE: &str = "2000";
/// Several times a page of the largest Nodes.
pub(super) const MAX_REPLY_MIB: u64 = 256;

pub struct Api(pub kube::Client);

/// The answer to an eviction.
pub enum Eviction {
    Allowed,
    /// With the API server's reason, which names the disruption budget.
    Held(String),
}

impl Eviction {
    pub fn obstacle(self) -> Option<String> {
        match self {
            Self::Allowed => None,
            Self::Held(reason) => Some(reason),
        }
    }
}

#[derive(Deserialize)]
struct Page<T> {
    items: Vec<T>,
    metadata: PageMeta,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageMeta {
    #[serde(default)]
    r#continue: String,
    #[serde(default)]
    resource_version: String,
}

/// The API server's refusal of a request, as opposed to a failure to reach it.
#[derive(Debug)]
struct Rejected {
    code: u16,
    reason: String,
}

impl std::fmt::Display for Rejected {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.reason)
    }
}

impl std::error::Error for Rejected {}

/// Whether the kubeconfig's user lacks a right, which no retry cures.
pub fn is_denied(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(|Rejected { code, reason }| {
        // Evictions from a namespace that is being deleted are forbidden too, until its pods are gone.
        matches!(code, 401 | 403) && !reason.contains("being terminated")
    })
}

pub fn is_malformed(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Rejected { code: 400, .. }))
}

/// Whether someone else has made or changed the object first.
pub fn is_conflict(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Rejected { code: 409, .. }))
}

impl Api {
    /// The body of the reply, or `None` if there is no such object.
    async fn send(&self, method: Method, path: &str, body: Option<Value>) -> anyhow::Result<Option<String>> {
        let format =
            if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        let body = body.map(|body| body.to_string().into_bytes()).unwrap_or_default();
        let request =
            Request::builder().method(method).uri(path).header(header::CONTENT_TYPE, format).body(body)?;
        match self.0.request_stream(request).await {
            Ok(reply) => {
                // Not `read_to_string`, which clears all its spare room again each time it has had to wait.
                let (mut body, limit) = (Vec::new(), MAX_REPLY_MIB << 20);
                let copied = futures_util::io::copy_buf(reply.take(limit), &mut body).await;
                let length = copied.context("cannot read the API server's reply")?;
                anyhow::ensure!(
                    length < limit,
                    "the API server's reply is over the limit of {MAX_REPLY_MIB} MiB"
                );
                Ok(Some(String::from_utf8(body).context("the API server's reply is not UTF-8")?))
            }
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
            Err(kube::Error::Api(status)) => {
                let cause = status.details.and_then(|details| details.causes.into_iter().next());
                let reason = match cause {
                    Some(cause) if cause.reason == "DisruptionBudget" => cause.message,
                    _ => status.message,
                };
                Err(Rejected { code: status.code, reason }.into())
            }
            Err(error) => Err(error).context("cannot reach the API server"),
        }
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<Option<T>> {
        let Some(text) = self.send(Method::GET, path, None).await? else { return Ok(None) };
        serde_json::from_str(&text).with_context(|| format!("cannot read the reply to {path}"))
    }

    pub async fn list<T: DeserializeOwned>(
        &self,
        path: &str,
        filters: &[(&str, &str)],
    ) -> anyhow::Result<Vec<T>> {
        self.list_if_served(path, filters)
            .await?
            .with_context(|| format!("the API server does not serve {path}"))
    }

    /// Every object that passes `filters`, or `None` if the cluster does not have the kind.
    pub async fn list_if_served<T: DeserializeOwned>(
        &self,
        path: &str,
        filters: &[(&str, &str)],
    ) -> anyhow::Result<Option<Vec<T>>> {
        Ok(self.list_with_version(path, filters).await?.map(|(items, _)| items))
    }

    pub(super) async fn list_with_version<T: DeserializeOwned>(
        &self,
        path: &str,
        filters: &[(&str, &str)],
    ) -> anyhow::Result<Option<(Vec<T>, String)>> {
        let (mut items, mut next) = (Vec::new(), String::new());
        loop {
            let query = url::form_urlencoded::Serializer::new(String::new())
                .extend_pairs(filters)
                .extend_pairs([("limit", PAGE_SIZE), ("continue", &next)])
                .finish();
            let Some(page) = self.get::<Page<T>>(&format!("{path}?{query}")).await? else { return Ok(None) };
            items.extend(page.items);
            next = page.metadata.r#continue;
            if next.is_empty() {
                return Ok(Some((items, page.metadata.resource_version)));
            }
        }
    }

    pub async fn create(&self, path: &str, object: Value) -> anyhow::Result<()> {
        self.send(Method::POST, path, Some(object))
            .await?
            .map(drop)
            .with_context(|| format!("{path} is missing"))
    }

    /// Whether RBAC lets `user` do what a review's `resourceAttributes` describe.
    pub async fn may(&self, user: &str, attributes: Value) -> anyhow::Result<bool> {
        let review = json!({"spec": {"user": user, "resourceAttributes": attributes}});
        let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
        let reply = self.send(Method::POST, path, Some(review)).await?.unwrap_or_default();
        let reply: Value = serde_json::from_str(&reply).context("cannot read the access review")?;
        Ok(reply["status"]["allowed"] == true)
    }

    /// A merge patch, which does nothing to an object that is gone.
    pub async fn patch(&self, path: &str, change: Value) -> anyhow::Result<()> {
        self.send(Method::PATCH, path, Some(change)).await.map(drop)
    }

    /// Deletes that very object, and never a later one of the same name.
    pub async fn delete(&self, path: &str, meta: &Meta) -> anyhow::Result<()> {
        self.send(Method::DELETE, path, Some(json!({"preconditions": {"uid": meta.uid}}))).await.map(drop)
    }

    /// Deletes the object only if it is still as `meta` saw it.
    pub async fn delete_unchanged(&self, path: &str, meta: &Meta) -> anyhow::Result<()> {
        let options = json!({"preconditions": {"uid": meta.uid, "resourceVersion": meta.resource_version}});
        self.send(Method::DELETE, path, Some(options)).await.map(drop)
    }

    pub async fn require_ready(&self) -> anyhow::Result<()> {
        self.send(Method::GET, "/readyz", None).await.map(drop)
    }

    pub async fn nodes(&self) -> anyhow::Result<Vec<Node>> {
        self.list("/api/v1/nodes", &[]).await
    }

    pub async fn servers(&self) -> anyhow::Result<Vec<Node>> {
        Ok(self.nodes().await?.into_iter().filter(Node::is_server).collect())
    }

    /// The servers that run an API server, which are those that apply manifests.
    pub async fn api_servers(&self) -> anyhow::Result<Vec<Node>> {
        self.list("/api/v1/nodes", &[("labelSelector", CONTROL_PLANE)]).await
    }

    pub async fn cordon(&self, node: &str, is_closed: bool) -> anyhow::Result<()> {
        self.patch(&Node::path(node), json!({"spec": {"unschedulable": is_closed}})).await
    }

    pub async fn pods_on(&self, node: &str) -> anyhow::Result<Vec<Pod>> {
        self.list("/api/v1/pods", &[("fieldSelector", &format!("spec.nodeName={node}"))]).await
    }

    pub async fn pods_in(&self, namespace: &str, labels: &str) -> anyhow::Result<Vec<Pod>> {
        self.list(&format!("/api/v1/namespaces/{namespace}/pods"), &[("labelSelector", labels)]).await
    }

    /// The last lines of the container's latest finished run.
    pub async fn log_tail(&self, pod: &Meta, container: &ContainerStatus) -> anyhow::Result<String> {
        let (Meta { namespace, name, .. }, previous) = (pod, container.is_running());
        let query =
            format!("container={}&previous={previous}&tailLines=200&limitBytes=262144", container.name);
        let path = format!("/api/v1/namespaces/{namespace}/pods/{name}/log?{query}");
        Ok(self.send(Method::GET, &path, None).await?.unwrap_or_default())
    }

    pub async fn evict(&self, pod: &Meta) -> anyhow::Result<Eviction> {
        self.post_eviction(pod, "").await
    }

    /// Asks what an eviction would meet, and evicts nothing.
    pub async fn rehearse_eviction(&self, pod: &Meta) -> anyhow::Result<Eviction> {
        self.post_eviction(pod, "?dryRun=All").await
    }

    async fn post_eviction(&self, pod: &Meta, query: &str) -> anyhow::Result<Eviction> {
        let Meta { namespace, name, uid, .. } = pod;
        let eviction = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"namespace": namespace, "name": name},
            "deleteOptions": {"preconditions": {"uid": uid}},
        });
        let path = format!("/api/v1/namespaces/{namespace}/pods/{name}/eviction{query}");
        match self.send(Method::POST, &path, Some(eviction)).await {
            Ok(_) => Ok(Eviction::Allowed),
            Err(error) if is_denied(&error) => Err(error),
            Err(error) => Ok(match error.downcast::<Rejected>()? {
                // The name now belongs to another pod, so ours is gone.
                Rejected { code: 409, reason } if reason.contains(uid) => Eviction::Allowed,
                Rejected { reason, .. } => Eviction::Held(format!("pod {pod} is held: {reason}")),
            }),
        }
    }
}
