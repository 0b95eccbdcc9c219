"""Layers and restarts over three servers and their workers."""

import base64
import json
import re
import tarfile

import pytest
import yaml

from lab.base import wait_for
from lab.fleet import NAMESPACE, RECORD, REGISTRIES, mirror
from lab.kube import ApiError
from lab.nodes.node import DATA
from lab.objects import pod

WORKERS = ["--selector", "!node-role.kubernetes.io/control-plane"]
FIRST_WORKER = ["--selector", "kubernetes.io/hostname=w-01"]
ONE_AT_A_TIME = {("cp-1",), ("cp-2",), ("cp-3",)}
PASSWORD = "MARKER-new-password"


def manifest(*names):
    """A layer that changes nothing but a manifest of ConfigMaps."""
    objects = [
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": n, "namespace": "default"}} for n in names
    ]
    return {"manifests": {"notes": yaml.safe_dump_all(objects)}}


def only(*nodes):
    return ["--selector", f"kubernetes.io/hostname in ({','.join(node.name for node in nodes)})"]


def confirm_id(output):
    return re.search(r"--confirm (\w+)", output)[1]


def test_status_has_a_row_for_each_node_and_a_dry_run_changes_nothing(fleet):
    table = fleet.run("status")
    assert re.search(r"(?m)^cp-2 +server +ready +v1\.\S+ +0\.\S+ +- +- ", table)
    assert "etcd: 3 of 3 members are healthy" in table

    file = fleet.layer("mirror", mirror("a.example"))
    shown = fleet.run("apply", file, "--dry-run")
    assert re.search(r"On cp-1, cp-2, cp-3, w-01, .*:\n  restart: registries.mirrors\n", shown)
    assert "Not confirmed" in fleet.run("apply", file, code=3)
    assert not any(node.read(REGISTRIES) for node in fleet.nodes)
    assert (fleet.record()["layers"], fleet.find(f"{NAMESPACE}/secrets/server-layers").get("data")) == ({}, None)


def test_a_vcenter_password_is_tried_by_one_server_and_changes_with_no_restart(fleet, site):
    _, vcenters = site
    (entry,) = fleet.of_servers["vsphere"]["vcenters"]

    def layer(password):
        return fleet.layer("vcenter", {"vsphere": {"vcenters": [{**entry, "password": password}]}})

    def is_published(password):
        secrets = fleet.servers[0].api().items("/api/v1/namespaces/kube-system/secrets")
        values = [base64.b64decode(value) for secret in secrets for value in secret.get("data", {}).values()]
        return any(password.encode() in value for value in values)

    refused = fleet.roll("apply", layer(PASSWORD), *FIRST_WORKER, code=3)
    assert "[layer.servers]" in refused and "would not reach: cp-1, cp-2, cp-3" in refused
    output = fleet.roll("apply", layer("MARKER-mistyped"), code=1)
    assert "change.credential" in output and "Every node has the settings that it had before" in output
    assert [vcenter.bad_logins() for vcenter in vcenters] == [1, 0, 0] and not is_published("MARKER")

    before = [vcenter.login_attempts() for vcenter in vcenters]
    for vcenter in vcenters:
        vcenter.change_password(PASSWORD)
    output += fleet.roll("apply", layer(PASSWORD))
    assert [vcenter.login_attempts() - count for vcenter, count in zip(vcenters, before, strict=True)] == [1, 0, 0]
    assert is_published(PASSWORD) and fleet.starts() == {}
    assert "Nothing to change" in fleet.roll("apply", layer(PASSWORD))
    assert "the layer vcenter overrides this" in fleet.servers[1].wait_for_finding("layer.override")

    output += fleet.run("spec") + fleet.run("status") + json.dumps([fleet.find("/api/v1/nodes"), fleet.find(RECORD)])
    output += "".join(node.journal("--unit=rke2-init") for node in fleet.nodes)
    assert "MARKER" not in output
    assert fleet.workers[0].run("grep", "-rl", "MARKER", "/etc", "/var/lib/rke2-init", check=False).stdout == ""
    saved = fleet.folder / "saved.yaml"
    fleet.run("spec", "--output", str(saved))
    assert PASSWORD in saved.read_text() and saved.stat().st_mode & 0o777 == 0o600
    assert "exists" in fleet.run("spec", "--output", str(saved), code=2)


