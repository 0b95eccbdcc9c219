"""Makes a scenario real, and runs `doctor` on it."""

from __future__ import annotations

import contextlib
import copy
import json
import ssl
import tempfile
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from subprocess import CompletedProcess

import yaml

from lab.base import binary, free_port, run
from lab.doctor import scenario as scenarios
from lab.doctor.scenario import MARKER, PASSWORDS, SERVER, TOKEN, WORKER, Machine, Scenario
from lab.kube import Cluster, Json, path_of
from lab.objects import custom_kind
from lab.vcsim import Setup, Simulator, certificate

SPEC = "etc/rke2-init/config.yaml"
HOSTS = ("127.0.0.1", "localhost")


@dataclass(frozen=True)
class Report:
    exit_code: int
    checks: list[Json]

    @staticmethod
    def of(done: CompletedProcess[str]) -> Report:
        assert done.stdout, done.stderr
        sections = json.loads(done.stdout)["sections"]
        return Report(done.returncode, [check for section in sections for check in section["checks"]])

    def problems(self) -> set[str]:
        return {check["id"] for check in self.checks if check["status"] in ("warn", "fail") and not check["ignored"]}

    def ids(self, status: str) -> set[str]:
        return {check["id"] for check in self.checks if check["status"] == status}

    def said(self, check_id: str) -> str:
        return "\n".join(f"{check['message']} {check['fix']}" for check in self.checks if check["id"] == check_id)


