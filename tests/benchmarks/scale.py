"""The first `apply` of a large spec, beside that of a spec a tenth of its size."""

from collections.abc import Iterator
from pathlib import Path

import yaml

from lab.base import binary, run, write_files
from lab.bench import Row, duration, hyperfine, megabytes
from lab.hosts import fresh_copy, two_vcenter_host
from lab.nodes.node import SPEC


def manifest(number: int) -> str:
    """50 kB of small YAML nodes, as in an operator's definitions; one long string would be far cheaper to read."""
    fields = {
        f"field{index}": {
            "type": "string",
            "maxLength": index,
            "description": f"What part {index} of the widget holds.",
        }
        for index in range(360)
    }
    schema = {"openAPIV3Schema": {"type": "object", "properties": fields}}
    return yaml.safe_dump(
        {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": f"widgets.group{number}.example.com"},
            "spec": {"versions": [{"name": "v1", "schema": schema}]},
        }
    )


def cost(scratch: Path, vcenters: int, manifests: int) -> tuple[int, float, int]:
    """Bytes of input, seconds, and peak bytes resident."""
    host, root = two_vcenter_host(scratch / "host"), scratch / "root"
    spec = yaml.safe_load((host / SPEC[1:]).read_text())
    first = spec["vsphere"]["vcenters"][0]
    spec["vsphere"]["vcenters"] = [{**first, "host": f"vc{number}.example.com"} for number in range(vcenters)]
    files = {f"/etc/rke2-init/manifests/widget-{number}.yaml": manifest(number) for number in range(manifests)}
    spec["manifests"] = {Path(path).stem: {"file": path} for path in files}
    files[SPEC] = yaml.safe_dump(spec)
    write_files(host, files)
    prepare, apply = fresh_copy(host, root), (binary(), "apply", "--root", root)
    seconds = hyperfine(*apply, runs=10, prepare=prepare)
    run("sh", "-ec", prepare)
    kibibytes = run("/usr/bin/time", "--format=%M", *apply).stderr.split()[-1]
    assert len(list(root.rglob("rke2-init-manifest-*"))) == manifests
    return sum(map(len, files.values())), seconds, int(kibibytes) * 1024


def measure(scratch: Path) -> Iterator[Row]:
    small_input, small_time, small_memory = cost(scratch / "small", vcenters=2, manifests=20)
    size, time, memory = cost(scratch / "large", vcenters=5, manifests=200)
    growth = size / small_input
    for what, large, small, show in (("time", time, small_time, duration), ("memory", memory, small_memory, megabytes)):
        yield Row(
            f"First `apply` of 5 vCenters and 200 manifests ({megabytes(size)}): {what}",
            f"{show(large)}: {large / small:.1f} times",
            f"2 and 20 ({megabytes(small_input)}): {show(small)}",
            f"at most {growth:.1f} times",
            large / small <= growth,
        )
