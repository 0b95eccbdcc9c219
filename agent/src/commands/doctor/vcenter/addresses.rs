//! The CPI's choice among the addresses that VMware Tools reports.

use std::collections::BTreeMap;
use std::net::IpAddr;

use ipnet::IpNet;

use crate::clients::vcenter::reply::Vm;
use crate::commands::doctor::outcome::{PassOrFinding, listed};
use crate::finding::catalog::vcenter::GUEST_ADDRESSES;
use crate::rke2::Family;
use crate::spec::{Spec, decode_content};
use crate::util::yaml::{self, YamlNode};

/// What the CPI's configuration says about addresses.
pub struct AddressRule {
    pub families: Vec<Family>,
    pub subnets: Vec<IpNet>,
    pub excluded: Vec<IpNet>,
}

impl AddressRule {
    pub fn of(spec: &Spec) -> Self {
        Self {
            families: spec.families().of_cluster(),
            subnets: spec.cluster.node_cidr.clone(),
            excluded: spec.cluster.excluded(),
        }
    }

    /// The kubelet's `own` addresses must be among those that the CPI picks, or the taint stays.
    pub fn judge(&self, vm: &Vm, own: &[IpAddr]) -> PassOrFinding {
        let fail = |message: String, fix: &str| Err(GUEST_ADDRESSES.found(message, fix));
        let Some(preferred) = static_addresses(vm) else {
            let fix = "make it valid YAML, or remove it from the VM's advanced parameters";
            return fail(
                "the CPI cannot parse the VM's guestinfo.metadata, and gives up on it".to_owned(),
                fix,
            );
        };
        let mut reported: Vec<IpAddr> =
            vm.guest_addresses.iter().filter_map(|text| text.parse().ok()).collect();
        reported.retain(|address| !is_local_only(*address));
        let ranks: BTreeMap<_, _> = preferred.into_iter().zip(0..).collect();
        reported.sort_by_key(|address| ranks.get(address).copied().unwrap_or(usize::MAX));
        let tools_fix = "check that VMware Tools runs, and that `exclude-nics` in its tools.conf covers the CNI's \
            interfaces and not the node's: it reports at most 16";

        let mut picked = Vec::new();
        for family in &self.families {
            let Some(address) = self.pick(&reported, *family) else {
                let message =
                    format!("the CPI finds no {family} address; VMware Tools reports {}", listed(&reported));
                return fail(message, tools_fix);
            };
            picked.push(address);
        }
        match own.iter().find(|address| !picked.contains(address)) {
            None => Ok(format!("the CPI picks {}", listed(picked))),
            Some(address) if reported.contains(address) => fail(
                format!("the CPI picks {}, but the node uses {address}", listed(picked)),
                "set `cluster.node-cidr` or `cluster.exclude-cidr` on every server, so that only the node's address fits",
            ),
            Some(address) => fail(
                format!("VMware Tools reports {}, but not the node's {address}", listed(&reported)),
                tools_fix,
            ),
        }
    }

    /// The first match in the first subnet that has one, or else the first address.
    fn pick(&self, reported: &[IpAddr], wanted: Family) -> Option<IpAddr> {
        let is_usable = |address: &IpAddr| {
            Family::of(*address) == wanted && !self.excluded.iter().any(|it| it.contains(address))
        };
        let usable = || reported.iter().copied().filter(is_usable);
        self.subnets
            .iter()
            .find_map(|subnet| usable().find(|address| subnet.contains(address)))
            .or_else(|| usable().next())
    }
}

fn is_local_only(address: IpAddr) -> bool {
    let link_local = match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    link_local || address.is_loopback() || address.is_unspecified()
}

/// The addresses in cloud-init's network settings, which the CPI puts first. `None` if it could not parse them.
fn static_addresses(vm: &Vm) -> Option<Vec<IpAddr>> {
    let (Some(metadata), Some("base64")) =
        (vm.setting("guestinfo.metadata"), vm.setting("guestinfo.metadata.encoding"))
    else {
        return Some(Vec::new());
    };
    let Some(metadata) = document(metadata, "base64")? else { return Some(Vec::new()) };
    let network = match (metadata.get("network"), metadata.get("network.encoding").and_then(YamlNode::text)) {
        (Some(network), Some(encoding @ ("base64" | "b64" | "gzip+base64" | "gz+b64"))) => {
            document(network.text()?, encoding)?
        }
        (Some(network), _) => Some(network.map().and(Some(network.clone()))?),
        (None, _) => None,
    };
    let ethernets =
        network.iter().filter_map(|network| network.get("ethernets")?.map()).flat_map(|all| all.values());
    let addresses = ethernets
        .filter_map(|link| link.get("addresses"))
        .flat_map(YamlNode::items)
        .filter_map(YamlNode::text);
    Some(addresses.filter_map(|text| text.split('/').next()?.parse().ok()).collect())
}

/// The map in encoded YAML: `Some(None)` if the text is empty, and `None` if it is anything else.
fn document(text: &str, encoding: &str) -> Option<Option<YamlNode>> {
    let text = String::from_utf8(decode_content(text.into(), encoding).ok()?).ok()?;
    let first = yaml::parse(&text).ok()?.documents.into_iter().next();
    first.as_ref().is_none_or(|node| node.map().is_some()).then_some(first)
}
