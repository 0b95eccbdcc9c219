"""What a test may do and see whichever program stands for RKE2: its unit, its files and the Kubernetes API."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from typing import TypeVar

from lab.base import wait_for
from lab.kube import ApiError
from lab.nodes import Network, Node, specs
from lab.nodes.machine import GATEWAY
from lab.nodes.node import DATA, Json

T = TypeVar("T")
TIMEOUT = 300


@dataclass(frozen=True)
class Supervisor:
    image: list[Path]
    is_k3s: bool


def eventually(condition: Callable[[], T | None], what: str) -> T:
    """Like `wait_for`, for servers that may be down meanwhile."""

    def attempt() -> T | None:
        try:
            return condition()
        except (OSError, HTTPException, ApiError):
            return None

    return wait_for(attempt, what, timeout=TIMEOUT, interval=0.5)


def wait_until_ready(*nodes: Node) -> None:
    for node in nodes:
        eventually(lambda node=node: node.status()["phase"] == "ready", f"{node.name} to be ready")  # type: ignore[misc]


def wait_at_gate(node: Node, check: str, *words: str) -> str:
    """Waits for a finding with these words, and asserts that RKE2 has not been started."""

    def find() -> str | None:
        told = (f"{it['message']}\n{it['fix']}" for it in node.status()["findings"] if it["id"] == check)
        return next((text for text in told if all(word in text for word in words)), None)

    told = wait_for(find, f"{node.name} to report {check} with {words}", timeout=120, interval=0.3)
    assert not has_started(node)
    return told


def has_started(node: Node) -> bool:
    return any(node.unit(f"rke2-{role}", "ExecMainStartTimestampMonotonic") != "0" for role in ("server", "agent"))


def authorities(nodes: Iterable[Node]) -> set[str]:
    """One for each cluster that the nodes are in."""
    return {node.read(f"{DATA}/agent/server-ca.crt") for node in nodes}


def member_nodes(server: Node) -> list[str]:
    """The nodes of etcd's voting members."""
    voters = [member for member in server.etcd_members() if not member.get("isLearner")]
    return sorted(member["name"].rpartition("-")[0] for member in voters)


def node_names(server: Node) -> list[str]:
    return sorted(item["metadata"]["name"] for item in server.api().items("/api/v1/nodes"))


def doctor(node: Node, check: str) -> Json:
    """The first outcome of that check, or nothing."""
    sections = json.loads(node.cli("doctor", "--json").stdout)["sections"]
    return next((outcome for section in sections for outcome in section["checks"] if outcome["id"] == check), {})


def pretend_version(node: Node, version: str) -> None:
    """For a node that never gets past the gate, which asks RKE2 for nothing else."""
    node.write("/usr/local/bin/rke2", f"#!/bin/sh\necho rke2 version {version}\n", 0o755)


class Cluster:
    """Booted all at once from one spec, behind a balancer. `server_settings` is the servers' `rke2`."""

    def __init__(self, network: Network, server_settings: Json | None = None, **changes: object) -> None:
        self.network = network
        self.servers = [network.node(f"cp-{number}") for number in (1, 2, 3)]
        self.worker = network.node("worker")
        self.spec = specs.server(cluster={"endpoint": GATEWAY, "peers": [node.address for node in self.servers]})
        self.spec = self.changed(**changes)
        agents = self.changed(role="agent", vsphere=None)
        self.spec = self.changed(rke2=server_settings)
        self.balance()
        for node in self.servers:
            node.boot(self.spec)
        self.worker.boot(agents)

    @property
    def nodes(self) -> list[Node]:
        return [*self.servers, self.worker]

    @property
    def minor_version(self) -> int:
        return int(self.servers[0].api().get("/version")["gitVersion"].split(".")[1])

    def balance(self) -> None:
        self.network.balancer(self.servers, ports=(9345, 6443))

    def changed(self, **changes: object) -> Json:
        return specs.merged(self.spec, changes)

    def wait_until_healthy(self) -> Cluster:
        wait_until_ready(*self.nodes)
        names = sorted(node.name for node in self.servers)
        eventually(lambda: member_nodes(self.servers[0]) == names, f"etcd to have the members {names}")
        return self

    def remove_strangers(self) -> None:
        for node in self.network.nodes:
            if node.is_on and node not in self.nodes:
                node.power_off()


@contextlib.contextmanager
def voters_published(cluster: Cluster, supervisor: Supervisor) -> Iterator[None]:
    """k3s of 2021 does not set the condition EtcdIsVoter, so it is copied from etcd's own list meanwhile."""
    api = cluster.servers[0].api()

    def publish(*added: Json) -> None:
        for name in member_nodes(cluster.servers[0]) if supervisor.is_k3s else []:
            conditions = api.get(f"/api/v1/nodes/{name}")["status"]["conditions"]
            others = [condition for condition in conditions if condition["type"] != "EtcdIsVoter"]
            api.patch(f"/api/v1/nodes/{name}/status", {"status": {"conditions": [*others, *added]}})

    publish({"type": "EtcdIsVoter", "status": "True", "reason": "MemberNotLearner"})
    yield
    publish()
