"""What people did in Slack, as an auditor reads it later."""

from datetime import UTC, datetime

from slipmark.ledger import keys
from slipmark.ledger.pulls import merges
from slipmark.ledger.pulls.merges import NewCommit
from slipmark.workflows.evidence import pack
from slipmark.workflows.evidence.period import Period
from tests.bot.team import CAI, POSTGRES, REVIEW
from tests.workflows.pulls.server import PULL
from tests.workflows.pulls.test_threads import AUTH, override


def test_a_merge_is_in_the_pack_with_the_names_of_all_who_acted(serve):
    server = serve(rules=[AUTH])
    team, ledger = server.team, server.team.ledger
    team.slack.add_usergroup("S1", [CAI])
    team.ratified(POSTGRES)
    server.project.write("db/1.sql", "CREATE TABLE a ();\n")
    server.project.attest("db/1.sql", "--decision", "D-1")
    server.push(auth="1")
    team.slack.react(CAI, REVIEW, server.thread()[1]["ts"])
    assert server.pull().state == "passed"
    assert server.push(app="print(2)") == "refused"
    override(server)
    now, head = datetime.now(UTC), server.pull().run.commit
    merges.record_landing(ledger, NewCommit(PULL.repo, "d" * 40, now, PULL.number, head))

    made = pack.make(ledger, Period.parse("yesterday", "today", "UTC", now))
    with ledger.reading() as db:
        pack.check(made, keys.every(db))
    found = made.findings
    [change], [exception], [decision] = found.changes, found.exceptions, found.decisions
    assert (change.state, exception.by.name) == ("overridden", "Ada")
    assert [each.by for each in change.verdicts if each.proof == "slack"] == ["Cai"]
    assert [each.name for each in decision.ratified_by] == ["Ben"]
    assert f"Cai ({CAI})" in [each.after for each in found.rule_changes[-1].differences]
