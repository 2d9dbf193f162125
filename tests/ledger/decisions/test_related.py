import pytest

from slipmark.engines.language.matching import Matcher
from slipmark.ledger.access import PUBLIC
from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from slipmark.ledger.decisions.related import Source, related, unlinked_reversals
from tests.engines.language.test_rivals import OTHERS
from tests.ledger.team import INSIDE, Team
from tests.model import embedder


@pytest.fixture
def team(tmp_path):
    team = Team(tmp_path, Matcher(embedder()))
    yield team
    team.ledger.close()


def load(team, *statements, channel="C1"):
    rows = [ImportRow("", text, status="settled", channel=channel) for text in statements]
    import_decisions(team.ledger, rows, "operator")


def find(team, statement, viewer=PUBLIC, **source):
    return related(team.ledger, viewer, statement, source=Source(**source))


def test_a_decision_named_as_replaced_is_preselected_whatever_it_says(team):
    load(team, "Lunch is at noon", "Credentials go in Vault")
    assert find(team, "This replaces D-1, credentials go in Doppler").plausible == [1]
    assert find(team, "Eat when you like", quote="Replaces D-1: eat when you like").likely == [1]


def test_a_decision_that_is_followed_is_not_asked_about_and_one_in_doubt_is(team):
    load(team, "Credentials go in Vault", "Lunch is at noon")
    assert find(team, "In line with D-1, CI credentials now go in Vault").plausible == []
    doubted = find(team, "D-2 was a mistake, so bring a sandwich")
    assert (doubted.likely, doubted.plausible[:1]) == ([], [2])


def test_naming_a_replaced_decision_asks_about_its_successor(team):
    team.settle("Bring a sandwich", replaces=[team.settle("Lunch is at noon")])
    found = find(team, "This replaces D-1: the canteen opens at one")
    assert (found.likely, found.plausible[:1]) == ([], [2])


def test_a_hidden_or_missing_number_finds_nothing(team):
    load(team, "Credentials go in Vault", channel="CSECRET")
    assert find(team, "This replaces D-1 and D-77").possible == []
    assert find(team, "This replaces D-1 and D-77", INSIDE).likely == [1]


def test_a_reply_that_takes_back_its_thread_replaces_what_was_decided_there(team):
    team.settle("Lunch is at noon", message_ts="1.0")
    team.settle("Use RabbitMQ for the job queue", message_ts="2.0")
    thread = {"channel": "C1", "thread_ts": "1.0"}
    assert find(team, "Bring a sandwich", **thread, reverses=True).likely == [1]
    assert find(team, "The logo is now green", **thread).likely == []
    assert find(team, "Bring a sandwich", channel="C2", thread_ts="1.0", reverses=True).likely == []


def test_a_change_of_mind_about_a_waiting_proposal_rivals_it_and_what_it_opposed(team):
    team.settle("Use RabbitMQ for the job queue")
    team.propose("Use Kafka for the job queue", message_ts="1.0")
    found = find(team, "Poll a table", channel="C1", thread_ts="1.0", reverses=True)
    assert found.likely == [2, 1]


def test_a_thread_with_two_decisions_asks_unless_the_words_say_which(team):
    team.settle("Lunch is at noon", message_ts="1.0")
    team.settle("Use RabbitMQ for the job queue", message_ts="2.0", thread_ts="1.0")
    thread = {"channel": "C1", "thread_ts": "1.0", "reverses": True}
    assert find(team, "Use NATS for the job queue", **thread).likely == [2]
    unclear = find(team, "Leave it as it was", **thread)
    assert (unclear.likely, sorted(unclear.plausible)) == ([], [1, 2])


@pytest.mark.parametrize(("channel", "first"), [("C1", 1), ("C2", 2)])
def test_the_channel_tells_two_equal_candidates_apart(team, channel, first):
    load(team, "Crashes are reported to Bugsnag")
    load(team, "Crashes are reported to Bugsnag", channel="C2")
    assert find(team, "Sentry for all crash reporting", channel=channel).possible[0] == first


def test_a_decision_that_may_have_been_reversed_is_not_preselected_over_its_reversal(team):
    load(team, "A lesson lasts 60 minutes", *OTHERS)
    later = team.settle("Lessons are 50 minutes long")
    assert team.get(later).unresolved_with == [1]
    found = find(team, "Cut lessons to 30 minutes")
    assert (found.plausible[0], 1 in found.likely) == (later, False)


def test_unlinked_reversals_are_found_a_page_at_a_time(team):
    load(team, "Use Terraform for infrastructure", "Audit logs are kept for 7 years", *OTHERS)
    load(team, "We're dropping Terraform and moving to Pulumi", "Debug logs are kept for 3 days")
    load(team, "This replaces D-3: updates are written down")
    load(team, "Annual leave is 30 days", channel="CSECRET")
    size, found, after = team.size(), [], 0
    while after is not None:
        page, after = unlinked_reversals(team.ledger, after, 5)
        found += page
    assert found == [(1, 14), (3, 16)]
    assert team.size() == size
