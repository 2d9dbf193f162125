"""Scores a decision by what it says beyond its statement: its details, reason and ruled-out names.

The caller stores the passages' vectors and term weights; nothing here does I/O.
"""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache

from slipmark.engines.language.words import terms

# Raise this whenever `passages` or `term_weights` changes: stored word indexes are then rebuilt.
RECORDS_VERSION = 1
PASSAGE_WORDS = 70
EMBEDDED_PASSAGES = 64  # the rest of a longer record is found by its words
FULL_WEIGHT = 1000

_MARKUP = re.compile(
    r"\A---\r?\n.*?\n---\r?\n|<!--[^<]*?-->|\]\([^()\s]*\)|https?://\S+|[#*`>|\[\]]", re.DOTALL
)
_TITLE_WORDS = 20
# BM25's k1 and b. The usual length is fixed, so that a term's weight depends on one record alone.
_SATURATION, _LENGTH_SHARE, _USUAL_TERMS = 1.2, 0.75, 300
_LONG_QUERY = 13  # in summed rarity; the weights were not fitted to longer ones
# Log odds against nothing being meant. docs/matching.md says how these were fitted.
_BIAS, _PER_COSINE, _PER_BM25 = -10.2, 7.0, 10.7
_BIAS_IN_WORDS, _PER_BM25_IN_WORDS = -7.8, 14.7
_WORTH_SHOWING = -1.0  # and too little to be called binding
_WEAK_PENALTY = 1.0


@dataclass(frozen=True)
class RecordScores:
    """How well one decision's whole text fits one query."""

    bm25: float  # divided by `query_scale`
    cosines: tuple[float, float] | None  # of the best passage, and the mean of all
    whole: bool  # it has details of a passage or more, and not just a reason
    names_ruled_out: bool


def passages(statement: str, texts: Sequence[str]) -> list[str]:
    """Return the statement, then the other texts in runs of words under its title."""
    title = " ".join(statement.partition(": ")[0].split()[:_TITLE_WORDS])
    words = [word for text in texts for word in _MARKUP.sub(" ", text).split()]
    runs = (words[at : at + PASSAGE_WORDS] for at in range(0, len(words), PASSAGE_WORDS))
    return [statement, *(f"{title}. {' '.join(run)}" for run in runs)]


def is_whole(details: str | None) -> bool:
    """Return whether details are long enough to be scored in place of the statement."""
    return len(terms((details or "")[: 20 * PASSAGE_WORDS])) >= PASSAGE_WORDS // 2


def term_weights(texts: Sequence[str]) -> dict[str, int]:
    """Return BM25's weight for each term of one record, from 0 to FULL_WEIGHT."""
    counts = Counter(term for text in texts for term in terms(text))
    half = _SATURATION * (1 - _LENGTH_SHARE + _LENGTH_SHARE * counts.total() / _USUAL_TERMS)
    return {term: round(FULL_WEIGHT * count / (count + half)) for term, count in counts.items()}


def rarity(holding: int, records: int) -> float:
    """Return BM25's inverse document frequency, scaled to 0 to 1 for a ledger of any size."""
    return math.log((records + 1) / (holding + 0.5)) / math.log(2 * (records + 1))


def query_scale(rarities: Collection[float]) -> float:
    """Return what to divide BM25 by, so that scores of short and long queries are comparable."""
    total = sum(rarities)
    return max(math.sqrt(total), total / math.sqrt(_LONG_QUERY))


def names_any(query_terms: Collection[str], names: Sequence[str]) -> bool:
    """Return whether a query contains every term of one of the names."""
    return any(named and named.issubset(query_terms) for named in map(_name_terms, names))


@lru_cache(maxsize=4096)
def _name_terms(name: str) -> frozenset[str]:
    return frozenset(terms(name))


def combined_odds(
    statement_odds: float, found: Sequence[RecordScores | None], *, english: bool
) -> float:
    """Return a topic's log odds. `found` has an item for each of its statements."""
    odds = [_record_odds(each, english) for each in found if each]
    if not all(each and each.whole for each in found):
        odds.append(statement_odds)
    return max(odds)


def _record_odds(scores: RecordScores, english: bool) -> float:
    if scores.cosines and english:
        odds = _BIAS + _PER_COSINE * sum(scores.cosines) + _PER_BM25 * scores.bm25
    else:
        odds = _BIAS_IN_WORDS + _PER_BM25_IN_WORDS * scores.bm25
    if scores.names_ruled_out:
        odds = max(odds, _WORTH_SHOWING)
    if odds < _WORTH_SHOWING:
        return odds - _WEAK_PENALTY  # a long text has a little in common with most questions
    # A reason can bring a one-sentence decision up, but only its statement can make it binding.
    return odds if scores.whole else _WORTH_SHOWING
