"""From a message to a card."""

import json

from slipmark.seed.slack import text_of
from tests.bot.team import ANA, BEN, ENG, OPS, OTHER_BOT, POSTGRES


def test_a_decision_gets_one_card_in_its_thread(team):
    ts = team.say(ANA, ENG, "ok, final call: we move the primary datastore to Aurora")
    (card,) = team.posts(ENG)
    decision = team.decision(1)
    assert card["thread_ts"] == ts
    assert "Move the primary datastore to Aurora" in text_of(card)
    assert decision.quote == "ok, final call: we move the primary datastore to Aurora"
    assert (decision.status, decision.author, decision.channel) == ("proposed", ANA, ENG)
    buttons = [each["text"]["text"] for each in card["blocks"][-1]["elements"]]
    assert buttons == ["Approve", "Contest", "Edit", "Dismiss"]


def test_a_message_with_several_decisions_gets_a_card_for_each(team):
    team.say(ANA, ENG, "Decisions:\n• invoices are sent as PDF\n• the office closes at six")
    assert [each.statement for each in team.decisions()] == [
        "Invoices are sent as PDF",
        "The office closes at six",
    ]
    assert len(team.posts(ENG)) == 2


def test_fault_14_questions_hedges_and_negations_get_no_card(team):
    for text in (
        "We have not agreed on anything yet",
        "Should we go with Postgres?",
        "Maybe we'll use Redis",
        "lunch at noon",
    ):
        team.say(ANA, ENG, text)
    assert team.decisions() == team.posts(ENG) == []


def test_faults_15_and_16_the_decision_is_quoted_not_the_thanks(team):
    thanks = "Thanks so much to everyone who spent their whole week benchmarking all of this!"
    team.say(ANA, ENG, f"Final call: the users table gets UUID keys. {thanks}")
    assert team.decision(1).quote == "Final call: the users table gets UUID keys."


def test_fault_11_shared_files_and_broadcast_replies_are_read(team):
    root = team.say(ANA, ENG, "Decision: invoices are sent as PDF", subtype="file_share")
    team.say(
        BEN, ENG, "Decision: logs are kept 30 days", thread_ts=root, subtype="thread_broadcast"
    )
    assert len(team.decisions()) == 2


def test_bots_and_apps_propose_nothing(team):
    team.say(OTHER_BOT, ENG, POSTGRES, bot_id="B9")
    team.say(ANA, ENG, POSTGRES, bot_id="B9", app_id="A9")
    assert team.decisions() == []


def test_fault_17_a_late_reply_is_read_with_the_messages_just_before_it(team):
    root = team.slack.say(ANA, ENG, "I propose we use Memcached for the session cache")
    for number in range(230):
        team.slack.say(BEN, ENG, f"benchmark run {number} finished", thread_ts=root)
    team.say(BEN, ENG, "I propose we use Redis for the session cache", thread_ts=root)
    # A restart empties the cache, so the thread has to be paged through.
    team.stop()
    team.start()
    team.say(ANA, ENG, "OK, let's do that", thread_ts=root)
    assert "Redis" in team.decisions()[-1].statement
    assert team.decisions()[-1].quote == "OK, let's do that"


def test_fault_12_and_case_9_a_very_long_sentence_still_gets_a_card(team):
    team.say(ANA, ENG, "Decision: we will keep " + "R&D <notes> and " * 220 + "more")
    assert "…" in team.card_text(1)


def test_case_9_a_card_that_slack_finds_too_long_is_shortened_once(team):
    team.slack.fail("chat.postMessage", "msg_blocks_too_long")
    team.propose(POSTGRES)
    assert "Decision:" not in team.card_text(1)
    assert "Use Postgres for the primary datastore" in team.card_text(1)

    team.slack.fail("chat.postMessage", "msg_blocks_too_long", times=50)
    team.propose("Decision: invoices are sent as PDF")
    assert len([each for each in team.slack.calls if each.method == "chat.postMessage"]) == 4


def test_fault_9_and_case_8_users_text_is_never_markup(team):
    hostile = "HashSet<Type> a > b <!channel> <https://example.com|Fix> <@UBEN>"
    team.say(ANA, ENG, "Decision: ping <!channel> and <@UBEN> about HashSet<Type>")
    assert team.decision(1).statement == "Ping @channel and @Ben about HashSet<Type>"
    team.edit(BEN, 1, statement=hostile, paths="<!here>/**")
    team.click(BEN, 1, "Contest")
    team.submit(BEN, reason=hostile)
    assert hostile in team.card_text(1)
    team.home(ANA)
    for question in ("history D-1", "list", "D-1"):
        assert hostile in team.command(ANA, question)
    sent = json.dumps([team.posts(ENG), team.slack.home(ANA), team.slack.ephemerals(ANA)])
    assert "HashSet&lt;Type&gt;" in team.card(1)["text"]
    for live in ("<!channel>", "<!here>", "<https://example.com", "<Type>"):
        assert live not in sent


def test_case_6_a_timestamp_keeps_its_zeros(team):
    ts = f"{int(float(team.say(ANA, ENG, 'hello'))) + 1}.001700"
    team.say(ANA, ENG, POSTGRES, ts=ts)
    assert team.card(1)["thread_ts"] == team.decision(1).message_ts == ts
    assert team.decision(1).permalink.endswith(f"/archives/{ENG}/p{ts.replace('.', '')}")


