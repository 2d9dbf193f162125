"""Conflicts in the server's check: in the thread, and in all that leaves Slack."""

from datetime import UTC, datetime

import pytest

from slipmark.ledger import keys
from slipmark.ledger.admin import erasure
from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from slipmark.ledger.pulls import merges
from slipmark.seed.slack import text_of
from slipmark.workflows.evidence import pack
from slipmark.workflows.evidence.period import Period
from slipmark.workflows.evidence.wording import Wording
from tests.bot.team import REVIEW, SECRET
from tests.cli.gate.test_conflicts import BOTH, DECISION_TEXT, rule_out
from tests.workflows.pulls.server import ADMIN, PULL


@pytest.fixture
def serve_with(serve, monkeypatch):
    monkeypatch.setattr("slipmark.workflows.pulls.service.GOVERNING_SECONDS", 0.05)
    return lambda mode: serve(policy={"decisions": {"conflicts": mode}})


def wait_for_state(server, state):
    server.team.slack.wait_for(lambda: server.pull().state == state, timeout=30)


def outside_slack(server):
    page = server.pull().run.page
    return [
        server.http.get(page).text,
        server.project.slipmark("status", str(PULL)).output,
        server.project.slipmark("status", str(PULL), "--json").output,
        server.http.get(f"{page}/receipt.json").text,
    ]


def test_only_slack_quotes_the_decision_and_an_override_is_bound_to_the_bytes(serve_with):
    server = serve_with("refuse")
    rule_out(server.team.ledger)
    server.project.write("src/events.py", BOTH)
    server.project.attest("src/events.py", "--decision", "D-1")
    server.project.write(".slipmark/policy.json", '{"schema": "slipmark/policy@1"}')
    assert server.push() == "refused"
    (top,) = server.thread()
    for words in (*DECISION_TEXT, "src/events.py:1", "src/events.py:2", "exception"):
        assert words in text_of(top)
    assert "attest" not in text_of(top)
    shown = outside_slack(server)
    assert [word for word in DECISION_TEXT if word.lower() in "".join(shown).lower()] == []
    for each in shown[:2]:
        assert all(words in each for words in ("events.py:1", "D-1", "events.py:2", "D-2"))

    server.team.click(ADMIN, top, "Override")
    server.team.submit(ADMIN, reason="Only until Monday")
    assert server.push(other="1") == "overridden"
    server.project.write("src/events.py", BOTH + "print(1)\n")
    server.project.attest("src/events.py")
    assert server.push() == "refused"


def test_the_evidence_pack_has_the_line_of_an_overridden_conflict(serve_with):
    server = serve_with("refuse")
    ledger = server.team.ledger
    rule_out(ledger)
    server.push(events=BOTH)
    server.team.click(ADMIN, server.thread()[0], "Override")
    server.team.submit(ADMIN, reason="Only until Monday")
    now, head = datetime.now(UTC), server.pull().run.commit
    merges.record_landing(ledger, merges.NewCommit(PULL.repo, "d" * 40, now, PULL.number, head))
    made = pack.make(ledger, Period.parse("yesterday", "today", "UTC", now))
    with ledger.reading() as db:
        pack.check(type(made).model_validate_json(made.model_dump_json()), keys.every(db))
    [change] = made.findings.changes
    assert change.state == "overridden"
    assert Wording(made.scope).failures(change.failures) == [
        "Adds something that a decision rules out: src/events.py:1"
    ]


def test_a_new_ban_and_then_an_exception_recheck_with_no_push(serve_with):
    server = serve_with("refuse")
    assert server.push(events="import kafka\n") == "passed"
    rule_out(server.team.ledger)
    wait_for_state(server, "refused")
    exception = ImportRow(
        "3",
        "Events may use Kafka",
        status="settled",
        exception_to="events",
        paths=["src/events.py"],
    )
    import_decisions(server.team.ledger, [exception], "tester")
    wait_for_state(server, "passed")
    assert server.pull().run.id == 3


def test_a_warning_opens_a_thread_alerts_nobody_and_is_erased_with_its_decision(serve_with):
    server = serve_with("warn")
    team = server.team
    rule_out(team.ledger)
    team.ratified("We decided not to use MongoDB for the ledger", SECRET)
    assert server.push(events="import kafka\nimport pymongo\n") == "passed"
    assert [each.decision for each in server.pull().run.warnings] == [1]
    assert server.push(other="1") == "passed"
    (top,) = server.thread()
    assert "brokers" in text_of(top)
    assert server.push(cache="import redis\n") == "passed"
    assert "src/cache.py:1" in text_of(server.thread()[1])
    assert server.alerts == []

    erasure.erase(team.ledger, erasure.of_decision(team.ledger, 1), "Asked for")
    team.settle()
    assert [w for w in ("Kafka", "SQS", "brokers") if w in team.everything_posted(REVIEW)] == []
