"""RKE2's configuration, as RKE2 reads it: YAML 1.1, with every value printed back to text."""

import os
import socket
import subprocess
import time
from functools import cached_property
from pathlib import Path

import yaml

from .host import FatalError

FILE = Path("/etc/rancher/rke2/config.yaml")
SWITCHES = Path("/etc/rke2-standin")


def as_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value).strip()


def read_flags() -> dict[str, list[str]]:
    drop_ins = sorted(FILE.with_suffix(".yaml.d").glob("*"))
    flags = {
        key: [os.environ[variable]]
        for key, variable in (("server", "RKE2_URL"), ("token", "RKE2_TOKEN"))
        if variable in os.environ
    }
    for path in [FILE, *drop_ins]:
        if not (path.is_file() and path.name.lower().endswith((".yaml", ".yml"))):
            continue
        try:
            document = yaml.safe_load(path.read_bytes()) or {}
        except yaml.YAMLError:
            raise FatalError(f"yaml: cannot parse {path}") from None
        if not isinstance(document, dict):
            raise FatalError(f"yaml: unmarshal errors in {path}")
        for key, value in document.items():
            items = [as_text(item) for item in (value if isinstance(value, list) else [value])]
            name = str(key).removesuffix("+")
            flags[name] = items if name == key else flags.get(name, []) + items
    return flags


class Config:
    def __init__(self) -> None:
        self.flags = read_flags()
        self.data = Path(self.text("data-dir") or "/var/lib/rancher/rke2")
        self.name = (self.text("node-name") or socket.gethostname()).lower()
        self.server = self.text("server")

    def items(self, key: str) -> list[str]:
        return self.flags.get(key, [])

    def text(self, key: str) -> str:
        return (self.items(key) or [""])[-1]

    def is_true(self, key: str) -> bool:
        return self.text(key) == "true"

    def split(self, key: str, default: str = "") -> list[str]:
        return [part for item in self.items(key) or [default] for part in item.split(",") if part]

    def pairs(self, key: str) -> dict[str, str]:
        return {name: value for name, _, value in (item.removeprefix("--").partition("=") for item in self.items(key))}

    def secret(self, key: str) -> str:
        file = self.text(f"{key}-file")
        return Path(file).read_text().strip() if file else self.text(key)

    @cached_property
    def addresses(self) -> list[str]:
        if given := self.split("node-ip"):
            return given
        route = subprocess.check_output(["ip", "route", "show", "default"], text=True).split()
        if "dev" not in route:
            raise FatalError('no default routes found in "/proc/net/route" or "/proc/net/ipv6_route"')
        link = subprocess.check_output(["ip", "-4", "-brief", "address", "show", route[route.index("dev") + 1]])
        return [link.split()[2].decode().partition("/")[0]]

    def switch(self, name: str) -> str | None:
        """A test's order to misbehave: its value, or None if it was not given."""
        try:
            return (SWITCHES / name).read_text().strip()
        except FileNotFoundError:
            return self.pairs("kubelet-arg").get(f"standin-{name}")

    def is_switched(self, name: str) -> bool:
        return self.switch(name) is not None

    def pause_while(self, switch: str) -> None:
        while self.is_switched(switch):
            time.sleep(0.1)

    def now(self) -> float:
        return time.time() + float(self.switch("clock-offset") or 0)
