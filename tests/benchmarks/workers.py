"""From the supervisor turning ready to RKE2's start, on workers that all wait for it."""

import time
from collections.abc import Iterator
from pathlib import Path

from lab.base import wait_for
from lab.bench import Row, duration, percentile, processor_time, shares
from lab.nodes import Network, build_image, specs

# All the workers share this machine's cores, so their RKE2 must cost nothing.
IDLE_RKE2 = "[Service]\nExecCondition=\nExecStart=\nExecStart=/usr/bin/sleep infinity\n"
BOOTING_AT_ONCE = 10


def delays(network: Network, count: int) -> tuple[list[float], dict[str, float]]:
    """Each worker's, and the processor time that all the machines used meanwhile."""
    server = network.node("cp-1").boot(specs.lone_server()).wait_until_joined()
    server.switch("never-ready")
    workers = [network.node(f"worker-{number}") for number in range(count)]
    for first in range(0, count, BOOTING_AT_ONCE):
        for worker in workers[first : first + BOOTING_AT_ONCE]:
            worker.add_unit("rke2-agent.service.d/idle.conf", IDLE_RKE2)
            worker.boot(specs.agent())
        for worker in workers[first : first + BOOTING_AT_ONCE]:
            worker.wait_for_finding("join.not-ready")
    # The first round of two requests is followed by a longer pause than the rest.
    wait_for(lambda: len(server.probes_from(workers[-1])) > 4, "the last worker to settle into its pace", interval=1)

    units = [worker.cgroup / "system.slice/rke2-agent.service" for worker in workers]
    with processor_time(**network.cgroups(server, workers)) as cpu:
        ready_at = time.monotonic()
        server.unswitch("never-ready")
        wait_for(lambda: all(unit.exists() for unit in units), "every RKE2 to start", interval=0.1)
    return [
        int(worker.unit("rke2-agent", "ExecMainStartTimestampMonotonic")) / 1e6 - ready_at for worker in workers
    ], cpu


def measure(scratch: Path) -> Iterator[Row]:
    image = build_image(scratch / "image")
    for count in (20, 100):
        with Network(image) as network:
            samples, cpu = delays(network, count)
        p95 = percentile(samples, 95)
        ours = f"{duration(p95)}; {shares(cpu)}"
        measure = f"Supervisor turns ready, to RKE2's start, with {count} waiting workers; p95"
        yield Row(measure, ours, "others poll every 5 to 15 s", "under 1.5 s", p95 < 1.5)
