"""A server that `doctor` can examine: its files under a root, two vCenter simulators and a real API server.

scenario = doctor_lab.healthy()
scenario.change_vm(version="vmx-13")
assert doctor_lab.show(scenario).doctor().problems() == {"vcenter.hardware-version"}
"""

from lab.doctor.doctor_lab import DoctorLab, Report, open_doctor_lab
from lab.doctor.scenario import Scenario

__all__ = ["DoctorLab", "Report", "Scenario", "open_doctor_lab"]
