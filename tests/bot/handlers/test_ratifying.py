"""Reactions, buttons and forms on a card."""

import re
from datetime import timedelta

import pytest

from slipmark.ledger.access import Actor
from slipmark.ledger.decisions import proposals
from slipmark.seed.slack import text_of
from tests.bot.team import (
    ANA,
    AURORA,
    BEN,
    CAI,
    ENG,
    GUEST,
    MIXED,
    OPS,
    OTHER_BOT,
    OUTSIDER,
    POSTGRES,
    REVIEW,
)


def test_a_ratified_replacement_supersedes_and_both_cards_say_so(team):
    team.ratified(POSTGRES)
    team.propose(AURORA)
    assert "Would replace D-1" in team.card_text(2)
    assert "Challenged by D-2" in team.card_text(1)
    team.click(CAI, 2, "Approve and replace D-1")
    assert [each.status for each in team.decisions()] == ["superseded", "settled"]
    assert team.decision(2).ratified_by == [CAI]
    assert "Replaced by D-2" in team.card_text(1)
    assert len(team.posts(ENG)) == 2


def test_fault_13_going_back_in_the_same_words_is_a_new_decision(team):
    for text in (POSTGRES, AURORA, POSTGRES):
        team.ratified(text)
    assert [each.status for each in team.decisions()] == ["superseded", "superseded", "settled"]


def test_a_cross_or_dismiss_rejects_for_good(team):
    team.propose(POSTGRES)
    team.propose("Decision: invoices are sent as PDF")
    team.react(BEN, 1, "x")
    team.click(BEN, 2, "Dismiss")
    team.react(CAI, 1)
    assert [each.status for each in team.decisions()] == ["rejected", "rejected"]
    assert "already rejected" in team.whispered(CAI)


def test_fault_5_only_full_members_count(team):
    team.slack.join(OTHER_BOT, MIXED)
    team.propose(POSTGRES, MIXED)
    for user in (OTHER_BOT, GUEST, OUTSIDER):
        team.react(user, 1)
        team.react(user, 1, "x")
        for button in ("Approve", "Dismiss", "Edit", "Contest"):
            team.click(user, 1, button)
        assert team.slack.modal(user) is None
    assert team.status(1) == "proposed"
    assert "Only full members" in team.whispered(GUEST)
    team.slack.deactivate(CAI)
    team.react(CAI, 1)
    assert team.status(1) == "proposed"


def test_other_emoji_and_other_messages_do_nothing(team):
    team.propose(POSTGRES)
    team.react(BEN, 1, "+1::skin-tone-3")
    team.slack.react(BEN, ENG, team.say(ANA, ENG, "lunch?", thread_ts=team.decision(1).message_ts))
    team.slack.react(BEN, ENG, team.decision(1).message_ts, "x")
    team.settle()
    assert team.status(1) == "proposed"


def test_a_check_on_the_source_counts_when_the_message_shows_it_all(team):
    team.propose(POSTGRES)
    team.slack.react(BEN, ENG, team.decision(1).message_ts)
    team.settle()
    assert team.status(1) == "settled"

    team.propose(AURORA)
    several = team.say(ANA, ENG, "Decisions:\n• invoices are sent as PDF\n• we close at six")
    for ts in (team.decision(2).message_ts, several):
        team.slack.react(BEN, ENG, ts)
        team.settle()
        assert "Press Approve" in team.whispered(BEN)
    assert [each.status for each in team.decisions()[1:]] == ["proposed"] * 3


def test_a_check_on_an_edited_source_does_not_count(team):
    team.propose(POSTGRES)
    ts = team.decision(1).message_ts
    team.slack.edit(ENG, ts, "Pizza for lunch")
    team.settle()
    team.slack.react(BEN, ENG, ts)
    team.settle()
    assert team.status(1) == "proposed"


