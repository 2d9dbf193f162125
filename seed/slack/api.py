"""The Web API's methods. Each takes the workspace and the call's arguments."""

import base64
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from slipmark.seed.slack.directory import Channel
from slipmark.seed.slack.interactions import Interactions, content
from slipmark.seed.slack.protocol import (
    BOT,
    BOT_USER,
    ENTERPRISE,
    TEAM,
    Json,
    MalformedError,
    SlackError,
)
from slipmark.seed.slack.workspace import in_order

Method = Callable[[Interactions, Json], Json]
METHODS: dict[str, tuple[Method, str | None]] = {}
UPDATE_CHARACTERS = 4000
_TYPES = {
    "public_channel": "channels:read",
    "private_channel": "groups:read",
    "im": "im:read",
    "mpim": "mpim:read",
}


def call(slack: Interactions, name: str, params: Json) -> Json:
    if name not in METHODS:
        raise MalformedError("unknown_method", name)
    run, scope = METHODS[name]
    if scope:
        _need(slack, scope)
    return {"ok": True, **run(slack, params)}


def method(name: str, scope: str | None = None) -> Callable[[Method], Method]:
    def register(run: Method) -> Method:
        METHODS[name] = run, scope
        return run

    return register


@method("auth.test")
def _auth_test(slack: Interactions, params: Json) -> Json:
    names = {"team": "Sandbox", "user": slack.user(BOT_USER)["name"]}
    if any("enterprise_user" in user for user in slack.users.values()):
        names["enterprise_id"] = ENTERPRISE
    return {"url": slack.url, "team_id": TEAM, "user_id": BOT_USER, "bot_id": BOT, **names}


@method("apps.connections.open")
def _connections_open(slack: Interactions, params: Json) -> Json:
    return {"url": f"ws{slack.url.removeprefix('http')}link?ticket={slack.sockets.ticket()}"}


@method("chat.postMessage", "chat:write")
def _post_message(slack: Interactions, params: Json) -> Json:
    target = _argument(params, "channel")
    if target in slack.users:
        target = slack.dm(target)
    named = {
        conversation.name: conversation.id
        for conversation in slack.channels.values()
        if not conversation.direct
    }
    conversation = _joined(slack, {"channel": named.get(target.removeprefix("#"), target)})
    if conversation.archived:
        raise SlackError("is_archived")
    if conversation.read_only:
        raise SlackError("restricted_action_read_only_channel")
    thread_ts = _thread_ts(params)
    fields = slack.author(BOT_USER) | content(params)
    if thread_ts and _is_set(params, "reply_broadcast"):
        fields["subtype"] = "thread_broadcast"
    message = slack.post(conversation, fields, thread_ts)
    return {"channel": conversation.id, "ts": message["ts"], "message": message}


@method("chat.update", "chat:write")
def _update(slack: Interactions, params: Json) -> Json:
    conversation, ts = _own_message(slack, params, "cant_update_message")
    if conversation.archived:
        raise SlackError("is_inactive")
    fields = content(params)
    if len(fields.get("text", "")) > UPDATE_CHARACTERS:
        raise MalformedError("msg_too_long")
    message = slack.revise(conversation, ts, fields)
    return {"channel": conversation.id, "ts": ts, "text": message["text"], "message": message}


@method("chat.delete", "chat:write")
def _delete(slack: Interactions, params: Json) -> Json:
    conversation, ts = _own_message(slack, params, "cant_delete_message")
    slack.delete(conversation.id, ts)
    return {"channel": conversation.id, "ts": ts}


@method("chat.postEphemeral", "chat:write")
def _post_ephemeral(slack: Interactions, params: Json) -> Json:
    conversation, user = _joined(slack, params), _argument(params, "user")
    fields = content(params)
    if conversation.archived:
        raise SlackError("is_archived")
    if user not in conversation.members:
        raise SlackError("user_not_in_channel")
    if (thread_ts := _thread_ts(params)) in conversation.messages:
        if "thread_ts" not in conversation.messages[thread_ts]:
            # Slack accepts it, and nobody sees it: only a thread that exists can show it.
            return {"message_ts": slack.tick()}
        fields["thread_ts"] = thread_ts
    return {"message_ts": slack.show_ephemeral(user, conversation.id, fields)}


@method("chat.getPermalink")
def _get_permalink(slack: Interactions, params: Json) -> Json:
    conversation, ts = _visible(slack, params), _ts(params, "message_ts")
    link = f"{slack.url}archives/{conversation.id}/p{ts.replace('.', '')}"
    if thread_ts := slack.message(conversation, ts).get("thread_ts"):
        link += f"?thread_ts={thread_ts}&cid={conversation.id}"
    return {"channel": conversation.id, "permalink": link}


