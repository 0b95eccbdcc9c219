"""Small Kubernetes objects for tests."""

from __future__ import annotations

from typing import Any

from lab.kube import Json


def pod_spec(container: str, **spec: Any) -> Json:
    """One container, which mounts every volume."""
    mounts = [{"name": volume["name"], "mountPath": f"/{volume['name']}"} for volume in spec.get("volumes", [])]
    return {"containers": [{"name": container, "image": "example", "volumeMounts": mounts}], **spec}


def pod(name: str, namespace: str = "default", *, metadata: Json | None = None, **spec: Any) -> Json:
    metadata = {"name": name, "namespace": namespace, **(metadata or {})}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod_spec("main", **spec)}


def workload(
    name: str,
    namespace: str = "default",
    *,
    kind: str = "Deployment",
    replicas: int = 1,
    labels: dict[str, str] | None = None,
    **spec: Any,
) -> Json:
    labels = labels or {"app": name}
    template = {"metadata": {"labels": labels}, "spec": pod_spec(name, **spec)}
    size = {} if kind == "DaemonSet" else {"replicas": replicas}
    return {
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": name, "namespace": namespace, "labels": labels},
        "spec": {"selector": {"matchLabels": labels}, "template": template, **size},
    }


def custom_kind(group: str, kind: str, fields: Json | None = None) -> Json:
    """The definition of a namespaced kind whose objects may hold the given fields, or else anything."""
    plural = f"{kind.lower()}s"
    content: Json = {"properties": fields} if fields else {"x-kubernetes-preserve-unknown-fields": True}
    schema = {"openAPIV3Schema": {"type": "object", **content}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }


def budget(app: str, namespace: str = "default", **limit: int) -> Json:
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": f"{app}-budget", "namespace": namespace},
        "spec": {"selector": {"matchLabels": {"app": app}}, **limit},
    }
