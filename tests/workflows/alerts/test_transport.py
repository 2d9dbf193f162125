from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from slipmark.errors import SlipmarkError
from slipmark.workflows.alerts import delivery_stats, transport
from tests.ledger.pulls.sample import failure, record
from tests.loopback import running


class DiscordThatSavesNothing(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.server.asked = self.path
        self.send_response(400 if "wait=true" in self.path else 204)
        self.end_headers()


@pytest.mark.parametrize("query", ["thread_id=5", "thread_id=5&wait=false"])
def test_a_message_that_discord_did_not_save_is_a_failure(office, query):
    with running(HTTPServer(("127.0.0.1", 0), DiscordThatSavesNothing)) as discord:
        target = office.target("discord", url=f"http://127.0.0.1:{discord.server_port}/a?{query}")
        with pytest.raises(SlipmarkError, match="400"):
            transport.post(target, {"content": "Hi"})
    assert discord.asked == "/a?thread_id=5&wait=true"


def test_an_alert_for_an_address_that_is_gone_is_not_tried_again(office):
    office.web.answers["webhook"] = [410]
    record(office.team, failure())
    office.send(target := office.target())
    assert [each.status for each in office.web.posts] == [410]
    assert office.team.read(delivery_stats.waiting, target) == 0
    assert "remove the target" in office.team.read(delivery_stats.of, target).fault