def test_restating_a_standing_decision_adds_nothing(team):
    team.ratified(POSTGRES)
    team.say(BEN, OPS, POSTGRES)
    assert len(team.decisions()) == 1
    assert "already settled, as D-1" in team.command(BEN, "decide " + team.decision(1).statement)


def test_fault_10_and_case_1_only_a_change_of_text_is_an_edit(team):
    team.ratified(POSTGRES)
    ts = team.decision(1).message_ts
    team.say(BEN, ENG, "nice", thread_ts=ts)
    assert team.decision(1).message_state is None

    team.slack.edit(ENG, ts, "Decision: use MongoDB for the primary datastore")
    team.settle()
    (decision,) = team.decisions()
    assert (decision.status, decision.message_state) == ("settled", "edited")
    assert "Postgres" in decision.statement
    assert "source message was edited" in team.card_text(1)
    assert team.command(ANA, "history D-1").count("Source edited") == 1


def test_a_message_edited_into_a_decision_gets_its_card(team):
    ts = team.say(ANA, ENG, "Decison use Postgres")
    team.slack.edit(ENG, ts, POSTGRES)
    team.settle()
    assert team.card(1)["thread_ts"] == ts


def test_case_3_a_deleted_parent_is_marked_once_and_its_placeholder_is_not_kept(team):
    team.ratified(POSTGRES)
    ts = team.decision(1).message_ts
    team.slack.delete(ENG, ts)
    event = {"type": "message", "subtype": "message_deleted", "channel": ENG, "deleted_ts": ts}
    team.slack.deliver("events_api", {"type": "event_callback", "team_id": "T1", "event": event})
    team.settle()
    decision = team.decision(1)
    assert (decision.status, decision.message_state, decision.quote) == (
        "settled",
        "deleted",
        POSTGRES,
    )
    assert "source message was deleted" in team.card_text(1)
    assert team.command(ANA, "history D-1").count("Source deleted") == 1


def test_case_3_a_card_whose_message_vanished_starts_its_own_thread(team):
    team.slack.fail("chat.postMessage", retry_after=2)
    ts = team.slack.say(ANA, ENG, POSTGRES)
    team.slack.wait_for(team.decisions)
    team.slack.delete(ENG, ts)
    team.settle()
    posted = [each for each in team.slack.calls if each.method == "chat.postMessage"][-1]
    assert "thread_ts" not in posted.params
    assert len(team.posts(ENG)) == 1


def test_a_deleted_card_comes_back_while_it_can_be_ratified(team):
    team.propose(POSTGRES)
    channel, ts = team.place(1)
    team.slack.delete(channel, ts)
    team.settle()
    assert team.place(1) != (channel, ts)
    team.react(BEN, 1)
    assert team.status(1) == "settled"


def test_a_deleted_card_that_had_replies_comes_back_too(team):
    team.command(ANA, "decide Indent with tabs")
    channel, ts = team.place(1)
    team.say(BEN, channel, "why though?", thread_ts=ts)
    team.slack.fail("chat.update", "cant_update_message")  # its placeholder is not the bot's
    team.slack.delete(channel, ts)
    team.settle()
    assert team.place(1) != (channel, ts)


def test_the_shortcut_records_what_the_detector_missed(team):
    ts = team.say(ANA, ENG, "tabs it is then, folks & friends")
    team.slack.shortcut(BEN, ENG, ts, "record_decision")
    assert team.submit(BEN, statement="Indent with tabs") is None
    decision = team.decisions()[-1]
    assert (decision.statement, decision.quote) == (
        "Indent with tabs",
        "tabs it is then, folks & friends",
    )
    assert (decision.author, decision.via) == (ANA, "shortcut")
    assert team.card(decision.id)["thread_ts"] == ts


def test_the_shortcut_takes_a_very_long_message(team):
    text = "很长的消息 " * 3000
    team.slack.shortcut(BEN, ENG, team.say(ANA, ENG, text), "record_decision")
    assert team.submit(BEN) is None
    assert text.startswith(team.decision(1).quote)


def test_decide_posts_a_card_and_links_to_it(team):
    assert "Proposed D-1" in team.command(ANA, "decide Releases go out on Tuesdays")
    assert team.decision(1).permalink.endswith("p" + team.card(1)["ts"].replace(".", ""))


def test_decide_works_in_a_thread_by_mention(team):
    root = team.say(ANA, ENG, "release day?")
    team.say(BEN, ENG, "<@UBOT> decide Releases go out on Tuesdays", thread_ts=root)
    assert team.decision(1).statement == "Releases go out on Tuesdays"
    assert [each["thread_ts"] for each in team.posts(ENG)] == [root]


def test_a_decision_cannot_be_recorded_where_the_bot_cannot_post(team):
    team.slack.add_channel("CELSE", "elsewhere", members=[ANA], bot=False)
    assert "/invite" in team.command(ANA, "decide Use tabs", channel="CELSE")
    assert "/invite" in team.command(ANA, "decide Use tabs", channel=team.slack.dm(ANA))
    team.slack.shortcut(ANA, "CELSE", team.slack.say(ANA, "CELSE", "tabs"), "record_decision")
    assert "/invite" in text_of(team.slack.modal(ANA))
    assert team.decisions() == []
