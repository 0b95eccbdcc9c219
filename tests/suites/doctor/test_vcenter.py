"""`doctor` against two vCenter simulators: one planted fault at a time, and exactly that is named."""

import base64
import signal
import subprocess
from dataclasses import replace

import pytest

from lab.base import free_port, wait_for
from lab.doctor.scenario import MARKER, PASSWORDS, SERVER, WORKER, Machine, tags
from lab.vcsim import Fault, Nic, Tag, certificate

REGION = Tag("datacenter", "k8s-region", "north")


def metadata(text):
    encoded = base64.b64encode(text.encode()).decode()
    return {"disk.EnableUUID": "TRUE", "guestinfo.metadata": encoded, "guestinfo.metadata.encoding": "base64"}


def soap(body):
    return f'<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body>{body}</s:Body></s:Envelope>'


def assert_names(report, ids, words):
    assert report.problems() == set(ids.split()), report.checks
    assert all(words in report.said(each) for each in ids.split()), report.checks
    assert report.exit_code == 1


SETUP_FAULTS = {
    "old release": ({"api_version": "6.7.2"}, "vcenter.version", "6.7.2"),
    "lone ESXi host": ({"api_type": "HostAgent"}, "vcenter.version", "not a vCenter"),
    "wrong password": ({"password": "another"}, "vcenter.login", "was refused"),
    "VM in no vCenter": ({"vms": []}, "vcenter.vm", SERVER.uuid),
    "VM copied with its UUID": ({"vms": [SERVER.vm(), replace(SERVER.vm(), name="copy")]}, "vcenter.vm", "copy"),
    "VM in an unlisted datacenter": (
        {"datacenters": ["DC", "far/Other"], "vms": [replace(SERVER.vm(), datacenter=1)]},
        "vcenter.vm",
        "far/Other",
    ),
    "two datacenters of one name": ({"datacenters": ["DC", "far/DC"]}, "vcenter.datacenters", "give its path"),
    "no zone tag": ({"tags": [REGION]}, "vcenter.cpi-tags vcenter.csi-tags", "no k8s-zone tag"),
    "tags hidden from the account": (
        {"faults": [Fault("POST tag-association", "reply", 403)]},
        "vcenter.cpi-tags vcenter.csi-tags",
        "let the account read them",
    ),
    "tags on the VM alone": (
        {"tags": [Tag("cp-1", "k8s-region", "north"), Tag("cp-1", "k8s-zone", "a")]},
        "vcenter.csi-tags",
        "looks nowhere else",
    ),
    "tags on the resource pool alone": (
        {"tags": [REGION, Tag("pool", "k8s-zone", "a")]},
        "vcenter.csi-tags",
        "looks nowhere else",
    ),
    "two zone tags": (
        {"tags": [*tags("a"), Tag("cluster", "k8s-zone", "c")]},
        "vcenter.cpi-tags vcenter.csi-tags",
        "several tags",
    ),
}


@pytest.mark.parametrize(("changes", "ids", "words"), SETUP_FAULTS.values(), ids=SETUP_FAULTS)
def test_a_fault_in_the_vcenter_is_named(doctor_lab, scenario, changes, ids, words):
    scenario.change_setup(**changes)
    assert_names(doctor_lab.show(scenario).doctor(), ids, words)


VM_FAULTS = {
    "Tools not running": ({"host_name": ""}, "vcenter.guest-name", "no host name"),
    "address not reported": ({"nics": [Nic(["198.51.100.7"])]}, "vcenter.guest-addresses", "not the node's"),
    "only CNI links": ({"nics": [Nic([SERVER.address], -1)]}, "vcenter.guest-addresses", "no ipv4 address"),
    "second address first": (
        {"nics": [Nic(["192.0.2.99", SERVER.address])]},
        "vcenter.guest-addresses",
        "picks 192.0.2.99",
    ),
    "broken metadata": ({"extra_config": metadata("a: [")}, "vcenter.guest-addresses", "guestinfo.metadata"),
    "disk UUIDs off": ({"extra_config": {"disk.EnableUUID": "FALSE"}}, "vcenter.disk-uuid", "EnableUUID"),
    "old hardware": ({"version": "vmx-13"}, "vcenter.hardware-version", "vmx-13"),
}


@pytest.mark.parametrize(("changes", "ids", "words"), VM_FAULTS.values(), ids=VM_FAULTS)
def test_a_fault_in_the_vm_is_named(doctor_lab, scenario, changes, ids, words):
    scenario.change_vm(**changes)
    assert_names(doctor_lab.show(scenario).doctor(), ids, words)