def test_fault_6_only_the_ratifier_takes_it_back_and_that_restores(team):
    team.ratified(POSTGRES)
    team.ratified(AURORA)
    team.react(CAI, 2)
    team.unreact(CAI, 2)
    team.click(CAI, 2, "Undo")
    assert team.status(2) == "settled"
    team.unreact(BEN, 2)
    assert [each.status for each in team.decisions()] == ["settled", "proposed"]
    assert "Binding" in team.card_text(1)


def test_undo_works_for_ten_minutes(team):
    team.propose(POSTGRES)
    team.click(BEN, 1, "Approve")
    team.click(BEN, 1, "Undo")
    assert team.status(1) == "proposed"
    team.react(BEN, 1)
    team.ahead = timedelta(minutes=11)
    team.slack.skip(11 * 60)
    team.unreact(BEN, 1)
    assert team.status(1) == "settled"
    assert "still binds" in team.whispered(BEN)


def test_contesting_takes_a_reason_and_shows_it(team):
    team.propose(POSTGRES)
    team.click(BEN, 1, "Contest")
    assert "reason" in team.submit(BEN, reason="   ")
    assert team.submit(BEN, reason="It costs too much") is None
    assert team.status(1) == "contested"
    assert "It costs too much" in team.card_text(1)
    team.react(CAI, 1)
    assert team.status(1) == "settled"


def test_fault_18_of_two_rivals_one_wins_and_the_other_needs_an_answer(team):
    team.propose("Decision: adopt Okta for SSO")
    team.propose("Decision: use Auth0 for SSO instead of Okta", user=BEN)
    assert [each.status for each in team.decisions()] == ["contested", "contested"]
    assert "Competes with D-2" in team.card_text(1)
    team.react(CAI, 1)
    team.react(CAI, 2)
    assert [each.status for each in team.decisions()] == ["settled", "contested"]
    team.edit(BEN, 2, replaces=["1"])
    team.click(CAI, 2, "Approve and replace D-1")
    assert [each.status for each in team.decisions()] == ["superseded", "settled"]


def test_an_edit_changes_wording_paths_and_replacement_and_clears_approvals(team):
    team.ratified("Decision: invoices are sent as PDF")
    team.require(ENG, required=2)
    team.propose(POSTGRES)
    team.react(BEN, 2)
    assert "Needs 1 more approval" in team.card_text(2)
    assert "paths" in team.edit(CAI, 2, paths="../secrets")
    assert "repo" in team.submit(CAI, paths="db/**", repo="not a repo")
    team.submit(CAI, statement="Use MySQL", paths="db/**\n\n*.sql", repo="acme/api", replaces=["1"])
    edited = team.decision(2)
    assert (edited.statement, edited.paths, edited.repo) == (
        "Use MySQL",
        ["db/**", "*.sql"],
        "acme/api",
    )
    assert (edited.replaces, edited.approved_by) == ([1], [])
    assert "db/**, *.sql in acme/api" in team.card_text(2)


def test_a_button_or_form_from_before_an_edit_is_refused(team):
    team.propose(POSTGRES)
    stale = team.card(1)
    team.click(ANA, 1, "Edit")
    team.edit(CAI, 1, statement="Use MySQL for the primary datastore")
    team.click(BEN, stale, "Approve")
    assert "edited after you saw it" in team.whispered(BEN)
    assert "edited after you saw it" in team.submit(ANA, statement="Use Oracle")["statement"]
    assert (team.status(1), team.decision(1).revision) == ("proposed", 2)


def test_a_reaction_that_may_predate_an_edit_gets_the_button(team):
    team.propose(POSTGRES)
    team.slack.fail("chat.update", retry_after=2)
    team.slack.click(CAI, team.card(1), "Edit")
    team.slack.submit(CAI, {"statement": "Use MySQL for the primary datastore"})
    team.react(BEN, 1)
    assert team.status(1) == "proposed"
    assert "Use MySQL" in team.whispered(BEN)
    team.react(ANA, 1)
    assert team.decision(1).ratified_by == [ANA]


