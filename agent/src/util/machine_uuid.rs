//! The UUID by which firmware names a machine.

use uuid::Uuid;

/// `VMware-42 34 f3 76 a7 6a b1 ba-b3 74 0c 37 a1 41 3b 70`, whose bytes are in vCenter's order.
pub fn parse_vmware_serial(serial: &str) -> Option<Uuid> {
    let digits = serial.trim().strip_prefix("VMware-")?.replace([' ', '-'], "");
    if digits.len() == 32 { parse_uuid(&digits) } else { None }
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

pub const VSPHERE_SCHEME: &str = "vsphere://";

/// The Node's provider ID for a VM with this BIOS UUID.
pub fn vsphere_provider_id(uuid: Uuid) -> String {
    format!("{VSPHERE_SCHEME}{uuid}")
}