def test_a_fault_in_the_other_vcenter_is_named(doctor_lab, scenario):
    scenario.change_setup(1, datacenters=["dc"])
    assert_names(doctor_lab.show(scenario).doctor(), "vcenter.datacenters", "no datacenter DC; the account sees dc")
    scenario.change_setup(1, datacenters=["DC"], categories=["k8s-region"], tags=[REGION])
    assert_names(doctor_lab.show(scenario).doctor(), "vcenter.tag-categories", "no tag category k8s-zone")
    scenario.setups[1] = replace(doctor_lab.healthy().setups[1], vms=[SERVER.vm()])
    assert_names(doctor_lab.show(scenario).doctor(), "vcenter.vm", "2 VMs")


def test_a_closed_port_is_named_and_the_other_vcenter_is_still_examined(doctor_lab, scenario):
    scenario.vcenter(1)["port"] = free_port()
    report = doctor_lab.show(scenario).doctor()
    assert_names(report, "vcenter.connect", "refused")
    assert "localhost could not be searched" in report.said("vcenter.vm")


def test_a_name_that_does_not_resolve_is_named(doctor_lab, scenario):
    scenario.vcenter()["host"] = "vcenter.invalid"
    report = doctor_lab.show(scenario).doctor(under=["unshare", "--net"])
    assert "vcenter.dns" in report.ids("fail")
    assert "vcenter.invalid does not resolve" in report.said("vcenter.dns")


def test_a_tag_that_is_no_label_value_is_named(doctor_lab, scenario):
    scenario.change_setup(tags=tags("Hall 1"))
    assert "`Hall 1` cannot be" in doctor_lab.show(scenario).doctor().said("vcenter.cpi-tags")


def test_a_workers_guest_name_is_examined_from_a_server(doctor_lab, scenario):
    assert doctor_lab.show(scenario).doctor("--node", WORKER.name).problems() == set()
    scenario.change_vm(1, host_name="worker-1.example.com")
    assert doctor_lab.show(scenario).doctor("--node", WORKER.name).problems() == set(), "it has its provider ID already"
    scenario.leave_uninitialised(WORKER.name)
    report = doctor_lab.show(scenario).doctor("--node", WORKER.name)
    assert report.problems() == {"vcenter.guest-name", "node.uninitialized"}
    assert "worker-1.example.com, but the CPI looks for exactly worker-1" in report.said("vcenter.guest-name")
    assert_names(doctor_lab.doctor("--node", "nobody"), "cluster.node", "no Node nobody")


def test_a_vm_with_the_name_of_a_host_that_is_no_vm_is_named(doctor_lab, scenario):
    scenario.objects[WORKER.name]["spec"] = {"taints": []}
    assert_names(doctor_lab.show(scenario).doctor("--node", WORKER.name), "vcenter.guest-name", "not a VM, but")


def test_a_stranger_with_the_nodes_host_name_is_named_in_any_vcenter(doctor_lab, scenario):
    stranger = replace(Machine("stranger", 9, "b").vm(), host_name=SERVER.name)
    scenario.change_setup(1, vms=[WORKER.vm(), stranger])
    report = doctor_lab.show(scenario).doctor()
    assert (report.problems(), report.exit_code) == ({"vcenter.name-conflict"}, 0), "it has its provider ID already"
    scenario.leave_uninitialised(SERVER.name)
    report = doctor_lab.show(scenario).doctor()
    assert report.ids("fail") == {"vcenter.name-conflict", "node.uninitialized"}
    assert "stranger in DC of localhost" in report.said("vcenter.name-conflict")
    assert "rollout restart" in report.said("vcenter.name-conflict")

    scenario.change_setup(1, datacenters=["DC", "Unlisted"], vms=[WORKER.vm(), replace(stranger, datacenter=1)])
    assert doctor_lab.show(scenario).doctor().problems() == {"node.uninitialized"}


def test_a_region_and_zone_in_two_vcenters_is_named(doctor_lab, scenario):
    """Also where it is not the zone of the node that asks."""
    scenario.change_setup(0, tags=[*tags("a"), Tag("folder", "k8s-zone", "b")])
    scenario.change_setup(1, tags=tags("b"))
    assert_names(
        doctor_lab.show(scenario).doctor(), "vcenter.zones", "region north, zone b leads to 127.0.0.1, localhost"
    )
    scenario.change_setup(1, tags=[Tag("datacenter", "k8s-region", "south"), Tag("cluster", "k8s-zone", "a")])
    assert doctor_lab.show(scenario).doctor().problems() == set()


def test_a_storage_policy_must_be_in_every_vcenter(doctor_lab, scenario):
    scenario.spec["vsphere"]["csi"] = {"storage-class": {"storage-policy": "gold"}}
    assert_names(
        doctor_lab.show(scenario).doctor(), "vcenter.storage-policy", "no storage policy gold; the account sees"
    )
    scenario.spec["vsphere"]["csi"] = {"storage-class": {"storage-policy": "vSAN Default Storage Policy"}}
    report = doctor_lab.show(scenario).doctor()
    assert (report.problems(), "vcenter.storage-policy" in report.ids("pass")) == (set(), True)
    scenario.change_setup(1, faults=[Fault("PbmQueryProfile", "reply", 503)])
    assert doctor_lab.show(scenario).doctor().ids("could-not-check") == {"vcenter.storage-policy"}


