"""A relay from plain HTTP on loopback to an API server, which sees each request of a command and counts its bytes."""

from __future__ import annotations

import asyncio
import contextlib
import json
import re
import socket
import ssl
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Self

from lab.kube import Json

# Called with the path and the body once a write has been carried out, and before the command learns of that.
WriteHook = Callable[[str, Json], None]


class ApiRelay:
    """It listens and connects in the network of the thread that enters it."""

    def __init__(self, port: int, tls: ssl.SSLContext, after_write: WriteHook = lambda _path, _body: None) -> None:
        self.port, self.tls, self.after_write = port, tls, after_write
        self.requests = self.bytes = 0

    def __enter__(self) -> Self:
        self._listener, self._ended = socket.create_server(("127.0.0.1", 0)), threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve()])
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._thread.join()

    def kubeconfig(self, path: Path, user: Json | None = None) -> Path:
        """Without a `user`, the certificate in `tls` logs in."""
        server = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        config = {
            "clusters": [{"name": "relay", "cluster": {"server": server}}],
            "users": [{"name": "relay", "user": user or {}}],
            "contexts": [{"name": "relay", "context": {"cluster": "relay", "user": "relay"}}],
            "current-context": "relay",
        }
        path.write_text(json.dumps(config))
        return path

    async def _serve(self) -> None:
        async with await asyncio.start_server(self._relay, sock=self._listener):
            while not self._ended.is_set():
                await asyncio.sleep(0.1)

    async def _relay(self, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        # A client sends its next request only when it has the whole reply to the last.
        writes: list[tuple[str, bytes]] = []

        async def requests(to_server: asyncio.StreamWriter) -> None:
            while True:
                head = await from_client.readuntil(b"\r\n\r\n")
                length = re.search(rb"(?i)content-length: (\d+)", head)
                body = await from_client.readexactly(int(length[1]) if length else 0)
                self.requests += 1
                self.bytes += len(head + body)
                writes[:] = [(head.split()[1].decode(), body)] if body else []
                to_server.write(head + body)

        async def replies(from_server: asyncio.StreamReader) -> None:
            while data := await from_server.read(1 << 16):
                self.bytes += len(data)
                if writes and data.startswith(b"HTTP/1.1 2"):
                    path, body = writes.pop()
                    self.after_write(path, json.loads(body))
                to_client.write(data)

        with contextlib.closing(to_client), contextlib.suppress(OSError, EOFError, asyncio.CancelledError):
            to_client.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            from_server, to_server = await asyncio.open_connection("127.0.0.1", self.port, ssl=self.tls)
            halves = [asyncio.create_task(requests(to_server)), asyncio.create_task(replies(from_server))]
            try:
                await next(asyncio.as_completed(halves))
            finally:
                to_server.transport.abort()
                for half in halves:
                    half.cancel()
