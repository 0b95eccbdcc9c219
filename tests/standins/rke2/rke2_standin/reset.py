"""`rke2 server --cluster-reset`, with or without a snapshot to restore."""

import shutil
import subprocess
import time
from pathlib import Path
from typing import NoReturn

from . import credentials, pods
from .bootstrap import Bootstrap, stored
from .config import Config
from .datastore import Member
from .host import FatalError, RetryError, ShutdownError, retry, write

DONE = (
    "Managed etcd cluster membership has been reset, restart without --cluster-reset flag now. "
    "Backup and delete ${datadir}/server/db on each peer etcd server and rejoin the nodes"
)


def flag_file(config: Config) -> Path:
    return config.data / "server/db/reset-flag"


def restore(config: Config, member: Member, snapshot: Path) -> None:
    if config.is_true("etcd-s3"):
        raise FatalError("Error: failed to download snapshot from S3: the stand-in only uploads")
    if not snapshot.exists():
        raise FatalError(f"Error: start managed database: etcd: snapshot path does not exist: {snapshot}")
    if snapshot.suffix == ".zip":
        doubled = f"{config.data}/server/db/snapshots{snapshot}"
        raise FatalError(f"Error: start managed database: open {doubled}: no such file or directory")
    name = member.name
    member.move_aside("old")
    identity = [f"--name={name}", f"--initial-cluster={name}={member.peer_url}"]
    places = [f"--initial-advertise-peer-urls={member.peer_url}", f"--data-dir={member.folder}"]
    command = [f"{pods.PROGRAMS}/etcdctl", "snapshot", "restore", str(snapshot), *identity, *places]
    done = subprocess.run(command, check=False, capture_output=True, text=True)
    if done.returncode:
        raise FatalError(f"Error: start managed database: {done.stderr.splitlines()[-1].removeprefix('Error: ')}")


def run(config: Config) -> NoReturn:
    bootstrap, member, snapshot = Bootstrap(config), Member(config), config.text("cluster-reset-restore-path")
    pods.remove(config, *pods.NAMES)
    if config.server:
        cause = "remove server from configuration before resetting"
        raise FatalError(f"Error: cannot perform cluster-reset while server URL is set - {cause}")
    if snapshot and not bootstrap.password:
        cause = "does not exist, please pass --token to complete the restoration"
        raise FatalError(f"Error: {bootstrap.folder}/token {cause}")
    member.clear_tombstone()
    if flag_file(config).exists() and not snapshot:
        raise FatalError(
            "Error: Managed etcd cluster membership was previously reset, please remove the cluster-reset flag and "
            "start rke2 normally. If you need to perform another cluster reset, you must first manually delete the "
            f"file at {flag_file(config)}"
        )
    bootstrap.generate()
    credentials.issue(bootstrap)
    if snapshot:
        restore(config, member, Path(snapshot))
    (member.folder / "name").unlink(missing_ok=True)
    write(flag_file(config), "")
    member.start(reset=True)
    etcd = member.client()

    def become_the_only_member() -> None:
        only, *others = etcd.members()
        if others:
            raise RetryError("etcd still has more than one member")
        if only["peerURLs"] != [member.peer_url]:
            etcd.change_member("update", only, peerURLs=[member.peer_url])
        member.test(etcd)

    retry(become_the_only_member, "Failed to test etcd connection: {}")
    for key in etcd.below("rke2/apiaddresses"):
        etcd.put(key, None)
    records = stored(etcd)
    bootstrap.keep_offline(records)
    files = bootstrap.unlock(records)
    shutil.copytree(bootstrap.folder / "tls", bootstrap.folder / f"tls-{time.time():.0f}", dirs_exist_ok=True)
    bootstrap.to_disk(files)
    bootstrap.generate()
    credentials.issue(bootstrap)
    raise ShutdownError(DONE)
