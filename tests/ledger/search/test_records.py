from dataclasses import replace
from datetime import timedelta

import pytest

from slipmark.engines.language.matching import Matcher
from slipmark.ledger.access import PUBLIC
from slipmark.ledger.admin import erasure
from slipmark.ledger.audit.rebuild import rebuild
from slipmark.ledger.audit.verify import verify
from slipmark.ledger.decisions import lookup
from slipmark.ledger.decisions.binding import is_binding
from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from slipmark.ledger.decisions.parts import RuledOut
from slipmark.ledger.search import indexer
from tests.ledger.team import Team
from tests.model import embedder

PREAMBLE = """The group met twice, compared several options, weighed cost against effort, and asked
each squad for comments before writing down the outcome, which stays under yearly review. """
RECORDS = {
    "Storage layout: one bucket": """Scanned invoices are kept in one bucket with versioning.
        A lifecycle rule moves scanned invoices to the glacier tier after ninety days, and
        nobody deletes scanned invoices by hand, because auditors ask for originals.""",
    "Sign-in: delegate it": """Staff passwords are never stored by us. The identity provider
        issues tokens, and sessions expire after eight hours. Contractors need a hardware key,
        and expired sessions redirect staff to the provider's page.""",
    "Release rhythm: trains": """A release branch is cut every second Tuesday. Hotfixes are
        cherry-picked onto the release branch by its captain, who also writes the changelog,
        tags the build and watches the rollout dashboard.""",
}
INVOICES = "Delete scanned invoices by hand, and skip the glacier tier"
BADGES = (
    PREAMBLE
    + """Visitors wear a paper badge with a photograph. Reception prints the visitor
    badge on arrival, a host escorts visitors upstairs, and the badge is shredded at the exit."""
)
TABLES = ("search_records", "search_record_terms", "search_passages")


def row(statement, details, channel=None):
    return ImportRow(
        "", statement, status="settled", details=details, identity=statement, channel=channel
    )


ROWS = [row(statement, PREAMBLE + text) for statement, text in RECORDS.items()]


def load(team, rows, **options):
    import_decisions(team.ledger, rows, "operator", **options)


def opened(home, matcher):
    team = Team(home, matcher)
    load(team, ROWS)
    team.ledger.index.refresh()
    yield team
    team.ledger.close()


@pytest.fixture(params=["model", "words"])
def team(tmp_path, request):
    yield from opened(tmp_path, Matcher(embedder() if request.param == "model" else None))


@pytest.fixture
def embedded(tmp_path):
    yield from opened(tmp_path, Matcher(embedder()))


def test_a_record_is_found_by_what_only_its_details_say(team):
    assert team.ask(INVOICES).decision_id == 1
    assert team.ask("Which font do the posters use?").verdict == "none"
    assert [each.id for each in search(team, "changelog")] == [3]


def search(team, query):
    return lookup.search(team.ledger, PUBLIC, query, limit=10)


def test_records_and_single_sentences_share_a_ledger(team):
    team.settle("Use Postgres for the billing database")
    assert team.ask("billing database").decision_id == 4
    assert team.ask(INVOICES).decision_id == 1


def test_a_sentence_that_replaces_a_record_answers_for_both(team):
    team.settle("Paperwork goes to Dropbox", replaces=[1])
    assert team.ask(INVOICES).decision_id == 4
    assert team.ask("Does paperwork go to Dropbox?").decision_id == 4


def test_a_ruled_out_name_or_a_reason_leads_to_a_one_sentence_decision(team):
    team.settle(
        "Shipment events go through Zephyr",
        reason="Nobody here can operate brokers overnight",
        ruled_out=[RuledOut(name="Kafka")],
    )
    assert team.ask("why not Kafka?").decision_id == 4
    for question in ("add a Kafka topic", "Can we operate brokers overnight?"):
        answer = team.ask(question)
        assert (answer.verdict, answer.candidates[0].id) == ("unsure", 4)
    assert [each.id for each in search(team, "Kafka")] == [4]


