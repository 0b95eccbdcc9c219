"""Static pods. Each is a transient unit, so that it outlives RKE2's unit and ends with the machine, as a container does."""

import json
import subprocess
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from .config import Config
from .host import RetryError, read, retry, write
from .kube import new
from .tokens import hash_of

PROGRAMS = Path("/opt/kube")
RUNNING = Path("/run/rke2-standin")
"""Holds the manifest that each running pod was started from."""
UNITS = Path("/sys/fs/cgroup/system.slice")
LOGS = Path("/var/log/pods")
NAMES = ("kube-apiserver", "kube-scheduler", "kube-controller-manager", "etcd")
LIGHT = {"etcd": "rke2_standin.light.etcd", "kube-apiserver": "rke2_standin.light.apiserver"}


def as_words(flags: Mapping[str, object]) -> tuple[str, ...]:
    return tuple(f"--{name}={value}" for name, value in flags.items())


@cache
def flag_error(program: str, words: tuple[str, ...]) -> str:
    """What the real program says against these flags. A machine without the programs accepts all."""
    if not (words and (PROGRAMS / program).exists()):
        return ""
    done = subprocess.run([PROGRAMS / program, *words, "--version"], check=False, capture_output=True, text=True)
    return done.stderr if done.returncode else ""


def kubelet_error(config: Config) -> str:
    """Why the kubelet exits at once; empty if it runs."""
    if config.is_switched("dead-kubelet"):
        return "the stand-in was told that the kubelet is dead\n"
    return flag_error("kubelet", as_words(config.arguments("kubelet")))


def manifest_path(config: Config, name: str) -> Path:
    return config.data / f"agent/pod-manifests/{name}.yaml"


def is_running(name: str) -> bool:
    return (RUNNING / name).exists()


def remove(config: Config, *names: str) -> None:
    for name in names:
        manifest_path(config, name).unlink(missing_ok=True)
        stop(name)


def stop(name: str) -> None:
    if is_running(name):
        subprocess.run(["systemctl", "stop", f"pod-{name}.service"], check=False, capture_output=True)
        (RUNNING / name).unlink(missing_ok=True)


def launch(name: str, command: list[str]) -> None:
    properties = {
        "Restart": "always",
        "RestartSec": "2",
        "StartLimitIntervalSec": "0",
        "KillSignal": "SIGKILL",
        "StandardOutput": f"append:{LOGS / name}.log",
        # Less garbage collection makes the real programs start sooner.
        "Environment": f"PYTHONPATH={Path(__file__).parents[1]} GOGC=300 GOMEMLIMIT=600MiB",
    }
    options = [f"--property={key}={value}" for key, value in properties.items()]
    start = ["systemd-run", "--no-block", "--collect", f"--unit=pod-{name}", *options, *command]
    done = subprocess.run(start, check=False, capture_output=True, text=True)
    if done.returncode:
        raise RetryError(done.stderr)


def run(config: Config, name: str, flags: Mapping[str, object], *, always_replace: bool = False) -> None:
    """Returns when the pod matches its manifest. A dead kubelet neither starts a pod nor stops one."""
    extra = {} if name == "etcd" else config.arguments(name)
    words = as_words({**flags, **extra})
    # RKE2 hashes the files that a pod mounts.
    named = [*extra.values(), flags.get("config-file", ""), config.data / "server/tls/server-ca.crt"]
    digest = hash_of("".join(path.read_text() for path in map(Path, map(str, named)) if path.is_file()))
    container = {"name": name, "command": [name], "args": words, "env": [{"name": "FILE_HASH", "value": digest}]}
    manifest = json.dumps(new("v1", "Pod", name, spec={"containers": [container]}))
    write(manifest_path(config, name), manifest)

    def needs_starting() -> bool:
        was_stopped = (config.is_real or name in LIGHT) and not (UNITS / f"pod-{name}.service").exists()
        is_current = read(RUNNING / name) == manifest and not was_stopped
        if not kubelet_error(config):
            return always_replace or not is_current
        if not is_current:
            raise RetryError("pod sandbox not found")
        return False

    if not retry(needs_starting, f"Pod for {name} not synced ({{}}), retrying"):
        return
    stop(name)
    error = "" if config.is_real else flag_error(name, as_words(extra))
    write(LOGS / f"{name}.log", error)
    if error:
        return
    write(RUNNING / name, manifest)
    if config.is_real:
        retry(lambda: launch(name, [str(PROGRAMS / name), *words]))
    elif name in LIGHT:
        retry(lambda: launch(name, [sys.executable, "-PSm", LIGHT[name], json.dumps(flags, default=str)]))
