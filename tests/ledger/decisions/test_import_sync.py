import random

import pytest

from slipmark.ledger.access import EVERYTHING
from slipmark.ledger.admin import erasure
from slipmark.ledger.decisions import approvals, point_in_time, queries
from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from tests.ledger.team import ANA


@pytest.fixture
def ledger(team):
    return team.ledger


def row(key, status="settled", text="", **more):
    return ImportRow(key, f"Rule {key}{text}", key, status, **more)


def synced(ledger, *rows):
    return import_decisions(ledger, rows, "op", sync=True)


def now(ledger, decision=1, at=None):
    with point_in_time.reading(ledger, at) as db:
        return queries.with_details(db, queries.get(db, EVERYTHING, decision))


def test_an_earlier_time_keeps_its_words_and_status(ledger, team):
    times = []
    for each in (
        row("a", "proposed"),
        row("a", reason="cheap", paths=["db/**"]),
        row("a", "retired", " too", details="All of it"),
        row("a", "retired", " again"),
    ):
        synced(ledger, each)
        times.append((ledger.clock(), now(ledger)))
        team.wait(days=1)
    assert [then.status for _, then in times] == ["proposed", "settled", "retired", "retired"]
    for at, then in times:
        assert now(ledger, at=at) == then


@pytest.mark.parametrize("act", ["approve", "reject", "contest", "edit"])
@pytest.mark.parametrize("status", ["proposed", "settled", "rejected"])
def test_what_a_person_did_to_a_proposal_stays(ledger, team, act, status):
    synced(ledger, row("a", "proposed"))
    getattr(team, act)(1, *["Their words"] * (act == "edit"))
    before = now(ledger)
    summary = synced(ledger, row("a", status, " reworded"))
    assert (now(ledger), summary.updated) == (before, 0)
    assert summary.notes or act == "reject"


def test_a_retirement_and_a_scope_from_slack_stay(ledger, team):
    synced(ledger, row("a"), row("b"))
    team.retire(1, ANA, "over")
    approvals.scope(ledger, ANA, 2, ["db/**"])
    synced(ledger, row("a"), row("b", text=" too", paths=["web/**"]))
    assert now(ledger).status == "retired"
    assert (now(ledger, 2).statement, now(ledger, 2).paths) == ("Rule b too", ["db/**"])


def test_erasing_an_author_reaches_the_synced_text(ledger):
    synced(ledger, row("a", by="Zed Lee"))
    synced(ledger, row("a", text=" too", by="Zed Lee", details="Secret"))
    erasure.erase(ledger, erasure.of_person(ledger, "Zed Lee"), "asked")
    assert (now(ledger).statement, now(ledger).details) == (queries.ERASED, None)


def test_any_run_of_changes_ends_where_a_first_import_would(ledger):
    dice = random.Random(14)
    for turn in range(40):
        statuses = dice.choices(["proposed", "settled", "settled", "rejected", "superseded"], k=3)
        links = [[], ["a"] * dice.randrange(2), ["b"] * dice.randrange(2)]
        for project in ("", f"{turn}/"):
            rows = [
                row(project + key, status, replaces=[project + each for each in replaces])
                for key, status, replaces in zip("abc", statuses, links, strict=True)
            ]
            synced(ledger, *rows)
            assert synced(ledger, *rows).updated == 0, (turn, statuses, links)
        states = [
            [(each.status, bool(each.superseded_by)) for each in (now(ledger, n) for n in ids)]
            for ids in ((1, 2, 3), range(3 * turn + 4, 3 * turn + 7))
        ]
        assert states[0] == states[1], (turn, statuses, links)
