"""cloud-init's NoCloud seed."""

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path

import yaml

from lab.base import run

NETWORK = "192.0.2.0/24"
ADDRESS = "192.0.2.11"
# Static, because QEMU's DHCP names no router on a restricted network.
STATIC = {"addresses": [f"{ADDRESS}/24"], "gateway4": "192.0.2.2"}


def cloud_config(files: Mapping[str, str], **modules: object) -> str:
    """User-data that writes `files` in order, with further modules such as `runcmd`."""
    entries = [{"path": path, "permissions": "0600", "content": text} for path, text in files.items()]
    return "#cloud-config\n" + yaml.safe_dump({"write_files": entries, **modules})


def write_seed(iso: Path, instance: str, hostname: str | None, user_data: str, eth0: Mapping[str, object]) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        named = {"local-hostname": hostname} if hostname else {}
        (folder / "meta-data").write_text(json.dumps({"instance-id": instance, **named}))
        (folder / "user-data").write_text(user_data)
        (folder / "network-config").write_text(json.dumps({"version": 2, "ethernets": {"eth0": eth0}}))
        run("genisoimage", "-quiet", "-output", iso, "-volid", "cidata", "-rock", "-joliet", folder)
