"""A server that `doctor` can examine: its files under a root, two vCenter simulators and a real API server.

scene = ward.healthy()
scene.change_vm(version="vmx-13")
assert ward.show(scene).doctor().problems() == {"vcenter.hardware-version"}
"""

from lab.doctor.scene import Scene
from lab.doctor.ward import Report, Ward, open_ward

__all__ = ["Report", "Scene", "Ward", "open_ward"]
