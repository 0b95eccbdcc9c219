"""etcd snapshots, and the ETCDSnapshotFile records that alone tell whether one was saved."""

import subprocess
import time
import zipfile
from pathlib import Path

from . import pods, s3
from .bootstrap import Bootstrap
from .config import Config
from .host import Json, log, timestamp
from .kube import Kube, new
from .tokens import hash_of

RECORDS = "/apis/k3s.cattle.io/v1/etcdsnapshotfiles"


def folder_of(config: Config) -> Path:
    return Path(config.text("etcd-snapshot-dir") or config.data / "server/db/snapshots")


def write_snapshot(config: Config, path: Path) -> str:
    """Returns the error, if any."""
    if not config.is_real:
        return "the stand-in's light control plane has no snapshots"
    if config.is_switched("snapshot-fails"):
        return "the stand-in was told to fail snapshots"
    tls, plain = config.data / "server/tls/etcd", path.with_name(path.name.removesuffix(".zip"))
    trust = [f"--cacert={tls}/server-ca.crt", f"--cert={tls}/client.crt", f"--key={tls}/client.key"]
    command = [f"{pods.PROGRAMS}/etcdctl", "--endpoints=https://127.0.0.1:2379", "--command-timeout=1m", *trust]
    path.parent.mkdir(parents=True, exist_ok=True)
    done = subprocess.run([*command, "snapshot", "save", str(plain)], check=False, capture_output=True, text=True)
    if done.returncode:
        return done.stderr.splitlines()[-1]
    if plain != path:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(plain, plain.name)
        plain.unlink()
    return ""


def record_of(bootstrap: Bootstrap, path: Path, error: str = "", *, in_s3: bool = False) -> Json:
    config, node = bootstrap.config, bootstrap.config.name
    location = "" if error else f"s3:/{s3.path_of(config, path)}" if in_s3 else f"file://{path}"
    spec: Json = {"snapshotName": path.name, "nodeName": node, "location": location}
    status: Json = {"readyToUse": not error, "size": "0", "creationTime": timestamp()}
    if error:
        status["error"] = {"time": timestamp(), "message": error}
    else:
        status |= {"size": str(path.stat().st_size), "creationTime": timestamp(path.stat().st_mtime)}
    if in_s3:
        spec["s3"] = {"endpoint": config.text("etcd-s3-endpoint"), "bucket": config.text("etcd-s3-bucket")}
    name = f"{'s3' if in_s3 else 'local'}-{path.name.lower()}-{hash_of(node + location)[:6]}"
    record = new("k3s.cattle.io/v1", "ETCDSnapshotFile", name, spec=spec, status=status)
    record["metadata"] |= {
        "labels": {"etcd.rke2.cattle.io/snapshot-storage-node": "s3" if in_s3 else node},
        "annotations": {"etcd.rke2.cattle.io/snapshot-token-hash": hash_of(bootstrap.password)[:12]},
    }
    return record


def handle(bootstrap: Bootstrap, kube: Kube, request: Json) -> Json:
    """A failed save or upload is not an error to the client."""
    config = bootstrap.config
    if request["operation"] == "list":
        items = [record_of(bootstrap, path) for path in sorted(folder_of(config).glob("*"))]
        return {"apiVersion": "v1", "kind": "List", "items": items}
    suffix = ".zip" if request["compress"] else ""
    path = folder_of(config) / f"{request['name'][0]}-{config.name}-{int(time.time())}{suffix}"
    error = write_snapshot(config, path)
    kube.create(RECORDS, record_of(bootstrap, path, error))
    if error:
        log("error", f"Failed to take etcd snapshot: {error}")
    elif config.is_true("etcd-s3"):
        error_of_upload = s3.upload(config, path, hash_of(bootstrap.password)[:12])
        kube.create(RECORDS, record_of(bootstrap, path, error_of_upload, in_s3=True))
    return {"created": [] if error else [path.name]}
