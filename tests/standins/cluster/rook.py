"""Rook's operator: an OSD on each worker that takes pods, and a new monitor for one whose node is drained."""

from __future__ import annotations

import string

from lab.base import wait_for
from lab.ceph import Ceph
from lab.kube import Cluster, Json
from lab.objects import budget, custom_kind, workload

NAMESPACE = "rook-ceph"
DEPLOYMENTS = f"/apis/apps/v1/namespaces/{NAMESPACE}/deployments"
OPERATOR = f"{DEPLOYMENTS}/rook-ceph-operator"
MONITORS = 3


def host_of(deployment: Json) -> str:
    return str(deployment["spec"]["template"]["spec"]["nodeSelector"]["kubernetes.io/hostname"])


class Rook:
    def __init__(self, cluster: Cluster, ceph: Ceph) -> None:
        self.cluster = cluster
        self.ceph = ceph
        self._monitor_names = iter(string.ascii_lowercase)

    def install(self) -> None:
        create = self.cluster.create
        create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}})
        self.cluster.define(custom_kind("ceph.rook.io", "CephCluster"))
        metadata = {"name": "rook-ceph", "namespace": NAMESPACE}
        create(
            {
                "apiVersion": "ceph.rook.io/v1",
                "kind": "CephCluster",
                "metadata": metadata,
                "spec": {"mon": {"count": MONITORS}},
                "status": {"ceph": {"fsid": self.ceph.fsid}},
            }
        )
        scratch = [{"name": "config", "emptyDir": {}}]
        # Rook runs one operator. Two show that the number is put back, and not assumed.
        create(workload("rook-ceph-operator", NAMESPACE, replicas=2, volumes=scratch))
        create(workload("rook-ceph-tools", NAMESPACE, volumes=scratch))
        for app in ("rook-ceph-mon", "rook-ceph-osd"):
            create(budget(app, NAMESPACE, maxUnavailable=1))
        names = [next(self._monitor_names) for _ in range(MONITORS)]
        self.ceph.prepare_monitors(*names)
        for name, node in zip(names, self._workers(), strict=False):
            self._deploy("mon", name, node)
        self.ceph.start("mgr.a")

    def daemons(self, kind: str) -> dict[str, str]:
        """The node of each `mon` or `osd`, by its ID."""
        deployments = self.cluster.items(f"{DEPLOYMENTS}?labelSelector=app=rook-ceph-{kind}")
        return {each["metadata"]["labels"][kind]: host_of(each) for each in deployments}

    def reconcile(self) -> None:
        pods = self.cluster.items(f"/api/v1/namespaces/{NAMESPACE}/pods")
        running = [pod["metadata"]["labels"] for pod in pods if pod["status"]["phase"] == "Running"]
        if all(labels["app"] != "rook-ceph-operator" for labels in running):
            return
        workers = self._workers()
        for node in sorted(set(workers) - set(self.daemons("osd").values())):
            osd = str(self.ceph.prepare_osd(node.replace(".", "-")))
            self._deploy("osd", osd, node, {"ceph-osd-id": osd, "portable": "false"})
        monitors = self.daemons("mon")
        for name, node in monitors.items():
            if node not in workers and all(labels.get("mon") != name for labels in running):
                return self._fail_over(name, min(set(workers) - set(monitors.values())))

    def _fail_over(self, old: str, node: str) -> None:
        new = next(self._monitor_names)
        self.ceph.prepare_monitors(new)
        self._deploy("mon", new, node)
        wait_for(lambda: new in self.ceph.ask("quorum_status")["quorum_names"], f"mon.{new} in quorum", interval=0.5)
        self.cluster.delete(f"{DEPLOYMENTS}/rook-ceph-mon-{old}")
        self.ceph.remove_monitor(old)

    def _workers(self) -> list[str]:
        nodes = self.cluster.items("/api/v1/nodes?labelSelector=!node-role.kubernetes.io/etcd")
        return [node["metadata"]["name"] for node in nodes if not node["spec"].get("unschedulable")]

    def _deploy(self, kind: str, identity: str, node: str, labels: dict[str, str] | None = None) -> None:
        deployment = workload(
            f"rook-ceph-{kind}-{identity}",
            NAMESPACE,
            labels={"app": f"rook-ceph-{kind}", "rook_cluster": NAMESPACE, kind: identity, **(labels or {})},
            nodeSelector={"kubernetes.io/hostname": node},
            volumes=[{"name": "data", "hostPath": {"path": "/var/lib/rook"}}],
        )
        self.cluster.create(deployment)
