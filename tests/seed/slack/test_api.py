import time

import pytest
from slack_sdk import WebClient, WebhookClient
from slack_sdk.errors import SlackApiError

from slipmark.errors import InputError
from slipmark.seed.slack import Sandbox, interactions, views
from tests.seed.slack.app import modal, section


def refusal(call, **arguments):
    with pytest.raises(SlackApiError) as caught:
        call(**arguments)
    return caught.value.response["error"]


def texts(response):
    return [message["text"] for page in response for message in page["messages"]]


def test_tokens_and_scopes_are_enforced(slack, client):
    assert "chat:write" in client.auth_test().headers["x-oauth-scopes"].split(",")
    tokens = {
        None: "not_authed",
        "xoxb-x": "invalid_auth",
        slack.app_token: "not_allowed_token_type",
    }
    for token, error in tokens.items():
        assert refusal(WebClient(token, base_url=slack.api_url).auth_test) == error
    ts = slack.say("UANA", "CENG", "hi")
    assert refusal(client.reactions_add, channel="CENG", timestamp=ts, name="x") == "missing_scope"
    assert refusal(client.conversations_info, channel=slack.dm("UANA")) == "missing_scope"
    assert len(slack.rejections) == 5


@pytest.mark.parametrize("options", [{"scopes": ["reactions:write", "usergroups:read"]}])
def test_optional_scopes_open_their_methods(slack, client):
    reaction = {"channel": "CENG", "timestamp": slack.say("UANA", "CENG", "hi"), "name": "x"}
    client.reactions_add(**reaction)
    assert refusal(client.reactions_add, **reaction) == "already_reacted"
    slack.add_usergroup("SLEADS", ["UANA"])
    assert client.usergroups_users_list(usergroup="SLEADS")["users"] == ["UANA"]


def test_the_bot_reaches_only_its_channels(slack, client):
    assert refusal(client.chat_postMessage, channel="CFUN", text="hi") == "not_in_channel"
    assert refusal(client.conversations_history, channel="CFUN") == "not_in_channel"
    assert refusal(client.conversations_info, channel="CHR") == "channel_not_found"
    ephemeral = {"channel": "CSEC", "user": "UBEN", "text": "hi"}
    assert refusal(client.chat_postEphemeral, **ephemeral) == "user_not_in_channel"
    pages = client.users_conversations(user="UANA", types="public_channel,private_channel", limit=1)
    assert [room["id"] for page in pages for room in page["channels"]] == ["CENG", "CFUN", "CSEC"]
    assert client.conversations_members(channel="CSEC")["members"] == ["UANA", "UBOT"]
    assert slack.rejections == []


def test_history_pages_over_roots_and_replies_over_a_thread(slack, client):
    roots = [slack.say("UANA", "CENG", str(number)) for number in range(5)]
    replies = [slack.say("UBEN", "CENG", letter, roots[0]) for letter in "abc"]
    slack.say("UANA", "CENG", "old", ts="999999999.000100")
    history = client.conversations_history
    assert texts(history(channel="CENG", limit=2)) == [*"43210", "old"]
    assert texts(history(channel="CENG", oldest=roots[1], latest=roots[3])) == ["2"]
    assert texts(history(channel="CENG", oldest=roots[3], inclusive=True)) == ["4", "3"]
    thread = client.conversations_replies(channel="CENG", ts=roots[0], limit=2)
    parent = thread["messages"][0]
    assert (parent["reply_count"], parent["latest_reply"]) == (3, replies[-1])
    assert texts(thread) == [*"0ab0c"]
    assert refusal(history, channel="CENG", cursor="nonsense") == "invalid_cursor"


def test_metadata_is_read_only_when_asked_for(client):
    metadata = {"event_type": "card", "event_payload": {"id": "D1"}}
    client.chat_postMessage(channel="CENG", text="hi", metadata=metadata)
    assert "metadata" not in client.conversations_history(channel="CENG")["messages"][0]
    [message] = client.conversations_history(channel="CENG", include_all_metadata=True)["messages"]
    assert message["metadata"] == metadata


