"""The `cluster` commands: on 20 real daemons under systemd, and on up to 1,000 simulated ones."""

import itertools
import re
import ssl
import statistics
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import yaml

from lab.api_relay import ApiRelay
from lab.base import binary, run
from lab.bench import Row, duration, median_seconds, megabytes, processor_time, seconds_of, shares
from lab.fleet import Fleet, mirror
from lab.kube import Cluster
from lab.nodes import Network, Node, build_image
from standins.cluster.daemons import Daemons

WORKERS = 20
WORKERS_ONLY = ("--selector", "!node-role.kubernetes.io/control-plane")
# As `Fleet` sets it.
STEADY = 1.0
# Ansible's default number of forks.
AT_ONCE = 5
PARAMETERS = ("keepalive_time", "keepalive_probes", "keepalive_intvl", "fin_timeout", "syn_retries")
SYSCTL_FILE = "/etc/sysctl.d/90-rke2-init.conf"
# The stand-ins for RKE2 share this machine's cores, and would use them up with their polling.
RKE2_REST = "2"


def live_change(fleet: Fleet, name: str) -> tuple[float, str]:
    """The parameter has its value already, so that the file is all that changes, as in the play."""
    value = fleet.workers[0].run("cat", f"/proc/sys/net/ipv4/{name}").stdout.strip()
    layer = fleet.layer("tcp", {"host": {"sysctl": {f"net.ipv4.{name}": value}}})
    with processor_time(**fleet.network.cgroups(fleet.servers[0], fleet.workers)) as cpu:
        began = time.time()
        quietly(fleet, "apply", layer, "--yes", f"--max-unavailable={AT_ONCE}", *WORKERS_ONLY)
    assert all(name in worker.read(SYSCTL_FILE) for worker in fleet.workers)
    return last_write(fleet.workers, SYSCTL_FILE) - began, shares(cpu)


def ansible_copy(fleet: Fleet, name: str) -> float:
    """As quick as a play can be: no SSH and no facts. It writes to each node's disk from outside."""
    path, folder = f"/etc/{name}", fleet.folder
    hosts = {worker.name: {"target": str(worker.path(path))} for worker in fleet.workers}
    task = {"copy": {"dest": "{{ target }}", "content": fleet.workers[0].read(SYSCTL_FILE), "mode": "0644"}}
    settings = {"ansible_python_interpreter": "/usr/bin/python3", "ansible_pipelining": True}
    play = {"hosts": "all", "connection": "local", "gather_facts": False, "vars": settings, "tasks": [task]}
    (folder / "hosts.yaml").write_text(yaml.safe_dump({"all": {"hosts": hosts}}))
    (folder / "play.yaml").write_text(yaml.safe_dump([play]))
    began = time.time()
    run("ansible-playbook", f"--forks={AT_ONCE}", "--inventory", folder / "hosts.yaml", folder / "play.yaml")
    return last_write(fleet.workers, path) - began


def last_write(nodes: list[Node], path: str) -> float:
    return max(node.path(path).stat().st_ctime for node in nodes)


def quietly(fleet: Fleet, *arguments: str) -> None:
    with fleet.start(*arguments) as process:
        output = process.communicate()[0]
    assert process.returncode == 0, output


def own_times(fleet: Fleet) -> list[float]:
    """From one RKE2's READY to the next one's stop, less the steady period."""
    workers = fleet.workers[:6]
    for worker in workers:
        worker.unswitch("shortest-rest")
    selector = f"kubernetes.io/hostname in ({','.join(worker.name for worker in workers)})"
    quietly(fleet, "apply", fleet.layer("mirror", mirror("a.example")), "--yes", "--selector", selector)

    def moment(worker: Node, name: str) -> float:
        return int(worker.unit("rke2-agent", f"{name}TimestampMonotonic")) / 1e6

    return [moment(b, "ActiveExit") - moment(a, "ActiveEnter") - STEADY for a, b in itertools.pairwise(workers)]


