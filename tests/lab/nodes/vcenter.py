"""A server with a vCenter simulator."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from lab.nodes import Network, Node, specs
from lab.nodes.node import Json
from lab.vcsim import Nic, Setup, Simulator, Vm, certificate


@contextlib.contextmanager
def server_beside_a_vcenter(
    network: Network, folder: Path, prepare: Callable[[Node, Json], None] = Node.give, **changes: Any
) -> Iterator[tuple[Node, Simulator]]:
    """The simulator listens on the node's own loopback. `prepare` gives the node its spec."""
    node = network.node("cp-1").boot()
    vm = Vm("cp-1", str(node.uuid), "cp-1", [Nic([node.address])], version="vmx-13", tools_late=2)
    setup = Setup(certificate(folder, "vc"), vms=[vm], **changes)
    with contextlib.ExitStack() as stack:
        with node.inside_its_network():
            vcenter = stack.enter_context(Simulator(folder, setup))
        entry = {"host": "127.0.0.1", "port": vcenter.port, "datacenters": ["DC"], "username": setup.username}
        entry |= {"password": setup.password, "thumbprint": setup.tls.thumbprint()}
        prepare(node, specs.lone_server(provider="vsphere", vsphere={"cluster-id": "lab-7f3a", "vcenters": [entry]}))
        yield node, vcenter
