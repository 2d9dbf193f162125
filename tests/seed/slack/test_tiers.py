"""The sandbox refuses what Slack's rate limits and scopes refuse."""

import pytest
from slack_sdk.errors import SlackApiError

from slipmark.seed.slack.tiers import Tiers


@pytest.fixture
def now():
    return [0.0]


@pytest.fixture
def options(now):
    return {"tiers": Tiers(lambda: now[0])}


def refusal(call, **arguments):
    with pytest.raises(SlackApiError) as raised:
        call(**arguments)
    return raised.value.response


def test_a_method_is_refused_past_its_tier_until_a_minute_has_passed(client, now):
    for _ in range(20):
        client.users_conversations()
    now[0] = 45
    refused = refusal(client.users_conversations)
    assert (refused.status_code, refused.headers["retry-after"]) == (429, "15")
    assert client.users_list()["ok"]
    now[0] = 60
    assert client.users_conversations()["ok"]


def test_posts_are_limited_for_each_channel(client):
    for _ in range(60):
        client.chat_postMessage(channel="CENG", text="hi")
    assert refusal(client.chat_postMessage, channel="CENG", text="hi").status_code == 429
    assert client.chat_postMessage(channel="CSEC", text="hi")["ok"]


def test_a_group_dm_needs_a_scope_of_its_own(slack, client):
    slack.channel("CSEC").group_dm = True
    slack.scopes.remove("mpim:read")
    refused = refusal(client.conversations_info, channel="CSEC")
    assert (refused["error"], refused["needed"]) == ("missing_scope", "mpim:read")


def test_an_ephemeral_reply_shows_only_in_a_thread_that_exists(slack, client):
    ts = slack.say("UANA", "CENG", "hi")
    client.chat_postEphemeral(channel="CENG", user="UANA", text="unseen", thread_ts=ts)
    slack.say("UBEN", "CENG", "hello", thread_ts=ts)
    client.chat_postEphemeral(channel="CENG", user="UANA", text="seen", thread_ts=ts)
    assert [each["text"] for each in slack.ephemerals("UANA")] == ["seen"]
