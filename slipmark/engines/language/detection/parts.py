"""The parts of a decision: what it says, why, what it rules out, whose it is, and its dates."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from slipmark.engines.language.detection import dates
from slipmark.engines.language.detection.cues import BULLET, cue
from slipmark.engines.language.detection.ruled_out import RuledOut, displaced, rejections
from slipmark.engines.language.words import sentences

MOST_RULED_OUT = 10
_LONGEST_READ = 4_000
_LONGEST_REASON = 500

_OWNER = cue(
    r"(?:^\W*|[,;(] ?| [-–—] )(?:(?:owner|dri|responsible|accountable)[*_]*(?::[*_]*| is| (?=[@<]))"
    r"|owned by) ?(?P<who><@\w+(?:\|[^>]*)?>|@?\w[\w.'-]{0,60}(?-i:(?: [A-Z][\w'-]{0,30}){0,2}))\)?"
    r"|^(?P<owning><@\w+(?:\|[^>]*)?>|@[^,.]{1,60}?|(?-i:[A-Z][a-z]+)) "
    r"(?:owns|will own|is the owner(?: of)?|is responsible for)(?: (?:this|it|that))?\W*$"
)
_NOBODY = cue(r"(?:tbd|tbc|none|nobody|me|us|the|a|an|who|whoever|not|n)\b")
_REASON = cue(
    r"\W*(?:(?:the )?(?:main )?(?:reasons?|rationale|reasoning|why)[*_]*"
    r"(?:[:?][*_]*| is(?: that)?| being| [-–—])|(?:(?:this is|that's|it's|mainly"
    r"|mostly) )?because) "
)
_BECAUSE = cue(
    r",? \(?(?:(?:mainly|mostly|simply) )?(?:because(?! of)|(?=because of|due to (?!be|\w+ on\b))"
    r"|(?:since|as)(?= (?:it|it's|its|we|we're|we've|they|they're|that's|nobody|there|there's)\b)"
    r"|(?<=, )since(?= \D)|given that|(?=so that ))\s*"
    r"|(?:,| [-–—]|;) (?=(?:it's|it is|they're|it costs|it saves|too|cheaper|simpler)\b)"
)
_BECAUSE_FIRST = cue(
    r"\W*(?:(?:because|since|given)(?: that)? (?P<given>[^,]{5,200}), "
    r"|(?P<cause>[^,:]{12,200}), so (?=we\b|let's|from now))"
)
# A sentence straight after a decision that explains it without saying "because".
_EXPLAINING = cue(
    r"(?![\w ]{0,30} D-\d+\W*$)"
    r"(?:it|it's|its|they|they're|that way|this (?:way|\w+s)|that (?:\w+s)|we (?:already"
    r"|can't|need)"
    r"|too|much|way|far|cheaper|simpler|faster|less|fewer|nobody|no one)\b"
    r"(?! (?:is )?(?:final|decided|official|settled|starts|takes effect|applies|replaces))"
)
_ASIDE = cue(r" \(([^()]{1,300})\)|; ([^;]{1,300})|, (?:and )?([^,;]{1,300})$")


@dataclass(frozen=True)
class Parts:
    statement: str
    reason: str | None = None
    ruled_out: tuple[RuledOut, ...] = ()
    details: str | None = None
    owner: str | None = None  # a Slack id if it is known, or else the name as written
    expires_at: datetime | None = None
    review_at: datetime | None = None


@dataclass(frozen=True)
class Detection:
    statement: str
    quote: str  # verbatim, from the message
    score: float
    reverses: bool = False  # it takes back what its thread had decided or proposed
    # What `parts_of` reads besides the statement:
    remarks: tuple[str, ...] = ()  # the message's other sentences about this decision
    details: str | None = None  # the list, table or code that it introduces
    ruled_out: tuple[RuledOut, ...] = ()  # by its thread


@dataclass(frozen=True)
class _Source:
    at: datetime | None
    mentions: Mapping[str, str] = field(default_factory=dict)


def read_parts(text: str, at: datetime | None, mentions: Mapping[str, str] | None = None) -> Parts:
    """Return the parts of a text that is known to state one decision.

    `at` is when it was written, in its author's time zone; without it no dates are read.
    `mentions` gives the Slack id for each name that follows an @. Whatever is not taken into
    another part stays in the statement.
    """
    if len(text) > _LONGEST_READ:
        return Parts(text)
    said = [each for line in text.splitlines() for each in sentences(line)]
    kept = [each for each in said if not is_part(each)] or said[:1]
    remarks = [each for each in said if each not in kept]
    if len(kept) == 1 or remarks:
        kept, remarks = _without_asides(kept, remarks)
    whole = " ".join(kept).rstrip(".") if remarks else text
    return _read(whole, remarks, _Source(at, mentions or {}))


def parts_of(
    found: Detection, at: datetime | None, mentions: Mapping[str, str] | None = None
) -> Parts:
    """Return the parts of a detected decision. The arguments are those of `read_parts`."""
    source = _Source(at, mentions or {})
    # The values in a list or a table are not the decision's own dates or reasons.
    own = Parts(found.statement) if found.details else read_parts(found.statement, at, mentions)
    lead = found.statement.partition(": ")[0] if found.details else own.statement
    rest = _read(lead, found.remarks, source)
    cause = _BECAUSE_FIRST.match(found.quote)
    explained = next(filter(_EXPLAINING.match, found.remarks[:1]), None)
    return Parts(
        own.statement,
        own.reason
        or rest.reason
        or _reason(cause and (cause["given"] or cause["cause"]))
        or _reason(None if explained and is_part(explained) else explained),
        _distinct([*own.ruled_out, *rest.ruled_out, *found.ruled_out]),
        found.details,
        own.owner or rest.owner,
        own.expires_at or rest.expires_at,
        own.review_at or rest.review_at,
    )


def is_part(sentence: str) -> bool:
    """Return whether a sentence only gives a reason, an owner, a date or rejected options."""
    sentence = _unbulleted(sentence)
    owner = _OWNER.match(sentence)
    if owner and not _NOBODY.match(owner["who"] or owner["owning"]):
        return len(sentence[owner.end() :].split()) < 6
    return bool(_REASON.match(sentence) or dates.is_only_a_date(sentence) or rejections(sentence))


def without_reason(statement: str) -> str:
    """Return a statement without its "because…"."""
    return _split_reason(statement)[0]


def _without_asides(kept: list[str], remarks: list[str]) -> tuple[list[str], list[str]]:
    """Move a part in brackets or after a comma, as in "Use SQS (owner: @ana)", to the remarks."""
    first, moved = kept[0], []
    for aside in reversed(list(_ASIDE.finditer(first))):
        said = aside[1] or aside[2] or aside[3]
        if is_part(said) and not said.lower().startswith(("not ", "until", "for ", "because")):
            first = first[: aside.start()] + first[aside.end() :]
            moved.append(said)
    return [first, *kept[1:]], [*reversed(moved), *remarks]


def _read(statement: str, remarks: Sequence[str], source: _Source) -> Parts:
    remarks = [_unbulleted(each) for each in remarks if is_part(each)]
    statement, reason = _split_reason(statement)
    given = (each[found.end() :] for each in remarks if (found := _REASON.match(each)))
    reasons = [each.rstrip(".") for each in (reason, *given) if each]
    # What a reason mentions is not what was decided.
    remarks = [each for each in remarks if not _REASON.match(each)]
    rejected = [option for each in (statement, *remarks) for option in rejections(each)]
    dated = [statement, *(each for each in remarks if not rejections(each))]
    parts = Parts(statement, _reason("; ".join(reasons)), owner=_owner(remarks, source.mentions))
    return replace(
        parts,
        ruled_out=_distinct([*rejected, *displaced(statement)]),
        expires_at=_first(dates.expiry, dated, source.at),
        review_at=_first(dates.review, dated, source.at),
    )


def _split_reason(statement: str) -> tuple[str, str | None]:
    because = _BECAUSE.search(statement)
    if not because or len(sentences(statement)) > 1 or "(on “" in statement:
        return statement, None
    decided, reason = statement[: because.start()], statement[because.end() :]
    # "Never reject a change because it is small" is a rule about reasons.
    if " " not in decided or decided.endswith((" just", " only", " not", " long", " soon")):
        return statement, None
    return decided, reason.rstrip(".").removesuffix(")" * ("(" in because[0]))


def _reason(text: str | None) -> str | None:
    return (text or "").strip(" .!*_")[:_LONGEST_REASON] or None


def _owner(remarks: Sequence[str], mentions: Mapping[str, str]) -> str | None:
    for remark in remarks:
        if found := _OWNER.search(remark):
            group = "who" if found["who"] else "owning"
            who, onwards = found[group].rstrip("."), remark[found.start(group) :]
            if who.startswith("<@"):
                return who[2:-1].partition("|")[0]
            known = [name for name in mentions if onwards.startswith(f"@{name}")]
            return mentions[max(known, key=len)] if known else who
    return None


def _first(
    read: Callable[[str, datetime], datetime | None], said: Sequence[str], at: datetime | None
) -> datetime | None:
    found = (read(each, at) for text in said for each in sentences(text)) if at else ()
    return next(filter(None, found), None)


def _distinct(options: Sequence[RuledOut]) -> tuple[RuledOut, ...]:
    by_name: dict[str, RuledOut] = {}
    for option in options:
        known = by_name.get(option.name.casefold())
        if known is None or not known.why:
            by_name[option.name.casefold()] = option
    return tuple(by_name.values())[:MOST_RULED_OUT]


def _unbulleted(sentence: str) -> str:
    return sentence[bullet.end() :] if (bullet := BULLET.match(sentence)) else sentence