def on_real_daemons(scratch: Path) -> Iterator[Row]:
    with Network(build_image(scratch / "image"), real_disk=True, real_control_plane=True) as network:
        fleet = Fleet(network, scratch)
        fleet.add_server(network.node("cp-1").boot())
        for number in range(WORKERS):
            fleet.add_worker(f"w-{number:02}").switch("shortest-rest", RKE2_REST)
        fleet.servers[0].switch("shortest-rest", RKE2_REST)

        ours, cpu = statistics.median_low(live_change(fleet, f"tcp_{name}") for name in PARAMETERS)
        peer = statistics.median(ansible_copy(fleet, f"copied-{number}") for number in range(3))
        yield Row(
            f"A live change, until the last of {WORKERS} nodes has written its file",
            f"{duration(ours)}: {peer / ours:.1f} times faster; {cpu}",
            f"an Ansible `copy` without SSH: {duration(peer)}",
            "10 times faster",
            peer / ours >= 10,
        )
        times = own_times(fleet)
        yield Row(
            "A rollout's own time for each agent, beyond RKE2's restart and the steady period",
            f"{duration(statistics.median(times))}; at most {duration(max(times))}",
            target="under 250 ms",
            met=statistics.median(times) < 0.25,
        )


def writes(cluster: Cluster) -> int:
    """By the API server's own count, so with the daemons' answers."""
    counters = re.findall(r"(?m)^apiserver_request_total\{(.*)\} (\S+)$", cluster.kubectl("get", "--raw=/metrics"))
    is_write = re.compile(r'code="20\d".*resource="(nodes|configmaps|secrets)".*verb="(PATCH|POST|PUT|DELETE)"')
    return sum(int(float(count)) for labels, count in counters if is_write.search(labels))


def rollout_cost(cluster: Cluster, layer: Path) -> tuple[int, int]:
    """Writes, and the bytes that the command sends and receives."""
    before, user = writes(cluster), yaml.safe_load(cluster.kubeconfig.read_text())["users"][0]["user"]
    with ApiRelay(cluster.port, ssl.create_default_context(cafile=cluster.ca)) as relay:
        kubeconfig = relay.kubeconfig(layer.with_suffix(".kubeconfig"), user)
        run(binary(), "cluster", "--kubeconfig", kubeconfig, "apply", layer, "--yes", "--no-snapshot")
    return writes(cluster) - before, relay.bytes


def on_simulated_daemons(scratch: Path) -> Iterator[Row]:
    with Cluster(scratch) as cluster, Daemons(cluster) as daemons:
        command = partial(run, binary(), "cluster", "--kubeconfig", cluster.kubeconfig)
        layer, costs = scratch / "mirror.yaml", []

        def dry_run(mirrors: int, runs: int) -> Row:
            hosts = {f"registry-{n}.example.com": {"endpoint": [f"https://m{n}.example.com"]} for n in range(mirrors)}
            layer.write_text(yaml.safe_dump({"registries": {"mirrors": hosts}}))
            measure = (
                f"`cluster apply --dry-run` of {layer.stat().st_size:,} bytes on {daemons.count:,} simulated nodes"
            )
            return Row(measure, duration(median_seconds(partial(command, "apply", layer, "--dry-run"), runs)))

        for count in (20, 200):
            daemons.grow_to(count)
            if count == 20:
                yield dry_run(mirrors=1, runs=5)
            layer.write_text(yaml.safe_dump(mirror(f"for-{count}.example")))
            costs.append(rollout_cost(cluster, layer))
            daemons.wait_until_idle()
        for what, show, small, large in zip(("writes", "bytes"), ("{:,}".format, megabytes), *costs, strict=True):
            ours = f"{show(large)}: {large / small:.1f} times"
            measure = f"A rollout with restarts on 200 simulated nodes: the API server's {what}"
            # A tenth is left for the requests whose number depends on timing.
            yield Row(measure, ours, f"20 nodes: {show(small)}", "linear: 10 times", large / small <= 11)

        daemons.grow_to(1000)
        yield dry_run(mirrors=3000, runs=1)
        ours_s = median_seconds(partial(command, "status", "--timeout=2m"), 3)
        peer = median_seconds(partial(cluster.kubectl, "get", "nodes", "--output=json"), 3)
        floor = seconds_of(daemons.ping_all)
        yield Row(
            "`cluster status`, 1,000 simulated nodes",
            f"{duration(ours_s)}: {peer / ours_s:.2f} times as fast",
            f"`kubectl get nodes -o json`: {duration(peer)}; the pings and answers alone: {duration(floor)}",
            "twice as fast",
            peer / ours_s >= 2,
        )


def measure(scratch: Path) -> Iterator[Row]:
    yield from on_real_daemons(scratch)
    yield from on_simulated_daemons(scratch)
