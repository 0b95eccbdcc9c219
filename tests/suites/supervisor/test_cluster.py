"""One cluster through its life, and what its gate says to newcomers."""

import contextlib
import time

import pytest

from lab.nodes import specs
from lab.nodes.machine import GATEWAY
from lab.nodes.node import DATA, STATE
from lab.supervisor import (
    authorities,
    doctor,
    eventually,
    has_started,
    member_nodes,
    node_names,
    pretend_version,
    voters_published,
    wait_at_gate,
    wait_until_ready,
)

VIP = "10.77.0.200"
TRAEFIK = "/apis/helm.cattle.io/v1/namespaces/kube-system/helmcharts/rke2-traefik"


def newcomer(cluster, /, **changes):
    return cluster.network.node("newcomer").boot(cluster.changed(**changes))


def test_three_servers_and_a_worker_come_up_from_one_spec(cluster):
    first = cluster.servers[0]
    assert node_names(first) == sorted(node.name for node in cluster.nodes)
    assert len(authorities(cluster.nodes)) == 1 and "BEGIN CERTIFICATE" in authorities(cluster.nodes).pop()
    for node in cluster.nodes:
        node.wait_for_config("server", f"https://{GATEWAY}:9345")
        assert not node.status()["restart-pending"]
    for check in ("cluster.etcd-members", "cluster.version-skew", "join.other-cluster"):
        assert doctor(first, check)["status"] == "pass"


@pytest.mark.parametrize(
    ("check", "changes", "words"),
    [
        ("join.dns", {"role": "agent", "cluster": {"endpoint": "none.lab"}}, "none.lab"),
        ("join.unreachable", {"role": "agent", "cluster": {"endpoint": f"{GATEWAY}:9"}}, "refused"),
        ("join.ca", {"cluster": {"token": f"K10{'a' * 64}::server:{specs.TOKEN}"}}, "another cluster"),
        ("join.token", {"role": "agent", "cluster": {"token": "mistyped-password"}}, "rejects"),
        ("join.agent-token", {"cluster": {"agent-token": "another-agent-token"}}, "another agent token"),
        ("join.member", {"node": {"name": "cp-2"}}, "member cp-2-"),
    ],
    ids=["dns", "unreachable", "ca", "token", "agent token", "member"],
)
def test_the_gate_names_what_keeps_a_node_out(cluster, check, changes, words):
    wait_at_gate(newcomer(cluster, **changes), check, words)


def test_the_gate_tells_a_wrong_server_token_from_a_wrong_agent_token(cluster, supervisor):
    if supervisor.is_k3s:
        pytest.skip("k3s of 2021 lists etcd's members to anybody, where RKE2 asks for the server token")
    wait_at_gate(newcomer(cluster, cluster={"token": "mistyped-password"}), "join.token", "rejects")


def test_the_gate_names_a_certificate_that_lacks_the_endpoint(cluster, supervisor):
    if supervisor.is_k3s:
        pytest.skip("k3s of 2021 adds to its certificate any name that a client asks for")
    cluster.network.dns(GATEWAY)
    wait_at_gate(newcomer(cluster, cluster={"endpoint": "kube.lab"}), "join.certificate-name", "tls-san")


def test_a_server_with_other_shared_settings_is_refused(cluster):
    rke2 = {
        "cluster-cidr": "10.80.0.0/16",
        "cni": "cilium",
        "disable": "rke2-metrics-server",
        "disable-kube-proxy": True,
        "service-node-port-range": "20000-22767",
        "datastore-endpoint": "http://10.77.0.250:2379",
    }
    cilium = {"kubeProxyReplacement": True, "k8sServiceHost": "localhost", "k8sServicePort": 6443}
    on_vsphere = {"provider": "vsphere", "vsphere": specs.VSPHERE, "ignore_checks": ["host.rke2-version"]}
    node = newcomer(cluster, rke2=rke2, charts={"rke2-cilium": cilium}, **on_vsphere)
    for difference in (
        "cluster-cidr: the cluster has 10.42.0.0/16, and this server 10.80.0.0/16",
        "cni: the cluster has canal, and this server cilium",
        "disable: the cluster has metrics-server, and this server none",
        "disable-kube-proxy: the cluster has false, and this server true",
        "service-node-port-range: the cluster has 30000-32767, and this server 20000-22767",
        "the datastore: the cluster has embedded etcd, and this server an external datastore",
        "provider: the cluster has none, and this server rancher-vsphere-cpi",
    ):
        wait_at_gate(node, "join.settings", difference)
    assert node.cli("apply").returncode == 3


