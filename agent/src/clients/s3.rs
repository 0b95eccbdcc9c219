//! The S3 bucket that RKE2's `etcd-s3-*` settings name. No call here changes anything there.

use std::io::Write;
use std::time::{Duration, SystemTime};

use anyhow::{Context, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::{Method, NoProxy, Proxy, Response};
use rustls::pki_types::CertificateDer;
use rusty_s3::actions::ListObjectsV2;
use rusty_s3::{Credentials, S3Action, UrlStyle};
use url::Url;

use crate::rke2::{Settings, key};
use crate::spec::Spec;
use crate::util::root::Root;
use crate::util::{joined, tls};

const TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_DOWNLOAD: Duration = Duration::from_hours(6);
const SIGNATURE_LIFE: Duration = Duration::from_mins(15);
const MAX_PAGE: usize = 8 << 20;
const MAX_PAGES: usize = 100;
const TOKEN_HASH: &str = "x-amz-meta-rke2-token-hash";
/// RKE2's client puts the bucket into the host name only for these.
const HOST_STYLE_SERVICES: [&str; 4] = [".amazonaws.com", ".amazonaws.com.cn", ".googleapis.com", "aliyun"];

pub struct Bucket {
    bucket: rusty_s3::Bucket,
    credentials: Option<Credentials>,
    /// Empty, or with a `/` at its end.
    folder: String,
    client: reqwest::Client,
}

pub struct S3Object {
    /// Without the folder.
    pub name: String,
    pub size: u64,
    pub modified: Option<SystemTime>,
}

impl Bucket {
    /// `None` where snapshots do not go to S3.
    pub fn of(root: &Root, spec: &Spec, settings: &Settings) -> Option<anyhow::Result<Self>> {
        settings.is_on(key!("etcd-s3")).then(|| Self::new(root, spec, settings))
    }

    fn new(root: &Root, spec: &Spec, settings: &Settings) -> anyhow::Result<Self> {
        let text = |key| settings.text(key).filter(|text| !text.is_empty());
        let secret = |key| settings.secret(key).map(|secret| secret.expose());
        let Some(name) = text(key!("etcd-s3-bucket")) else {
            bail!(
                "the spec has no `rke2.etcd-s3-bucket`, and a Secret in the cluster cannot stand in for it here"
            )
        };
        let is_plain = settings.is_on(key!("etcd-s3-insecure"));
        let host = text(key!("etcd-s3-endpoint")).unwrap_or("s3.amazonaws.com");
        let region = text(key!("etcd-s3-region")).unwrap_or("us-east-1");
        // Amazon's global name answers for other regions only with a redirect.
        let host =
            if host == "s3.amazonaws.com" { format!("s3.{region}.amazonaws.com") } else { host.into() };
        let endpoint = Url::parse(&format!("{}://{host}", if is_plain { "http" } else { "https" }))?;
        let prefers_host = HOST_STYLE_SERVICES.iter().any(|it| host.contains(it)) && !name.contains('.');
        let style = match text(key!("etcd-s3-bucket-lookup-type")).map(str::to_lowercase).as_deref() {
            Some("dns") => UrlStyle::VirtualHost,
            Some("path") => UrlStyle::Path,
            _ if prefers_host => UrlStyle::VirtualHost,
            _ => UrlStyle::Path,
        };
        let keys = secret(key!("etcd-s3-access-key")).zip(secret(key!("etcd-s3-secret-key")));
        let credentials = keys.map(|(id, key)| match secret(key!("etcd-s3-session-token")) {
            Some(token) => Credentials::new_with_token(id, key, token),
            None => Credentials::new(id, key),
        });

        let roots = match text(key!("etcd-s3-endpoint-ca")) {
            _ if is_plain || settings.is_on(key!("etcd-s3-skip-ssl-verify")) => None,
            Some(given) => Some(authorities(root, given)?),
            None => Some(tls::system_roots()),
        };
        let trust =
            move |shown: tls::Presented| roots.as_ref().map_or(Ok(()), |roots| shown.verify(roots, &[]));
        let mut client = tls::client(TIMEOUT, trust)?.timeout(LONGEST_DOWNLOAD).read_timeout(TIMEOUT);
        let general = if is_plain { &spec.proxy.http } else { &spec.proxy.https };
        match (secret(key!("etcd-s3-proxy")), general) {
            (Some("none"), _) | (None, None) => {}
            (Some(url), _) => client = client.proxy(proxy(url)?),
            (None, Some(url)) => {
                let networks = joined(&spec.cluster.node_cidr, ",");
                let direct =
                    format!("localhost,127.0.0.0/8,::1,{networks},{}", joined(&spec.proxy.no_proxy, ","));
                client = client.proxy(proxy(url.0.expose())?.no_proxy(NoProxy::from_string(&direct)));
            }
        }
        let folder = text(key!("etcd-s3-folder")).unwrap_or_default().split('/');
        Ok(Self {
            bucket: rusty_s3::Bucket::new(endpoint, style, name.to_owned(), region.to_owned())?,
            credentials,
            folder: folder.filter(|part| !part.is_empty()).map(|part| format!("{part}/")).collect(),
            client: client.build()?,
        })
    }

    pub fn location(&self) -> String {
        format!("s3://{}/{}", self.bucket.name(), self.folder)
    }

    /// The objects that are directly in the folder.
    pub async fn list(&self) -> anyhow::Result<Vec<S3Object>> {
        let (mut objects, mut next) = (Vec::new(), None);
        for _ in 0..MAX_PAGES {
            let mut action = self.bucket.list_objects_v2(self.credentials.as_ref());
            action.with_prefix(&self.folder);
            action.with_delimiter("/");
            if let Some(token) = next {
                action.with_continuation_token(token);
            }
            let reply = self.send(Method::GET, action.sign(SIGNATURE_LIFE)).await?;
            let body = tls::body(reply, MAX_PAGE).await.map_err(without_url)?;
            let page = ListObjectsV2::parse_response(&String::from_utf8(body)?)
                .context("its answer is no listing")?;
            objects.extend(page.contents.into_iter().filter_map(|object| {
                Some(S3Object {
                    name: object.key.strip_prefix(&self.folder)?.to_owned(),
                    size: object.size?,
                    modified: object
                        .last_modified
                        .and_then(|at| humantime::parse_rfc3339(&at.to_string()).ok()),
                })
            }));
            next = page.next_continuation_token.filter(|token| !token.is_empty());
            if next.is_none() {
                return Ok(objects);
            }
        }
        bail!("its listing is over the limit of {MAX_PAGES} pages")
    }

    /// The start of the digest of the token that a snapshot was made with, where RKE2 has noted it.
    pub async fn token_hash(&self, name: &str) -> anyhow::Result<Option<String>> {
        let key = format!("{}{name}", self.folder);
        let url = self.bucket.head_object(self.credentials.as_ref(), &key).sign(SIGNATURE_LIFE);
        let reply = self.send(Method::HEAD, url).await?;
        Ok(reply.headers().get(TOKEN_HASH).and_then(|hash| hash.to_str().ok()).map(Into::into))
    }

    /// `size` is what the listing gave. It stops an answer that would fill the disk.
    pub async fn download(&self, name: &str, mut size: u64, into: &mut impl Write) -> anyhow::Result<()> {
        let key = format!("{}{name}", self.folder);
        let url = self.bucket.get_object(self.credentials.as_ref(), &key).sign(SIGNATURE_LIFE);
        let mut reply = self.send(Method::GET, url).await?;
        while let Some(chunk) = reply.chunk().await.map_err(without_url)? {
            size = size.checked_sub(chunk.len() as u64).context("it is longer than its listing says")?;
            into.write_all(&chunk)?;
        }
        Ok(())
    }

    async fn send(&self, method: Method, url: Url) -> anyhow::Result<Response> {
        let reply = self.client.request(method, url).send().await.map_err(without_url)?;
        let status = reply.status();
        if status.is_success() {
            return Ok(reply);
        }
        // The rest of an error's text may quote the access key.
        let body =
            String::from_utf8(tls::body(reply, MAX_PAGE).await.unwrap_or_default()).unwrap_or_default();
        let document = roxmltree::Document::parse(&body).ok();
        let code =
            document.as_ref().and_then(|it| it.descendants().find(|it| it.has_tag_name("Code"))?.text());
        bail!(
            "it answers {status}{}",
            code.map(|code| format!(" ({})", code.escape_debug())).unwrap_or_default()
        )
    }
}

/// A signed URL is a credential.
fn without_url(error: impl Into<anyhow::Error>) -> anyhow::Error {
    error.into().downcast::<reqwest::Error>().map_or_else(|other| other, |error| error.without_url().into())
}

fn proxy(url: &str) -> anyhow::Result<Proxy> {
    Proxy::all(url).ok().context("the proxy's URL cannot be used")
}

/// As RKE2 reads `etcd-s3-endpoint-ca`: each word is a bundle in base64, or the path of one.
fn authorities(root: &Root, given: &str) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let bundle = |word: &str| {
        let pem = BASE64_STANDARD.decode(word).ok().or_else(|| root.read(word).ok()?);
        pem.and_then(|pem| tls::certificates(&pem))
            .context("`rke2.etcd-s3-endpoint-ca` leads to no certificate")
    };
    Ok(given.split_whitespace().map(bundle).collect::<anyhow::Result<Vec<_>>>()?.concat())
}
