"""A healthy cluster as plain data, for a test to spoil."""

from __future__ import annotations

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from lab.kube import Json
from lab.objects import pod, workload
from lab.vcsim import Nic, Setup, Tag, Vm

REGION, ZONE = "topology.kubernetes.io/region", "topology.kubernetes.io/zone"
UNINITIALIZED = {"key": "node.cloudprovider.kubernetes.io/uninitialized", "value": "true", "effect": "NoSchedule"}
CPI, CSI, CSI_NODE = "rancher-vsphere-cpi-cloud-controller-manager", "vsphere-csi-controller", "vsphere-csi-node"
CSI_KEYS = ["topology.csi.vmware.com/k8s-region", "topology.csi.vmware.com/k8s-zone"]
JOB = "helm-install-rancher-vsphere-cpi"
CHART = {"helmcharts.helm.cattle.io/chart": "rancher-vsphere-cpi"}
# Each holds the word that no output may show.
MARKER = "hush"
PASSWORDS = (f"{MARKER}<a>&'\"-a", f"{MARKER}-b\\é")
TOKEN = f"{MARKER}-token-0123456789abcdef"


@dataclass(frozen=True)
class Machine:
    name: str
    number: int
    zone: str

    @property
    def uuid(self) -> str:
        return f"4234f376-a76a-b1ba-b374-{self.number:012x}"

    @property
    def swapped_uuid(self) -> str:
        return str(uuid.UUID(bytes_le=uuid.UUID(self.uuid).bytes))

    @property
    def serial(self) -> str:
        raw = uuid.UUID(self.uuid).bytes
        return f"VMware-{raw[:8].hex(' ')}-{raw[8:].hex(' ')}"

    @property
    def address(self) -> str:
        return f"192.0.2.{10 + self.number % 200}"

    def vm(self) -> Vm:
        # A CNI's link, the VIP and a link-local address come first, and the CPI skips each.
        nics = [Nic(["192.0.2.250"], device=-1), Nic(["169.254.0.9", "198.51.100.7", self.address])]
        return Vm(self.name, self.uuid, self.name, nics)

    def node(self, kubelet_port: int) -> Json:
        roles = ["control-plane", "etcd"] if self.name.startswith("cp-") else []
        labels = {REGION: "north", ZONE: self.zone} | {f"node-role.kubernetes.io/{role}": "true" for role in roles}
        annotations = {"alpha.kubernetes.io/provided-node-ip": self.address}
        return {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": self.name, "labels": labels, "annotations": annotations},
            "spec": {"providerID": f"vsphere://{self.uuid}", "taints": []},
            "status": {
                "conditions": [{"type": "Ready", "status": "True"}],
                "addresses": [
                    {"type": "InternalIP", "address": self.address},
                    {"type": "InternalDNS", "address": "localhost"},
                ],
                "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet_port}},
                "nodeInfo": {"machineID": f"{self.number:032x}", "systemUUID": self.swapped_uuid},
            },
        }

    def csi_node(self, keys: Sequence[str] = CSI_KEYS, node_id: str | None = None) -> Json:
        driver = {"name": "csi.vsphere.vmware.com", "nodeID": node_id or self.uuid, "topologyKeys": keys}
        metadata = {"name": self.name}
        return {
            "apiVersion": "storage.k8s.io/v1",
            "kind": "CSINode",
            "metadata": metadata,
            "spec": {"drivers": [driver]},
        }


SERVER, WORKER = Machine("cp-1", 1, "a"), Machine("worker-1", 4, "b")
MACHINES = [SERVER, Machine("cp-2", 2, "b"), Machine("cp-3", 3, "c"), WORKER]


