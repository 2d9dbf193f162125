import pytest

from slipmark.errors import InputError
from slipmark.ledger import limits
from slipmark.ledger.access import PUBLIC
from slipmark.ledger.decisions import queries
from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from slipmark.ledger.search import index


def load(team, statements, status="settled"):
    import_decisions(team.ledger, [ImportRow("row", s, status=status) for s in statements], "op")


def test_fault_18_two_rival_proposals_are_contested(matching):
    first = matching.propose("Use Postgres for the billing database")
    second = matching.propose("Use MySQL for the billing database")
    assert matching.statuses(first, second) == ["contested", "contested"]
    answer = matching.ask("billing database")
    assert (answer.verdict, answer.status) == ("open", "contested")


def test_fault_19_rejected_ideas_do_not_bury_what_binds(matching):
    binding = matching.settle("Use Postgres for the primary database")
    cassandra = matching.propose("Use Cassandra for the primary database")
    matching.edit(cassandra, replaces=[binding])
    matching.reject(cassandra)
    load(matching, [f"Use Store{n} for the primary database" for n in range(30)], "rejected")
    assert matching.ask("primary database").decision_id == binding
    assert matching.ask("Cassandra").decision_id == binding
    assert matching.search("primary database")[0] == binding


@pytest.mark.parametrize("others", [3, 8, 60])
def test_a_pile_of_proposals_does_not_hide_what_binds(matching, others):
    statement = "We acquire Initech for the warehouse business"
    binding = matching.settle(statement)
    pile = [f"We acquire Firm{n} for the warehouse business" for n in range(others)]
    load(matching, [statement, *pile], "proposed")
    assert matching.ask("who do we acquire for the warehouse?").decision_id == binding


def test_a_few_like_proposals_do_not_hide_each_other(matching):
    firms = ["Initech", "Globex", "Hooli", "Umbrella", "Soylent"]
    load(matching, [f"We acquire {firm} for the warehouse business" for firm in firms], "proposed")
    answer = matching.ask("who do we acquire for the warehouse?")
    assert (answer.verdict, len(answer.pending)) == ("open", 5)


def test_fault_20_a_superseded_option_leads_to_todays_decision(matching):
    mongo = matching.settle("Use MongoDB as the primary datastore")
    postgres = matching.settle("Switch the primary datastore to Postgres", replaces=[mongo])
    aurora = matching.settle("Move the primary datastore to Aurora", replaces=[postgres])
    answer = matching.ask("MongoDB")
    assert (answer.decision_id, answer.advice) == (aurora, "Follow D-3, which replaced D-2, D-1.")
    assert matching.search("MongoDB")[0] == aurora


def test_fault_21_the_best_match_wins_over_the_newest(matching):
    first = matching.settle("Use Postgres for the primary database")
    matching.settle("Database backups run nightly")
    assert matching.ask("primary database Postgres").decision_id == first


def test_fault_22_a_word_is_not_matched_inside_another(matching):
    matching.settle("Pricing is per seat")
    answer = matching.ask("CI")
    assert (answer.verdict, answer.candidates) == ("none", [])
    assert "not permission" in answer.advice


def test_fault_23_a_reversal_replaces_or_a_person_is_asked(matching):
    first = matching.settle("Use Postgres for billing")
    second = matching.get(matching.propose("Move billing to Aurora"))
    assert first in second.replaces + second.may_replace


def test_fault_24_neighbouring_subjects_both_bind(matching):
    first = matching.settle("Transactional email goes out via SendGrid")
    second = matching.settle("Marketing email goes out via Customer.io")
    assert matching.ask("transactional email").decision_id == first
    assert matching.ask("marketing email").decision_id == second


def test_fault_25_an_answer_mentions_an_open_challenge(matching):
    binding = matching.settle("Use Postgres for billing")
    challenge = matching.propose("Move billing to Aurora")
    matching.edit(challenge, replaces=[binding])
    answer = matching.ask("billing")
    assert (answer.decision_id, [each.id for each in answer.pending]) == (binding, [challenge])
    assert "challenged by D-2" in answer.advice


@pytest.mark.parametrize("topic", ["主数据库用什么", "数据库 选型"])
def test_fault_26_chinese_is_found(matching, topic):
    decision = matching.settle("我们决定主数据库使用PostgreSQL")
    assert matching.ask(topic).decision_id == decision


def test_fault_27_turkish_words_are_folded_and_kept_whole(matching):
    office = matching.settle("İstanbul ofisi kapanacak")
    matching.settle("Ödeme altyapısı için Iyzico kullanılacak")
    assert matching.ask("istanbul").decision_id == office
    assert matching.ask("çalışma").verdict == "none"


