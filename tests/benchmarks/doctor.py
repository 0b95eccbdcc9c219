"""A healthy `doctor` run on a server, over two vCenter simulators and a real API server on loopback."""

from collections.abc import Iterator
from pathlib import Path

from lab.base import run
from lab.bench import Row, duration, median_seconds
from lab.doctor import open_doctor_lab
from lab.doctor.scenario import Machine
from lab.vcsim import Vm


def measure(scratch: Path) -> Iterator[Row]:
    with open_doctor_lab(scratch) as doctor_lab:

        def seconds() -> float:
            report = doctor_lab.doctor()
            assert not report.problems() | report.ids("could-not-check"), report.checks
            return median_seconds(lambda: run(*doctor_lab.command("doctor")), runs=11)

        scenario = doctor_lab.healthy()
        doctor_lab.show(scenario)
        usual = seconds()
        yield Row("`doctor`, healthy, 2 vCenters, 4 nodes", duration(usual), target="under 1 s", met=usual < 1)

        workers = [Machine(f"worker-{number}", number, "a") for number in range(5, 1001)]
        scenario.objects |= {worker.name: worker.node(doctor_lab.kubelet_port) for worker in workers}
        for index, setup in enumerate(scenario.setups):
            scenario.change_setup(
                index,
                vms=[*setup.vms, *(Vm(worker.name, worker.uuid) for worker in workers[index::2])],
                datacenters=[*setup.datacenters, *(f"site-{number}/DC{number}" for number in range(20))],
                categories=[*setup.categories, *(f"category-{number}" for number in range(100))],
            )
        doctor_lab.show(scenario)
        yield Row("The same with 1,000 nodes, and 21 datacenters and 103 tag categories each", duration(seconds()))
