"""`rke2 server`: founds, joins or resumes, by the same evidence as RKE2."""

import json
import os
import shutil
import time

from . import agent, pki, web
from .client import BOOTSTRAP_TOKEN, Client, RequestError, Token, connect, parse_token
from .cluster import Cluster, critical_settings
from .config import Config
from .host import FatalError, log, record, remembered, write
from .supervisor import Supervisor

BUNDLED_CHARTS = ("rke2-canal", "rke2-coredns", "rke2-metrics-server", "rancher-vsphere-cpi", "rancher-vsphere-csi")


def stage_manifests(config: Config) -> None:
    """Overwrites the bundled charts, and deletes the files of whatever is disabled."""
    folder = config.data / "server/manifests"
    disabled = config.split("disable")
    if config.text("cloud-provider-name") != "rancher-vsphere":
        disabled += ["rancher-vsphere-cpi", "rancher-vsphere-csi"]
    for chart in BUNDLED_CHARTS:
        head = {"apiVersion": "helm.cattle.io/v1", "kind": "HelmChart"}
        write(folder / f"{chart}.yaml", json.dumps({**head, "metadata": {"name": chart, "namespace": "kube-system"}}))
    for name in disabled:
        (folder / f"{name}.yaml").unlink(missing_ok=True)


def create_secrets(config: Config, cluster: Cluster, token: Token) -> None:
    if token.ca_hash or BOOTSTRAP_TOKEN.fullmatch(token.password):
        raise FatalError("failed to normalize server token; must be in format K10<CA-HASH>::<USERNAME>:<PASSWORD>")
    now = config.now()
    cluster.store(
        {
            "server-ca": pki.issue(f"rke2-server-ca@{now:.0f}", now),
            "client-ca": pki.issue(f"rke2-client-ca@{now:.0f}", now),
            "token": token.password or os.urandom(16).hex(),
            "agent-token": parse_token(config.secret("agent-token")).password or None,
        }
    )


def fetch_secrets(config: Config, cluster: Cluster, token: Token) -> Client:
    if not token.password:
        raise FatalError("token is required to join a cluster")
    peer = connect(config.server, "server", token)
    try:
        theirs = json.loads(Client(peer.url, peer.ca, "node", node_password(config, token)).call("/v1-rke2/config"))
    except RequestError:
        log("warning", "Skipping cluster configuration validation")
    else:
        if any(theirs[key] != value for key, value in critical_settings(config).items()):
            raise FatalError("critical configuration value mismatch between servers")
    cluster.store(json.loads(peer.call("/v1-rke2/server-bootstrap")))
    return peer


def node_password(config: Config, token: Token) -> str:
    return parse_token(config.secret("agent-token")).password or token.password


def write_credentials(config: Config, cluster: Cluster) -> None:
    folder = config.data / "server"
    write(folder / "tls/server-ca.crt", cluster.ca)
    write(folder / "token", f"K10{cluster.hash}::server:{cluster.records['token']}\n")
    if password := cluster.records.get("agent-token"):
        write(folder / "agent-token", f"K10{cluster.hash}::node:{password}\n")
    for link in (folder / "node-token", folder / "agent-token"):
        if not link.exists():
            link.symlink_to(folder / "token")
    names = ["localhost", "127.0.0.1", "::1", "kubernetes", config.name, *config.addresses, *config.split("tls-san")]
    certificate, key = pki.issue("rke2", config.now(), cluster.records["server-ca"], names)
    write(folder / "tls/supervisor.crt", certificate + cluster.ca)
    write(folder / "tls/supervisor.key", key)


def run(config: Config) -> None:
    etcd = config.data / "server/db/etcd"
    if (etcd / "tombstone").exists():
        log("info", "tombstone file has been detected, removing data dir to rejoin the cluster")
        shutil.move(etcd, etcd.with_name(f"etcd-old-{time.time_ns()}"))
    stage_manifests(config)
    token = parse_token(config.secret("token"))
    cluster = Cluster(config)
    peer = None
    if (etcd / "member/wal").is_dir():
        outcome = "resumed"
        if token.password not in ("", cluster.records["token"]):
            raise FatalError("bootstrap data already found and encrypted with different token")
    elif config.server:
        outcome, peer = "joined", fetch_secrets(config, cluster, token)
    else:
        outcome = "founded"
        cluster.records = {}
        create_secrets(config, cluster, token)

    key = f"member/{config.name}"
    name = remembered(etcd / "name", f"{config.name}-{os.urandom(4).hex()}")
    member = {"name": name, "address": config.addresses[0]}
    write_credentials(config, cluster)
    supervisor = Supervisor(cluster)
    web.serve(config, 9345, supervisor, config.data / "server/tls/supervisor", cluster.records["client-ca"][0])
    if peer:
        if cluster.records.get(key, member)["name"] != name:
            raise FatalError("etcd cluster join failed: duplicate node name found, please use a unique name")
        cluster.store(json.loads(peer.call("/standin/records", body=json.dumps({key: member}))))
    elif outcome == "founded":
        cluster.store({key: member})
    config.pause_while("starting")
    (etcd / "member/wal").mkdir(parents=True, exist_ok=True)
    record(outcome, cluster=cluster.hash)
    supervisor.started = True
    while cluster.records.get(key, member) != member:
        log("info", "Failed to test data store connection: this server is a not a member of the etcd cluster")
        time.sleep(5)

    config.pause_while("never-ready")
    supervisor.ready = True
    agent.run(
        config, "https://127.0.0.1:9345", Token("", cluster.records.get("agent-token") or cluster.records["token"])
    )
    while key in cluster.records:
        time.sleep(0.5)
    write(etcd / "tombstone", "")
    raise FatalError("this node has been removed from the cluster, please restart rke2 to rejoin the cluster")


def change_cluster(config: Config, changes: dict[str, object]) -> None:
    server = connect(
        "https://127.0.0.1:9345", "server", parse_token((config.data / "server/token").read_text().strip())
    )
    server.call("/standin/records", body=json.dumps(changes))


def rotate_token(config: Config, password: str) -> None:
    change_cluster(config, {"token": password})
    write_credentials(config, Cluster(config))
