"""One boot of a disk."""

import json
import os
import signal
import socket
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self
from uuid import UUID

from lab.base import CACHE, run, wait_for
from lab.nodes import Network
from lab.nodes.machine import CABLES
from lab.vm.dmi import VMWARE, Dmi
from lab.vm.seed import ADDRESS, NETWORK, STATIC, write_seed

QEMU = CACHE / "qemu"
LIBRARIES = QEMU / "usr/lib/x86_64-linux-gnu"
DEADLINE = 600
# QEMU reaches the commands of `remotes` over loopback.
ISOLATED = ("unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-")
KERNEL_ARGUMENTS = (
    "root=/dev/nvme0n1 rootwait rw console=ttyS0 quiet net.ifnames=0 panic=-1 systemd.default_timeout_start_sec=600"
    # The rest is work that is slow under emulation and that nothing here observes.
    " mitigations=off cryptomgr.notests init_on_alloc=0 no_timer_check tsc=reliable audit=0 apparmor=0"
)


class Vm:
    """Runs from `with` to `power_off()`; leaving the block sooner is a power cut. Entering it again is a reboot.

    `ssh_port` is a port of the host's loopback that leads to the guest's port 22.
    `remotes` maps an "address:port" that the guest dials to a host command that serves it on its standard streams.
    `switch` is a network of namespace nodes. The VM is then on that one alone, and can meet other VMs there.
    """

    def __init__(
        self,
        disk: Path,
        *,
        user_data: str = "#cloud-config\n{}",
        dmi: Dmi = VMWARE,
        hostname: str | None = "cp-1",
        eth0: Mapping[str, object] = STATIC,
        ssh_port: int | None = None,
        remotes: Mapping[str, str] | None = None,
        switch: Network | None = None,
    ) -> None:
        self.disk = disk
        self.dmi = dmi
        self.console = disk.with_suffix(".console")
        self._seed = disk.with_suffix(".iso")
        write_seed(self._seed, dmi.uuid, hostname, user_data, eth0)
        self._network = ["user", "id=net", "restrict=on", "ipv6=off", f"net={NETWORK}", f"dhcpstart={ADDRESS}"]
        self._launcher = ["setpriv", "--pdeathsig", "KILL"]
        self._nic = "vmxnet3,netdev=net,romfile="
        if switch:
            self._plug_into(switch)
        elif not ssh_port:
            self._launcher += ISOLATED
        if ssh_port:
            self._network.append(f"hostfwd=tcp:127.0.0.1:{ssh_port}-{ADDRESS}:22")
        for remote, command in (remotes or {}).items():
            self._network.append(f"guestfwd=tcp:{remote}-cmd:{command.replace(',', ',,')}")

    def _plug_into(self, switch: Network) -> None:
        tap, enter = next(CABLES), ("nsenter", f"--target={switch.sandbox.holder.pid}", "--net")
        run(*enter, "ip", "-batch", "-", stdin=f"tuntap add {tap} mode tap\nlink set {tap} master switch up")
        self._launcher += enter
        self._network = ["tap", "id=net", f"ifname={tap}", "script=no", "downscript=no"]
        self._nic += f",mac=02:01:{UUID(self.dmi.uuid).bytes[-4:].hex(':')}"

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            ours, theirs = socket.socketpair()
            stack.enter_context(ours).settimeout(DEADLINE)
            with theirs:
                self._qemu = stack.enter_context(
                    subprocess.Popen(
                        [*self._launcher, *self._command(theirs.fileno())],
                        stdin=subprocess.DEVNULL,
                        pass_fds=[theirs.fileno()],
                        env={**os.environ, "LD_LIBRARY_PATH": str(LIBRARIES), "QEMU_MODULE_DIR": f"{LIBRARIES}/qemu"},
                    )
                )
            stack.callback(self._qemu.kill)
            self._socket = ours
            self._replies = stack.enter_context(ours.makefile())
            self._reply()
            self._running = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()

    def _command(self, shell: int) -> Sequence[str]:
        return [
            *(f"{QEMU}/usr/bin/qemu-system-x86_64", "-L", f"{QEMU}/usr/share/qemu", "-L", f"{QEMU}/usr/share/seabios"),
            *("-nodefaults", "-display", "none", "-no-reboot", "-accel", "tcg", "-smp", "2", "-m", "1024"),
            *("-kernel", f"{CACHE}/disk/vmlinuz", "-append", KERNEL_ARGUMENTS, "-serial", f"file:{self.console}"),
            *("-drive", f"file={self.disk},format={self.disk.suffix[1:]},if=none,id=root"),
            *("-device", "nvme,drive=root,serial=root"),
            *("-drive", f"file={self._seed},format=raw,if=virtio,readonly=on"),
            *("-netdev", ",".join(self._network), "-device", self._nic),
            *("-device", "virtio-rng", "-device", "virtio-serial", "-chardev", f"socket,id=lab,fd={shell}"),
            *("-device", "virtserialport,chardev=lab,name=lab", *self.dmi.qemu_arguments()),
        ]

    def _send(self, script: str, stdin: str = "") -> None:
        self._socket.sendall(json.dumps({"script": script, "stdin": stdin}).encode() + b"\n")

    def _reply(self) -> str:
        if not (line := self._replies.readline()):
            raise RuntimeError(f"the VM stopped:\n{self.console.read_text(errors='replace')[-3000:]}")
        return line

    def run(self, script: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        """Runs `sh -e` as root in the guest."""
        self._send(script, stdin)
        return subprocess.CompletedProcess(script, *json.loads(self._reply()))

    def sh(self, script: str, stdin: str = "") -> str:
        """The stripped output of a script that must succeed."""
        done = self.run(script, stdin)
        if done.returncode:
            raise RuntimeError(f"`{script}` exited {done.returncode}:\n{done.stdout}{done.stderr}")
        return done.stdout.strip()

    def wait(self, script: str, timeout: float = DEADLINE) -> None:
        """Until `script` succeeds. Each try takes emulated time from what it waits for, so they are far apart."""
        try:
            wait_for(lambda: self.run(script).returncode == 0, f"`{script}`", timeout=timeout, interval=1)
        except TimeoutError as error:
            error.add_note(self.run("systemctl list-jobs; journalctl --boot --lines 80").stdout)
            raise

    def wait_booted(self) -> None:
        """Until cloud-init's last stage, and so `runcmd`, has finished."""
        self.wait("test -e /run/cloud-init/result.json")

    def show(self, unit: str, name: str) -> str:
        return self.sh(f"systemctl show --value --property {name} {unit}")

    def copy_disk(self, path: Path) -> Path:
        """The raw disk as it is now. The VM runs on."""
        self.sh("fsfreeze --freeze /")
        run("cp", "--sparse=always", self.disk, path)
        self.sh("fsfreeze --unfreeze /")
        return path

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Meanwhile it takes no CPU from another VM."""
        self._qemu.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._qemu.send_signal(signal.SIGCONT)

    def power_off(self) -> None:
        self._send("systemctl poweroff")
        self._qemu.wait(DEADLINE)
        self._running.close()
