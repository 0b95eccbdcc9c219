"""A real Kubernetes control plane on loopback: etcd, kube-apiserver and, when asked, the controller manager.

with Cluster(tmp_path) as cluster:
    cluster.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "cp-1"}})
    cluster.get("/api/v1/nodes/cp-1")
    cluster.kubectl("get", "nodes")
"""

from __future__ import annotations

import http.client
import json
import secrets
import ssl
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from lab.base import CACHE, free_port, run, wait_for

Json = dict[str, Any]

BIN = CACHE / "kube/bin"


class ApiError(Exception):
    def __init__(self, status: int, body: str) -> None:
        super().__init__(f"{status}: {body}")
        self.status = status


def tool(name: str, *arguments: str | Path, stdin: str = "") -> str:
    """The output of kubectl or helm; a failure raises with what it printed."""
    return run(BIN / name, *arguments, stdin=stdin).stdout


def collection(api_version: str, kind: str, namespace: str | None = None) -> str:
    """The URL path of a kind's objects."""
    group = "api" if api_version == "v1" else "apis"
    scope = f"/namespaces/{namespace}" if namespace else ""
    plural = kind.lower() + ("es" if kind.endswith("s") else "s")
    return f"/{group}/{api_version}{scope}/{plural}"


def path_of(item: Json) -> str:
    metadata = item["metadata"]
    return f"{collection(item['apiVersion'], item['kind'], metadata.get('namespace'))}/{metadata['name']}"


class Cluster:
    """`users` maps further user names to their groups; `flags` are added to kube-apiserver's."""

    def __init__(
        self, folder: Path, *, users: Mapping[str, Sequence[str]] | None = None, flags: Sequence[str] = ()
    ) -> None:
        self.folder = folder / "kube"
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.ca = self.folder / "certs/apiserver.crt"
        self.kubeconfig = self.folder / "admin.kubeconfig"
        self._groups = {"admin": ["system:masters"], **(users or {})}
        self._tokens = {user: secrets.token_hex(16) for user in self._groups}
        self._flags = flags
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._thread = threading.local()

    def __enter__(self) -> Self:
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for process in reversed(self._processes.values()):
            process.kill()
            process.wait()

    def start_controller_manager(self, *controllers: str) -> None:
        """Starts the named controllers, or all the default ones."""
        self._spawn(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            f"--controllers={','.join(controllers) or '*'}",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=500",
            "--kube-api-burst=500",
            # No kubelet sends heartbeats here, so a Node's conditions stay as the test set them.
            "--node-monitor-grace-period=24h",
        )

    def start_scheduler(self) -> None:
        self._spawn("kube-scheduler", f"--kubeconfig={self.kubeconfig}", "--leader-elect=false", "--secure-port=0")

    def write_kubeconfig(self, path: Path, user: str = "admin", port: int | None = None) -> Path:
        """`port` is that of a relay to the API server."""
        server = f"https://127.0.0.1:{port}" if port else self.url
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "lab", "cluster": {"server": server, "certificate-authority": str(self.ca)}}],
            "users": [{"name": user, "user": {"token": self._tokens[user]}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": user}}],
            "current-context": "lab",
        }
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(config))
        return path

    def kubectl(self, *arguments: str | Path, stdin: str = "") -> str:
        options = [f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.folder / 'kubectl'}"]
        return tool("kubectl", *options, *arguments, stdin=stdin)

    def request(self, method: str, path: str, body: Json | None = None) -> Json:
        """One call as the administrator, on a connection that each thread keeps. PATCH is a merge patch."""
        # The API server closes a connection that has been idle for 90 s.
        if not hasattr(self._thread, "connection") or time.monotonic() - self._thread.last_used > 30:
            context = ssl.create_default_context(cafile=self.ca)
            self._thread.connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=context)
        connection, self._thread.last_used = self._thread.connection, time.monotonic()
        headers = {
            "Authorization": f"Bearer {self._tokens['admin']}",
            "Content-Type": "application/merge-patch+json" if method == "PATCH" else "application/json",
        }
        try:
            connection.request(method, path, None if body is None else json.dumps(body), headers)
            response = connection.getresponse()
            text = response.read().decode()
        except OSError:
            connection.close()
            del self._thread.connection
            raise
        if response.status >= 300:
            raise ApiError(response.status, text)
        return json.loads(text) if text.startswith("{") else {}

    def get(self, path: str) -> Json:
        return self.request("GET", path)

    def items(self, path: str) -> list[Json]:
        return list(self.get(path)["items"])

    def patch(self, path: str, change: Json) -> Json:
        return self.request("PATCH", path, change)

    def delete(self, path: str) -> Json:
        return self.request("DELETE", path)

    def create(self, item: Json) -> Json:
        return self.request("POST", path_of(item).rpartition("/")[0], item)

    def define(self, definition: Json) -> None:
        """Adds a CustomResourceDefinition, and waits until its kind is served."""
        name = self.create(definition)["metadata"]["name"]
        wait_for(lambda: name in self.kubectl("api-resources", "--output=name").split(), name)

    def _spawn(self, name: str, *arguments: str) -> None:
        with (self.folder / f"{name}.log").open("wb") as log:
            self._processes[name] = subprocess.Popen([BIN / name, *arguments], stdout=log, stderr=log)

    def _start(self) -> None:
        self.folder.mkdir(parents=True)
        key, tokens = self.folder / "service-account.key", self.folder / "tokens.csv"
        run("openssl", "ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", key)
        tokens.write_text(
            "".join(f'{self._tokens[user]},{user},{user},"{",".join(of)}"\n' for user, of in self._groups.items())
        )
        client, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self._spawn(
            "etcd",
            f"--data-dir={self.folder / 'etcd'}",
            f"--listen-client-urls={client}",
            f"--advertise-client-urls={client}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--unsafe-no-fsync",
        )
        self._spawn(
            "kube-apiserver",
            f"--etcd-servers={client}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}",
            f"--cert-dir={self.ca.parent}",
            f"--token-auth-file={tokens}",
            "--authorization-mode=Node,RBAC",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-cluster-ip-range=10.43.0.0/16",
            "--endpoint-reconciler-type=none",
            "--allow-privileged",
            # Pods must be accepted without the controller that makes each namespace's service account.
            "--disable-admission-plugins=ServiceAccount",
            *self._flags,
        )
        self.write_kubeconfig(self.kubeconfig)
        self._wait_until_ready()

    def _wait_until_ready(self) -> None:
        deadline = time.monotonic() + 180
        while time.monotonic() < deadline and all(each.poll() is None for each in self._processes.values()):
            try:
                self.get("/readyz")
                self.get("/api/v1/namespaces/default")
                return
            except (OSError, ApiError):
                time.sleep(0.1)
        logs = [(self.folder / f"{name}.log").read_text()[-2000:] for name in self._processes]
        raise RuntimeError("the control plane did not start:\n" + "\n".join(logs))
