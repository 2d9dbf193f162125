"""The far side, on loopback: a web server that keeps what it is sent, and a real mail server."""

import json
import socket
import ssl
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from typing import NamedTuple

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.loopback import running

HOOK_SECRET, PASSWORD = "s3cr3t-hook", "s3cr3t-p@ss"


class Posted(NamedTuple):
    name: str
    status: int
    headers: dict
    body: bytes


class Receiver(ThreadingHTTPServer):
    """`answers` holds a name's next statuses; a name in `hanging` waits for `released`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.posts, self.answers, self.hanging, self.released = [], {}, set(), threading.Event()

    def url(self, name):
        return f"http://127.0.0.1:{self.server_port}/{name}/{HOOK_SECRET}"

    def got(self, name):
        return [json.loads(p.body) for p in self.posts if (p.name, p.status) == (name, 200)]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        name, body = self.path.split("/")[1], self.rfile.read(int(self.headers["content-length"]))
        if name in self.server.hanging:
            self.server.released.wait()
        status = (self.server.answers.get(name) or [200]).pop(0)
        self.server.posts.append(Posted(name, status, dict(self.headers), body))
        self.send_response(status)
        self.send_header("Retry-After", "0.01")
        self.send_header("Location", self.server.url("elsewhere"))
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def receiving():
    with running(Receiver()) as receiver:
        yield receiver
        receiver.released.set()


class Mailbox:
    """`answers` holds the next answers to DATA; None takes the mail and hangs up."""

    def __init__(self):
        self.mails, self.answers, self.port = [], [], None

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if address.startswith("nobody@"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        answer = (self.answers or ["250 OK"]).pop(0)
        if answer in (None, "250 OK"):
            mail = message_from_bytes(envelope.content, policy=policy.default)
            mail.recipients = envelope.rcpt_tos
            self.mails.append(mail)
        if answer is None:
            server.transport.abort()
        return answer or "250 OK"


@contextmanager
def mail_server(scheme="smtp+plain", certificate=None):
    def login(server, session, envelope, mechanism, given):
        known = (given.login, given.password) == (b"bot@example.com", PASSWORD.encode())
        return AuthResult(success=known, handled=False)

    options, mailbox = {}, Mailbox()
    if certificate:
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(certificate)
        options = {"authenticator": login} | (
            {"ssl_context": tls, "auth_require_tls": False}
            if scheme == "smtps"
            else {"tls_context": tls, "require_starttls": True, "auth_required": True}
        )
    with socket.create_server(("127.0.0.1", 0)) as free:
        mailbox.port = free.getsockname()[1]
    controller = Controller(
        mailbox, "127.0.0.1", mailbox.port, server_hostname="mail", ready_timeout=60, **options
    )
    controller.start()
    try:
        yield mailbox
    finally:
        controller.stop()


def self_signed(path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, day = x509.Name.from_rfc4514_string("CN=mail"), timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    path.write_bytes(private + certificate.public_bytes(pem))
    return path
