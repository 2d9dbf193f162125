"""What each kind of entry does to the read tables.

A live write and a rebuild run the same code. Nothing here checks a rule or reads a clock:
an entry that was once accepted must replay the same way for ever.

Any field may have been erased. So an effect reads one with `fields.get`, copies it only to a
column that allows NULL, and lets nothing else depend on it. Text reaches a read table in no
other way, which is how an erasure finds every copy: it replays the log without the field.
"""

import json
from collections.abc import Callable
from sqlite3 import Connection
from typing import Any, assert_never

from slipmark.ledger import kinds
from slipmark.ledger.decisions import replay as decisions
from slipmark.ledger.kinds import general as kind
from slipmark.ledger.kinds.decisions import CardShown, DecisionEntry
from slipmark.ledger.kinds.pulls import PullEntry
from slipmark.ledger.pulls import replay as pulls


def _apply_general(db: Connection, entry: kind.GeneralEntry) -> None:
    match entry.kind:
        case "activity.entered":
            _activity_entered(db, entry)
        case "ledger.created":
            _created(db, entry)
        case "ledger.restored":
            _restored(db, entry)
        case "key.rotated":
            _key_named(db, entry)
        case "text.erased":
            pass  # the entries that it names are now replayed without their text
        case "workspace.linked":
            _set_properties(db, entry)
        case "channel.seen":
            _channel_seen(db, entry)
        case "token.created":
            _token_created(db, entry)
        case "token.revoked":
            _token_revoked(db, entry)
        case _:
            assert_never(entry)


def _set_properties(db: Connection, entry: kind.WorkspaceLinked) -> None:
    db.executemany("INSERT OR REPLACE INTO properties VALUES (?, ?)", entry.facts.items())


def _created(db: Connection, entry: kind.LedgerCreated) -> None:
    db.execute("INSERT INTO properties VALUES ('ledger', ?)", (entry.facts["ledger"],))
    _key_named(db, entry)


def _key_named(
    db: Connection, entry: kind.LedgerCreated | kind.LedgerRestored | kind.KeyRotated
) -> None:
    db.execute("INSERT INTO keys VALUES (?, ?)", (entry.seq, entry.facts["key"]))


def _restored(db: Connection, entry: kind.LedgerRestored) -> None:
    issued = [
        (f"issued:{table}", last) for table, last in sorted(dict(entry.facts["issued"]).items())
    ]
    db.executemany("INSERT OR REPLACE INTO properties VALUES (?, ?)", issued)
    _key_named(db, entry)


def _channel_seen(db: Connection, entry: kind.ChannelSeen) -> None:
    db.execute(
        "INSERT OR REPLACE INTO channels VALUES (?, ?, ?)",
        (entry.facts["channel"], entry.facts["private"], entry.fields.get("name")),
    )


def _token_created(db: Connection, entry: kind.TokenCreated) -> None:
    facts = entry.facts
    db.execute(
        "INSERT INTO tokens VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL)",
        (
            facts["token"],
            facts["sha256"],
            entry.fields.get("name"),
            facts.get("owner"),
            json.dumps(facts["scopes"]),
            json.dumps(facts.get("repos", [])),
            entry.at,
            facts.get("expires_at"),
        ),
    )


def _token_revoked(db: Connection, entry: kind.TokenRevoked) -> None:
    db.execute("UPDATE tokens SET revoked_at = ? WHERE id = ?", (entry.at, entry.facts["token"]))


def _activity_entered(db: Connection, entry: kind.ActivityEntered) -> None:
    facts = entry.facts
    columns = (facts.get("kind"), facts.get("outcome"), facts.get("by"), facts.get("repo"))
    db.execute("INSERT INTO activity VALUES (?, ?, ?, ?, ?, ?)", (entry.seq, entry.at, *columns))


# By the name of the kind. mypy checks that each function covers every kind that it is given.
EFFECTS: dict[str, Callable[[Connection, Any], None]] = {
    **dict.fromkeys(kinds.names(DecisionEntry | CardShown), decisions.apply),
    **dict.fromkeys(kinds.names(PullEntry), pulls.apply),
    **dict.fromkeys(kinds.names(kind.GeneralEntry), _apply_general),
}
