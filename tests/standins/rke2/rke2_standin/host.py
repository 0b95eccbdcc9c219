"""What the stand-in does to its machine: files, the log, the event record, threads, its exit and systemd."""

import json
import os
import socket
import sys
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn, TypeVar

T = TypeVar("T")
Json = dict[str, Any]

EVENTS = Path("/var/log/rke2-standin.jsonl")
SWITCHES = Path("/etc/rke2-standin")


class FatalError(Exception):
    """Ends the process with `level=fatal` and exit code 1."""


class ShutdownError(Exception):
    """Ends the process as RKE2's shutdown requests do: with `level=error` and exit code 0."""


class RetryError(Exception):
    """Something that may work later. `status` is the HTTP status, if there was an answer."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


def write(path: Path, text: str, mode: int = 0o600) -> None:
    """Atomic and durable, so that a power cut in a test only ever tests the product."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    partial.rename(path)


def read(path: Path) -> str:
    """Empty if there is no such file."""
    try:
        return path.read_text()
    except FileNotFoundError:
        return ""


def remembered(path: Path, fresh: str) -> str:
    if not path.exists():
        write(path, fresh + "\n")
    return path.read_text().strip()


def timestamp(seconds: float | None = None) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def log(level: str, message: str) -> None:
    sys.stderr.write(f'time="{timestamp()}" level={level} msg={json.dumps(message)}\n')


def record(event: str, **fields: object) -> None:
    with EVENTS.open("ab", buffering=0) as file:
        file.write(json.dumps({"event": event, "time": time.monotonic(), **fields}).encode() + b"\n")


def retry(action: Callable[[], T], complaint: str = "", *, level: str = "info", longest_pause: float = 0.5) -> T:
    """Tries for ever. `complaint` is logged, with the error in place of `{}`, when it is new and every 5 s."""
    pause, logged, logged_at = 0.03, "", 0.0
    while True:
        try:
            return action()
        except RetryError as error:
            if complaint and (str(error) != logged or time.monotonic() - logged_at > 5):
                logged, logged_at = str(error), time.monotonic()
                log(level, complaint.format(error))
        time.sleep(pause)
        pause = min(pause * 1.5, longest_pause)


def exit_on_error(action: Callable[[], object]) -> None:
    """An error in any thread ends the whole process."""
    try:
        action()
    except ShutdownError as error:
        log("error", f"Shutdown request received: {json.dumps(str(error))}")
        record("shutdown", message=str(error))
        os._exit(0)
    except (FatalError, RetryError) as error:
        log("fatal", str(error))
        record("fatal", message=str(error))
        os._exit(1)
    except Exception:  # noqa: BLE001
        traceback.print_exc()
        os._exit(2)


def background(action: Callable[[], object]) -> None:
    threading.Thread(target=exit_on_error, args=(action,), daemon=True).start()


def rest(seconds: float) -> None:
    """The pause between two looks for work."""
    time.sleep(max(seconds, float(read(SWITCHES / "shortest-rest") or 0)))


def repeat(action: Callable[[], object], seconds: float) -> None:
    """Runs a controller's pass in the background, again and again."""

    def loop() -> NoReturn:
        while True:
            retry(action, longest_pause=seconds)
            rest(seconds)

    background(loop)


def notify_ready() -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.sendto(b"READY=1", address.replace("@", "\0", 1))
