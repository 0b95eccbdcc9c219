"""Runs benchmarks and prints their rows as one Markdown table.

A benchmark is a module of tests/benchmarks with `def measure(scratch: Path) -> Iterator[Row]`.
"""

from __future__ import annotations

import argparse
import contextlib
import importlib
import json
import math
import shlex
import statistics
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from lab.base import REPO, run


@dataclass(frozen=True)
class Row:
    measure: str
    ours: str
    beside: str = ""
    target: str = ""
    met: bool | None = None

    def __str__(self) -> str:
        verdict = {True: "yes", False: "**no**", None: ""}[self.met]
        return f"| {self.measure} | {self.ours} | {self.beside} | {self.target} | {verdict} |"


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if abs(seconds) < 0.9995 else f"{seconds:.3g} s"


def megabytes(size: float) -> str:
    return f"{size / 1e6:.1f} MB"


def percentile(samples: Sequence[float], rank: int) -> float:
    """By nearest rank, so the result is one of the samples."""
    return sorted(samples)[math.ceil(len(samples) * rank / 100) - 1]


def seconds_of(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


@contextlib.contextmanager
def processor_time(**groups: Sequence[Path]) -> Iterator[dict[str, float]]:
    """Afterwards, the result has the seconds that each list of cgroups used meanwhile."""

    def used(cgroups: Sequence[Path]) -> float:
        return sum(int((cgroup / "cpu.stat").read_text().split()[1]) for cgroup in cgroups) / 1e6

    before, result = {name: used(cgroups) for name, cgroups in groups.items()}, dict[str, float]()
    yield result
    result.update({name: used(cgroups) - before[name] for name, cgroups in groups.items()})


def shares(seconds: dict[str, float]) -> str:
    return "processor time: " + ", ".join(f"{name} {duration(used)}" for name, used in seconds.items())


def median_seconds(action: Callable[[], object], runs: int) -> float:
    return statistics.median(seconds_of(action) for _ in range(runs))


def hyperfine(*command: str | Path, runs: int = 200, prepare: str = "true", inside: Sequence[str] = ()) -> float:
    """The median time of a command too short to time from Python. The script `prepare` runs before each, untimed."""
    options = ["--shell=none", "--style=none", "--warmup=2", f"--runs={runs}", "--export-json=/dev/stdout"]
    options.append(f"--prepare=sh -ec {shlex.quote(prepare)}")
    # Through `cat`, because a node's root may not open a pipe that is ours.
    report = run(
        *inside, "bash", "-o", "pipefail", "-c", 'hyperfine "$@" | cat', "-", *options, shlex.join(map(str, command))
    )
    return float(json.loads(report.stdout)["results"][0]["median"])


def main() -> int:
    known = sorted(path.stem for path in (REPO / "tests/benchmarks").glob("*.py"))
    parser = argparse.ArgumentParser(prog="tests/bench")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: all of {', '.join(known)}")
    names = parser.parse_args().names or known
    if unknown := set(names) - set(known):
        parser.error(f"no benchmark {', '.join(unknown)}; there are {', '.join(known)}")

    print("| Measure | rke2-init | Beside | Target | Met |\n|---|---|---|---|---|", flush=True)
    failed = False
    for name in names:
        with tempfile.TemporaryDirectory(prefix=f"bench-{name}-") as scratch:
            try:
                for row in importlib.import_module(f"benchmarks.{name}").measure(Path(scratch)):
                    print(row, flush=True)
            except Exception:  # noqa: BLE001 The other benchmarks are still worth their minutes.
                traceback.print_exc()
                failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
