"""Putting a terse choice, such as "NATS instead", into the statement that it changes."""

import math
import re
from dataclasses import dataclass

from slipmark.engines.language.detection.cues import cue
from slipmark.engines.language.detection.dates import MONTH, WEEKDAY
from slipmark.engines.language.detection.parts import without_reason
from slipmark.engines.language.detection.ruled_out import is_product
from slipmark.engines.language.kinds import mentions
from slipmark.engines.language.words import words

_LONGEST_CHOICE = 4  # words

_CHOICE = cue(
    r"(?:(?:let's|lets|we'll|we will|we're|we are|we should|we can|we|I'd|just|then|so|ok|please"
    r"|going to|gonna) )*"
    r"(?P<verb>use|using|go(?:ing)? (?:with|for|back to)|(?:switch|mov|chang)(?:e|ing)? "
    r"(?:back )?to"
    r"|pick|try|do|say|stick(?:ing)? with|(?:mak(?:e|ing)|call) (?:it|that|them)|it's|it'll be"
    r"|(?:it )?should (?:be|read|say)|I meant"
    r"|(?:bump|raise|lower|set|change|drop|cut|move|push|cap|put|run|host|do) (?:it|that|them)"
    r"(?: up| down| back)?(?: from \S+)? (?:to|at|on|in))? ?"
    r"(?P<new>(?:[^,;]|,(?=\d)){1,40}?)"
    r"(?P<closing>(?: it is|,? instead|,? then| after all| for (?:that|this|it|now)|,? please"
    r"| is (?:enough|plenty))*)"
    r"(?: is (?:good|great|fine|solid)| works| would (?:work|do)| gets my vote)?"
    r"(?:,? (?:instead of|rather than|not) (?P<old>(?:[^,;]|,(?=\d)){1,40}?))?"
    r"(?:(?:[,;] | [-–—] |,? (?=because|since|as ))(?P<tail>.*))?[.!]*"
)
_CLAUSE_WORD = cue(
    r"\b(?:for|as|in|on|to|at|with|from|of|and|or|is|are|was|be|will|we|i|you|it|that|this|not)\b"
)
_GIVING_UP = cue(
    r"(?:no|not|(?:dropp?|ditch|leav|scrapp?|kill|retir|remov|replac|abandon|cancell?|stopp?|bann?"
    r"|avoid|sunsett?|deprecat|dump|skipp?)(?:e|ing)?) "
)
_UNIT = (
    r"(?:%|(?:[km]|[ap]m|ms|s|h|[kmgt]b|percent|(?:sec|second|min|minute|hr|hour|day|week|month"
    r"|year)s?)\b)"
)
_SPELT = "one|two|three|four|five|six|seven|eight|nine|ten|twelve|fifteen|twenty|thirty"
_AMOUNT = cue(
    rf"(?<![\w.#/-])(?P<currency>[$€£])?(?P<number>\d+(?:[,.:]\d+)*|(?:{_SPELT})\b)"
    rf"(?P<unit>[ -]?{_UNIT})?(?!\w)"
)
_SETTING = cue(r"\b(?:make|set|keep|raise|lower|bump|cap|allow|limit|change)\b")
_DAY = cue(
    rf"\b(?:\d\d?(?:st|nd|rd|th)? (?:of )?{MONTH}|{MONTH} \d\d?(?:st|nd|rd|th)?\b"
    rf"|(?:mon|tues|wednes|thurs|fri|satur|sun)days|{WEEKDAY}|(?!may){MONTH}|q[1-4]\b)"
)
_NAME = re.compile(
    r"`[^`]{1,60}`|[\w.+#/-]{0,40}[\w+#](?: (?:[A-Z][\w.+#-]{0,20}|\d{1,4}\b(?! \w+s\b))){0,3}"
)
_CHOOSING = cue(r"\b(?:use|uses|using|adopt|with|pick|choose|to|via|on|in|is|be) (?:the |a |an )?$")
_USING = cue(r"\b(?:use|uses|using|adopt|go with|pick|choose) (?:the |a |an )?$")
_NOT_CHOOSING = cue(r"\b(?:from|for|of|than|not|over|replace|drop|dropping) (?:the )?$")
_REST_OF_PHRASE = cue(r"(?: (?!for\b|as\b|in\b|on\b|to\b|at\b|and\b|from\b|with\b|when\b)\w+){0,2}")
_CONTRAST = cue(r",? (?:instead of|rather than|(?<=, )not) \S+(?: (?-i:[A-Z])\S*)*")
_WHICH = cue(
    r"\W*(?:(?:so|ok|hey|team|folks),? )*"
    r"(?:which|what|(?:we (?:still )?(?:need|have) to|let's|time to) (?:pick|choose"
    r"|decide on) (?:an?|the))"
    r" (?P<thing>(?:(?!should|shall|do\b|are\b"
    r"|will|is\b|for\b|about)[\w/-]+ ?){0,4}?) ?"
    r"(?:(?:should|shall|do|are|will) we (?:want to |going to )?"
    r"(?:use|using|pick|choose|adopt|go(?:ing)? with|standardi[sz]e on))?"
    r"(?P<purpose> ?for [^?.]+)?[?.]?"
)


