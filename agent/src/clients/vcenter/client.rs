//! One vCenter's SOAP and REST sessions, with limits on time and size.

use std::cell::{Cell, OnceCell};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use reqwest::header::{CONTENT_TYPE, COOKIE, HeaderMap, SET_COOKIE};
use reqwest::{Method, RequestBuilder, StatusCode, Url};
use roxmltree::Node;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::reply::{self, Fault, Ref, ServiceContent};
use super::xml::{self, Xml};
use crate::util::tls;

/// For all of one vCenter's replies together. A large inventory takes about one.
const MAX_MIB: usize = 16;
const MAX_PAGES: usize = 1000;

pub struct Client {
    http: reqwest::Client,
    base: Url,
    timeout: Duration,
    bytes_left: Cell<usize>,
    /// The session manager and its cookie.
    soap_session: OnceCell<(Ref, String)>,
    rest_session: OnceCell<String>,
}

struct Response {
    status: StatusCode,
    headers: HeaderMap,
    body: Vec<u8>,
}

/// Whether vCenter turned the credentials down, which counts towards a lockout.
pub fn is_refusal(error: &anyhow::Error) -> bool {
    error.downcast_ref::<Fault>().is_some_and(|fault| fault.kind.starts_with("InvalidLogin"))
        || error.downcast_ref() == Some(&StatusCode::UNAUTHORIZED)
}

impl Client {
    pub fn new(http: reqwest::Client, base: Url, timeout: Duration) -> Self {
        let bytes_left = Cell::new(MAX_MIB << 20);
        Self { http, base, timeout, bytes_left, soap_session: OnceCell::new(), rest_session: OnceCell::new() }
    }

    pub async fn service(&self) -> Result<ServiceContent> {
        let instance = Ref { kind: "ServiceInstance".into(), id: "ServiceInstance".into() };
        self.call("RetrieveServiceContent", &instance, Vec::new(), reply::service).await
    }

    pub async fn log_in(&self, service: &ServiceContent, username: &str, password: &str) -> Result<()> {
        let account = vec![Xml::text("userName", username), Xml::text("password", password)];
        let request = self.soap_request("Login", &service.session_manager, account);
        let response = self.send(request).await.context("Login")?;
        let cookies = response.headers.get_all(SET_COOKIE).iter().filter_map(|value| value.to_str().ok());
        let cookie = cookies
            .filter_map(|cookie| cookie.split(';').next())
            .find(|c| c.starts_with("vmware_soap_session="));
        let cookie = cookie.map(str::to_owned);
        self.parse(response, |_| Ok(())).await.context("Login")?;
        let cookie = cookie.context("Login: the reply has no session cookie")?;
        self.soap_session.get_or_init(|| (service.session_manager.clone(), cookie));
        Ok(())
    }

    /// Tags exist only in the REST API, which has sessions of its own.
    pub async fn log_in_to_rest(&self, username: &str, password: &str) -> Result<()> {
        let request = self.rest_request(Method::POST, &["session"]).basic_auth(username, Some(password));
        let session = self.rest(request).await.context("REST login")?;
        self.rest_session.get_or_init(|| session);
        Ok(())
    }

    /// Ends whichever sessions are open; `Ok(false)` if none was.
    pub async fn log_out(&self) -> Result<bool> {
        let soap =
            self.soap_session.get().map(|(manager, _)| self.soap_request("Logout", manager, Vec::new()));
        let rest = self.rest_session.get().map(|_| self.rest_request(Method::DELETE, &["session"]));
        // Only the status is read, so that this works when the size limit has been used up.
        let ended =
            futures_util::future::join_all(soap.into_iter().chain(rest).map(RequestBuilder::send)).await;
        let any = !ended.is_empty();
        for response in ended {
            response.and_then(reqwest::Response::error_for_status).map_err(|error| self.explain(error))?;
        }
        Ok(any)
    }

