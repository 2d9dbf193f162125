"""What each kind of entry does to the read tables.

A live write and a rebuild run the same code. Nothing here checks a rule or reads a clock:
an entry that was once accepted must replay the same way for ever.

Any field may have been erased. So an effect reads one with `fields.get`, copies it only to a
column that allows NULL, and lets nothing else depend on it. Text reaches a read table in no
other way, which is how an erasure finds every copy: it replays the log without the field.
"""

import json
from collections.abc import Callable, Iterable
from functools import cache
from sqlite3 import Connection
from typing import Any

from slipmark.ledger.log.entries import ERASURE, Entry
from slipmark.ledger.pulls.replay import EFFECTS as PULL_EFFECTS

# The motions that a person can vote for. A change of scope is SCOPE followed by the paths.
RATIFY, CONTEST, RETIRE, SCOPE = "ratify", "contest", "retire", "scope:"

# What a new decision's row takes unchanged from its entry.
_TEXTS = ("statement", "quote", "reason", "permalink", "source", "imported_by")
_FACTS = ("repo", "via", "origin", "channel", "message_ts", "thread_ts", "confidence")


def apply(db: Connection, entry: Entry) -> None:
    EFFECTS[entry.kind](db, entry)


def _set_properties(db: Connection, entry: Entry) -> None:
    db.executemany("INSERT OR REPLACE INTO properties VALUES (?, ?)", entry.facts.items())


def _created(db: Connection, entry: Entry) -> None:
    db.execute("INSERT INTO properties VALUES ('ledger', ?)", (entry.facts["ledger"],))
    _key_named(db, entry)


def _key_named(db: Connection, entry: Entry) -> None:
    db.execute("INSERT INTO keys VALUES (?, ?)", (entry.seq, entry.facts["key"]))


def _restored(db: Connection, entry: Entry) -> None:
    issued = [
        (f"issued:{table}", last) for table, last in sorted(dict(entry.facts["issued"]).items())
    ]
    db.executemany("INSERT OR REPLACE INTO properties VALUES (?, ?)", issued)
    _key_named(db, entry)


def _erased(db: Connection, entry: Entry) -> None:
    """Nothing to do: the entries that it names are now replayed without their text."""


def _channel_seen(db: Connection, entry: Entry) -> None:
    db.execute(
        "INSERT OR REPLACE INTO channels VALUES (?, ?, ?)",
        (entry.facts["channel"], entry.facts["private"], entry.fields.get("name")),
    )


def _token_created(db: Connection, entry: Entry) -> None:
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


def _token_revoked(db: Connection, entry: Entry) -> None:
    db.execute("UPDATE tokens SET revoked_at = ? WHERE id = ?", (entry.at, entry.facts["token"]))


def _activity_entered(db: Connection, entry: Entry) -> None:
    columns = map(entry.facts.get, ("kind", "outcome", "by", "repo"))
    db.execute("INSERT INTO activity VALUES (?, ?, ?, ?, ?, ?)", (entry.seq, entry.at, *columns))


def _card_shown(db: Connection, entry: Entry) -> None:
    facts = entry.facts
    db.execute(
        "INSERT OR REPLACE INTO cards VALUES (?, ?, ?, ?, ?, ?)",
        [facts.get(k) for k in ("decision", "channel", "ts", "thread_ts", "revision", "shown_ts")],
    )
    if "permalink" in entry.fields:
        _update(db, facts["decision"], permalink=entry.fields["permalink"])


def _proposed(db: Connection, entry: Entry) -> None:
    _insert_decision(db, entry, "proposed")
    _link(db, entry)
    _note(db, entry, "proposed", text=entry.fields.get("statement"))


def _imported(db: Connection, entry: Entry) -> None:
    facts = entry.facts
    _insert_decision(db, entry, facts["status"])
    _link(db, entry)
    for person in facts.get("ratified_by", ()):
        db.execute(
            "INSERT INTO votes VALUES (?, ?, ?, ?, 'import', NULL)",
            (facts["decision"], RATIFY, person, entry.seq),
        )
    _note(db, entry, "imported", text=entry.fields.get("statement"))
    if facts.get("waits"):  # for review from now, however old it is
        _update(db, facts["decision"], updated_at=entry.at)
    _supersede(db, entry)