def test_a_server_with_another_ingress_controller_in_a_drop_in_is_refused(cluster, supervisor):
    api = cluster.servers[0].api()
    with contextlib.ExitStack() as cleanup:
        if supervisor.is_k3s:  # It bundles none of RKE2's charts.
            metadata = {"name": "rke2-traefik", "namespace": "kube-system", "annotations": {}}
            api.create({"apiVersion": "helm.cattle.io/v1", "kind": "HelmChart", "metadata": metadata, "spec": {}})
            cleanup.callback(eventually, lambda: not api.find(TRAEFIK), "the chart to go")
            cleanup.callback(api.delete, TRAEFIK)
        node = cluster.network.node("newcomer")
        node.write("/etc/rancher/rke2/config.yaml.d/ingress.yaml", "ingress-controller: ingress-nginx\n")
        node.boot(cluster.spec)
        wait_at_gate(
            node, "join.settings", "ingress-controller: the cluster has traefik, and this server ingress-nginx"
        )


@pytest.mark.parametrize(
    ("role", "ahead", "rule"),
    [("agent", 1, "newer minor"), ("agent", -4, "three minor"), ("server", 2, "within one minor")],
)
def test_a_version_that_the_skew_policy_forbids_is_refused(cluster, role, ahead, rule):
    node = cluster.network.node("newcomer")
    version = f"v1.{cluster.minor_version + ahead}.1+rke2r1"
    pretend_version(node, version)
    wait_at_gate(
        node.boot(cluster.changed(role=role, ignore_checks=["host.rke2-version"])), "join.version", version, rule
    )
    assert node.cli("apply").returncode == 3


@contextlib.contextmanager
def frozen(cluster, peer):
    (peer.cgroup / "cgroup.freeze").write_text("1")
    yield
    (peer.cgroup / "cgroup.freeze").write_text("0")


@contextlib.contextmanager
def dropping_large_packets(cluster, peer):
    rebuilt = cluster.network.nodes[-1]
    cluster.network.ip(f"link set {rebuilt.cable} mtu 200")
    yield


@contextlib.contextmanager
def filtering_the_supervisor(cluster, peer):
    rule = f"to {cluster.network.nodes[-1].address} ipproto 6 sport 9345 blackhole"
    peer.ip(f"rule add {rule}")
    yield
    peer.ip(f"rule delete {rule}")


@contextlib.contextmanager
def stopped(cluster, peer):
    peer.run("systemctl", "stop", "rke2-server")
    yield
    peer.run("systemctl", "start", "rke2-server")


@contextlib.contextmanager
def holding_the_vip_with_nothing_behind_it(cluster, peer):
    holder = cluster.network.node("holder", VIP).boot()
    holder.init_pid()
    cluster.network.ip(f"link set {peer.cable} down")
    yield
    cluster.network.ip(f"link set {peer.cable} up")


def rebuilt_spec(peer):
    return specs.server(cluster={"endpoint": None, "vip": {"address": VIP}, "peers": [peer.address]})


