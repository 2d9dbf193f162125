import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from slack_sdk import WebClient
from websockets.sync.client import connect

from slipmark.seed.slack import Sandbox


@pytest.fixture
def options():
    """The sandbox's arguments; override or parametrise it to change them."""
    return {"retry_delays": ()}


@pytest.fixture
def slack(options):
    with Sandbox(**options) as slack:
        slack.add_user("UANA", "Ana")
        slack.add_user("UBEN", "Ben")
        slack.add_channel("CENG", "eng", members=["UANA", "UBEN"])
        slack.add_channel("CSEC", "security", members=["UANA"], private=True)
        slack.add_channel("CFUN", "random", members=["UANA"], bot=False)
        slack.add_channel("CHR", "people", members=["UANA"], private=True, bot=False)
        yield slack


@pytest.fixture
def client(slack):
    return WebClient(slack.bot_token, base_url=slack.api_url)


class Wire:
    """A bare Socket Mode connection, which sees every frame."""

    def __init__(self, socket):
        self.socket = socket
        self.hello = self.frame()

    def frame(self):
        return json.loads(self.socket.recv(timeout=5))

    def event(self):
        return self.frame()["payload"]["event"]

    def ack(self, envelope, payload=None):
        self.socket.send(json.dumps({"envelope_id": envelope["envelope_id"], "payload": payload}))

    @contextmanager
    def answering(self, payload=None):
        """Acknowledge the next envelope from another thread, and keep it."""
        envelopes = []

        def answer():
            envelopes.append(self.frame())
            self.ack(envelopes[0], payload)

        with ThreadPoolExecutor(1) as pool:
            pool.submit(answer)
            yield envelopes


@pytest.fixture
def wire(slack, client):
    with connect(client.apps_connections_open(app_token=slack.app_token)["url"]) as socket:
        yield Wire(socket)
