"""Which decision a query is about, and which one a new proposal would replace."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from engines.language.embedding import Embedder, Vectors
from engines.language.words import words


@dataclass(frozen=True)
class Passage:
    text: str
    topic: int
    standing: Literal["settled", "open", "ended"]
    current: bool


@dataclass(frozen=True)
class Corpus:
    size: int
    frequency: Callable[[str], int]


@dataclass(frozen=True)
class Match:
    topic: int
    score: float
    relevant: bool


@dataclass(frozen=True)
class Judgement:
    verdict: Literal["binding", "unsure", "open", "none"]
    matches: tuple[Match, ...]


@dataclass(frozen=True)
class Rival:
    topic: int
    score: float
    confident: bool


class Matcher:
    def __init__(self, embedder: Embedder | None) -> None:
        self.embedder = embedder
        self._vector = lru_cache(maxsize=2048)(self._embed)

    def _embed(self, text: str) -> Vectors | None:
        return self.embedder.encode(text).vector if self.embedder and text.isascii() else None

    def judge(self, query: str, passages: Sequence[Passage], corpus: Corpus) -> Judgement:
        weights = {t: math.log(2 + corpus.size / (1 + corpus.frequency(t))) for t in words(query)}
        scores: dict[int, float] = {}
        for passage in passages:
            score = sum(weights.get(t, 0) for t in set(words(passage.text)))
            score /= sum(weights.values()) or 1
            asked, held = self._vector(query), self._vector(passage.text)
            if asked is not None and held is not None:
                score = (score + max(float(asked @ held), 0)) / 2
            scores[passage.topic] = max(score, scores.get(passage.topic, 0))
        ranked = sorted(scores, key=lambda topic: (-scores[topic], topic))
        matches = tuple(Match(t, scores[t], scores[t] > 0.25) for t in ranked)
        standing = {passage.topic: passage.standing for passage in passages}
        settled = [m.score for m in matches if m.relevant and standing[m.topic] == "settled"]
        if not matches or not matches[0].relevant or standing[ranked[0]] == "ended":
            return Judgement("none", matches)
        if not settled:
            return Judgement("open", matches)
        clear = settled[0] > 0.35 and settled[0] - [*settled, 0][1] > 0.05
        return Judgement("binding" if clear else "unsure", matches)

    def rivals(self, statement: str, passages: Sequence[Passage], corpus: Corpus) -> list[Rival]:
        live = [passage for passage in passages if passage.standing != "ended"]
        matches = self.judge(statement, live, corpus).matches
        return [Rival(m.topic, m.score, False) for m in matches if m.score > 0.2]
