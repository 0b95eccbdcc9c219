"""`rke2-init cluster` on a lone server, and on three servers and a worker. That k3s keeps no records of snapshots."""

import base64
import json

import pytest

from lab.fleet import REGISTRIES, Fleet, mirror
from lab.nodes import Network, specs
from lab.nodes.node import ADMIN_KUBECONFIG, DATA
from lab.supervisor import Cluster, eventually, voters_published, wait_until_ready
from lab.vcsim import Setup, Simulator, certificate

pytestmark = pytest.mark.long
TRIAL = {"timeout": "3m", "steady": "2s"}
SHORT_TRIALS = {"trial": {"timeout": "60s"}}
# The ids of systemd's messages. It logs the first only for a stop that was asked for.
STOPPING, STARTED = "de5b426a63be47a7b6ac3eaac82e2f6f", "39f53479d3a045ac8e11786248231fbf"


def times(node, message):
    """When systemd said so of RKE2's unit. All nodes share one clock."""
    lines = node.journal(
        "--output=json", f"MESSAGE_ID={message}", "UNIT=rke2-server.service", "UNIT=rke2-agent.service"
    )
    return [int(json.loads(line)["__MONOTONIC_TIMESTAMP"]) for line in lines.splitlines()]


def stops(fleet):
    return [len(times(node, STOPPING)) for node in fleet.nodes]


def answering(fleet):
    eventually(lambda: all(map(fleet.answer, fleet.nodes)), "every daemon's first answer")
    return fleet


@pytest.mark.real_control_plane
def test_a_bad_api_server_flag_is_taken_back_on_a_lone_server(any_network, tmp_path):
    server = any_network.node("cp-1").boot(specs.lone_server(trial=TRIAL))
    wait_until_ready(server)
    fleet = answering(Fleet(any_network, tmp_path, servers=[server]))
    fleet.roll("apply", fleet.layer("short-trials", SHORT_TRIALS))
    before = server.config()
    bad = fleet.layer("api", {"rke2": {"kube-apiserver-arg": ["no-such-flag=1"]}})
    output = fleet.roll("apply", bad, "--no-snapshot", code=1)
    assert "no-such-flag" in output.partition("error[node.rolled-back]: on cp-1: ")[2]
    assert server.config() == before
    assert list(fleet.status()["nodes"][0]["layers"]) == ["short-trials"]
    wait_until_ready(server)


def initialise(cluster, node):
    """As the CPI would, which does not run here."""
    path, spec = f"/api/v1/nodes/{node.name}", {"providerID": f"vsphere://{node.uuid}", "taints": None}
    first = cluster.servers[0]
    eventually(lambda: first.read(ADMIN_KUBECONFIG) and first.api().patch(path, {"spec": spec}), f"{path} to exist")


def vsphere(setup, password):
    entry = {"host": "127.0.0.1", "port": setup.port, "datacenters": ["DC"], "username": setup.username}
    return {"vcenters": [entry | {"password": password, "thumbprint": setup.tls.thumbprint()}]}


@pytest.fixture(scope="module")
def setup(tmp_path_factory):
    return Setup(certificate(tmp_path_factory.mktemp("vcenter"), "vc"), port=8989)


@pytest.fixture(scope="module")
def fleet(supervisor, setup, tmp_path_factory):
    with Network(supervisor.image, real_control_plane=not supervisor.is_k3s) as network:
        on_vsphere = {"provider": "vsphere", "vsphere": {"cluster-id": "lab-7f3a", **vsphere(setup, setup.password)}}
        cluster = Cluster(network, trial=TRIAL, ignore_checks=["host.rke2-version"], **on_vsphere)
        for node in cluster.nodes if supervisor.is_k3s else []:
            initialise(cluster, node)
        with voters_published(cluster.wait_until_healthy(), supervisor):
            folder = tmp_path_factory.mktemp("fleet")
            yield answering(Fleet(network, folder, servers=cluster.servers, workers=[cluster.worker]))


def test_a_vcenter_password_changes_with_no_restart(fleet, setup, tmp_path):
    """Only the first server can reach the simulator, so a try by any other would halt the rollout."""

    def secrets():
        items = fleet.servers[0].api().items("/api/v1/namespaces/kube-system/secrets")
        return b"\n".join(base64.b64decode(value) for item in items for value in item.get("data", {}).values())

    before = stops(fleet)
    eventually(lambda: setup.password.encode() in secrets(), "the first password to be published")
    layer = fleet.layer("vcenter", {"vsphere": vsphere(setup, "lab-mistyped")})
    with fleet.servers[0].inside_its_network(), Simulator(tmp_path, setup) as vcenter:
        assert "[change.credential]" in fleet.roll("apply", layer, code=1)
        assert b"lab-mistyped" not in secrets()
        vcenter.change_password("lab-new-password")
        fleet.roll("apply", fleet.layer("vcenter", {"vsphere": vsphere(setup, "lab-new-password")}))
        assert (vcenter.login_attempts(), vcenter.bad_logins()) == (2, 1)
    assert b"lab-new-password" in secrets() and setup.password.encode() not in secrets()
    assert stops(fleet) == before


def test_a_mirror_takes_one_restart_each_and_one_node_at_a_time(fleet, supervisor):
    before = stops(fleet)
    layer = fleet.layer("mirror", mirror("a.example"))
    if supervisor.is_k3s:
        assert "keeps no records of its snapshots" in fleet.roll("apply", layer, code=1)
        assert stops(fleet) == before
    fleet.roll("apply", layer, "--no-snapshot")
    assert stops(fleet) == [count + 1 for count in before]
    in_turn = [times(node, message)[-1] for node in fleet.nodes for message in (STOPPING, STARTED)]
    assert in_turn == sorted(in_turn), "each was ready before the next one stopped"
    loaded = f"{DATA}/agent/etc/containerd/config.toml" if supervisor.is_k3s else REGISTRIES
    assert all("a.example" in node.read(loaded) for node in fleet.nodes)


def test_a_bad_kubelet_argument_is_taken_back_on_the_first_server_and_reaches_no_second(fleet, supervisor):
    fleet.roll("apply", fleet.layer("short-trials", SHORT_TRIALS))
    before = stops(fleet)
    bad = fleet.layer("kubelet", {"rke2": {"kubelet-arg+": ["max-pod=250"]}})
    output = fleet.roll("apply", bad, "--no-snapshot", code=1)
    assert ("status=1/FAILURE" if supervisor.is_k3s else "kubelet") in output.partition(
        "error[node.rolled-back]: on cp-1: "
    )[2]
    assert stops(fleet)[1:] == before[1:] and not any("max-pod=" in str(node.config()) for node in fleet.nodes)
    wait_until_ready(*fleet.nodes)
