"""A message is read as a person sees it, and its statement stands alone."""

from slipmark.seed.slack import text_of
from tests.bot.team import ANA, BEN, ENG

LIMITS = [("Free", "60 a minute"), ("Pro", "600 a minute")]
TABLE = {"type": "table", "rows": [[{"type": "raw_text", "text": c} for c in r] for r in LIMITS]}
SHARED = {"is_share": True, "is_msg_unfurl": True, "text": "Decision: invoices are sent as PDF"}


def statements(team):
    return [each.statement for each in team.decisions()]


def mention(team, text, thread):
    return team.say(ANA, ENG, f"<@{team.slack.bot_user}> {text}", thread_ts=thread)


def test_a_pasted_table_is_in_the_statement_and_the_quote(team):
    pasted = [{"fallback": "[no preview available]", "blocks": [TABLE]}]
    team.say(ANA, ENG, "Decision: the API rate limits are as follows:", attachments=pasted)
    rows = "Free | 60 a minute; Pro | 600 a minute"
    assert statements(team) == [f"The API rate limits are as follows: {rows}"]
    assert "600 a minute" in team.decision(1).quote


def test_emoji_are_shown_and_struck_out_words_are_not_read(team):
    team.say(ANA, ENG, "~Decision: we move the tracker to Linear.~ never mind")
    team.say(ANA, ENG, "Decision: reviewers add :eyes: when they start")
    assert statements(team) == ["Reviewers add 👀 when they start"]


def test_a_forwarded_decision_gets_no_card_but_can_be_recorded(team):
    ts = team.say(ANA, ENG, "", attachments=[SHARED])
    assert statements(team) == []
    team.slack.shortcut(BEN, ENG, ts, "record_decision")
    team.submit(BEN)
    assert statements(team) == ["Invoices are sent as PDF"]


def test_a_reaction_on_a_recap_offers_every_decision(team):
    items = ["Use Okta for SSO", "Drop IE11", "The beta ships in March", "Keep logs for 30 days"]
    ts = team.say(ANA, ENG, "*Weekly sync - what we decided*\n• " + "\n• ".join(items))
    assert statements(team) == items
    team.slack.react(BEN, ENG, ts, "white_check_mark")
    team.settle()
    offers = [text_of(each) for each in team.slack.ephemerals(BEN)]
    assert all(item in offer for item, offer in zip(items, offers, strict=True))
    assert {each.status for each in team.decisions()} == {"proposed"}


def test_decide_that_proposes_what_the_thread_agreed(team):
    root = team.say(BEN, ENG, "Which IaC scanner?")
    answer = team.say(BEN, ENG, "I'd go with trivy", thread_ts=root)
    mention(team, "decide that", root)
    assert statements(team) == ["Use trivy as the IaC scanner"]
    assert (team.decision(1).quote, team.decision(1).message_ts) == ("I'd go with trivy", answer)
    (card,) = team.posts(ENG)
    assert card["thread_ts"] == root
    assert "trivy" in text_of(card)
    mention(team, "decide this, please", root)
    assert "already proposed, as D-1" in team.whispered(ANA)


def test_decide_that_says_when_nothing_was_agreed(team):
    mention(team, "decide that", team.say(BEN, ENG, "Okta or Auth0?"))
    assert statements(team) == []
    assert "could not tell what was agreed" in team.whispered(ANA)
