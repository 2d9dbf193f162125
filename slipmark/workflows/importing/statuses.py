"""Statuses as teams word and decorate them."""

import re
import unicodedata
from functools import lru_cache

from slipmark.ledger.decisions.status import Status

SUPERSEDED = (
    r"super[sc]e+ded|replaced|overrid+en|overruled"
    r"|(?:obsoleted|made obsolete|succeeded|subsumed|supplanted|invalidated)(?= by)"
)
PARTLY = re.compile(r"\b(?:partly|partial(?:ly)?|in part|parts? of|mostly|largely)\b", re.I)

# From a decision's first state to its last.
_WORDS: dict[Status, str] = {
    "proposed": (
        r"propos(?:ed|al)|draft(?:ed)?|pending|open|new|review|rfc|wip|tbd|to ?do|undecided|idea"
        r"|(?:in|under|needs?|for) (?:review|discussion|progress|consideration|approval|decision)"
        r"|awaiting|waiting|discuss(?:ion|ing)|deferred|postponed|on hold|parked|submitted"
        r"|tentative|not (?:yet \w+|decided|started)|to be \w+|vorgeschlagen|entwurf|offen"
        r"|propuest[oa]|pendiente|propose|onerildi|beklemede|taslak|unresolved"
        r"|in (?:klarung|arbeit|prufung|diskussion)"
    ),
    "contested": r"contested|disputed|challenged",
    "settled": (
        r"settled|accepted|approved|adopted|agreed|decided|ratified|active|final(?:i[sz]ed)?|done"
        r"|implemented|completed?|confirmed|amended|current|in (?:effect|force|use)|signed off"
        r"|resolved|akzeptiert|angenommen|beschlossen|entschieden|genehmigt|aceptad[oa]"
        r"|aprobad[oa]|acceptee?|approuvee?|aceit[oa]|aprovad[oa]|kabul|onayland[ıi]"
    ),
    "rejected": (
        r"rejected|declined|denied|dismissed|withdrawn|abandoned|cancell?ed|dropped|won.?t do"
        r"|not (?:accepted|approved|adopted|agreed)|abgelehnt|verworfen|rechazad[oa]|rejetee?"
        r"|rejeitad[oa]|reddedildi|duplicate"
    ),
    "retired": (
        r"retired|deprecated|depreciated|obsoleted?|outdated|revoked|reverted|reversed|expired"
        r"|archived|inactive|no longer \w+|veraltet|obsolet[oa]?"
    ),
    "superseded": rf"{SUPERSEDED}|ersetzt|abgelost|reemplazad[oa]|sustituid[oa]|remplacee?",
}
_UNSPACED: dict[Status, str] = {
    "proposed": "提案|提议|草案|待定|検討中|保留",
    "settled": "承認済|承認$|採用$|決定$|已接受|已通过|已批准|已决定|已采纳",
    "rejected": "却下|不採用|已拒绝|已否决",
    "retired": "廃止|非推奨|已废弃|已弃用",
    "superseded": "置換|已取代|已替代",
}
_WORD = re.compile(
    "|".join(
        rf"(?P<{status}>\b(?:{words})\b|{_UNSPACED.get(status, '(?!)')})"
        for status, words in reversed(_WORDS.items())
    )
)
_DECORATION = re.compile(r":[a-z_]+:|\b(?:status|state)\b|\b\d+(?:st|nd|rd|th)? \w+,? \d{4}")
_STATUS_BY_SYMBOL: dict[str, Status] = {
    "✅": "settled",
    "✔": "settled",
    "✓": "settled",
    "❌": "rejected",
}
_LOZENGE = re.compile(r"^(?:Green|Yellow|Red|Blue|Grey|Purple)(?=[A-Z])")  # Confluence's colour
_LATER = re.compile(r"->|=>|→|[,;.(/] ?(?:but |and )?(?:then|later|now|since)\b")
_ENDED = re.compile(rf"[,;.(/–—-] ?(?:but |and )?(?:(?:{SUPERSEDED}) by(?! this)|deprecated\b)")
_DATE = re.compile(
    r"(?:\b(?:on|in|as of|since) )?(?:\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|(?:\d\d?\w{0,2} )?"
    r"\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\w*,? (?:\d\d?\w{0,2},? )?\d{4}"
    r"|(?<=in )\d{4}\b)"
)
_REMARK = re.compile(r"\([^()]*\)|:[a-z_]+:|\b(?:status|update)\b")
_ABOUT_ITSELF = re.compile(r"^[\W\d]*(?:this \w+ (?:is|was|has been) (?:now )?)?")


@lru_cache(maxsize=256)
def read_status(text: str) -> Status | None:
    """The status that a line begins with, or that it says came later. None if it is unclear."""
    if marked := _STATUS_BY_SYMBOL.get(text.strip("\ufe0f ")):
        return marked
    line = _DECORATION.sub(" ", _folded(_LOZENGE.sub("", text))).replace("_", " ")
    if line.count("|") > 1:  # a template's choices, with none chosen
        return None
    if PARTLY.search(line) and re.search(SUPERSEDED, line):
        return _leading(line) if _leading(line) in ("proposed", "rejected") else "settled"
    steps = [_leading(step) for step in _LATER.split(line)]
    if steps[0] and (ended := _ENDED.search(line)):
        steps.append(_leading(re.sub(r"but |and ", "", ended[0])))
    return next(filter(None, reversed(steps)), None)


def is_status(text: str) -> bool:
    """And nothing else: "Open" is one, and "Open source" is not."""
    return bool(_WORD.fullmatch(re.sub(r"^\W+|[\s.!]$", "", _folded(text))))


def is_step(text: str) -> bool:
    """Return whether a line records a status, and is not a remark that begins with such a word."""
    line, dates = _DATE.subn(" ", _folded(text))
    line = _ABOUT_ITSELF.sub("", _REMARK.sub(" ", line)).strip()
    found = _WORD.match(line)
    if not found:
        return False
    rest = line[found.end() :].strip()
    if not re.search(r"\w", _WORD.sub("", re.sub(r"\b(?:and|then)\b", "", rest))):
        return True
    if found["superseded"]:
        return bool(
            re.match(r"(?:by|with|durch|par|por)\b(?! this)|[:.,] ?(?:\[|adr|see|\d)", rest)
        )
    if found["retired"] or found["rejected"]:
        return bool(re.match(r"[.,–—-]|(?:because|as|since|by|in favou?r of)\b", rest))
    return bool(dates and re.match(r"[.,:–—-]|(?:by|at|after)\b", rest) and "://" not in rest)


def latest(statuses: list[Status]) -> Status | None:
    """Of a history, in whichever order it is listed."""
    return max(statuses, key=list(_WORDS).index, default=None)


def _leading(text: str) -> Status | None:
    start = _ABOUT_ITSELF.sub("", text).strip()
    found = _WORD.match(start)
    return next((status for status in _WORDS if found and found[status]), None)


def _folded(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text[:1_000].casefold())
    return " ".join("".join(c for c in letters if not unicodedata.combining(c)).split())
