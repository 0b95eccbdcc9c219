"""A healthy `doctor` run on a server, over two vCenter simulators and a real API server on loopback."""

from collections.abc import Iterator
from pathlib import Path

from lab.base import run
from lab.bench import Row, duration, median_seconds
from lab.doctor import open_ward
from lab.doctor.scene import Machine
from lab.vcsim import Vm


def measure(scratch: Path) -> Iterator[Row]:
    with open_ward(scratch) as ward:

        def seconds() -> float:
            report = ward.doctor()
            assert not report.problems() | report.ids("could-not-check"), report.checks
            return median_seconds(lambda: run(*ward.command("doctor")), runs=11)

        scene = ward.healthy()
        ward.show(scene)
        usual = seconds()
        yield Row("`doctor`, healthy, 2 vCenters, 4 nodes", duration(usual), target="under 1 s", met=usual < 1)

        workers = [Machine(f"worker-{number}", number, "a") for number in range(5, 1001)]
        scene.objects |= {worker.name: worker.node(ward.kubelet_port) for worker in workers}
        for index, world in enumerate(scene.worlds):
            scene.change_world(
                index,
                vms=[*world.vms, *(Vm(worker.name, worker.uuid) for worker in workers[index::2])],
                datacenters=[*world.datacenters, *(f"site-{number}/DC{number}" for number in range(20))],
                categories=[*world.categories, *(f"category-{number}" for number in range(100))],
            )
        ward.show(scene)
        yield Row("The same with 1,000 nodes, and 21 datacenters and 103 tag categories each", duration(seconds()))
