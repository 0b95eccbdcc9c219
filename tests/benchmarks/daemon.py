"""How soon the daemon restores a file, and what it costs while idle, before and after many changes."""

import itertools
import math
import re
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from lab.base import wait_for
from lab.bench import Row, duration, megabytes, percentile, seconds_of
from lab.nodes import Network, Node, build_image, specs
from lab.nodes.node import CONFIG, MANIFESTS

REPAIRS = 300
CHANGES = 10_000
IDLE_SECONDS = 60
HEAP_NOISE = 100_000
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


def change_spec(node: Node, number: int) -> None:
    node.write("/etc/rke2-init/conf.d/label.yaml", f"rke2: {{node-label: change={number}}}\n")
    wait_for(lambda: f'"change={number}"' in node.read(CONFIG), "the new spec to be applied", interval=0.001)


class Idle(NamedTuple):
    resident: int
    heap: int
    """The part of `resident` that is not backed by a file, which is where a leak would show."""
    wakes: int

    def row(self, when: str, beside: str = "", heap_limit: float = math.inf) -> Row:
        ours = f"{megabytes(self.resident)} ({megabytes(self.heap)} its own), {self.wakes} wake-ups in {IDLE_SECONDS} s"
        met = self.resident < 14e6 and self.heap <= heap_limit and self.wakes == 0
        return Row(f"Idle daemon{when}", ours, beside, "under 14 MB, no growth, no wake-up but the watchdog", met)


def idle(node: Node) -> Idle:
    pid = node.unit("rke2-init", "MainPID")

    def total(field: str, pattern: str = "status") -> int:
        texts = (path.read_text() for path in node.path(f"/proc/{pid}").glob(pattern))
        return sum(int(value) for text in texts for value in re.findall(rf"^{field}:\s+(\d+)", text, re.MULTILINE))

    time.sleep(15)  # Its helper threads end after ten idle seconds.
    before = total("voluntary_ctxt_switches", "task/*/status")
    time.sleep(IDLE_SECONDS)
    wakes = total("voluntary_ctxt_switches", "task/*/status") - before
    return Idle(total("VmRSS") * 1024, total("RssAnon") * 1024, wakes)


def measure(scratch: Path) -> Iterator[Row]:
    with Network(build_image(scratch / "image"), real_disk=True) as network:
        node = network.node("cp-1")
        # Without the watchdog, any wake-up at all is one too many.
        node.add_unit("rke2-init.service.d/unwatched.conf", "[Service]\nWatchdogSec=0\n")
        node.boot(SPEC).wait_until_joined()
        yield idle(node).row("")

        manifests = [f"{MANIFESTS}/{path.name}" for path in node.path(MANIFESTS).glob("rke2-init-*")]
        files = itertools.cycle([CONFIG, *manifests])
        samples = []
        for number in range(REPAIRS):
            time.sleep(0.1)
            samples.append(seconds_of(partial(damage_and_await_repair, node, next(files), number)))
        p95 = percentile(samples, 95)
        beside = "RKE2 rereads manifests every 15 s"
        yield Row("An edited or deleted file restored; p95", duration(p95), beside, "under 15 ms", p95 < 0.015)

        pid, warm = node.unit("rke2-init", "MainPID"), 0
        for number in range(CHANGES):
            if number % 5:
                change_spec(node, number)
            else:
                damage_and_await_repair(node, next(files), number)
            if number == CHANGES // 10:
                warm = idle(node).heap
        if node.unit("rke2-init", "MainPID") != pid:
            raise RuntimeError("the daemon was restarted")
        beside = f"{megabytes(warm)} its own after {CHANGES // 10:,}"
        yield idle(node).row(f" after {CHANGES:,} changes", beside, warm + HEAP_NOISE)
