"""What the daemon costs while idle, before and after many changes."""

import math
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.repair import SPEC, damage_and_await_repair, own_files
from lab.base import wait_for
from lab.bench import Row, megabytes
from lab.nodes import Network, Node, build_image
from lab.nodes.node import CONFIG

CHANGES = 10_000
IDLE_SECONDS = 60
HEAP_NOISE = 100_000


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

    time.sleep(100)  # It closes a connection after 90 idle seconds.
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

        files = own_files(node)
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
