"""What the team turned down: rejected proposals, and the options that decisions ruled out."""

import re
from collections.abc import Callable
from contextlib import closing
from functools import cache
from itertools import islice
from sqlite3 import Connection

from pydantic import BaseModel

from slipmark.engines.conflicts.names import mentions
from slipmark.engines.conflicts.plans import is_leaving
from slipmark.ledger.access import Viewer
from slipmark.ledger.decisions import queries
from slipmark.ledger.decisions.queries import Decision
from slipmark.ledger.decisions.status import binds_now
from slipmark.ledger.decisions.topics import Topics

SHOWN = 5

_WHY = re.compile(
    r"\b(?:why|how come|(?:what|the)\W+(?:\w+\W+){0,3}(?:reasons?|rationale))\b", re.I
)


class Ruling(BaseModel):
    """A binding decision, like D-4, ruled out `name`."""

    decision: str
    name: str
    why: str | None
    permalink: str | None

    @property
    def sentence(self) -> str:
        return f"{self.decision} ruled out {self.name}{f' ({self.why})' if self.why else ''}."


def asks_why(question: str) -> bool:
    return _WHY.search(question) is not None


def rulings(
    db: Connection, viewer: Viewer, text: str, matches: Callable[[str, str], object]
) -> list[Ruling]:
    """Return the ruled-out options for which `matches(text, name)` is true, latest first."""
    rows = db.execute(
        f"""SELECT d.id, json_extract(value, '$.name') AS name,
                   json_extract(value, '$.why') AS why, permalink
            FROM decisions d, json_each(d.ruled_out)
            WHERE {binds_now()} AND d.ruled_out IS NOT NULL AND {viewer.sees()}
             AND (json_extract(value, '$.if_replacing') IS NULL OR d.id = (
                  SELECT superseded_by FROM decisions old WHERE {viewer.sees("old.channel")}
                  AND old.id = json_extract(value, '$.if_replacing')))
            ORDER BY d.id DESC""",
        viewer.parameters(),
    )
    starts = _starts(text)

    @cache
    def is_named(name: str) -> bool:
        # Matching is slow beside this test for a shared start of a word.
        return not starts.isdisjoint(_starts(name)) and bool(matches(text, name))

    with closing(rows):
        return [
            Ruling(decision=queries.ref(number), name=name, why=why, permalink=permalink)
            for number, name, why, permalink in islice(
                (row for row in rows if is_named(row["name"])), SHOWN
            )
        ]


def against(db: Connection, viewer: Viewer, proposal: Decision) -> list[Ruling]:
    """Return where the things that an open proposal brings in were ruled out."""
    own = {each.name.casefold() for each in proposal.ruled_out}
    found = rulings(db, viewer, proposal.statement, _adopts) if proposal.is_open else []
    return [each for each in found if each.name.casefold() not in own]


def rejected(topics: Topics, topic: str, binding: Decision | None) -> list[Decision]:
    """Return the dismissed proposals on a topic, and those that opposed what binds on it."""
    ids = []
    if passages := topics.rejected(topic):
        # Alone, a rejected proposal would be the best match for any question that nominates it.
        judged = topics.index.matcher.judge(topic, passages + topics.passages(topic), topics.corpus)
        ids = [each.topic for each in judged.matches if each.relevant]
    if binding:
        opposed = topics.db.execute(
            """SELECT decision FROM links WHERE other = ? AND kind IN ('replaces', 'rival')
               ORDER BY decision DESC""",
            (binding.id,),
        )
        ids += [number for (number,) in opposed]
    found = topics.decisions(list(dict.fromkeys([*queries.refs_in(topic), *ids])))
    return [each for each in found if each.status == "rejected"][:SHOWN]


def _adopts(statement: str, name: str) -> bool:
    return any(not is_leaving(statement, *each.span()) for each in mentions(statement, name))


def _starts(text: str) -> set[str]:
    return {word[:3] for word in re.findall(r"[^\W_]+", text.casefold())}
