"""Denials and quorums, from Slack to the auditor."""

import json
from datetime import UTC, datetime

import pytest

from slipmark.ledger import keys
from slipmark.ledger.log.merkle import ProofError
from slipmark.ledger.pulls import merges
from slipmark.ledger.pulls.merges import NewCommit
from slipmark.seed.slack import text_of
from slipmark.workflows.evidence import pack, pages, sheet
from slipmark.workflows.evidence.period import Period
from slipmark.workflows.pulls.repos import Repo, RepoRule, Repos
from tests.bot.team import ANA, BEN, CAI, REVIEW
from tests.workflows.pulls.server import ADMIN, PULL
from tests.workflows.pulls.test_threads import override

AUTH = {"name": "auth", "paths": ["src/auth.py"], "approvers": [ANA, BEN, CAI]}


def merge(server):
    """Merge the pull request, and return its evidence pack, checked."""
    ledger, now, head = server.team.ledger, datetime.now(UTC), server.pull().run.commit
    merges.record_landing(ledger, NewCommit(PULL.repo, "d" * 40, now, PULL.number, head))
    made = pack.make(ledger, Period.parse("yesterday", "today", "UTC", now))
    check(server, made)
    return made


def check(server, made):
    with server.team.ledger.reading() as db:
        pack.check(made, keys.every(db))


def test_an_overridden_denial_is_shown_everywhere(serve):
    server = serve(rules=[AUTH])
    team = server.team
    server.push(auth="1")
    team.click(CAI, server.thread()[1], "Deny")
    top, card = map(text_of, server.thread())
    assert all("Only @UCAI can lift that" in each for each in (top, card))
    team.click(ADMIN, server.thread()[0], "Override")
    assert f"*Denied by* <@{CAI}>" in json.dumps(team.slack.modal(ADMIN))
    team.submit(ADMIN, reason="The outage cannot wait")
    assert "despite a denial by @UCAI" in text_of(server.thread()[-1])

    made = merge(server)
    assert "*Denied by* @UCAI" in text_of(server.thread()[0])
    page = server.pull().run.page
    assert "Denied by <bdi>Cai</bdi>" in server.http.get(page).text
    assert "request.denied" in server.http.get(f"{page}/receipt.json").text
    assert f"Denied by {CAI}" in server.project.slipmark("status", str(PULL)).output
    tables = pages.sections(made)
    for shown in (tables["merges"], tables["exceptions"], sheet.as_csv(made)):
        assert "Cai denied src/auth.py in Slack" in str(shown)
        assert "the denial stood" in str(shown)

    made.receipts = [each for each in made.receipts if '"request.denied"' not in each.entry]
    made.findings.changes[0].denials = made.findings.exceptions[0].denials = []
    with pytest.raises(ProofError, match="missing"):
        check(server, made)


def test_approving_a_card_leaves_the_override_on_the_other_failures(serve):
    server = serve(rules=[AUTH])
    server.push(auth="1", app="print(2)")
    override(server)
    server.team.click(CAI, server.thread()[1], "Approve")
    pull = server.pull()
    assert (pull.state, [each.path for each in pull.run.failures]) == ("overridden", ["src/app.py"])


def test_a_rule_can_require_two_people(serve):
    server = serve(rules=[AUTH | {"quorum": 2}])
    slack = server.team.slack
    server.project.write("src/auth.py", "1")
    server.project.attest("src/auth.py", "--kind", "human")
    server.push()
    card = server.thread()[1]
    assert "Waiting for 2 of @UANA, @UBEN, @UCAI" in text_of(card)
    slack.react(CAI, REVIEW, card["ts"])
    server.team.settle()
    server.team.click(CAI, card, "Approve")
    top, shown = map(text_of, server.thread())
    assert ("2 people, and has 1" in top, top.count("✗"), "(1 of 2)" in shown) == (True, 1, True)

    for user in (BEN, ANA):
        slack.react(user, REVIEW, card["ts"])
        assert server.pull().state == "passed"
    slack.unreact(CAI, REVIEW, card["ts"])
    assert server.pull().state == "passed"
    slack.unreact(BEN, REVIEW, card["ts"])
    assert server.pull().state == "refused"
    lapsed = text_of(server.thread()[1])
    assert all(each in lapsed for each in ("approved by @UBEN", "@UANA", "@UBEN removed their ✅"))

    again = next(each for each in server.thread() if "A-2" in text_of(each))
    for user in (ANA, CAI):
        server.team.click(user, again, "Approve")
    made = merge(server)
    approvals = [each for each in made.findings.changes[0].verdicts if each.proof == "slack"]
    assert [(each.by, each.quorum) for each in approvals] == [("Ana", 2), ("Cai", 2)]
    assert server.http.get(server.pull().run.page).text.count("required 2 people") == 2


def test_a_quorum_must_be_within_reach_and_its_default_changes_no_recorded_rules():
    with pytest.raises(ValueError, match="names only 3"):
        RepoRule(**AUTH, quorum=4)
    recorded = Repos(configured={"acme/api": Repo(rules=[AUTH])}).in_force()
    assert "quorum" not in recorded["acme/api"]["rules"][0]


def test_a_deleted_file_is_called_deleted(serve):
    server = serve(rules=[AUTH | {"paths": ["src/app.py"]}])
    server.project.git("rm", "-q", "src/app.py")
    server.push()
    server.team.click(ADMIN, server.thread()[0], "Override")
    form, page = server.team.slack.modal(ADMIN), server.http.get(server.pull().run.page)
    for shown in (text_of(server.thread()[1]), json.dumps(form), page.text):
        assert ("deleted" in shown, "0" * 12 in shown) == (True, False)


def test_a_cleared_verdict_is_a_passing_one_and_an_older_pack_still_checks(serve):
    server = serve()
    server.project.write("src/other.py", "1")
    flags = ("--by", "auditor", "--verdict", "cleared", "--subject", "src/other.py")
    assert server.project.slipmark("attest", *flags).exit_code == 0
    server.push()
    made = merge(server)
    counts = made.findings.summary.reviewed
    assert (counts["claimed"], counts["none"]) == (1, 0)
    counts |= {"claimed": 0, "none": 1}
    with pytest.raises(ProofError, match="summary"):
        check(server, made)
    check(server, made.model_validate(made.model_dump(exclude={"revision"})))