@pytest.mark.parametrize("words", ["approved", "LGTM"])
def test_a_typed_approval_is_offered_the_button(team, words):
    team.propose(POSTGRES)
    team.say(BEN, ENG, words, thread_ts=team.decision(1).message_ts)
    assert team.status(1) == "proposed"
    team.click(BEN, team.slack.ephemerals(BEN)[-1], "Approve")
    assert team.decision(1).ratified_by == [BEN]
    assert "now binds" in team.whispered(BEN)


def test_case_4_an_app_that_posts_as_a_person_does_not_speak_for_them(team):
    team.propose(POSTGRES)
    team.say(BEN, ENG, "approved", thread_ts=team.decision(1).message_ts, bot_id="B9", app_id="A9")
    assert (team.status(1), team.slack.ephemerals(BEN)) == ("proposed", [])


def test_a_channel_can_require_named_approvers_other_than_the_author(team):
    team.require(ENG, approvers=[ANA, BEN], exclude_author=True)
    team.propose(POSTGRES)
    assert f"from @{BEN}" in team.card_text(1)
    team.react(ANA, 1)
    team.react(CAI, 1)
    assert "other than its author" in team.whispered(ANA)
    assert f"Ask @{BEN}" in team.whispered(CAI)
    assert team.status(1) == "proposed"
    team.react(BEN, 1)
    assert team.status(1) == "settled"


def test_a_channel_can_require_the_button(team):
    team.require(ENG, require_button=True)
    team.propose(POSTGRES)
    team.react(BEN, 1)
    assert team.status(1) == "proposed"
    team.click(BEN, team.slack.ephemerals(BEN)[-1], "Approve")
    team.unreact(BEN, 1)
    assert team.status(1) == "settled"


def test_a_replacement_from_another_channel_needs_the_originals_approvers(team):
    team.ratified(POSTGRES)
    team.require(ENG, approvers=[BEN])
    team.propose(AURORA, OPS)
    team.react(CAI, 2)
    assert team.status(1) == "settled"
    team.react(BEN, 2)
    assert team.status(1) == "superseded"


def test_an_agents_proposal_gets_a_card_in_the_review_channel(team):
    team.require(REVIEW, approvers=[CAI])
    agent = Actor("token:1", "agent", name="<!channel> bot")
    draft = proposals.Draft("Retry failed webhooks five times", "agent", reason="Three lose data")
    proposals.propose(team.ledger, agent, draft)
    team.settle()
    (card,) = team.posts(REVIEW)
    assert "From an agent (<!channel> bot)" in text_of(card)
    assert "Three lose data" in text_of(card)
    team.react(BEN, 1)
    team.react(CAI, 1)
    assert team.decision(1).ratified_by == [CAI]


def test_a_replacement_takes_over_the_files_and_warns_if_an_edit_drops_them(team):
    team.ratified(POSTGRES)
    team.command(ANA, "scope D-1 db/** *.sql repo:acme/api")
    team.propose(AURORA)
    assert "db/**, *.sql in acme/api" in team.card_text(2)
    assert "drops" not in team.card_text(2)
    team.edit(ANA, 2, paths="db/**")
    assert re.search(r"drops these paths.*\s+\*\.sql", team.card_text(2))


def test_a_check_on_the_source_does_not_ratify_what_someone_else_made_of_it(team):
    for said, statement in [("ship it?", "Drop the audit log"), ("ok, tabs only", "Tabs only.")]:
        ts = team.say(ANA, ENG, said)
        team.slack.shortcut(CAI, ENG, ts, "record_decision")
        team.submit(CAI, statement=statement)
        team.slack.react(BEN, ENG, ts)
        team.settle()
    assert [each.status for each in team.decisions()] == ["proposed", "settled"]
    assert "Drop the audit log" in team.whispered(BEN)
