import random
import subprocess
import threading

import pytest

from slipmark.bot.handlers.messages import MESSAGE
from slipmark.bot.outbound.sending import POST
from slipmark.engines.language.matching import Matcher
from slipmark.errors import RefusedError, UnavailableError
from slipmark.ledger import keys, tokens
from slipmark.ledger.access import EVERYTHING, Actor
from slipmark.ledger.activity import Activity, enter
from slipmark.ledger.admin import erasure
from slipmark.ledger.audit import receipts
from slipmark.ledger.audit.rebuild import rebuild
from slipmark.ledger.audit.verify import verify
from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from slipmark.ledger.pulls.model import Review
from tests import model
from tests.jobs import next_job
from tests.ledger.pulls.sample import record
from tests.ledger.team import AGENT, ANA, BEN, CAN, Team


def files_holding(home, word):
    paths = [each for each in home.rglob("*") if each.is_file()]
    return [each.name for each in paths if word.encode() in read_apart(each).lower()]


def read_apart(path):
    """Closing a database's file in this process would drop SQLite's locks on it."""
    return subprocess.run(["cat", path], capture_output=True, check=True).stdout


def erase(team, decision=None, person=None):
    ledger = team.ledger
    target = erasure.of_person(ledger, person) if person else erasure.of_decision(ledger, decision)
    return erasure.erase(ledger, target, "Asked for")


def test_a_decision_leaves_every_file_and_every_proof_still_holds(team, tmp_path):
    rng = random.Random(1)
    for number in range(60):
        team.propose(f"filler{number} " + "x" * rng.randrange(900))
        if number == 30:
            decision = team.propose(
                "hr: Quokka draft", quote="so " * 3000 + "quokka", reason="quokka"
            )
            team.contest(decision, reason="Not the quokka")
            team.edit(decision, "hr: Let the Quokka & its team go at the end of March")
            team.approve(decision)
    team.ledger.index.refresh()
    with team.ledger.database.writing() as db:
        MESSAGE.put(db, "m", "C1", {"text": "So: let the Quokka &amp; its team go at…"})
        POST.put(db, "p", "C1", {"blocks": [{"text": "D-1 hr: Quokka draft"}]})
        POST.put(db, "other", "C1", {"text": "Unrelated"})
    before, early = (
        receipts.for_decision(team.ledger, EVERYTHING, decision, reveal=True),
        team.ledger.checkpoint(),
    )
    assert files_holding(tmp_path, "quokka")
    assert erase(team, decision).jobs_dropped == 2
    assert files_holding(tmp_path, "quokk") == []
    assert (team.get(decision).statement, team.get(decision).status) == ("(erased)", "settled")
    assert team.search("Quokka") == []
    assert verify(team.ledger, earlier=[early.note]).ok
    after = receipts.for_decision(team.ledger, EVERYTHING, decision, reveal=True)
    shown = [receipts.check(each[0], team.read(keys.every)) for each in (before, after)]
    assert [each.withheld for each in shown] == [[], ["statement"]]
    assert rebuild(team.ledger) == []
    team.search("Quokka")
    assert files_holding(tmp_path, "quokk") == []
    assert team.read(next_job, POST).key == "other"


@pytest.mark.parametrize("target", [{"decision": 1}, {"person": ANA.id}])
def test_a_drift_that_quotes_the_statement_loses_it_too(team, tmp_path, target):
    statement = 'Şu "quokka" ekibini kapatıyoruz'
    team.settle(statement)
    for cause in ("This lock enforces D-1.", f'What binds today is D-1: "{statement}".'):
        drift = Activity(kind="drift", outcome="drifted", details={"cause": cause})
        enter(team.ledger, AGENT, drift)
    assert erase(team, **target).also_in == []
    assert files_holding(tmp_path, "quokk") == []
    assert files_holding(tmp_path, "this lock enforces")
    assert verify(team.ledger).ok


def test_a_name_within_a_run_is_pointed_out_in_any_script(team):
    verdict = Review(by="王小明", verdict="pass", kind="human", proof="claimed", paths=[])
    run = record(team, reviews=[verdict])
    assert erase(team, person="王小明").also_in == [run.seq]


def test_its_vector_goes_too(tmp_path):
    team = Team(tmp_path, Matcher(model.embedder()))
    with team.ledger:
        for statement in ("Dismiss the night shift", "Use Postgres"):
            team.settle(statement)
        team.ledger.index.refresh()
        first = "SELECT vector FROM search_vectors WHERE decision = 1"
        (vector,) = team.read(lambda db: db.execute(first).fetchone())
        erase(team, 1)
        assert not [each for each in tmp_path.iterdir() if vector[:32] in read_apart(each)]
        assert verify(team.ledger, every_vector=True).ok


