"""A switch with no uplink, and the services that a site would have on it."""

from __future__ import annotations

import itertools
import json
import shutil
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from types import TracebackType
from typing import Self

from lab.base import CACHE, run, wait_for
from lab.kube import BIN
from lab.nodes.machine import GATEWAY, make_folder
from lab.nodes.node import Node
from lab.nodes.sandbox import Sandbox, remove_cgroup

PROXY = f"http://{GATEWAY}:3128"


@cache
def real_version() -> str:
    return run(BIN / "kube-apiserver", "--version").stdout.split()[1] + "+rke2r1"


class Network:
    """With `real_control_plane`, servers run the real etcd, API server, scheduler and controller manager."""

    def __init__(self, image: Sequence[Path], *, real_disk: bool = False, real_control_plane: bool = False) -> None:
        self.real_control_plane = real_control_plane
        self.image = image
        self.sandbox = Sandbox(real_disk=real_disk)
        self.nodes: list[Node] = []
        self.hosts = (f"10.77.0.{last}" for last in itertools.count(11))
        shutil.copy(Path(__file__).with_name("boot.sh"), self.sandbox.outside(self.sandbox.folder))
        self.ip(
            "link set lo up",
            "link add switch address 02:00:00:00:00:01 up type bridge",
            f"address add {GATEWAY}/24 dev switch",
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, _: BaseException | None, __: TracebackType | None) -> None:
        self.sandbox.close()

    def cgroups(self, server: Node, workers: Sequence[Node]) -> dict[str, list[Path]]:
        """For `processor_time`."""
        daemons = [worker.cgroup / "system.slice/rke2-init.service" for worker in workers]
        return {"all": [self.sandbox.cgroup], "server": [server.cgroup], "daemons": daemons}

    def ip(self, *commands: str) -> None:
        run(*self.sandbox.enter, "ip", "-batch", "-", stdin="\n".join(commands))

    def node(self, name: str, address: str | None = None) -> Node:
        """A new machine, switched off, with an empty disk and its own VMware identity."""
        node = Node(self.sandbox, self.image, len(self.nodes), name, address or next(self.hosts))
        if self.real_control_plane:
            node.switch("real-control-plane")
            node.switch("version", real_version())
        self.nodes.append(node)
        return node

    def serve(self, name: str, port: int, config: str, *command: str | Path) -> None:
        """Starts a service, in place of any earlier one of that name. Its last argument is its config file."""
        cgroup, file = self.sandbox.cgroup / name, self.sandbox.folder / f"{name}.conf"
        if cgroup.exists():
            remove_cgroup(cgroup)
        self.sandbox.outside(file).write_text(config)
        launch = (*self.sandbox.enter, "setpriv", "--pdeathsig", "KILL")
        self.sandbox.spawn(cgroup, file.with_suffix(".log"), *launch, *command, file)
        listening = (*self.sandbox.enter, "ss", "-Hltn", f"sport = {port}")
        wait_for(lambda: run(*listening).stdout or None, f"{name} to listen")

    def install(self, program: Path) -> Path:
        """A copy that the sandbox's unprivileged root can run."""
        copy = self.sandbox.folder / program.name
        if not self.sandbox.outside(copy).exists():
            shutil.copy(program, self.sandbox.outside(copy))
        return copy

    def log_of(self, service: str) -> str:
        return self.sandbox.outside(self.sandbox.folder / f"{service}.log").read_text()

    def dns(self, *addresses: str) -> None:
        """Gives kube.lab these addresses. Until this is called, the nodes' name server is down."""
        lines = ["no-resolv", "no-hosts", "local=/#/", *(f"host-record=kube.lab,{address}" for address in addresses)]
        self.serve("dns", 53, "\n".join(lines), "dnsmasq", "--no-daemon", "-C")

    def balancer(
        self, backends: Sequence[Node], *, checked: bool = True, retries: int = 0, ports: Sequence[int] = (9345,)
    ) -> None:
        """Balances ports of the gateway. Unchecked, it also tries backends that are down, the caller included."""
        haproxy = self.install(CACHE / "haproxy/usr/sbin/haproxy")
        check = "check inter 200ms rise 1 fall 1" if checked else ""
        lines = [
            "global\n maxconn 500\n nbthread 1\n log stdout format raw daemon",
            "defaults\n log global\n timeout connect 2s\n timeout client 1m\n timeout server 1m",
        ]
        for port in ports:
            lines += [
                f"listen to-{port}\n bind {GATEWAY}:{port}\n balance roundrobin\n retries {retries}\n option redispatch 1",
                *(f" server {node.name} {node.address}:{port} {check}" for node in backends),
            ]
        self.serve("balancer", 9345, "\n".join(lines) + "\n", haproxy, "-db", "-f")

    def datastore(self) -> str:
        """Starts a real etcd, and returns its URL for `datastore-endpoint`."""
        url, folder = f"http://{GATEWAY}:2379", self.sandbox.folder / "datastore"
        make_folder(self.sandbox.outside(folder))
        urls = {"listen-client-urls": url, "advertise-client-urls": url}
        config = json.dumps({"data-dir": str(folder), "enable-grpc-gateway": True, **urls})
        self.serve("datastore", 2379, config, self.install(BIN / "etcd"), "--config-file")
        return url

    def proxy(self) -> None:
        """An HTTP proxy at PROXY."""
        self.serve("proxy", 3128, "Port 3128\nLogLevel Connect\n", "stdbuf", "-oL", "tinyproxy", "-d", "-c")