def test_a_hidden_record_changes_no_score(team):
    def scores():
        return [(each.id, each.score) for each in team.ask("Who deletes invoices?").candidates]

    before = scores()
    team.hide("G1")
    load(team, [replace(ROWS[0], statement="Vault", identity="vault", channel="G1")])
    assert before
    assert scores() == before
    assert [each.id for each in search(team, "glacier")] == [1]


def test_a_synced_text_is_indexed_again_but_does_not_answer_for_the_past(team):
    question = "Who prints a visitor badge at reception?"
    team.wait(days=2)
    earlier = team.ledger.clock() - timedelta(days=1)
    load(team, [replace(ROWS[0], details=BADGES), *ROWS[1:]], sync=True)
    assert verify(team.ledger).ok  # while the index lags
    assert team.ask(question).decision_id == 1
    assert team.ask(INVOICES).verdict == "none"
    assert verify(team.ledger).ok
    assert is_binding(team.ledger, PUBLIC, question, as_of=earlier).verdict == "none"
    hotfixes = "Who cherry-picks hotfixes onto the release branch?"
    assert is_binding(team.ledger, PUBLIC, hotfixes, as_of=earlier).decision_id == 3


def test_erasing_a_record_empties_its_index(embedded):
    erasure.erase(embedded.ledger, erasure.of_decision(embedded.ledger, 1), "asked to")
    for table in TABLES:
        sql = f"SELECT count(*) FROM {table} WHERE decision = 1"
        assert embedded.read(lambda db, sql=sql: db.execute(sql).fetchone()[0]) == 0
    files = [path for path in embedded.ledger.home.iterdir() if path.is_file()]
    assert not any(b"glacier" in path.read_bytes() for path in files)
    assert verify(embedded.ledger).ok


def test_what_an_erasure_leaves_of_a_record_is_embedded_again(embedded):
    def stored():
        sql = "SELECT passages FROM search_passages WHERE decision = 4"
        return embedded.read(lambda db: db.execute(sql).fetchone()[0])

    load(embedded, [replace(row("Guests: badges", BADGES), reason="Quentin Marsh asked for it")])
    load(embedded, [row("Later: another", PREAMBLE)])
    embedded.ledger.index.refresh()
    before = stored()
    sql = "SELECT seq, name FROM fields WHERE name = 'reason'"
    reason = erasure.Field(*embedded.read(lambda db: db.execute(sql).fetchone()))
    erasure.erase(embedded.ledger, erasure.of_fields([reason]), "asked to")
    assert stored() is None
    assert verify(embedded.ledger).ok
    assert not search(embedded, "Quentin")
    assert stored() not in (None, before)
    assert verify(embedded.ledger).ok


@pytest.mark.parametrize(
    ("table", "change"),
    [
        ("search_records", "UPDATE {} SET channel = 'G1' WHERE decision = 1"),
        ("search_record_terms", "UPDATE {} SET weight = 1 WHERE term = 'glacier'"),
        ("search_record_terms", "INSERT INTO {} VALUES ('poster', 2, 900)"),
        ("search_passages", "DELETE FROM {} WHERE decision = 1"),
        ("search_passages", "UPDATE {} SET passages = substr(passages, 3)"),
        (
            "search_passages",
            "UPDATE {0} SET (vector, passages) = (SELECT vector, passages FROM {0})",
        ),
    ],
)
def test_verification_notices_a_changed_index_and_rebuilding_fixes_it(embedded, table, change):
    embedded.tamper(change.format(table))
    assert table in verify(embedded.ledger).error
    rebuild(embedded.ledger)
    assert embedded.ask(INVOICES).decision_id == 1
    assert verify(embedded.ledger).ok


def test_a_query_does_not_wait_for_many_records(embedded, monkeypatch):
    monkeypatch.setattr(indexer, "_AWAITED_RECORDS", 1)
    load(embedded, [row("Later: another", PREAMBLE), row("Guests: see the desk", BADGES)])
    answer = embedded.ask("Who prints a visitor badge at reception?")
    assert (answer.decision_id, answer.matching) == (5, "words, while meanings are indexed")
    assert embedded.ask(INVOICES).matching == "words and meaning"
