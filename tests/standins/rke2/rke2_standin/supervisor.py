"""The API on port 9345, with RKE2's rules on who may ask what."""

import json
from collections.abc import Callable

from . import pki
from .cluster import Cluster, critical_settings, url_of
from .web import Reply, Request, failure


class Supervisor:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.config = cluster.config
        self.started = False
        self.ready = False
        self.routes: dict[str, tuple[str | None, Callable[[Request], Reply]]] = {
            "/ping": (None, lambda _: (200, "pong")),
            "/cacerts": (None, lambda _: (200, cluster.ca)),
            "/v1-rke2/readyz": ("node", self.readyz),
            "/v1-rke2/config": ("node", self.settings),
            "/v1-rke2/apiservers": ("node", self.api_servers),
            "/v1-rke2/client-ca.crt": ("node", lambda _: (200, cluster.records["client-ca"][0])),
            "/v1-rke2/client-kubelet.crt": ("node", self.kubelet_certificate),
            "/v1-rke2/serving-kubelet.crt": ("node", self.kubelet_certificate),
            "/v1-rke2/server-bootstrap": ("server", lambda _: (200, cluster.records)),
            "/db/info": ("server", self.members),
            "/standin/records": ("server", self.change),
        }

    def __call__(self, request: Request) -> Reply:
        if not request.path.startswith("/standin/") and (not self.started or self.config.is_switched("starting")):
            return failure(503, "starting")
        if request.path not in self.routes:
            return failure(404, "not found")
        role, answer = self.routes[request.path]
        if role is None or (request.path == "/db/info" and request.client in ("127.0.0.1", "::1")):
            return answer(request)
        if request.user is None:
            return failure(403, "forbidden")
        if (actual := self.role_of(request.user, request.password)) is None:
            return failure(401, "not authorized")
        return answer(request) if actual == role else failure(403, "forbidden")

    def role_of(self, user: str, password: str | None) -> str | None:
        records = self.cluster.records
        if password is None:
            return "node"
        expected = {
            "server": records["token"],
            "node": records.get("agent-token", records["token"]),
            "system:bootstrap": records.get("bootstrap-token"),
        }
        if password != expected.get(user):
            return None
        return "server" if user == "server" else "node"

    def readyz(self, _: Request) -> Reply:
        ready = self.ready and not self.config.is_switched("never-ready")
        return (200, "ok") if ready else failure(503, "runtime core not ready")

    def settings(self, _: Request) -> Reply:
        others = {"HTTPSPort": 6443, "SupervisorPort": 9345, "IPSECPSK": "standin-ipsec-secret"}
        return 200, critical_settings(self.config) | others

    def api_servers(self, _: Request) -> Reply:
        return 200, [url_of(member["address"], 6443).removeprefix("https://") for member in self.cluster.members]

    def members(self, _: Request) -> Reply:
        members = [
            {
                "ID": int(member["name"][-8:], 16) << 32,
                "name": member["name"],
                "peerURLs": [url_of(member["address"], 2380)],
                "clientURLs": [url_of(member["address"], 2379)],
            }
            for member in self.cluster.members
        ]
        return 200, {"members": members}

    def kubelet_certificate(self, request: Request) -> Reply:
        name, password = request.headers.get("rke2-node-name"), request.headers.get("rke2-node-password")
        if not (name and password):
            return failure(400, "node name or password not set")
        with self.cluster.lock:
            known = self.cluster.records.get(f"password/{name}")
            if known is None:
                self.cluster.commit({f"password/{name}": password})
            elif known != password:
                return failure(403, f"unable to verify password for node {name}: hash does not match")
        records, now = self.cluster.records, self.config.now()
        if "client" in request.path:
            return 200, "".join(pki.issue(f"system:node:{name}", now, records["client-ca"]))
        names = [name, "localhost", "127.0.0.1", *request.headers["rke2-node-ip"].split(",")]
        return 200, "".join(pki.issue(name, now, records["server-ca"], names))

    def change(self, request: Request) -> Reply:
        apply = self.cluster.store if "replica" in request.headers else self.cluster.commit
        apply(json.loads(request.body))
        return 200, self.cluster.records