def test_an_update_has_its_own_rules(slack, client):
    ts = client.chat_postMessage(channel="CENG", text="x" * 4001, blocks=[section("a")])["ts"]
    update = client.chat_update
    assert refusal(update, channel="CENG", ts=ts, text="x" * 4001) == "msg_too_long"
    theirs = slack.say("UANA", "CENG", "mine")
    assert refusal(update, channel="CENG", ts=theirs, text="b") == "cant_update_message"
    message = update(channel="CENG", ts=ts, text="b")["message"]
    assert "blocks" not in message
    assert message["edited"]["ts"] > theirs > ts
    client.chat_delete(channel="CENG", ts=ts)
    assert refusal(update, channel="CENG", ts=ts, text="c") == "message_not_found"
    assert (
        "thread_ts"
        not in client.chat_postMessage(channel="CENG", thread_ts=ts, text="d")["message"]
    )


@pytest.mark.parametrize("mangled", [1602251441.0017, "1602251441.0017"])
def test_a_ts_that_was_a_float_is_refused(slack, client, mangled):
    slack.say("UANA", "CENG", "root", ts="1602251441.001700")
    reply = {"channel": "CENG", "thread_ts": mangled, "text": "hi"}
    assert refusal(client.chat_postMessage, **reply) == "invalid_thread_ts"
    assert "six decimals" in slack.rejections[0].error


def test_a_trigger_works_once_and_briefly(slack, client, monkeypatch):
    form, trigger = modal(section("a")), slack.views.trigger("UANA")
    view = client.views_open(trigger_id=trigger, view=form)["view"]
    assert refusal(client.views_open, trigger_id=trigger, view=form) == "exchanged_trigger_id"
    change = {"view_id": view["id"], "hash": view["hash"], "view": form}
    client.views_update(**change)
    assert refusal(client.views_update, **change) == "hash_conflict"
    for _ in range(2):
        client.views_push(trigger_id=slack.views.trigger("UANA"), view=form)
    trigger = slack.views.trigger("UANA")
    assert refusal(client.views_push, trigger_id=trigger, view=form) == "push_limit_reached"
    monkeypatch.setattr(views, "TRIGGER_SECONDS", 0)
    trigger = slack.views.trigger("UANA")
    assert refusal(client.views_open, trigger_id=trigger, view=form) == "expired_trigger_id"


def test_a_response_url_works_five_times_and_for_a_while(slack, wire, monkeypatch):
    with wire.answering() as envelopes:
        slack.command("UANA", "CENG", "list")
    hook = WebhookClient(envelopes[0]["payload"]["response_url"])
    assert [hook.send(text="hi").body for _ in range(6)] == ["ok"] * 5 + ["used_url"]
    assert len(slack.ephemerals("UANA")) == 5
    monkeypatch.setattr(interactions, "RESPONSE_SECONDS", 0)
    assert hook.send(text="hi").body == "expired_url"


def test_a_malformed_ack_is_a_rejection(slack, wire):
    with wire.answering({"blocks": [section("")]}):
        slack.command("UANA", "CENG", "list")
    assert slack.ephemerals("UANA") == []
    assert "/blocks/0/text/text" in slack.rejections[0].error


def test_injected_faults(slack, client):
    for error in ("ratelimited", "http_500", "lost_reply"):
        slack.fail("chat.postMessage", error, retry_after=7)
    responses = []
    for text in "abc":
        with pytest.raises(SlackApiError) as caught:
            client.chat_postMessage(channel="CENG", text=text)
        responses.append(caught.value.response)
    client.chat_postMessage(channel="CENG", text="d")
    assert [response.status_code for response in responses] == [429, 500, 504]
    assert responses[0].headers["retry-after"] == "7"
    assert [message["text"] for message in slack.messages("CENG")] == ["c", "d"]
    assert [call.error for call in slack.calls] == ["ratelimited", "http_500", "lost_reply", None]
    assert slack.rejections == []


def test_timestamps_follow_the_clock_and_never_repeat(slack):
    before = time.time()
    stamps = [slack.tick() for _ in range(2000)]
    assert stamps == sorted(set(stamps))
    assert int(stamps[0].split(".")[0]) >= int(before)


def test_a_busy_port_is_explained(slack):
    port = int(slack.url.rstrip("/").rpartition(":")[2])
    with pytest.raises(InputError, match="try another"), Sandbox(port):
        pass