def test_a_kubelet_reads_only_the_agents_part_and_answers_only_for_its_node(fleet):
    fleet.roll("apply", fleet.layer("notes", manifest("first")))
    kubelet = fleet.workers[0].api(f"{DATA}/agent/kubelet.kubeconfig")
    readable = kubelet.get(f"{NAMESPACE}/secrets/agent-layers")["data"].values()
    assert {base64.b64decode(text).strip() for text in readable} == {b"{}"}
    for method, path, body in [
        ("GET", f"{NAMESPACE}/secrets/server-layers", None),
        ("GET", f"{NAMESPACE}/secrets", None),
        ("PATCH", f"{NAMESPACE}/secrets/agent-layers", {"data": {"a": "YQ=="}}),
        ("PATCH", RECORD, {"data": {"a": "a"}}),
        ("PATCH", "/api/v1/nodes/w-02", {"metadata": {"annotations": {"rke2-init.io/answer": "{}"}}}),
    ]:
        with pytest.raises(ApiError, match="^403"):
            kubelet.request(method, path, body)


@pytest.mark.long
def test_a_layers_secrets_are_in_no_annotation_metric_or_bundle(fleet):
    nodes = fleet.servers[2], fleet.workers[0]
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "word", "namespace": "default"}}
    manifests = {"manifests": {"word": yaml.safe_dump(secret | {"stringData": {"word": "MARKER-manifest"}})}}
    login = {"registries": {"configs": {"b.example": {"auth": {"username": "u", "password": "MARKER-registry"}}}}}
    written = []
    with fleet.relay(lambda path, body: "/secrets" in path or written.append(body)) as kubeconfig:
        for layer in [fleet.layer("word", manifests)], [fleet.layer("login", login), *FIRST_WORKER]:
            with fleet.start("apply", *layer, "--yes", kubeconfig=kubeconfig) as process:
                written.append(process.communicate()[0])
            assert process.returncode == 0, written[-1]
    assert "MARKER-registry" in nodes[1].read(REGISTRIES) and fleet.find("/api/v1/namespaces/default/secrets/word")

    texts = {"command": json.dumps(written), "Nodes": json.dumps(fleet.find("/api/v1/nodes")["items"])}
    for node in nodes:
        texts[f"{node.name}/metrics"] = node.cli("status", "--prometheus").stdout
        node.cli("doctor", "--bundle", "/root/bundle.tar.gz")
        with tarfile.open(node.path("/root/bundle.tar.gz")) as bundle:
            texts |= {f"{node.name}/{entry.name}": bundle.extractfile(entry).read().decode() for entry in bundle}
        assert "rke2_init_" in texts[f"{node.name}/metrics"]
    assert "b.example" in texts["w-01/rke2-init-bundle/spec/current.yaml"]
    # The second word begins a marker's base64.
    assert [name for name, text in texts.items() if "MARKER" in text or "TUFSS0VS" in text] == []


@pytest.mark.long
def test_a_deletion_needs_its_id_and_the_earlier_file_goes_back(fleet):
    def second():
        return fleet.find("/api/v1/namespaces/default/configmaps/second")

    fleet.roll("apply", fleet.layer("notes", manifest("first")))
    fleet.roll("apply", fleet.layer("notes", manifest("first", "second")))
    assert second()
    earlier = fleet.layer("notes", manifest("first"))
    held = fleet.roll("apply", earlier, code=3)
    assert "[layer.held]" in held and "ConfigMap default/second" in held
    fleet.roll("apply", earlier, "--confirm", "00000000", code=3)
    assert second()
    fleet.roll("apply", earlier, "--confirm", confirm_id(held))
    assert not second() and fleet.starts() == {}


def test_no_server_restarts_without_a_snapshot(fleet):
    fleet.servers[0].switch("snapshot-fails")
    try:
        assert "the stand-in was told to fail snapshots" in fleet.roll("restart", "--all", code=1)
    finally:
        fleet.servers[0].unswitch("snapshot-fails")
    assert fleet.starts() == {} and fleet.status()["unfinished-rollout"] == "a restart"
    assert "No node needs a restart" in fleet.roll("restart")


