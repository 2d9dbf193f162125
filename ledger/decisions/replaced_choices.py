"""The names that a proposal rules out only if it replaces the decision that chose them.

They are stored with the proposal, so that what a person ratifies is what its card showed.
"""

from collections.abc import Collection, Sequence
from sqlite3 import Connection

from slipmark.engines.conflicts.inference import choices, displaced_by
from slipmark.engines.conflicts.names import name_key
from slipmark.engines.language.words import terms
from slipmark.ledger import limits
from slipmark.ledger.access import EVERYTHING, reaches_audience
from slipmark.ledger.decisions import queries
from slipmark.ledger.decisions.parts import RuledOut, read_every_option
from slipmark.ledger.decisions.status import binds_now
from slipmark.ledger.search.indexer import indexed_through

_MOST_COMPARED = 200


def infer(
    db: Connection, statement: str, channel: str | None, candidates: Sequence[int]
) -> list[RuledOut]:
    """Return the choice of each candidate that the statement gives up, if its readers see it."""
    return [
        RuledOut(name=name, if_replacing=each.id)
        for each in queries.several(db, EVERYTHING, candidates)
        if reaches_audience(db, each.channel, channel)
        for name in displaced_by(statement, each.statement, certain=True)
        if len(name) <= limits.OPTION
        and (each.paths or not _is_chosen_elsewhere(db, name, channel, candidates))
    ]


def _is_chosen_elsewhere(
    db: Connection, name: str, channel: str | None, candidates: Sequence[int]
) -> bool:
    """Return whether another binding decision chooses it, which a ban everywhere would defy."""
    word = name.split()[0]
    rows = db.execute(
        f"""SELECT d.id, statement, channel FROM (
                SELECT rowid AS id FROM search_terms WHERE search_terms MATCH :start
                UNION ALL SELECT id FROM decisions WHERE worded_seq > :indexed
            ) found CROSS JOIN decisions d ON d.id = found.id
            WHERE instr(lower(statement), lower(:word)) AND {binds_now()} LIMIT {_MOST_COMPARED}""",
        {"start": f'"{"".join(terms(word)[:1])}"*', "word": word, "indexed": indexed_through(db)},
    )
    return any(
        name_key(name) in map(name_key, choices(row["statement"])[:1])
        and reaches_audience(db, row["channel"], channel)
        for row in rows.fetchall()
        if row["id"] not in candidates
    )


def added_to(
    options: Sequence[RuledOut], inferred: Sequence[RuledOut], declined: Collection[str] = ()
) -> list[RuledOut]:
    """Return a proposal's own options, and then each inferred one that is new and fits."""
    own = [each for each in options if each.if_replacing is None]
    taken = {name_key(name) for name in (*declined, *(each.name for each in own))}
    new = [each for each in inferred if name_key(each.name) not in taken]
    return [*own, *new[: max(0, limits.OPTIONS - len(own))]]


def stored(db: Connection, decision: int) -> list[RuledOut]:
    """Return all of a decision's options, whether or not it replaces what some depend on."""
    row = db.execute("SELECT ruled_out FROM decisions WHERE id = ?", (decision,)).fetchone()
    return read_every_option(row["ruled_out"])