class DoctorLab:
    def __init__(self, folder: Path, cluster: Cluster, kubelet_port: int) -> None:
        self.folder, self.cluster, self.kubelet_port = folder, cluster, kubelet_port
        self.ca = certificate(folder, "ca")
        self.certificates = certificate(folder, "vc-a", issuer=self.ca), certificate(folder, "vc-b")
        self.ports = free_port(), free_port()
        self.simulators: list[Simulator] = []
        self._applied: dict[str, Json] = {}

    def healthy(self, machine: Machine = SERVER) -> Scenario:
        setups = [
            Setup(tls, password=password, vms=[vm.vm()], categories=["other", "k8s-region", "k8s-zone"], port=port)
            for tls, password, vm, port in zip(self.certificates, PASSWORDS, (SERVER, WORKER), self.ports, strict=True)
        ]
        trusts = {"ca": self.ca.pem.read_text()}, {"thumbprint": self.certificates[1].thumbprint()}
        vcenters = [
            {"host": host, "port": it.port, "datacenters": ["DC"], "username": it.username, "password": it.password}
            | trust
            for host, it, trust in zip(HOSTS, setups, trusts, strict=True)
        ]
        topology = {"region": "k8s-region", "zone": "k8s-zone"}
        spec = {
            "role": "server",
            "provider": "vsphere",
            "cluster": {"first-server": SERVER.name, "token": TOKEN, "node-cidr": ["192.0.2.0/24"]},
            "node": {"ip": machine.address},
            "vsphere": {"cluster-id": "lab-7f3a", "vcenters": vcenters, "topology": topology},
        }
        scenario = Scenario(
            machine, spec, setups, scenarios.host_files(machine), scenarios.cluster_objects(self.kubelet_port)
        )
        scenario.change_setup(0, tags=scenarios.tags(SERVER.zone))
        scenario.change_setup(1, tags=scenarios.tags(WORKER.zone))
        scenario.listen(6443, "kube-apiserver", "kubepods.slice/kubepods-burstable.slice")
        scenario.listen(10250, "kubelet", "system.slice/rke2-server.service")
        scenario.listen(22, "sshd", "system.slice/ssh.service")
        return scenario

    def show(self, scenario: Scenario) -> DoctorLab:
        """Starts over with a new root, new simulators and the scenario's objects."""
        self.scenario = scenario
        self.restart_vcenters(scenario.setups)
        self.root = self._install(scenario, scenario.spec)
        source = self._install(scenario, scenario.live_spec) if scenario.live_spec else self.root
        manifests = source.glob("var/lib/rancher/rke2/server/manifests/*.yaml")
        rendered = [each for path in manifests for each in yaml.safe_load_all(path.read_text())]
        self._sync([*scenario.objects.values(), *(each for each in rendered if each["kind"] not in scenario.unapplied)])
        if scenario.spec["role"] == "server":
            self.cluster.write_kubeconfig(self.root / "etc/rancher/rke2/rke2.yaml")
        kubelet = self.root / "var/lib/rancher/rke2/agent/kubelet.kubeconfig"
        self.cluster.write_kubeconfig(kubelet, f"system:node:{scenario.machine.name}")
        return self

    def restart_vcenters(self, setups: Sequence[Setup]) -> None:
        self.close()
        for setup in setups:
            self.simulators.append(Simulator(self.folder, setup).__enter__())

    def write_spec(self, spec: Json) -> None:
        (self.root / SPEC).write_text(yaml.safe_dump(spec))

    def command(self, *arguments: str) -> list[str | Path]:
        return [binary(), "--root", self.root, *arguments]

    def doctor(self, *arguments: str, under: Sequence[str | Path] = ()) -> Report:
        """Every run must keep the secrets in and leave no session open."""
        command = self.command("doctor", "--json", *arguments)
        done = run(*under, *command, check=False, env={"RKE2_INIT_LOG": "trace"})
        assert MARKER not in done.stdout + done.stderr
        report = Report.of(done)
        if "vcenter.logout" not in report.problems():
            assert not any(simulator.open_sessions() for simulator in self.simulators)
        return report

    def close(self) -> None:
        while self.simulators:
            self.simulators.pop().__exit__()

    def _install(self, scenario: Scenario, spec: Json) -> Path:
        root = Path(tempfile.mkdtemp(prefix="root-", dir=self.folder))
        for name, text in (scenario.files | {SPEC: yaml.safe_dump(spec)}).items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
            (root / name).chmod(0o700 if text.startswith("#!") else 0o600)
        for name, target in scenario.links.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).symlink_to(target)
        run(binary(), "--root", root, "apply")
        return root

    def _sync(self, objects: list[Json]) -> None:
        wanted = {path_of(each): each for each in copy.deepcopy(objects)}
        for path in [path for path, old in self._applied.items() if wanted.get(path) != old]:
            # No controller runs that would lift a volume's finalizer.
            self.cluster.patch(path, {"metadata": {"finalizers": None}})
            self.cluster.delete(f"{path}?gracePeriodSeconds=0&propagationPolicy=Background")
            del self._applied[path]
        for path, each in wanted.items():
            if path not in self._applied:
                self.cluster.create(each)
                self._applied[path] = each
                if each["kind"] == "Node":  # It was given the not-ready taint.
                    self.cluster.patch(path, {"spec": {"taints": each["spec"]["taints"]}})
                elif "status" in each:
                    self.cluster.patch(f"{path}/status", {"status": each["status"]})


@contextlib.contextmanager
def open_doctor_lab(folder: Path) -> Iterator[DoctorLab]:
    class Kubelet(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = doctor_lab.scenario.log.encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            with contextlib.suppress(OSError):  # A reader may give up on a long one.
                self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    users = {f"system:node:{machine.name}": ["system:nodes"] for machine in (SERVER, WORKER)}
    # The API server asks for logs at the Nodes' DNS name, localhost, and never at their example addresses.
    flags = ["--kubelet-preferred-address-types=InternalDNS"]
    with (
        Cluster(folder, users=users, flags=flags) as cluster,
        ThreadingHTTPServer(("127.0.0.1", 0), Kubelet) as kubelet,
    ):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(cluster.ca, cluster.ca.with_suffix(".key"))
        kubelet.socket = context.wrap_socket(kubelet.socket, server_side=True)
        cluster.define(custom_kind("helm.cattle.io", "HelmChartConfig"))
        doctor_lab = DoctorLab(folder, cluster, kubelet.server_port)
        threading.Thread(target=kubelet.serve_forever).start()
        try:
            yield doctor_lab
        finally:
            doctor_lab.close()
            kubelet.shutdown()
