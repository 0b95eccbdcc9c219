"""What etcd would hold. Each server keeps a copy on disk and sends its changes to the others."""

import base64
import contextlib
import ipaddress
import json
import threading
from typing import Any

from .client import Client, RequestError, hash_of
from .config import Config
from .host import write

Records = dict[str, Any]
"""`server-ca`, `client-ca`, `token`, `agent-token`, `member/<node>` and `password/<node>`. None deletes."""


def url_of(address: str, port: int) -> str:
    return f"https://[{address}]:{port}" if ":" in address else f"https://{address}:{port}"


class Cluster:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.file = config.data / "server/db/standin.json"
        self.lock = threading.RLock()
        self.records: Records = json.loads(self.file.read_text()) if self.file.exists() else {}

    @property
    def ca(self) -> str:
        return str(self.records["server-ca"][0])

    @property
    def hash(self) -> str:
        return hash_of(self.ca)

    @property
    def members(self) -> list[dict[str, Any]]:
        return [member for key, member in self.records.items() if key.startswith("member/")]

    def store(self, changes: Records) -> None:
        with self.lock:
            self.records = {key: value for key, value in (self.records | changes).items() if value is not None}
            write(self.file, json.dumps(self.records))

    def commit(self, changes: Records) -> None:
        with self.lock:
            others = [member for member in self.members if member["address"] != self.config.addresses[0]]
            for member in others:
                peer = Client(url_of(member["address"], 9345), self.ca, "server", self.records["token"])
                threading.Thread(target=replicate, args=(peer, changes), daemon=True).start()
            self.store(changes)


def replicate(peer: Client, changes: Records) -> None:
    with contextlib.suppress(RequestError):
        peer.call("/standin/records", {"Replica": "true"}, json.dumps(changes))


def go_networks(cidrs: list[str]) -> list[dict[str, str]]:
    return [
        {"IP": str(network.network_address), "Mask": base64.b64encode(network.netmask.packed).decode()}
        for network in map(ipaddress.ip_network, cidrs)
    ]


def runs_built_in_ccm(config: Config) -> bool:
    replaced = config.text("cloud-provider-name") in ("rancher-vsphere", "harvester")
    return not (replaced or config.is_true("disable-cloud-controller"))


def critical_settings(config: Config) -> dict[str, object]:
    """The settings that all servers must share, as Go encodes them."""
    is_ipv6 = ":" in config.addresses[0]
    pods = go_networks(config.split("cluster-cidr", "fd00:42::/56" if is_ipv6 else "10.42.0.0/16"))
    services = go_networks(config.split("service-cidr", "fd00:43::/112" if is_ipv6 else "10.43.0.0/16"))
    dns = config.split("cluster-dns") or [str(ipaddress.ip_address(network["IP"]) + 10) for network in services]
    return {
        "ClusterDNSs": dns,
        "ClusterDNS": dns[0],
        "ClusterIPRanges": pods,
        "ClusterIPRange": pods[0],
        "ServiceIPRanges": services,
        "ServiceIPRange": services[0],
        "ClusterDomain": config.text("cluster-domain") or "cluster.local",
        "DisableCCM": not runs_built_in_ccm(config),
        "DisableServiceLB": not config.is_true("enable-servicelb"),
        "EgressSelectorMode": config.text("egress-selector-mode") or "agent",
        "EmbeddedRegistry": config.is_true("embedded-registry"),
        "SupervisorMetrics": config.is_true("supervisor-metrics"),
        "EncryptSecrets": True,
        "EncryptProvider": config.text("secrets-encryption-provider") or "aescbc",
    }