def test_a_mirror_takes_one_restart_each_and_one_server_at_a_time(fleet):
    """The first run meets a lock, and its server keeps the layer, because a part of it is live."""
    layer = fleet.layer("mirror", {**mirror("a.example"), "trial": {"timeout": "200s"}})
    fleet.run("lock", "cp-2")
    output = fleet.roll("apply", layer, code=1)
    assert "cp-2 has its turn" in output and "Some nodes keep the change" in output
    assert "the rollout of the layer mirror is unfinished" in fleet.roll("restart", code=3)
    fleet.run("unlock", "cp-2")
    with fleet.outages() as outages:
        output += fleet.roll("apply", layer, "--max-unavailable", "3")
    assert outages == ONE_AT_A_TIME
    assert fleet.starts() == {node.name: 1 for node in fleet.nodes}
    assert all("a.example" in node.read(REGISTRIES) for node in fleet.nodes)
    in_turn = [*fleet.servers, *fleet.workers[:2]]
    times = [node.events(kind)[0]["time"] for node in in_turn for kind in ("start", "ready")]
    assert times == sorted(times), "each was ready before the next one stopped"
    assert output.index("Take a snapshot") < output.index("Restart cp-1")
    status = fleet.wait_until_healthy()
    assert status["newest-snapshot"]["name"].startswith("rke2-init-rollout")
    assert all("mirror" in row["layers"] for row in status["nodes"])


def test_a_bad_kubelet_argument_is_taken_back_on_the_first_node_and_reaches_no_second(fleet):
    fleet.roll("apply", fleet.layer("trials", {"trial": {"timeout": "15s"}}), *WORKERS)
    bad = fleet.layer("kubelet", {"rke2": {"kubelet-arg+": ["max-pod=250"]}})
    output = fleet.roll("apply", bad, *WORKERS, "--max-unavailable", "5", code=1)
    assert "error[node.rolled-back]: on w-01: " in output and "kubelet" in output.partition("on w-01")[2]
    assert fleet.starts() == {"w-01": 2}
    assert not any("max-pod=" in str(node.config()) for node in fleet.nodes)
    fleet.roll("remove", "trials")


@pytest.mark.long
def test_a_bad_kubelet_argument_for_all_nodes_gets_no_further_than_the_first_server(fleet):
    fleet.roll("apply", fleet.layer("trials", {"trial": {"timeout": "40s"}}), *only(fleet.servers[0]))
    with fleet.outages() as outages:
        output = fleet.roll("apply", fleet.layer("kubelet", {"rke2": {"kubelet-arg+": ["max-pod=250"]}}), code=1)
    assert "error[node.rolled-back]: on cp-1: " in output and "kubelet" in output.partition("]: on cp-1")[2]
    assert (fleet.starts(), outages) == ({"cp-1": 2}, {("cp-1",)})
    assert not any("max-pod=" in str(node.config()) for node in fleet.nodes)
    fleet.roll("remove", "trials")


def test_one_nodes_refusal_stops_everything(fleet):
    fleet.workers[0].write("/etc/registry-password", "example-password")
    auth = {"auth": {"username": "u", "password": {"file": "/etc/registry-password"}}}
    output = fleet.roll(
        "apply", fleet.layer("from-file", {"registries": {"configs": {"a.example": auth}}}), *WORKERS, code=3
    )
    assert re.search(r"on w-02.*cannot read /etc/registry-password", output)
    assert not any("example-password" in node.read(REGISTRIES) for node in fleet.nodes)


def test_a_daemon_refuses_a_key_or_a_format_that_only_a_later_release_knows(fleet):
    """The test plays that release's command."""
    api, worker, record = fleet.servers[0].api(), fleet.workers[0], fleet.record()

    def answer_to(ping, **changes):
        api.patch(RECORD, {"data": {"record.json": json.dumps(record | changes)}})
        api.patch("/api/v1/nodes/w-01", {"metadata": {"annotations": {"rke2-init.io/ping": ping}}})
        return wait_for(lambda: (answer := fleet.answer(worker))["ping"] == ping and answer, "the answer")

    api.patch(f"{NAMESPACE}/secrets/agent-layers", {"stringData": {"later": "host: {later-fix: true}"}})
    try:
        (refusal,) = answer_to("1", proposal={"name": "later", "revision": "later"})["plan"]["findings"]
        assert (refusal["severity"], refusal["key"]) == ("fail", "host.later-fix")
        assert "format 2" in answer_to("2", format=2)["abstains"]
        assert "use a newer one" in fleet.roll("restart", code=1)
    finally:
        answer_to("3")