def test_a_person_loses_what_they_wrote_and_others_keep_theirs(team, tmp_path):
    tokens.create_personal(team.ledger, CAN)
    own = team.propose("a: quokka one", by=CAN)
    quoted = team.propose("b: quokka two", by=Actor("UBOT", "bot"), author=CAN.id, quote="quokka")
    by_agent = team.propose("c: quokka three", by=Actor("token:1", "agent", owner=CAN.id))
    theirs = team.propose("d: Use Postgres", by=ANA)
    team.contest(theirs, CAN, "quokka objects")
    team.contest(theirs, BEN, "Too costly")
    with team.ledger.database.writing() as db:
        MESSAGE.put(db, "unread", "C1", {"user": CAN.id, "text": "quokkas, again"})
    assert erase(team, person="u3").decisions == [own, quoted, by_agent, theirs]
    assert files_holding(tmp_path, "quokk") == []
    kept = team.get(theirs)
    assert kept.statement == "d: Use Postgres"
    assert [each.reason for each in kept.objections] == [None, "Too costly"]


def test_a_name_is_erased_mentions_are_pointed_out_and_no_import_brings_it_back(team, tmp_path):
    rows = [
        ImportRow("1", "Adopt the quokka", "adr-1", "settled", by="Özge Wombat"),
        ImportRow("2", "Ask Özge Wombat first", "adr-2", "settled", ["adr-1"], by="Ben"),
    ]
    import_decisions(team.ledger, rows, "tester")
    done = erase(team, person="özge wombat")
    assert (done.decisions, done.also_in) == ([1], [team.size() - 1])
    erasure.erase(team.ledger, erasure.of_entry(team.ledger, done.also_in[0]), "Asked for")
    assert import_decisions(team.ledger, rows, "tester").added == 0
    assert files_holding(tmp_path, "wombat") == files_holding(tmp_path, "quokk") == []


def test_erasing_twice_adds_no_entry(team):
    decision = team.settle("Use Postgres")
    erase(team, decision)
    size = team.size()
    assert (erase(team, decision).fields, team.size()) == (0, size)


def test_nobody_ratifies_a_wording_that_is_gone(team):
    decision = team.propose("Use Postgres")
    erase(team, decision)
    with pytest.raises(RefusedError, match="was erased"):
        team.approve(decision)
    team.edit(decision, "Use Aurora")
    assert team.approve(decision).decision.status == "settled"


def test_an_erasure_covers_only_what_it_names_and_erased_text_may_not_return(unchecked):
    team = unchecked
    team.settle("a: Postgres"), team.settle("b: Redis")
    row = team.read(lambda db: tuple(db.execute("SELECT * FROM fields").fetchone()))
    erase(team, 1)
    team.tamper("INSERT INTO fields VALUES (?, ?, ?, ?)", *row)
    assert "has its statement again" in verify(team.ledger).error
    team.tamper("DELETE FROM fields WHERE name = 'statement'")
    assert "no entry erased it" in verify(team.ledger).error
    with pytest.raises(RefusedError, match="nothing was changed"):
        rebuild(team.ledger)


def test_a_reader_in_the_way_is_reported_and_a_second_run_finishes(team, tmp_path, monkeypatch):
    monkeypatch.setattr(erasure, "READER_SECONDS", 0)
    decision = team.settle("Adopt the quokka")
    team.contest(team.propose("db: Postgres"), reason="First adopt the quokka")
    repeats = team.size()
    (tmp_path / ".ledger.db-litestream").mkdir()
    (tmp_path / ".ledger.db-litestream" / "1.ltx").write_text("quokka")
    with team.ledger.reading() as db:
        db.execute("SELECT * FROM decisions").fetchall()
        with pytest.raises(UnavailableError, match=f"not yet out of the files.*entry {repeats}$"):
            erase(team, decision)
    assert erase(team, decision).files_deleted == [".ledger.db-litestream"]
    erase(team, 2)
    assert files_holding(tmp_path, "quokk") == []


def test_what_is_written_during_an_erasure_is_kept(team):
    decision = team.propose("Adopt the quokka")

    def meanwhile(done, total):
        writer = threading.Thread(target=team.settle, args=["db: Postgres"])
        writer.start()
        writer.join()

    erasure.erase(team.ledger, erasure.of_decision(team.ledger, decision), "Asked", meanwhile)
    assert team.get(2).status == "settled"