    pub async fn call<T: Send + 'static>(
        &self,
        method: &'static str,
        this: &Ref,
        arguments: Vec<Xml>,
        read: impl FnOnce(Node) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let response = self.send(self.soap_request(method, this, arguments)).await.context(method)?;
        self.parse(response, read).await.context(method)
    }

    /// The `properties` of each `kind` object among `starts` and along `traversal`, from every page.
    pub async fn retrieve<T: Send + 'static>(
        &self,
        collector: &Ref,
        (kind, properties): (&str, &[&str]),
        starts: &[Ref],
        traversal: Option<Xml>,
        read: fn(Node) -> Result<T>,
    ) -> Result<Vec<T>> {
        // vCenter refuses a query without objects.
        if starts.is_empty() {
            return Ok(Vec::new());
        }
        let paths = properties.iter().map(|path| Xml::text("pathSet", path));
        let wanted = Xml::parent("propSet", [Xml::text("type", kind)].into_iter().chain(paths));
        let from = starts.iter().map(|start| {
            Xml::parent("objectSet", [Xml::reference("obj", start)].into_iter().chain(traversal.clone()))
        });
        let filter = Xml::parent("specSet", [wanted].into_iter().chain(from));
        let (mut method, mut arguments) = ("RetrievePropertiesEx", vec![filter, Xml::parent("options", [])]);
        let mut objects = Vec::new();
        for _ in 0..MAX_PAGES {
            let page =
                self.call(method, collector, arguments, move |response| reply::page(response, read)).await?;
            objects.extend(page.objects);
            let Some(token) = page.token else { return Ok(objects) };
            (method, arguments) = ("ContinueRetrievePropertiesEx", vec![Xml::text("token", &token)]);
        }
        bail!("RetrievePropertiesEx: the result is over the limit of {MAX_PAGES} pages")
    }

    /// A tagging resource, by the segments of its path.
    pub async fn tagging<T: DeserializeOwned>(&self, path: &[&str]) -> Result<T> {
        self.rest(self.rest_request(Method::GET, &[&["tagging"], path].concat()))
            .await
            .context("reading tags")
    }

    pub async fn attached_tags(&self, object: &Ref) -> Result<Vec<String>> {
        let body = json!({"object_id": {"type": object.kind, "id": object.id}});
        match self.tag_list(&["tag-association"], "list-attached-tags", body).await {
            // The CPI skips an object whose tags the account may not read.
            Err(error) if error.downcast_ref() == Some(&StatusCode::FORBIDDEN) => Ok(Vec::new()),
            tags => tags,
        }
    }

    pub async fn tags_of_category(&self, id: &str) -> Result<Vec<String>> {
        let body = json!({"category_id": id});
        self.tag_list(&["tag", &format!("id:{id}")], "list-tags-for-category", body).await
    }

    pub async fn tagged_objects(&self, tag_id: &str) -> Result<Vec<Ref>> {
        self.tag_list(&["tag-association", &format!("id:{tag_id}")], "list-attached-objects", Value::Null)
            .await
    }

    async fn tag_list<T: DeserializeOwned>(
        &self,
        path: &[&str],
        action: &str,
        body: Value,
    ) -> Result<Vec<T>> {
        let mut url = self.rest_url(&[&["tagging"], path].concat());
        url.set_query(Some(&format!("~action={action}")));
        let request = self.with_rest_session(self.http.post(url).json(&body));
        Ok(self.rest::<Option<_>>(request).await.context("listing tags")?.unwrap_or_default())
    }

    fn soap_request(&self, method: &'static str, this: &Ref, arguments: Vec<Xml>) -> RequestBuilder {
        let cookie = self.soap_session.get().map(|(_, cookie)| cookie);
        // The policy service has its own path and namespace, and takes the session in the SOAP header.
        let (path, namespace, header) = if method.starts_with("Pbm") {
            let session = cookie.and_then(|cookie| cookie.split_once('='));
            ("/pbm", "urn:pbm", session.map(|(_, id)| Xml::text("vcSessionCookie", id.trim_matches('"'))))
        } else {
            ("/sdk", "urn:vim25", None)
        };
        let mut url = self.base.clone();
        url.set_path(path);
        let request = self.http.post(url).header(CONTENT_TYPE, "text/xml; charset=utf-8");
        let body = xml::envelope(namespace, header, method, this, arguments);
        let request = request.header("SOAPAction", format!("{namespace}/6.7")).body(body);
        match cookie {
            Some(cookie) => request.header(COOKIE, cookie),
            None => request,
        }
    }

    fn rest_url(&self, path: &[&str]) -> Url {
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.clear().extend(["rest", "com", "vmware", "cis"]).extend(path);
        }
        url
    }

    fn rest_request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        self.with_rest_session(self.http.request(method, self.rest_url(path)))
    }

    fn with_rest_session(&self, request: RequestBuilder) -> RequestBuilder {
        match self.rest_session.get() {
            Some(session) => request.header("vmware-api-session-id", session),
            None => request,
        }
    }

    async fn rest<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        let response = self.send(request).await?;
        response.require_success()?;
        reply::rest(&response.body)
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let response = request.send().await.map_err(|error| self.explain(error))?;
        let (status, headers) = (response.status(), response.headers().clone());
        let body =
            tls::body(response, self.bytes_left.get()).await.map_err(|error| match error.downcast() {
                Ok(error) => self.explain(error),
                Err(_) => anyhow!("the replies are over the limit of {MAX_MIB} MiB"),
            })?;
        self.bytes_left.set(self.bytes_left.get().saturating_sub(body.len()));
        Ok(Response { status, headers, body })
    }

    /// On a thread that can be given up on: some XML, such as a tag with very many attributes, takes minutes.
    async fn parse<T: Send + 'static>(
        &self,
        response: Response,
        read: impl FnOnce(Node) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let parsed =
            tokio::time::timeout(self.timeout, tokio::task::spawn_blocking(move || response.soap(read)));
        parsed.await.map_err(|_| anyhow!("the reply is too complex to read in time"))??
    }

    fn explain(&self, error: reqwest::Error) -> anyhow::Error {
        if error.is_timeout() {
            return anyhow!("no answer within {}", humantime::format_duration(self.timeout));
        }
        anyhow!("{}", anyhow::Error::new(error.without_url()).root_cause())
    }
}

impl Response {
    fn soap<T>(&self, read: impl FnOnce(Node) -> Result<T>) -> Result<T> {
        let result = reply::soap(&self.body, read);
        // A fault comes with status 500, and says more than that.
        if !result.as_ref().is_err_and(|error| error.is::<Fault>()) {
            self.require_success()?;
        }
        result
    }

    fn require_success(&self) -> Result<()> {
        match self.status {
            StatusCode::OK => Ok(()),
            status => Err(anyhow::Error::msg(status).context("HTTP status")),
        }
    }
}
