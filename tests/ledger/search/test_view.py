import random

import numpy as np
import pytest

from benchmarks.crowd import crowd
from slipmark.engines.language.matching import Matcher
from slipmark.ledger.access import PUBLIC, Viewer
from slipmark.ledger.admin import erasure
from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from slipmark.ledger.search import index, vectors
from slipmark.ledger.store import Ledger
from tests.ledger.team import Team
from tests.model import embedder


@pytest.fixture
def team(tmp_path):
    team = Team(tmp_path, Matcher(embedder()))
    yield team
    team.ledger.close()


def found(ledger, text, viewer=PUBLIC):
    ledger.index.catch_up()
    with ledger.reading() as db:
        nominees = ledger.index.nominate(db, viewer, text, 4)
        records = ledger.index.score_records(db, viewer, text, nominees)
        return list(nominees.items()), records, ledger.index.corpus(db, viewer).frequency("bill")


def test_what_is_kept_in_memory_follows_each_change_by_another_process(team):
    changes = [
        lambda: team.settle("Use Postgres for billing", reason="Invoices need transactions"),
        lambda: team.settle("Billing runs nightly", "C2", reason="Invoices are due at nine"),
        lambda: team.propose("Billing moves to the finance team"),
        lambda: team.edit(3, "Lunch is at noon"),
        lambda: team.hide("C2"),
        lambda: erasure.erase(team.ledger, erasure.of_decision(team.ledger, 1), "asked to"),
    ]
    with Ledger(team.ledger.home, matcher=Matcher(embedder())) as serving:
        before = found(serving, "billing invoices")
        for change in changes:
            change()
            after = found(serving, "billing invoices")
            with Ledger(team.ledger.home, matcher=Matcher(embedder())) as fresh:
                assert after[1:] == found(fresh, "billing invoices")[1:]
            assert after != before
            before = after
        assert after[1:] == ({}, 0)
        assert set(found(serving, "billing invoices", Viewer(frozenset({"C2"})))[1]) == {2}


def test_nominees_drawn_from_memory_are_those_that_the_table_gives(team, monkeypatch):
    monkeypatch.setattr(index, "RANKED_MATCHES", 10)
    monkeypatch.setattr(index, "_COMMON_MATCHES", 8)
    chance, statements = random.Random(0), [each.statement for each in crowd(120)]
    rows = [
        ImportRow(
            "",
            text,
            status=chance.choice(["settled", "proposed", "rejected"]),
            channel=chance.choice(["C1", "CSECRET"]),
        )
        for text in statements
    ]
    import_decisions(team.ledger, rows, "operator")
    viewers = PUBLIC, Viewer(frozenset({"CSECRET"})), Viewer(frozenset({"CSECRET"}), public=False)
    asked = [(text, viewer) for text in ("team", *statements[:10]) for viewer in viewers]
    from_memory = [found(team.ledger, *each) for each in asked]
    monkeypatch.setattr(vectors.VisibleVectors, "visible", lambda *_: None)
    assert [found(team.ledger, *each) for each in asked] == from_memory


def test_every_finite_half_precision_number_is_widened_exactly():
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    halves = halves[np.isfinite(halves)]
    assert vectors.widen(halves).tobytes() == halves.astype(np.float32).tobytes()
