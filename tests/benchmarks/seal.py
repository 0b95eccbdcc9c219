"""`seal` and `seal --check` on a whole Debian root file system, with what one boot leaves behind."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from lab.base import CACHE, REPO, binary, run, write_files
from lab.bench import Row, duration, hyperfine

LEFTOVERS = [
    *(f"/etc/ssh/ssh_host_{kind}_key{suffix}" for kind in ("rsa", "ecdsa", "ed25519") for suffix in ("", ".pub")),
    *(f"/var/lib/cloud/instances/template/sem/config_{number}" for number in range(40)),
    "/var/lib/NetworkManager/internal-eth0.lease",
    "/var/lib/systemd/random-seed",
    "/var/log/cloud-init.log",
    "/etc/machine-id",
]


def measure(scratch: Path) -> Iterator[Row]:
    root, booted = scratch / "root", scratch / "booted"
    run("cp", "--archive", CACHE / "debian/rootfs", root)
    run(REPO / "tests/standins/rke2/install.sh", root)
    write_files(booted, dict.fromkeys(LEFTOVERS, "0123456789abcdef" * 2 + "\n"))
    boot = shlex.join(["cp", "--archive", f"{booted}/.", str(root)]) + "; " + shlex.join(["sync", "-f", str(root)])
    seal = hyperfine(binary(), "seal", "--root", root, runs=50, prepare=boot)
    assert not list(root.glob("etc/ssh/ssh_host_*"))
    yield Row("`seal` of Debian 12 under `--root`", duration(seal))
    yield Row("`seal --check` of the same", duration(hyperfine(binary(), "seal", "--check", "--root", root)))
