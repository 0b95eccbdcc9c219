"""govmomi's vCenter simulator on loopback, with a chosen inventory, certificate and faults.

with Simulator(tmp_path, Setup(certificate(tmp_path, "vc"), vms=[Vm("cp-1", uuid)])) as vcenter:
    ...  # https://127.0.0.1:{vcenter.port}
    assert vcenter.open_sessions() == 0
"""

from __future__ import annotations

import hashlib
import json
import ssl
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Literal, Self

from lab.base import CACHE, run

BINARY = CACHE / "vcsim/vcsim"


@dataclass(frozen=True)
class Certificate:
    pem: Path
    key: Path

    def thumbprint(self, algorithm: str = "sha256") -> str:
        return hashlib.new(algorithm, ssl.PEM_cert_to_DER_cert(self.pem.read_text())).digest().hex(":").upper()


def certificate(
    folder: Path,
    name: str,
    *,
    issuer: Certificate | None = None,
    names: str = "IP:127.0.0.1,DNS:localhost",
    days: int = 2,
) -> Certificate:
    """Without an issuer it is self-signed and can issue others. With `days=-1` it has expired."""
    made = Certificate(folder / f"{name}.pem", folder / f"{name}.key")
    extensions = folder / f"{name}.ext"
    extensions.write_text(f"subjectAltName={names}\nbasicConstraints=CA:{'FALSE' if issuer else 'TRUE'}\n")
    new_key: list[str | Path] = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", made.key]
    request = run("openssl", "req", *new_key, "-subj", f"/CN={name}").stdout
    signer: list[str | Path] = ["-CA", issuer.pem, "-CAkey", issuer.key] if issuer else ["-key", made.key]
    run("openssl", "x509", "-req", *signer, "-days", str(days), "-extfile", extensions, "-out", made.pem, stdin=request)
    return made


@dataclass(frozen=True)
class Nic:
    addresses: Sequence[str]
    device: int = 4000
    """-1 for a link that is not a virtual NIC, such as a CNI's."""


@dataclass(frozen=True)
class Vm:
    name: str
    uuid: str
    host_name: str = ""
    nics: Sequence[Nic] = ()
    version: str = "vmx-19"
    extra_config: Mapping[str, str] = field(default_factory=lambda: {"disk.EnableUUID": "TRUE"})
    datacenter: int = 0
    tools_late: int = 0
    """How many searches find it before VMware Tools has reported its host name."""


@dataclass(frozen=True)
class Tag:
    on: str
    """In the first datacenter: datacenter, cluster, host, pool, folder, or a VM's name."""
    category: str
    name: str


@dataclass(frozen=True)
class Fault:
    call: str
    """A SOAP method, or a REST call such as `POST session`."""
    how: Literal["silent", "slow", "huge", "reply"]
    status: int = 200
    body: str = ""


@dataclass(frozen=True)
class Setup:
    tls: Certificate
    username: str = "k8s@vsphere.local"
    password: str = "example-password"
    datacenters: Sequence[str] = ("DC",)
    """Inventory paths, such as `DC` or `europe/DC`."""
    datastore: Path | None = None
    """A folder, which the first datacenter's host mounts. Its path is the datastore's URL."""
    vms: Sequence[Vm] = ()
    categories: Sequence[str] = ()
    tags: Sequence[Tag] = ()
    api_version: str = "8.0.3.0"
    api_type: str = "VirtualCenter"
    page_size: int = 0
    faults: Sequence[Fault] = ()
    port: int = 0


class Simulator:
    def __init__(self, folder: Path, setup: Setup, program: Path = BINARY) -> None:
        self.setup, self._program = setup, program
        self._log = Path(tempfile.mkdtemp(prefix="vcsim-", dir=folder)) / "calls"

    def __enter__(self) -> Self:
        pipe, env = subprocess.PIPE, {"TMPDIR": str(self._log.parent)}
        self._process = subprocess.Popen([self._program], stdin=pipe, stdout=pipe, text=True, env=env)
        paths = {"certificate": self.setup.tls.pem, "key": self.setup.tls.key, "call_log": self._log}
        self.port = int(self._tell(asdict(self.setup) | paths))
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.communicate()

    def change_password(self, password: str) -> None:
        """Open sessions go on, as in a vCenter."""
        self._tell({"password": password})
        self.setup = replace(self.setup, password=password)

    def report_host_name(self, vm: str, host_name: str) -> None:
        self._tell({"vm": vm, "host_name": host_name})

    def _tell(self, message: Mapping[str, object]) -> str:
        assert self._process.stdin and self._process.stdout
        print(json.dumps(message, default=str), file=self._process.stdin, flush=True)
        return str(self._process.stdout.readline())

    def calls(self) -> list[str]:
        """Every request so far as its status and name, such as `200 Login` or `fault Logout`."""
        return self._log.read_text().splitlines()

    def login_attempts(self) -> int:
        return sum(call.endswith((" Login", " POST session")) for call in self.calls())

    def bad_logins(self) -> int:
        return sum(call in ("500 Login", "401 POST session") for call in self.calls())

    def open_sessions(self) -> int:
        change = {"200 Login": 1, "200 POST session": 1, "200 Logout": -1, "200 DELETE session": -1}
        return sum(change.get(call, 0) for call in self.calls())
