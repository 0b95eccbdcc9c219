"""`doctor` on a healthy server, on faults of the host, and its output."""

import json
import re
from unittest.mock import ANY

import pytest

from lab.base import REPO, free_port, run
from lab.doctor.scenario import MARKER


def test_a_healthy_server_has_no_warning(doctor_lab, scenario, tmp_path):
    scenario.change_setup(datastore=tmp_path)
    storage = {"storage-policy": "vSAN Default Storage Policy", "datastore-url": str(tmp_path)}
    scenario.spec["vsphere"]["csi"] = {"storage-class": storage}
    report = doctor_lab.show(scenario).doctor()
    assert {check["status"] for check in report.checks} == {"pass"}, report.checks
    assert report.exit_code == 0
    due = catalog("vcenter") | catalog("cluster") | catalog("machine")
    assert due <= report.ids("pass")
    assert "cp-1 in DC of 127.0.0.1" in report.said("vcenter.vm")
    assert "region north, zone a" in report.said("vcenter.csi-tags")
    assert [simulator.login_attempts() for simulator in doctor_lab.simulators] == [2, 2], "once for SOAP, once for REST"


def catalog(area="*"):
    sources = [path.read_text() for path in (REPO / "agent/src/finding/catalog").glob(f"{area}.rs")]
    return set(re.findall(r'^    [A-Z0-9_]+ = "([a-z]+\.[a-z0-9-]+)"', "".join(sources), re.MULTILINE))


HOST_FAULTS = {
    "little memory": ({"proc/meminfo": "MemTotal: 2000000 kB"}, "host.memory", "1.9 GiB"),
    "one CPU": ({"proc/cpuinfo": "processor\t: 0\n"}, "host.cpus", "1 CPU"),
    "no disk UUID": ({"sys/block/sda/device/wwid": ""}, "host.disk-uuids", "by sda"),
    "Tools stopped": ({"run/systemd/units/invocation:open-vm-tools.service": None}, "host.tools", "not running"),
    "old RKE2": ({"usr/local/bin/rke2": "#!/bin/sh\necho rke2 version v1.32.8+rke2r1"}, "host.rke2-version", "1.32.9"),
    "drop-in": ({"etc/rancher/rke2/config.yaml.d/a.yaml": "node-ip: 192.0.2.9"}, "node.drop-in", "a.yaml"),
    "drift": ({"etc/rancher/rke2/config.yaml": "debug: true"}, "node.drift", "config.yaml"),
}


@pytest.mark.parametrize(("files", "check_id", "words"), HOST_FAULTS.values(), ids=HOST_FAULTS)
def test_a_fault_of_the_host_is_named(doctor_lab, scenario, files, check_id, words):
    doctor_lab.show(scenario)
    for name, text in files.items():
        path = doctor_lab.root / name
        path.parent.mkdir(exist_ok=True)
        path.unlink() if text is None else path.write_text(text)
    report = doctor_lab.doctor()
    assert report.problems() == {check_id}, report.checks
    assert words in report.said(check_id)
    assert "vcenter.vm" in report.ids("pass")


def test_a_distributions_own_etcd_is_told_from_rke2s(doctor_lab, scenario):
    scenario.listen(2379, "etcd", "system.slice/etcd.service")
    scenario.listen(2380, "etcd", "kubepods.slice/kubepods-burstable.slice")
    report = doctor_lab.show(scenario).doctor()
    assert report.problems() == {"host.ports"}
    assert "taken: 2379 by etcd (process 2379) " in report.said("host.ports")


def test_a_small_disk_is_named(doctor_lab, scenario):
    folder = doctor_lab.show(scenario).root / "var/lib/kubelet"
    folder.mkdir()
    mount = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=512m none "$0" && exec "$@"', folder]
    report = doctor_lab.doctor(under=mount)
    assert report.problems() == {"host.disk-space"}
    assert "/var/lib/kubelet has 0.5 GiB" in report.said("host.disk-space")


def test_what_cannot_be_checked_is_neither_a_pass_nor_a_failure(doctor_lab, scenario):
    scenario.files["sys/block/sda/device/vendor"] = "ATA"
    doctor_lab.show(scenario)
    (doctor_lab.root / "etc/rancher/rke2/rke2.yaml").unlink()
    (doctor_lab.root / "var/lib/rancher/rke2/agent/kubelet.kubeconfig").unlink()
    scenario.spec["cluster"]["endpoint"] = f"127.0.0.1:{free_port()}"
    doctor_lab.write_spec(scenario.spec)
    report = doctor_lab.doctor()
    assert (report.ids("could-not-check"), report.exit_code) == ({"host.disk-uuids", "cluster.api"}, 0)
    assert "join.founding" in report.ids("pass"), "silence is right before the first server creates the cluster"


def test_an_ignored_check_is_shown_and_not_counted(doctor_lab, scenario):
    scenario.change_vm(version="vmx-13")
    scenario.spec["ignore-checks"] = ["vcenter.hardware-version"]
    report = doctor_lab.show(scenario).doctor()
    assert (report.problems(), report.ids("fail"), report.exit_code) == (set(), {"vcenter.hardware-version"}, 0)
    assert "ignored vcenter.hardware-version" in run(*doctor_lab.command("doctor")).stdout


def test_a_bad_spec_is_reported_and_nobody_is_asked(doctor_lab, scenario):
    doctor_lab.show(scenario)
    scenario.vcenter()["pasword"] = scenario.vcenter().pop("password")
    doctor_lab.write_spec(scenario.spec)
    report = doctor_lab.doctor()
    assert ("spec.key" in report.problems(), "host.memory" in report.ids("pass"), report.exit_code) == (True, True, 2)
    assert [simulator.calls() for simulator in doctor_lab.simulators] == [[], []]


def test_the_text_shows_each_fault_with_its_fix_and_counts_the_rest(doctor_lab, scenario):
    scenario.change_vm(version="vmx-13")
    doctor_lab.show(scenario)
    brief, full = (run(*doctor_lab.command("doctor", *more), check=False).stdout for more in ([], ["--all"]))
    assert re.search(
        r"^vm cp-1: 7 of 8 passed\n  FAIL    vcenter.hardware-version: .*\n +fix: upgrade", brief, re.MULTILINE
    )
    passed = int(re.search(r"\n1 failed, 0 warned, 0 could not be checked, (\d+) passed\n$", brief)[1])
    assert (brief.count("  pass "), full.count("  pass ")) == (0, passed)
    assert not any(text in full for text in (MARKER, "\x1b"))


def test_the_first_start_check_runs_once_and_a_later_run_corrects_its_record(doctor_lab, scenario):
    def record():
        return json.loads(run(*doctor_lab.command("status", "--json"), check=False).stdout)["vcenter"]

    scenario.change_vm(version="vmx-13")
    doctor_lab.show(scenario).doctor()
    assert record() is None
    for _ in range(2):
        run(*doctor_lab.command("doctor", "--first-start"), check=False)
    assert doctor_lab.simulators[0].login_attempts() == 4
    assert [check["id"] for check in record()["checks"]] == ["vcenter.hardware-version"]

    doctor_lab.restart_vcenters(doctor_lab.healthy().setups)
    doctor_lab.doctor()
    assert record() == {"result": "passed", "at": ANY}


def test_the_troubleshooting_page_and_the_catalog_agree():
    page = (REPO / "docs/troubleshooting.md").read_text()
    named = set(re.findall(r"^\|[^|\n]*\| `([^`]*)` \|[^|\n]*\|$", page, re.MULTILINE))
    assert named <= catalog()
    assert catalog("vcenter") | catalog("cluster") | catalog("machine") | catalog("join") <= named
