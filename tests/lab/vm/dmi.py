"""What each platform's firmware tells its guest."""

from dataclasses import dataclass
from uuid import UUID


@dataclass(frozen=True)
class Dmi:
    vendor: str
    product: str
    serial: str
    uuid: str

    def qemu_arguments(self) -> list[str]:
        fields = {"manufacturer": self.vendor, "product": self.product, "serial": self.serial}
        table = ",".join(f"{name}={value.replace(',', ',,')}" for name, value in fields.items())
        return ["-uuid", self.uuid, "-smbios", f"type=1,{table}"]


def vmware(bios_uuid: str) -> Dmi:
    """The serial spells out vCenter's BIOS UUID; `product_uuid` has its first three groups byte-swapped."""
    raw = UUID(bios_uuid).bytes
    return Dmi("VMware, Inc.", "VMware7,1", f"VMware-{raw[:8].hex(' ')}-{raw[8:].hex(' ')}", str(UUID(bytes_le=raw)))


VMWARE = vmware("4234f376-a76a-b1ba-b374-0c37a1413b70")
NUTANIX = Dmi("Nutanix", "AHV", "5D0B6F0E-3C1A-4E8B-9A57-2F6C1D7E8A90", "5d0b6f0e-3c1a-4e8b-9a57-2f6c1d7e8a90")
HETZNER = Dmi("Hetzner", "vServer", "51234567", "b7e2c9d4-61f3-4a0c-8d25-93a1f04c6e7b")
