"""RKE2's controller that removes etcd members, by annotation or when a Node is deleted."""

from __future__ import annotations

from lab.kube import Cluster

PREFIX = "etcd.rke2.cattle.io/"


class EtcdMembers:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.answers_requests = True
        # Each removed member's node, and whether it went by "annotation" or by "deletion".
        self.removed: dict[str, str] = {}

    def reconcile(self) -> None:
        for node in self.cluster.items("/api/v1/nodes"):
            metadata = node["metadata"]
            name, annotations = metadata["name"], metadata.get("annotations", {})
            path = f"/api/v1/nodes/{name}"
            member = annotations.get(PREFIX + "node-name")
            if "deletionTimestamp" in metadata:
                if member:
                    self.removed.setdefault(name, "deletion")
                self.cluster.patch(path, {"metadata": {"finalizers": None}})
            elif member and annotations.get(PREFIX + "remove") == "true" and self.answers_requests:
                self.removed.setdefault(name, "annotation")
                answer = {"removed-node-name": member, "node-name": None, "node-address": None}
                self.cluster.patch(path, {"metadata": {"annotations": {PREFIX + key: answer[key] for key in answer}}})
