"""A message as the sentences that its author is answerable for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from slipmark.engines.language.detection import cues
from slipmark.engines.language.detection.tags import TaggedSentence, mark
from slipmark.engines.language.words import sentences

MOST_PASSAGES = 400
_SHORT_SENTENCE = 12
_MOST_CLAUSES = 4

_CODE_BLOCK = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_QUOTED_TO_THE_END = re.compile(r"^>>>.*", re.DOTALL | re.MULTILINE)
_STRUCK_OUT = re.compile(r"~[^~]+~\W{0,3}")
_JOINT = re.compile(r" (?:since|because|but|so|--?|[–—]) |\.{2,}|; | \(")
_SEVERAL = re.compile("decisions|decisiones|entscheidungen|事项|事項", re.IGNORECASE)
_BULLET = re.compile(r"(?:[-*•◦–]|\d{1,2}[.)])\s+|・")


@dataclass(frozen=True)
class Message:
    user: str
    text: str


@dataclass(frozen=True)
class Passage:
    text: str  # verbatim
    marked: TaggedSentence
    listed: bool  # it stands under a heading such as "Decisions:"

    @property
    def is_question(self) -> bool:
        return bool(cues.QUESTION.search(self.text))


def passages(text: str, most: int = MOST_PASSAGES) -> list[Passage]:
    return [Passage(said, mark(said), listed) for said, listed in islice(_split(text), most)]


def clauses(passage: Passage) -> list[Passage]:
    """The parts of a long sentence that can be read alone; none if it is short or has just one."""
    if len(passage.marked.words) <= _SHORT_SENTENCE:
        return []
    parts = [part for part in _JOINT.split(passage.text, _MOST_CLAUSES) if part.count(" ") > 1]
    return [Passage(part, mark(part), False) for part in parts] if len(parts) > 1 else []


def _split(text: str) -> Iterator[tuple[str, bool]]:
    heading = listing = False
    for line in _own_lines(text):
        bullet = _BULLET.match(line)
        body = line[bullet.end() :] if bullet else line
        if cues.HEADING.fullmatch(body):
            heading, listing = True, False
        elif heading or (listing and bullet):
            heading, listing = False, bool(bullet)
            yield body, True
        elif items := _items(body):
            listing = False
            yield from ((item, True) for item in items)
        else:
            listing = False
            yield from ((part, False) for said in sentences(body) for part in _announced(said))


def _items(line: str) -> list[str]:
    """A list on the line of its heading: "Decisions: 1) use Okta 2) drop IE11"."""
    heading = cues.HEADING.match(line)
    if not heading or not _SEVERAL.search(heading[0]):
        return []
    items = [item.strip() for item in cues.NEXT_ITEM.split(line[heading.end() :].strip())]
    items = [item for item in items if item]
    return items if len(items) > 1 else []


def _announced(sentence: str) -> list[str]:
    """Two where an announcement runs on into another, with nothing that could qualify both."""
    parts = cues.AND_ANOTHER.split(sentence, _MOST_CLAUSES)
    if len(parts) == 1 or cues.QUESTION.search(sentence) or cues.HEDGE.search(sentence):
        return [sentence]
    return parts if cues.stated(parts[0]) and not mark(sentence).has("IF") else [sentence]


def _own_lines(text: str) -> Iterator[str]:
    """Neither code, nor a quotation, nor struck out."""
    prose = _QUOTED_TO_THE_END.sub("", _CODE_BLOCK.sub("\n", text))
    for line in map(str.strip, prose.splitlines()):
        if line and not line.startswith(">") and not _STRUCK_OUT.fullmatch(line):
            yield line
