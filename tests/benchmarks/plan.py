"""`plan` of an edit, as each input that can grow does so tenfold."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path

from lab.base import binary, run, write_files
from lab.bench import Row, duration, hyperfine
from lab.hosts import config_maps, two_vcenter_host

DROP_INS = "/etc/rke2-init/conf.d"
MANIFEST = "/etc/rke2-init/many.yaml"
# The files of so many items. The word is in each item, so that an edit changes all of them.
Input = Callable[[range, str], dict[str, str]]


def spec(**keys: object) -> dict[str, str]:
    return {f"{DROP_INS}/many.yaml": json.dumps(keys, indent=1)}


INPUTS: dict[str, tuple[int, Input]] = {
    "objects in one manifest": (
        10_000,
        lambda items, word: spec(manifests={"many": {"file": MANIFEST}}) | {MANIFEST: config_maps(items, word)},
    ),
    "manifests": (1_000, lambda items, word: spec(manifests={f"m-{n}": config_maps([n], word) for n in items})),
    "values of one chart": (
        10_000,
        lambda items, word: spec(charts={"rke2-coredns": {f"key{n}": f"{word}-{n}" for n in items}}),
    ),
    "charts": (1_000, lambda items, word: spec(charts={f"chart-{n}": {"key": word} for n in items})),
    "`files`": (1_000, lambda items, word: spec(files={f"/opt/site/{n}": {"content": word} for n in items})),
    "mirrors": (
        3_000,
        lambda items, word: spec(
            registries={"mirrors": {f"r{n}.example.com": {"endpoint": [f"https://{word}.example.com"]} for n in items}}
        ),
    ),
    "registry passwords": (
        1_000,
        lambda items, word: spec(
            registries={
                "configs": {f"r{n}.example.com": {"auth": {"username": "u", "password": f"{word}-{n}"}} for n in items}
            }
        ),
    ),
    "node labels": (10_000, lambda items, word: spec(rke2={"node-label+": [f"key{n}={word}" for n in items]})),
    "names in `tls-san`": (
        10_000,
        lambda items, word: spec(rke2={"tls-san+": [f"{word}{n}.example.com" for n in items]}),
    ),
    "files in `conf.d`": (
        1_000,
        lambda items, word: {f"{DROP_INS}/{n}.yaml": f"rke2: {{node-label+: [key{n}={word}]}}" for n in items},
    ),
}


def cost(host: Path, files: Input, count: int) -> float:
    write_files(two_vcenter_host(host), files(range(count), "before"))
    run(binary(), "apply", "--root", host)
    write_files(host, files(range(count), "after"))
    assert "replace" in run(binary(), "plan", "--root", host).stdout
    return hyperfine(binary(), "plan", "--root", host, runs=5)


def measure(scratch: Path) -> Iterator[Row]:
    for number, (name, (count, files)) in enumerate(INPUTS.items()):
        small, large = (cost(scratch / f"{number}-{size}", files, size) for size in (count // 10, count))
        yield Row(
            f"`plan` of an edit to {count:,} {name}",
            f"{duration(large)}: {large / small:.1f} times",
            f"{count // 10:,}: {duration(small)}",
            "linear: at most 12 times",
            large / small <= 12,
        )
