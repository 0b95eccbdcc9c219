"""What `apply --root` writes for a node, read with PyYAML, which follows YAML 1.1 as RKE2 does."""

from __future__ import annotations

import json
import shutil
from pathlib import Path
from typing import Any

import yaml

from lab.base import REPO, binary, run
from lab.kube import Json

SAMPLES = REPO / "agent/tests/cases"


def documents(text: str) -> list[Json]:
    return [document for document in yaml.safe_load_all(text) if document]


class Rendered:
    """A sample node, with its own spec or another."""

    def __init__(self, root: Path, spec: Json | None = None, sample: str = "two-vcenters") -> None:
        self.root = root
        shutil.copytree(SAMPLES / sample / "node", root, dirs_exist_ok=True)
        if spec:
            shutil.rmtree(self.path("/etc/rke2-init/conf.d"), ignore_errors=True)
            self.path("/etc/rke2-init/config.yaml").write_text(json.dumps(spec, ensure_ascii=False))
        run(binary(), "apply", "--root", root)
        self.config = self.read("/etc/rancher/rke2/config.yaml")
        self.manifests = sorted((root / "var/lib/rancher/rke2/server/manifests").glob("*.yaml"))
        self.objects = [each for path in self.manifests for each in documents(path.read_text())]

    def path(self, on_node: str) -> Path:
        return self.root / on_node.lstrip("/")

    def read(self, on_node: str) -> Any:
        return yaml.safe_load(self.path(on_node).read_text())

    def find(self, kind: str, name: str) -> Json:
        (found,) = (each for each in self.objects if (each["kind"], each["metadata"]["name"]) == (kind, name))
        return found

    def values(self, chart: str) -> str:
        return str(self.find("HelmChartConfig", chart)["spec"]["valuesContent"])
