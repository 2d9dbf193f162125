"""Each person's App Home and stack of modals, and the triggers that may open one."""

import secrets
import time
from dataclasses import dataclass

from slipmark.seed.slack.blockkit import check_view
from slipmark.seed.slack.protocol import APP, BOT, TEAM, Json, MalformedError, SlackError
from slipmark.seed.slack.workspace import with_ids

TRIGGER_SECONDS = 3.0
STACK_DEPTH = 3


@dataclass
class _Trigger:
    user: str
    issued: float
    used: bool = False


class Views:
    """A stored view's `state` contains only what the person entered, without initial values."""

    def __init__(self) -> None:
        self.homes: dict[str, Json] = {}
        self.stacks: dict[str, list[Json]] = {}
        self._triggers: dict[str, _Trigger] = {}

    def trigger(self, user: str) -> str:
        trigger_id = secrets.token_hex()
        self._triggers[trigger_id] = _Trigger(user, time.monotonic())
        return trigger_id

    def open(self, trigger_id: str, view: Json) -> Json:
        check_view(view, "modal")
        user = self._exchange(trigger_id)
        self.stacks[user] = []
        return self.stack(user, view)

    def push(self, trigger_id: str, view: Json) -> Json:
        check_view(view, "modal")
        user = self._exchange(trigger_id)
        if not self.stacks.get(user):
            raise SlackError("not_found", "no modal is open")
        return self.stack(user, view)

    def stack(self, user: str, view: Json) -> Json:
        check_view(view, "modal")
        stack = self.stacks[user]
        if len(stack) >= STACK_DEPTH:
            raise MalformedError("push_limit_reached")
        shown = _shown(view)
        shown["root_view_id"] = stack[0]["id"] if stack else shown["id"]
        shown["previous_view_id"] = stack[-1]["id"] if stack else None
        stack.append(shown)
        return shown

    def publish(self, user: str, view: Json, expected_hash: str | None) -> Json:
        check_view(view, "home")
        if user in self.homes:
            return self.update(self.homes[user], view, expected_hash)
        self.homes[user] = _shown(view)
        return self.homes[user]

    def update(self, current: Json, view: Json, expected_hash: str | None = None) -> Json:
        check_view(view, current["type"])
        if expected_hash and expected_hash != current["hash"]:
            raise SlackError("hash_conflict")
        shown = _shown(view) | {
            key: current[key]
            for key in ("id", "root_view_id", "previous_view_id")
            if key in current
        }
        # Slack keeps what was entered under a block id, even while no block has that id.
        shown["state"] = current["state"]
        current.clear()
        current.update(shown)
        return current

    def find(self, key: str, value: str) -> Json | None:
        modals = [view for stack in self.stacks.values() for view in stack]
        return next((v for v in (*modals, *self.homes.values()) if v[key] == value), None)

    def close(self, user: str, view_id: str) -> None:
        self.stacks[user] = [view for view in self.stacks[user] if view["id"] != view_id]

    def _exchange(self, trigger_id: str) -> str:
        trigger = self._triggers.get(trigger_id)
        if trigger is None:
            raise MalformedError("invalid_trigger_id")
        if trigger.used:
            raise MalformedError("exchanged_trigger_id")
        if time.monotonic() - trigger.issued > TRIGGER_SECONDS:
            raise SlackError("expired_trigger_id")
        trigger.used = True
        return trigger.user


def _shown(view: Json) -> Json:
    return {
        "callback_id": "",
        "private_metadata": "",
        "external_id": "",
        **with_ids(view),
        "id": f"V{secrets.token_hex(5).upper()}",
        "hash": secrets.token_hex(8),
        "team_id": TEAM,
        "app_id": APP,
        "bot_id": BOT,
        "state": {"values": {}},
    }
