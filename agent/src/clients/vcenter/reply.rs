//! Reading vCenter's replies. Elements are matched by local name, since prefixes differ between servers.

use std::fmt;

use anyhow::{Context, Result, anyhow, bail, ensure};
use roxmltree::{Document, Node, ParsingOptions};
use serde::Deserialize;
use serde::de::DeserializeOwned;

const XSI: &str = "http://www.w3.org/2001/XMLSchema-instance";
const MAX_NODES: u32 = 500_000;
/// vCenter allows 80 characters. Names are repeated in paths, so longer ones would multiply.
const MAX_NAME: usize = 512;

/// A managed object reference.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct Ref {
    #[serde(rename = "type")]
    pub kind: String,
    pub id: String,
}

/// A refusal in vCenter's own terms.
#[derive(Debug)]
pub struct Fault {
    pub kind: String,
    text: String,
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} ({})", self.kind, self.text)
    }
}

impl std::error::Error for Fault {}

#[derive(Debug)]
pub struct ServiceContent {
    pub root_folder: Ref,
    pub property_collector: Ref,
    pub session_manager: Ref,
    pub search_index: Ref,
    pub api_type: String,
    pub api_version: String,
}

/// Anything with a place in the inventory.
#[derive(Clone, Debug)]
pub struct Entity {
    pub object: Ref,
    pub name: String,
    pub parent: Option<Ref>,
}

/// Not `Debug`: `extra_config` holds the VM's user-data.
#[derive(Clone)]
pub struct Vm {
    pub object: Ref,
    pub name: String,
    pub host: Option<Ref>,
    pub pool: Option<Ref>,
    pub hardware_version: String,
    pub disk_uuid_flag: bool,
    pub extra_config: Vec<(String, String)>,
    pub guest_name: String,
    /// The addresses on virtual NICs, in the order that VMware Tools reports them.
    pub guest_addresses: Vec<String>,
}

impl Vm {
    /// An advanced parameter. vSphere ignores the case of their names.
    pub fn setting(&self, name: &str) -> Option<&str> {
        let (_, value) = self.extra_config.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?;
        Some(value.as_str()).filter(|value| !value.is_empty())
    }
}

pub const VM_PROPERTIES: &[&str] = &[
    "name",
    "runtime.host",
    "resourcePool",
    "config.version",
    "config.flags.diskUuidEnabled",
    "config.extraConfig",
    "guest.hostName",
    "guest.net",
];

pub struct Page<T> {
    pub objects: Vec<T>,
    pub token: Option<String>,
}

/// Applies `read` to the response element of a SOAP reply. A SOAP fault is returned as a [`Fault`].
pub fn soap<T>(body: &[u8], read: impl FnOnce(Node) -> Result<T>) -> Result<T> {
    let text = str::from_utf8(body).context("the reply is not UTF-8")?;
    let options = ParsingOptions { nodes_limit: MAX_NODES, ..ParsingOptions::default() };
    let document = Document::parse_with_options(text, options).context("the reply is not valid XML")?;
    let response =
        required(document.root_element(), "Body")?.first_element_child().context("the reply is empty")?;
    match response.tag_name().name() {
        "Fault" => {
            let detail = child(response, "detail").and_then(|detail| detail.first_element_child());
            let text = text_of(child(response, "faultstring"));
            Err(Fault { kind: fault_kind(detail), text }.into())
        }
        name if name.ends_with("Response") => read(response),
        _ => bail!("the reply is not a SOAP response"),
    }
}

/// The `value` of a REST reply.
pub fn rest<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    #[derive(Deserialize)]
    struct Wrapper<T> {
        value: T,
    }
    // serde's own message could quote a session ID.
    let wrapper: Wrapper<T> =
        serde_json::from_slice(body).map_err(|_| anyhow!("the reply is not the expected JSON"))?;
    Ok(wrapper.value)
}

pub fn service(response: Node) -> Result<ServiceContent> {
    let content = required(response, "returnval")?;
    let manager = |name| reference(required(content, name)?);
    let about = required(content, "about")?;
    Ok(ServiceContent {
        root_folder: manager("rootFolder")?,
        property_collector: manager("propertyCollector")?,
        session_manager: manager("sessionManager")?,
        search_index: manager("searchIndex")?,
        api_type: text_of(child(about, "apiType")),
        api_version: text_of(child(about, "apiVersion")),
    })
}

