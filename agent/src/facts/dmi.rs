//! Which machine this is, by its firmware.

use serde::Serialize;
use uuid::Uuid;

use crate::support::root::Root;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Platform {
    Vmware,
    Nutanix,
    Hetzner,
    Yandex,
    Kvm,
    OtherVm,
    BareMetal,
    /// There is no DMI.
    Unknown,
}

#[derive(Clone, Debug)]
pub struct Dmi {
    pub platform: Platform,
    /// vCenter's BIOS UUID. Only a VMware VM has one.
    pub bios_uuid: Option<Uuid>,
    pub product_uuid: Option<Uuid>,
}

impl Dmi {
    pub fn read(root: &Root) -> Self {
        let field = |name| root.text(format!("/sys/class/dmi/id/{name}")).unwrap_or_default();
        let bios_uuid = parse_vmware_serial(&field("product_serial"));
        let maker = format!("{} {}", field("sys_vendor"), field("product_name"));
        Self {
            platform: if bios_uuid.is_some() { Platform::Vmware } else { platform(&maker.to_lowercase()) },
            bios_uuid,
            product_uuid: parse_uuid(&field("product_uuid")),
        }
    }

    /// The serial comes first, because the byte order of `product_uuid` cannot be predicted.
    pub fn uuid(&self) -> Option<Uuid> {
        self.bios_uuid.or(self.product_uuid)
    }
}

fn platform(maker: &str) -> Platform {
    let has = |words: &[&str]| words.iter().any(|word| maker.contains(word));
    match maker.trim() {
        "" => Platform::Unknown,
        _ if has(&["vmware"]) => Platform::Vmware,
        _ if has(&["nutanix"]) && has(&["ahv"]) => Platform::Nutanix,
        "nutanix" => Platform::Nutanix,
        // Hetzner's dedicated servers carry its name too, with a board's name for the product.
        "hetzner" | "hetzner vserver" => Platform::Hetzner,
        _ if has(&["yandex"]) => Platform::Yandex,
        _ if has(&["qemu", "kvm", "openstack", "bochs", "ovirt"]) => Platform::Kvm,
        _ if has(&["virtual", "xen", "amazon ec2", "google compute", "parallels"]) => Platform::OtherVm,
        _ => Platform::BareMetal,
    }
}

/// `VMware-42 34 f3 76 a7 6a b1 ba-b3 74 0c 37 a1 41 3b 70`, whose bytes are in vCenter's order.
pub fn parse_vmware_serial(serial: &str) -> Option<Uuid> {
    let digits = serial.trim().strip_prefix("VMware-")?.replace([' ', '-'], "");
    parse_uuid(&digits).filter(|_| digits.len() == 32)
}

/// `None` also for the values that firmware gives to every board of a kind.
pub fn parse_uuid(text: &str) -> Option<Uuid> {
    const PLACEHOLDERS: [Uuid; 3] = [
        Uuid::from_u128(0x03000200_0400_0500_0006_000700080009),
        Uuid::from_u128(0x12345678_1234_5678_90ab_cddeefaabbcc),
        Uuid::from_u128(0x00010203_0405_0607_0809_0a0b0c0d0e0f),
    ];
    let uuid = Uuid::try_parse(text.trim()).ok()?;
    let is_filler = [0x00, 0xff, 0xfe].iter().any(|filler| uuid.as_bytes().iter().all(|byte| byte == filler));
    (!is_filler && !PLACEHOLDERS.iter().any(|placeholder| same_machine(*placeholder, uuid))).then_some(uuid)
}

/// Kernels and firmware disagree on the byte order of a UUID's first three groups.
pub fn same_machine(a: Uuid, b: Uuid) -> bool {
    a == b || a.to_bytes_le() == *b.as_bytes()
}
