"""The commands that have nothing to do, beside `--version`, which is the cost of starting the program."""

import shutil
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from lab.base import binary, run, wait_for
from lab.bench import Row, duration, hyperfine
from lab.hosts import two_vcenter_host
from lab.nodes import Network, build_image, specs
from lab.nodes.node import MANIFESTS, STATE


def stamps(folders: Sequence[Path]) -> str:
    """A file that was made and removed again shows in its folder's time."""
    return run("find", *folders, "-printf", "%p %i %C@\n").stdout


def is_settled(folders: Sequence[Path]) -> bool:
    before = stamps(folders)
    time.sleep(10)
    return stamps(folders) == before


def rows(
    where: str, program: Sequence[str | Path], folders: Sequence[Path], inside: Sequence[str] = ()
) -> Iterator[Row]:
    for command in ("validate", "plan", "status", "apply"):
        before = stamps(folders)
        floor = hyperfine(program[0], "--version", inside=inside)
        ours = hyperfine(*program, command, inside=inside)
        wrote = stamps(folders) != before
        yield Row(
            f"`{command}`{' with nothing to do' if command == 'apply' else ''}, {where}",
            f"{duration(ours)}: {ours / floor:.1f} times, {'writes' if wrote else 'no write'}",
            f"`--version`: {duration(floor)}",
            "at most 4 times, no write",
            ours <= 4 * floor and not wrote,
        )


def measure(scratch: Path) -> Iterator[Row]:
    root = two_vcenter_host(scratch / "root")
    run(binary(), "apply", "--root", root)
    yield from rows("two vCenters under `--root`", [binary(), "--root", root], [root])

    with Network(build_image(scratch / "image"), real_disk=True, real_control_plane=True) as network:
        node = network.node("cp-1").boot(specs.lone_server(provider="vsphere", vsphere=specs.VSPHERE))
        node.wait_until_joined().run("rke2-init", "apply", "--wait")
        # The daemon checks vCenter once after the first start, and records the outcome.
        wait_for(lambda: "last check" in node.run("rke2-init", "status").stdout, "the vCenter check", interval=0.5)
        shutil.copy("/usr/bin/hyperfine", node.path("/usr/bin"))
        # Not all of /var/lib: a running etcd keeps writing there.
        folders = [node.path(folder) for folder in ("/etc", STATE, MANIFESTS)]
        wait_for(lambda: is_settled(folders), "the daemon's last write")
        yield from rows("a running server", ["rke2-init"], folders, node.command())