def _revised(db: Connection, entry: Entry) -> None:
    facts, decision = entry.facts, entry.facts["decision"]
    former_rivals = _rivals(db, decision)
    _update(
        db,
        decision,
        statement=entry.fields.get("statement"),
        paths=json.dumps(facts.get("paths", [])),
        repo=facts.get("repo"),
        revision=facts["revision"],
        worded_by=facts["by"],
        worded_seq=entry.seq,
    )
    db.execute("DELETE FROM votes WHERE decision = ?", (decision,))
    db.execute("DELETE FROM links WHERE decision = ?", (decision,))
    db.execute("DELETE FROM links WHERE other = ? AND kind = 'rival'", (decision,))
    _link(db, entry)
    _review_disputes(db, entry, [decision, *former_rivals])
    _note(db, entry, "edited", text=entry.fields.get("statement"))


def _approved(db: Connection, entry: Entry) -> None:
    _vote(db, entry, RATIFY)
    _note(db, entry, "approved")


def _ratified(db: Connection, entry: Entry) -> None:
    decision = entry.facts["decision"]
    _vote(db, entry, RATIFY)
    _update(db, decision, status="settled", settled_at=entry.at, updated_at=entry.at)
    _note(db, entry, "ratified")
    _supersede(db, entry)


def _approval_withdrawn(db: Connection, entry: Entry) -> None:
    facts, decision = entry.facts, entry.facts["decision"]
    db.execute(
        "DELETE FROM votes WHERE decision = ? AND (motion, person) = (?, ?)",
        (decision, RATIFY, facts["by"]),
    )
    db.execute(
        "DELETE FROM votes WHERE decision = ? AND motion NOT IN (?, ?)", (decision, RATIFY, CONTEST)
    )
    _update(db, decision, status="proposed", settled_at=None)
    _review_disputes(db, entry, [decision])
    _note(db, entry, "approval withdrawn")
    for restored in facts.get("restores", ()):
        _update(db, restored, status="settled", superseded_by=None, ended_at=None)
        _note(db, entry, "restored", decision=restored)


def _contested(db: Connection, entry: Entry) -> None:
    _vote(db, entry, CONTEST)
    _update(db, entry.facts["decision"], status="contested")
    _note(db, entry, "contested", text=entry.fields.get("reason"))


def _rejected(db: Connection, entry: Entry) -> None:
    _end(db, entry, entry.facts["decision"], "rejected")


def _retirement_asked(db: Connection, entry: Entry) -> None:
    _vote(db, entry, RETIRE)
    _note(db, entry, "retirement asked", text=entry.fields.get("reason"))


def _retired(db: Connection, entry: Entry) -> None:
    _vote(db, entry, RETIRE)
    _end(db, entry, entry.facts["decision"], "retired")


def scope_motion(paths: Iterable[str], repo: str | None) -> str:
    return SCOPE + json.dumps([repo, list(paths)])


def _scope_asked(db: Connection, entry: Entry) -> None:
    paths = entry.facts.get("paths", [])
    _vote(db, entry, scope_motion(paths, entry.facts.get("repo")))
    _note(db, entry, "new scope asked", text=" ".join(paths))


def _scoped(db: Connection, entry: Entry) -> None:
    decision, paths = entry.facts["decision"], entry.facts.get("paths", [])
    db.execute("DELETE FROM votes WHERE decision = ? AND motion LIKE ?", (decision, SCOPE + "%"))
    _update(db, decision, paths=json.dumps(paths), repo=entry.facts.get("repo"))
    _note(db, entry, "scoped", text=" ".join(paths))


def _message_changed(db: Connection, entry: Entry) -> None:
    _update(db, entry.facts["decision"], message_state=entry.facts["state"])
    _note(db, entry, f"source {entry.facts['state']}")


def _when(entry: Entry) -> str:
    """When it happened: an import says so itself."""
    return str(entry.facts.get("at", entry.at))


def _insert_decision(db: Connection, entry: Entry, status: str) -> None:
    """Only the columns that have a value, since sqlite3 is slow to bind None."""
    facts, fields, when = entry.facts, entry.fields, _when(entry)
    columns = {
        "id": facts["decision"],
        "status": status,
        "paths": json.dumps(facts["paths"]) if "paths" in facts else "[]",
        "worded_by": facts["by"],
        "proposed_at": when,
        "updated_at": when,
        "worded_seq": entry.seq,
        **{name: fields[name] for name in _TEXTS if name in fields},
        **{name: facts[name] for name in _FACTS if name in facts},
    }
    if author := facts.get("author") or fields.get("author"):
        columns["author"] = author
    if status in ("settled", "superseded", "retired"):
        columns["settled_at"] = when
    db.execute(_inserting(*columns), tuple(columns.values()))


@cache
def _inserting(*columns: str) -> str:
    return (
        f"INSERT INTO decisions (revision, {', '.join(columns)}) VALUES (1{', ?' * len(columns)})"
    )


