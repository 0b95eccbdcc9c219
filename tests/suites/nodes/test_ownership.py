"""Whose RKE2 this is: ours, another machine's, somebody's hand-made one, or Rancher's."""

import uuid

import yaml

from lab.nodes import specs
from lab.nodes.node import CONFIG, DATA

HAND_MADE = yaml.safe_dump({"token": specs.TOKEN, "node-label": ["made=by-hand"]})


def clone_of(network, original, name):
    original.power_off()
    clone = network.node(name)
    clone.copy_disk_of(original)
    clone.write("/etc/hostname", name + "\n", 0o644)
    clone.forget_events()
    return clone


def test_a_clone_of_a_joined_node_is_held_back_until_adopted(network, worker):
    clone = clone_of(network, worker, "clone").boot()
    told = clone.wait_until_stopped_by("node.clone")
    assert "seal" in told and "--adopt" in told
    clone.run("systemctl", "start", "rke2-agent")
    assert clone.cli("apply").returncode == 3
    assert clone.events("start") == []
    assert clone.path(f"{DATA}/agent/client-kubelet.crt").exists()

    clone.run("systemctl", "stop", "rke2-init")
    clone.write("/etc/rke2-init/conf.d/name.yaml", "node: {name: other}")
    assert clone.cli("apply", "--adopt").returncode == 3
    clone.run("systemctl", "start", "rke2-agent")
    assert clone.unit("rke2-agent", "ConditionResult") == "no", "a refused adoption leaves the hold"
    clone.path("/etc/rke2-init/conf.d/name.yaml").unlink()
    clone.run("systemctl", "start", "rke2-init")

    clone.run("rke2-init", "apply", "--adopt")
    assert clone.wait_for_event("ready")["name"] == "worker", "adoption keeps the pinned name"
    clone.reboot()
    assert clone.wait_for_event("start")["config"]["node-ip"] == [clone.address]


def test_a_clone_is_held_back_even_with_a_broken_spec_or_while_paused(network, first_server):
    first_server.run("rke2-init", "pause")
    clone = clone_of(network, first_server, "cp-1")
    clone.address = first_server.address
    clone.give({"role": "server", "typo": 1})
    clone.boot().wait_until_stopped_by("node.clone")


def test_a_uuid_in_the_other_byte_order_is_no_clone(worker):
    worker.uuid = uuid.UUID(bytes_le=worker.uuid.bytes)
    worker.reboot()
    worker.wait_for_event("ready")
    worker.wait_until_well()


def test_a_dirty_template_is_not_started(network, first_server):
    node = network.node("worker")
    node.write("/etc/rancher/node/password", "0" * 32)
    node.boot(specs.agent())
    assert "/etc/rancher/node/password" in node.wait_until_stopped_by("node.unadopted")
    assert node.read(CONFIG) == ""
    node.run("rke2-init", "apply", "--adopt")
    node.wait_until_joined()


def test_a_hand_made_node_runs_on_untouched_until_adopted(network):
    node = network.node("cp-1")
    node.write(CONFIG, HAND_MADE)
    node.boot().run("systemctl", "enable", "--now", "rke2-server")
    cluster = node.wait_for_event("created")["cluster"]
    node.give(specs.lone_server())
    node.reboot()
    node.wait_for_event("ready")
    node.wait_for_finding("node.unadopted")
    assert node.cli("apply").returncode == 3
    assert node.read(CONFIG) == HAND_MADE

    node.run("rke2-init", "apply", "--adopt")
    assert node.config()["node-name"] == "cp-1"
    assert HAND_MADE.encode() in node.kept()
    assert len(node.events("start")) == 1
    assert node.status()["restart-pending"]
    node.run("rke2-init", "apply", "--restart")
    assert node.wait_for_event("ready", 2)["cluster"] == cluster


def test_a_foreign_config_is_left_alone_until_adopted(network):
    node = network.node("cp-1")
    node.write(CONFIG, HAND_MADE)
    node.boot(specs.lone_server())
    assert "--adopt" in node.wait_until_stopped_by("node.unadopted")
    assert node.cli("apply").returncode == 3
    assert node.read(CONFIG) == HAND_MADE

    node.run("rke2-init", "apply", "--adopt")
    assert "node-label" not in node.wait_for_event("start")["config"]
    assert HAND_MADE.encode() in node.kept()


def test_it_stands_down_for_rancher(network):
    node = network.node("cp-1")
    node.write("/etc/rancher/rke2/config.yaml.d/50-rancher.yaml", HAND_MADE)
    node.boot(specs.lone_server())
    assert "Rancher" in node.wait_until_stopped_by("node.rancher")
    node.run("systemctl", "start", "rke2-server")
    assert node.cli("apply", "--adopt").returncode == 3
    assert node.read(CONFIG) == ""


def test_user_data_that_is_only_a_path_is_named_while_waiting_for_a_spec(network):
    node = network.node("cp-1")
    node.write("/var/lib/cloud/instance/user-data.txt", "/tmp/modified-user-data557062213")
    node.boot().run("systemctl", "is-system-running", "--wait")
    assert "/tmp/modified-user-data557062213" in node.cli("status").stdout
