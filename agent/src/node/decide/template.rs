//! What a clone has inherited from its template.

use uuid::Uuid;

use crate::finding::Finding;
use crate::finding::catalog::template::{HOST_NAME, ISCSI_NAME, MACHINE_ID};
use crate::node::observe::{self, Dmi, Facts, ISCSI_NAME_FILE, iscsi_name, machine_id};
use crate::rke2::Installed;
use crate::state::{SeenId, TemplateRecord};
use crate::util::machine_uuid::same_machine;
use crate::util::reader::Reader;
use crate::util::sha256_hex;

fn digest(id: &str) -> String {
    sha256_hex(id.as_bytes())
}

fn is_on(dmi: &Dmi, machine: Option<Uuid>) -> bool {
    match (dmi.uuid(), machine) {
        (Some(this), Some(that)) => same_machine(this, that),
        (this, that) => this == that,
    }
}

/// Replaces what is known of `id`, if there is one.
fn record(seen: &mut Vec<SeenId>, id: Option<&str>, owner: Option<Uuid>) {
    if let Some(digest) = id.map(digest) {
        seen.retain(|seen| seen.digest != digest);
        seen.push(SeenId { digest, owner });
    }
}

fn find<'a>(seen: &'a [SeenId], id: Option<&str>) -> Option<&'a SeenId> {
    let digest = digest(id?);
    seen.iter().find(|seen| seen.digest == digest)
}

fn is_inherited(seen: &[SeenId], id: Option<&str>, dmi: &Dmi) -> bool {
    find(seen, id).is_some_and(|seen| seen.owner.is_none() || !is_on(dmi, seen.owner))
}

impl TemplateRecord {
    /// The record that `seal` leaves, made before it removes the identifiers.
    pub fn sealed(mut self, host: &Reader, rke2: Option<Installed>) -> Self {
        record(&mut self.machine_ids, machine_id(host).as_deref(), None);
        record(&mut self.iscsi_names, iscsi_name(host).as_deref(), None);
        Self { machine: Dmi::read(host).uuid(), host_name: observe::host_name(host), rke2, ..self }
    }

    /// A machine that boots with no role may be a template, whose clones will share its identifiers. `None` means no change.
    pub fn idle(&self, facts: &Facts) -> Option<Self> {
        let (mut template, owner, host) = (self.clone(), facts.dmi.uuid()?, &facts.host);
        for (seen, id) in
            [(&mut template.machine_ids, &host.machine_id), (&mut template.iscsi_names, &host.iscsi_name)]
        {
            if find(seen, id.as_deref()).is_none() {
                record(seen, id.as_deref(), Some(owner));
            }
        }
        (template != *self).then_some(template)
    }

    pub fn inherited_iscsi_name(&self, facts: &Facts) -> Option<Finding> {
        is_inherited(&self.iscsi_names, facts.host.iscsi_name.as_deref(), &facts.dmi).then(|| {
            ISCSI_NAME.found(
                "the iSCSI initiator name came from the template, so a target takes all its clones for one host",
                format!("run `rke2-init seal` on the template; here, put a name from `iscsi-iname` in {ISCSI_NAME_FILE}"),
            )
        })
    }

    pub fn inherited_machine_id(&self, facts: &Facts) -> Option<Finding> {
        let (id, dmi) = (facts.host.machine_id.as_ref()?, &facts.dmi);
        // On KVM, systemd derives the ID from the VM's UUID, so a sealed VM rightly gets its old one back.
        let is_derived = Uuid::try_parse(id).is_ok_and(|id| is_on(dmi, Some(id)));
        (!is_derived && is_inherited(&self.machine_ids, Some(id), dmi)).then(|| {
            MACHINE_ID.found(
                "the machine ID came from the template, so this clone and others may get one DHCP address",
                "run `rke2-init seal` on the template, power it off without another boot, and replace this clone",
            )
        })
    }

    pub fn inherited_host_name(&self, facts: &Facts) -> Option<Finding> {
        let name = self.host_name.as_ref()?;
        let is_inherited = facts.host_name.as_ref() == Some(name) && !is_on(&facts.dmi, self.machine);
        is_inherited.then(|| {
            HOST_NAME.found(
                format!("the host name is still the template's, {name}, which every clone would claim"),
                "set `hostname` in the user-data, or `node.name` in the spec",
            )
        })
    }
}
