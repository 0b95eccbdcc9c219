"""The parts around the drivers: RKE2's deploy and Helm controllers, the kubelets and the CSI's sidecars."""

from __future__ import annotations

import contextlib
import ctypes
import os
import tempfile
import uuid
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import yaml

from lab.base import binary, run, wait_for
from lab.doctor import Report
from lab.doctor.scenario import CPI, CSI, CSI_NODE, SERVER, UNINITIALIZED, Machine, host_files, tags
from lab.drivers.pod import PROGRAMS, Pod
from lab.kube import Cluster, Json
from lab.rendered import Rendered, helm_template, upstream
from lab.vcsim import Setup, Simulator, certificate

T = TypeVar("T")

DRIVER = "csi.vsphere.vmware.com"
HOSTS = ("127.0.0.1", "localhost")
ONE_WRITER = {"mount": {}, "access": {"mode": 1}}
CLONE_NEWNET = 0x40000000


@contextlib.contextmanager
def private_network() -> Iterator[None]:
    """Moves this thread, and all that it starts, to a network with only loopback: the drivers listen everywhere."""
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net") as outside:
        if libc.unshare(CLONE_NEWNET):
            raise OSError(ctypes.get_errno(), "cannot make a network namespace; the lab needs root")
        try:
            run("ip", "link", "set", "lo", "up")
            yield
        finally:
            if libc.setns(outside.fileno(), CLONE_NEWNET):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def retried(call: Callable[[], T], what: str) -> T:
    """The sidecars repeat a call until the driver is ready for it."""
    errors = []

    def attempt() -> list[T]:
        try:
            return [call()]
        except (RuntimeError, ValueError) as error:
            errors.append(error)
            return []

    try:
        return wait_for(attempt, what, timeout=180, interval=2)[0]
    except TimeoutError as timeout:
        raise timeout from errors[-1]


def node_affinity(labels: Mapping[str, str]) -> Json:
    terms = [{"key": key, "operator": "In", "values": [value]} for key, value in labels.items()]
    return {"required": {"nodeSelectorTerms": [{"matchExpressions": terms}]}}


