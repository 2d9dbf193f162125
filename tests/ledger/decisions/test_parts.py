from dataclasses import replace
from datetime import UTC, datetime

import pytest

from slipmark.errors import InputError
from slipmark.ledger import limits
from slipmark.ledger.access import EVERYTHING, PUBLIC
from slipmark.ledger.admin import erasure
from slipmark.ledger.audit.rebuild import rebuild
from slipmark.ledger.decisions import approvals, parts, point_in_time, proposals, queries
from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from slipmark.ledger.decisions.parts import RuledOut
from tests.ledger.team import ANA, BEN

KAFKA = RuledOut(name="Kafka", why="too much to operate")
PARTS = {
    "reason": "It is managed",
    "ruled_out": [KAFKA],
    "details": "# Queues\n\nThe whole zugzwang record.",
    "owner": "UOWNER1",
    "expires_at": datetime(2027, 1, 1, tzinfo=UTC),
    "review_at": datetime(2026, 9, 1, tzinfo=UTC),
}
NONE = dict.fromkeys(PARTS) | {"ruled_out": []}


def parts_of(team, decision, as_of=None):
    with point_in_time.reading(team.ledger, as_of) as db:
        return parts.copy_from(queries.with_details(db, queries.get(db, EVERYTHING, decision)))


def change(team, decision, **changes):
    wording = replace(team.read(proposals.current_wording, decision), **changes)
    proposals.revise(team.ledger, BEN, decision, team.get(decision).revision, wording)


def test_a_proposal_keeps_every_part_and_only_details_must_be_asked_for(team):
    decision = team.settle("Use SQS", **PARTS)
    assert parts_of(team, decision) == PARTS
    assert team.get(decision).details is None
    assert team.get(decision).model_dump()["ruled_out"] == [
        {"name": "Kafka", "why": "too much to operate"}
    ]
    assert rebuild(team.ledger) == []


def test_edits_set_and_clear_parts_and_earlier_times_show_the_earlier_ones(team):
    decision = team.propose("Use SQS", **PARTS)
    expected = {team.now: PARTS}
    for changes in ({"reason": "Cheaper", "review_at": None}, {}, NONE, PARTS):
        latest = expected[team.now]
        team.wait(hours=1)
        change(team, decision, **changes)
        expected[team.now] = latest | changes
        assert parts_of(team, decision) == latest | changes
    assert {at: parts_of(team, decision, at) for at in expected} == expected
    assert rebuild(team.ledger) == []


def test_scoping_a_proposal_keeps_its_parts(team):
    decision = team.propose("Use SQS", **PARTS)
    approvals.scope(team.ledger, ANA, decision, ["queue/**"])
    assert parts_of(team, decision) == PARTS


def test_erasing_the_author_erases_text_that_an_editor_left_alone(team):
    decision = team.propose("Use SQS", **PARTS)
    change(team, decision, statement="Use SQS for jobs")
    erasure.erase(team.ledger, erasure.of_person(team.ledger, ANA.id), "asked")
    dates = {name: PARTS[name] for name in ("expires_at", "review_at")}
    assert parts_of(team, decision) == NONE | dates
    stored = b"".join(each.read_bytes() for each in team.ledger.home.iterdir() if each.is_file())
    assert not [word for word in (b"Kafka", b"zugzwang", b"UOWNER1") if word in stored]


@pytest.mark.parametrize(("owner", "person"), [("UOWNER1", "UOWNER1"), ("@Zoë", "zoë")])
def test_erasing_the_owner_leaves_what_others_wrote(team, owner, person):
    decision = team.settle("Use SQS", **PARTS | {"owner": owner})
    erasure.erase(team.ledger, erasure.of_person(team.ledger, person), "asked")
    assert parts_of(team, decision) == PARTS | {"owner": None}


def test_an_inferred_name_stays_so_until_a_person_ratifies_the_card(team):
    inferred = [RuledOut(name="Kafka", inferred=True)]
    rows = [
        ImportRow("row 1", "Use SQS", status="settled", ruled_out=inferred),
        ImportRow("row 2", "Run NATS", ruled_out=inferred),
    ]
    import_decisions(team.ledger, rows, "ops")
    team.approve(2)
    assert [team.get(each).ruled_out[0].inferred for each in (1, 2)] == [True, False]


def test_an_imported_exception_names_its_rule_only_to_those_who_see_it(team):
    rows = [
        ImportRow("row 1", "Deploy daily", key="rule", status="settled", channel="CSECRET"),
        ImportRow("row 2", "Freeze deploys", status="settled", exception_to="rule"),
    ]
    import_decisions(team.ledger, rows, "ops")
    assert [team.get(2, viewer).exception_to for viewer in (EVERYTHING, PUBLIC)] == [1, None]
    with pytest.raises(InputError, match="row 3: It is an exception to nope, but no earlier row"):
        import_decisions(team.ledger, [ImportRow("row 3", "X", exception_to="nope")], "ops")


@pytest.mark.parametrize(
    ("part", "message"),
    [
        ({"details": "x" * (limits.DETAILS + 1)}, "details has 200,001 characters"),
        ({"ruled_out": [RuledOut(name=str(n)) for n in range(21)]}, "20 options at most"),
        ({"ruled_out": [RuledOut(name=" ")]}, "ruled-out option is empty"),
        ({"expires_at": datetime(9999, 1, 1, tzinfo=UTC)}, "year of the expiry"),
    ],
)
def test_a_part_past_its_limit_is_refused(team, part, message):
    with pytest.raises(InputError, match=message):
        team.propose("Use SQS", **part)
