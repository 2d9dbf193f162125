"""The question on cards, in App Home and by command, through the sandbox."""

from datetime import UTC, datetime, timedelta

import pytest

from slipmark.ledger.access import PUBLIC
from slipmark.ledger.decisions import bans, old_pairs
from slipmark.ledger.decisions.binding import is_binding
from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from slipmark.ledger.search.index import SearchIndex
from slipmark.seed.slack import text_of
from slipmark.seed.slack.workspace import controls
from slipmark.workflows.alerts import digest
from tests.bot.team import ANA, BEN, CAI, ENG, GUEST, MIXED, SECRET
from tests.ledger.team import BySubject

REPLACE, KEEP = "Approve and replace D-1", "Approve, keep both"


@pytest.fixture
def team(team):
    team.ledger._index = SearchIndex(team.ledger.database, BySubject(None))
    return team


def decide(team, statement, channel=ENG, *, ratify=False):
    team.slack.command(ANA, channel, f"decide {statement}")
    team.settle()
    number = len(team.decisions())
    if ratify:
        team.react(BEN, number)
    return number


def labels(surface):
    return [each["text"]["text"] for _, each in controls(surface) if each["type"] == "button"]


def verdict(team, topic="D-1"):
    found = is_binding(team.ledger, PUBLIC, topic)
    return found.verdict, [each.id for each in found.candidates]


@pytest.fixture
def asking(team):
    decide(team, "db: Postgres", ratify=True)
    decide(team, "db? Aurora")
    return team


def test_a_plain_replacement_is_preselected_and_can_be_declined(team):
    decide(team, "db: Postgres", ratify=True)
    decide(team, "db: Aurora")
    assert "Would replace D-1" in team.card_text(2)
    assert labels(team.card(2)) == [REPLACE, KEEP, "Contest", "Edit", "Dismiss"]
    team.click(BEN, 2, KEEP)
    assert (team.status(2), verdict(team)) == ("settled", ("binding", [1]))
    assert "D-1" not in team.card_text(2)


def test_each_candidate_has_a_button_and_picking_one_keeps_the_others(asking):
    asking.click(BEN, 2, KEEP)
    decide(asking, "db? Spanner")
    assert labels(asking.card(3))[:3] == [REPLACE, "Approve and replace D-2", KEEP]
    asking.click(BEN, 3, "Approve and replace D-2")
    assert [verdict(asking, ref) for ref in ("D-1", "D-2")] == [("binding", [1]), ("binding", [3])]


def test_after_a_check_mark_the_question_stays_everywhere_until_it_is_answered(asking):
    team, now = asking, datetime.now(UTC)

    def in_digest():
        with team.ledger.reading() as db:
            week = digest.gather(db, PUBLIC, now - timedelta(days=7), now, now)
        return "does it replace D-1?" in str(digest.notice(week, "https://slipmark.test"))

    team.react(BEN, 2)
    assert labels(team.card(2)) == [REPLACE, KEEP, "Undo"]
    assert "D-2 may have reversed this" in team.card_text(1)
    assert "Does this replace D-1?" in team.home(CAI)
    assert in_digest()
    reply = team.command(CAI, "Postgres")
    assert reply.index("Not sure") < reply.index("Aurora") < reply.index("Postgres")
    assert "May be reversed" in team.command(CAI, "list")
    team.click(CAI, team.slack.home(CAI), REPLACE)
    assert "Does this replace" not in text_of(team.slack.home(CAI)) + team.card_text(2)
    assert "Replaced by D-2" in team.card_text(1)
    assert not in_digest()
    team.click(CAI, team.slack.home(CAI), "Undo")
    assert verdict(team) == ("unsure", [2, 1])


def test_the_replace_command_follows_the_rules_and_can_be_undone(team):
    decide(team, "db: Postgres", ratify=True)
    decide(team, "store: Aurora", ratify=True)
    team.require(ENG, approvers=[ANA, BEN], required=2)
    assert "only named approvers" in team.command(CAI, "replace D-1 D-2")
    assert "like /slipmark replace D-9 D-12" in team.command(ANA, "replace D-1")
    assert "until 1 more" in team.command(ANA, "replace d-1 with D-2")
    assert "D-1 no longer binds" in team.command(BEN, "replace D-1 D-2")
    assert "Replaced by D-2" in team.command(CAI, "history D-1")
    team.click(BEN, team.slack.ephemerals(BEN)[-1], "Undo")
    assert verdict(team) == ("binding", [1])


def test_a_rival_that_lost_gets_the_buttons(team):
    decide(team, "db: Postgres")
    decide(team, "db: Aurora")
    team.react(BEN, 1)
    assert labels(team.card(2))[:2] == [REPLACE, KEEP]
    team.react(BEN, 2)
    team.click(BEN, team.slack.ephemerals(BEN)[-1], REPLACE)
    assert verdict(team) == ("binding", [2])


