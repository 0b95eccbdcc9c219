"""How long `retire --dry-run` takes to plan, beside kubectl's dry run of the drains alone.

kubectl lists the pods of each node in turn, and limits itself to a few requests a second.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from lab.base import binary, run
from lab.bench import Row, duration, median_seconds
from lab.kube import Cluster, Json
from lab.objects import pod
from standins.cluster import kubelet

PODS_PER_NODE = 10
LEAVING = "generation=blue"
OWNER = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "web", "controller": True}


def objects(numbers: range) -> Iterator[Json]:
    """The first five nodes are servers, and every second node leaves."""
    for number in numbers:
        name = f"node-{number}"
        yield kubelet.node(name, server=number < 5, labels={"generation": "blue" if number % 2 else "green"})
        for index in range(PODS_PER_NODE):
            yield pod(f"web-{number}-{index}", metadata={"ownerReferences": [OWNER]}, nodeName=name)


def measure(scratch: Path) -> Iterator[Row]:
    # Without its controller, nothing would lift the taint that this plugin gives a new node.
    with Cluster(scratch, flags=["--disable-admission-plugins=TaintNodesByCondition"]) as cluster:
        retire = partial(
            run, binary(), "retire", "--kubeconfig", cluster.kubeconfig, "--selector", LEAVING, "--dry-run"
        )
        drain = partial(cluster.kubectl, "drain", "--selector", LEAVING, "--dry-run=client")
        for numbers, kubectl_runs in ((range(7), 5), (range(7, 1000), 1)):
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(cluster.create, objects(numbers)))
            nodes = numbers.stop
            assert retire().stdout.count(". Drain ") == nodes // 2
            yield Row(
                f"`retire --dry-run`, {nodes // 2} of {nodes:,} nodes with {nodes * PODS_PER_NODE:,} pods",
                duration(median_seconds(retire, 5)),
                beside=f"{duration(median_seconds(drain, kubectl_runs))}: `kubectl drain --dry-run=client`",
            )