@pytest.mark.parametrize(
    "fault",
    [
        frozen,
        pytest.param(dropping_large_packets, marks=pytest.mark.long),
        pytest.param(filtering_the_supervisor, marks=pytest.mark.long),
        pytest.param(stopped, marks=pytest.mark.long),
        pytest.param(holding_the_vip_with_nothing_behind_it, marks=pytest.mark.long),
    ],
)
def test_any_sign_of_a_cluster_keeps_a_rebuilt_first_server_from_creating_one(cluster, supervisor, fault):
    if supervisor.is_k3s and fault is stopped:
        pytest.skip("k3s has no static pods, so its etcd and API server stop with it")
    peer, rebuilt = cluster.servers[2], cluster.network.node("cp-1").boot()
    rebuilt.init_pid()
    with fault(cluster, peer):
        rebuilt.give(rebuilt_spec(peer))
        wait_at_gate(rebuilt, "join.founding", "sign of a cluster")
        assert "though no supervisor answers" in rebuilt.journal("--unit=rke2-init")


@pytest.mark.long
def test_a_switch_port_that_is_not_forwarding_yet_is_waited_out(cluster):
    rebuilt = cluster.network.node("cp-1").boot()
    rebuilt.init_pid()
    cluster.network.ip(f"link set {rebuilt.cable} nomaster")
    rebuilt.give(specs.merged(rebuilt_spec(cluster.servers[1]), {"cluster": {"found-window": "2s"}}))
    wait_at_gate(rebuilt, "join.founding", "switch port", cluster.servers[1].address, "50s")
    time.sleep(7)  # Two more rounds, each longer than the window.
    assert not has_started(rebuilt)
    cluster.network.ip(f"link set {rebuilt.cable} master switch")
    wait_at_gate(rebuilt, "join.member", "member cp-1-")


def test_a_restart_brings_a_changed_setting_into_force(cluster):
    server = cluster.servers[1]
    server.give(cluster.changed(rke2={"node-label": "restarted=yes"}))

    def restart():
        done = server.cli("apply", "--restart", "--wait")
        # A peer that an earlier test froze counts as down for a moment longer.
        assert done.returncode == 0 or "fleet.quorum" in done.stderr, done.stderr
        return done.returncode == 0

    eventually(restart, "the restart")
    path = f"/api/v1/nodes/{server.name}"
    eventually(lambda: server.api().get(path)["metadata"]["labels"].get("restarted") == "yes", "the label")
    assert not server.status()["restart-pending"]


def test_the_whole_cluster_comes_back_from_a_power_cut(cluster):
    before = authorities(cluster.nodes), {member["name"] for member in cluster.servers[0].etcd_members()}
    for node in cluster.nodes:
        node.power_off()
    for node in reversed(cluster.nodes):
        node.power_on()
    cluster.wait_until_healthy()
    assert (authorities(cluster.nodes), {member["name"] for member in cluster.servers[0].etcd_members()}) == before


@pytest.mark.long
def test_a_dead_etcd_member_is_named_to_a_new_server_and_by_doctor_and_retire(cluster):
    first, second, dead = cluster.servers
    dead.power_off()
    try:
        eventually(lambda: doctor(first, "cluster.etcd-members").get("status") == "fail", "doctor to fail")
        assert f"retire {dead.name}" in doctor(first, "cluster.etcd-members")["fix"]
        wait_at_gate(newcomer(cluster), "join.etcd", f"down: {dead.name}")
        refusal = first.cli("retire", second.name, "--dry-run")
        assert refusal.returncode == 3 and dead.name in refusal.stdout + refusal.stderr
        assert "join more" not in (refusal.stdout + refusal.stderr).lower()
    finally:
        cluster.remove_strangers()
        dead.power_on()
    eventually(lambda: doctor(first, "cluster.etcd-members").get("status") == "pass", "doctor to pass")


def test_a_rebuilt_first_server_joins_once_its_old_member_is_gone(cluster):
    lost, survivor = cluster.servers[:2]
    lost.power_off()
    rebuilt = cluster.servers[0] = cluster.network.node(lost.name, lost.address).boot(cluster.spec)
    assert f"kubectl delete node {lost.name}" in wait_at_gate(rebuilt, "join.member")
    eventually(lambda: survivor.api().delete(f"/api/v1/nodes/{lost.name}"), "the Node's deletion")
    assert len(authorities(cluster.wait_until_healthy().nodes)) == 1