def test_a_datastore_must_be_in_one_of_the_vcenters(doctor_lab, scenario, tmp_path):
    scenario.change_setup(1, datastore=tmp_path)
    scenario.spec["vsphere"]["csi"] = {"storage-class": {"datastore-url": f"{tmp_path}/"}}
    assert_names(doctor_lab.show(scenario).doctor(), "vcenter.datastore", f"the account sees {tmp_path}")
    scenario.spec["vsphere"]["csi"] = {"storage-class": {"datastore-url": str(tmp_path)}}
    report = doctor_lab.show(scenario).doctor()
    assert (report.problems(), "vcenter.datastore" in report.ids("pass")) == (set(), True)


@pytest.mark.parametrize(("name", "written"), [("DC [prod]", "DC [prod]"), ("DC*", "DC\\*")])
def test_a_datacenter_whose_name_looks_like_a_pattern_is_found(doctor_lab, scenario, name, written):
    scenario.change_setup(datacenters=[name, "DC p"])
    scenario.vcenter()["datacenters"] = [written]
    assert doctor_lab.show(scenario).doctor().problems() == set()


def test_a_pattern_that_matches_two_datacenters_is_named(doctor_lab, scenario):
    scenario.change_setup(datacenters=["DC?", "DC2"])
    scenario.vcenter()["datacenters"] = ["DC?"]
    assert_names(doctor_lab.show(scenario).doctor(), "vcenter.datacenters", "read as a pattern")


def test_unusual_but_sound_set_ups_pass(doctor_lab, scenario):
    static = f"network: {{ethernets: {{a: {{addresses: [{SERVER.address}/24]}}}}}}"
    scenario.change_vm(nics=[Nic(["192.0.2.99", SERVER.address])], extra_config=metadata(static))
    on_host = [Tag("host", "k8s-region", "north"), Tag("host", "k8s-zone", "a"), Tag("cluster", "k8s-zone", "z")]
    scenario.change_setup(datacenters=["europe/R&D", "R&D"], page_size=1, tags=on_host)
    scenario.vcenter()["datacenters"] = ["/europe/R&D"]
    scenario.vcenter(1)["thumbprint"] = scenario.setups[1].tls.thumbprint("sha1").lower()
    report = doctor_lab.show(scenario).doctor()
    assert (report.problems(), report.ids("could-not-check")) == (set(), set())
    assert "200 ContinueRetrievePropertiesEx" in doctor_lab.simulators[0].calls()


CERTIFICATES = {
    "another CA": (0, {}, False, "not signed by `ca`"),
    "another name": (0, {"names": "DNS:other.example.com"}, True, "not for 127.0.0.1"),
    "expired": (0, {"days": -1}, True, "expired"),
    "renewed since the thumbprint": (1, {}, False, "does not match `thumbprint`"),
}


@pytest.mark.parametrize(("index", "options", "by_ca", "words"), CERTIFICATES.values(), ids=CERTIFICATES)
def test_an_untrusted_certificate_gets_no_request(doctor_lab, scenario, tmp_path, index, options, by_ca, words):
    tls = certificate(tmp_path, "vc", issuer=doctor_lab.ca if by_ca else certificate(tmp_path, "other"), **options)
    scenario.change_setup(index, tls=tls)
    report = doctor_lab.show(scenario).doctor()
    assert_names(report, "vcenter.tls", words)
    assert tls.thumbprint() in report.said("vcenter.tls")
    assert doctor_lab.simulators[index].calls() == []


def test_a_thumbprint_does_not_excuse_expiry(doctor_lab, scenario, tmp_path):
    scenario.change_setup(1, tls=certificate(tmp_path, "vc", days=-1))
    scenario.vcenter(1)["thumbprint"] = scenario.setups[1].tls.thumbprint()
    assert_names(doctor_lab.show(scenario).doctor(), "vcenter.tls", "expired")


def test_the_hosts_own_store_is_not_trusted_and_insecure_is(doctor_lab, scenario):
    del scenario.vcenter()["ca"]
    report = doctor_lab.show(scenario).doctor(under=["env", f"SSL_CERT_FILE={doctor_lab.ca.pem}"])
    assert report.problems() == {"spec.trust", "vcenter.tls"}
    scenario.vcenter()["insecure"] = True
    assert doctor_lab.show(scenario).doctor().problems() == {"spec.trust"}


