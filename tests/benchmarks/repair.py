"""How soon the daemon restores a file that was edited or deleted."""

import itertools
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from lab.base import wait_for
from lab.bench import Row, duration, percentile, seconds_of
from lab.nodes import Network, Node, build_image, specs
from lab.nodes.node import CONFIG, MANIFESTS

REPAIRS = 300
# Enough files that none is damaged often enough to raise `node.fight`, which would slow its repair.
SPEC = specs.lone_server(
    provider="vsphere",
    vsphere=specs.VSPHERE,
    manifests={f"map-{n}": f"{{apiVersion: v1, kind: ConfigMap, metadata: {{name: map-{n}}}}}" for n in range(20)},
)


def damage_and_await_repair(node: Node, path: str, number: int) -> None:
    text = node.read(path)
    if number % 2:
        node.path(path).unlink()
    else:
        node.write(path, f"edit: {number}\n")
    wait_for(lambda: node.read(path) == text, f"{path} to be restored", interval=0.001)


def own_files(node: Node) -> Iterator[str]:
    return itertools.cycle([CONFIG, *(f"{MANIFESTS}/{path.name}" for path in node.path(MANIFESTS).glob("rke2-init-*"))])


def measure(scratch: Path) -> Iterator[Row]:
    with Network(build_image(scratch / "image"), real_disk=True) as network:
        node = network.node("cp-1").boot(SPEC).wait_until_joined()
        files, samples = own_files(node), []
        for number in range(REPAIRS):
            time.sleep(0.1)
            samples.append(seconds_of(partial(damage_and_await_repair, node, next(files), number)))
    p95, beside = percentile(samples, 95), "RKE2 rereads manifests every 15 s"
    yield Row(
        f"An edited or deleted file restored; p95 of {REPAIRS}", duration(p95), beside, "under 15 ms", p95 < 0.015
    )
