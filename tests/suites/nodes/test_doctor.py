"""`doctor` and the first-start check on nodes with a real systemd, where RKE2 is a stand-in."""

from lab.base import wait_for
from lab.doctor import Report
from lab.nodes import specs
from lab.nodes.vcenter import server_beside_a_vcenter
from lab.vcsim import Fault


def doctor(node):
    return Report.of(node.cli("doctor", "--json"))


def test_a_server_checks_vcenter_once_and_status_shows_it(network, tmp_path):
    with server_beside_a_vcenter(network, tmp_path) as (node, vcenter):
        wait_for(lambda: node.status()["phase"] == "ready", "the Node")
        checks = wait_for(lambda: (node.status()["vcenter"] or {}).get("checks"), "the check's result")
        assert [check["id"] for check in checks] == ["vcenter.hardware-version"], "it waited for Tools"
        assert node.status()["vcenter"]["at"] in node.cli("status").stdout
        status = node.cli("status")
        assert (status.returncode, "FAIL    vcenter.hardware-version: cp-1: " in status.stdout) == (0, True)
        wait_for(lambda: "vcenter.hardware-version" in node.journal("--unit=rke2-init"), "the journal to have it")

        node.run("systemctl", "restart", "rke2-init")
        node.run("rke2-init", "apply", "--restart", "--wait")
        assert (vcenter.login_attempts(), vcenter.open_sessions()) == (1, 0)


def test_a_silent_vcenter_delays_nothing_and_a_stopped_daemon_leaves_no_session(network, tmp_path):
    with server_beside_a_vcenter(network, tmp_path, faults=[Fault("FindAllByUuid", "silent")]) as (node, vcenter):
        wait_for(lambda: "fault FindAllByUuid" in vcenter.calls(), "the search")
        assert node.unit("rke2-server", "ActiveState") in ("activating", "active")
        node.run("systemctl", "stop", "rke2-init")
        assert (vcenter.login_attempts(), vcenter.open_sessions()) == (1, 0)
        assert node.status()["vcenter"]["result"] in ("unfinished", "failed")
        node.wait_for_event("ready")


def test_a_worker_is_examined_from_its_host_to_its_node(first_server, worker):
    wait_for(lambda: worker.status()["phase"] == "ready", "the Node")
    report = doctor(worker)
    assert {"node.service", "node.drift", "host.ports", "join.token", "node.ready"} <= report.ids("pass")
    assert (report.ids("fail"), report.exit_code) == (set(), 0)

    worker.run("systemctl", "stop", "rke2-agent")
    first_server.run("rke2", "token", "rotate", "--new-token", "rotated-password")
    first_server.run("systemctl", "restart", "rke2-server")
    squat = "import socket, time; taken = socket.create_server(('', 10250)); time.sleep(600)"
    worker.run("systemd-run", "python3", "-c", squat)
    wait_for(lambda: "10250 by python3" in doctor(worker).said("host.ports"), "the port to be taken")
    assert doctor(worker).ids("fail") == {"node.service", "host.ports", "join.token", "cluster.api"}

    worker.give(specs.agent(cluster={"token": "mistyped-password"}))
    worker.wait_for_finding("change.credential")
    report = doctor(worker)
    assert "rejects the token" in report.said("change.credential") and "is stopped" in report.said("node.service")
