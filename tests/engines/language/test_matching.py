from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from slipmark.engines.language.kinds import search_terms
from slipmark.engines.language.matching import Corpus, Matcher, Passage
from tests.model import embedder


@pytest.fixture(scope="module", params=["model", "words"])
def matcher(request):
    return Matcher(embedder() if request.param == "model" else None)


def topic(number, statement, *history, standing="settled"):
    texts = [statement, *history]
    return [Passage(text, number, standing, text is statement) for text in texts]


def settled(*statements):
    return [Passage(text, number, "settled", True) for number, text in enumerate(statements, 1)]


def corpus(passages):
    frequency = Counter(term for passage in passages for term in set(search_terms(passage.text)))
    return Corpus(len(passages), frequency.__getitem__)


def ask(matcher, query, passages, ledger=None):
    """The verdict, and the topics that are shown with it."""
    judgement = matcher.judge(query, passages, ledger or corpus(passages))
    return judgement.verdict, [match.topic for match in judgement.matches if match.relevant]


def binding(matcher, query, passages, ledger=None):
    verdict, shown = ask(matcher, query, passages, ledger)
    in_force = {passage.topic for passage in passages if passage.standing == "settled"}
    return next(number for number in shown if number in in_force) if verdict == "binding" else None


def confident(matcher, statement, passages):
    return [r.topic for r in matcher.rivals(statement, passages, corpus(passages)) if r.confident]


DATASTORE = topic(
    9,
    "Move the primary datastore to Aurora",
    "Use Postgres for the primary datastore",
    "Use MongoDB for the primary datastore",
)


@pytest.mark.parametrize("others", [[], settled("Adopt Okta for SSO", "No deploys on Fridays")])
@pytest.mark.parametrize(
    "query",
    [
        "MongoDB",
        "postgres",
        "datastore",
        "Are we still on Postgres?",
        "write a Postgres migration for the primary datastore",
    ],
)
def test_a_superseded_choice_leads_to_todays(matcher, query, others):
    assert ask(matcher, query, DATASTORE + others) == ("binding", [9])


def test_the_sentence_that_matters_is_found_in_a_paragraph(matcher):
    plan = (
        "Customer success escalated a complaint about slow exports yesterday afternoon. "
        "I will add a Postgres index to the datastore. Then I'll ask Maria to read the summary."
    )
    assert binding(matcher, plan, DATASTORE + settled("Adopt Okta for SSO")) == 9


def test_rejected_ideas_do_not_bury_the_decision(matcher):
    rejected = [f"Use {name} for the primary database" for name in ["Cassandra", *"ABCDEFGHIJK"]]
    passages = topic(1, "Use Postgres for the primary database", *rejected)
    assert binding(matcher, "primary database", passages) == 1
    assert binding(matcher, "Cassandra", passages) == 1


def test_the_best_fit_binds_and_not_the_newest(matcher):
    passages = settled("Use Postgres for the primary database", "Database backups run nightly")
    assert binding(matcher, "primary database Postgres", passages) == 1
    assert binding(matcher, "database backups", passages) == 2


def test_two_kinds_of_email_both_bind(matcher):
    passages = settled(
        "Transactional email goes out via SendGrid", "Marketing email goes out via Customer.io"
    )
    assert binding(matcher, "transactional email", passages) == 1
    assert binding(matcher, "marketing email", passages) == 2
    verdict, shown = ask(matcher, "email", passages)
    assert (verdict, sorted(shown)) == ("unsure", [1, 2])


@pytest.mark.parametrize(
    ("statement", "query"),
    [
        ("我们决定主数据库使用PostgreSQL", "主数据库用什么"),
        ("我们决定主数据库使用PostgreSQL", "数据库 选型"),
        ("監視ツールはDatadogを採用します", "監視ツールは何ですか"),
        ("İstanbul ofisi kapanacak", "istanbul"),
        ("İstanbul ofisi kapanacak", "ISTANBUL OFİSİ"),
        ("Ödeme altyapısı için Iyzico kullanılacak", "odeme altyapisi"),
        ("POL-358 is fixed by dropping the cache", "POL-358"),
        ("Nobody edits src/a.py by hand", "src/a.py"),
        ("Pricing is per seat", "pricing"),
    ],
)
def test_a_lone_decision_is_found(matcher, statement, query):
    assert ask(matcher, query, settled(statement)) == ("binding", [1])


