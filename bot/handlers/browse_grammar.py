"""Tells a request for a list, or for one decision, from a question about a topic.

Text asks for a list if nothing is left of it but filters and the words that join them. So "what
did we decide last week?" does, and "what did we decide about the database?" does not.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

from slipmark.errors import InputError
from slipmark.ledger import limits
from slipmark.ledger.decisions import filters
from slipmark.ledger.decisions.filters import STATUS_WORDS, DecisionFilter, ListedStatus
from slipmark.ledger.decisions.periods import parse_period, split_period
from slipmark.ledger.decisions.status import BINDING
from slipmark.util.text import clipped

LONGEST_REQUEST = limits.NAME

_ONE_DECISION = re.compile(
    r"(?:(?:please|can|could|you|show|get|open|view|see|find|list|explain|tell|me|us|about|what"
    r"|what's|whats|is|was|does|details|of|on|for|status|the|decision|look|up) )*"
    r"(?:d ?[-‐-―_]? ?|(?<=decision )#?)([0-9]{1,15})"
    r"(?: (?:please|still|binding|about|say|details))*"
)
_KEYED = re.compile(r"(?i)(?:--(\w+)[ =]|\b(channel|status|owner|period) ?[:=] ?)(\S+)")
_CHANNEL = re.compile(r"(?<!\w)#(?![0-9]+\b)([\w-]+)(?:'s)?")
_MEMBER = re.compile(r"(?<!\w)@([UW][A-Z0-9_]+)\b(?:'s)?")
_PHRASES = {
    r"(?:show|tell|give|get|remind) (?:me|us)|(?:can|could|may) (?:i|we) (?:see|get|have)"
    r"|i(?: want|'d like| would like) to (?:see|know)|catch me up(?: on)?": "show",
    r"(?:(?:a?waiting|pending|up) (?:for |on )?|needs? (?:to (?:be )?)?|not (?:yet )?(?:been )?"
    r"|(?:left|yet|still) to (?:be )?)(?:my |our |an? )?(?:approval|approved|ratified|decided?)"
    r"|waiting (?:for|on) (?:me|us)|proposals?": "waiting",
    r"no longer (?:binds?|binding)|reversals?|reverse|overturn": "reversed",
    r"in (?:force|effect)|binds?|stands?|ratify|approve": "binding",
    r"turn(?:ed)? down|reject|dismiss": "rejected",
    r"(?:agreed?|settled?) (?:on|upon|to)(?= *$)|agreed? (?:to|upon)|deciding": "decided",
    r"propose": "all",
    r"how many|what(?:'s| is) new|what(?:'s| has)? changed(?= \w)": "what decisions",
    r"(?:my|our) team|so far|to date"
    r"|(?:until|till|up to) now|people|folks|they|right now|most recent": "we",
}
_DECIDED = {"decide", "decided", "agree", "agreed", "made", "make", "taken", "took"}
_CUES = _DECIDED | {"list", "ls", "decisions", "decision"}
_AUXILIARY = {"did", "has", "have", "does"}
_MINE = {"mine", "my", "me", "i", "i've", "@me"}
_JOINING = """a an and any anything are be been by can channel channels could current currently did
do does everyone everything from got has have in is just latest new newest now of on only or our
own owned owner owns please pls recap see show status still summarise summarize summary team team's
that the there things us was we we've were what what's whats which with yet you"""
_KNOWN = {*_JOINING.split(), *_CUES, *_MINE, *STATUS_WORDS, "for", "here", "this"}
# "Is Friday approved?" and "we agreed on March" are about Friday and March.
_NOT_A_REQUEST = re.compile(
    r"(?:is|are|was|were|do|does|did|has|have|can|could|we|we've|i|agreed|decision)\b"
    r"(?!.*\b(?:show|list|there|any|anything)\b)"
)
# What follows "on" or "for" is a topic, even if it is a known word. "We" stands for a link.
_NAMES_A_TOPIC = re.compile(r"\b(?:on|for) (?!(?:we|here|me)\b)|\bthis\b|decided? for$")
_BARE_PERIOD = re.compile(r"(?:show|this|last|past|in|since|today|yesterday|lately|recent\w*)\b")


class UnknownFilterError(InputError):
    """It begins with "list", but may be a topic, as "list prices" is."""


@dataclass(frozen=True)
class Asker:
    """Who asks, where and when. `find_owner` and `is_channel` look up names typed as plain text."""

    names: tuple[str, ...]
    channel: str | None
    now: datetime
    find_owner: Callable[[str], tuple[str, ...]]
    is_channel: Callable[[str], bool]


def one_decision(text: str) -> int | None:
    """Return the decision that text such as "show D12" asks for."""
    found = len(text) <= LONGEST_REQUEST and _ONE_DECISION.fullmatch(_tidy(text).lower())
    return int(found[1]) if found else None


def listing(text: str, asker: Asker) -> DecisionFilter | None:
    """Return the filter that the text asks for, or None if it is about a topic.

    Slack's links must be written as #C123 and @U123.
    """
    if len(text) > LONGEST_REQUEST:
        return None
    text = _tidy(text)
    commanded = bool(re.match(r"(?i)(?:list|ls)\b(?![-'])", text))
    if commanded:
        text = _KEYED.sub(_unkeyed, text)
    channels = _CHANNEL.findall(text)
    owners = [name for each in _MEMBER.findall(text) for name in asker.find_owner(each)]
    text = _simplified(text)
    period, rest = split_period(text)
    words = rest.split()
    is_statement = _NOT_A_REQUEST.match(text) and not (text[:2] == "we" and (channels or owners))
    if not commanded and (is_statement or _NAMES_A_TOPIC.search(" ".join(words))):
        return None
    for before, name, after in _unknown(words):
        by_them = before in ("by", "owner") or name.startswith("@")
        may_be_a_name = commanded or (before in _AUXILIARY and after in {*_DECIDED, "own"})
        bare = name.lstrip("@").removesuffix("'s")
        if may_be_a_name and not by_them and asker.is_channel(bare.replace(" ", "-")):
            channels.append(bare.replace(" ", "-"))
        elif (by_them or may_be_a_name) and (found := asker.find_owner(bare)):
            owners += found
        elif bare and (name.startswith("@") or (by_them and commanded)):
            owners.append(bare)
        elif commanded:
            raise UnknownFilterError(_not_a_filter(name))
        else:
            return None
    owners += asker.names if _MINE.intersection(words) else ()
    channels += [asker.channel] if asker.channel and "here" in words else ()
    statuses = _statuses(words)
    asks = statuses or channels or owners or _CUES.intersection(words)
    if not (asks or (period and _BARE_PERIOD.match(text))):
        return None
    channels, owners = list(dict.fromkeys(channels)), list(dict.fromkeys(owners))
    if max(len(channels), len(owners)) > filters.MOST_NAMES:
        raise InputError("That is too many channels or people for one list. Name fewer.")
    return DecisionFilter(
        channels=tuple(channels),
        statuses=statuses,
        owners=tuple(owners),
        period=parse_period(period, asker.now) if period else None,
    )


def _simplified(text: str) -> str:
    """Return the text in lower case, with a known word in the place of each link and phrase."""
    text = _MEMBER.sub("we", _CHANNEL.sub("we", text)).lower().replace(":", " ")
    text = re.sub(r"\bthis channel\b", "here", " ".join(text.split()))
    for phrase, word in _PHRASES.items():
        text = re.sub(rf"\b(?:{phrase})\b", word, text)
    return text


def _statuses(words: list[str]) -> tuple[ListedStatus, ...]:
    if named := [each for each in words if each in STATUS_WORDS and each != "all"]:
        return filters.parse_statuses(*named)
    if _DECIDED.intersection(words):
        return (BINDING,)
    return STATUS_WORDS["all"] if {"all", "everything"}.intersection(words) else ()


def _tidy(text: str) -> str:
    text = re.sub(r"""[?!,;*`"“”()]""", " ", text.replace("’", "'"))
    text = re.sub(r"(?i)^\W*(?:(?:/?slipmark|hey|hi|hello|ok|so|please):? +)+", "", text)
    return re.sub(r"(?i)\.? (?:thanks|thank you|thx)$", "", " ".join(text.split())).rstrip(". ")


def _unkeyed(found: re.Match[str]) -> str:
    """Return "status:binding" or "--channel mobile" as it would be said."""
    key, value = (found[1] or found[2]).lower(), found[3]
    match key:
        case "channel":
            return "#" + value.lstrip("#")
        case "owner":
            return value if value.lower() in _MINE else "@" + value.lstrip("@")
        case "status":
            filters.parse_statuses(value)
            return value
        case "period":
            return re.sub(r"(?<=[a-zA-Z])[-_]", " ", value)
    raise InputError(_not_a_filter(found[0]))


def _unknown(words: list[str]) -> Iterator[tuple[str, str, str]]:
    """Yield each run of unknown words, with the word before it and the word after it."""
    words = [each for each in words if each not in ("the", "team", "channel")]
    runs = [(known, list(run)) for known, run in groupby(words, lambda each: each in _KNOWN)]
    for index, (known, run) in enumerate(runs):
        if not known:
            before = runs[index - 1][1][-1] if index else ""
            after = runs[index + 1][1][0] if index + 1 < len(runs) else ""
            yield before, " ".join(run), after


def _not_a_filter(words: str) -> str:
    meant = f' Did you mean "{close}"?' if (close := filters.status_like(words)) else ""
    return (
        f'"{clipped(words)}" is not a filter that I know.{meant} Filter by #channel, by owner '
        f"(@person or mine), by period (last week, in March, since 2026-03-01) or by status: "
        f"{filters.STATUS_EXAMPLES} or all. For example: /slipmark list binding #mobile this month"
    )
