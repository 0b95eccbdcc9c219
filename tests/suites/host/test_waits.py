"""What a start waits for, and what makes a restart pending, on real systemd."""

import json

import pytest

from lab.base import wait_for
from lab.nodes import specs
from lab.nodes.node import CONFIG

POLICY = "/etc/rancher/rke2/audit.yaml"


@pytest.fixture
def node(network):
    return network.node("cp-1")


def mount_data_disk(node):
    node.run("sh", "-ec", "mkdir -p /srv/disk /var/lib/rancher; mount --bind /srv/disk /var/lib/rancher")


def test_a_disk_that_cloud_init_mounts_late_is_waited_for_at_this_boot_and_the_next(node):
    node.write("/var/lib/cloud/instance/cloud-config.txt", "runcmd: [mount /dev/sdb /var/lib/rancher]")
    node.boot().run("install", "-D", "/dev/null", "/run/cloud-init/status.json")
    node.give(specs.lone_server())
    assert "mount a disk" in node.wait_until_stopped_by("host.cloud-init")
    node.run("systemctl", "start", "rke2-server")
    assert node.events("start") == [], "a command of cloud-init's could start RKE2 without a config"
    mount_data_disk(node)
    node.run("touch", "/run/cloud-init/result.json")
    node.wait_until_joined()
    assert node.path("/srv/disk/rke2/server/db").exists()

    node.reboot()
    assert "/var/lib/rancher is meant" in node.wait_until_stopped_by("host.mount")
    assert node.status()["phase"] == "held"
    mount_data_disk(node)
    node.wait_for_event("resumed")


def test_a_unit_that_the_template_enabled_does_not_start_without_the_data_disk(node):
    node.write("/etc/fstab", "/srv/disk /var/lib/rancher none bind,nofail,x-systemd.requires=disk.service 0 0\n")
    node.boot().run("systemctl", "enable", "rke2-server")
    node.power_off()
    node.boot(specs.lone_server())
    node.wait_until_stopped_by("host.mount")
    wait_for(lambda: node.unit("rke2-server", "ConditionTimestampMonotonic") != "0", "systemd to try RKE2")
    assert (node.unit("rke2-server", "ConditionResult"), node.events("start")) == ("no", [])
    mount_data_disk(node)
    assert node.wait_for_event("start")["config"]["node-name"] == ["cp-1"]


def test_a_named_file_is_waited_for_and_an_edit_makes_a_restart_pending(node):
    def wait_until_pending(is_pending):
        wait_for(lambda: ("restart is pending" in node.unit("rke2-init", "StatusText")) == is_pending, "the daemon")
        assert node.status()["restart-pending"] == is_pending

    settings = {"rke2": {"audit-policy-file": POLICY}, "trial": {"steady": "1s"}}
    node.boot(specs.lone_server(**settings))
    assert POLICY in node.wait_until_stopped_by("host.named-file")
    node.write(POLICY, "rules: []")
    node.wait_until_joined()
    node.write(POLICY, "rules: [{level: Metadata}]")
    wait_until_pending(True)
    assert POLICY in node.wait_for_finding("node.restart")
    node.run("rke2-init", "apply", "--restart=if-needed")
    node.wait_for_event("ready", 2)
    wait_until_pending(False)

    node.give(specs.lone_server(**settings, files={POLICY: "rules: [{level: Request}]"}))
    wait_until_pending(True)
    node.path(POLICY).unlink()
    wait_for(lambda: node.read(POLICY) == "rules: [{level: Request}]", "the repair")


def test_units_are_up_before_rke2_even_without_the_daemon(node):
    node.add_unit("storage.service", "[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=test -e /etc/healthy\n")
    node.add_unit("storage.service.d/retry.conf", "[Unit]\nStartLimitIntervalSec=0\n")
    node.boot(specs.lone_server(host={"units": ["storage"]}))
    assert "cannot start storage.service" in node.wait_until_stopped_by("host.fix")
    node.write("/etc/healthy", "")
    node.wait_until_joined()

    node.run("systemctl", "disable", "rke2-init")
    node.reboot()
    node.wait_for_event("ready")
    up = int(node.unit("storage", "ActiveEnterTimestampMonotonic"))
    assert 0 < up < int(node.unit("rke2-server", "ExecMainStartTimestampMonotonic"))
    assert "WARN    host.daemon" in node.cli("doctor").stdout


def test_a_parameter_that_does_not_take_effect_holds_the_first_start(node):
    node.boot(specs.lone_server(host={"sysctl": {"vm.no_such_parameter": 1}}))
    assert "the kernel has no vm.no_such_parameter" in node.wait_until_stopped_by("host.fix")


def test_a_renamed_nic_is_named(node):
    node.boot(specs.lone_server(node={"ip": "ens192"}))
    assert "no interface ens192; the host has eth0" in node.wait_until_stopped_by("host.address")
    node.give(specs.lone_server(node={"ip": "eth0"}))
    node.wait_until_joined()
    node.ip("link set eth0 down", "link set eth0 name ens224", "link set ens224 up")
    assert "no interface eth0; the host has ens224" in node.wait_for_finding("host.interface-name")
    assert "node.pinned" not in str(node.status())


def test_the_gate_names_kube_vips_image_when_nothing_holds_the_vip(network):
    cluster = {"endpoint": None, "vip": {"address": "10.77.0.10"}, "peers": [specs.FIRST_ADDRESS]}
    spec = specs.server(cluster=cluster, rke2={"system-default-registry": "mirror.example.com"})
    node = network.node("cp-2", "10.77.0.12").boot(spec)
    assert "mirror.example.com/kube-vip/kube-vip:" in node.wait_for_finding("join.vip-image")


def test_the_node_shows_no_session_token_and_doctor_misses_a_late_taint(node):
    s3 = {"etcd-s3": True, "etcd-s3-bucket": "backups", "etcd-s3-session-token": "hush-session"}
    node.boot(specs.lone_server(rke2=s3)).wait_until_joined().wait_until_registered()
    published = json.dumps(node.api().get("/api/v1/nodes/cp-1")["metadata"]["annotations"])
    assert "backups" in published and "hush" not in published + node.read(CONFIG)
    assert "AWS_SESSION_TOKEN=hush-session" in node.read(f"/proc/{node.unit('rke2-server', 'MainPID')}/environ")

    node.give(specs.lone_server(rke2=s3 | {"node-taint": "a=b:NoSchedule"}))
    assert "kubectl taint --overwrite node cp-1 a=b:NoSchedule" in node.cli("doctor").stdout
