//! `vsphere:`.

use serde_json::{Value, json};

use crate::spec::decode::{Decode, Decoder, section};
use crate::spec::{CaBundle, CpiConfig, CsiConfig, Host, Item, Port, Thumbprint};
use crate::util::choice::choice;
use crate::util::secret::Secret;
use crate::util::yaml::{self, YamlNode};

section! {
    Vsphere {
        /// Marks this cluster's volumes. Required with the CSI; unique in every vCenter, and never changed.
        cluster_id: Option<String>,
        /// One to five vCenters.
        vcenters: Vec<VCenter>,
        /// The tag categories that give nodes their region and zone.
        topology: Option<Topology>,
        /// The cloud provider.
        cpi: Cpi,
        /// The storage driver.
        csi: Csi,
        /// Some nodes are not VMware VMs, so the CSI's node plugin must stay off them.
        mixed_hosts: bool = false,
    }
}

section! {
    VCenter {
        /// Its name or address.
        host: Host,
        /// Default: 443.
        port: Port = Port(443),
        /// The datacenters that hold nodes.
        datacenters: Vec<Item>,
        /// `name@domain` or `DOMAIN\name`.
        username: String,
        /// That account's password.
        password: Secret,
        /// The PEM certificate of its CA.
        ca: Option<CaBundle>,
        /// The SHA-256 or SHA-1 of its certificate.
        thumbprint: Option<Thumbprint>,
        /// Accept any certificate from this vCenter.
        insecure: bool = false,
    }
}

section! {
    Topology {
        /// The tag category of regions.
        region: Item,
        /// The tag category of zones.
        zone: Item,
    }
}

section! {
    Cpi {
        /// Any further setting of its vsphere.yaml, merged over ours.
        config: CpiConfig,
    }
}

section! {
    Csi {
        /// Default: true.
        enabled: bool = true,
        /// The storage class: its settings, only its name, or `false` for none.
        storage_class: StorageClass,
        /// Any further setting of its csi-vsphere.conf, by section, merged over ours.
        config: CsiConfig,
    }
}

section! {
    StorageClassSettings {
        /// Default: true.
        enabled: bool = true,
        /// Default: `vsphere-zonal` with `topology`, else `vsphere-csi-sc`.
        name: Option<String>,
        /// Make it the cluster's default class. Default: true.
        default: bool = true,
        /// The name of a vSphere storage policy.
        storage_policy: Option<String>,
        /// The URL of one datastore.
        datastore_url: Option<String>,
        /// What happens to a volume when its claim is deleted. Default: Delete.
        reclaim_policy: ReclaimPolicy = ReclaimPolicy::Delete,
        /// Let volumes grow, which also runs the resizer.
        allow_expansion: bool = false,
    }
}

choice! { ReclaimPolicy { Delete = "Delete", Retain = "Retain" } }

#[derive(Clone, Debug)]
pub struct StorageClass(pub StorageClassSettings);

impl Decode for StorageClass {
    const REQUIRED: bool = false;

    fn decode(node: &YamlNode, decoder: &mut Decoder) -> Option<Self> {
        let defaults = StorageClassSettings::blank();
        Some(Self(match node.text().map(|text| (text, yaml::boolean(text))) {
            Some((_, Some(enabled))) => StorageClassSettings { enabled, ..defaults },
            Some((name, None)) => StorageClassSettings { name: Some(name.to_owned()), ..defaults },
            None => StorageClassSettings::decode(node, decoder)?,
        }))
    }

    fn blank() -> Self {
        Self(StorageClassSettings::blank())
    }

    fn schema() -> Value {
        json!({"anyOf": [StorageClassSettings::schema(), {"type": ["string", "boolean"]}]})
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Trust<'a> {
    Ca(&'a CaBundle),
    Thumbprint(&'a Thumbprint),
    /// The public CAs in the pod's image.
    PublicCas,
    Insecure,
}

impl Vsphere {
    /// `None` where no class is made.
    pub fn storage_class(&self) -> Option<&StorageClassSettings> {
        let class = &self.csi.storage_class.0;
        (self.csi.enabled && class.enabled).then_some(class)
    }
}

impl VCenter {
    pub fn trust(&self) -> Trust<'_> {
        match (&self.ca, &self.thumbprint) {
            (Some(ca), _) => Trust::Ca(ca),
            (None, Some(thumbprint)) => Trust::Thumbprint(thumbprint),
            (None, None) if self.insecure => Trust::Insecure,
            (None, None) => Trust::PublicCas,
        }
    }
}
