"""This machine's Node object, as the kubelet and a cloud provider would leave it."""

import uuid
from pathlib import Path

from .cluster import runs_built_in_ccm
from .config import Config
from .web import Reply, Request, failure

SERIAL = Path("/sys/class/dmi/id/product_serial")
UNINITIALIZED = {"key": "node.cloudprovider.kubernetes.io/uninitialized", "value": "true", "effect": "NoSchedule"}


def assigned_provider_id(config: Config) -> str | None:
    if config.text("cloud-provider-name") == "rancher-vsphere":
        serial = SERIAL.read_text().strip() if SERIAL.exists() else ""
        if not serial.startswith("VMware-"):
            return None
        return f"vsphere://{uuid.UUID(serial.removeprefix('VMware-').replace(' ', ''))}"
    return f"rke2://{config.name}" if runs_built_in_ccm(config) else f"external://{config.name}"


def node(config: Config) -> dict[str, object]:
    kubelet = config.pairs("kubelet-arg")
    implied = config.text("cloud-provider-name") or runs_built_in_ccm(config)
    external = kubelet.get("cloud-provider", "external" if implied else "") == "external"
    assigned = None
    if external and not config.is_switched("no-cpi"):
        assigned = config.switch("provider-id") or assigned_provider_id(config)
    spec: dict[str, object] = {"taints": [UNINITIALIZED]} if external and not assigned else {}
    if provider_id := kubelet.get("provider-id") or assigned:
        spec["providerID"] = provider_id
    ready = {"type": "Ready", "status": "True", "reason": "KubeletReady", "message": "kubelet is posting ready status"}
    if config.is_switched("node-not-ready"):
        ready |= {"status": "False", "reason": "KubeletNotReady", "message": "cni plugin not initialized"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": config.name, "labels": config.pairs("node-label")},
        "spec": spec,
        "status": {
            "conditions": [ready],
            "addresses": [{"type": "InternalIP", "address": address} for address in config.addresses],
        },
    }


def answer(config: Config, request: Request) -> Reply:
    if request.user is None or request.password is not None:
        return failure(401, "Unauthorized")
    if request.path == f"/api/v1/nodes/{config.name}":
        return 200, node(config)
    return failure(403, f"node '{config.name}' can only read its own Node object")