@pytest.mark.long
def test_a_key_that_the_workers_do_not_know_stops_the_servers_too(fleet):
    """The relay adds it to the agents' part, as a later release's command would."""
    api, before = fleet.servers[0].api(), [fleet.answer(node)["layers"] for node in fleet.nodes]

    def add_key(path, body):
        if path.endswith("/agent-layers") and all(body["data"].values()):
            api.patch(path, {"stringData": dict.fromkeys(body["data"], "host: {later-fix: true}")})

    layer = fleet.layer("later", mirror("later.example"))
    with fleet.relay(add_key) as kubeconfig, fleet.start("apply", layer, "--yes", kubeconfig=kubeconfig) as process:
        output = process.communicate()[0]
    assert process.returncode == 3 and re.search(r"on w-01, w-02.*later-fix", output), output
    assert [fleet.answer(node)["layers"] for node in fleet.nodes] == before and fleet.starts() == {}
    assert not any("later.example" in node.read(REGISTRIES) for node in fleet.nodes)


@pytest.mark.long
def test_nodes_that_were_off_paused_or_not_yet_built_catch_up_and_restart_only_when_asked(fleet):
    off, paused = fleet.workers[:2]
    off.power_off()
    ready = {"type": "Ready", "status": "Unknown"}
    fleet.servers[0].api().patch(f"/api/v1/nodes/{off.name}/status", {"status": {"conditions": [ready]}})
    paused.run("rke2-init", "pause")
    layer = fleet.layer("proxy", {"rke2": {"kubelet-arg+": ["max-pods=120"]}})
    fleet.add_worker("w-50")
    output = fleet.roll("apply", layer, *WORKERS, "--max-unavailable", "5")
    assert "[layer.node]: skipped (not Ready): w-01" in output and "skipped (paused): w-02" in output
    phases = {row["name"]: row["phase"] for row in fleet.status()["nodes"]}
    assert (phases["w-01"], phases["w-02"]) == ("silent", "paused")

    fleet.forget_events()
    off.power_on()
    paused.run("rke2-init", "resume")
    late = [off, paused, fleet.add_worker("w-51")]
    for node in late:
        wait_for(lambda node=node: node.status()["restart-pending"], f"{node.name} to catch up", interval=0.5)
        assert "max-pods=120" in node.config()["kubelet-arg"]
    assert fleet.starts() == {"w-01": 1, "w-51": 1}
    fleet.forget_events()
    fleet.roll("restart", "--max-unavailable", "5")
    assert fleet.starts() == {node.name: 1 for node in late}

    for node in fleet.workers[-2:]:
        node.power_off()
        fleet.servers[0].api().delete(f"/api/v1/nodes/{node.name}")
    del fleet.workers[-2:]


@pytest.mark.long
def test_after_a_restore_nodes_keep_their_layers_and_say_so(fleet):
    api, worker = fleet.servers[0].api(), fleet.workers[0]
    objects = [RECORD, f"{NAMESPACE}/secrets/agent-layers", f"{NAMESPACE}/secrets/server-layers"]
    with fleet.start("apply", fleet.layer("trial", {"trial": {"timeout": "4m"}}), "--yes", *FIRST_WORKER) as process:
        wait_for(lambda: fleet.record().get("turns"), "a turn", interval=0.01)
        mid_turn = {path: api.get(path)["data"] for path in objects}
        assert process.wait() == 0
    newer = fleet.layer("trial", {"trial": {"timeout": "5m"}})
    fleet.roll("apply", newer)
    held = fleet.answer(worker)["layers"]

    for path, data in mid_turn.items():
        api.request("PUT", path, {**api.get(path), "data": data})
    status = fleet.status()
    (row,) = (row for row in status["nodes"] if row["name"] == "w-01")
    assert (status["healthy"], row["layers"], row["problem"]["id"]) == (False, held, "layer.unknown")
    assert "as after a restore" in worker.wait_for_finding("layer.unknown")
    fleet.roll("apply", newer, *FIRST_WORKER)
    fleet.roll("remove", "trial")


