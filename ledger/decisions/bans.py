"""Reads the names that binding decisions rule out: those stored, and those inferred from prose.

An edit hook calls it, so it loads no pydantic, and the inference's patterns only when needed.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from sqlite3 import Connection, Row
from typing import Any

from slipmark.engines.conflicts.bans import Ban, Scope
from slipmark.engines.conflicts.names import mentions, name_key
from slipmark.ledger.access import Viewer
from slipmark.ledger.decisions import pairs
from slipmark.ledger.decisions.status import binds_now
from slipmark.ledger.history import Step, is_step

_ANCESTORS = 20

# Queries for the ids to read. They lead the join, so that a few ids never cost a scan.
_ALL = "SELECT id FROM decisions"
_RULING_OUT = f"SELECT id FROM decisions d WHERE {binds_now()} AND d.ruled_out IS NOT NULL"
_AMONG = "SELECT value AS id FROM json_each(:ids)"
_EXCEPTIONS = f"SELECT id FROM decisions WHERE exception_to IN ({_AMONG})"


def every(
    db: Connection, viewer: Viewer, *, inferred: bool = True, among: Sequence[int] | None = None
) -> list[Ban]:
    """Return the bans of every binding decision that the viewer sees, or of those `among` them.

    Without `inferred`, only ratified names are returned, and no other decision is read.
    """
    wanted = _AMONG if among is not None else _ALL if inferred else _RULING_OUT
    rows = _binding(db, viewer, wanted, among or ())
    bans = [ban for row in rows for ban in _bans(db, viewer, row, infer=inferred)]
    bans = [ban for ban in bans if inferred or ban.ratified]
    bans = [ban for ban in bans if ban.scope.paths or not _is_kept_in_use(db, viewer, ban)]
    chosen = _chosen({name_key(ban.name) for ban in bans if not ban.ratified}, rows)
    # Billing's move off Postgres does not ban it where another decision still chooses it.
    return [b for b in bans if b.ratified or b.scope.paths or name_key(b.name) not in chosen]


def of_decisions(db: Connection, viewer: Viewer, ids: Sequence[int]) -> list[Ban]:
    """Return the bans of those among these decisions that bind, in the same order."""
    rows = _binding(db, viewer, _AMONG, ids)
    rows.sort(key=lambda row: ids.index(row["id"]))
    return [ban for row in rows for ban in _bans(db, viewer, row)]


def _binding(db: Connection, viewer: Viewer, wanted: str, ids: Sequence[int] = ()) -> list[Row]:
    """Return the decisions that bind, apart from those that a later one may have reversed."""
    rows = db.execute(
        f"""SELECT d.id, d.statement, d.reason, d.ruled_out, d.permalink, d.paths, d.repo,
                   d.ruled_out IS NOT NULL AND EXISTS (SELECT 1 FROM history h
                       WHERE h.decision = d.id AND {is_step(Step.RATIFIED)}) AS confirmed,
                   EXISTS (SELECT 1 FROM decisions WHERE superseded_by = d.id) AS replaces
            FROM ({wanted}) w CROSS JOIN decisions d ON d.id = w.id
            WHERE {binds_now()} AND d.statement IS NOT NULL
             AND {viewer.sees("d.channel")} ORDER BY d.id""",
        {"ids": json.dumps(list(ids)), **viewer.parameters()},
    ).fetchall()
    partners = pairs.partners(db, viewer, [row["id"] for row in rows])
    return [row for row in rows if not partners[row["id"]].maybe_reversed]


def _bans(db: Connection, viewer: Viewer, row: Row, *, infer: bool = True) -> Iterator[Ban]:
    replaced = _replaced(db, viewer, row["id"]) if row["replaces"] else []
    counted = [None, *(old for old, _ in replaced)]
    stored = [e for e in json.loads(row["ruled_out"] or "[]") if e.get("if_replacing") in counted]
    options: dict[str, dict[str, Any]] = {}
    inferred = _inferred(row, stored, replaced) if infer else []
    for each in stored + inferred:
        options.setdefault(name_key(each["name"]), each)
    displaced = {
        name_key(each["name"]): f"D-{each['if_replacing']}"
        for each in stored + inferred
        if "if_replacing" in each
    }
    if not options:
        return
    exceptions = _binding(db, viewer, _EXCEPTIONS, [row["id"], *(old for old, _ in replaced)])
    for key, option in options.items():
        yield Ban(
            decision=f"D-{row['id']}",
            name=option["name"],
            why=option.get("why") or row["reason"],
            ratified=option in stored and bool(row["confirmed"] or not option.get("inferred")),
            statement=row["statement"],
            permalink=row["permalink"],
            replaced=displaced.get(key),
            scope=_scope(row),
            exceptions=tuple(_scope(e) for e in exceptions if _lifts(e, option, options.values())),
        )


def _inferred(row: Row, stored: list[dict[str, Any]], replaced: list[Row]) -> list[dict[str, Any]]:
    """Return the options that a decision's wording implies, in the form of the stored ones."""
    from slipmark.engines.conflicts.inference import banned_by, displaced_by

    statement = row["statement"]
    own = [each for each in stored if "if_replacing" not in each]
    banned = banned_by(statement)
    if own and row["confirmed"]:
        # The card offered the certain names, so any that it lacks were taken out by a person.
        banned = [name for name in banned if name not in banned_by(statement, certain=True)]
    elif any(not each.get("inferred") for each in own):
        banned = []  # a list that someone wrote for an import is complete
    return [{"name": name, "inferred": True} for name in banned] + [
        {"name": name, "inferred": True, "if_replacing": old}
        for old, words in replaced
        for name in displaced_by(statement, words)
    ]


def _replaced(db: Connection, viewer: Viewer, decision: int) -> list[Row]:
    """Return the id and statement of each visible decision that this one came to replace."""
    return db.execute(
        f"""WITH RECURSIVE earlier(id, statement) AS (
                SELECT :id, NULL
                UNION SELECT d.id, d.statement FROM earlier e
                      JOIN decisions d ON d.superseded_by = e.id
                      WHERE {viewer.sees("d.channel")} LIMIT {_ANCESTORS})
            SELECT id, statement FROM earlier WHERE statement IS NOT NULL""",
        {"id": decision, **viewer.parameters()},
    ).fetchall()


def _lifts(exception: Row, option: dict[str, Any], options: Iterable[dict[str, Any]]) -> bool:
    """An exception lifts the bans that it names, or all of its rule's if it names none."""
    named = [each for each in options if mentions(exception["statement"], each["name"])]
    return option in named or not named


def _is_kept_in_use(db: Connection, viewer: Viewer, ban: Ban) -> bool:
    """Return whether approvers chose to keep, beside the ban's decision, one that uses its name."""
    states = pairs.states(db, int(ban.decision.removeprefix("D-")))
    kept = [other for other, state in states.items() if state == "kept"]
    rows = _binding(db, viewer, _AMONG, kept) if kept else []
    key = name_key(ban.name)
    return key in _chosen({key}, rows)


def _chosen(keys: set[str], rows: Sequence[Row]) -> set[str]:
    """Return those of these name keys that some decision chooses."""
    if not keys:
        return set()
    from slipmark.engines.conflicts.inference import choices

    return {
        name_key(name)
        for row in rows
        if not keys.isdisjoint(map(name_key, row["statement"].split()))
        for name in choices(row["statement"])[:1]
    }


def _scope(row: Row) -> Scope:
    return Scope(tuple(json.loads(row["paths"])), row["repo"])
