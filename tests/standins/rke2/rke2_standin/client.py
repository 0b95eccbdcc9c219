"""Tokens, and how a joining node comes to trust a supervisor."""

import base64
import hashlib
import http.client
import re
import ssl
from typing import NamedTuple
from urllib.parse import urlsplit

USER_AGENT = "rke2-standin"
BOOTSTRAP_TOKEN = re.compile(r"[a-z0-9]{6}\.[a-z0-9]{16}")


class RequestError(Exception):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Token(NamedTuple):
    ca_hash: str
    password: str


def parse_token(text: str) -> Token:
    if not text.startswith("K10"):
        return Token("", text)
    ca_hash, _, credentials = text[3:].partition("::")
    return Token(ca_hash, credentials if BOOTSTRAP_TOKEN.fullmatch(credentials) else credentials.partition(":")[2])


def hash_of(ca: str) -> str:
    return hashlib.sha256(ca.encode()).hexdigest()


def fetch(url: str, ca: str | None, headers: dict[str, str], body: str | None = None) -> str:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if ca:
        tls.load_verify_locations(cadata=ca)
    else:
        tls.check_hostname = False
        tls.verify_mode = ssl.CERT_NONE
    parts = urlsplit(url)
    connection = http.client.HTTPSConnection(parts.netloc, timeout=10, context=tls)
    try:
        connection.request("POST" if body else "GET", parts.path, body, {"User-Agent": USER_AGENT, **headers})
        response = connection.getresponse()
        text = response.read().decode()
    except (OSError, http.client.HTTPException) as error:
        raise RequestError(f'Get "{url}": {error}') from None
    finally:
        connection.close()
    if response.status != 200:
        raise RequestError(f"{url}: {response.status} {response.reason}", response.status)
    return text


class Client:
    def __init__(self, url: str, ca: str, user: str, password: str) -> None:
        self.url = url
        self.ca = ca
        basic = base64.b64encode(f"{user}:{password}".encode()).decode()
        self.authorization = f"Bearer {password}" if BOOTSTRAP_TOKEN.fullmatch(password) else f"Basic {basic}"

    def call(self, path: str, headers: dict[str, str] | None = None, body: str | None = None) -> str:
        return fetch(self.url + path, self.ca, {"Authorization": self.authorization, **(headers or {})}, body)


def connect(url: str, user: str, token: Token) -> Client:
    if not url.startswith("https://"):
        raise RequestError(f"only https:// URLs are supported, invalid scheme: {url}")
    try:
        ca = fetch(f"{url}/cacerts", None, {})
        fetch(f"{url}/cacerts", ca, {})
    except RequestError as error:
        raise RequestError(f"failed to get CA certs: {error}") from None
    if token.ca_hash not in ("", hash_of(ca)):
        raise RequestError(f"token CA hash does not match the Cluster CA certificate hash: {hash_of(ca)}")
    return Client(url, ca, user, token.password)
