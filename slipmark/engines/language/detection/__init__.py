"""Finding decisions in chat. A small linear model scores each sentence; a person confirms it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Literal

from slipmark.engines.language.detection import cues, reversals
from slipmark.engines.language.detection.parts import Detection, Parts, parts_of, read_parts
from slipmark.engines.language.detection.passages import Message, Passage, passages
from slipmark.engines.language.detection.ruled_out import RuledOut
from slipmark.engines.language.detection.scores import (
    SET_PHRASE,
    is_labelled,
    sentence_scores,
)
from slipmark.engines.language.detection.statements import accepted, own_statement, statement
from slipmark.engines.language.detection.surroundings import bare_block, with_surroundings
from slipmark.engines.language.detection.thread import (
    MOST_MESSAGES,
    Thread,
    concedes,
    kind_of,
    read_thread,
)

__all__ = [
    "FAINT",
    "THRESHOLDS",
    "Detection",
    "Message",
    "Parts",
    "RuledOut",
    "Sensitivity",
    "agreed_in",
    "detect",
    "is_assent",
    "parts_of",
    "read_parts",
]

Sensitivity = Literal["off", "low", "normal", "high"]
THRESHOLDS: Mapping[Sensitivity, float] = {
    "off": math.inf,
    "low": 0.85,
    "normal": 0.7,
    "high": 0.5,
}
# A threshold for those who will have a larger model look again at what is found.
FAINT = 0.1

# Sentences beside a decision tend to explain it, so a second card takes more than the first.
_FURTHER = 0.7
# After "scrap that", another decision is expected.
_AFTER_RETRACTION = 0.2
_NEARBY = 3  # how many messages back "scrap that" can point, outside a decision's thread


def detect(
    message: Message,
    context: Sequence[Message] = (),
    threshold: float = THRESHOLDS["normal"],
    standing: str | None = None,
) -> list[Detection]:
    """Return the decisions that a message makes, in order.

    `context` is what came before, oldest first. `standing` is the statement that its thread has
    decided or is waiting on; without it, one is looked for in the context. With a threshold of 0,
    the likeliest reading is returned, however unlikely it is.
    """
    if (block := bare_block(message.text)) and block.score >= threshold:
        return [block]
    said = passages(message.text)
    found = _decisions(message, said, read_thread(context), threshold)
    if threshold <= reversals.SCORE and reversals.has_change_of_mind(message.text):
        nearby = None if standing else _latest_decision(context, len(context) - _NEARBY)
        if before := standing or (nearby and nearby.statement):
            amended = reversals.amended(message.text, said, before, threaded=not nearby)
            return [amended] if amended else _as_reversals(message, found, before) or found
    return found


def _as_reversals(message: Message, found: list[Detection], standing: str) -> list[Detection]:
    """Return the whole statements with which a message takes back the standing one."""
    cut = reversals.retraction_end(message.text)
    if cut and not any(message.text.find(each.quote) + len(each.quote) <= cut for each in found):
        rest = replace(message, text=message.text[cut:])
        return [
            replace(each, score=reversals.SCORE, reverses=True)
            for each in _decisions(rest, passages(rest.text), Thread(), 0)
            if each.score >= _AFTER_RETRACTION or reversals.is_on_the_subject(each.quote, standing)
        ]
    if len(found) == 1 and found[0].statement.endswith(" instead"):
        worded = found[0].statement.removesuffix(" instead")
        return [replace(found[0], statement=worded, reverses=True)]
    return []


def agreed_in(thread: Sequence[Message]) -> Detection | None:
    """Return what "decide that" points at: the last thing that was decided, or else proposed."""
    thread = thread[-MOST_MESSAGES:]
    talk = read_thread(thread)
    since = len(thread) - 1 - talk.distance if talk.kind == "proposal" else 0
    if decided := _latest_decision(thread, since):
        return decided
    if talk.kind != "proposal":
        # Someone answered the question, or simply said how things are to be.
        for at in reversed(range(len(thread))):
            for passage in reversed(passages(thread[at].text)):
                if kind_of(passage) == "remark" and own_statement(passage):
                    return statement(passage, read_thread(thread[:at]))
        return None
    if talk.distance and any(each.marked.has("OBJECT") for each in talk.latest):
        return None
    found = accepted(passages("OK")[0], talk)
    return replace(found, quote=talk.matter.text) if found and talk.matter else None


def _latest_decision(context: Sequence[Message], since: int = 0) -> Detection | None:
    for at in reversed(range(max(since, 0), len(context))):
        if found := _decided(context[at], tuple(context[:at][-MOST_MESSAGES:])):
            return found
    return None


@lru_cache(maxsize=256)
def _decided(message: Message, context: tuple[Message, ...]) -> Detection | None:
    found = detect(message, context)
    return found[0] if len(found) == 1 else None


def _decisions(
    message: Message, said: Sequence[Passage], thread: Thread, threshold: float
) -> list[Detection]:
    scores = sentence_scores(message.user, said, thread)
    if said and concedes(message, thread):
        thread = replace(thread, opposed=False)
        explicit = any(is_labelled(each) or cues.stated(each.text) for each in said)
        score = max([SET_PHRASE, *scores.values()])
        if not explicit and score >= threshold and (conceded := accepted(said[-1], thread)):
            return [
                replace(conceded, quote=message.text[said[0].start : said[-1].end], score=score)
            ]
    found: dict[str, tuple[int, Detection]] = {}
    for at in sorted(scores, key=lambda at: -scores[at]):
        if scores[at] < (max(threshold, _FURTHER) if found else threshold):
            break
        source = at
        if own_statement(said[at]) is None:
            if found:
                continue
            # "That's settled. We use Okta." is one decision, quoted where it is named.
            named = (each for each in scores if scores[each] > 0.5 and own_statement(said[each]))
            source = max(named, key=scores.__getitem__, default=at)
        source, worded = _worded(said, source, thread)
        if worded:
            found.setdefault(
                worded.statement.casefold(), (source, replace(worded, score=scores[at]))
            )
    return list(with_surroundings(message.text, said, dict(found.values())))


def is_assent(text: str) -> bool:
    """Whether a message is a typed approval and nothing else."""
    if len(text) > 200 or not cues.ASSENT.match(text.strip()):
        return False
    return not (cues.RESERVATION.search(text) or cues.HEDGE.search(text))


def _worded(said: Sequence[Passage], at: int, thread: Thread) -> tuple[int, Detection | None]:
    """Return a decision and where it is quoted. A closing word may point into its own message."""
    if own_statement(said[at]) is None:
        for earlier in reversed(said[:at]):
            if kind_of(earlier) == "proposal":
                thread = Thread("proposal", earlier)
                break
        else:
            at = at if thread.kind == "proposal" else _beside(said, at)
    return at, statement(said[at], thread)


def _beside(said: Sequence[Passage], at: int) -> int:
    for other in filter(range(len(said)).__contains__, (at + 1, at - 1)):
        aside = said[other].is_question or said[other].marked.has("THANKS", "IWILL")
        if not aside and own_statement(said[other]):
            return other
    return at
