from datetime import UTC, datetime

import pytest

from slipmark.errors import InputError
from slipmark.ledger.decisions import imports
from slipmark.ledger.decisions.imports import ImportRow


def row(statement, key=None, status="settled", **more):
    return ImportRow(f"row {key}", statement, key, status, **more)


def run(team, *rows, **options):
    return imports.import_decisions(team.ledger, rows, "sam", **options)


def test_a_chain_ends_at_todays_decision_and_keeps_its_source(team):
    at = datetime(2021, 5, 1, tzinfo=UTC)
    run(
        team,
        row("Use MongoDB", "a", "superseded"),
        row("Use Postgres", "b", replaces=["a"]),
        row("Use Aurora", "c", replaces=["b"], at=at, by="Ana Lima", paths=["db/**"]),
    )
    today = team.ask("D-1").decision
    assert (today.id, today.source, today.imported_by) == (3, "c", "sam")
    assert (today.settled_at, today.author, today.paths) == (at, "Ana Lima", ["db/**"])
    assert team.get(2).ended_at == at


@pytest.mark.parametrize("status", ["proposed", "contested", "rejected", "retired"])
def test_a_row_that_was_not_ratified_supersedes_nothing(team, status):
    run(team, row("Use Postgres", "a"), row("Use Aurora", "b", status, replaces=["a"]))
    assert team.statuses(1, 2) == ["settled", status]


def test_an_imported_proposal_can_be_ratified(team):
    run(team, row("Use Postgres", "a"), row("Use Aurora", "b", "proposed", replaces=["a"]))
    team.approve(2)
    assert team.statuses(1, 2) == ["superseded", "settled"]


def test_a_b_a_is_three_decisions_and_importing_again_adds_nothing(team):
    rows = [row("A", "1"), row("B", "2", replaces=["1"]), row("A", "3", replaces=["2"])]
    rows += [row("No key"), row("No key")]
    assert run(team, *rows).added == 5
    size = team.size()
    again = run(team, *rows)
    assert (again.added, again.already_present, again.notes, team.size()) == (0, 5, [], size)
    assert team.statuses(1, 2, 3) == ["superseded", "superseded", "settled"]


def test_a_later_import_can_replace_a_row_but_not_change_it(team):
    run(team, row("Use Postgres", "a"))
    assert "D-1 stays settled" in run(team, row("Use Postgres", "a", "retired")).notes[0]
    run(team, row("Use Aurora", "b", replaces=["a"]))
    assert "already superseded" in run(team, row("Use Spanner", "c", replaces=["a"])).notes[0]
    assert team.get(1).superseded_by == 2


def test_a_channel_not_known_to_be_public_is_hidden_and_counted(team):
    rows = [row(f"In {channel}", channel=channel) for channel in ("C8", "C9", "CSECRET")]
    assert run(team, *rows, public=["C8", "CSECRET"]).hidden == {"C9": 1, "CSECRET": 1}
    assert [team.ask(f"D-{n}").binding for n in (1, 2, 3)] == [True, False, False]


@pytest.mark.parametrize(
    ("bad", "fault"),
    [
        ({"statement": " "}, "is empty"),
        ({"key": "a"}, "also on row a"),
        ({"replaces": ["z"]}, "no earlier row"),
        ({"replaces": ["\ud800"]}, "not valid Unicode"),
        ({"replaces": ["a"] * 11}, "10 others at most"),
        ({"status": "done"}, "status must be"),
        ({"permalink": "javascript:alert(1)"}, "http or https"),
        ({"paths": ["..\\x"]}, "forward slashes"),
        ({"at": datetime.fromisoformat("0001-01-01T00:00+05:00")}, "year must be"),
    ],
)
def test_one_bad_row_and_nothing_is_imported(unchecked, monkeypatch, bad, fault):
    monkeypatch.setattr(imports, "_BATCH", 1)
    size = unchecked.size()
    last = row(**{"statement": "Bad", "key": "z", **bad})
    with pytest.raises(InputError, match=f"^{last.place}: .*{fault}.*Nothing was imported"):
        run(unchecked, row("Fine", "a"), last, public=["C8"])
    assert unchecked.size() == size


def test_an_interrupted_import_is_finished_by_running_it_again(team, monkeypatch):
    def interrupt(done, total):
        raise KeyboardInterrupt

    monkeypatch.setattr(imports, "_BATCH", 1)
    rows = [row("Use Postgres", "a"), row("Use Aurora", "b", replaces=["a"])]
    with pytest.raises(KeyboardInterrupt):
        run(team, *rows, progress=interrupt)
    assert run(team, *rows).added == 1
    assert team.statuses(1, 2) == ["superseded", "settled"]
