"""Acts on `retire`, or on its cluster, exactly between two steps.

A step is announced before its first request. So a relay to the API server that reads the command's output before it
passes anything on can stop the command before the step has had any effect, however slow the machine is.
"""

from __future__ import annotations

import contextlib
import os
import re
import select
import signal
import socket
import subprocess
from collections.abc import Callable, Sequence

from lab.retire import RetireLab


def run_until(
    lab: RetireLab,
    arguments: Sequence[str],
    is_due: Callable[[str], bool],
    how: signal.Signals | Callable[[], None] | None,
) -> tuple[int, str]:
    """As the first step that `is_due` begins, sends the signal, calls the function, or with `None` cuts the connections.

    Returns the exit code and the output.
    """
    with contextlib.ExitStack() as stack:
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        command = lab.command(*arguments, port=listener.getsockname()[1])
        process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT))
        stack.callback(process.kill)
        assert process.stdout
        pipe = process.stdout.fileno()
        peers: dict[socket.socket, socket.socket] = {}
        output, has_acted = b"", False
        while True:
            sources: list[int | socket.socket] = [pipe, listener, *peers]
            ready = select.select(sources, [], [])[0]
            received = {source: receive(source) for source in peers if source in ready}
            while select.select([pipe], [], [], 0)[0]:
                if not (chunk := os.read(pipe, 1 << 16)):
                    return process.wait(), output.decode()
                output += chunk
            if not has_acted and any(map(is_due, steps_begun(output.decode()))):
                has_acted = True
                if how is None:
                    received = dict.fromkeys(peers, b"")
                elif callable(how):
                    how()
                else:
                    process.send_signal(how)
                if how == signal.SIGKILL:
                    return process.wait(), output.decode()
            for source, data in received.items():
                with contextlib.suppress(OSError):
                    if data:
                        peers[source].sendall(data)
                    else:
                        peers.pop(source).shutdown(socket.SHUT_WR)
            if listener in ready:
                client = stack.enter_context(listener.accept()[0])
                server = stack.enter_context(socket.create_connection(("127.0.0.1", lab.cluster.port)))
                peers |= {client: server, server: client}
                for end in (client, server):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)


def receive(source: socket.socket) -> bytes:
    try:
        return source.recv(1 << 16)
    except ConnectionError:
        return b""


def steps_begun(output: str) -> list[str]:
    return re.findall(r"(?m)^\[\d+/\d+\] (.*)\n", output)