@dataclass
class Scenario:
    machine: Machine
    spec: Json
    setups: list[Setup]
    """The first holds cp-1, and the second worker-1."""
    files: dict[str, str]
    objects: dict[str, Json]
    """By name. The server's rendered manifests are applied beside them."""
    live_spec: Json | None = None
    """The spec of the server whose manifests the cluster holds, if that is another."""
    unapplied: Sequence[str] = ()
    """The kinds of rendered objects that the cluster lacks."""
    links: dict[str, str] = field(default_factory=dict)
    log: str = ""
    """What every container has printed."""

    def vcenter(self, index: int = 0) -> Json:
        entry: Json = self.spec["vsphere"]["vcenters"][index]
        return entry

    def change_setup(self, index: int = 0, **changes: Any) -> None:
        self.setups[index] = replace(self.setups[index], **changes)

    def change_vm(self, index: int = 0, **changes: Any) -> None:
        self.change_setup(index, vms=[replace(self.setups[index].vms[0], **changes)])

    def leave_uninitialised(self, name: str) -> None:
        node = self.objects[name]
        node["spec"] = {"taints": [UNINITIALIZED]}
        del node["metadata"]["labels"][REGION], node["metadata"]["labels"][ZONE]

    def stall(self, name: str, reason: str, exit_code: int | None = None) -> None:
        """Leaves a pod's container waiting, after a crash if there is an exit code."""
        status = self.objects[f"{name}-pod"]["status"]
        status["conditions"] = [{"type": "Ready", "status": "False"}]
        last = {"terminated": {"exitCode": exit_code, "reason": "Error"}} if exit_code else {}
        status["containerStatuses"][0] |= {"ready": False, "state": {"waiting": {"reason": reason}}, "lastState": last}

    def listen(self, port: int, program: str, group: str) -> None:
        socket = f"0: 00000000:{port:04X} 00000000:0000 0A 00000000:00000000 00:00000000 00000000 0 0 7{port} 1\n"
        self.files["proc/net/tcp"] += socket
        self.files |= {f"proc/{port}/comm": program, f"proc/{port}/cgroup": f"0::/{group}\n"}
        self.links[f"proc/{port}/fd/3"] = f"socket:[7{port}]"


def tags(zone: str) -> list[Tag]:
    return [Tag("datacenter", "k8s-region", "north"), Tag("cluster", "k8s-zone", zone)]


def running_pod(name: str, labels: dict[str, str]) -> Json:
    made = pod(f"{name}-pod", "kube-system", metadata={"labels": labels}, nodeName=SERVER.name)
    container = {"name": "main", "image": "example", "imageID": "", "restartCount": 0, "ready": True}
    made["status"] = {
        "phase": "Running",
        "conditions": [{"type": "Ready", "status": "True"}],
        "containerStatuses": [container | {"state": {"running": {}}}],
    }
    return made


def cluster_objects(kubelet_port: int) -> dict[str, Json]:
    job = {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": JOB, "namespace": "kube-system", "labels": CHART},
        "spec": {"template": {"spec": pod(JOB, restartPolicy="OnFailure")["spec"]}},
        "status": {"succeeded": 1},
    }
    objects = [job, *(machine.node(kubelet_port) for machine in MACHINES)]
    for name, kind, label in (CPI, "DaemonSet", "name"), (CSI, "Deployment", "app"), (CSI_NODE, "DaemonSet", "app"):
        objects += [workload(name, "kube-system", kind=kind, labels={label: name}), running_pod(name, {label: name})]
    csi_nodes = {f"{machine.name}-csi": machine.csi_node() for machine in MACHINES}
    return {each["metadata"]["name"]: each for each in objects} | csi_nodes


def host_files(machine: Machine) -> dict[str, str]:
    return {
        "etc/hostname": machine.name,
        "etc/machine-id": f"{machine.number:032x}",
        "sys/class/dmi/id/sys_vendor": "VMware, Inc.",
        "sys/class/dmi/id/product_serial": machine.serial,
        "sys/class/dmi/id/product_uuid": machine.swapped_uuid,
        "sys/block/sda/device/vendor": "VMware  \n",
        "sys/block/sda/device/model": "Virtual disk    \n",
        "sys/block/sda/device/wwid": "naa.6000c29a1b2c3d4e5f60718293a4b5c6\n",
        "proc/meminfo": "MemTotal:        3749204 kB\n",
        "proc/cpuinfo": "processor\t: 0\n\nprocessor\t: 1\n",
        "proc/net/tcp": "sl local_address rem_address st tx_queue rx_queue tr tm->when retrnsmt uid timeout inode\n",
        "usr/local/bin/rke2": "#!/bin/sh\necho 'rke2 version v1.34.1+rke2r1 (0000000)'\n",
        "usr/lib/systemd/system/open-vm-tools.service": "",
        "run/systemd/units/invocation:open-vm-tools.service": "",
        "run/systemd/units/invocation:systemd-timesyncd.service": "",
        "run/systemd/timesync/synchronized": "",
    }
