"""The image tools, and an RKE2 release made of the stand-in."""

from __future__ import annotations

import hashlib
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from lab.base import CACHE, REPO, run

TOOLS = CACHE / "pack/bin"
PACKER = REPO / "packaging/packer"
RKE2_VERSION = "v1.36.3+rke2r1"
# Without this, Packer and OpenTofu may ask their makers for a newer version.
OFFLINE = {"CHECKPOINT_DISABLE": "1"}


def archive_name(images: str) -> str:
    return f"rke2-images-{images}.linux-amd64.tar.zst"


def make_release(folder: Path) -> None:
    """The files of an RKE2 release. Nothing imports the image archives, so each holds only its own name."""
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as root, tarfile.open(folder / "rke2.linux-amd64.tar.gz", "w:gz") as tarball:
        run(REPO / "tests/standins/rke2/install.sh", root)
        for top in Path(root, "usr/local").iterdir():
            tarball.add(top, top.name)
    for images in ("core", "canal", "calico", "vsphere"):
        (folder / archive_name(images)).write_text(images)
    sums = [f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n" for file in sorted(folder.iterdir())]
    (folder / "sha256sum-amd64.txt").write_text("".join(sums))


def make_key(folder: Path) -> Path:
    run("ssh-keygen", "-q", "-N", "", "-t", "ed25519", "-f", folder / "key")
    return folder / "key"


def packer(scratch: Path, *arguments: str, check: bool = True, **variables: object) -> subprocess.CompletedProcess[str]:
    """Runs Debian's Packer on the shipped template, less the one file that only later versions know."""
    template = scratch / "template"
    shutil.copytree(PACKER, template, ignore=shutil.ignore_patterns("plugins.pkr.hcl"), dirs_exist_ok=True)
    settings = [f"-var={name}={value}" for name, value in variables.items()]
    env = {**OFFLINE, "HOME": str(scratch), "PACKER_NO_COLOR": "1"}
    return run("/usr/bin/packer", *arguments, *settings, template, check=check, env=env, cwd=scratch, timeout=1200)


def with_debian(scratch: Path, script: str) -> str:
    """Runs a script with a writable Debian at ./root and no network. Changes last between calls."""
    for name in ("root", "upper", "work"):
        (scratch / name).mkdir(exist_ok=True)
    mount = 'mount -t overlay -o "lowerdir=$0,upperdir=upper,workdir=work" none root; mount -t proc none root/proc\n'
    namespaces = ["unshare", "--mount", "--net", "--pid", "--fork"]
    return run(*namespaces, "sh", "-ec", mount + script, CACHE / "debian/rootfs", cwd=scratch).stdout