@method("conversations.info")
def _conversation_info(slack: Interactions, params: Json) -> Json:
    conversation = _visible(slack, params)
    _need(slack, conversation.scope("read"))
    return {"channel": conversation.info()}


@method("conversations.list")
def _conversations(slack: Interactions, params: Json) -> Json:
    return _page(
        "channels",
        {conversation.id: conversation.info() for conversation in _listed(slack, params)},
        params,
    )


@method("conversations.members")
def _members(slack: Interactions, params: Json) -> Json:
    conversation = _visible(slack, params)
    _need(slack, conversation.scope("read"))
    return _page("members", {member: member for member in conversation.members}, params)


@method("conversations.history")
def _history(slack: Interactions, params: Json) -> Json:
    conversation = _joined(slack, params)
    _need(slack, conversation.scope("history"))
    roots = [
        message
        for message in in_order(conversation)
        if message.get("thread_ts", message["ts"]) == message["ts"]
        or message.get("subtype") == "thread_broadcast"
    ]
    return _page("messages", _between(roots, params), params, newest_first=True)


@method("conversations.replies")
def _replies(slack: Interactions, params: Json) -> Json:
    conversation, ts = _joined(slack, params), _ts(params, "ts", "thread_not_found")
    _need(slack, conversation.scope("history"))
    if ts not in conversation.messages:
        raise SlackError("thread_not_found")
    replies = [each for each in in_order(conversation) if each.get("thread_ts") == ts != each["ts"]]
    page = _page("messages", _between(replies, params), params)
    # The parent leads every page, whatever the range.
    page["messages"].insert(0, _as_read(conversation.messages[ts], params))
    return page


@method("users.info", "users:read")
def _user_info(slack: Interactions, params: Json) -> Json:
    return {"user": slack.user(_argument(params, "user"))}


@method("users.list", "users:read")
def _users(slack: Interactions, params: Json) -> Json:
    ours = {key: user for key, user in slack.users.items() if user["team_id"] == TEAM}
    return _page("members", ours, params)


@method("users.conversations")
def _user_conversations(slack: Interactions, params: Json) -> Json:
    user = slack.user(params.get("user") or BOT_USER)["id"]
    conversations = {
        conversation.id: conversation.info()
        for conversation in _listed(slack, params)
        if user in conversation.members
    }
    return _page("channels", conversations, params)


@method("usergroups.users.list", "usergroups:read")
def _usergroup_users(slack: Interactions, params: Json) -> Json:
    usergroup = _argument(params, "usergroup")
    if usergroup not in slack.usergroups:
        raise SlackError("no_such_subteam")
    return {"users": slack.usergroups[usergroup]}


@method("reactions.add", "reactions:write")
def _add_reaction(slack: Interactions, params: Json) -> Json:
    conversation, ts = _joined(slack, params), _ts(params, "timestamp", "bad_timestamp")
    slack.react(BOT_USER, conversation.id, ts, _argument(params, "name"))
    return {}


@method("reactions.get", "reactions:read")
def _reactions(slack: Interactions, params: Json) -> Json:
    conversation, ts = _joined(slack, params), _ts(params, "timestamp", "bad_timestamp")
    message = _as_read(slack.message(conversation, ts), params)
    return {"type": "message", "channel": conversation.id, "message": message}


@method("views.open")
def _open_view(slack: Interactions, params: Json) -> Json:
    return {"view": slack.views.open(_argument(params, "trigger_id"), params.get("view", {}))}


@method("views.push")
def _push_view(slack: Interactions, params: Json) -> Json:
    return {"view": slack.views.push(_argument(params, "trigger_id"), params.get("view", {}))}


@method("views.update")
def _update_view(slack: Interactions, params: Json) -> Json:
    if params.get("external_id"):
        current = slack.views.find("external_id", params["external_id"])
    else:
        current = slack.views.find("id", _argument(params, "view_id"))
    if current is None:
        raise SlackError("not_found")
    return {"view": slack.views.update(current, params.get("view", {}), params.get("hash"))}


@method("views.publish")
def _publish_view(slack: Interactions, params: Json) -> Json:
    user = slack.user(_argument(params, "user_id"))["id"]
    return {"view": slack.views.publish(user, params.get("view", {}), params.get("hash"))}