def test_fault_28_an_old_decision_is_listed_behind_many_proposals(team):
    old = team.settle("Use Postgres for billing")
    team.wait(days=1)
    load(team, [f"Billing idea {n}" for n in range(149)], "proposed")
    pages = [team.read(queries.newest, PUBLIC, limit=100, offset=at) for at in (0, 100)]
    assert [each.id for page in pages for each in page] == list(range(150, 0, -1))
    assert [each.id for each in team.read(queries.newest, PUBLIC, ["settled"])] == [old]
    assert team.ask("billing").candidates[0].id == old


def test_case_13_punctuation_is_text_and_never_search_syntax(matching):
    load(matching, ["POL-358 is closed as a duplicate", "POL-1 ships in May", "Delete src/a.py"])
    assert matching.search("POL-358")[0] == 1
    assert matching.search("src/a.py")[0] == 3
    for query in ("don't", "", " ", '"', "x AND (", "terms:*", "NEAR(x y)", "^-", "\x00", "%_"):
        assert matching.search(query) == []
        assert not matching.ask(query).binding


def test_a_reference_is_answered_whatever_became_of_it(team):
    settled, challenge = team.settle("db: Postgres"), team.propose("db: Aurora")
    team.retire(team.settle("mail: SendGrid"))
    team.settle("ci: Buildkite")
    assert team.ask("is d-1 still on?").decision_id == settled
    assert team.ask("D-2").verdict == "open"
    assert "D-1 still binds" in team.ask("D-2").advice
    assert "D-3 was retired" in team.ask("D-3").advice
    assert team.ask("D-1 or D-4").verdict == "unsure"
    team.reject(challenge)
    assert (team.ask("D-2").verdict, team.ask("D-99").verdict) == ("none", "none")


def test_an_answer_carries_settleds_keys_and_the_head(team):
    team.settle("Use Postgres", quote="Postgres it is", permalink="https://acme.example/p1")
    answer = team.ask("Postgres")
    assert (answer.owner, answer.anchor_quote, answer.settled_on) == (
        "U1",
        "Postgres it is",
        team.now,
    )
    assert (answer.ledger.size, answer.matching) == (team.size(), "words only")


def test_an_edit_is_found_by_its_new_words_only(matching):
    decision = matching.propose("Use Postgres")
    assert matching.search("Postgres") == [decision]
    matching.edit(decision, "Lunch is at noon")
    assert (matching.search("Postgres"), matching.search("lunch")) == ([], [decision])


def test_a_topic_over_the_limit_is_refused(team):
    with pytest.raises(InputError, match="4,000"):
        team.ask("x" * (limits.TOPIC + 1))


def test_words_too_common_to_rank_still_nominate(team, monkeypatch):
    monkeypatch.setattr(index, "RANKED_MATCHES", 5)
    load(team, ["Billing database", "Billing Aurora"])
    load(team, [f"{word} item{n}" for word in ("Billing", "Database", "Email") for n in range(25)])
    team.ledger.index.refresh()
    for query, wanted in (("billing database", 1), ("billing Aurora", 2), ("billing email", 77)):
        assert wanted in team.read(team.ledger.index.nominate, PUBLIC, query)


def test_asking_and_deciding_scan_no_table_that_grows(team):
    team.settle("db: Postgres")
    statements = []
    with team.ledger.reading() as db:
        db.set_trace_callback(statements.append)
    team.withdraw(team.settle("db: Aurora", origin="C1:1.0"))
    team.ask("Postgres")
    team.read(queries.history, PUBLIC, 1)
    db.set_trace_callback(None)
    selects = [sql for sql in statements if sql.startswith(("SELECT", "UPDATE", "DELETE"))]
    steps = {step["detail"] for sql in selects for step in db.execute(f"EXPLAIN QUERY PLAN {sql}")}
    scans = {step.split()[1] for step in steps if step.startswith("SCAN") and "VIRTUAL" not in step}
    scans = {name for name in scans if not name.startswith("(subquery")}
    recursive = [sql for sql in statements if sql.startswith("WITH")]
    steps |= {s["detail"] for sql in recursive for s in db.execute(f"EXPLAIN QUERY PLAN {sql}")}
    assert not [step for step in steps if "decisions_by_status" in step]
    # The log is read backwards for one row, its head.
    assert {"entries"} <= scans <= {"entries", "channels", "CONSTANT", "main.search_terms_config"}
