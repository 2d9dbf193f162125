"""Searching decisions: the closest first, then every other that contains all the words."""

import json
import re

from slipmark.engines.language.matching import Passage
from slipmark.engines.language.words import terms
from slipmark.ledger import limits
from slipmark.ledger.access import Viewer
from slipmark.ledger.decisions import queries, reversals
from slipmark.ledger.decisions.browsing import Selection
from slipmark.ledger.decisions.filters import EVERY_DECISION, DecisionFilter
from slipmark.ledger.decisions.queries import Decision
from slipmark.ledger.decisions.topics import Topics
from slipmark.ledger.search.index import QUERY_TERMS
from slipmark.ledger.store import Ledger

_UNHYPHENATED = re.compile(r"^\s*[Dd] ?([0-9]+)\s*$")


def search(
    ledger: Ledger,
    viewer: Viewer,
    query: str,
    wanted: DecisionFilter = EVERY_DECISION,
    *,
    limit: int,
    offset: int = 0,
) -> list[Decision]:
    """Return a page of hits, with their unresolved partners."""
    limits.verbatim("query", query, limits.TOPIC)
    end = offset + limit
    ledger.index.catch_up()
    with ledger.reading() as db:
        topics, selection = Topics(db, viewer, ledger.index), Selection(db, viewer, wanted)
        closest = selection.among(db, [each.id for each in _closest(topics, query)])
        found = dict.fromkeys([*closest, *_holding_every_word(topics, query, selection, end)])
        listed: dict[int, Decision] = {}
        for hit in queries.several(db, viewer, list(found)[:end]):
            listed |= {each.id: each for each in reversals.with_partners(db, viewer, hit)}
        return list(listed.values())[offset:end]


def _closest(topics: Topics, query: str) -> list[Decision]:
    """What binds today leads its topic."""
    db, viewer, index = topics.db, topics.viewer, topics.index
    nominees, records = topics.nominate_with_records(query)
    worded = db.execute(
        """SELECT id, statement FROM decisions
           WHERE id IN (SELECT value FROM json_each(?)) AND statement IS NOT NULL""",
        (json.dumps(list(nominees)),),
    )
    passages = [
        Passage(text, n, "settled", True, index.vector(n), nominees[n], record=records.get(n))
        for n, text in worded
    ]
    matches = index.matcher.judge(query, passages, index.corpus(db, viewer)).matches
    shown = [each for each in matches if each.relevant] or [each for each in matches if each.near]
    scores = {each.topic: each.score for each in shown}
    scores |= dict.fromkeys(queries.refs_in(_UNHYPHENATED.sub(r"D-\1", query)), 1.0)
    for each in queries.several(db, viewer, list(scores)):
        today = topics.today(each.id) if each.superseded_by else each.id
        scores[today] = max(scores.get(today, 0), scores[each.id])
    return sorted(
        queries.several(db, viewer, list(scores)),
        key=lambda d: (d.status == "rejected", -scores[d.id], not d.binds, -d.id),
    )


def _holding_every_word(topics: Topics, query: str, selection: Selection, most: int) -> list[int]:
    """Return those with the words in their statement, then anywhere in their text; newest first.

    The matcher weighs only a dozen, and a search must be able to list them all.
    """
    wanted = list(dict.fromkeys(terms(query)))[:QUERY_TERMS]
    if not wanted:
        return []
    shown = selection.condition()
    in_statement = f"""SELECT id FROM search_terms t CROSS JOIN decisions d ON id = t.rowid
        WHERE search_terms MATCH :words AND {shown} ORDER BY t.rowid DESC LIMIT :most"""
    in_record = f"""SELECT id FROM (
            SELECT decision FROM search_record_terms
            WHERE term IN (SELECT value FROM json_each(:terms))
            GROUP BY decision HAVING count(*) = json_array_length(:terms)
        ) CROSS JOIN decisions d ON id = decision WHERE {shown} ORDER BY id DESC LIMIT :most"""
    parameters = {
        "words": " AND ".join(f'"{term}"' for term in wanted),
        "terms": json.dumps(wanted),
        "most": most,
        **selection.parameters,
    }
    return [n for sql in (in_statement, in_record) for (n,) in topics.db.execute(sql, parameters)]
