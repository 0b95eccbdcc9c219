"""What the commands tell people and scripts about a running node."""

import json
import tarfile

import pytest
import yaml

from lab.base import wait_for
from lab.nodes import specs
from lab.nodes.node import CONFIG, DATA, MANIFESTS

OLD, NEW = "v1.36.3+rke2r1", "v1.36.9+rke2r1"
BINARY = "/usr/local/bin/rke2"


def apply(node, *arguments):
    return json.loads(node.run("rke2-init", "apply", "--json", *arguments).stdout)


def install(node, version):
    """As system-upgrade-controller and the package managers do, with a new file in the old one's place."""
    node.write(f"{BINARY}.new", node.read(BINARY) + f"# {version}\n", 0o755)
    node.switch("version", version)
    node.run("mv", f"{BINARY}.new", BINARY)


def test_a_new_rke2_is_a_pending_restart_that_is_left_to_the_upgrade_controller(first_server):
    first_server.run("rke2-init", "apply", "--wait")
    status = first_server.status()
    assert (status["rke2"], status["addresses"]) == ({"running": OLD, "installed": OLD}, [first_server.address])
    assert status["checked"]["daemon"] <= status["checked"]["node"] < status["certificates-expire"]

    install(first_server, NEW)
    assert f"before {NEW} was installed" in first_server.wait_for_finding("node.restart")
    assert f"{OLD} is running, {NEW} is installed" in first_server.cli("status").stdout
    assert apply(first_server)["restart-pending"]
    assert len(first_server.events("start")) == 1

    first_server.run("systemctl", "kill", "--kill-whom=main", "rke2-server")
    wait_for(
        lambda: json.loads(first_server.read("/var/lib/rke2-init/state.json"))["trials"]["version"]["patch"] == 9,
        "health",
    )
    wait_for(lambda: first_server.status()["findings"] == [], "the trial to end")
    assert first_server.status()["rke2"] == {"running": NEW, "installed": NEW}
    assert len(first_server.events("start")) == 2
    assert "queued the restart" not in first_server.journal("--unit=rke2-init")

    install(first_server, OLD)
    assert apply(first_server, "--restart=if-needed")["changes"]["restarted"]
    assert first_server.status()["rke2"] == {"running": OLD, "installed": OLD}


def test_scripts_learn_of_a_change_that_the_daemon_has_already_made(first_server):
    def plan():
        return first_server.cli("plan", "--exit-code").returncode

    assert apply(first_server, "--wait")["changed"]
    assert (apply(first_server)["changed"], plan()) == (False, 0)

    manifests = {"team": "{apiVersion: v1, kind: Namespace, metadata: {name: team}}"}
    path = f"{MANIFESTS}/rke2-init-manifest-team.yaml"
    first_server.give(specs.lone_server(manifests=manifests))
    wait_for(lambda: first_server.read(path), "the daemon to write the manifest")
    assert (plan(), plan()) == (1, 1)
    assert json.loads(first_server.cli("plan", "--json").stdout)["unreported"] == [path]
    told = apply(first_server)
    assert (told["changed"], told["changes"]["files"], told["restart-pending"]) == (True, [path], False)
    assert (apply(first_server)["changed"], plan()) == (False, 0)

    first_server.give(specs.lone_server(manifests=manifests, rke2={"debug": True}))
    first_server.wait_for_config("debug", True)
    assert plan() == 1
    told = apply(first_server, "--restart=if-needed")
    assert (told["changes"]["files"], told["changes"]["restarted"]) == ([CONFIG], True)
    assert (apply(first_server, "--restart=if-needed")["changed"], plan()) == (False, 0)

    first_server.run("systemctl", "stop", "rke2-server")
    assert plan() == 1
    assert apply(first_server)["changes"]["started"]


@pytest.mark.real_control_plane
def test_the_kubeconfig_works_from_another_machine(network, first_server):
    laptop = network.node("laptop").boot()
    laptop.write("/root/config", first_server.run("rke2-init", "kubeconfig", "--name", "lab").stdout)
    assert yaml.safe_load(laptop.read("/root/config"))["clusters"][0]["cluster"]["server"].endswith(
        f"//{first_server.address}:6443"
    )
    listed = laptop.run("/opt/kube/kubectl", "--kubeconfig=/root/config", "--context=lab", "get", "nodes", "-o=name")
    assert listed.stdout == "node/cp-1\n"


def test_a_bundle_has_the_journals_without_their_secrets(first_server):
    password = "MARK-an-earlier-password"
    registries = {"configs": {"a.example.com": {"auth": {"username": "u", "password": password}}}}
    first_server.give(specs.lone_server(registries=registries))
    first_server.run("rke2-init", "apply")
    secure_token = first_server.read(f"{DATA}/server/token").strip()
    line = f"leak {password} {specs.TOKEN} {secure_token} https://u:MARK-url@a.example.com --token=MARK-flag end"
    first_server.write(
        "/etc/systemd/system/rke2-server.service.d/leak.conf", f"[Service]\nExecReload=/bin/echo {line}\n"
    )
    first_server.run("systemctl", "daemon-reload")
    first_server.run("systemctl", "reload", "rke2-server")
    wait_for(lambda: "MARK-flag end" in first_server.journal("--unit=rke2-server"), "the line to reach the journal")

    first_server.write("/etc/rke2-init/config.yaml", "role: 'server")
    assert first_server.cli("doctor", "--bundle", "/root/bundle.tar.gz").returncode == 2
    with tarfile.open(first_server.path("/root/bundle.tar.gz")) as bundle:
        texts = {entry.name.split("/", 1)[1]: bundle.extractfile(entry).read().decode() for entry in bundle}
    assert "leak <secret> <secret> <secret> https://<secret>@a.example.com" in texts["journal/rke2-server.log"]
    assert f"wrote {CONFIG}" in texts["journal/rke2-init.log"]
    assert [name for name, text in texts.items() if "MARK" in text or specs.TOKEN in text] == []
