"""Whether two statements make different choices about the same subject.

Embeddings cannot tell: two statements on one template are nearer to each other than a decision
is to its reversal. So each is split by rule, and whatever does not split cleanly is not a clash.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from slipmark.engines.language.kinds import mentions
from slipmark.engines.language.words import word_set, words

Kind = Literal["option", "amount", "time", "day"]

_MAX_CHARACTERS = 400
_TOKEN = re.compile(r"[$€£]?\w+(?:[-./:',]\w+)*[+#%]*")
_PREAMBLE = re.compile(
    r"^(?:(?:(?:final |counter-)?(?:decision|call|proposal)|agreed|ok|okay)[:,] "
    r"|(?:after|per|because of|following|given|due to) [^,]+, "
    r"|(?:update|correction|change|heads[- ]up|fyi|actually)[:,] "
    # A lead-in is a clause. In "Mobile team: use Sentry", the label is part of the subject.
    r"|(?!(?:for|in|on) )(?=[^:]*\b(?:i[st]|we|th[ia][st]|was|has|from|after|of|too|wants?|says?"
    r"|\w+ed)\b)(?:[^\s:]+ )+[^\s:]+(?::| [-–—]) )+",
    re.I,
)
_REASON = re.compile(
    r"(?: because| since| so that| so we|[,;.] (?:it|we|they|the|that|too|nobody|per|so))\b.*", re.I
)
_TIMING = re.compile(r"\b(?:from now on|going forward|for now|(?:this|next) quarter)\b", re.I)
_RETURNING = re.compile(r"\b(?:go|mov|switch)\w* (?:back|up|down)\b|\bback(?= to\b)", re.I)
_CHINESE_USE = re.compile("使用|采用|改用|迁移到")
_NEGATION = re.compile(r"\b(?:no|not|never|cannot|stop|drop|dropping)\b(?!.* to \d)|n't\b", re.I)
_WITHOUT_OLD = re.compile(
    r"(?:\b(?:instead of|rather than|in place of|replaces)|, not) (.+?)(?= (?:for|as|in|on)\b|,|$)"
    r"|\bfrom (\S+(?: \S+){0,2}?)(?= to\b)",
    re.I,
)
_SWAP = re.compile(
    r"\b(?:replac(?:e|ing) (.+?) (?:with|by)|swap(?:ping)? (.+?) for"
    r"|(?:drop(?:ping)?|(?:ditch|scrapp?|abandon)(?:ing)?|(?:retir|leav)(?:e|ing)"
    r"|stop(?:ping)? using|no longer us(?:e|ing)|mov(?:e|ing) (?:off|away from)) (.+?)"
    r"(?:,? and|[,;])(?: we(?:'ll|'re| will| are)?)? (?:us(?:e|ing)|adopt(?:ing)?"
    r"|(?:mov|switch|migrat|go)\w* (?:to|with))"
    r"|(?:drop(?:ping)?|ditch(?:ing)?) (.+?) in favou?r of)\b",
    re.I,
)

_USING = word_set("use uses using adopt adopts adopting choose pick")
_MOVING = word_set(
    """move moves moving switch switches switching migrate migrates migrating change changes
    changing raise raising lower lowering cut cutting extend extended extending increase reduce
    bump drop drops"""
)
_ADDING = word_set("add adding also too open launch support offer allow hire expand try")
_LINKING = word_set("via through on in is are be at")
_ARTICLES = word_set("a an the our")
# Stop words to a search, but they tell one subject from another.
_SCOPING = word_set("before after over under until without off other new")
# A claim can have these where its statement has no such term.
_NOT_TERMS = _SCOPING | word_set("us it may golang net")
_FILLING = (
    _USING
    | _MOVING
    | word_set(
        """go goes going run runs live lives stay stays keep need needs last lasts get gets handles
    becomes let's decided agreed propose suggest think like want stick sticking
    standardise standardize instead longer stop dropping never stored hosted built written done"""
    )
)
_NUMBERS = word_set("one two three four five six seven eight nine ten twelve")
_UNITS = frozenset(words("ms second minute hour day week month year kb mb gb am pm times"))


@dataclass(frozen=True)
class Claim:
    subject: frozenset[str]
    choice: frozenset[str]
    displaced: frozenset[str]  # the Y of "X instead of Y"
    kind: Kind
    negative: bool
    jobs: frozenset[str] = frozenset()  # the kinds of product that the choice is known to be
    fields: frozenset[str] = frozenset()  # the kinds that it names in words, such as CI
    adding: bool = False  # "also", "add", "too"


def clashes(new: Claim, old: Claim) -> bool:
    """Whether `new` plainly takes the place of `old`."""
    if new.negative != old.negative:
        said = new.subject | new.choice
        return bool(said) and said == old.subject | old.choice
    # A choice within another refines it: Postgres, then Postgres 16.
    if new.negative or new.choice <= old.choice or old.choice <= new.choice:
        return False
    if new.displaced and new.displaced <= old.choice | old.subject and new.displaced & old.choice:
        return new.subject <= old.subject
    # Postgres and Stripe can both be used for billing.
    if new.jobs and old.jobs and not new.jobs & old.jobs:
        return False
    return bool(new.subject) and new.subject == old.subject and new.kind == old.kind


def may_clash(claim: Claim, statement: str, terms: frozenset[str]) -> bool:
    """Return False if a statement lacks the terms to clash with a claim in either direction.

    It saves reading the statement's own claim, which takes a hundred times as long.
    """
    if not statement.isascii():
        return True
    possible = terms | _NOT_TERMS
    return claim.subject <= possible or not claim.choice.isdisjoint(possible)


def coexist(new: Claim, old: Claim) -> bool:
    """Whether their wording gives a reason to think that both can apply."""
    if new.adding:
        return True
    if new.jobs and old.jobs and not new.jobs & old.jobs:
        return True
    if new.choice and new.choice == old.choice and new.negative == old.negative:
        return True
    # "DuckDB instead of Postgres for analytics" leaves Postgres its other uses.
    scoped = (new.displaced or new.negative) and old.choice and new.subject and old.subject
    return bool(scoped) and not (new.subject & old.subject or new.fields & old.jobs)


def read_claim(statement: str) -> Claim:
    if len(statement) > _MAX_CHARACTERS:
        return Claim(frozenset(), frozenset(), frozenset(), kind="option", negative=False)
    text = " ".join(_CHINESE_USE.sub(" use ", statement).replace("’", "'").split())
    text = _TIMING.sub("", _REASON.sub("", _PREAMBLE.sub("", text))).rstrip(". ")
    text = re.sub(r" Go\b", " Golang", text)  # the language, not the verb
    text = _RETURNING.sub("move", text)
    displaced = ""
    for pattern, leaves in ((_SWAP, " use "), (_WITHOUT_OLD, " ")):
        if found := pattern.search(text):
            displaced = next(filter(None, found.groups()))
            text = text[: found.start()] + leaves + text[found.end() :]
            break
    tokens = _TOKEN.findall(text)
    adding = not _ADDING.isdisjoint(token.lower() for token in [*tokens[:3], *tokens[-1:]])
    slot = range(0) if adding else _choice(tokens, bool(displaced))
    chosen = mentions(" ".join(tokens[at] for at in slot))
    return Claim(
        subject=_content([token for at, token in enumerate(tokens) if at not in slot]),
        choice=_content([tokens[at] for at in slot]),
        displaced=_content(_TOKEN.findall(displaced)),
        kind=_kind(tokens[slot[0]]) if slot else "option",
        jobs=frozenset().union(*(each.kinds for each in chosen if each.named)),
        negative=bool(_NEGATION.search(text)),
        fields=frozenset().union(*(each.kinds for each in mentions(text) if not each.named)),
        adding=adding or "also" in tokens,
    )


def _choice(tokens: Sequence[str], displacing: bool) -> range:
    """Which of the tokens name the option that was chosen."""
    return _used(tokens) or _moved_to(tokens) or _amount(tokens) or _named(tokens, displacing)


def _content(tokens: Sequence[str]) -> frozenset[str]:
    found: set[str] = set()
    for token in tokens:
        if token.lower() in _SCOPING or token in ("US", "IT", "May"):
            found.add(token.lower())
        elif token.lower() not in _FILLING:
            found.update(words(token))
    return frozenset(found)


def _is_number(token: str) -> bool:
    return token.lstrip("$€£")[0].isdigit() or token.lower() in _NUMBERS


def _kind(token: str) -> Kind:
    if _is_number(token):
        return "time" if re.search(r"\d(?::\d|[ap]m)", token) else "amount"
    return "day" if token.lower().endswith(("day", "days")) else "option"


def _is_name(token: str) -> bool:
    return not token.islower() and not _is_number(token)


def _phrase(tokens: Sequence[str], start: int) -> range:
    """The noun phrase that begins here, if it can be the name of an option."""
    start += start < len(tokens) and tokens[start].lower() in _ARTICLES
    end = start
    while end < len(tokens) and tokens[end] not in _SCOPING and _content([tokens[end]]):
        end += 1
    # "Feature flags" and "canary releases" can both be used for one thing.
    plain = end - start > 1 and all(token.islower() for token in tokens[start:end])
    return range(0) if plain else range(start, end)


def _used(tokens: Sequence[str]) -> range:
    """Use *Postgres* for billing; go with *Okta* for SSO."""
    lower = [token.lower() for token in tokens]
    for at, word in enumerate(lower):
        before = lower[at - 1] if at else ""
        if word in _USING or (
            word in ("with", "on") and before.startswith(("go", "stick", "standardi"))
        ):
            slot = _phrase(tokens, at + 1)
            # "Use Jenkins to run tests" gives a purpose, which is not a subject.
            return range(0) if lower[slot.stop :][:1] == ["to"] else slot
    return range(0)


def _moved_to(tokens: Sequence[str]) -> range:
    """Move billing to *Aurora*."""
    moving = False
    for at, token in enumerate(tokens[:-1]):
        # In "Changes to billing need a review", it is a noun.
        moving = moving or (token.lower() in _MOVING and (at, token.lower()) != (0, "changes"))
        if moving and token == "to":
            return _quantity(tokens, at + 1) or _phrase(tokens, at + 1)
    return range(0)


def _amount(tokens: Sequence[str]) -> range:
    """The trial is *14 days*. After a noun, as in "service 12", a number is only a label."""
    for at in reversed(range(1, len(tokens))):
        slot = _quantity(tokens, at)
        label = _content([tokens[at - 1]]) - _SCOPING and len(slot) == 1
        label = label and tokens[at][0] not in "$€£" and not tokens[at].endswith("%")
        if slot and not label and not re.fullmatch(r"20\d\d", tokens[at]):
            return slot
    return range(0)


def _quantity(tokens: Sequence[str], at: int) -> range:
    if not _is_number(tokens[at]):
        return range(0)
    return range(at, at + 1 + bool(_content(tokens[at + 1 : at + 2]) & _UNITS))


def _named(tokens: Sequence[str], displacing: bool) -> range:
    """Email goes out via *Postmark*; *Ruff* is the linter; *Okta* for SSO."""
    lower = [token.lower() for token in tokens]
    for at in reversed(range(1, len(tokens))):
        tool = lower[at - 1] == "with" and lower[at - 2].endswith(("ed", "built"))
        if tool or lower[at - 1] in _LINKING:
            slot = _phrase(tokens, at)
            if slot and _is_name(tokens[slot[0]]) and not tokens[slot[-1]].islower():
                return slot
    slot = _phrase(tokens, 0)
    rest = " ".join(lower[slot.stop :])
    verbless = rest.startswith(("for ", "as ")) and not _LINKING.intersection(lower)
    leads = verbless or rest.startswith(("is the ", "is our ", "handles ", "becomes "))
    whole_name = not any(tokens[at].islower() for at in slot[1:])
    return slot if whole_name and (leads or (displacing and not rest)) else range(0)
