"""The four files in cloud-init/, booted all at once as one cluster, with only their addresses and secrets filled in."""

import base64
import contextlib
from dataclasses import dataclass

import pytest
import yaml

from lab.base import REPO
from lab.nodes import Network, Node, specs
from lab.nodes.api import Api
from lab.nodes.machine import GATEWAY
from lab.nodes.node import ADMIN_KUBECONFIG, MANIFESTS, SPEC
from lab.supervisor import eventually, has_started
from lab.vm import Dmi, NodeVm, clone, template, vmware

pytestmark = pytest.mark.long
VIP = "10.77.0.10"
TOKEN, AGENT_TOKEN, PASSWORD = "MARKER-5f1c9e2b7d", "agents-8a3d6c0e4f", "MARKER-vcenter"
FILLED_IN = {
    "192.0.2.": "10.77.0.",
    "vcenter.example.com": specs.VSPHERE["vcenters"][0]["host"],
    "replace-this-server-token": TOKEN,
    "replace-this-agent-token": AGENT_TOKEN,
    "replace-this-password": PASSWORD,
}
BIOS_UUID = "4234f376-a76a-b1ba-b374-0c37a1413b{}"
BARE_METAL = Dmi("Dell Inc.", "PowerEdge R650", "7XK2LM3", "4c4c4544-0058-4b10-8032-b7c04f4c4d33")
# By the host name that each file sets: the file, the last part of its address, and its firmware.
MACHINES = {
    "cp-1": ("first-server", 11, vmware(BIOS_UUID.format(11))),
    "cp-2": ("joining-server", 12, vmware(BIOS_UUID.format(12))),
    "cp-3": ("control-host", 13, BARE_METAL),
    "worker-1": ("worker", 21, vmware(BIOS_UUID.format(21))),
}
SERVERS = ["cp-1", "cp-2", "cp-3"]


def user_data(file):
    text = (REPO / f"cloud-init/{file}.yaml").read_text()
    for example, own in FILLED_IN.items():
        text = text.replace(example, own)
    assert "replace-this" not in text
    return text


def hold_the_vip(vm):
    """As kube-vip would by its manifest. It does not run here."""
    objects = yaml.safe_load_all(vm.sh(f"cat {MANIFESTS}/rke2-init-kube-vip.yaml"))
    (pod,) = (item["spec"]["template"]["spec"] for item in objects if item["kind"] == "DaemonSet")
    settings = {entry["name"]: entry.get("value") for entry in pod["containers"][0]["env"]}
    vm.sh(f"ip address add {settings['address']}/32 dev eth0")


@dataclass
class Site:
    network: Network
    vms: dict[str, NodeVm]
    # An operator's machine.
    desk: Node

    def api(self, server="cp-1") -> Api:
        """Through the VIP, which the server's certificate must therefore name."""
        self.desk.write(ADMIN_KUBECONFIG, self.vms[server].sh(f"cat {ADMIN_KUBECONFIG}").replace("127.0.0.1", VIP))
        return self.desk.api()


@pytest.fixture(scope="module")
def site(node_image, tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    golden = template(folder / "golden.raw")
    with Network(node_image) as network, contextlib.ExitStack() as stack:
        vms = {}
        for name, (file, last, dmi) in MACHINES.items():
            eth0 = {"addresses": [f"10.77.0.{last}/24"], "gateway4": GATEWAY}
            disk = clone(golden, folder / f"{name}.qcow2")
            vm = NodeVm(disk, user_data=user_data(file), dmi=dmi, hostname=None, eth0=eth0, switch=network)
            vms[name] = stack.enter_context(vm)
        for vm in vms.values():
            vm.assert_spec_is_taken()
        vms["cp-1"].wait_until_joined("server")
        hold_the_vip(vms["cp-1"])
        for name, vm in vms.items():
            vm.wait_until_joined("server" if name in SERVERS else "agent")
        yield Site(network, vms, network.node("desk", "10.77.0.100").boot())


def test_the_first_server_creates_one_cluster_and_the_others_join_it_at_the_vip(site):
    first = {name: vm.events("created", "joined")[:1] for name, vm in site.vms.items() if name in SERVERS}
    assert [events[0]["event"] for events in first.values()] == ["created", "joined", "joined"]
    ready = [vm.events("ready")[-1] for vm in site.vms.values()]
    assert [event["name"] for event in ready] == list(MACHINES)
    assert len({event["cluster"] for event in ready}) == 1
    for name, vm in site.vms.items():
        config = vm.config()
        assert (config["server"], config["node-ip"]) == (f"https://{VIP}:9345", [f"10.77.0.{MACHINES[name][1]}"])
        assert vm.sh(f"stat --format %a {SPEC}") == "600"
        vm.wait("rke2-init status", timeout=120)


def test_a_further_server_has_the_first_ones_spec_word_for_word(site):
    assert site.vms["cp-2"].sh(f"cat {SPEC}") == site.vms["cp-1"].sh(f"cat {SPEC}")


def test_the_cpi_and_the_csis_node_plugin_leave_the_control_host_alone(site):
    api = site.api()
    for name, (_, last, dmi) in MACHINES.items():
        node = api.get(f"/api/v1/nodes/{name}")
        found = node["spec"].get("providerID"), node["metadata"]["labels"].get("rke2-init/platform") == "vsphere"
        assert found == ((None, False) if dmi is BARE_METAL else (f"vsphere://{BIOS_UUID.format(last)}", True))
        assert "uninitialized" not in str(node["spec"])
    csi = api.get("/apis/helm.cattle.io/v1/namespaces/kube-system/helmchartconfigs/rancher-vsphere-csi")
    assert yaml.safe_load(csi["spec"]["valuesContent"])["csiNode"]["nodeSelector"]["rke2-init/platform"] == "vsphere"


def test_the_cluster_has_the_vcenters_password_and_the_worker_only_the_agent_token(site):
    secrets = site.api().items("/api/v1/namespaces/kube-system/secrets")
    values = [base64.b64decode(value).decode() for secret in secrets for value in secret.get("data", {}).values()]
    assert PASSWORD in values
    worker = site.vms["worker-1"]
    assert worker.config()["token"] == AGENT_TOKEN
    assert worker.run("grep -rl MARKER /etc/r* /var/lib/cloud /var/lib/r*").stdout == ""


def test_the_first_server_is_rebuilt_from_the_same_spec_and_joins(site):
    """The new one is a namespace node, which spares a fifth boot."""
    spec, api = site.vms["cp-1"].sh(f"cat {SPEC}"), site.api()
    (created,) = site.vms["cp-1"].events("created")
    for name in ("worker-1", "cp-1"):
        site.vms[name].__exit__()
    hold_the_vip(site.vms["cp-2"])
    site.desk.ip("neighbour flush all")
    rebuilt = site.network.node("cp-1", "10.77.0.11")
    rebuilt.write(SPEC, spec)
    assert "member cp-1-" in rebuilt.boot().wait_for_finding("join.member") and not has_started(rebuilt)
    eventually(lambda: api.delete("/api/v1/nodes/cp-1"), "the old Node to be deleted")
    (joined,) = eventually(lambda: rebuilt.events("created", "joined"), "the new server's datastore")
    assert (joined["event"], joined["cluster"]) == ("joined", created["cluster"])
