"""An HTTPS server that records every request."""

import base64
import json
import socket
import socketserver
import ssl
import threading
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any, NamedTuple

from .client import USER_AGENT
from .config import Config
from .host import record


class Request(NamedTuple):
    path: str
    headers: dict[str, str]
    body: str
    client: str
    user: str | None
    password: str | None
    """None where the user comes from a verified client certificate."""


Reply = tuple[int, object]


def failure(status: int, message: str) -> Reply:
    reason = HTTPStatus(status).phrase.replace(" ", "")
    common = {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure"}
    return status, {**common, "message": message, "reason": reason, "code": status}


def credentials(authorization: str, certificate: dict[str, Any] | None) -> tuple[str | None, str | None]:
    scheme, _, value = authorization.partition(" ")
    if scheme == "Basic":
        user, _, password = base64.b64decode(value).decode().partition(":")
        return user, password
    if scheme == "Bearer":
        return "system:bootstrap", value
    return certificate["subject"][0][0][1] if certificate else None, None


def serve(config: Config, port: int, answer: Callable[[Request], Reply], identity: Path, client_ca: str) -> None:
    """Serves in the background with the certificate `identity`.crt and the key beside it."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(identity.with_suffix(".crt"), identity.with_suffix(".key"))
    tls.load_verify_locations(cadata=client_ca)
    # No client resumes, and tickets cost a busy supervisor time. But the API server's carries an acknowledgement,
    # without which a Kubernetes client holds its request back for 40 ms.
    tls.num_tickets = 1 if port == 6443 else 0
    tls.verify_mode = ssl.CERT_OPTIONAL

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True
        wbufsize = -1

        def do_GET(self) -> None:
            request = Request(
                self.path.partition("?")[0],
                {name.lower(): value for name, value in self.headers.items()},
                self.rfile.read(int(self.headers.get("Content-Length", 0))).decode(),
                self.client_address[0].removeprefix("::ffff:"),
                *credentials(self.headers.get("Authorization", ""), self.connection.getpeercert()),
            )
            status, content = answer(request)
            asked = {"port": port, "path": request.path, "client": request.client, "user": request.user}
            record("request", **asked, status=status, standin=self.headers.get("User-Agent") == USER_AGENT)
            body = (content if isinstance(content, str) else json.dumps(content)).encode()
            self.send_response_only(status)
            self.send_header("Date", self.date_time_string(config.now()))
            self.send_header("Content-Type", "text/plain" if isinstance(content, str) else "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def do_POST(self) -> None:
            self.do_GET()

    class Server(socketserver.ThreadingTCPServer):
        address_family = socket.AF_INET6
        allow_reuse_address = True
        daemon_threads = True
        request_queue_size = 1024

        def finish_request(self, request: Any, client_address: Any) -> None:
            try:
                with tls.wrap_socket(request, server_side=True) as connection:
                    Handler(connection, client_address, self)
            except OSError:
                pass  # Clients hang up on a certificate that they do not trust.

    threading.Thread(target=Server(("::", port), Handler).serve_forever, args=(None,), daemon=True).start()
