"""Folders that `--root` can take for a machine."""

import shlex
from pathlib import Path

from lab.base import REPO, run, write_files
from lab.nodes.node import SPEC
from lab.vm import VMWARE

TWO_VCENTERS = REPO / "examples/two-vcenters.yaml"


def vmware_host(root: Path, spec: str) -> Path:
    """cp-1 before its first boot, with NetworkManager and RKE2 installed."""
    dmi = {"sys_vendor": VMWARE.vendor, "product_serial": VMWARE.serial, "product_uuid": VMWARE.uuid}
    write_files(root, {f"/sys/class/dmi/id/{name}": text for name, text in dmi.items()})
    write_files(root, {"/etc/hostname": "cp-1\n", "/etc/NetworkManager/NetworkManager.conf": "", SPEC: spec})
    run(REPO / "tests/standins/rke2/install.sh", root)
    return root


def fresh_copy(original: Path, copy: Path) -> str:
    """A script that resets `copy`, and leaves none of its own writes for the next program's fsync."""
    source, target = shlex.quote(str(original)), shlex.quote(str(copy))
    return f"rm -rf {target}; cp -a {source} {target}; sync --file-system {target}"
