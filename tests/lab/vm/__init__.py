"""A QEMU VM with real systemd, NetworkManager and cloud-init, on a network that reaches nothing.

golden = template(tmp_path / "golden.raw")
with Vm(clone(golden, tmp_path / "cp-1.qcow2"), user_data="#cloud-config\\n...") as vm:
    vm.wait_booted()
    vm.sh("systemctl is-active rke2-init")
    vm.power_off()  # Leaving the block without this is a power cut.
"""

from lab.vm.disk import altered, clone, template
from lab.vm.dmi import HETZNER, NUTANIX, VMWARE, Dmi, vmware
from lab.vm.node import NodeVm, outside_server
from lab.vm.qemu import Vm
from lab.vm.seed import ADDRESS, cloud_config

__all__ = [
    "ADDRESS",
    "HETZNER",
    "NUTANIX",
    "VMWARE",
    "Dmi",
    "NodeVm",
    "Vm",
    "altered",
    "clone",
    "cloud_config",
    "outside_server",
    "template",
    "vmware",
]
