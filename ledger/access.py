"""Who may see a decision, and who may act on one."""

import json
from dataclasses import dataclass
from sqlite3 import Connection
from typing import Literal

from slipmark.errors import RefusedError

ActorKind = Literal["member", "guest", "outsider", "other_workspace", "bot", "agent", "operator"]

UNCONFIRMED = "Slack could not confirm who may see some channels, so their decisions were left out."

_NOT_A_MEMBER = {
    "guest": "guests",
    "outsider": "people from other organisations",
    "other_workspace": "colleagues who are only in other workspaces",
    "bot": "bots and apps",
    "agent": "agents",
    "operator": "commands",
}


@dataclass(frozen=True)
class Viewer:
    """Sees the decisions of `channels`, and unless a guest, all that are not private.

    `unconfirmed` are channels that are left out because Slack has not said who may see them.
    """

    channels: frozenset[str] = frozenset()
    public: bool = True
    everything: bool = False
    unconfirmed: frozenset[str] = frozenset()

    def sees(self, column: str = "channel") -> str:
        """An SQL condition on a channel column; the query takes `parameters()` by name."""
        if self.everything:
            return "1"
        own = f"{column} IN (SELECT value FROM json_each(:viewer))"
        if not self.public:
            return f"coalesce({own}, 0)"
        # A channel that was never seen is not in the table, and so counts as private.
        # One look-up a row: listing thousands of public channels would cost each query more.
        public = f"SELECT 1 FROM channels seen WHERE seen.id = {column} AND NOT seen.private"
        if self.unconfirmed:
            public += " AND seen.id NOT IN (SELECT value FROM json_each(:unconfirmed))"
        return f"(coalesce({column}, '') = '' OR {own} OR EXISTS ({public}))"

    def parameters(self) -> dict[str, str]:
        return {
            "viewer": json.dumps(sorted(self.channels)),
            "unconfirmed": json.dumps(list(self.unconfirmed)),
        }

    def without_private(self) -> "Viewer":
        return Viewer(public=self.public, unconfirmed=self.unconfirmed)

    def qualified(self, text: str) -> str:
        """Return an answer's text, followed by a warning if it may be incomplete."""
        return f"{text} {UNCONFIRMED}" if self.unconfirmed else text

    def sees_channel(self, db: Connection, channel: str | None) -> bool:
        row = db.execute(
            f"SELECT {self.sees(':channel')}", {"channel": channel, **self.parameters()}
        )
        return bool(row.fetchone()[0])


PUBLIC = Viewer()
EVERYTHING = Viewer(everything=True)
NOBODY = Viewer(public=False)


@dataclass(frozen=True)
class Actor:
    """`id` is pseudonymous and goes into permanent facts; `name` never does."""

    id: str
    kind: ActorKind
    viewer: Viewer = PUBLIC
    name: str | None = None
    owner: str | None = None


def require_member(actor: Actor, action: str) -> None:
    """Only a person makes something binding, or stops it from binding."""
    if actor.kind != "member":
        raise RefusedError(
            f"Only full members of the workspace can {action}; {_NOT_A_MEMBER[actor.kind]} "
            "cannot. Ask a colleague to do it."
        )


def reaches_audience(db: Connection, channel: str | None, original: str | None) -> bool:
    """Whether a decision in `channel` is visible to all who see one in `original`."""
    return channel == original or PUBLIC.sees_channel(db, channel)
