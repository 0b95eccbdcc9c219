//! Which vCenter holds the node's VM, and then what is wrong with that VM.

use super::addresses::AddressRule;
use super::search::VmSearch;
use super::tags::{Tags, Zone};
use super::{VcenterReport, diagnose};
use crate::clients::vcenter::reply::Vm;
use crate::commands::doctor::outcome::{Outcomes, listed};
use crate::commands::doctor::subject::CheckedNode;
use crate::finding::catalog::vcenter::{
    CPI_TAGS, CSI_TAGS, DISK_UUID, GUEST_ADDRESSES, GUEST_NAME, HARDWARE, NAME_CONFLICT, VM,
};
use crate::spec::{VCenter, Vsphere};
use crate::util::joined;

/// A vCenter, and as much as it told.
pub type Seen<'a> = (&'a VCenter, &'a VcenterReport);

struct Candidate<'a> {
    vm: &'a Vm,
    search: &'a VmSearch,
    tags: Option<&'a Tags>,
    place: String,
    /// The drivers search only the listed datacenters.
    searched: bool,
}

pub fn examine(
    vsphere: &Vsphere,
    subject: &CheckedNode,
    rule: &AddressRule,
    seen: &[Seen],
) -> (Outcomes, Option<Zone>) {
    let (mut outcomes, mut zone) = (Outcomes::default(), None);
    let (found, elsewhere): (Vec<_>, Vec<_>) =
        seen.iter().flat_map(|seen| candidates(seen, |search| &search.vms)).partition(|each| each.searched);
    let same_name = seen.iter().flat_map(|seen| candidates(seen, |search| &search.same_name));
    let same_name: Vec<_> = same_name.filter(|each| each.searched).collect();
    let unasked: Vec<_> =
        seen.iter().filter(|(_, answer)| answer.search.is_none()).map(|(each, ..)| &each.host).collect();
    let incomplete = format!("{} could not be searched", listed(&unasked));
    let places = |candidates: &[Candidate]| listed(candidates.iter().map(|each| &each.place));

    if !subject.is_vm() {
        match same_name[..] {
            [] if unasked.is_empty() => outcomes.pass(&GUEST_NAME, "no VM has this host's name"),
            [] => outcomes.could_not_check(&GUEST_NAME, incomplete),
            _ => outcomes.found(GUEST_NAME.found(
                format!(
                    "this host is not a VM, but the CPI would take it for {}, which has its name",
                    places(&same_name)
                ),
                "give one of the two another host name",
            )),
        }
        return (outcomes, zone);
    }

    let uuid = joined(&subject.uuids, " or ");
    match &found[..] {
        [only] => {
            let caveat = if unasked.is_empty() { String::new() } else { format!("; {incomplete}") };
            outcomes.pass(&VM, format!("it is {}{caveat}", only.place));
            match same_name[..] {
                [] => outcomes.pass(&NAME_CONFLICT, format!("{}{caveat}", NAME_CONFLICT.title)),
                _ => outcomes.found(diagnose::name_conflict(&places(&same_name), subject)),
            }
            zone = examine_vm(only, vsphere, subject, rule, &mut outcomes);
        }
        [] if !elsewhere.is_empty() => outcomes.found(VM.found(
            format!("it is {}, and that datacenter is not listed", places(&elsewhere)),
            "add it to `datacenters` on every server",
        )),
        [] if !unasked.is_empty() => outcomes.could_not_check(&VM, incomplete),
        [] => outcomes.found(VM.found(
            format!("no vCenter shows a VM with the BIOS UUID {uuid}"),
            "add the VM's vCenter to `vsphere.vcenters`, and let the account read the VM and all above it",
        )),
        several => outcomes.found(VM.found(
            format!("{} VMs have the BIOS UUID {uuid}: {}", several.len(), places(several)),
            "list each vCenter once, and remove the copy or give it a new `uuid.bios`",
        )),
    }
    let (csi, zones) = (vsphere.csi.enabled, vsphere.topology.is_some());
    let of_the_vm = [
        (NAME_CONFLICT, true),
        (GUEST_NAME, true),
        (GUEST_ADDRESSES, true),
        (DISK_UUID, csi),
        (HARDWARE, csi),
        (CPI_TAGS, zones),
        (CSI_TAGS, csi && zones),
    ];
    let due: Vec<_> = of_the_vm.into_iter().filter_map(|(check, applies)| applies.then_some(check)).collect();
    outcomes.abandon(
        &due,
        if found.len() == 1 { "the tags could not be read" } else { "the VM was not identified" },
    );
    (outcomes, zone)
}

fn candidates<'a>(
    &(vcenter, answer): &Seen<'a>,
    which: fn(&VmSearch) -> &[Vm],
) -> impl Iterator<Item = Candidate<'a>> + use<'a> {
    answer.search.iter().flat_map(move |search| {
        let inventory = &search.inventory;
        let searched = inventory.listed_datacenters(vcenter);
        which(search).iter().map(move |vm| {
            // A VM in a vApp has no parent, but always a host.
            let datacenter = vm.chain_starts().into_iter().find_map(|start| inventory.datacenter_of(start));
            let path = datacenter.map_or("an unknown datacenter".to_owned(), |it| inventory.path(it));
            let searched =
                vcenter.datacenters.is_empty() || datacenter.is_some_and(|it| searched.contains(&it.object));
            Candidate {
                vm,
                search,
                tags: answer.tags.as_ref(),
                place: format!("{} in {path} of {}", vm.name, vcenter.host),
                searched,
            }
        })
    })
}

fn examine_vm(
    found: &Candidate,
    vsphere: &Vsphere,
    subject: &CheckedNode,
    rule: &AddressRule,
    outcomes: &mut Outcomes,
) -> Option<Zone> {
    let Candidate { vm, search, tags, .. } = found;
    outcomes.judge(&GUEST_NAME, diagnose::guest_name(vm, subject));
    outcomes.judge(&GUEST_ADDRESSES, rule.judge(vm, &subject.addresses));
    if vsphere.csi.enabled {
        outcomes.judge(&DISK_UUID, diagnose::disk_uuid(vm));
        outcomes.judge(&HARDWARE, diagnose::hardware(vm));
    }
    let (topology, tags) = vsphere.topology.as_ref().zip(*tags)?;
    let placements = vm.chain_starts().map(|start| tags.along(search.inventory.chain(start), topology));
    let along_host = &placements[0];
    let for_cpi = placements.iter().find(|placement| placement.is_complete()).unwrap_or(along_host);
    outcomes.judge(&CPI_TAGS, diagnose::cpi_tags(topology, for_cpi));
    if vsphere.csi.enabled {
        outcomes.judge(&CSI_TAGS, diagnose::csi_tags(topology, along_host));
    }
    for_cpi.settled()
}
