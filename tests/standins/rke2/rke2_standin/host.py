"""What the stand-in does to its machine: files, the log, the event record and systemd."""

import json
import os
import socket
import sys
import time
from pathlib import Path

EVENTS = Path("/var/log/rke2-standin.jsonl")


class FatalError(Exception):
    """Ends the process, as RKE2's fatal log lines do."""


def write(path: Path, text: str) -> None:
    """Atomic and durable, so that a power cut in a test only ever tests the product."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    partial.rename(path)


def remembered(path: Path, fresh: str) -> str:
    if not path.exists():
        write(path, fresh + "\n")
    return path.read_text().strip()


def log(level: str, message: str) -> None:
    stamp = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    sys.stderr.write(f'time="{stamp}" level={level} msg={json.dumps(message)}\n')


def record(event: str, **fields: object) -> None:
    with EVENTS.open("ab", buffering=0) as file:
        file.write(json.dumps({"event": event, "time": time.monotonic(), **fields}).encode() + b"\n")


def notify_ready() -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.sendto(b"READY=1", address.replace("@", "\0", 1))
