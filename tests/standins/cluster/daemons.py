"""Many nodes' daemons in one process, for benchmarks. They answer pings and take turns at once, and change no file."""

from __future__ import annotations

import hashlib
import json
import re
import secrets
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Self

from lab.base import wait_for
from lab.fleet import RECORD
from lab.kube import BIN, ApiError, Cluster, Json
from standins.cluster import kubelet

PING, ANSWER = "rke2-init.io/ping", "rke2-init.io/answer"
SERVERS = 3
# The most that a kubelet reports by default.
IMAGES = 50


def full_node(number: int) -> Json:
    """With all that a kubelet and RKE2 write on it: about 14 kB."""
    node = kubelet.node(f"node-{number:04}", server=number < SERVERS, labels={"topology.kubernetes.io/zone": "a"})
    arguments = ["agent", "--server", "https://kube.example.com:9345", "--token", "********"]
    node["metadata"]["annotations"] |= {"rke2.io/node-args": json.dumps(arguments), "rke2.io/node-env": "{}"}
    names = [f"registry.example.com/team-{index % 7}/service-{index}" for index in range(IMAGES)]
    images = [
        {"names": [f"{name}@sha256:{hashlib.sha256(name.encode()).hexdigest()}", f"{name}:v1.2.3"], "sizeBytes": 10**8}
        for name in names
    ]
    status = node["status"]
    status["conditions"] += kubelet.conditions(MemoryPressure=False, DiskPressure=False, PIDPressure=False)
    for condition in status["conditions"]:
        condition |= dict.fromkeys(("lastHeartbeatTime", "lastTransitionTime"), "2026-01-01T00:00:00Z")
        condition |= {"reason": f"Kubelet{condition['type']}", "message": "kubelet is posting its status"}
    machine = {"kubeletVersion": "v1.34.1+rke2r1", "machineID": secrets.token_hex(16), "osImage": "Debian 12"}
    status |= {"images": images, "nodeInfo": machine}
    return node


class Daemons:
    """Each makes a real daemon's writes, and reads the record for each ping. They share one watch."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster, self.count = cluster, 0
        self._pool = ThreadPoolExecutor(8)
        self._answers: dict[str, Json] = {}
        self._locks: dict[str, threading.Lock] = {}
        self._pings: dict[str, str] = {}

    def __enter__(self) -> Self:
        self._is_ending, self._watch = False, self._start_watch()
        self._reader = threading.Thread(target=self._read)
        self._reader.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_ending = True
        self._watch.kill()
        self._reader.join()
        self._watch.communicate()
        self._pool.shutdown()

    def grow_to(self, count: int) -> None:
        list(self._pool.map(self.cluster.create, map(full_node, range(self.count, count))))
        self.count = count
        self.wait_until_idle()

    def ping_all(self) -> None:
        """What any command must wait for that asks every daemon."""
        ping = secrets.token_hex(6)
        change = {"metadata": {"annotations": {PING: ping}}}
        list(self._pool.map(lambda name: self.cluster.patch(f"/api/v1/nodes/{name}", change), list(self._pings)))
        wait_for(lambda: all(answer["ping"] == ping for answer in self._answers.values()), "the answers")

    def wait_until_idle(self) -> None:
        def is_idle() -> bool:
            answered = {name: answer["ping"] for name, answer in self._answers.copy().items()}
            return len(answered) == self.count and answered == self._pings

        wait_for(is_idle, "the daemons' answers", timeout=600)

    def _start_watch(self) -> subprocess.Popen[str]:
        command = [BIN / "kubectl", f"--kubeconfig={self.cluster.kubeconfig}", "get", "--raw=/api/v1/nodes?watch=true"]
        return subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True)

    def _read(self) -> None:
        self._follow()
        # The API server drops a watcher that falls behind.
        while not self._is_ending:
            self._watch.communicate()
            self._watch = self._start_watch()
            self._follow()

    def _follow(self) -> None:
        assert self._watch.stdout
        # Decoding each Node would take more of the processor than the command under test does.
        for line in self._watch.stdout:
            name, ping = re.search(r'"name":"(node-\d+)"', line), re.search(f'"{PING}":"([^"]*)"', line)
            if name and self._pings.get(name[1]) != (value := ping[1] if ping else ""):
                self._pings[name[1]] = value
                self._locks.setdefault(name[1], threading.Lock())
                self._pool.submit(self._respond, name[1])

    def _record(self) -> Json:
        try:
            return dict(json.loads(self.cluster.get(RECORD)["data"]["record.json"]))
        except ApiError:
            return {}

    def _respond(self, name: str) -> None:
        with self._locks[name]:
            first = {"version": "0.2.0", "phase": "ready", "layers": {}}
            answer: Json = self._answers.get(name, first) | {"ping": self._pings[name], "plan": None}
            record = self._record()
            if proposal := record.get("proposal"):
                answer["plan"] = {"revision": proposal["revision"], "restart": ["registries.mirrors"]}
            if (turn := record.get("turns", {}).get(name)) and turn["id"] != answer.get("turn", {}).get("id"):
                layer = record["rollout"]["subject"]["layer"]
                self._answer(name, answer | {"turn": turn | {"outcome": "working"}})
                answer |= {"turn": turn | {"outcome": "done"}, "layers": {layer["name"]: layer["revision"]}}
            self._answer(name, answer)

    def _answer(self, name: str, answer: Json) -> None:
        self.cluster.patch(f"/api/v1/nodes/{name}", {"metadata": {"annotations": {ANSWER: json.dumps(answer)}}})
        self._answers[name] = answer
