"""Many nodes on one machine, each with a real systemd, journal and D-Bus in its own namespaces."""

from lab.nodes.image import build_image
from lab.nodes.network import Network
from lab.nodes.node import Node

__all__ = ["Network", "Node", "build_image"]
