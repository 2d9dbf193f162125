import pytest
from pydantic import ValidationError

from slipmark.ledger import activity
from slipmark.ledger.activity import Activity
from slipmark.workflows.service.context import ToolContext
from slipmark.workflows.service.ledger_api import ScopeError
from slipmark.workflows.service.local_ledger import LocalLedger
from tests.ledger.team import AGENT

PATCH = Activity(kind="document", outcome="patched", details={"reason": "A typo"})


def test_an_activity_is_an_entry_under_its_callers_name(team):
    seq = activity.enter(team.ledger, AGENT, PATCH).seq
    row = team.read(lambda db: db.execute("SELECT * FROM activity").fetchone())
    assert (row["seq"], row["outcome"], row["actor"]) == (seq, "patched", AGENT.id)


def test_free_text_cannot_pose_as_a_permanent_fact():
    with pytest.raises(ValidationError):
        Activity(kind="document", outcome="Ana fixed it")


def test_a_tool_enters_work_only_where_there_is_a_record_and_warns_when_it_cannot(team):
    def refusing():
        raise ScopeError("no attest scope")

    before = team.size()
    assert ToolContext(refusing, has_record=lambda: False).enter(lambda: PATCH) is None
    assert "no attest scope" in ToolContext(refusing).enter(lambda: PATCH)
    assert ToolContext(lambda: LocalLedger(team.ledger)).enter(lambda: PATCH) is None
    assert team.size() == before + 1