@pytest.mark.long
def test_doctor_finds_a_second_cluster_at_a_peer(cluster):
    second = cluster.network.node("cp-0").boot(specs.lone_server(cluster={"first-server": "cp-0"}))
    wait_until_ready(second)
    first = cluster.servers[0]
    peers = [*cluster.spec["cluster"]["peers"], second.address]
    first.give(cluster.changed(cluster={"peers": peers}))
    try:
        outcome = doctor(first, "join.other-cluster")
    finally:
        first.give(cluster.spec)
    assert outcome["status"] == "fail"
    assert second.address in outcome["message"] and "has 1 etcd member" in outcome["message"]


def test_retire_takes_out_a_server_and_a_worker_that_have_been_replaced(cluster, supervisor):
    old_server, old_worker = cluster.servers[2], cluster.worker
    cluster.servers.append(cluster.network.node("cp-4").boot(cluster.spec))
    cluster.worker = cluster.network.node("worker-2").boot(cluster.changed(role="agent"))
    first = cluster.wait_until_healthy().servers[0]
    with voters_published(cluster, supervisor):
        leaving = old_server.name, old_worker.name
        eventually(lambda: first.cli("retire", *leaving, "--dry-run").returncode == 0, "every server to be a voter")
        first.run("rke2-init", "retire", *leaving, "--yes")
    cluster.servers.remove(old_server)
    assert member_nodes(first) == ["cp-1", "cp-2", "cp-4"]
    assert node_names(first) == ["cp-1", "cp-2", "cp-4", "worker-2"]
    eventually(old_server.path(f"{DATA}/server/db/etcd/tombstone").exists, "the removed member's tombstone")
    old_server.wait_for_finding("node.tombstone")
    cluster.balance()


def cut_off_first_server(cluster, name):
    """It has created a second cluster, since its peer was hidden behind an address of its own, and holds the VIP."""
    node = cluster.network.node(name).boot()
    peer = cluster.servers[1].address
    node.ip(f"address add {peer}/32 dev lo")
    changes = {
        "first-server": name,
        "peers": [peer, cluster.worker.address],
    }  # The worker refuses, so the wait is short.
    node.give(specs.merged(rebuilt_spec(cluster.servers[1]), {"cluster": changes}))
    wait_until_ready(node)
    node.ip(f"address add {VIP}/32 dev eth0")
    return node, lambda: node.ip(f"address delete {peer}/32 dev lo")


@pytest.mark.long
def test_a_second_cluster_that_a_worker_has_joined_is_reported_and_left_running(cluster):
    node, reconnect = cut_off_first_server(cluster, "cp-0")
    wait_until_ready(cluster.network.node("its-worker").boot(specs.agent(cluster={"endpoint": node.address})))
    reconnect()
    eventually(lambda: "3 etcd member" in str(node.status()["findings"]), "status to name the other cluster")
    assert node.unit("rke2-server", "ActiveState") == "active"
    assert "lasting" in node.read(f"{STATE}/state.json")


def test_a_second_cluster_that_nobody_has_joined_gives_way(cluster):
    node, reconnect = cut_off_first_server(cluster, "cp-0")
    reconnect()
    eventually(lambda: VIP not in node.run("ip", "address").stdout, "the VIP to be let go")
    assert node.run("ss", "-Hltn", "sport = 9345 or sport = 6443 or sport = 2379").stdout == ""
    node.reboot()
    told = wait_at_gate(node, "join.other-cluster", "second cluster beside")
    assert node.status()["phase"] == "held"

    node.run("sh", "-c", told.split("`")[1])
    node.run("rke2-init", "apply", "--wait")
    assert authorities([node]) == authorities(cluster.servers)
    cluster.servers[0].api().delete(f"/api/v1/nodes/{node.name}")
    eventually(lambda: node.name not in member_nodes(cluster.servers[0]), "its member's removal")
