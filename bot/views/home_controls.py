"""Where someone is in App Home, and the search box, filters and page buttons that move them."""

import json
import secrets
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from typing import Self

from slipmark.bot.client.slack import Json
from slipmark.bot.views.blocks import actions, button, context, label
from slipmark.ledger.decisions.filters import DecisionFilter, parse_statuses
from slipmark.ledger.decisions.periods import parse_period

SEARCH, GO = "home_search", "home_go"
CHANNEL, STATUS, OWNER, PERIOD = (f"{GO}:{n}" for n in ("channel", "status", "owner", "period"))

LONGEST_QUERY = 150

_ANY_TIME = "any time"
_STATUSES = {
    "all": "Any status",
    "binding": "Binding",
    "waiting": "Waiting",
    "proposed": "Proposed",
    "contested": "Contested",
    "reversed": "Reversed",
    "superseded": "Superseded",
    "retired": "Retired",
    "rejected": "Rejected",
}
_PERIODS = {
    each: each.capitalize()
    for each in (
        _ANY_TIME,
        "today",
        "last 7 days",
        "last 30 days",
        *(f"{w} {unit}" for unit in ("week", "month", "quarter", "year") for w in ("this", "last")),
    )
}


@dataclass(frozen=True)
class HomePosition:
    """Where someone is in their Home tab. Pages count from 0.

    The filters are as the menus give them. `chain` is the decision whose replacements are shown.
    """

    query: str = ""
    page: int = 0
    waiting_page: int = 0
    channel: str = ""
    status: str = ""
    owner: str = ""
    period: str = ""
    chain: int = 0
    chain_page: int = 0

    def dumps(self) -> str:
        return json.dumps({name: value for name, value in asdict(self).items() if value})

    @classmethod
    def loads(cls, text: str | None) -> Self:
        return cls(**json.loads(text or "{}"))

    @property
    def is_filtered(self) -> bool:
        return bool(self.channel or self.status or self.owner or self.period)

    @property
    def shown_status(self) -> str:
        """Until a status is chosen, a search covers all of them and a list what binds."""
        return self.status or ("all" if self.query else "binding")

    def filter(self, now: datetime, owner_names: Sequence[str]) -> DecisionFilter:
        return DecisionFilter(
            channels=(self.channel,) if self.channel else (),
            statuses=parse_statuses(self.shown_status),
            owners=(self.owner, *owner_names) if self.owner else (),
            period=parse_period(self.period, now) if self.period else None,
        )


def moved(view: Json, action: Json) -> str:
    """Return the position, as text, that a use of the search box, a menu or a button leads to."""
    name = action["action_id"]
    if name not in (SEARCH, CHANNEL, STATUS, OWNER, PERIOD):
        return str(action["value"])
    place = replace(HomePosition.loads(view.get("private_metadata")), page=0, chain=0)
    option = (action.get("selected_option") or {}).get("value", "")
    if name == SEARCH:
        place = replace(place, query=(action.get("value") or "").strip()[:LONGEST_QUERY])
    elif name == CHANNEL:
        place = replace(place, channel=action.get("selected_conversation") or "")
    elif name == OWNER:
        place = replace(place, owner=action.get("selected_user") or "")
    elif name == STATUS:
        place = replace(place, status=option)
    else:
        place = replace(place, period="" if option == _ANY_TIME else option)
    return place.dumps()


def go(text: str, place: HomePosition) -> Json:
    return button(text, f"{GO}:{text.lower().replace(' ', '_')}", place.dumps())


def controls(place: HomePosition) -> list[Json]:
    """Return the search box and the filters."""
    # Slack keeps what was entered under a block id, whatever initial value is sent with it.
    fresh = secrets.token_hex(4)
    search = {
        "type": "input",
        "block_id": f"search:{fresh}",
        "dispatch_action": True,
        "optional": True,
        "label": label("Search decisions"),
        "element": _control("plain_text_input", SEARCH, "A topic, a question or D-12")
        | {"max_length": LONGEST_QUERY}
        | {"dispatch_action_config": {"trigger_actions_on": ["on_enter_pressed"]}}
        | ({"initial_value": place.query} if place.query else {}),
    }
    row = [
        _control("conversations_select", CHANNEL, "Any channel")
        | {"filter": {"include": ["public", "private"]}}
        | ({"initial_conversation": place.channel} if place.channel else {}),
        _menu(STATUS, "Status", _STATUSES, place.shown_status),
        _control("users_select", OWNER, "Any owner")
        | ({"initial_user": place.owner} if place.owner else {}),
        _menu(PERIOD, "Period", _PERIODS, place.period or _ANY_TIME),
    ]
    if place.is_filtered:
        row.append(go("Clear filters", HomePosition(place.query)))
    if place.query:
        row.append(go("Clear search", replace(place, query="", page=0)))
    return [search, actions(*row) | {"block_id": f"filters:{fresh}"}]


def within(page: int, total: int, size: int) -> int:
    return max(0, min(page, (total - 1) // size))


def pager(
    place: HomePosition, field: str, page: int, total: int, size: int, *, more: bool = False
) -> list[Json]:
    """Return the page number and buttons that change the position's `field`."""
    if total <= size:
        return []
    pages = -(-total // size)
    buttons = [
        button(name, f"{GO}:{field}:{name.lower()}", json.dumps(asdict(place) | {field: target}))
        for name, target in (("Previous", page - 1), ("Next", page + 1))
        if 0 <= target < pages
    ]
    return [context(f"Page {page + 1} of {pages:,}{' or more' * more}"), actions(*buttons)]


def _control(kind: str, action: str, placeholder: str) -> Json:
    return {"type": kind, "action_id": action, "placeholder": label(placeholder)}


def _menu(action: str, placeholder: str, names: dict[str, str], chosen: str) -> Json:
    options = {value: {"text": label(text), "value": value} for value, text in names.items()}
    menu = {"options": list(options.values()), "initial_option": options[chosen]}
    return _control("static_select", action, placeholder) | menu
