import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect


def test_a_mention_arrives_twice_and_a_reply_touches_its_parent(slack, wire):
    assert wire.hello["num_connections"] == 1
    root = slack.say("UANA", "CENG", "<@UBOT> is a<b & <https://example.com|this>?")
    message, mention = wire.event(), wire.event()
    assert (message["type"], mention["type"], mention["ts"]) == ("message", "app_mention", root)
    assert message["text"] == "<@UBOT> is a&lt;b &amp; <https://example.com|this>?"
    slack.say("UBEN", "CENG", "yes", root)
    reply, change = wire.event(), wire.event()
    assert (reply["thread_ts"], change["subtype"]) == (root, "message_changed")
    assert change["message"]["text"] == change["previous_message"]["text"]


def test_a_deleted_parent_is_a_tombstone_until_its_replies_go(slack, request):
    root = slack.say("UANA", "CENG", "root")
    reply = slack.say("UBEN", "CENG", "reply", root)
    wire = request.getfixturevalue("wire")
    slack.delete("CENG", root)
    stone = wire.event()["message"]
    assert (stone["subtype"], stone["user"], stone["ts"]) == ("tombstone", "USLACKBOT", root)
    slack.delete("CENG", reply)
    assert [wire.event().get("deleted_ts") for _ in range(3)] == [reply, None, root]
    assert slack.messages("CENG") == []


def test_events_come_only_from_the_bots_channels_and_include_its_own(slack, client, wire):
    slack.react("UANA", "CFUN", slack.say("UANA", "CFUN", "<@UBOT> unheard"))
    ts = client.chat_postMessage(channel="CSEC", text="mine")["ts"]
    assert wire.event().items() >= {"bot_id": "BBOT", "channel_type": "group", "ts": ts}.items()
    slack.react("UANA", "CSEC", ts)
    slack.unreact("UANA", "CSEC", ts)
    slack.leave("UBOT", "CSEC")
    slack.say("UANA", "CSEC", "unheard")
    slack.join("UBOT", "CFUN")
    slack.set_private("CENG", True)
    slack.deactivate("UBEN")
    events = [wire.event() for _ in range(7)]
    assert [event.get("subtype", event["type"]) for event in events] == [
        "reaction_added",
        "reaction_removed",
        "member_left_channel",
        "group_left",
        "member_joined_channel",
        "channel_convert_to_private",
        "user_change",
    ]


@pytest.mark.parametrize("options", [{"retry_delays": (0.01, 0.01)}])
def test_an_unacknowledged_event_comes_again(slack, wire):
    ts = slack.say("UANA", "CENG", "hi")
    copies = [wire.frame() for _ in range(3)]
    assert not slack.acked("CENG", ts)
    wire.ack(copies[-1])
    slack.wait_for(lambda: slack.acked("CENG", ts))
    slack.redeliver("CENG", ts)
    copies.append(wire.frame())
    assert [copy["retry_attempt"] for copy in copies] == [0, 1, 2, 3]
    assert len({copy["envelope_id"] for copy in copies}) == 4
    assert len({copy["payload"]["event_id"] for copy in copies}) == 1


def test_offline_drops_sockets_and_refuses_new_ones(slack, client, wire):
    slack.refresh()
    assert wire.frame() == {"type": "disconnect", "reason": "refresh_requested"}
    slack.go_offline()
    with pytest.raises(ConnectionClosed):
        wire.frame()
    url = client.apps_connections_open(app_token=slack.app_token)["url"]
    with pytest.raises(InvalidStatus), connect(url):
        pass
    assert slack.connections == 0