class DriverLab:
    def __init__(self, folder: Path, cluster: Cluster, programs: Mapping[str, Path], stack: contextlib.ExitStack):
        self.folder, self.cluster, self._programs, self._stack = folder, cluster, programs, stack
        self.ca = certificate(folder, "ca")
        self.vcenters: list[Simulator] = []
        self.pods: dict[tuple[str, str], Pod] = {}
        """By workload and node."""
        self._plugin_hosts: list[Machine] = []
        self._templates: dict[str, Json] = {}

    def add_vcenter(self, *machines: Machine, **changes: Any) -> Simulator:
        """It has one zone, which is the first machine's."""
        name = f"vc-{len(self.vcenters)}"
        setup: Json = {
            "vms": [machine.vm() for machine in machines],
            "categories": ["k8s-region", "k8s-zone"],
            "tags": tags(machines[0].zone),
            "datastore": self._new_folder(name),
        }
        tls = certificate(self.folder, name, issuer=self.ca)
        simulator = Simulator(self.folder, Setup(tls, **setup | changes), upstream("VSPHERE_SIMULATOR"))
        self.vcenters.append(self._stack.enter_context(simulator))
        return simulator

    def spec(self, *, zoned: bool = True, **vsphere: Any) -> Json:
        """A server's spec for the vCenters as they are now."""
        vcenters = [
            {"host": host, "port": it.port, "datacenters": list(it.setup.datacenters), "ca": self.ca.pem.read_text()}
            | {"username": it.setup.username, "password": it.setup.password}
            for host, it in zip(HOSTS, self.vcenters, strict=False)
        ]
        topology = {"topology": {"region": "k8s-region", "zone": "k8s-zone"}} if zoned else {}
        return {
            "role": "server",
            "provider": "vsphere",
            "cluster": {"first-server": SERVER.name, "token": "lab-0123456789abcdef", "node-cidr": "192.0.2.0/24"},
            "node": {"ip": SERVER.address},
            "vsphere": {"cluster-id": "lab-7f3a", "vcenters": vcenters, **topology, **vsphere},
        }

    def deploy(self, spec: Json) -> None:
        """Runs `apply`, and then does what RKE2 and the kubelets would."""
        self.rendered = Rendered(self._new_folder("root"), spec, files=host_files(SERVER))
        objects = [each for each in self.rendered.objects if each["kind"] != "HelmChartConfig"]
        for chart in ("rancher-vsphere-cpi", "rancher-vsphere-csi"):
            objects += helm_template(chart, self.rendered.values(chart))
        self.cluster.kubectl("apply", "--server-side", "--filename=-", stdin=yaml.safe_dump_all(objects))
        workloads = (each for each in objects if each["kind"] in ("DaemonSet", "Deployment"))
        self._templates = {each["metadata"]["name"]: each["spec"]["template"] for each in workloads}
        self._classes = [each for each in objects if each["kind"] == "StorageClass"]
        self._sync(CPI, SERVER)
        self._sync(CSI, SERVER)
        for machine in self._plugin_hosts:
            self._sync_plugin(machine)

    def register(self, machine: Machine, *, preset: bool = False) -> None:
        """Creates the Node as its kubelet does."""
        node = machine.node(10250)
        node["metadata"]["labels"] = {}
        node["spec"] = (node["spec"] if preset else {}) | {"taints": [UNINITIALIZED]}
        self.cluster.create(node)

    def node(self, machine: Machine) -> Json:
        return self.cluster.get(f"/api/v1/nodes/{machine.name}")

    def is_initialised(self, machine: Machine) -> bool:
        return UNINITIALIZED not in self.node(machine)["spec"].get("taints", [])

    def wait_until_initialised(self, machine: Machine) -> None:
        wait_for(lambda: self.is_initialised(machine), f"the CPI to initialise {machine.name}", interval=0.5)

    def join(self, machine: Machine) -> None:
        self.register(machine)
        self.wait_until_initialised(machine)
        self._plugin_hosts.append(machine)
        self._sync_plugin(machine)

    def csi_node(self, machine: Machine) -> Json:
        (driver,) = self.cluster.get(f"/apis/storage.k8s.io/v1/csinodes/{machine.name}")["spec"]["drivers"]
        return dict(driver)

    def try_create_volume(self, machine: Machine) -> Json:
        """Asks once, as the provisioner does for a pod on this machine, and records the PersistentVolume."""
        labels, name = self.node(machine)["metadata"]["labels"], f"pvc-{uuid.uuid4()}"
        segments = {key: labels[key] for key in self.csi_node(machine).get("topologyKeys") or []}
        request = {"name": name, "capabilities": [ONE_WRITER], "parameters": self._classes[0].get("parameters")}
        if segments:
            request["topology"] = {"requisite": [{"segments": segments}], "preferred": [{"segments": segments}]}
        volume: Json = self._controller("CreateVolume", request)["volume"]
        spec = {
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": "10Gi"},
            "csi": {"driver": DRIVER, "volumeHandle": volume["id"], "fsType": "ext4"},
            "nodeAffinity": node_affinity(segments) if segments else None,
        }
        self.cluster.create({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec})
        self.cluster.patch(f"/api/v1/persistentvolumes/{name}/status", {"status": {"phase": "Bound"}})
        return volume | {"name": name}

    def create_volume(self, machine: Machine) -> Json:
        return retried(lambda: self.try_create_volume(machine), "a volume")

    def attach(self, volume: Json, machine: Machine) -> None:
        target = {"volume": volume["id"], "node": self.csi_node(machine)["nodeID"], "capability": ONE_WRITER}
        retried(lambda: self._controller("ControllerPublishVolume", target), "the volume to attach")

    def detach(self, volume: Json, machine: Machine) -> None:
        target = {"volume": volume["id"], "node": self.csi_node(machine)["nodeID"]}
        retried(lambda: self._controller("ControllerUnpublishVolume", target), "the volume to detach")

    def delete(self, volume: Json) -> None:
        retried(lambda: self._controller("DeleteVolume", {"volume": volume["id"]}), "the volume to go")

    def log(self, workload: str, container: str | None = None) -> str:
        path = self.pods[workload, SERVER.name].folder / f"{container or workload}.log"
        return path.read_text() if path.exists() else ""

    def restart(self, workload: str) -> None:
        self.pods.pop((workload, SERVER.name)).stop()
        self._sync(workload, SERVER)

    def doctor(self, *arguments: str) -> Report:
        self.cluster.write_kubeconfig(self.rendered.path("/etc/rancher/rke2/rke2.yaml"))
        return Report.of(run(binary(), "--root", self.rendered.root, "doctor", "--json", *arguments, check=False))

    def stop(self) -> None:
        for pod in self.pods.values():
            pod.stop()

    def _controller(self, method: str, request: Json) -> Json:
        return self.pods[CSI, SERVER.name].call(f"Controller/{method}", request)

    def _new_folder(self, name: str) -> Path:
        return Path(tempfile.mkdtemp(prefix=f"{name}-", dir=self.folder))

    def _sync(self, workload: str, machine: Machine) -> bool:
        """A pod is replaced only when its template has changed. True if there is a new one."""
        template, old = self._templates[workload], self.pods.get((workload, machine.name))
        if old and old.template == template:
            old.update_volumes()
            return False
        if old:
            old.stop()
        programs = {name: self._programs[variable] for name, variable in PROGRAMS.items()}
        pod = Pod(self._new_folder(workload), self.cluster, template, programs, machine.name, machine.serial)
        self.pods[workload, machine.name] = pod
        return True

    def _sync_plugin(self, machine: Machine) -> None:
        """The kubelet asks a node plugin for its topology only when the plugin starts."""
        if not self._sync(CSI_NODE, machine):
            return
        pod = self.pods[CSI_NODE, machine.name]
        info = retried(lambda: pod.call("Node/NodeGetInfo", {}), f"the node plugin of {machine.name}")
        segments = info.get("topology", {}).get("segments", {})
        self.cluster.patch(f"/api/v1/nodes/{machine.name}", {"metadata": {"labels": segments or {}}})
        csi_node = machine.csi_node(sorted(segments), info["id"])
        self.cluster.kubectl("replace", "--force", "--filename=-", stdin=yaml.safe_dump(csi_node))


@contextlib.contextmanager
def open_lab(folder: Path) -> Iterator[DriverLab]:
    variables = ["VSPHERE_CHARTS", "VSPHERE_SIMULATOR", *PROGRAMS.values()]
    programs = {variable: upstream(variable) for variable in variables}
    with private_network(), Cluster(folder) as cluster, contextlib.ExitStack() as stack:
        lab = DriverLab(folder, cluster, programs, stack)
        try:
            yield lab
        finally:
            lab.stop()
