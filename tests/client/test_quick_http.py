"""The hooks' connection, over TLS and through a proxy, both on loopback."""

import ssl
import threading
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from slipmark.client.quick_http import QuickConnection
from slipmark.config.settings import TeamServer
from slipmark.errors import UnavailableError


class Redirecting(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(302)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(f"{self.path} {self.headers['Authorization']}".encode())


@contextmanager
def serving(context=None):
    with HTTPServer(("127.0.0.1", 0), Redirecting) as server:
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr("slipmark.client.quick_http.SECONDS", 30)


def get(url):
    with closing(QuickConnection(TeamServer(url, "token"))) as connection:
        return connection.request("/api", None)


def test_a_certificate_must_be_trusted(tmp_path, monkeypatch):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, day = x509.Name.from_rfc4514_string("CN=localhost"), timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), False)
    pem, file = serialization.Encoding.PEM, tmp_path / "server.pem"
    file.write_bytes(
        builder.sign(key, hashes.SHA256()).public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file)
    with serving(context) as port:
        monkeypatch.delenv("SSL_CERT_FILE", raising=False)
        with pytest.raises(UnavailableError, match="certificate"):
            get(f"https://localhost:{port}")
        monkeypatch.setenv("SSL_CERT_FILE", str(file))
        assert get(f"https://localhost:{port}/base") == (302, b"/base/api Bearer token")


def test_a_proxy_is_used_except_on_loopback_and_no_redirect_is_followed(monkeypatch):
    with serving() as port:
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{port}")
        assert get("http://bot.invalid") == (302, b"http://bot.invalid/api Bearer token")
        assert get(f"http://127.0.0.1:{port}") == (302, b"/api Bearer token")
