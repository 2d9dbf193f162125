import logging

import pytest

from slipmark.ledger.audit.verify import verify
from slipmark.seed.slack import Sandbox
from tests.bot.clock import SkippingClock
from tests.bot.team import Team, populate


@pytest.fixture
def clock():
    return SkippingClock()


@pytest.fixture
def tiers():
    """Override it with `Tiers(clock.now)` to enforce Slack's rate limits."""
    return


@pytest.fixture
def slack(tiers):
    with Sandbox(tiers=tiers) as sandbox:
        populate(sandbox)
        yield sandbox


@pytest.fixture
def team(slack, clock, tmp_path, caplog, monkeypatch):
    """Whatever a test does, Slack rejects nothing, no bug is logged and the ledger verifies."""
    monkeypatch.setattr("slipmark.bot.inbound.connection.PING_SECONDS", 0.3)
    team = Team(slack, tmp_path / "home", clock)
    team.start()
    yield team
    team.stop()
    assert slack.rejections == []
    logged = caplog.get_records("call")
    assert [each.message for each in logged if "unexpected" in each.message] == []
    assert [each.message for each in logged if each.levelno >= logging.CRITICAL] == []
    assert verify(team.ledger).ok
    team.ledger.close()
