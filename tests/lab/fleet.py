"""A cluster of namespace nodes, and `rke2-init cluster` run against it as from an operator's machine."""

from __future__ import annotations

import contextlib
import json
import subprocess
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from lab.api_relay import ApiRelay, WriteHook
from lab.base import binary, wait_for
from lab.kube import ApiError, Json
from lab.nodes import Network, Node, specs
from lab.nodes.node import ADMIN_KUBECONFIG

NAMESPACE = "/api/v1/namespaces/rke2-init"
RECORD = f"{NAMESPACE}/configmaps/rollout"
REGISTRIES = "/etc/rancher/rke2/registries.yaml"
# etcd's, the API server's and the supervisor's.
SERVER_PORTS = {2379, 6443, 9345}


def is_serving(server: Node) -> bool:
    """Its ports are open, and its RKE2 has been ready since it last started."""
    try:
        tables = [Path(f"/proc/{server.pid}/net/{table}").read_text() for table in ("tcp", "tcp6")]
        events = server.events("start", "ready")
    except OSError:
        return False
    rows = [line.split() for table in tables for line in table.splitlines()[1:]]
    listening = {int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == "0A"}
    return listening >= SERVER_PORTS and (not events or events[-1]["event"] == "ready")


def mirror(host: str) -> Json:
    return {"registries": {"mirrors": {"docker.io": {"endpoint": [f"https://{host}"]}}}}


@dataclass
class Fleet:
    """The command talks to the first server, and so loses its API server whenever that one restarts."""

    network: Network
    folder: Path
    # What every node's spec has, and what only the servers' have.
    common: Json = field(default_factory=dict)
    of_servers: Json = field(default_factory=dict)
    servers: list[Node] = field(default_factory=list)
    workers: list[Node] = field(default_factory=list)

    @property
    def nodes(self) -> list[Node]:
        return self.servers + self.workers

    def add_server(self, node: Node) -> Node:
        self.servers.append(node)
        return self._join(node, specs.merged(specs.server(), self.of_servers))

    def add_worker(self, name: str) -> Node:
        self.workers.append(self.network.node(name).boot())
        return self._join(self.workers[-1], specs.agent())

    def _join(self, node: Node, spec: Json) -> Node:
        node.give(specs.merged(spec, {"trial": {"steady": "1s", "timeout": "3m"}, **self.common}))
        node.wait_until_joined()
        wait_for(lambda: self.answer(node), f"{node.name}'s first answer", interval=0.3)
        return node

    def layer(self, name: str, content: Json | str) -> str:
        path = self.folder / f"{name}.yaml"
        path.write_text(content if isinstance(content, str) else yaml.safe_dump(content))
        return str(path)

    def start(self, *arguments: str, kubeconfig: Path | None = None) -> subprocess.Popen[str]:
        """Its two streams come as one."""
        kubeconfig = kubeconfig or self.folder / "admin.kubeconfig"
        if not kubeconfig.exists():
            kubeconfig.write_text(self.servers[0].read(ADMIN_KUBECONFIG))
        command = [str(binary()), "cluster", "--kubeconfig", str(kubeconfig), *arguments]
        with self.servers[0].inside_its_network():
            pipes = subprocess.DEVNULL, subprocess.PIPE, subprocess.STDOUT
            return subprocess.Popen(command, stdin=pipes[0], stdout=pipes[1], stderr=pipes[2], text=True)

    @contextlib.contextmanager
    def relay(self, after_write: WriteHook) -> Iterator[Path]:
        """Gives the kubeconfig for `start`."""
        with contextlib.ExitStack() as stack:
            with self.servers[0].inside_its_network():
                relay = stack.enter_context(ApiRelay(6443, self.servers[0].api().tls, after_write))
            yield relay.kubeconfig(self.folder / "relay.kubeconfig")

    @contextlib.contextmanager
    def outages(self) -> Iterator[set[tuple[str, ...]]]:
        """Looks ten times a second, and collects each group of servers that was down at one moment."""
        seen: set[tuple[str, ...]] = set()
        ended = threading.Event()

        def sample() -> None:
            while not ended.wait(0.1):
                if down := tuple(server.name for server in self.servers if not is_serving(server)):
                    seen.add(down)

        with ThreadPoolExecutor(1) as pool:
            sampling = pool.submit(sample)
            try:
                yield seen
            finally:
                ended.set()
            sampling.result()

    def run(self, *arguments: str, code: int | None = 0) -> str:
        with self.start(*arguments) as process:
            output = process.communicate()[0]
        print(f"$ cluster {' '.join(arguments)}\n{output}")
        assert code in (None, process.returncode), output
        return output

    def roll(self, *arguments: str, code: int = 0) -> str:
        return self.run(*arguments, "--yes", "--timeout", "5m", code=code)

    def status(self) -> Json:
        output = self.run("status", "--json", "--timeout", "1m", code=None)
        return dict(json.loads(output[output.index("{\n") :]))

    def wait_until_healthy(self) -> Json:
        return wait_for(
            lambda: (status := self.status())["healthy"] and status or None, "a healthy cluster", interval=1
        )

    def find(self, path: str) -> Json:
        """Empty while the object or the API server is away."""
        try:
            return self.servers[0].api().get(path)
        except (OSError, ApiError):
            return {}

    def record(self) -> Json:
        return dict(json.loads(self.find(RECORD).get("data", {}).get("record.json", "{}")))

    def answer(self, node: Node) -> Json:
        annotations = self.find(f"/api/v1/nodes/{node.name}").get("metadata", {}).get("annotations", {})
        return dict(json.loads(annotations.get("rke2-init.io/answer", "{}")))

    def forget_events(self) -> None:
        for node in self.nodes:
            node.forget_events()

    def starts(self) -> dict[str, int]:
        """How often each RKE2 has started since `forget_events`, for those that have."""
        return {node.name: len(node.events("start")) for node in self.nodes if node.events("start")}