def test_going_back_offers_to_replace_the_later_decision(team):
    decide(team, "db? Postgres", ratify=True)
    decide(team, "db? Aurora", ratify=True)
    decide(team, "db? Postgres")
    assert labels(team.card(3))[:2] == ["Approve and replace D-2", KEEP]
    team.click(BEN, 3, "Approve and replace D-2")
    assert verdict(team) == verdict(team, "D-2") == ("binding", [3])


def test_a_private_reversal_of_a_public_decision_is_told_privately(team):
    decide(team, "db: Postgres", ratify=True)
    decide(team, "db: Aurora", SECRET, ratify=True)
    for user in (ANA, BEN):
        assert "D-2 is private, so it cannot replace D-1" in str(team.slack.ephemerals(user))
    assert verdict(team) == ("binding", [1])


def test_with_guests_only_members_hear_of_the_earlier_decision(team):
    decide(team, "db: Postgres", ratify=True)
    decide(team, "db: Aurora", MIXED, ratify=True)
    assert "/slipmark replace D-1 D-2" in str(team.slack.ephemerals(ANA))
    team.click(BEN, team.slack.ephemerals(BEN)[-1], REPLACE)
    assert verdict(team) == ("binding", [2])
    assert "Postgres" not in team.everything_posted(MIXED) + str(team.slack.ephemerals(GUEST))


def test_a_likely_pair_that_no_card_asked_about_is_listed_and_changes_no_answer(team):
    rows = [ImportRow(key, f"db: {key}", key, "settled") for key in ("Postgres", "Aurora")]
    import_decisions(team.ledger, rows, "operator")
    with team.ledger.database.writing() as db:
        db.execute("DELETE FROM marks WHERE key LIKE 'old-pairs:%'")
    assert not old_pairs.search_some(team.ledger)
    assert "Does this replace D-1?" in team.home(BEN)
    assert verdict(team) == ("binding", [1])
    team.click(BEN, team.slack.home(BEN), KEEP)
    assert "Does this replace" not in team.home(BEN)


@pytest.mark.parametrize(
    ("button", "values"), [("Edit", {"statement": "db: Aurora"}), ("Contest", {"reason": "Aurora"})]
)
def test_home_is_redrawn_after_a_form_that_was_opened_there(team, button, values):
    decide(team, "db: Postgres")
    team.home(BEN)
    team.click(BEN, team.slack.home(BEN), button)
    assert not team.submit(BEN, **values)
    assert "Aurora" in text_of(team.slack.home(BEN))
    team.click(BEN, team.slack.home(BEN), "Approve")
    assert team.status(1) == "settled"


def test_approving_and_dismissing_can_be_undone_from_home_and_the_card(team):
    decide(team, "db: Postgres")
    team.home(BEN)
    for button in ("Approve", "Dismiss"):
        team.click(BEN, team.slack.home(BEN), button)
        assert "Undo" not in team.home(CAI)
        team.click(BEN, team.slack.home(BEN), "Undo")
        assert team.status(1) == "proposed"
    team.react(BEN, 1, "x")
    team.click(ANA, 1, "Undo")
    assert team.status(1) == "proposed"


def test_answers_and_history_show_what_was_corrected(team):
    decide(team, "db: Postgres", ratify=True)
    decide(team, "logs: keep them for 60 days")
    team.edit(BEN, 2, statement="logs: keep them for 90 days", paths="logs/**", replaces=["1"])
    team.react(CAI, 2)
    assert "The statement was edited" in team.command(CAI, "D-2")
    assert "The statement was edited" in is_binding(team.ledger, PUBLIC, "D-2").advice
    assert "Governs logs/**; Would replace D-1" in team.command(CAI, "history D-2")


@pytest.mark.parametrize(
    "said",
    [
        "this supersedes D-1: flags live in Flipt",
        "flags live in Flipt. This replaces D-1.",
        "this replaces D-1. Flags live in Flipt.",
    ],
)
def test_naming_the_replaced_decision_links_it_and_stays_out_of_the_statement(team, said):
    team.ratified("Decision: use LaunchDarkly for rollouts")
    found = team.decision(team.propose(f"Decision: {said}"))
    assert (found.statement, found.replaces, found.reason) == ("Flags live in Flipt", [1], None)


@pytest.mark.parametrize(
    "said", ["We're dropping Datadog, Grafana takes over", "Goodbye Datadog, Grafana takes over"]
)
def test_what_is_given_up_is_not_taken_for_the_new_choice(team, said):
    team.ratified("Decision: use Datadog for monitoring")
    assert team.decision(team.propose(f"Decision: {said}")).statement == said


@pytest.mark.parametrize(("button", "banned"), [(KEEP, []), (REPLACE, ["Datadog"])])
def test_keeping_both_does_not_ban_the_earlier_choice_from_all_code(team, button, banned):
    decide(team, "monitoring: use Datadog", ratify=True)
    decide(team, "monitoring: use Sentry instead of Datadog")
    assert "Rules out" in team.card_text(2)
    team.click(BEN, 2, button)
    with team.ledger.reading() as db:
        assert [each.name for each in bans.every(db, PUBLIC)] == banned
