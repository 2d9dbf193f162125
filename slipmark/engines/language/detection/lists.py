"""Lists in a message: recaps of several decisions, and the values that one decision introduces."""

import re
from dataclasses import dataclass
from typing import Literal

from slipmark.engines.language.detection import cues
from slipmark.engines.language.detection.cues import BULLET, cue
from slipmark.engines.language.detection.tags import TaggedSentence, mark

# Every item under "Decisions" is one. Under "Recap", some may be news or errands. A list
# with numbers and no such heading may be anything.
Heading = Literal["decisions", "recap", "numbers"]

_LONGEST_HEADING = 120
_LONGEST_INLINE = 400  # characters of a list or table that stay in the statement
_DECISIONS = cue(
    r"\bdecisions\b|\b(?:decided|agreed|settled)(?: (?:on|to|that|upon))?"
    r"(?: (?:the following|these|this|(?:a few|a couple of|\w+) (?:things|points|changes)))?"
    r"(?: (?:today|yesterday|this \w+|so far|(?:in|at|from|during|with) [^:]+|on the call))?\W*$"
)
_RECAP = cue(
    r"\b(?:recap|summary|outcomes?|takeaways|conclusions|resolutions|notes|minutes|tl;?dr|wrap-?up"
    r"|where we landed|discussion|workshop|sync|meeting|retro|planning|review|call|offsite)\b"
)
_UNSETTLED = cue(
    r"\?|n't\b|\b(?:no|not|need\w*|open|pending|outstanding|upcoming|to (?:be|make|discuss)|agenda"
    r"|proposed|draft|possible|options|ideas|actions?|todos?|questions|release notes"
    r"|stand-?up|status|steps"
    r"|how to|if|they)\b"
)
_ERRAND = cue(r"(?:action|todo|ai|next steps?|attendees|present)\b[^:]{0,10}:|@?[\w.]+ to [a-z]")
_LEAD_IN = cue(r"\b(?:as follows|the following|these|below|like (?:this|so))\b")
_BLOCK = re.compile(r"\s*(```.*?(?:```|\Z))", re.DOTALL)
_ROW = re.compile(rf"\s*(?:{BULLET.pattern}|>)|.*(?:\||\t)")
_JOINT = re.compile(r"[,;] (?:and )?|(?<!,) and ")
_NEW_CLAUSE = cue(
    r"(?:to|that|we|we'll|make|run|give|send|require|write|do|have|take|bring|start|open|pay|turn"
    r"|not|never|only|always|let)\b"
    # An unknown verb shows by the word after it.
    r"|(?!(?:for|in|on|at|of|by|with|from|as|so|but|if|when|once|since|because|which|\w+ing)\b)"
    r"(?-i:[a-z]+) (?:the|a|an|all|every|each|our|only)\b"
)
_DECIDING = (
    *("CHANGE", "CHANGES", "CHANGING", "CHANGED", "RULE", "HENCE", "GOWITH", "DECIDED", "WONT"),
    *("START", "INSTEAD"),
)


@dataclass(frozen=True)
class Block:
    text: str
    end: int  # in the message

    @property
    def one_line(self) -> str:
        lines = (line.strip("> \t") for line in self.text.replace("```", "\n").splitlines())
        rows = (line[bullet.end() :] if (bullet := BULLET.match(line)) else line for line in lines)
        line = "; ".join(row.strip("| ").replace("\t", " | ") for row in rows if row.strip("|-: "))
        if len(line) <= _LONGEST_INLINE:
            return line
        return line[:_LONGEST_INLINE].rsplit("; ", 1)[0] + "; …"


def heading_of(line: str, *, before_list: bool) -> Heading | None:
    """Return the kind of heading that a line is, if it is one."""
    if cues.HEADING.fullmatch(line):
        return "decisions"
    if not before_list or len(line) > _LONGEST_HEADING or _UNSETTLED.search(line):
        return None
    if cues.labelled(line):
        return None
    if _DECISIONS.search(line):
        return "decisions"
    return "recap" if _RECAP.search(line) and not cues.stated(line) else None


def opens_recap(sentence: str) -> bool:
    """Return whether a sentence starts like "Meeting summary: …"."""
    label, colon, _ = sentence.partition(":")
    return bool(colon) and heading_of(label, before_list=True) is not None


def is_routine(text: str, marked: TaggedSentence, least: int = 2) -> bool:
    """Return whether an item of a recap is news, an errand or an open point."""
    if marked.has("IWILL", "OPEN", "SOCIAL", "THANKS", "PROPOSE", "SHOULD", "OPINION"):
        return True
    if cues.HEDGE.search(text) or (_ERRAND.match(text) and marked.outline[0] not in _DECIDING):
        return True
    doing = marked.has(*_DECIDING) and marked.outline[0] not in ("STATUS", "CHORE")
    return not doing and (
        marked.has("STATUS", "CHORE", "AGENDA", "LINK") or marked.substance < least
    )


def enumerated(agreed: str) -> list[str]:
    """Return the decisions in "use Okta, drop IE11 and freeze hiring", if it has several."""
    starts = [0]
    ends = []
    for joint in _JOINT.finditer(agreed):
        rest = agreed[joint.end() :]
        verb = _NEW_CLAUSE.match(rest) or mark(rest).outline[:1] in (("CHANGE",), ("GOWITH",))
        if (verb or joint[0][0] == ";") and " " in _JOINT.split(rest, 1)[0]:
            ends.append(joint.start())
            starts.append(joint.end())
    items = [agreed[start:end] for start, end in zip(starts, [*ends, len(agreed)], strict=True)]
    # "Move to Aurora, keep it for a year and…" is one plan.
    dependent = any(re.match(r"(?:to )?\w+ (?:it|them)\b", item) for item in items)
    parallel = len(items) == 2 and items[1].startswith(("to ", "that "))
    return items if (len(items) > 2 or parallel) and not dependent else []


def introduced(text: str, start: int, end: int) -> Block | None:
    """Return the list, table or code that follows the sentence between these offsets."""
    if code := _BLOCK.match(text, end):
        return Block(code[1], code.end())
    rest_of_line, _, rest = text[end:].partition("\n")
    if rest_of_line.strip(" *_\r"):
        return None
    line = text[text.rfind("\n", 0, start) + 1 : end]
    item, open_ended = BULLET.match(line.lstrip()), line.rstrip("*_ ").endswith((":", "："))
    rows = rest.lstrip("\r\n").split("\n")
    listed = bool(_ROW.match(rows[0]))
    taken = []
    for row in rows:
        if item:
            belongs = _indent(row) > _indent(line) or (row.startswith("◦") and item[0][0] != "◦")
        else:
            belongs = bool(_ROW.match(row)) if listed else open_ended
        if not belongs or not row.strip():
            break
        taken.append(row)
    block = "\n".join(taken).strip()
    return Block(block, text.index(block, end) + len(block)) if block else None


def is_lead_in(sentence: str) -> bool:
    """Return whether a sentence is incomplete without what follows it."""
    return sentence.rstrip("*_ ").endswith((":", "：")) or bool(_LEAD_IN.search(sentence))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
