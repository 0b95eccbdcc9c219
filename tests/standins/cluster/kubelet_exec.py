"""The kubelet's end of `kubectl exec`, for `ceph` in the toolbox: Kubernetes' channel protocol on a WebSocket."""

from __future__ import annotations

import base64
import contextlib
import hashlib
import json
import ssl
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from lab.base import run
from lab.ceph import Ceph
from lab.kube import Cluster
from standins.cluster.kubelet import ADDRESS

# Without the first, the API server would translate the WebSocket into SPDY.
API_SERVER_FLAGS = [
    "--feature-gates=TranslateStreamCloseWebsocketRequests=false",
    "--kubelet-preferred-address-types=InternalIP",
]
WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
CLOSE_FRAME = b"\x88\x02\x03\xe8"


def frame(channel: int, text: str) -> bytes:
    payload = bytes([channel]) + text.encode()
    length = bytes([len(payload)]) if len(payload) < 126 else b"\x7f" + len(payload).to_bytes(8)
    return b"\x82" + length + payload


@contextlib.contextmanager
def serving(cluster: Cluster, ceph: Ceph) -> Iterator[int]:
    """Yields the port."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self) -> None:
            url = urlsplit(self.path)
            program, *arguments = parse_qs(url.query)["command"]
            if program != "ceph" or not url.path.endswith("/rook-ceph-tools"):
                return self.send_error(404)
            digest = hashlib.sha1((self.headers["Sec-WebSocket-Key"] + WEBSOCKET_GUID).encode()).digest()
            self.send_response(101)
            self.send_header("Connection", "Upgrade")
            self.send_header("Upgrade", "websocket")
            self.send_header("Sec-WebSocket-Accept", base64.b64encode(digest).decode())
            self.send_header("Sec-WebSocket-Protocol", "v5.channel.k8s.io")
            self.end_headers()
            done = run("ceph", "--conf", ceph.config, *arguments, check=False)
            code = {"causes": [{"reason": "ExitCode", "message": str(done.returncode)}]}
            failure = {"status": "Failure", "reason": "NonZeroExitCode", "details": code}
            status = json.dumps(failure if done.returncode else {"status": "Success"})
            self.wfile.write(frame(1, done.stdout) + frame(2, done.stderr) + frame(3, status) + CLOSE_FRAME)
            self.close_connection = True

        def log_message(self, *_: object) -> None:
            pass

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(cluster.ca, cluster.ca.with_suffix(".key"))
    with ThreadingHTTPServer((ADDRESS, 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
