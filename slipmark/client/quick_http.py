"""HTTP for a process that must start at once: httpx takes longer to load than a hook may run."""

import os
import ssl
import sys
import threading
import time
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from urllib.parse import urlsplit

from slipmark.config.settings import TeamServer
from slipmark.errors import UnavailableError
from slipmark.workflows.addresses import is_loopback

SECONDS = 2.0
REPLY_BYTES = 16 * 2**20


class QuickConnection:
    """A connection to a team's server. Its calls wait SECONDS in all, and follow no redirect."""

    def __init__(self, server: TeamServer) -> None:
        self._url, self._parts = server.url, urlsplit(server.url)
        self._headers = {"Authorization": f"Bearer {server.token}"}
        self._headers["Content-Type"] = "application/json"
        self._seconds_left = SECONDS
        self._connection: HTTPConnection | None = None

    def request(self, path: str, body: bytes | None) -> tuple[int, bytes]:
        """Return the status and content of a POST, or without a body of a GET."""
        outcome: list[tuple[int, bytes] | Exception] = []
        proxies = {name.lower() for name, value in os.environ.items() if value}
        proxied = f"{self._parts.scheme}_proxy" in proxies and not is_loopback(self._url)

        def send() -> None:
            try:
                outcome.append((self._through_proxy if proxied else self._direct)(path, body))
            except (OSError, HTTPException, ValueError) as error:
                outcome.append(error)

        # A socket's timeout would cover neither a slow name server nor a reply that trickles.
        thread, started = threading.Thread(target=send, daemon=True), time.monotonic()
        thread.start()
        thread.join(self._seconds_left)
        self._seconds_left -= time.monotonic() - started
        result = outcome[0] if outcome else TimeoutError(f"no answer in {SECONDS:g} seconds")
        if isinstance(result, Exception):
            raise UnavailableError(f"cannot reach {self._url} ({result})")
        return result

    def close(self) -> None:
        # Closing would wait for a read that is still going on.
        if self._connection and self._seconds_left > 0:
            self._connection.close()

    def _direct(self, path: str, body: bytes | None) -> tuple[int, bytes]:
        if self._connection is None:
            host, timeout = self._parts.netloc, 2 * SECONDS
            if self._parts.scheme == "https":
                self._connection = HTTPSConnection(host, timeout=timeout, context=_tls_context())
            else:
                self._connection = HTTPConnection(host, timeout=timeout)
        method = "POST" if body else "GET"
        try:
            self._connection.request(method, self._parts.path + path, body, self._headers)
            response = self._connection.getresponse()
            return response.status, response.read(REPLY_BYTES)
        except (OSError, HTTPException):
            self._connection.close()
            raise

    def _through_proxy(self, path: str, body: bytes | None) -> tuple[int, bytes]:
        from urllib import request

        opener = request.OpenerDirector()
        opener.add_handler(request.ProxyHandler())
        opener.add_handler(request.HTTPHandler())
        opener.add_handler(request.HTTPSHandler(context=_tls_context()))
        opener.add_handler(request.UnknownHandler())
        asked = request.Request(self._url + path, body, self._headers)
        with opener.open(asked, timeout=2 * SECONDS) as response:
            return response.status, response.read(REPLY_BYTES)


def _tls_context() -> ssl.SSLContext:
    """Return a context that trusts the system's certificates, as the other commands do."""
    if bundle := os.environ.get("SSL_CERT_FILE"):
        return ssl.create_default_context(cafile=bundle)
    # OpenSSL reads one certificate from such a folder, where it would parse all of a bundle.
    folder = ssl.get_default_verify_paths().capath
    if folder and sys.platform == "linux" and any(Path(folder).glob("*.0")):
        return ssl.create_default_context(capath=folder)
    import truststore

    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