@method("agents.sessions.setStatus", "assistant:write")
def _set_status(slack: Interactions, params: Json) -> Json:
    conversation = _joined(slack, {"channel": _argument(params, "channel_id")})
    slack.message(conversation, _ts(params, "thread_ts", "invalid_thread_ts"))
    return {"status": _argument(params, "status")}


def _need(slack: Interactions, scope: str) -> None:
    if scope not in slack.scopes:
        raise MalformedError("missing_scope", scope)


def _argument(params: Json, name: str) -> str:
    value = params.get(name)
    if not value or not isinstance(value, str):
        raise MalformedError("invalid_arguments", f"missing required field: {name}")
    return value


def _is_set(params: Json, name: str) -> bool:
    return params.get(name) in (True, "1", "true")


def _ts(params: Json, name: str, code: str = "message_not_found") -> str:
    ts = params.get(name)
    if not (isinstance(ts, str) and re.fullmatch(r"\d+\.\d{6}", ts)):
        raise MalformedError(code, f"{name} must be a string with six decimals, not {ts!r}")
    return ts


def _thread_ts(params: Json) -> str | None:
    return _ts(params, "thread_ts", "invalid_thread_ts") if params.get("thread_ts") else None


def _visible(slack: Interactions, params: Json) -> Channel:
    conversation = slack.channel(_argument(params, "channel"))
    if conversation.private and BOT_USER not in conversation.members:
        raise SlackError("channel_not_found", conversation.id)
    return conversation


def _joined(slack: Interactions, params: Json) -> Channel:
    conversation = _visible(slack, params)
    if BOT_USER not in conversation.members:
        raise SlackError("not_in_channel")
    return conversation


def _own_message(slack: Interactions, params: Json, refusal: str) -> tuple[Channel, str]:
    conversation, ts = _joined(slack, params), _ts(params, "ts")
    message = slack.message(conversation, ts)
    if message.get("subtype") == "tombstone":
        raise SlackError("message_not_found", ts)
    if message.get("user") != BOT_USER:
        raise MalformedError(refusal)
    return conversation, ts


def _listed(slack: Interactions, params: Json) -> list[Channel]:
    types = [kind.strip() for kind in str(params.get("types") or "public_channel").split(",")]
    for kind in types:
        if kind not in _TYPES:
            raise MalformedError("invalid_types", kind)
        _need(slack, _TYPES[kind])
    wanted = {_TYPES[kind] for kind in types}
    return [
        conversation
        for conversation in slack.channels.values()
        if conversation.scope("read") in wanted
        and (not conversation.private or BOT_USER in conversation.members)
    ]


def _as_read(message: Json, params: Json) -> Json:
    if _is_set(params, "include_all_metadata"):
        return message
    return {key: value for key, value in message.items() if key != "metadata"}


def _between(messages: list[Json], params: Json) -> dict[str, Json]:
    """The messages from `oldest` to `latest`, under keys that sort by time."""
    oldest, latest = _bound(params, "oldest"), _bound(params, "latest") or Decimal("Infinity")
    edges = (oldest, latest) if _is_set(params, "inclusive") else ()
    return {
        message["ts"].zfill(20): _as_read(message, params)
        for message in messages
        if oldest < Decimal(message["ts"]) < latest or Decimal(message["ts"]) in edges
    }


def _bound(params: Json, name: str) -> Decimal:
    bound = str(params.get(name) or 0)
    if not re.fullmatch(r"\d+(\.\d{1,6})?", bound):
        raise MalformedError(f"invalid_ts_{name}", bound)
    return Decimal(bound)


def _page(name: str, items: dict[str, Any], params: Json, *, newest_first: bool = False) -> Json:
    """One page. A cursor names the next key, so it survives changes to the list."""
    limit = str(params.get("limit") or 0)
    if not limit.isdecimal():
        raise MalformedError("invalid_limit", limit)
    size = min(int(limit) or 100, 1000)
    keys = sorted(items, reverse=newest_first)
    if cursor := params.get("cursor"):
        start = _cursor_key(str(cursor))
        keys = [key for key in keys if (key <= start if newest_first else key >= start)]
    more = len(keys) > size
    following = base64.b64encode(f"next:{keys[size]}".encode()).decode() if more else ""
    return {
        name: [items[key] for key in keys[:size]],
        "has_more": more,
        "response_metadata": {"next_cursor": following},
    }


def _cursor_key(cursor: str) -> str:
    try:
        _, key = base64.b64decode(cursor).decode().split("next:")
    except ValueError:
        raise MalformedError("invalid_cursor") from None
    return key
