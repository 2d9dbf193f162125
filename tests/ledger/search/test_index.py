import threading

import pytest

from benchmarks.crowd import crowd
from benchmarks.matching import Trial, shares
from benchmarks.matching_cases import Company
from slipmark.engines.language.matching import Matcher
from slipmark.ledger.access import PUBLIC
from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from slipmark.ledger.search import index, indexer, vectors
from slipmark.ledger.store import Ledger
from tests.ledger.team import Team
from tests.model import embedder
from tests.needs import shared


@pytest.fixture
def team(tmp_path):
    team = Team(tmp_path, Matcher(embedder()))
    yield team
    team.ledger.close()


def load(team, statements, channel="C1"):
    rows = [ImportRow("", text, status="settled", channel=channel) for text in statements]
    import_decisions(team.ledger, rows, "operator")


def test_a_query_does_not_wait_for_a_large_backlog_and_says_so(team, monkeypatch):
    monkeypatch.setattr(indexer, "BATCH", 4)
    load(team, [*(each.statement for each in crowd(12)), "Adopt Okta for SSO"])
    answers = []

    def ask_meanwhile(done, total):
        asking = threading.Thread(target=lambda: answers.append(team.ask("Okta for SSO")))
        if done == 4:
            asking.start()
            asking.join(30)

    team.ledger.index.refresh(ask_meanwhile)
    assert [(a.decision_id, a.matching) for a in answers] == [
        (13, "words, while meanings are indexed")
    ]
    assert team.ask("Okta for SSO").matching == "words and meaning"


def test_a_new_process_embeds_only_the_query_and_what_it_calls_binding(team, monkeypatch):
    load(team, ["Adopt Okta for SSO", *(each.statement for each in crowd(10))])
    team.ledger.index.refresh()
    read, encode = [], embedder().encode
    monkeypatch.setattr(embedder(), "encode", lambda text: read.append(text) or encode(text))
    team.ledger.close()
    team.ledger = Ledger(team.ledger.home, matcher=Matcher(embedder()))
    assert team.ask("SSO").decision_id == 1
    assert read == ["SSO", "Adopt Okta for SSO"]


def test_a_swapped_vector_makes_nothing_binding(team):
    load(team, ["Visitors sign the book at reception", "Lunch is at noon"])
    team.ledger.index.refresh()
    forged = embedder().embed(["May visitors deploy?"]).astype("float16").tobytes()
    team.tamper("UPDATE search_vectors SET vector = ? WHERE decision = 1", forged)
    team.ledger.close()
    team.ledger = Ledger(team.ledger.home, matcher=Matcher(embedder()))
    assert not team.ask("May visitors deploy?").binding


def test_hidden_decisions_change_neither_nominees_nor_scores(team, monkeypatch):
    monkeypatch.setattr(vectors, "SHORTLIST", 2)
    monkeypatch.setattr(vectors, "COMPARED", 2)
    load(team, ["Alpha ships", "Beta ships", "Gamma ships", "Alpha and Beta are late"])

    def seen():
        scores = [(each.id, each.score) for each in team.ask("alpha beta").candidates]
        return scores, team.read(team.ledger.index.nominate, PUBLIC, "alpha beta")

    before = seen()
    load(team, [f"Alpha secret {n}" for n in range(12)] + ["alpha beta"], "CSECRET")
    assert seen() == before


def test_a_card_offers_only_a_plausible_rival(team):
    load(team, ["We install packages with Yarn", "Use Postgres for billing", "Lunch is at noon"])
    assert team.get(team.propose("Our package manager is pnpm")).may_replace == [1]
    assert team.get(team.propose("Billing is audited by an outside firm")).may_replace == []
    assert team.get(team.propose("Use Stripe for billing")).replaces == []


def test_it_holds_up_on_a_company_that_it_was_not_fitted_to(team):
    found = shares(Trial(team.ledger, Company(shared("data/binding.json"))).outcomes())
    assert found["right"] >= 0.85
    assert found["wrongly binding"] <= 0.03
    assert found["in candidates"] >= 0.96
    assert found["in may_replace"] >= 0.85
    assert found["wrongly preselected"] == found["is_binding: stale"] == 0
    assert found["search hit: stale"] > 0.2


def test_look_alikes_do_not_bury_the_decision_that_answers(team, monkeypatch):
    monkeypatch.setattr(vectors, "SHORTLIST", 60)
    monkeypatch.setattr(vectors, "COMPARED", 60)
    load(team, ["Holidays must be requested two weeks ahead"])
    load(team, [f"Notice for leaving squad {n} is given by email" for n in range(100, 220)])
    answer = team.ask("How much notice do I give before a vacation?")
    assert answer.candidates[0].id == 1
    assert team.ask("notice for leaving squad 107").decision_id == 9
    assert not team.ask("notice for leaving a squad").binding


def test_the_nearest_decision_is_listed_when_none_is_found_but_is_no_lead(team):
    load(team, ["Use Postgres for billing", "Lunch is at noon"])
    answer = team.ask("I'm redrawing the icons on the billing page")
    assert (answer.verdict, [each.id for each in answer.candidates]) == ("none", [1])
    assert answer.leads == []
    assert team.ask("parking permits").candidates == []


def test_a_replaced_option_is_found_among_many_that_mention_its_kind(team, monkeypatch):
    monkeypatch.setattr(index, "RANKED_MATCHES", 50)
    monkeypatch.setattr(vectors, "SHORTLIST", 60)
    monkeypatch.setattr(vectors, "COMPARED", 60)
    load(team, ["Nagios it is"])
    load(team, [f"Squad {n} will replace its old metrics checks" for n in range(100, 220)])
    assert team.get(team.propose("Prometheus replaces the old checks")).may_replace[:1] == [1]
