"""`doctor` against a real API server: one planted fault at a time, and exactly that is named."""

import copy
import socket

import pytest

from lab.doctor.scenario import CHART, CPI, CSI, CSI_NODE, JOB, MARKER, SERVER, WORKER, ZONE, running_pod, tags

FAULTS = []


def fault(check_id, words):
    def register(plant):
        FAULTS.append(pytest.param(plant, check_id, words, id=plant.__name__))

    return register


@fault("cluster.node", "no Node cp-1")
def node_deleted(scenario):
    del scenario.objects["cp-1"]
    scenario.spec["ignore-checks"] = ["cluster.zone-spread"]


@fault("node.ready", "cni plugin not initialized")
def node_not_ready(scenario):
    ready = {"type": "Ready", "status": "False", "message": "cni plugin not initialized"}
    scenario.objects["cp-1"]["status"]["conditions"] = [ready]


@fault("node.uninitialized", f"rollout restart daemonset {CPI}")
def node_uninitialised(scenario):
    scenario.leave_uninitialised("cp-1")


@fault("node.provider-id", SERVER.swapped_uuid)
def provider_id_in_the_other_byte_order(scenario):
    scenario.objects["cp-1"]["spec"]["providerID"] = f"vsphere://{SERVER.swapped_uuid}"


@fault("node.provider-id", "rke2://cp-1")
def provider_id_of_the_built_in_controller(scenario):
    scenario.objects["cp-1"]["spec"]["providerID"] = "rke2://cp-1"


@fault("cluster.node-addresses", "192.0.2.99")
def node_with_another_address(scenario):
    scenario.objects["cp-1"]["status"]["addresses"][0]["address"] = "192.0.2.99"


@fault("cluster.node-zone", "zone a, but vCenter says region north, zone d")
def vm_moved_to_another_zone(scenario):
    scenario.change_setup(tags=tags("d"))


@fault("cluster.other-nodes", "doctor --node worker-1")
def worker_uninitialised(scenario):
    scenario.leave_uninitialised(WORKER.name)


@fault("cluster.machine-ids", "(cp-2, worker-1)")
def shared_machine_id(scenario):
    scenario.objects["cp-2"]["status"]["nodeInfo"]["machineID"] = f"{WORKER.number:032x}"


@fault("cluster.system-uuids", "(cp-2, worker-1)")
def shared_system_uuid(scenario):
    scenario.objects["cp-2"]["status"]["nodeInfo"]["systemUUID"] = WORKER.swapped_uuid.upper()


@fault("cluster.version-skew", "there is worker-1 (v1.35.1+rke2r1)")
def worker_newer_than_a_server(scenario):
    for name, version in (("cp-2", "v1.34.1+rke2r1"), ("worker-1", "v1.35.1+rke2r1")):
        scenario.objects[name]["status"]["nodeInfo"]["kubeletVersion"] = version


@fault("cluster.zone-spread", "losing north/b stops")
def two_of_three_servers_in_one_zone(scenario):
    scenario.objects["cp-3"]["metadata"]["labels"][ZONE] = "b"


@fault("cluster.chart-jobs", "because the chart rejects its values")
def install_job_crashes(scenario):
    scenario.objects[JOB]["status"] = {"succeeded": 0}
    scenario.objects[f"{JOB}-pod"] = running_pod(JOB, CHART | {"job-name": JOB})
    scenario.stall(JOB, "CrashLoopBackOff", exit_code=1)
    scenario.log = "Error: INSTALLATION FAILED: execution error at (templates/secret.yaml:8:24)\n"


@fault("cluster.cpi-pods", "because vCenter refuses its login")
def cpi_crashes(scenario):
    scenario.stall(CPI, "CrashLoopBackOff", exit_code=255)
    scenario.log = f"ServerFaultCode: Cannot complete login due to an incorrect user name or password. {MARKER}\n"


@fault("cluster.cpi-pods", "does not tolerate the taint dedicated:NoExecute")
def cpi_kept_off_by_a_taint(scenario):
    del scenario.objects[f"{CPI}-pod"]
    scenario.objects[CPI]["spec"]["template"]["spec"]["nodeSelector"] = {"node-role.kubernetes.io/etcd": "true"}
    for name in "cp-1", "cp-2", "cp-3":
        scenario.objects[name]["spec"]["taints"] = [{"key": "dedicated", "effect": "NoExecute"}]


@fault("cluster.cpi-pods", "is not installed")
def cpi_missing(scenario):
    del scenario.objects[CPI], scenario.objects[f"{CPI}-pod"]


@fault("cluster.csi-pods", "cannot be scheduled: 0/4 nodes are available")
def csi_controller_pending(scenario):
    pod = scenario.objects[f"{CSI}-pod"]
    del pod["spec"]["nodeName"]
    why = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "0/4 nodes are available"}
    pod["status"] = {"conditions": [why]}