@pytest.mark.long
def test_a_node_can_ignore_layers_and_a_silent_one_stops_a_rollout(fleet):
    worker, switch = fleet.workers[1], "/etc/rke2-init/conf.d/alone.yaml"
    layer = fleet.layer("trial", {"trial": {"timeout": "4m"}})
    worker.run("systemctl", "stop", "rke2-init")
    assert "does not answer: w-02" in fleet.run("apply", layer, "--yes", "--timeout", "10s", code=3)
    worker.write(switch, "cluster: {layers: false}")
    worker.run("systemctl", "start", "rke2-init")
    assert "skipped (`cluster.layers` is false): w-02" in fleet.roll("apply", layer)
    assert fleet.answer(worker)["layers"] == {}
    worker.path(switch).unlink()
    wait_for(lambda: "trial" in fleet.answer(worker)["layers"], "the node to catch up")
    fleet.roll("remove", "trial")


@pytest.mark.long
def test_a_drain_needs_consent_and_leaves_the_node_uncordoned(fleet):
    api = fleet.servers[0].api()
    api.create(pod("loner", nodeName="w-01", terminationGracePeriodSeconds=0, automountServiceAccountToken=False))
    arguments = ["restart", "--all", "--drain", *FIRST_WORKER]
    assert "default/loner" in fleet.roll(*arguments, code=3)
    fleet.roll(*arguments, "--delete-unmanaged-pods")
    assert fleet.starts() == {"w-01": 1} and not fleet.find("/api/v1/namespaces/default/pods/loner")
    assert not api.get("/api/v1/nodes/w-01")["spec"].get("unschedulable")


class Steps:
    """Names a rollout's writes, so that the same step has one name on all servers, and another on all agents."""

    def __init__(self, record):
        self.record = record

    def turns(self):
        return {
            "snapshot" if turn["task"] == "snapshot" else "server" if node.startswith("cp-") else "agent"
            for node, turn in self.record.get("turns", {}).items()
        }

    def name(self, path, body):
        if "/nodes/" in path and "spec" in body:
            return "cordon" if body["spec"]["unschedulable"] else "uncordon"
        if "/nodes/" in path:
            return f"ping for {' '.join(self.turns()) or ('plan' if self.record['proposal'] else 'the end')}"
        if "/secrets/" in path:
            return f"{'store' if all(body['data'].values()) else 'prune'} {path.rpartition('/')[2]}"
        if "/configmaps" not in path:
            return f"create {path}"
        before, turns, self.record = self.record, self.turns(), json.loads(body["data"]["record.json"])
        changed = [key for key, value in self.record.items() if before.get(key) != value]
        words = [f"{'set' if self.record[key] else 'clear'} {key}" for key in changed]
        if (self.record["rollout"] or {}).get("has-snapshot") and "rollout" in changed:
            words.append("snapshot")
        return " ".join([*words, *(turns ^ self.turns())])


@pytest.mark.long
def test_killed_after_each_step_it_resumes_with_one_restart_each(fleet):
    """Each run is killed after the first write of a kind that no run has made before. etcd itself restarts too."""
    layer = fleet.layer("debug", {"rke2": {"debug": True, "etcd-arg": ["snapshot-count=20000"]}})
    steps, killed_after, runs = Steps(fleet.record()), [], []

    def kill_if_new(path, body):
        if (step := steps.name(path, body)) not in killed_after:
            killed_after.append(step)
            runs[-1].kill()

    with fleet.outages() as outages, fleet.relay(kill_if_new) as kubeconfig:
        while not runs or runs[-1].returncode:
            wait_for(fleet.record, "the API server")
            runs.append(fleet.start("apply", layer, "--yes", "--drain", "--max-unavailable=3", kubeconfig=kubeconfig))
            output = runs[-1].communicate()[0]
            print(output, killed_after[-1:])
            assert runs[-1].returncode in (0, -9), output
    in_turns = {
        f"{step} {whose}"
        for step in ("set turns", "ping for", "clear turns")
        for whose in ("snapshot", "server", "agent")
    }
    assert in_turns | {"set proposal", "set rollout", "cordon", "uncordon", "set layers", "clear rollout"} <= {
        *killed_after
    }
    assert (fleet.starts(), outages) == ({node.name: 1 for node in fleet.nodes}, ONE_AT_A_TIME)
    assert all(node.config()["debug"] for node in fleet.nodes)
    assert not any(node["spec"].get("unschedulable") for node in fleet.find("/api/v1/nodes")["items"])
    fleet.wait_until_healthy()