@pytest.mark.parametrize(
    ("statement", "query"),
    [
        ("Pricing is per seat", "CI"),
        ("Pricing is per seat", "what do we use?"),
        ("Use Postgres for billing", "use"),
        ("Use Postgres for billing", "Which font do we use?"),
        ("Use Postgres for billing", ""),
        ("Ödeme altyapısı için Iyzico kullanılacak", "çalışma"),
        ("Ödeme altyapısı için Iyzico kullanılacak", "calisma saatleri"),
        ("Istanbul ofisi kapanacak", "yemek karti verilecek"),
        ("我们决定主数据库使用PostgreSQL", "我们的年假有多少天"),
        ("Мы переходим на новый сервер", "отпуск сотрудников"),
        ("Las facturas se envían cada mes", "¿Cuándo son las vacaciones?"),
    ],
)
def test_a_lone_decision_does_not_answer_everything(matcher, statement, query):
    assert ask(matcher, query, settled(statement)) == ("none", [])


def test_another_ticket_does_not_bind(matcher):
    assert binding(matcher, "POL-359", settled("POL-358 is fixed by dropping the cache")) is None


@pytest.mark.parametrize("query", ["billing", "Move billing to Aurora"])
def test_a_challenged_decision_still_binds(matcher, query):
    challenge = topic(2, "Move billing to Aurora", standing="open")
    verdict, shown = ask(matcher, query, settled("Use Postgres for billing") + challenge)
    assert (verdict, sorted(shown)) == ("binding", [1, 2])


@pytest.mark.parametrize("query", ["billing", "Postgres for billing"])
def test_two_settled_decisions_in_conflict_are_both_shown(matcher, query):
    passages = settled("Use Postgres for billing", "Move billing to Aurora")
    verdict, shown = ask(matcher, query, passages)
    assert (verdict, sorted(shown)) == ("unsure", [1, 2])


@pytest.mark.parametrize(("standing", "verdict"), [("open", "open"), ("ended", "none")])
def test_only_a_settled_decision_binds(matcher, standing, verdict):
    passages = settled("No deploys on Fridays") + topic(2, "Adopt Okta for SSO", standing=standing)
    assert ask(matcher, "SSO", passages) == (verdict, [2])


def test_one_of_a_hundred_thousand_alike_is_told_apart(matcher):
    passages = settled(*(f"Service {n} uses port {8000 + n}" for n in range(1, 61)))
    ledger = Corpus(100_000, lambda term: 2 if term.isdigit() else 100_000)
    assert binding(matcher, "Which port does service 12 use?", passages, ledger) == 12
    assert binding(matcher, "Which port does service 77 use?", passages, ledger) is None
    assert binding(matcher, "service port", passages, ledger) is None


