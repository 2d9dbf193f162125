"""Likely reversals among decisions that were ratified before cards asked about them.

They are only listed for people to answer. Until someone does, they change no answer or receipt,
so they are kept as bookmarks and not in the log.
"""

from sqlite3 import Connection

from slipmark.ledger.access import Viewer, reaches_audience
from slipmark.ledger.decisions import pairs, queries
from slipmark.ledger.decisions.pairs import Pair
from slipmark.ledger.decisions.related import unlinked_reversals
from slipmark.ledger.log import bookmarks
from slipmark.ledger.store import Ledger

AT_ONCE = 10

_PROGRESS, _FOUND = "old-pairs:progress", "old-pairs:found:"
_DONE = "done"


def search_some(ledger: Ledger) -> bool:
    """Look for likely reversals among the next decisions. Return whether any are left."""
    with ledger.reading() as db:
        after = bookmarks.get(db, _PROGRESS) or 0
    if after == _DONE:
        return False
    found, after = unlinked_reversals(ledger, after, AT_ONCE)
    with ledger.database.writing() as db:
        for each in found:
            bookmarks.put(db, f"{_FOUND}{each.later}:{each.older}", [each.later, each.older])
        bookmarks.put(db, _PROGRESS, after or _DONE)
    return after is not None


def unanswered(db: Connection, viewer: Viewer) -> list[Pair]:
    """Return the likely pairs of which the viewer sees both, the newest first.

    They are those that `search_some` found, and those that an old card called related.
    """
    likely = {*pairs.never_asked(db, viewer), *map(Pair._make, bookmarks.under(db, _FOUND))}
    visible = queries.several(db, viewer, list({number for pair in likely for number in pair}))
    binding = {each.id: each for each in visible if each.binds}
    return [
        Pair(later, earlier)
        for later, earlier in sorted(likely, reverse=True)
        if later in binding
        and earlier in binding
        and reaches_audience(db, binding[later].channel, binding[earlier].channel)
        and earlier not in pairs.states(db, later)
    ]
