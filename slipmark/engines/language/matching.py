"""Which decision a query is about, and which ones a new proposal may replace.

The caller retrieves the passages; nothing here does I/O.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache, partial
from itertools import combinations
from operator import attrgetter
from typing import Literal, NamedTuple

import numpy as np

from slipmark.engines.language.changes import Change
from slipmark.engines.language.choices import clashes, may_clash
from slipmark.engines.language.embedding import Embedder, Vectors, unit
from slipmark.engines.language.evidence import (
    Evidence,
    Probe,
    Weights,
    fitted_weights,
    has_common_ground,
    log_odds,
)
from slipmark.engines.language.kinds import describe
from slipmark.engines.language.neighbours import Neighbours, NeighbourScores
from slipmark.engines.language.reading import (
    MAX_CHARACTERS,
    Meaning,
    Wording,
    is_legible,
    read_meaning,
)
from slipmark.engines.language.records import RecordScores, combined_odds
from slipmark.engines.language.rivals import Candidate, Rival, by_nearness, by_wording, rank
from slipmark.engines.language.words import sentences

Standing = Literal["settled", "open", "ended"]
Verdict = Literal["binding", "unsure", "open", "none"]

RELEVANT = 0.12  # the least score of a topic that is taken to be about the subject

_CACHED_TEXTS = 4096
_CACHED_MEANINGS = 256  # each has a vector for every word
_SHORTLIST = 14
_TEXTS_PER_TOPIC = 6
_SENTENCES = 6
_SAME_VECTOR = 0.95  # a cosine: another processor rounds the model's sums otherwise
# The least chance, against the other topics and against none of them, that is called binding.
_SURE = 0.67
_SURE_AMONG_FEW, _FEW = 0.85, 10  # with few topics, the nearest has no competition
_SURE_OF_A_TIE = 0.85  # when another settled topic has every word of the query too
_SURE_OF_A_TIE_IN_WORDS = 0.98  # with no model to tell them apart
_SURE_ALONE = 0.3  # when the only topic found has every word of the query, however common
_KIND_SHARE = 0.6  # of a text's own vector
# These are log odds.
_RELEVANT = math.log(RELEVANT / (1 - RELEVANT))
_NEAR = -4.0
_FAR_BEHIND = 5.0
_OUT_OF_CONTEXT = 1.0
_OUT_OF_THE_RUNNING = -30.0


@dataclass(slots=True)  # a frozen one takes five times as long to make
class Passage:
    """A statement, and the decision of today that it leads to.

    A superseded statement, and a rejected or open proposal that would replace a decision, carry
    that decision's topic and standing.
    """

    text: str
    topic: int
    standing: Standing  # binding today, only proposed, or retired
    current: bool  # the topic's own statement
    # The stored embedding, if at hand: the model then reads only the topic that it calls binding.
    vector: Vectors | None = field(default=None, compare=False, repr=False)
    likeness: float = 0.0  # the cosine that several other statements in the ledger reach with it
    prior: float = 0.0  # log odds that a proposal replaces its topic, from all but their words
    record: RecordScores | None = None  # how the rest of its decision's text fits the query


@dataclass(frozen=True)
class Corpus:
    size: int  # statements in the ledger
    frequency: Callable[[str], int]  # how many of them contain a term


class Match(NamedTuple):
    topic: int
    score: float  # 0 to 1
    standing: Standing
    relevant: bool  # worth showing as being about this subject
    near: bool  # probably not about it, but worth a look where nothing is


@dataclass(frozen=True)
class Judgement:
    """One match for each topic, best first. If one is binding, it is the first settled one."""

    verdict: Verdict
    matches: tuple[Match, ...]
    conflict: bool = False  # a settled match and another make different choices on one subject


class _Fit(NamedTuple):
    topic: int
    standing: Standing
    statement: str  # empty if only its history was retrieved
    odds: float
    complete: bool  # it has every word that was asked
    related: bool

    @property
    def score(self) -> float:
        return 1 / (1 + math.exp(-self.odds))

    def match(self, *, relevant: bool) -> Match:
        near = relevant or (self.related and self.odds >= _NEAR)
        return Match(self.topic, self.score, self.standing, relevant, near)


class Matcher:
    """Safe to share between threads. Without an embedder it matches on words alone."""

    def __init__(self, embedder: Embedder | None, weights: Weights | None = None) -> None:
        self.embedder = embedder
        self.weights = weights or fitted_weights()
        self._wording = lru_cache(_CACHED_TEXTS)(Wording)
        self._meaning = lru_cache(_CACHED_MEANINGS)(self._read_meaning)
        knows = lru_cache(_CACHED_TEXTS)(lambda word: bool(embedder and embedder.knows(word)))
        self._legible = lru_cache(_CACHED_TEXTS)(partial(is_legible, knows=knows))
        self._change = lru_cache(_CACHED_TEXTS)(lambda text: Change(text, self._wording(text)))
        self._kind = cache(lambda kind: self.vector(describe(kind)))

    def vector(self, text: str) -> Vectors:
        """The text's embedding, remembered so that judging it next does not run the model again."""
        return self._meaning(text).vector

    def judge(self, query: str, passages: Sequence[Passage], corpus: Corpus) -> Judgement:
        """Answer a keyword, a question or a planned action."""
        judgement = self._judge(query, passages, corpus)
        if judgement.verdict == "binding" and self._is_misread(judgement, passages):
            return self._judge(query, [replace(each, vector=None) for each in passages], corpus)
        return judgement

    def _is_misread(self, judgement: Judgement, passages: Sequence[Passage]) -> bool:
        """Whether the binding topic owes its place to a stored vector that is not its text's."""
        settled = {each.topic for each in passages if each.standing == "settled"}
        leader = next(match.topic for match in judgement.matches if match.topic in settled)
        return any(
            float(each.vector @ self.vector(each.text)) < _SAME_VECTOR
            for each in passages
            if each.topic == leader and each.vector is not None
        )

    def _judge(self, query: str, passages: Sequence[Passage], corpus: Corpus) -> Judgement:
        fits = self._fits("query", query, passages, corpus)
        if not fits or fits[0].odds < _RELEVANT:
            return Judgement("none", tuple(fit.match(relevant=False) for fit in fits))
        best = fits[0]
        disputing = [fit for fit in fits[1:_SHORTLIST] if self._dispute(best, fit)]
        floor = max(_RELEVANT, best.odds - _FAR_BEHIND)
        matches = (fit.match(relevant=fit.odds >= floor or fit in disputing) for fit in fits)
        tie = _SURE_OF_A_TIE if self.embedder else _SURE_OF_A_TIE_IN_WORDS
        verdict = _verdict(fits, disputing, tie)
        return Judgement(
            verdict, tuple(matches), verdict == "unsure" and self._conflict(fits, floor)
        )

    def _conflict(self, fits: Sequence[_Fit], floor: float) -> bool:
        settled = [fit for fit in fits[:_SHORTLIST] if fit.standing == "settled"]
        pairs = combinations(settled, 2)
        return any(self._dispute(one, other) for one, other in pairs if one.odds >= floor)

    def rivals(self, statement: str, passages: Sequence[Passage], corpus: Corpus) -> list[Rival]:
        """Return the settled or open topics that a proposal may replace or compete with."""
        live = [passage for passage in passages if passage.standing != "ended"]
        priors = {passage.topic: passage.prior for passage in live}
        candidates = [
            Candidate(
                fit.topic,
                self._change(fit.statement),
                fit.odds + priors[fit.topic],
                binding=fit.standing == "settled",
                related=fit.related,
            )
            for fit in self._fits("rival", statement, live, corpus)
        ]
        return rank(self._change(statement), sorted(candidates, key=lambda each: -each.odds))

    def measure(
        self, task: str, text: str, passages: Sequence[Passage], corpus: Corpus
    ) -> dict[int, Evidence]:
        """Return, by topic, the measurements that a task's weights add up."""
        measure = self._rival_evidence if task == "rival" else self.evidence
        return measure(text, passages, corpus)

    def _rival_evidence(
        self, text: str, passages: Sequence[Passage], corpus: Corpus
    ) -> dict[int, Evidence]:
        """Return `evidence`, with what bears only on whether the text replaces each topic."""
        measured = self.evidence(text, passages, corpus)
        statements = {each.topic: each.text for each in passages if each.current}
        read = [each for each in passages if "cosine" in measured.get(each.topic, ())]
        pooled: dict[int, Vectors] = {}
        for each in sorted(read, key=lambda each: each.text):
            vector = self._with_kinds(each.text, each.vector)
            pooled[each.topic] = pooled.get(each.topic, 0) + vector
        asked = self._with_kinds(text) if pooled else 0
        nearness = by_nearness({t: float(np.dot(asked, unit(pooled[t]))) for t in pooled})
        new = self._change(text)
        return {
            topic: evidence
            | nearness.get(topic, {})
            | by_wording(new, self._change(statements.get(topic, "")))
            for topic, evidence in measured.items()
        }

    def _with_kinds(self, text: str, stored: Vectors | None = None) -> Vectors:
        """Return a text's vector, moved towards what its products are: Yarn, a package manager."""
        vector = self.vector(text) if stored is None else stored
        if kinds := sorted(self._wording(text).named_kinds):
            return unit(vector + _KIND_SHARE * unit(np.sum(list(map(self._kind, kinds)), axis=0)))
        return vector

    def evidence(
        self, text: str, passages: Sequence[Passage], corpus: Corpus
    ) -> dict[int, Evidence]:
        """The measurements of the likeliest topics. The rest have nothing in their favour."""
        asked = self._wording(text)
        if not asked.words:
            return {}
        probe = Probe(asked, corpus.size, corpus.frequency)
        meaning = self._meaning(text) if self.embedder and not asked.foreign else None
        glances: dict[int, list[NeighbourScores]] = {}
        for passage in sorted(passages, key=attrgetter("topic", "text")):
            glances.setdefault(passage.topic, []).append(self._glance(probe, meaning, passage))
        for texts in glances.values():
            if len(texts) > 1:
                texts.sort(key=lambda each: each[:2], reverse=True)
        proposed = {each.topic for each in passages if each.standing == "open"}
        neighbours = Neighbours(asked, {t: texts[0] for t, texts in glances.items()}, proposed)
        likeliest = sorted(
            glances, key=lambda t: (neighbours.handicap(t) - glances[t][0].promise, t)
        )
        surplus = [topic for topic in likeliest if topic in proposed][_SHORTLIST // 2 :]
        measured, embedded = {}, {}
        for topic in [each for each in likeliest if each not in surplus][:_SHORTLIST]:
            texts = glances[topic][:_TEXTS_PER_TOPIC]
            found = probe.find_in([each.wording for each in texts])
            if texts[0].vector is not None:
                embedded[topic] = [each.vector for each in texts if each.vector is not None], found
            if topic in embedded or any(found.akin):
                measured[topic] = probe.by_words(found)
        if meaning and embedded:
            by_meaning = probe.by_meaning(meaning, list(embedded.values()))
            for topic, evidence in zip(embedded, by_meaning, strict=True):
                measured[topic] |= evidence | neighbours.around(topic, measured[topic])
        return measured

    def _glance(self, probe: Probe, meaning: Meaning | None, passage: Passage) -> NeighbourScores:
        wording = self._wording(passage.text)
        if meaning is None or wording.foreign or not self._legible(passage.text):
            return NeighbourScores(3 * probe.promise(wording), 0.0, wording, None)
        vector = self.vector(passage.text) if passage.vector is None else passage.vector
        cosine = float(meaning.vector.dot(vector))
        return NeighbourScores(
            cosine + probe.promise(wording), cosine, wording, vector, passage.likeness
        )

    def _fits(
        self, task: str, text: str, passages: Sequence[Passage], corpus: Corpus
    ) -> list[_Fit]:
        measured = self.measure(task, text, passages, corpus)
        odds = {topic: log_odds(measured[topic], self.weights[task]) for topic in measured}
        complete = {topic for topic in measured if measured[topic]["gap"] == 0}
        related = {topic for topic in measured if has_common_ground(measured[topic])}
        # In a paragraph, the sentence that matters would be drowned by the rest.
        parts = sentences(text[:MAX_CHARACTERS])
        # A bare number, such as a list's "2.", is about nothing.
        worded = [part for part in parts if any(map(str.isalpha, part))]
        for part in worded[:_SENTENCES] if len(parts) > 1 else ():
            for topic, evidence in self.measure(task, part, passages, corpus).items():
                alone = log_odds(evidence, self.weights[task]) - _OUT_OF_CONTEXT
                odds[topic] = max(alone, odds.get(topic, _OUT_OF_THE_RUNNING))
        statements = {passage.topic: passage.text for passage in passages if passage.current}
        with_records: dict[int, list[Passage]] = {p.topic: [] for p in passages if p.record}
        for each in passages:
            if each.topic in with_records:
                with_records[each.topic].append(each)
        for topic, own in with_records.items():
            texts = [text, *(each.text for each in own)]
            english = not any(self._wording(each).foreign for each in texts)
            alone = odds.get(topic, _OUT_OF_THE_RUNNING)
            odds[topic] = combined_odds(alone, [each.record for each in own], english=english)
            if odds[topic] > alone:
                related.add(topic)
        standings = {passage.topic: passage.standing for passage in passages}
        fits = [
            _Fit(
                topic,
                standing,
                statements.get(topic, ""),
                odds.get(topic, _OUT_OF_THE_RUNNING),
                topic in complete,
                topic in related,
            )
            for topic, standing in standings.items()
        ]
        return sorted(fits, key=lambda fit: (-fit.odds, fit.topic))

    def _dispute(self, one: _Fit, other: _Fit) -> bool:
        first = self._change(one.statement).claim
        if not may_clash(first, other.statement, self._wording(other.statement).terms):
            return False
        second = self._change(other.statement).claim
        return clashes(first, second) or clashes(second, first)

    def _read_meaning(self, text: str) -> Meaning:
        if self.embedder is None:
            raise RuntimeError("this matcher has no model")
        return read_meaning(text, self._wording(text), self.embedder)


def _verdict(fits: Sequence[_Fit], disputing: Sequence[_Fit], tie: float) -> Verdict:
    """`disputing` are the topics that make another choice about the best fit's subject."""
    best = fits[0]
    settled = [fit for fit in fits if fit.standing == "settled"]
    contrary = [fit for fit in disputing if fit.standing == "settled"]
    if not settled:
        return "open" if best.standing == "open" else "none"
    leader = settled[0]
    if best is not leader and contrary:
        # However well a proposal or a retired choice fits, the settled one on its subject applies.
        return "binding" if contrary == [leader] else "unsure"
    # No proposal fits so much better than a decision that has every word that was asked.
    outdone = best.odds - leader.odds > 2 and not (leader.complete and best.standing == "open")
    if best is not leader and (leader.odds < _RELEVANT or outdone):
        return "open" if best.standing == "open" else "none"
    if best.standing == "ended":
        return "unsure" if best.odds - leader.odds < 1 else "none"
    # A proposal takes nothing from a decision that fits about as well.
    ratified = [fit for fit in fits if fit.standing != "open"]
    chance = math.exp(leader.odds) / (1 + sum(math.exp(fit.odds) for fit in ratified))
    needed = _SURE_AMONG_FEW if len(fits) < _FEW else _SURE
    if any(fit.complete for fit in settled[1:]):
        needed = tie
    elif leader.complete and len(ratified) == 1:
        needed = _SURE_ALONE
    return "binding" if chance >= needed and not contrary else "unsure"
