"""The part that every node runs: registers with a supervisor, then plays the kubelet."""

import json
import os
import time
from pathlib import Path

from . import node, web
from .client import Client, RequestError, Token, connect, hash_of
from .config import Config
from .host import log, notify_ready, record, remembered, write

PASSWORD = Path("/etc/rancher/node/password")
KEY_HEADER = "-----BEGIN EC PRIVATE KEY-----"


def register(config: Config, supervisor: Client) -> None:
    """Fetches the kubelet's certificates."""
    supervisor.call("/v1-rke2/readyz")
    folder = config.data / "agent"
    write(folder / "server-ca.crt", supervisor.ca)
    headers = {
        "rke2-Node-Name": config.name,
        "rke2-Node-Password": remembered(PASSWORD, os.urandom(16).hex()),
        "rke2-Node-IP": ",".join(config.addresses),
    }
    for name in ("serving-kubelet", "client-kubelet"):
        try:
            certificate, _, key = supervisor.call(f"/v1-rke2/{name}.crt", headers).partition(KEY_HEADER)
        except RequestError as error:
            if error.status != 403:
                raise
            raise RequestError(
                f"Node password rejected, duplicate hostname or contents of '{PASSWORD}' may not match server "
                "node-passwd entry, try enabling a unique node name with the --with-node-id flag"
            ) from None
        write(folder / f"{name}.key", KEY_HEADER + key)
        write(folder / f"{name}.crt", certificate)
    write(folder / "client-ca.crt", supervisor.call("/v1-rke2/client-ca.crt"))


def kubeconfig(folder: Path) -> str:
    cluster = {"server": "https://127.0.0.1:6443", "certificate-authority": f"{folder}/server-ca.crt"}
    user = {"client-certificate": f"{folder}/client-kubelet.crt", "client-key": f"{folder}/client-kubelet.key"}
    return json.dumps(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "local", "cluster": cluster}],
            "users": [{"name": "user", "user": user}],
            "contexts": [{"name": "Default", "context": {"cluster": "local", "namespace": "default", "user": "user"}}],
            "current-context": "Default",
        }
    )


def run(config: Config, url: str, token: Token) -> None:
    """Returns once the node is ready. Like RKE2, it retries for ever inside the process."""
    config.pause_while("never-ready")
    while True:
        try:
            supervisor = connect(url, "node", token)
            register(config, supervisor)
            break
        except RequestError as error:
            log("info", f"Waiting to retrieve agent configuration; server is not ready: {error}")
            time.sleep(2)
    folder = config.data / "agent"
    write(folder / "kubelet.kubeconfig", kubeconfig(folder))
    client_ca = (folder / "client-ca.crt").read_text()
    web.serve(config, 6443, lambda request: node.answer(config, request), folder / "serving-kubelet", client_ca)
    notify_ready()
    record("ready", cluster=hash_of(supervisor.ca), name=config.name)