@dataclass(frozen=True)
class Choice:
    new: str
    old: str | None  # if it is named, as in "300, not 100"
    firm: bool  # it has a verb or an "instead", and so is more than a name
    tail: str | None  # what follows, which is usually the reason


@dataclass(frozen=True)
class Reworded:
    statement: str
    dropped: str | None  # the product that made way; None for an amount or a day
    alike: bool  # the new and the old are known to do the same job


def terse_choice(text: str) -> Choice | None:
    """Return the option that a text names, if it does not say what the option is for."""
    found = _CHOICE.fullmatch(text) if len(text) < 400 else None
    if not found:
        return None
    new = found["new"].strip(" .!*_")
    if not new or len(new.split()) > _LONGEST_CHOICE or _CLAUSE_WORD.search(new):
        return None
    if not found["verb"] and not (_AMOUNT.match(new) or _NAME.fullmatch(new)):
        return None
    chosen = (found["verb"] or "").lower() not in ("", "it's", "try", "say")
    firm = chosen or bool(found["closing"] or found["old"])
    return Choice(new, found["old"], firm, found["tail"])


def new_amount(text: str, statement: str) -> Choice | None:
    """Return the amount in "keep them for 90 days", if the text says nothing else that is new."""
    amounts = list(_AMOUNT.finditer(text[:400]))
    if len(amounts) != 1 or not _AMOUNT.search(statement) or "n't" in text:
        return None
    rest = set(words(_SETTING.sub(" ", text.replace(amounts[0][0], " "))))
    if rest <= set(words(statement)) and (rest or _SETTING.search(text)):
        return Choice(amounts[0][0], None, firm=True, tail=None)
    return None


def reworded(statement: str, choice: Choice) -> Reworded | None:
    """Return the statement with the choice in place of its own, or None if that is not found."""
    statement = _CONTRAST.sub("", without_reason(statement))
    if _DAY.fullmatch(choice.new):
        days = list(_DAY.finditer(statement))
        days = [day for day in days if day[0].lower() == (choice.old or day[0]).lower()]
        if len(days) != 1:
            return None
        return Reworded(_put(statement, days[0].span(), choice.new), None, alike=False)
    if amount := _AMOUNT.match(choice.new):
        return _with_amount(statement, amount, choice)
    return _with_option(statement, choice)


def answered(question: str, choice: Choice) -> str | None:
    """Return "Use trivy as the IaC scanner", for "Which IaC scanner?" and trivy."""
    asked = _WHICH.fullmatch(question)
    if not asked or any(each.match(choice.new) for each in (_AMOUNT, _DAY, _GIVING_UP)):
        return None
    thing, purpose = asked["thing"].strip(), (asked["purpose"] or "").strip()
    if thing in ("", "one", "option") and not purpose:
        return None
    role = "" if thing in ("", "one", "option") else f"as the {thing}"
    return " ".join(filter(None, ("Use", choice.new, role, purpose)))


def is_an_option(choice: Choice) -> bool:
    """Return whether a choice is a product, an amount or a day, and not just any words."""
    return bool(_AMOUNT.match(choice.new) or _DAY.fullmatch(choice.new)) or is_product(choice.new)


