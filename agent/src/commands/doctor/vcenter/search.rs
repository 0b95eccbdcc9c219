//! Asking one vCenter for its datacenters, and for the VMs that may be taken for the subject.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use futures_util::future::{try_join_all, try_join3};

use super::inventory::Inventory;
use crate::clients::vcenter::client::Client;
use crate::clients::vcenter::reply::{self, Entity, Ref, ServiceContent, VM_PROPERTIES, Vm};
use crate::clients::vcenter::xml::Xml;
use crate::commands::doctor::subject::CheckedNode;

const PLACE: &[&str] = &["name", "parent"];
const MAX_MATCHES: usize = 100;

pub struct VmSearch {
    pub inventory: Inventory,
    /// The VMs with the subject's UUID.
    pub vms: Vec<Vm>,
    /// The other VMs whose guest host name is the subject's name.
    pub same_name: Vec<Vm>,
}

impl VmSearch {
    pub async fn run(client: &Client, service: &ServiceContent, subject: &CheckedNode) -> Result<Self> {
        // A datacenter is not a folder, so this stops at each one.
        let downwards = Xml::traversal("Folder", "childEntity");
        let top = entities(client, service, std::slice::from_ref(&service.root_folder), downwards);
        let index = &service.search_index;
        let name = vec![Xml::text("dnsName", &subject.name), vms_only()];
        let by_name = client.call("FindAllByDnsName", index, name, reply::references);
        let (top, by_uuid, by_name) = try_join3(top, find_by_uuid(client, index, subject), by_name).await?;
        let found = Vec::from_iter(by_uuid.iter().cloned().chain(by_name).collect::<BTreeSet<_>>());
        let wanted = ("VirtualMachine", VM_PROPERTIES);
        let vms = client.retrieve(&service.property_collector, wanted, &found, None, reply::vm).await?;
        ensure!(vms.len() <= MAX_MATCHES, "the search matched over {MAX_MATCHES} VMs");

        let needed: Vec<_> = vms.iter().flat_map(|vm| vm.host.iter().chain([&vm.object])).cloned().collect();
        let pools: Vec<_> = vms.iter().filter_map(|vm| vm.pool.clone()).collect();
        let (needed, pools) =
            tokio::join!(ancestors(client, service, &needed), ancestors(client, service, &pools));
        let mut inventory = Inventory::default();
        inventory.add(top);
        inventory.add(needed?);
        // The CPI gets by without a resource pool that it may not read.
        inventory.add(pools.unwrap_or_default());
        let (vms, same_name) = vms.into_iter().partition(|vm| by_uuid.contains(&vm.object));
        Ok(Self { inventory, vms, same_name })
    }

    /// Wherever the CPI or the CSI may look for tags.
    pub fn tagged_objects(&self) -> BTreeSet<&Ref> {
        let starts = self.vms.iter().flat_map(Vm::chain_starts);
        starts.flat_map(|start| self.inventory.chain(start)).map(|entity| &entity.object).collect()
    }
}

impl Vm {
    /// The CPI reads tags upwards from each of these in turn; the CSI only from the first.
    pub fn chain_starts(&self) -> [Option<&Ref>; 3] {
        [self.host.as_ref(), self.pool.as_ref(), Some(&self.object)]
    }
}

/// `starts` and everything above them.
pub async fn ancestors(client: &Client, service: &ServiceContent, starts: &[Ref]) -> Result<Vec<Entity>> {
    entities(client, service, starts, Xml::traversal("ManagedEntity", "parent")).await
}

async fn entities(
    client: &Client,
    service: &ServiceContent,
    starts: &[Ref],
    traversal: Xml,
) -> Result<Vec<Entity>> {
    let wanted = ("ManagedEntity", PLACE);
    client.retrieve(&service.property_collector, wanted, starts, Some(traversal), reply::entity).await
}

async fn find_by_uuid(client: &Client, index: &Ref, subject: &CheckedNode) -> Result<BTreeSet<Ref>> {
    let searches = subject.uuids.iter().map(|uuid| {
        let uuid = vec![Xml::text("uuid", &uuid.to_string()), vms_only(), Xml::text("instanceUuid", "false")];
        client.call("FindAllByUuid", index, uuid, reply::references)
    });
    Ok(try_join_all(searches).await?.into_iter().flatten().collect())
}

fn vms_only() -> Xml {
    Xml::text("vmSearch", "true")
}
