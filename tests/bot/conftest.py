import logging

import pytest

from slipmark.ledger.audit.verify import verify
from slipmark.seed.slack import Sandbox
from tests.bot.team import Team, populate


@pytest.fixture
def slack():
    with Sandbox() as sandbox:
        populate(sandbox)
        yield sandbox


@pytest.fixture
def team(slack, tmp_path, caplog, monkeypatch):
    """Whatever a test does, Slack rejects nothing, no bug is logged and the ledger verifies."""
    monkeypatch.setattr("slipmark.bot.inbound.connection.PING_SECONDS", 0.3)
    team = Team(slack, tmp_path / "home")
    team.start()
    yield team
    team.stop()
    assert slack.rejections == []
    logged = caplog.get_records("call")
    assert [each.message for each in logged if "unexpected" in each.message] == []
    assert [each.message for each in logged if each.levelno >= logging.CRITICAL] == []
    assert verify(team.ledger).ok
    team.ledger.close()