@fault("cluster.csi-pods", "cannot pull example")
def csi_image_missing(scenario):
    scenario.stall(CSI_NODE, "ImagePullBackOff")


@fault("cluster.csi-role", "may not create, get, list, watch, delete cnsvolumeinfoes")
def csi_role_missing(scenario):
    scenario.unapplied = ["ClusterRoleBinding"]


@fault("cluster.csi-topology", "on worker-1")
def node_plugin_started_before_topology(scenario):
    scenario.objects["worker-1-csi"] = WORKER.csi_node(keys=[])


@fault("cluster.csi-volumes", "the vCenter of block, and")
def volume_from_before_topology(scenario):
    for name, handle in {"block": "8aa7179c", "share": "file:8aa7179c"}.items():
        source = {"driver": "csi.vsphere.vmware.com", "volumeHandle": handle}
        spec = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "csi": source}
        scenario.objects[name] = {
            "apiVersion": "v1",
            "kind": "PersistentVolume",
            "metadata": {"name": name},
            "spec": spec,
        }


@fault("cluster.storage-class", "differs from the spec in reclaimPolicy")
def class_that_could_not_be_changed(scenario):
    scenario.live_spec = copy.deepcopy(scenario.spec)
    scenario.spec["vsphere"]["csi"] = {"storage-class": {"reclaim-policy": "Retain"}}


@fault("cluster.chart-values", "HelmChartConfig rancher-vsphere-csi differs in csiNode.maxVolumesPerNode")
def stale_server_rolled_values_back(scenario):
    scenario.live_spec = copy.deepcopy(scenario.spec)
    scenario.spec["charts"] = {"rancher-vsphere-csi": {"csiNode": {"maxVolumesPerNode": "20"}}}


@fault("cluster.chart-values", "differs in localhost.password")
def stale_server_rolled_a_password_back(scenario):
    scenario.live_spec = copy.deepcopy(scenario.spec)
    scenario.live_spec["vsphere"]["vcenters"][1]["password"] = f"{MARKER}-old"


@pytest.mark.parametrize(("plant", "check_id", "words"), FAULTS)
def test_a_fault_in_the_cluster_is_named(doctor_lab, scenario, plant, check_id, words):
    plant(scenario)
    report = doctor_lab.show(scenario).doctor()
    assert report.problems() == {check_id}, report.checks
    assert words in report.said(check_id)
    assert report.exit_code == (check_id in report.ids("fail"))


def test_an_agent_reads_its_node_with_the_kubelets_credentials(doctor_lab):
    scenario = doctor_lab.healthy(WORKER)
    del scenario.spec["vsphere"]
    scenario.spec["role"] = "agent"
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        scenario.spec["cluster"]["endpoint"] = f"127.0.0.1:{closed.getsockname()[1]}"
        scenario.leave_uninitialised(WORKER.name)
        report = doctor_lab.show(scenario).doctor()
    assert report.problems() == {"node.uninitialized", "join.unreachable"}
    assert "doctor --node worker-1` on a server" in report.said("node.uninitialized")
    assert [simulator.calls() for simulator in doctor_lab.simulators] == [[], []]


def test_an_api_server_that_refuses_stays_silent_or_babbles_is_named(doctor_lab, scenario):
    kubeconfig = doctor_lab.show(scenario).root / "etc/rancher/rke2/rke2.yaml"
    good = kubeconfig.read_text()
    kubeconfig.write_text(good.replace('"token": "', f'"token": "{MARKER}'))
    report = doctor_lab.doctor()
    assert (report.problems(), "Unauthorized" in report.said("cluster.api")) == ({"cluster.api"}, True)
    assert "vcenter.vm" in report.ids("pass")

    with socket.create_server(("127.0.0.1", 0)) as silent:
        kubeconfig.write_text(good.replace(f":{doctor_lab.cluster.port}", f":{silent.getsockname()[1]}"))
        assert "cluster.api" in doctor_lab.doctor("--timeout", "1s").ids("fail")

    # The lab's kubelet has the API server's certificate, and answers everything with the scenario's log.
    kubeconfig.write_text(good.replace(f":{doctor_lab.cluster.port}", f":{doctor_lab.kubelet_port}"))
    for reply, words in ("<html>", "cannot read the reply"), (" " * (257 << 20), "over the limit of 256 MiB"):
        scenario.log = reply
        assert words in doctor_lab.doctor("--timeout", "2m").said("cluster.api")

    kubeconfig.write_text(f"users: [{MARKER}")
    assert "not a valid kubeconfig" in doctor_lab.doctor().said("cluster.api")
