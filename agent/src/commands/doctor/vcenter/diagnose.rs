//! Verdicts on what a vCenter said. Nothing here does I/O.

use super::inventory::Inventory;
use super::tags::{Placement, Tags};
use crate::clients::vcenter::reply::{ServiceContent, Vm};
use crate::commands::doctor::cluster::CPI;
use crate::commands::doctor::outcome::{PassOrFinding, listed};
use crate::commands::doctor::subject::CheckedNode;
use crate::finding::catalog::vcenter::*;
use crate::finding::{Check, Finding, Severity};
use crate::spec::{Topology, VCenter, is_label_value};

const CSI_API_VERSION: [u32; 3] = [6, 7, 3];
const CSI_HARDWARE_VERSION: u32 = 15;

pub fn product(service: &ServiceContent) -> PassOrFinding {
    let ServiceContent { api_type, api_version, .. } = service;
    let numbers: Vec<u32> = api_version.split('.').map_while(|part| part.parse().ok()).collect();
    match api_type.as_str() {
        "VirtualCenter" if numbers[..] >= CSI_API_VERSION[..] => Ok(format!("vCenter {api_version}")),
        "VirtualCenter" => Err(VERSION.found(
            format!("its API version is {api_version}, and the CSI needs 6.7.3 or later"),
            "upgrade the vCenter, or set `vsphere.csi.enabled: false`",
        )),
        _ => Err(VERSION.found(
            format!("it is not a vCenter, but an ESXi host or similar ({api_type})"),
            "set `host` to the vCenter that manages it",
        )),
    }
}

pub fn datacenters(vcenter: &VCenter, inventory: &Inventory) -> PassOrFinding {
    let known = || listed(inventory.datacenters().map(|each| inventory.path(each)));
    for name in &vcenter.datacenters {
        let is_pattern = name.0.replace("\\*", "").replace("\\?", "").contains(['*', '?']);
        let (problem, fix) = match inventory.find_datacenters(&name.0).len() {
            _ if is_pattern => (
                "`*` and `?` are read as a pattern, which must never match two datacenters, in",
                "give the datacenter's name, with a backslash before each `*` and `?` in it",
            ),
            1 => continue,
            0 => (
                "there is no datacenter",
                "spell it as vCenter does, case included, and let the account read it",
            ),
            _ => ("several datacenters are named", "give its path, such as `/folder/name`"),
        };
        return Err(DATACENTERS.found(format!("{problem} {name}; the account sees {}", known()), fix));
    }
    Ok(format!("the account sees {}", known()))
}

pub fn categories(topology: &Topology, tags: &Tags) -> PassOrFinding {
    let names = [&topology.region.0, &topology.zone.0];
    let missing: Vec<_> = names.into_iter().filter(|name| tags.category_id(name).is_none()).collect();
    if missing.is_empty() {
        return Ok(format!("found {}", listed(names)));
    }
    let fix = "create it in every vCenter, or spell it in `vsphere.topology` as vCenter does";
    Err(TAG_CATEGORIES.found(format!("there is no tag category {}", listed(missing)), fix))
}

pub fn guest_name(vm: &Vm, subject: &CheckedNode) -> PassOrFinding {
    let (guest, node) = (&vm.guest_name, &subject.name);
    if guest.is_empty() {
        let fix = "install open-vm-tools and start it; vCenter shows the name within a minute";
        return Err(GUEST_NAME.found("VMware Tools reports no host name", fix));
    }
    // The CPI also tries the Node's name as an address.
    if guest == node || subject.has_provider_id || vm.guest_addresses.contains(node) {
        return Ok(format!("VMware Tools reports {guest}"));
    }
    Err(GUEST_NAME.found(
        format!("VMware Tools reports the host name {guest}, but the CPI looks for exactly {node}"),
        format!("make `hostname` print {node} on that machine, then restart VMware Tools"),
    ))
}

/// The CPI goes by name only until the Node has a provider ID.
pub fn name_conflict(others: &str, subject: &CheckedNode) -> Finding {
    let cause = format!("{others} also reports the host name {}", subject.name);
    if subject.has_provider_id {
        let message = format!("{cause}, so a new Node of that name could be given the wrong VM");
        let finding = NAME_CONFLICT.found(message, "give that VM another host name, or remove it");
        return Finding { severity: Severity::Warn, ..finding };
    }
    NAME_CONFLICT.found(
        format!("{cause}, and the CPI may take it for this node"),
        format!("give that VM another host name, then clear the CPI's cache: `{}`", CPI.restart_command()),
    )
}

pub fn disk_uuid(vm: &Vm) -> PassOrFinding {
    let is_on = |value: &str| value.eq_ignore_ascii_case("true") || value == "1";
    if vm.disk_uuid_flag || vm.setting("disk.enableUUID").is_some_and(is_on) {
        return Ok("disk.EnableUUID is set".to_owned());
    }
    Err(DISK_UUID.found(
        "disk.EnableUUID is not TRUE, so the CSI cannot find the volumes that it attaches",
        "set it in the advanced parameters of the VM and its template, then power the VM off and on",
    ))
}

pub fn hardware(vm: &Vm) -> PassOrFinding {
    let version = &vm.hardware_version;
    match version.strip_prefix("vmx-").and_then(|number| number.parse::<u32>().ok()) {
        Some(CSI_HARDWARE_VERSION..) => Ok(version.clone()),
        _ => Err(HARDWARE.found(
            format!(
                "the hardware version is {version}, and the CSI needs vmx-{CSI_HARDWARE_VERSION} or later"
            ),
            "upgrade the compatibility of the VM and its template",
        )),
    }
}

pub fn cpi_tags(topology: &Topology, placement: &Placement) -> PassOrFinding {
    let places = "the ESXi host or above it, and no resource pool or VM folder has both";
    tags(&CPI_TAGS, topology, placement, places)
}

pub fn csi_tags(topology: &Topology, along_host: &Placement) -> PassOrFinding {
    tags(&CSI_TAGS, topology, along_host, "the ESXi host or above it, and the CSI looks nowhere else")
}

fn tags(check: &Check, topology: &Topology, placement: &Placement, places: &str) -> PassOrFinding {
    let Topology { region: regions, zone: zones } = topology;
    let fix = format!(
        "put one {regions} tag on the datacenter, and one {zones} tag on the cluster or the host, and let the account read them"
    );
    let (region, zone) = match (placement.region, placement.zone) {
        (Some(region), Some(zone)) => (region, zone),
        (Some(_), None) => return Err(check.found(format!("there is no {zones} tag on {places}"), fix)),
        (None, Some(_)) => return Err(check.found(format!("there is no {regions} tag on {places}"), fix)),
        (None, None) => {
            return Err(check.found(format!("there is no {regions} or {zones} tag on {places}"), fix));
        }
    };
    if let Some(object) = placement.ambiguous {
        return Err(
            check.found(format!("{object} has several tags of one category, and any may be taken"), fix)
        );
    }
    match [region, zone].into_iter().find(|name| !is_label_value(name)) {
        Some(name) => Err(check.found(
            format!("the tag `{name}` cannot be the value of a Kubernetes label"),
            "rename it: up to 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end",
        )),
        None => Ok(format!("region {region}, zone {zone}")),
    }
}
