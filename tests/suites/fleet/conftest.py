"""One cluster for the suite: real daemons under systemd, and real etcd and API servers with RBAC."""

import contextlib
import dataclasses

import pytest

from lab.base import rounds
from lab.fleet import Fleet
from lab.nodes import Network
from lab.vcsim import Nic, Setup, Simulator, Vm, certificate

VCENTER_PORT = 8989


@pytest.fixture(scope="package")
def site(node_image, tmp_path_factory):
    """Each server has a simulator on its own loopback, which shows which of them has logged in."""
    folder = tmp_path_factory.mktemp("fleet")
    with Network(node_image, real_control_plane=True) as network, contextlib.ExitStack() as stack:
        setup = Setup(certificate(folder, "vc"), port=VCENTER_PORT)
        entry = {"host": "127.0.0.1", "port": VCENTER_PORT, "datacenters": ["DC"], "username": setup.username}
        entry |= {"password": setup.password, "thumbprint": setup.tls.thumbprint()}
        vsphere = {"cluster-id": "lab-7f3a", "vcenters": [entry]}
        fleet, vcenters = Fleet(network, folder, {"provider": "vsphere"}, {"vsphere": vsphere}), []
        for name in ("cp-1", "cp-2", "cp-3"):
            node = network.node(name).boot()
            vms = [Vm(name, str(node.uuid), name, [Nic([node.address])])]
            (folder / name).mkdir()
            with node.inside_its_network():
                vcenters.append(stack.enter_context(Simulator(folder / name, dataclasses.replace(setup, vms=vms))))
            fleet.add_server(node)
        for number in range(rounds(2, 10)):
            fleet.add_worker(f"w-{number + 1:02}")
        yield fleet, vcenters


@pytest.fixture
def fleet(site):
    """A test leaves the cluster healthy, and may leave layers on it."""
    fleet, _ = site
    fleet.wait_until_healthy()
    fleet.forget_events()
    return fleet
