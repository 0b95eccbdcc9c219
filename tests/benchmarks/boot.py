"""How long a VM takes to start RKE2: at first boot beside cloud-init's `runcmd`, and at reboot beside the unit alone."""

import statistics
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from lab.bench import Row, duration
from lab.nodes import specs
from lab.nodes.node import CONFIG, SPEC
from lab.vm import NodeVm, clone, cloud_config, outside_server, template
from lab.vm.node import SERVER_ADDRESS

ROUNDS = 3


@dataclass(frozen=True)
class Start:
    """Seconds until systemd began to start RKE2."""

    after_network: float
    after_kernel: float


def user_data(role: str, ours: bool) -> str:
    if ours:
        spec = specs.lone_server() if role == "server" else specs.agent(cluster={"endpoint": SERVER_ADDRESS})
        return cloud_config({SPEC: yaml.safe_dump(spec)})
    config = {"token": specs.TOKEN} | ({} if role == "server" else {"server": f"https://{SERVER_ADDRESS}:9345"})
    return cloud_config({CONFIG: yaml.safe_dump(config)}, runcmd=[["systemctl", "enable", "--now", f"rke2-{role}"]])


def golden_image(path: Path, ours: bool) -> Path:
    """Booted once and cleaned, as Packer leaves a template."""
    with NodeVm(template(path, rke2_init=ours), user_data="#cloud-config\n{}", hostname="template") as vm:
        vm.wait_booted()
        vm.sh("rke2-init seal" if ours else "cloud-init clean --logs; : >/etc/machine-id; rm -f /etc/ssh/ssh_host_*")
        vm.power_off()
    return path


def start_of(vm: NodeVm, role: str) -> Start:
    vm.wait("test -e /var/log/rke2-standin.jsonl")
    start = vm.stamp(f"rke2-{role}.service", "InactiveExit")
    return Start(start - vm.stamp("network-online.target", "ActiveEnter"), start)


def boots(golden: Path, ours: bool, number: int, remotes: Mapping[str, str]) -> Iterator[tuple[str, Start]]:
    disk = golden.with_suffix(".qcow2")
    server = NodeVm(clone(golden, disk), user_data=user_data("server", ours))
    with server:
        yield "server", start_of(server, "server")
        server.wait_until_joined("server")
        server.wait_booted()
        server.power_off()
    with server:
        yield "reboot", start_of(server, "server")
    worker = NodeVm(clone(golden, disk), user_data=user_data("agent", ours), hostname=f"w-{number}", remotes=remotes)
    with worker:
        yield "worker", start_of(worker, "agent")


def spread(samples: Sequence[float]) -> str:
    return f"{duration(statistics.median(samples))} ({duration(min(samples))} to {duration(max(samples))})"


def first_boot(name: str, ours: Sequence[Start], peer: Sequence[Start], target: int) -> Row:
    mine, theirs = ([start.after_network for start in starts] for starts in (ours, peer))
    ratio = statistics.median(theirs) / statistics.median(mine)
    return Row(
        f"First boot of {name}, `network-online.target` to RKE2's start",
        f"{spread(mine)}: {ratio:.0f} times shorter",
        f"`write_files` and `runcmd`: {spread(theirs)}",
        f"{target} times shorter",
        ratio >= target,
    )


def reboot(ours: Sequence[Start], peer: Sequence[Start]) -> Iterator[Row]:
    mine, theirs = ([start.after_kernel for start in starts] for starts in (ours, peer))
    met = statistics.median(mine) - statistics.median(theirs) <= statistics.stdev(theirs)
    name, target = "Reboot of a joined server, kernel to RKE2's start", "no slower beyond noise"
    yield Row(name, spread(mine), f"RKE2's unit alone: {spread(theirs)}", target, met)
    mine, theirs = ([start.after_network for start in starts] for starts in (ours, peer))
    yield Row("The same, from `network-online.target`", spread(mine), f"RKE2's unit alone: {spread(theirs)}")


def measure(scratch: Path) -> Iterator[Row]:
    goldens = {True: golden_image(scratch / "ours.raw", True), False: golden_image(scratch / "peer.raw", False)}
    starts: dict[tuple[str, bool], list[Start]] = defaultdict(list)
    with outside_server(scratch) as remotes:
        for number in range(ROUNDS):
            # In turns, so that a change in the machine's load falls on both.
            for ours, golden in goldens.items():
                for case, start in boots(golden, ours, number * 2 + ours, remotes):
                    print(f"{golden.stem} {case}: {start}", file=sys.stderr)
                    starts[case, ours].append(start)
    yield first_boot("a lone server", starts["server", True], starts["server", False], 50)
    yield first_boot("a worker", starts["worker", True], starts["worker", False], 15)
    yield from reboot(starts["reboot", True], starts["reboot", False])
