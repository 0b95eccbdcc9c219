"""What every harness needs: places, the binary under test, commands and waiting."""

from __future__ import annotations

import os
import shlex
import socket
import subprocess
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

REPO = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("RKE2_INIT_CACHE", Path.home() / ".cache/rke2-init"))
RUNS_ALL = "RKE2_INIT_ALL" in os.environ


def rounds(quick: int, full: int) -> int:
    """How often to repeat something: `tests/run --all` takes the larger number."""
    return full if RUNS_ALL else quick


def binary() -> Path:
    """The rke2-init under test, which tests/run and tests/bench choose."""
    return Path(os.environ["RKE2_INIT_BIN"])


def run(
    *command: str | Path,
    stdin: str = "",
    check: bool = True,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    timeout: float = 600,
) -> subprocess.CompletedProcess[str]:
    """Captures a command's output. `env` adds to ours. With `check`, a failure raises with what was printed."""
    done = subprocess.run(
        command,
        check=False,
        input=stdin,
        capture_output=True,
        text=True,
        env={**os.environ, **(env or {})},
        cwd=cwd,
        timeout=timeout,
    )
    if check and done.returncode:
        raise RuntimeError(f"{shlex.join(map(str, command))} exited {done.returncode}:\n{done.stdout}{done.stderr}")
    return done


def write_files(root: Path, files: Mapping[str, str]) -> None:
    """Takes `root` for `/`."""
    for name, text in files.items():
        target = root / name.lstrip("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(text)


def wait_for(condition: Callable[[], T | None], what: str, *, timeout: float = 120, interval: float = 0.05) -> T:
    """The first true value that `condition` returns."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(interval)
    return value


def free_port() -> int:
    """A TCP port that is free on loopback."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