def test_refused_credentials_are_sent_once_until_the_operator_asks_or_changes_them(doctor_lab, scenario):
    scenario.change_setup(password="the-real-one")
    vcenter = doctor_lab.show(scenario).simulators[0]
    together = [subprocess.Popen(doctor_lab.command("doctor"), stdout=subprocess.DEVNULL) for _ in range(4)]
    assert [each.wait() for each in together] == [1] * 4
    assert_names(doctor_lab.doctor(), "vcenter.login", "not sent again")
    assert vcenter.login_attempts() == 1

    assert_names(doctor_lab.doctor("--retry-login"), "vcenter.login", "InvalidLogin")
    assert vcenter.login_attempts() == 2
    record = doctor_lab.root / "var/lib/rke2-init/refused-logins"
    assert (record.stat().st_mode & 0o777, MARKER in record.read_text()) == (0o600, False)

    scenario.vcenter()["password"] = "the-real-one"
    doctor_lab.write_spec(scenario.spec)
    assert "vcenter.login" not in doctor_lab.doctor().problems()


def test_a_password_that_one_vcenter_refused_is_not_sent_to_the_next(doctor_lab, scenario):
    scenario.vcenter()["password"] = scenario.vcenter(1)["password"] = f"{MARKER}-stale"
    doctor_lab.show(scenario).doctor()
    doctor_lab.doctor()
    assert [simulator.login_attempts() for simulator in doctor_lab.simulators] == [1, 0]


def test_a_refusal_by_the_tagging_service_is_remembered_too(doctor_lab, scenario):
    scenario.change_setup(faults=[Fault("POST session", "reply", 401)])
    assert_names(doctor_lab.show(scenario).doctor(), "vcenter.login", "REST login")
    assert_names(doctor_lab.doctor(), "vcenter.login", "not sent again")


ENDLESS_PAGE = soap("<XResponse><returnval><token>1</token></returnval></XResponse>")
MANY_ATTRIBUTES = "<a " + " ".join(f'a{number}=""' for number in range(300_000)) + "/>"
ECHO = soap(f"<s:Fault><faultstring><![CDATA[\u202e{PASSWORDS[0]}\n{'x' * 9000}]]></faultstring></s:Fault>")
BAD_REPLIES = {
    "silent": ([Fault("RetrieveServiceContent", "silent")], "no answer within"),
    "dripping": ([Fault("FindAllByUuid", "slow")], "no answer within"),
    "slow to parse": ([Fault("FindAllByUuid", "reply", body=MANY_ATTRIBUTES)], "FindAllByUuid"),
    "endless": ([Fault("RetrievePropertiesEx", "huge")], "over the limit of 16 MiB"),
    "endless pages": (
        [Fault(call, "reply", body=ENDLESS_PAGE) for call in ("RetrievePropertiesEx", "ContinueRetrievePropertiesEx")],
        "over the limit of 1000 pages",
    ),
    "a web page": ([Fault("RetrieveServiceContent", "reply", body="<html><p></html>")], "not valid XML"),
    "a redirect": ([Fault("RetrieveServiceContent", "reply", 302)], "HTTP status: 302"),
    "tags down": ([Fault("GET category", "reply", 503)], "HTTP status: 503"),
    "tags malformed": ([Fault("POST tag-association", "reply", body='{"value": 7}')], "not the expected JSON"),
    "quotes the password": ([Fault("FindAllByUuid", "reply", 500, ECHO)], " <secret> xxx"),
}


@pytest.mark.parametrize("name", BAD_REPLIES)
def test_a_bad_reply_gets_a_clear_result(doctor_lab, scenario, name):
    faults, words = BAD_REPLIES[name]
    scenario.change_setup(faults=faults)
    waits = name in ("silent", "dripping", "slow to parse")
    report = doctor_lab.show(scenario).doctor(
        "--timeout", "3s" if waits else "60s", under=["prlimit", "--data=536870912"]
    )
    assert "vcenter.api" in report.ids("fail")
    assert words in report.said("vcenter.api")
    assert max(len(check["message"]) for check in report.checks) < 700


def test_a_failed_logout_is_a_warning(doctor_lab, scenario):
    scenario.change_setup(faults=[Fault("Logout", "reply", 500)])
    report = doctor_lab.show(scenario).doctor()
    assert (report.problems(), report.exit_code) == ({"vcenter.logout"}, 0)


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_run_logs_out(doctor_lab, scenario, interruption):
    scenario.change_setup(faults=[Fault("FindAllByUuid", "silent")])
    doctor_lab.show(scenario)
    with subprocess.Popen(doctor_lab.command("doctor", "--timeout", "5m")) as doctor:
        wait_for(lambda: "fault FindAllByUuid" in doctor_lab.simulators[0].calls(), "the search")
        assert doctor_lab.simulators[0].open_sessions() == 2
        doctor.send_signal(interruption)
    assert doctor.returncode == 1
    assert [simulator.open_sessions() for simulator in doctor_lab.simulators] == [0, 0]
