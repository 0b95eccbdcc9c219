"""Disk images: a template with files baked in, and linked clones of it."""

import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from lab.base import CACHE, REPO, binary, run

GUEST = Path(__file__).with_name("guest")
UNITS = "usr/lib/systemd/system"


def template(path: Path, *, rke2: bool = True, rke2_init: bool = True, files: Mapping[str, str] | None = None) -> Path:
    """Debian that has never booted, with the RKE2 stand-in and rke2-init unless told otherwise."""
    with tempfile.TemporaryDirectory() as folder:
        tree = Path(folder)
        _copy(GUEST / "lab-shell", tree / "usr/local/bin/lab-shell")
        _add_service(tree, GUEST / "lab-shell.service")
        if rke2:
            run(REPO / "tests/standins/rke2/install.sh", tree)
        if rke2_init:
            _add_rke2_init(tree)
        for name, text in (files or {}).items():
            target = tree / name.lstrip("/")
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(text)
        run("cp", "--sparse=always", CACHE / "disk/debian.raw", path)
        _write_tree(tree, path)
    return path


def clone(disk: Path, path: Path) -> Path:
    """`disk` must not be booted again while its clones are in use."""
    run("qemu-img", "create", "-f", "qcow2", "-b", disk, "-F", disk.suffix[1:], path)
    return path


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def _add_service(tree: Path, unit: Path) -> None:
    _copy(unit, tree / UNITS / unit.name)
    run("systemctl", "--root", tree, "enable", unit.name)


def _add_rke2_init(tree: Path) -> None:
    _copy(binary(), tree / "usr/bin/rke2-init")
    _add_service(tree, REPO / "systemd/rke2-init.service")
    for role in ("server", "agent"):
        shutil.copytree(REPO / "systemd/rke2.service.d", tree / UNITS / f"rke2-{role}.service.d")


def _write_tree(tree: Path, image: Path) -> None:
    """With debugfs, which needs no loop device."""
    commands = []
    for path in sorted(tree.rglob("*")):
        name = path.relative_to(tree)
        exists = (CACHE / "debian/rootfs" / name).exists()
        if path.is_symlink():
            commands.append(f'symlink "/{name}" "{path.readlink()}"')
        elif path.is_dir():
            commands += [] if exists else [f'mkdir "/{name}"']
        else:
            commands += [f'rm "/{name}"'] if exists else []
            commands.append(f'write "{path}" "/{name}"')
    # debugfs exits 0 whatever happens; the first line is its version.
    if errors := run("debugfs", "-w", "-f", "-", image, stdin="\n".join(commands)).stderr.splitlines()[1:]:
        raise RuntimeError(f"debugfs: {errors}")
