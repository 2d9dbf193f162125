from contextlib import ExitStack

import pytest

from slipmark.ledger.audit.verify import verify
from slipmark.seed.slack import Sandbox
from tests.bot.team import populate
from tests.workflows.pulls.server import serving


@pytest.fixture
def serve(tmp_path, caplog):
    """Starts a server. Whatever follows, Slack rejects nothing and the ledger verifies."""
    with Sandbox() as slack, ExitStack() as stack:
        populate(slack)
        started = []

        def serve(**options):
            started.append(stack.enter_context(serving(slack, tmp_path, **options)))
            return started[0]

        yield serve
        assert slack.rejections == []
        assert [r.message for r in caplog.get_records("call") if "unexpected" in r.message] == []
        assert all(verify(each.team.ledger).ok for each in started)
