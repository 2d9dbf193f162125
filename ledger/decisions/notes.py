"""Reads what an agent's hook says about decisions, quickly enough to run before every edit.

It loads no pydantic and no model.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from sqlite3 import Connection

from slipmark.engines.conflicts.bans import Ban, Scope
from slipmark.ledger.access import Viewer
from slipmark.ledger.decisions import pairs
from slipmark.ledger.decisions.status import BINDING, binds_now

MOST_NOTES = 200

# True of every decision whose paths match, and of few others, so that few patterns are parsed.
# GLOB reads a character class differently, so a pattern that has one always passes.
_MAY_MATCH = """(instr(substr(d.paths, 2), '[') OR EXISTS (
    SELECT 1 FROM json_each(d.paths) WHERE :paths GLOB '*' || replace(value, '/', '*') || '*'
))"""


@dataclass(frozen=True)
class Note:
    """A binding decision, in brief.

    `conflicts` are the names that a prompt brings in against it. `unsure` means that it may be
    about something else, and `maybe_reversed` that a later decision may have reversed it.
    """

    decision: str
    statement: str
    reason: str | None
    permalink: str | None
    ruled_out: list[str]
    paths: list[str]
    exception_to: str | None
    maybe_reversed: bool
    unsure: bool = False
    conflicts: Sequence[str] = ()


def of_decisions(db: Connection, viewer: Viewer, ids: Sequence[int]) -> list[Note]:
    """Return a note for each of these decisions that binds and is visible, in the same order."""
    rows = db.execute(
        f"""SELECT d.id, d.statement, d.reason, d.permalink, d.ruled_out, d.paths,
                   (SELECT id FROM decisions r
                    WHERE r.id = d.exception_to AND {viewer.sees("r.channel")}) AS rule
            FROM json_each(:ids) w CROSS JOIN decisions d ON d.id = w.value
            WHERE {_readable(viewer)} ORDER BY w.key""",
        {"ids": json.dumps(list(ids)), **viewer.parameters()},
    ).fetchall()
    partners = pairs.partners(db, viewer, ids)
    return [
        Note(
            decision=f"D-{row['id']}",
            statement=row["statement"],
            reason=row["reason"],
            permalink=row["permalink"],
            ruled_out=[
                each["name"]
                for each in json.loads(row["ruled_out"] or "[]")
                if "if_replacing" not in each
            ],
            paths=json.loads(row["paths"]),
            exception_to=row["rule"] and f"D-{row['rule']}",
            maybe_reversed=partners[row["id"]].maybe_reversed,
        )
        for row in rows
    ]


def governing(db: Connection, viewer: Viewer, paths: Sequence[str], repo: str | None) -> list[Note]:
    """Return the decisions whose own paths cover any of these files, the latest first."""
    rows = db.execute(
        f"""WITH candidates AS MATERIALIZED (  -- read from the index alone
                SELECT d.id FROM decisions d
                WHERE d.status = '{BINDING}' AND d.paths != '[]' AND {_MAY_MATCH})
            SELECT d.id, d.paths, d.repo FROM candidates CROSS JOIN decisions d USING (id)
            WHERE {_readable(viewer)}""",
        {"paths": "\n".join(paths), **viewer.parameters()},
    )
    scopes = {number: Scope(tuple(json.loads(own)), where) for number, own, where in rows}
    ids = [n for n, scope in scopes.items() if any(scope.covers(path, repo) for path in paths)]
    return of_decisions(db, viewer, sorted(ids, reverse=True)[:MOST_NOTES])


def stored_names(db: Connection, viewer: Viewer) -> list[str]:
    """Return every name in a binding decision's `ruled_out`, whatever its scope."""
    rows = db.execute(
        f"""SELECT DISTINCT json_extract(o.value, '$.name')
            FROM decisions d, json_each(d.ruled_out) o
            WHERE d.ruled_out IS NOT NULL AND {_readable(viewer)}""",
        viewer.parameters(),
    )
    return [name for (name,) in rows]


def ratified_bans(db: Connection, viewer: Viewer, names: Sequence[str]) -> list[Ban]:
    """Return the bans of these stored names that a person ratified."""
    from slipmark.ledger.decisions import bans  # most edits never need it

    rows = db.execute(
        f"""SELECT DISTINCT d.id FROM decisions d, json_each(d.ruled_out) o
            WHERE d.ruled_out IS NOT NULL AND {binds_now()}
              AND json_extract(o.value, '$.name') IN (SELECT value FROM json_each(:names))""",
        {"names": json.dumps(list(names))},
    )
    found = bans.every(db, viewer, inferred=False, among=[number for (number,) in rows])
    return [ban for ban in found if ban.name in names]


def _readable(viewer: Viewer) -> str:
    return f"{binds_now()} AND d.statement IS NOT NULL AND {viewer.sees('d.channel')}"
