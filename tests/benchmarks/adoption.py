"""`import` of a hand-made server, and `doctor --bundle` once it is adopted, with little on it and with much."""

import shlex
from collections.abc import Iterator
from pathlib import Path

import yaml

from lab.base import binary
from lab.bench import Row, duration, hyperfine
from lab.hand_made import MANIFESTS, HandMade, chart_config
from lab.hosts import config_maps
from lab.nodes import specs
from lab.nodes.node import CONFIG


def server(root: Path, count: int) -> HandMade:
    """It has `count` each of manifests, charts, labels and registry passwords."""
    items = range(count)
    config = {"token": specs.TOKEN, "node-ip": "192.0.2.11", "node-label": [f"key{n}=value" for n in items]}
    logins = {f"r{n}.example.com": {"auth": {"username": "u", "password": f"Pass-{n}"}} for n in items}
    files = {CONFIG: yaml.safe_dump(config), "/etc/rancher/rke2/registries.yaml": yaml.safe_dump({"configs": logins})}
    for n in items:
        files[f"{MANIFESTS}/maps-{n}.yaml"] = config_maps(range(n * 20, n * 20 + 20), "value")
        files[f"{MANIFESTS}/chart-{n}.yaml"] = yaml.safe_dump(chart_config(f"chart-{n}", {"replicas": n}))
    return HandMade(root, files)


def costs(scratch: Path, count: int) -> tuple[float, float]:
    node, output = server(scratch / str(count), count), scratch / "output"
    program, clear = (binary(), "--root", node.root), f"rm -f {shlex.quote(str(output))}"
    importing = hyperfine(*program, "import", "--output", output, runs=10, prepare=clear)
    node.take_over().check_returncode()
    # A folder has no running RKE2, so `doctor` exits 1.
    bundle = ("sh", "-c", '"$@"; test -s "$6"', "-", *program, "doctor", "--bundle", output)
    # It asks the node's example address, which must not leave this machine.
    bundling = hyperfine(*bundle, runs=10, prepare=clear, inside=("unshare", "--net"))
    return importing, bundling


def measure(scratch: Path) -> Iterator[Row]:
    for name, *times in zip(("import", "doctor --bundle"), *(costs(scratch, n) for n in (3, 30, 300)), strict=True):
        small, medium, large = map(duration, times)
        what = f"`{name}`, with 300 each of manifests, charts, labels and passwords"
        yield Row(what, large, f"30 each: {medium}; 3 each: {small}")
