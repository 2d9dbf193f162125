"""The real HTTP application on a loopback port, served from a thread."""

import threading
from contextlib import contextmanager

from slipmark.mcp_server.server import http_transport
from slipmark.web.app import create_app, create_server, listen
from slipmark.web.auth import Authenticator, api_of
from slipmark.web.wire import BODY_BYTES


def application(ledger, hosts=(), find_person=None, connected=None):
    mcp = http_transport(api_of, "1.0", BODY_BYTES)
    return create_app(ledger, Authenticator(ledger, hosts, find_person), mcp, connected)


@contextmanager
def hosting(app):
    server = create_server(app)
    with listen("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}
