"""Bootstrap data: the CAs, keys and passwords that servers share through the datastore."""

import csv
import io
import json
import os
import time
from pathlib import Path

from . import pki
from .config import Config
from .etcd import Etcd
from .host import FatalError, Json, log, read, remembered, write
from .tokens import BOOTSTRAP_TOKEN, hash_of, parse_token

CAS = ("server-ca", "client-ca", "request-header-ca", "etcd/server-ca", "etcd/peer-ca")
FILES = (
    *(f"tls/{ca}.{suffix}" for ca in CAS for suffix in ("crt", "key")),
    "tls/service.key",
    "cred/passwd",
    "cred/ipsec.psk",
)
CLOCK_SKEW = 3
NEWER = "newer than datastore and could cause a cluster outage. Remove the file(s) from disk and restart to be recreated from datastore."


def failed(cause: object) -> FatalError:
    return FatalError(f"Error: preparing server: failed to bootstrap cluster data: {cause}")


def key_of(password: str) -> str:
    return f"/bootstrap/{hash_of(password)[:12]}"


def stored(etcd: Etcd) -> Json:
    """Each record by its key. There is one, except in a new cluster."""
    return {key: entry.value for key, entry in etcd.below("/bootstrap").items()}


class Bootstrap:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.folder = config.data / "server"
        # RKE2 reads the database file while etcd is down. This copy of the record moves and goes with that file.
        self.offline_copy = self.folder / "db/etcd/bootstrap.json"

    @property
    def password(self) -> str:
        return parse_token(self.config.secret("token") or read(self.folder / "token").strip()).password

    @property
    def cluster(self) -> str:
        return hash_of(self.ca("server-ca")[0])

    def ca(self, name: str) -> pki.Pair:
        return [(self.folder / f"tls/{name}.{suffix}").read_text() for suffix in ("crt", "key")]

    def passwords(self) -> dict[str, str]:
        return {row[1]: row[0] for row in csv.reader(read(self.folder / "cred/passwd").splitlines())}

    def from_disk(self) -> Json:
        paths = {name: self.folder / name for name in FILES}
        return {name: {"Timestamp": path.stat().st_mtime, "Content": path.read_text()} for name, path in paths.items()}

    def to_disk(self, files: Json) -> None:
        for name, file in files.items():
            # Put in place with its time, so that a power cut cannot leave it looking new.
            partial = self.folder / ".bootstrap"
            write(partial, file["Content"])
            os.utime(partial, (time.time(), file["Timestamp"]))
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            partial.rename(self.folder / name)

    def unlock(self, records: Json) -> Json:
        if key_of(self.password) not in records:
            raise failed("bootstrap data already found and encrypted with different token")
        return dict(records[key_of(self.password)])

    def reconcile(self, files: Json) -> None:
        """The datastore's files replace those on disk, unless one on disk differs and is newer."""
        differing = {name: file for name, file in files.items() if read(self.folder / name) != file["Content"]}
        if all(any((self.folder / part).glob("*")) for part in ("cred", "tls", "tls/etcd")):
            newer = [path for name, file in differing.items() if is_newer(path := self.folder / name, file)]
            if newer:
                raise FatalError(f"{', '.join(map(str, newer))} {NEWER}")
        if differing:
            log("warning", "Updating bootstrap data on disk from datastore")
            self.to_disk(differing)

    def generate(self) -> None:
        """Makes what is missing, and writes the config's tokens over the datastore's, as RKE2 does at every start."""
        token, now = parse_token(self.config.secret("token")), self.config.now()
        lacks_ca = not (self.folder / "tls/server-ca.crt").exists()
        if BOOTSTRAP_TOKEN.fullmatch(token.password) or (
            token.ca_hash and lacks_ca and not self.config.is_true("cluster-reset")
        ):
            raise failed("failed to normalize server token; must be in format K10<CA-HASH>::<USERNAME>:<PASSWORD>")
        for name in CAS:
            if not (self.folder / f"tls/{name}.crt").exists():
                certificate, key = pki.new_ca(f"rke2-{name.replace('/', '-')}@{now:.0f}", now)
                write(self.folder / f"tls/{name}.key", key)
                write(self.folder / f"tls/{name}.crt", certificate)
        remembered(self.folder / "tls/service.key", pki.new_key())
        remembered(self.folder / "cred/ipsec.psk", "standin-ipsec-secret")
        self.set_token(token.password or self.passwords().get("server") or os.urandom(16).hex())

    def set_token(self, password: str) -> None:
        agent_token = self.config.secret("agent-token")
        # RKE2 strips the hash only from a token that names the user `node`.
        node = parse_token(agent_token).password if "::node:" in agent_token else agent_token or password
        if self.passwords() != {"node": node, "server": password}:
            rows = [[node, "node", "node", "rke2:agent"], [password, "server", "server", "rke2:server"]]
            csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
            write(self.folder / "cred/passwd", text.getvalue())
        write(self.folder / "token", f"K10{self.cluster}::server:{password}\n")
        if agent_token:
            write(self.folder / "agent-token", f"K10{self.cluster}::node:{node}\n")
        for link in (self.folder / "node-token", self.folder / "agent-token"):
            if not link.exists():
                link.symlink_to(self.folder / "token")

    def keep_offline(self, records: Json) -> None:
        if records and read(self.offline_copy) != json.dumps(records):
            write(self.offline_copy, json.dumps(records))

    def save(self, etcd: Etcd) -> None:
        """Only a new cluster's first start stores anything."""
        if records := stored(etcd):
            self.unlock(records)
        else:
            etcd.put(key_of(self.password), self.from_disk(), if_revision=0)

    def rotate(self, etcd: Etcd, password: str) -> None:
        old = key_of(self.passwords()["server"])
        self.set_token(password)
        etcd.put(old, None)
        etcd.put(key_of(password), self.from_disk())
        if self.config.is_etcd_member:
            self.keep_offline(stored(etcd))


def is_newer(path: Path, file: Json) -> bool:
    return path.exists() and int(path.stat().st_mtime) - int(file["Timestamp"]) >= CLOCK_SKEW
