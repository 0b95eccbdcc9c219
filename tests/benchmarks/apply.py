"""The first `apply` of the two-vCenter spec, beside an Ansible playbook that copies the same files into place."""

from collections.abc import Iterator
from pathlib import Path

import yaml

from lab.base import binary, run
from lab.bench import Row, duration, hyperfine
from lab.hosts import fresh_copy, two_vcenter_host


def rendered(root: Path) -> dict[Path, tuple[str, int]]:
    files = (path for path in sorted(root.rglob("*")) if path.is_file() and "/var/lib/rke2-init/" not in str(path))
    texts = {path: path.read_text(errors="replace") for path in files}
    return {
        path: (text, path.stat().st_mode & 0o777) for path, text in texts.items() if text.startswith("# Written by")
    }


def playbook(files: dict[Path, tuple[str, int]]) -> str:
    """As quick as one can be: it gathers no facts and fills in no template."""
    folders = sorted({str(path.parent) for path in files})
    tasks = [{"file": {"path": folder, "state": "directory"}} for folder in folders]
    tasks += [
        {"copy": {"dest": str(path), "content": text, "mode": f"0{mode:o}"}} for path, (text, mode) in files.items()
    ]
    settings = {"ansible_python_interpreter": "/usr/bin/python3", "ansible_pipelining": True}
    play = {"hosts": "localhost", "connection": "local", "gather_facts": False, "vars": settings, "tasks": tasks}
    return yaml.safe_dump([play])


def measure(scratch: Path) -> Iterator[Row]:
    root = scratch / "root"
    prepare = fresh_copy(two_vcenter_host(scratch / "host"), root)
    ours = hyperfine(binary(), "apply", "--root", root, runs=50, prepare=prepare)
    files = rendered(root)
    (scratch / "play.yaml").write_text(playbook(files))
    peer = hyperfine("ansible-playbook", scratch / "play.yaml", runs=3, prepare=prepare)
    assert files and rendered(root) == files
    version = run("ansible-playbook", "--version").stdout.split()[2].rstrip("]")
    yield Row(
        f"First `apply` of the two-vCenter spec, {len(files)} files",
        f"{duration(ours)}: {peer / ours:.0f} times faster",
        f"Ansible {version}: {duration(peer)}",
        "100 times faster",
        peer / ours >= 100,
    )
