"""What needs a cluster of its own, with one server."""

import pytest

from lab.fleet import REGISTRIES, Fleet, mirror
from lab.restore import restore, take_snapshot

pytestmark = [pytest.mark.long, pytest.mark.real_control_plane]


def test_a_bad_api_server_flag_is_taken_back_with_no_api_server_to_ask(network, tmp_path):
    fleet = Fleet(network, tmp_path)
    server = fleet.add_server(network.node("cp-1").boot())
    worker = fleet.add_worker("w-01")
    fleet.wait_until_healthy()
    fleet.roll("apply", fleet.layer("short-trials", {"trial": {"timeout": "25s"}}))
    fleet.forget_events()
    bad = {"rke2": {"kube-apiserver-arg": ["no-such-flag=1"], "debug": True}}
    output = fleet.roll("apply", fleet.layer("api", bad), code=1)
    assert "error[node.rolled-back]: on cp-1: " in output and "API server" in output.partition("]: on cp-1")[2]
    assert fleet.starts() == {"cp-1": 2}
    assert not {"kube-apiserver-arg", "debug"} & {*server.config(), *worker.config()}
    assert [list(row["layers"]) for row in fleet.wait_until_healthy()["nodes"]] == [["short-trials"]] * 2


def test_after_etcd_is_restored_nodes_keep_their_newer_layers_and_say_so(network, tmp_path):
    fleet = Fleet(network, tmp_path)
    server = fleet.add_server(network.node("cp-1").boot())
    worker = fleet.add_worker("w-01")
    fleet.wait_until_healthy()
    fleet.roll("apply", fleet.layer("mirror", {"trial": {"timeout": "4m"}}))
    snapshot, earlier = take_snapshot(server, "daily"), fleet.record()["layers"]
    newer = fleet.layer("mirror", mirror("a.example"))
    fleet.roll("apply", newer)
    held = fleet.answer(worker)["layers"]

    fleet.forget_events()
    restore(server, snapshot)
    assert fleet.record()["layers"] == earlier
    status = fleet.status()
    assert [(row["layers"], row["problem"]["id"]) for row in status["nodes"]] == [(held, "layer.unknown")] * 2
    assert all("a.example" in node.read(REGISTRIES) for node in fleet.nodes) and not worker.events("start")

    fleet.forget_events()
    fleet.roll("apply", newer)
    fleet.wait_until_healthy()
    assert fleet.starts() == {}


def test_status_names_a_node_that_a_token_rotation_forgot_and_one_without_a_daemon(network, tmp_path):
    fleet = Fleet(network, tmp_path)
    server = fleet.add_server(network.node("cp-1").boot())
    fleet.add_worker("forgotten")
    fleet.wait_until_healthy()
    server.run("rke2", "token", "rotate", "--new-token", "lab-rotated-token")
    server.write("/etc/rke2-init/conf.d/token.yaml", "cluster: {token: lab-rotated-token}")
    server.run("rke2-init", "apply", "--restart")
    server.api().create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "windows"}})
    rows = {row["name"]: row for row in fleet.status()["nodes"]}
    assert (rows["cp-1"]["problem"], rows["forgotten"]["problem"]["id"]) == (None, "join.token")
    assert rows["windows"]["phase"] == "unmanaged"
