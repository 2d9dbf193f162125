"""A message as the sentences that its author is answerable for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise

from slipmark.engines.language.detection import cues, lists
from slipmark.engines.language.detection.lists import Heading
from slipmark.engines.language.detection.tags import TaggedSentence, mark
from slipmark.engines.language.words import sentences

MOST_PASSAGES = 400
_SHORT_SENTENCE = 12
_MOST_CLAUSES = 4
_LONGEST_ENUMERATION = 1_000

# Code, quotations and struck-out words. Slack strikes out between tildes at the edges of words.
_NOT_SAID = re.compile(
    r"```(?s:.*?)(?:```|\Z)|^>>>(?s:.*)|^[ \t]*>.*"
    r"|(?<![^\s(*_])~[^~\s](?:[^~\n]{0,1000}[^~\s])?~(?![\w/$])",
    re.MULTILINE,
)
_JOINT = re.compile(r" (?:since|because|but|so|--?|[–—]) |\.{2,}|; | \(")
_SEVERAL = re.compile("decisions|decisiones|entscheidungen|事项|事項|agreed|decided", re.IGNORECASE)


@dataclass(frozen=True)
class Message:
    user: str
    text: str


@dataclass(frozen=True)
class Passage:
    text: str  # without what is struck out
    marked: TaggedSentence
    under: Heading | None = None
    # Where it stands in the message.
    start: int = 0
    end: int = 0

    @property
    def listed(self) -> bool:
        """Whether it stands under a heading such as "Decisions:"."""
        return self.under == "decisions"

    @cached_property
    def is_question(self) -> bool:
        return bool(cues.QUESTION.search(self.text))


def passages(text: str, most: int = MOST_PASSAGES) -> list[Passage]:
    own = own_words(text)
    found, end = [], 0
    for said, under in islice(_split(own), most):
        start = own.index(said, end)
        end = start + len(said)
        words = " ".join(said.split())
        found.append(Passage(words, mark(words), under, start, end))
    return found


def own_words(text: str) -> str:
    """Return a message with blanks in place of its code, quotations and struck-out words."""
    return _NOT_SAID.sub(_blanked, text)


def clauses(passage: Passage) -> list[Passage]:
    """The parts of a long sentence that can be read alone; none if it is short or has just one."""
    if len(passage.marked.words) <= _SHORT_SENTENCE:
        return []
    parts = [part for part in _JOINT.split(passage.text, _MOST_CLAUSES) if part.count(" ") > 1]
    return [Passage(part, mark(part)) for part in parts] if len(parts) > 1 else []


def _blanked(found: re.Match[str]) -> str:
    return (" " if found[0].startswith("~") else "\n") * len(found[0])


def _split(text: str) -> Iterator[tuple[str, Heading | None]]:
    """Yield each sentence or item of a list, with the kind of heading that it stands under."""
    under: Heading | None = None
    depth: int | None = None  # of the list's items, once it has begun
    lines = [line for line in text.splitlines() if line.strip()]
    for line, following in pairwise([*lines, ""]):
        body, indent = line.strip(), len(line) - len(line.lstrip())
        if bullet := cues.BULLET.match(body):
            body = body[bullet.end() :]
        before_list = not bullet and bool(cues.BULLET.match(following.strip()))
        if heading := lists.heading_of(body, before_list=before_list):
            under, depth = heading, None
        elif bullet and depth is not None and (indent > depth or line.startswith("◦")):
            yield body, None
        elif bullet and under:
            depth = indent
            yield body, under
        elif under == "decisions" and depth is None:
            # Without bullets, it is not known where the list ends.
            under = "recap"
            yield body, "decisions"
        else:
            under = None if depth is not None or body.endswith(":") else under
            if bullet and bullet[0][0].isdigit():
                under, depth = "numbers", indent
            yield from _sentences(body, under)


def _sentences(line: str, under: Heading | None) -> Iterator[tuple[str, Heading | None]]:
    if items := _items(line):
        yield from items
        return
    under = "recap" if lists.opens_recap(line) else under
    for sentence in sentences(line):
        agreed = cues.agreed(sentence) if len(sentence) < _LONGEST_ENUMERATION else None
        firm = agreed and not (cues.QUESTION.search(sentence) or cues.HEDGE.search(sentence))
        if agreed and firm and (listed := lists.enumerated(agreed)):
            yield from ((item, "decisions") for item in listed)
        else:
            yield from ((part, under) for part in _announced(sentence))


def _items(line: str) -> list[tuple[str, Heading]]:
    """A list on the line of its heading: "Decisions: 1) use Okta 2) drop IE11"."""
    label, _, rest = line.replace("：", ":").partition(":")
    heading = lists.heading_of(f"{label}:", before_list=True) if rest else None
    rest = line[len(label) + 1 :].strip("*_ ")
    if not heading or not (_SEVERAL.search(label) or cues.NEXT_ITEM.match(rest)):
        return []
    items = [item.strip() for item in cues.NEXT_ITEM.split(rest)]
    return [(item, heading) for item in items if item] if sum(map(bool, items)) > 1 else []


def _announced(sentence: str) -> list[str]:
    """Two where an announcement runs on into another, with nothing that could qualify both."""
    parts = cues.AND_ANOTHER.split(sentence, _MOST_CLAUSES)
    if len(parts) == 1 or cues.QUESTION.search(sentence) or cues.HEDGE.search(sentence):
        return [sentence]
    return parts if cues.stated(parts[0]) and not mark(sentence).has("IF") else [sentence]