pub fn references(response: Node) -> Result<Vec<Ref>> {
    children(response, "returnval").map(reference).collect()
}

pub fn profile_manager(response: Node) -> Result<Ref> {
    reference(required(required(response, "returnval")?, "profileManager")?)
}

/// One field of each returned object.
pub fn fields(response: Node, name: &'static str) -> Result<Vec<String>> {
    children(response, "returnval").map(|object| Ok(text_of(Some(required(object, name)?)))).collect()
}

pub fn datastore_url(object: Node) -> Result<String> {
    Ok(text_of(property(object, "summary.url")))
}

pub fn page<T>(response: Node, read: fn(Node) -> Result<T>) -> Result<Page<T>> {
    let Some(result) = child(response, "returnval") else {
        return Ok(Page { objects: Vec::new(), token: None });
    };
    let objects = children(result, "objects").map(|object| match child(object, "missingSet") {
        Some(missing) => {
            let fault = child(missing, "fault").and_then(|localized| child(localized, "fault"));
            let (path, id) = (text_of(child(missing, "path")), text_of(child(object, "obj")));
            bail!("{path} of {id} cannot be read: {}", fault_kind(fault))
        }
        None => read(object),
    });
    let token = Some(text_of(child(result, "token"))).filter(|token| !token.is_empty());
    Ok(Page { objects: objects.collect::<Result<_>>()?, token })
}

pub fn entity(object: Node) -> Result<Entity> {
    Ok(Entity {
        object: reference(required(object, "obj")?)?,
        name: name_of(object)?,
        parent: property(object, "parent").map(reference).transpose()?,
    })
}

pub fn vm(object: Node) -> Result<Vm> {
    let items =
        |name| property(object, name).into_iter().flat_map(|list| list.children()).filter(Node::is_element);
    let virtual_nics = items("guest.net").filter(|nic| text_of(child(*nic, "deviceConfigId")) != "-1");
    Ok(Vm {
        object: reference(required(object, "obj")?)?,
        name: name_of(object)?,
        host: property(object, "runtime.host").map(reference).transpose()?,
        pool: property(object, "resourcePool").map(reference).transpose()?,
        hardware_version: text_of(property(object, "config.version")),
        disk_uuid_flag: text_of(property(object, "config.flags.diskUuidEnabled")) == "true",
        extra_config: items("config.extraConfig")
            .map(|option| (text_of(child(option, "key")), text_of(child(option, "value"))))
            .collect(),
        guest_name: text_of(property(object, "guest.hostName")),
        guest_addresses: virtual_nics
            .flat_map(|nic| children(nic, "ipAddress"))
            .map(|ip| text_of(Some(ip)))
            .collect(),
    })
}

fn name_of(object: Node) -> Result<String> {
    let name = text_of(property(object, "name"));
    ensure!(name.len() <= MAX_NAME, "the reply has a name over the limit of {MAX_NAME} bytes");
    Ok(name)
}

fn reference(node: Node) -> Result<Ref> {
    // `xsi:type` sits beside it.
    let kind = node.attributes().find(|each| each.name() == "type" && each.namespace().is_none());
    let kind = kind.context("the reply has an object without a type")?.value().to_owned();
    Ok(Ref { kind, id: text_of(Some(node)) })
}

fn fault_kind(fault: Option<Node>) -> String {
    let kind = fault.map(|fault| fault.attribute((XSI, "type")).unwrap_or(fault.tag_name().name()));
    kind.unwrap_or("a fault").to_owned()
}

fn property<'a>(object: Node<'a, 'a>, name: &str) -> Option<Node<'a, 'a>> {
    let named = |property: &Node| child(*property, "name").and_then(|node| node.text()) == Some(name);
    child(children(object, "propSet").find(named)?, "val")
}

fn children<'a>(parent: Node<'a, 'a>, name: &'static str) -> impl Iterator<Item = Node<'a, 'a>> {
    parent.children().filter(move |node| node.tag_name().name() == name)
}

fn child<'a>(parent: Node<'a, 'a>, name: &'static str) -> Option<Node<'a, 'a>> {
    children(parent, name).next()
}

fn required<'a>(parent: Node<'a, 'a>, name: &'static str) -> Result<Node<'a, 'a>> {
    child(parent, name).with_context(|| format!("the reply has no {name}"))
}

/// vCenter leaves out what is unset.
fn text_of(node: Option<Node>) -> String {
    node.and_then(|node| node.text()).unwrap_or_default().to_owned()
}
