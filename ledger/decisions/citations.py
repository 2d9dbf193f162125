"""Decisions as reviews cite them: by number, and by the entry that gave them their wording."""

import json
from collections.abc import Sequence
from functools import cache, partial
from sqlite3 import Connection

from pydantic import BaseModel

from slipmark.ledger.access import PUBLIC, Viewer
from slipmark.ledger.decisions import pairs
from slipmark.ledger.decisions.queries import ERASED
from slipmark.ledger.decisions.status import Status, binds, binds_now, status_now


class Citable(BaseModel):
    """`entry` is that entry's hash, which no other ledger has."""

    id: int
    entry: str
    status: Status
    statement: str
    superseded_by: int | None
    paths: list[str]
    repo: str | None
    private: bool = False
    maybe_reversed: bool = False
    unresolved_with: list[int] = []

    @property
    def binds(self) -> bool:
        return binds(self.status)


class Citables(BaseModel):
    decisions: list[Citable]


def look_up(db: Connection, viewer: Viewer, ids: Sequence[int], governing: bool) -> Citables:
    """The visible ones among these and their successors and, if asked, all that govern paths."""
    rows = db.execute(
        f"""WITH RECURSIVE wanted(id) AS (
                SELECT value FROM json_each(:ids)
                UNION SELECT id FROM decisions d
                      WHERE :governing AND {binds_now()} AND paths != '[]'
                UNION SELECT d.superseded_by FROM decisions d JOIN wanted USING (id)
                      WHERE {viewer.sees("d.channel")})
            SELECT d.id, e.hash, {status_now()} AS status, d.statement, d.paths, d.repo, d.channel,
                   (SELECT id FROM decisions s
                    WHERE s.id = d.superseded_by AND {viewer.sees("s.channel")}) AS successor
            FROM wanted JOIN decisions d USING (id) JOIN entries e ON e.seq = d.worded_seq
            WHERE {viewer.sees("d.channel")} ORDER BY d.id""",
        {"ids": json.dumps(list(ids)), "governing": governing, **viewer.parameters()},
    ).fetchall()
    partners = pairs.partners(db, viewer, [row["id"] for row in rows])
    is_public = cache(partial(PUBLIC.sees_channel, db))
    found = [
        Citable(
            id=row["id"],
            entry=row["hash"].hex(),
            status=row["status"],
            statement=row["statement"] or ERASED,
            superseded_by=row["successor"],
            paths=json.loads(row["paths"]),
            repo=row["repo"],
            private=not is_public(row["channel"]),
            maybe_reversed=partners[row["id"]].maybe_reversed,
            unresolved_with=partners[row["id"]].unresolved,
        )
        for row in rows
    ]
    return Citables(decisions=found)