def test_order_and_stored_vectors_change_nothing(matcher):
    passages = DATASTORE + settled(*(f"Datastore {n} is backed up" for n in range(8)))
    other = passages[::-1]
    if matcher.embedder:
        other = [replace(passage, vector=matcher.vector(passage.text)) for passage in other]
    assert matcher.judge("primary datastore", passages, corpus(passages)) == matcher.judge(
        "primary datastore", other, corpus(passages)
    )


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Use Postgres for billing", "Move billing to Aurora"),
        ("use postgres for billing", "move billing to aurora"),
        ("Move billing to Aurora", "Use Postgres for billing"),
        ("Use Postgres for the primary datastore", "Move the primary datastore to Aurora"),
        ("Use Postgres as our primary datastore", "Move the primary datastore to Aurora"),
        ("Adopt Okta for SSO", "Use Auth0 for SSO"),
        ("Go with Okta for SSO", "Auth0 for SSO, it is cheaper"),
        ("Use Postgres for billing", "Use Aurora instead of Postgres"),
        ("Use Okta for SSO", "Use Auth0 for SSO, not Okta"),
        ("Use Okta for SSO", "Drop Okta and use Auth0 for SSO"),
        ("Move billing to Aurora", "Go back to Postgres for billing"),
        ("Move billing to Aurora", "Move billing back to Postgres"),
        ("We track tickets in Jira", "Replace Jira with Linear"),
        ("CI runs on Jenkins", "Switch CI from Jenkins to Buildkite"),
        ("Use Postgres 15 for billing", "Use Postgres 16 for billing"),
        ("Write services in Java", "Write services in Go"),
        ("Transactional email goes out via SendGrid", "Transactional email goes out via Postmark"),
        ("The free trial is 14 days", "Extend the free trial to 30 days"),
        ("service 12 uses port 8012", "service 12 uses port 9000"),
        ("We support IE11", "We will not support IE11"),
        ("主数据库使用PostgreSQL", "我们决定主数据库改用MySQL"),
    ],
)
def test_another_choice_on_one_subject_is_a_confident_rival(matcher, old, new):
    assert confident(matcher, new, settled(old, "Standup is at 9:30")) == [1]
    assert confident(matcher, new, topic(1, old, standing="open")) == [1]
    assert confident(matcher, new, topic(1, old, standing="ended")) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Transactional email goes out via SendGrid", "Marketing email goes out via Customer.io"),
        ("service 12 uses port 8012", "service 13 uses port 8013"),
        ("service 12 uses Postgres", "service 13 uses Postgres"),
        ("Team A uses Jira", "Team B uses Linear"),
        ("Use Postgres for billing", "Use Postgres for analytics"),
        ("Use Postgres for billing", "Use Postgres for billing"),
        ("Use Postgres for billing", "Move billing reports to Snowflake"),
        ("Use Postgres for billing", "Also use Redis for billing"),
        ("Use Postgres for billing", "Do not use MongoDB for billing"),
        ("Use Postgres for billing", "Use Postgres 16 for billing"),
        ("Use Postgres for billing", "Use DuckDB instead of Postgres for analytics"),
        ("Use Postgres", "Use Kubernetes"),
        ("Use feature flags for checkout", "Use integration tests for checkout"),
        ("Customer data stays in Frankfurt", "US customer data stays in Virginia"),
        ("Audit logs are kept for 7 years", "Access logs are kept for 30 days"),
        ("Orders over $40 ship via DHL", "Orders under $40 ship via UPS"),
        ("No deploys on Fridays", "No deploys on Mondays"),
        ("Use Postgres for the database", "Back up the database to S3"),
        ("Use Python for tests", "Use Jenkins to run tests"),
        ("Use Java for services", "Use Go for new services"),
        ("We support Chrome", "We support Firefox"),
        ("Open an office in Lisbon", "Open an office in Berlin"),
        ("Standup is on Zoom", "Standup is at 9:30"),
        ("Standup is on Zoom", "Standup is on Mondays"),
        ("Budget for hiring is frozen", "Process for hiring is frozen"),
        ("Decision number 1 about caching", "Decision number 2 about caching"),
        ("Ship feature 1", "Ship feature 2"),
        ("Ticket POL-358 is closed", "Ticket POL-359 is closed"),
    ],
)
def test_decisions_that_can_both_hold_are_not_confident_rivals(matcher, old, new):
    assert confident(matcher, new, settled(old)) == []
    assert confident(matcher, old, settled(new)) == []


@pytest.mark.parametrize(
    "statement", ["Move billing to Aurora", "Switch the office coffee to oat milk", "Use Vitest"]
)
def test_a_proposal_on_a_new_subject_has_no_rivals(matcher, statement):
    passages = settled("Adopt Okta for SSO", "No deploys on Fridays", "Annual leave is 25 days")
    assert matcher.rivals(statement, passages, corpus(passages)) == []


def test_an_old_choice_with_two_uses_is_offered_and_not_preselected(matcher):
    passages = settled("Use Postgres for billing", "Use Postgres for search", "Lunch is at noon")
    rivals = matcher.rivals("Use Aurora instead of Postgres", passages, corpus(passages))
    assert sorted((rival.topic, rival.confident) for rival in rivals) == [(1, False), (2, False)]


WORDS = ["use", "to", "move", "instead of", "for", "12", "Go", "not", "the", "数据", "_", "ı", "?"]
TEXTS = st.text(max_size=20) | st.lists(st.sampled_from(WORDS), max_size=7).map(" ".join)


@settings(
    derandomize=True,
    max_examples=150,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
@given(query=TEXTS, texts=st.lists(TEXTS, max_size=3))
def test_any_text_gets_one_ranked_match_for_each_topic(matcher, query, texts):
    passages = settled(*texts)
    matches = matcher.judge(query, passages, corpus(passages)).matches
    assert sorted(match.topic for match in matches) == [passage.topic for passage in passages]
    for ranked in (matches, matcher.rivals(query, passages, corpus(passages))):
        scores = [each.score for each in ranked]
        assert scores == sorted(scores, reverse=True)
        assert all(0 <= score <= 1 for score in scores)
