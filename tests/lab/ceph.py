"""A real Ceph cluster on loopback, without authentication and with its OSDs in memory."""

from __future__ import annotations

import json
import subprocess
import threading
import uuid
from pathlib import Path
from typing import Any, Self

from lab.base import free_port, run, wait_for

POOL = "data"

# Ceph's timers are shortened so that elections and statistics take seconds.
CONFIG = """\
[global]
fsid = {fsid}
mon host = {monitors}
public addr = 127.0.0.1
cluster addr = 127.0.0.1
ms bind msgr1 = false
auth cluster required = none
auth service required = none
auth client required = none
auth allow insecure global id reclaim = false
run dir = {folder}
crash dir = {folder}
admin socket =
log file = {folder}/$name.log
mon cluster log file = {folder}/cluster.log
mon data = {folder}/$name
mgr data = {folder}/$name
osd data = {folder}/$name
mon data avail warn = 1
mon data avail crit = 1
mon clock drift allowed = 30
mon lease = 2
mon election timeout = 1
mon client hunt interval = 0.5
paxos propose interval = 0.02
paxos min wait = 0.005
mgr initial modules = iostat
mgr tick period = 1
mgr stats period = 1
osd heartbeat interval = 1
osd mon report interval = 1
osd objectstore = memstore
memstore device bytes = 268435456
osd crush update on start = false
osd class update on start = false
osd pool default pg autoscale mode = off
osd max backfills = 16
osd recovery sleep hdd = 0
osd delete sleep hdd = 0
"""


class Ceph:
    """Daemons are named as Ceph names them: `mon.a`, `mgr.a`, `osd.0`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder / "ceph"
        self.config = self.folder / "ceph.conf"
        self.fsid = str(uuid.uuid4())
        self._monitors: dict[str, str] = {}
        self._daemons: dict[str, subprocess.Popen[bytes]] = {}
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        self.folder.mkdir(parents=True)
        return self

    def __exit__(self, *_: object) -> None:
        for name in list(self._daemons):
            self.stop(name)

    def ask(self, *arguments: str) -> Any:
        output = run("ceph", "--conf", self.config, "--format", "json", *arguments, timeout=120).stdout
        return json.loads(output) if output.strip() else None

    def rados(self, *arguments: str | Path) -> str:
        return run("rados", "--conf", self.config, "--pool", POOL, *arguments).stdout

    def start(self, name: str) -> None:
        kind, _, identity = name.partition(".")
        (self.folder / name).mkdir(exist_ok=True)
        with self._lock, (self.folder / f"{name}.out").open("ab") as log:
            if name not in self._daemons:
                command = [f"ceph-{kind}", "--conf", str(self.config), "--id", identity, "--foreground"]
                self._daemons[name] = subprocess.Popen(command, stdout=log, stderr=log)

    def stop(self, name: str) -> None:
        with self._lock:
            if daemon := self._daemons.pop(name, None):
                # Only a clean stop would let an OSD keep its memory, so a test cannot get lost data back.
                daemon.kill()
                daemon.wait()

    def prepare_monitors(self, *identities: str) -> None:
        """The first call creates the cluster. Later monitors join it when they start."""
        self._monitors |= {identity: f"[v2:127.0.0.1:{free_port()}]" for identity in identities}
        self._write_config()
        monmap = self.folder / "monmap"
        if monmap.exists():
            self.ask("mon", "getmap", "--out-file", str(monmap))
        else:
            members = [word for member in self._monitors.items() for word in ("--addv", *member)]
            run("monmaptool", "--create", "--fsid", self.fsid, "--enable-all-features", *members, monmap)
        for identity in identities:
            run("ceph-mon", "--conf", self.config, "--id", identity, "--mkfs", "--monmap", monmap)

    def remove_monitor(self, identity: str) -> None:
        self.ask("mon", "remove", identity)
        del self._monitors[identity]
        self._write_config()

    def prepare_osd(self, host: str) -> int:
        osd_uuid = str(uuid.uuid4())
        osd = int(self.ask("osd", "new", osd_uuid)["osdid"])
        data = self.folder / f"osd.{osd}"
        if data.exists():  # Ceph hands out the numbers of purged OSDs again.
            data.rename(self.folder / f"purged-{osd_uuid}")
        data.mkdir()
        run("ceph-osd", "--conf", self.config, "--id", str(osd), "--mkfs", "--osd-uuid", osd_uuid)
        self.ask("osd", "crush", "add", f"osd.{osd}", "1", "root=default", f"host={host}")
        return osd

    def wait_healthy(self, osds: int) -> None:
        def is_healthy() -> bool:
            status = self.ask("status")
            states = {group["state_name"] for group in status["pgmap"]["pgs_by_state"]}
            is_whole = status["osdmap"]["num_up_osds"] == osds and states == {"active+clean"}
            if not is_whole or status["health"]["status"] != "HEALTH_OK":
                return False
            # Just after an OSD has come up, the placement groups still read as clean.
            return all(osd["pgs"] for osd in self.ask("osd", "df")["nodes"])

        wait_for(is_healthy, "a healthy Ceph", timeout=300, interval=0.3)

    def _write_config(self) -> None:
        text = CONFIG.format(fsid=self.fsid, folder=self.folder, monitors=",".join(self._monitors.values()))
        text += "".join(
            f"[mon.{identity}]\npublic addr = {address[1:-1]}\n" for identity, address in self._monitors.items()
        )
        draft = self.config.with_suffix(".new")
        draft.write_text(text)
        draft.rename(self.config)
