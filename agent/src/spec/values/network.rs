//! Hosts, addresses and ranges.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr};

use ipnet::IpNet;

use super::is_dns_name;
use crate::spec::decode::{Decode, Decoder, Word};
use crate::util::secret::Secret;
use crate::util::yaml::YamlNode;

const SUPERVISOR_PORT: u16 = 9345;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Host {
    Name(String),
    Address(IpAddr),
}

impl Host {
    pub fn address(&self) -> Option<IpAddr> {
        match self {
            Self::Address(address) => Some(*address),
            Self::Name(_) => None,
        }
    }

    /// `host:port`, with the brackets that IPv6 needs.
    pub fn with_port(&self, port: u16) -> String {
        match self {
            Self::Address(IpAddr::V6(address)) => format!("[{address}]:{port}"),
            _ => format!("{self}:{port}"),
        }
    }
}

impl Word for Host {
    const EXPECTED: &str = "a host name or an address, without `https://`, a port or a path";

    fn parse(text: &str) -> Option<Self> {
        let bare = text.strip_prefix('[').and_then(|text| text.strip_suffix(']')).unwrap_or(text);
        if let Ok(address) = bare.parse() {
            return Some(Self::Address(address));
        }
        let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
        // URL parsers read a name that ends in a number as an address, so `192.0.2.300` is neither.
        (is_dns_name(&name) && matches!(url::Host::parse(&name), Ok(url::Host::Domain(_))))
            .then_some(Self::Name(name))
    }

    fn stand_in() -> Self {
        Self::Name(String::new())
    }
}

impl fmt::Display for Host {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => name.fmt(out),
            Self::Address(address) => address.fmt(out),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Port(pub u16);

impl Word for Port {
    const EXPECTED: &str = "a port from 1 to 65535";

    fn parse(text: &str) -> Option<Self> {
        text.parse().ok().filter(|port| *port != 0).map(Self)
    }

    fn stand_in() -> Self {
        Self(0)
    }
}

/// Where an RKE2 supervisor listens. It prints as the URL that RKE2 takes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Endpoint {
    pub host: Host,
    pub port: u16,
}

impl Endpoint {
    pub fn with_default_port(text: &str, port: u16) -> Option<Self> {
        let text = text.to_ascii_lowercase();
        let authority = text.strip_prefix("https://").unwrap_or(&text).trim_end_matches('/');
        Host::parse(authority).map(|host| Self { host, port }).or_else(|| {
            let (host, port) = authority.rsplit_once(':')?;
            Some(Self { host: Host::parse(host)?, port: Port::parse(port)?.0 })
        })
    }
}

impl From<Host> for Endpoint {
    fn from(host: Host) -> Self {
        Self { host, port: SUPERVISOR_PORT }
    }
}

impl Word for Endpoint {
    const EXPECTED: &str = "a name, an address, `host:port` or an https URL with no path";

    fn parse(text: &str) -> Option<Self> {
        Self::with_default_port(text, SUPERVISOR_PORT)
    }

    fn stand_in() -> Self {
        Host::stand_in().into()
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "https://{}", self.host.with_port(self.port))
    }
}

impl Word for IpAddr {
    const EXPECTED: &str = "an IP address, with no prefix length";

    fn parse(text: &str) -> Option<Self> {
        text.parse().ok().filter(|address: &Self| !address.is_unspecified() && !address.is_multicast())
    }

    fn stand_in() -> Self {
        Ipv4Addr::UNSPECIFIED.into()
    }
}

impl Word for IpNet {
    const EXPECTED: &str = "a range such as `192.0.2.0/24`";

    fn parse(text: &str) -> Option<Self> {
        text.parse().ok().map(|range: Self| range.trunc())
    }

    fn stand_in() -> Self {
        Self::default()
    }
}

pub fn overlaps(a: &IpNet, b: &IpNet) -> bool {
    a.contains(&b.network()) || b.contains(&a.network())
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interface(pub String);

impl Word for Interface {
    const EXPECTED: &str = "the name of a network interface, such as `ens192`";

    fn parse(text: &str) -> Option<Self> {
        let is_name = text.len() < 16
            && text.starts_with(|c: char| c.is_ascii_alphabetic())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        is_name.then(|| Self(text.to_owned()))
    }

    fn stand_in() -> Self {
        Self(String::new())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AddressChoice {
    Address(IpAddr),
    Interface(Interface),
}

impl Word for AddressChoice {
    const EXPECTED: &str = "an IP address with no prefix length, or the name of an interface";

    fn parse(text: &str) -> Option<Self> {
        IpAddr::parse(text).map(Self::Address).or_else(|| Interface::parse(text).map(Self::Interface))
    }

    fn stand_in() -> Self {
        Self::Interface(Interface::stand_in())
    }
}

/// A secret, because it may hold a password.
#[derive(Clone, Debug)]
pub struct ProxyUrl(pub Secret);

impl Decode for ProxyUrl {
    fn decode(node: &YamlNode, decoder: &mut Decoder) -> Option<Self> {
        let secret = match node.text() {
            Some(text) if !text.contains('@') => Secret::new(text),
            _ => decoder.secret(node)?,
        };
        let is_proxy = url::Url::parse(secret.expose()).is_ok_and(|url| {
            matches!(url.scheme(), "http" | "https" | "socks5")
                && matches!(url.path(), "" | "/")
                && url.query().or(url.fragment()).is_none()
        });
        if !is_proxy || !secret.expose().bytes().all(|byte| byte.is_ascii_graphic()) {
            return decoder.expected(
                "a URL such as `http://proxy.example.com:3128`, with any password percent-encoded",
            );
        }
        Some(Self(secret))
    }

    fn blank() -> Self {
        Self(Secret::blank())
    }

    fn schema() -> serde_json::Value {
        Secret::schema()
    }
}