def _update(db: Connection, decision: int, **columns: Any) -> None:
    db.execute(_updating(*columns), (*columns.values(), decision))


@cache
def _updating(*columns: str) -> str:
    return f"UPDATE decisions SET {', '.join(f'{name} = ?' for name in columns)} WHERE id = ?"


def _note(
    db: Connection,
    entry: Entry,
    event: str,
    *,
    decision: int | None = None,
    text: str | None = None,
) -> None:
    """Add a line to a decision's history, with its status as it now stands."""
    decision, when = decision or entry.facts["decision"], _when(entry)
    if event not in ("proposed", "imported", "ratified"):  # these have just set it
        _update(db, decision, updated_at=when)
    db.execute(
        """INSERT OR REPLACE INTO history
           SELECT id, ?, ?, ?, status, ?, ? FROM decisions WHERE id = ?""",
        (entry.seq, when, event, entry.facts.get("by"), text, decision),
    )


def _vote(db: Connection, entry: Entry, motion: str) -> None:
    facts = entry.facts
    reason = entry.fields.get("reason")
    db.execute(
        "INSERT OR REPLACE INTO votes VALUES (?, ?, ?, ?, ?, ?)",
        (facts["decision"], motion, facts["by"], entry.seq, facts.get("how"), reason),
    )


def _link(db: Connection, entry: Entry) -> None:
    facts, decision = entry.facts, entry.facts["decision"]
    if facts.keys().isdisjoint(("replaces", "may_replace", "rivals")):
        return
    rivals = facts.get("rivals", ())
    links = [
        *((decision, "replaces", other) for other in facts.get("replaces", ())),
        *((decision, "may_replace", other) for other in facts.get("may_replace", ())),
        *((decision, "rival", other) for other in rivals),
        *((other, "rival", decision) for other in rivals),
    ]
    db.executemany("INSERT INTO links VALUES (?, ?, ?)", links)
    if rivals:
        _review_disputes(db, entry, [decision, *rivals])


def _rivals(db: Connection, decision: int) -> list[int]:
    rows = db.execute("SELECT other FROM links WHERE decision = ? AND kind = 'rival'", (decision,))
    return [other for (other,) in rows]


def _review_disputes(db: Connection, entry: Entry, decisions: Iterable[int]) -> None:
    """A proposal is contested while a person objects, or a rival or its replacement stands."""
    for decision in decisions:
        status, disputed = db.execute(
            """SELECT status,
                      EXISTS (SELECT 1 FROM votes WHERE decision = d.id AND motion = ?)
                   OR EXISTS (SELECT 1 FROM links JOIN decisions rival ON rival.id = other
                              WHERE decision = d.id AND kind = 'rival'
                                AND rival.status NOT IN ('rejected', 'retired'))
               FROM decisions d WHERE id = ?""",
            (CONTEST, decision),
        ).fetchone()
        if status == ("proposed" if disputed else "contested"):
            _update(db, decision, status="contested" if disputed else "proposed")
            _note(db, entry, "rival proposed" if disputed else "rival gone", decision=decision)


def _supersede(db: Connection, entry: Entry) -> None:
    for replaced in entry.facts.get("supersedes", ()):
        _update(db, replaced, superseded_by=entry.facts["decision"])
        _end(db, entry, replaced, "superseded")


def _end(db: Connection, entry: Entry, decision: int, status: str) -> None:
    _update(db, decision, status=status, ended_at=_when(entry))
    _note(db, entry, status, decision=decision, text=entry.fields.get("reason"))
    _review_disputes(db, entry, _rivals(db, decision))


EFFECTS: dict[str, Callable[[Connection, Entry], None]] = {
    "ledger.created": _created,
    "ledger.restored": _restored,
    ERASURE: _erased,
    "key.rotated": _key_named,
    "workspace.linked": _set_properties,
    "channel.seen": _channel_seen,
    "token.created": _token_created,
    "token.revoked": _token_revoked,
    "activity.entered": _activity_entered,
    "card.shown": _card_shown,
    "decision.proposed": _proposed,
    "decision.imported": _imported,
    "decision.revised": _revised,
    "decision.approved": _approved,
    "decision.ratified": _ratified,
    "decision.approval_withdrawn": _approval_withdrawn,
    "decision.contested": _contested,
    "decision.rejected": _rejected,
    "decision.retirement_asked": _retirement_asked,
    "decision.retired": _retired,
    "decision.scope_asked": _scope_asked,
    "decision.scoped": _scoped,
    "decision.message_changed": _message_changed,
    **PULL_EFFECTS,
}