@pytest.mark.long
@pytest.mark.parametrize("names", ["aa", "bc"], ids=["one-layer", "two-layers"])
def test_two_runs_at_once_restart_each_node_once_for_each_layer(fleet, names):
    nodes = fleet.workers[:2]
    commands = [
        ["apply", fleet.layer(name, {"rke2": {"kube-proxy-arg+": [f"v={ord(name)}"]}}), *only(*nodes)] for name in names
    ]
    runs = [fleet.start(*command, "--yes") for command in commands]
    outputs = [run.communicate()[0] for run in runs]
    print(*outputs)
    for command, run, output in zip(commands, runs, outputs, strict=True):
        assert run.returncode == 0 or re.search("another `rke2-init cluster`|is unfinished", output)
        if fleet.record()["rollout"]:
            fleet.run(*command, "--yes", code=None)
    for command in commands:
        fleet.roll(*command)
    assert fleet.starts() == {node.name: len(set(names)) for node in nodes}
    times = sorted((event["time"], event["event"]) for node in nodes for event in node.events("start", "ready"))
    assert [kind for _, kind in times] == ["start", "ready"] * (len(times) // 2), "one node at a time"


def in_turn(fleet, node, *arguments):
    """A run that has restarted `node`, which will not be ready until its switch is taken away."""
    node.switch("never-ready")
    process = fleet.start(*arguments, "--yes", "--timeout", "5m")
    node.wait_for_event("start")
    return process


@pytest.mark.long
@pytest.mark.parametrize("role", ["workers", "servers"])
def test_a_second_run_and_a_power_cut_in_a_turn_open_no_other_turn(fleet, role):
    node, following = getattr(fleet, role)[-2:]
    layer = fleet.layer(f"pods-on-{role}", {"rke2": {"kubelet-arg+": ["pods-per-core=0"]}})
    arguments = ["apply", layer, *only(node, following)]
    with fleet.outages() as outages, in_turn(fleet, node, *arguments) as first:
        node.power_off()
        # etcd may have lost its leader.
        wait_for(fleet.record, "the API server")
        assert "timed out after 2s" in fleet.run(*arguments, "--yes", "--timeout", "2s", code=1)
        assert fleet.starts() == {node.name: 1}
        with fleet.start(*arguments, "--yes") as second:
            node.unswitch("never-ready")
            node.power_on()
            node.init_pid()
            outputs = [run.communicate()[0] for run in (first, second)]
        print(*outputs)
        if 0 not in (first.returncode, second.returncode):
            fleet.roll(*arguments)
    assert fleet.starts() == {node.name: 2, following.name: 1}
    assert outages == ({("cp-2",), ("cp-3",)} if role == "servers" else set())
    assert all("pods-per-core=0" in each.config()["kubelet-arg"] for each in (node, following))


@pytest.mark.long
def test_a_rollout_waits_while_every_api_server_is_away(fleet):
    worker, following = fleet.workers[:2]

    # systemd starts them again after 2 s, and each then takes some more to listen.
    with in_turn(fleet, worker, "restart", "--all", *only(worker, following)) as process:
        for server in fleet.servers:
            server.run("systemctl", "kill", "--signal=KILL", "pod-kube-apiserver")
        worker.unswitch("never-ready")
        assert not fleet.record()
        output = process.communicate()[0]
    assert (process.returncode, fleet.starts()) == (0, {"w-01": 1, "w-02": 1}), output


@pytest.mark.long
def test_a_server_that_fails_during_anothers_turn_holds_up_the_next(fleet):
    first, second, third = fleet.servers
    arguments = ["restart", "--all", *only(*fleet.servers)]
    with fleet.outages() as outages:
        with in_turn(fleet, first, *arguments) as process:
            third.power_off()
            first.unswitch("never-ready")
            assert any("down: cp-3" in line or "cp-3 is not Ready" in line for line in process.stdout)
            assert not second.events("start")
            third.power_on()
            third.init_pid()
            print(process.communicate()[0])
        if process.returncode:
            third.wait_for_event("ready")
            wait_for(lambda: not fleet.status()["etcd"]["down"], "etcd to be whole", interval=1)
            fleet.roll(*arguments)
    assert fleet.starts() == {"cp-1": 1, "cp-2": 1, "cp-3": 2}
    assert [down for down in outages if "cp-2" in down] == [("cp-2",)]