def _with_amount(statement: str, new: re.Match[str], choice: Choice) -> Reworded | None:
    named = _AMOUNT.match(choice.old or "")
    counted = choice.new[new.end() :].split()[:1]

    def fit(old: re.Match[str]) -> tuple[bool, bool, bool, float]:
        distance = abs(math.log1p(_value(old)) - math.log1p(_value(new)))
        return (
            bool(named and named["number"] == old["number"]),
            bool(counted) and statement[old.end() :].split()[:1] == counted,
            bool(_measure(new)) and _measure(old) == _measure(new),
            -distance - 9 * statement[: old.start()].endswith("from "),
        )

    old = max(_AMOUNT.finditer(statement), key=fit, default=None)
    if old is None:
        return None
    amount = (new["currency"] or old["currency"] or "") + new["number"]
    scale = (old["unit"] or "").lower() in ("k", "m") and _value(new) >= 1000
    amount += new["unit"] or ("" if scale else old["unit"] or "")
    after = statement[old.end() :]
    if _value(new) == 1 and not old["unit"]:
        after = re.sub(r"^( \w+[^\Ws])s\b", r"\1", after)
    # "300 per hour" changes the rate as well as the number.
    if rate := re.search(r"(?: per | an? |/)\w+$", choice.new):
        after = re.sub(r"(?: per | an? |/)\w+", lambda _: rate[0], after, count=1)
    return Reworded(statement[: old.start()] + amount + after, None, alike=False)


def _value(amount: re.Match[str]) -> float:
    digits = re.match(r"\d{1,15}", amount["number"].replace(",", ""))
    return float(digits[0]) if digits else _SPELT.split("|").index(amount["number"].lower()) + 1.0


def _measure(amount: re.Match[str]) -> str:
    """Return what an amount measures, so that "2 hours" takes the place of "30 minutes"."""
    unit = (amount["unit"] or "").strip(" -").lower()
    if amount["currency"]:
        return "money"
    if unit in ("am", "pm") or ":" in amount["number"]:
        return "time of day"
    if unit in ("%", "percent") or unit.endswith("b"):
        return "size" if unit.endswith("b") else "share"
    return "" if unit in ("", "k", "m") else "duration"


def _with_option(statement: str, choice: Choice) -> Reworded | None:
    if re.search(rf"(?<!\w){re.escape(choice.new)}(?!\w)", statement, re.IGNORECASE):
        return None
    if _GIVING_UP.match(choice.new):
        return None
    jobs = _jobs(choice.new)
    candidates = []
    for word in re.finditer(r"(?<![\w'’])[\w`.]", statement):
        name = _NAME.match(statement, word.start())
        before = statement[: word.start()]
        if not name or _USING.search(f"{name[0].split()[0]} ") or name[0] in ("the", "a", "an"):
            continue
        if not before and not _jobs(name[0].split()[0]) and " " in name[0]:
            continue
        own, product = _jobs(name[0]), is_product(name[0], leading=not before)
        used = bool(_USING.search(before))
        if not (product or used):
            continue
        end = name.end() if product else next(_REST_OF_PHRASE.finditer(statement, name.end())).end()
        fit = (
            name[0].lower() == (choice.old or "").lower(),
            not _NOT_CHOOSING.search(before),
            bool(jobs & own),
            used,
            bool(_CHOOSING.search(before)),
        )
        if any(fit[:3]) and (used or is_product(choice.new)):
            candidates.append((fit, -name.start(), end))
    if not candidates:
        return None
    fit, start, end = max(candidates)
    # "Keep Datadog" or "bye Datadog" speaks of the old choice, and is not a new one.
    if not choice.firm and choice.new.endswith(f" {statement[-start:end]}"):
        return None
    article = re.search(r"\b(?:the|an?) $", statement[:-start] if start else "")
    span = (article.start() if article and statement[-start].islower() else -start), end
    return Reworded(_put(statement, span, choice.new), statement[-start:end].strip("`"), fit[2])


def _jobs(name: str) -> frozenset[str]:
    return frozenset(kind for each in mentions(name) if each.named for kind in each.kinds)


def _put(statement: str, span: tuple[int, int], new: str) -> str:
    return statement[: span[0]] + new + statement[span[1] :]
