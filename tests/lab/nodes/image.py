"""What a template would hold: the product and the stand-in for RKE2, as a layer over Debian."""

import shutil
from pathlib import Path

from lab.base import CACHE, REPO, binary, run

ROOT_UID = 1_000_000
"""Who a node's root is on this machine. tests/setup/nodes.sh has the same number."""
QUICK_RESTART = "[Unit]\nStartLimitIntervalSec=0\n[Service]\nRestartSec=500ms\n"


def build_image(layer: Path) -> list[Path]:
    """Returns the layers, uppermost first."""
    run(REPO / "tests/standins/rke2/install.sh", layer)
    run("/usr/bin/python3", "-m", "compileall", "-q", layer / "usr/local/lib")
    run("install", "-D", binary(), layer / "usr/bin/rke2-init")
    units = layer / "usr/lib/systemd/system"
    run("install", "-D", "-m", "644", "-t", units, REPO / "systemd/rke2-init.service")
    for role in ("server", "agent"):
        shutil.copytree(REPO / "systemd/rke2.service.d", units / f"rke2-{role}.service.d")
        # Five seconds between a failing RKE2's starts would only slow the tests.
        (units / f"rke2-{role}.service.d/lab.conf").write_text(QUICK_RESTART)
    wants = layer / "etc/systemd/system/multi-user.target.wants"
    wants.mkdir(parents=True)
    (wants / "rke2-init.service").symlink_to("/usr/lib/systemd/system/rke2-init.service")
    layer.chmod(0o755)
    run("chown", "-hR", f"{ROOT_UID}:{ROOT_UID}", layer)
    return [layer, CACHE / "nodes"]
