"""Folders that `--root` can take for a machine."""

import shlex
import shutil
from collections.abc import Iterable
from pathlib import Path

from lab.base import REPO, run

TWO_VCENTERS = REPO / "agent/tests/cases/two-vcenters/node"


def two_vcenter_host(root: Path) -> Path:
    """A VMware server before its first boot, with its spec and RKE2."""
    shutil.copytree(TWO_VCENTERS, root)
    run(REPO / "tests/standins/rke2/install.sh", root)
    return root


def fresh_copy(original: Path, copy: Path) -> str:
    """A script that resets `copy`, and leaves none of its own writes for the next program's fsync."""
    source, target = shlex.quote(str(original)), shlex.quote(str(copy))
    return f"rm -rf {target}; cp -a {source} {target}; sync --file-system {target}"


def config_maps(numbers: Iterable[int], value: str) -> str:
    template = "---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: map-{}}}, data: {{key: {}}}}}\n"
    return "".join(template.format(number, value) for number in numbers)
