"""When a decision ends or is due for review, from phrases such as "until Friday"."""

import re
from calendar import monthrange
from datetime import UTC, date, datetime, time, timedelta

from slipmark.engines.language.detection.cues import cue

_END_OF_DAY, _MORNING = time(23, 59, 59), time(9)
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_SPELT = "one two three four five six seven eight nine ten eleven twelve"
_COUNTS = {word: count for count, word in enumerate(_SPELT.split(), start=1)}
_COUNTS |= {"a": 1, "an": 1, "a couple of": 2, "thirty": 30, "sixty": 60, "ninety": 90}
_DAYS = {"day": 1, "week": 7, "fortnight": 14}
_PERIOD_MONTHS = {"month": 1, "quarter": 3, "year": 12}

WEEKDAY = r"(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tues?|wed|thu(?:rs?)?|fri)\b"
MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b"
)
_TH = r"(?:st|nd|rd|th)"
_CLOCK = r"(?:\d\d?(?::\d\d)? ?[ap]m|\d\d?:\d\d|noon)"
_DATE = cue(
    rf"(?:(?P<clock>{_CLOCK}) (?:on )?)?(?:the )?"
    r"(?P<end>(?:end|rest) of (?:the )?(?:day )?(?:on )?|eod )?(?:(?:start|beginning) of "
    r"(?:the )?)?"
    rf"(?:(?P<next>next )|this |coming )?(?:{WEEKDAY},? (?:the )?(?=\d\d?{_TH}? |\d+{_TH}"
    rf"|{MONTH}))?"
    r"(?:(?P<iso>\d{4}-\d\d-\d\d)"
    r"|(?P<first>\d\d?)(?P<mark>[./])(?P<second>\d\d?)(?:[./](?P<full_year>\d{4}|\d\d))?"
    rf"|(?:(?P<day>\d\d?){_TH}?(?: of)? )?(?P<month>{MONTH})"
    rf"(?:\.? (?:the )?(?P<later_day>\d\d?){_TH}?\b(?!:| ?[ap]m))?(?:,? (?P<year>20\d\d))?"
    rf"|q(?P<quarter>[1-4])(?: (?P<quarter_year>20\d\d))?|(?P<whole_year>20\d\d)"
    rf"|(?P<nth>\d\d?){_TH}(?! (?!at\b|and\b|so\b|because\b|while\b)\w)"
    rf"|(?P<weekday>{WEEKDAY})(?P<next_week> next week)?|(?P<near>today|tonight|tomorrow|eod)"
    r"|(?P<period>week|month|quarter|year)(?P<period_end>[- ]end)?)"
    rf"(?![\w'])(?:,? (?:at )?(?P<later_clock>{_CLOCK}))?"
)
_SPAN = cue(
    rf"(?:the (?:next|coming) |another )?(?:(?P<count>\d{{1,3}}|{'|'.join(_COUNTS)}) )?(?:more )?"
    r"(?P<unit>hour|day|week|fortnight|month|quarter|year)s?\b"
)
_ENDS = cue(
    r"\b(?:(?P<through>through|thru|up to and including|for(?= the rest of| this (?:week"
    r"|month|quarter)))|until|till?"
    r"|(?:expir(?:es|ing|y)|(?:this|that|which|it) (?:ends|lapses)):?(?: on| at)?"
    r"|(?P<lasting>for|(?:this |that |which |^)expires:? (?:in|after))) "
)
_ONLY_THIS = cue(r"\b(?:for )?(this (?:week|month|quarter)|today) only\b")
_RANGE = cue(rf"\bfrom (?:[\w-]+ ){{0,2}}(?:{MONTH}|{WEEKDAY}|\d[\w-]*) to ")
_STARTS = cue(r",? (?:starting|beginning|from)(?: on| from)? ")
_REVIEW = cue(
    r"(?:^\W*|[,;(–—-] ?|\b(?:and|but|then|we|we'll|will|let's|to|be|for) )(?:next )?"
    r"(?:review|revisit|re-?evaluate|re-?assess|reconsider|check back|look at (?:it|this) again)"
    r"(?:ed|d)?(?: (?:it|this|that|(?:this|the) decision))?(?: again| date| due)?:? "
    r"(?:(?:in|on|by|at|after|around) )?"
)
# The period is then part of the rule, and the rule itself does not end.
_RECURRING = cue(
    r"\b(?:each|every|daily|weekly|monthly|yearly|annually|always|per (?:day|week|month|year))\b"
)
_WEEKLY = cue(rf"\b{WEEKDAY}(?: \w+)? $")
_TRIGGERED = cue(r"\b(?:after|before|when|whenever|if|once|their|at least|at most|up to|first)\b")
_POSTPONING = cue(r"\b(?:wait|postpon|defer|delay|push(?:ed|ing)? (?!to\b))")
_RETAINING = cue(
    r"\b(?:keep|kept|retain|retention|stor(?:e|ed|ing)\b|cach|valid|archiv|sav(?:e|ed)\b|preserv"
    r"|delet|purg|open\b|held|hold(?! off)|lasts?\b|lives?\b|remember|retry|retri|warrant"
    r"|sign(?:ed)?\b|renew)"
)
_TEMPORARY = cue(
    r"\b(?:freez|frozen|paus|suspend|moratorium|hold(?:ing)? off|on hold|temporar|exception|exempt"
    r"|pilot(?:ing)?\b|experiment|try(?:ing)?\b|keep \w+ing\b|on[- ]call)"
)
_DIRECTIVE = cue(
    r"\b(?:no|nobody|don't|not|won't|may|us(?:e|ing)|allow\w*|stop\w*|skip\w*|disabl\w+|enabl\w+"
    r"|turn\w*|switch\w*|mov\w+|go(?:ing)? with|rout\w+|rais\w+|lower\w*|drop\w*|block\w*|cover\w*"
    r"|limit|cap|requir\w+|stay\w*|stick\w*|(?:we|we'll|let's) (?:run|trial|test))\b|^(?:run"
    r"|trial) "
)
_FILLER = cue(
    r"(?:\W|\b(?:we|we'll|let's|this|that|it|that's|it's|is|up|due|only|just|valid|applies|holds"
    r"|stands|runs|lasts|in effect|in force|temporary)\b)*"
)


def expiry(sentence: str, at: datetime) -> datetime | None:
    """Return when a decision that was stated at `at` stops binding, if the sentence says so."""
    sentence = _ONLY_THIS.sub(r"through \1", sentence)
    if _TEMPORARY.search(sentence):
        sentence = _RANGE.sub("through ", sentence)
    for found in _ENDS.finditer(sentence):
        before, rest = sentence[: found.start()], sentence[found.end() :]
        if _RECURRING.search(rest) or _POSTPONING.search(before):
            continue
        temporary = _TEMPORARY.search(before)
        if found["lasting"]:
            span = _SPAN.match(rest)
            named = found["lasting"].lower() != "for"
            if span and (named or _limits_the_decision(before, span, rest[span.end() :])):
                return _after(span, _start(rest[span.end() :], at), _END_OF_DAY)
        elif (written := _DATE.match(rest)) and (days := _days(written, at.date())):
            weekly = _RECURRING.search(before) or (_WEEKLY.search(before) and not temporary)
            if weekly and (written["weekday"] or written["nth"]):
                continue
            first, last = days
            if first != last and not (found["through"] or written["end"] or written["period_end"]):
                # "Until March" ends as March begins.
                last = first - timedelta(days=1)
                if last < at.date() and written["period"]:
                    continue
            return _moment(last, _clock(written) or _END_OF_DAY, at)
    return None


def review(sentence: str, at: datetime) -> datetime | None:
    """Return when the sentence asks for the decision to be looked at again."""
    for found in _REVIEW.finditer(sentence):
        rest = sentence[found.end() :]
        if (written := _DATE.match(rest)) and (days := _days(written, at.date())):
            first, last = days
            late = written["end"] or written["period_end"] or first <= at.date()
            return _moment(last if late else first, _clock(written) or _MORNING, at)
        if span := _SPAN.match(rest):
            return _after(span, at, _MORNING)
    return None


def is_only_a_date(sentence: str) -> bool:
    """Return whether a sentence gives an end or a review date, and says nothing else."""
    for opening in (_REVIEW, _ENDS):
        if (found := opening.search(sentence)) and len(sentence[: found.start()].split()) < 4:
            rest = sentence[found.end() :]
            when = _DATE.match(rest) or _SPAN.match(rest)
            lead = _FILLER.fullmatch(sentence[: found.start()])
            if when and lead and len(rest[when.end() :].split()) < 3:
                return True
    return False


def _limits_the_decision(before: str, span: re.Match[str], after: str) -> bool:
    """Tell "no deploys for two weeks" from "keep logs for two weeks"."""
    if span[0].lower().startswith("the ") or _FILLER.fullmatch(before):
        return True
    if not span["count"] or _TRIGGERED.search(before + after) or _RECURRING.search(before):
        return False
    if _TEMPORARY.search(before):
        return True
    return bool(_DIRECTIVE.search(before)) and not _RETAINING.search(before)


def _start(words: str, at: datetime) -> datetime:
    """Return the day in "starting Monday", or else `at`."""
    starts = _STARTS.match(words)
    written = starts and _DATE.match(words, starts.end())
    days = _days(written, at.date()) if written else None
    return datetime.combine(days[0], time(), at.tzinfo) if days else at


def _days(written: re.Match[str], today: date) -> tuple[date, date] | None:
    """Return the first and last day of what is named, or None if there is no such date."""
    try:
        if day := _day(written, today):
            return day, day
        return _period(written, today)
    except ValueError:
        return None


def _day(written: re.Match[str], today: date) -> date | None:
    if written["iso"]:
        return date.fromisoformat(written["iso"])
    if written["first"]:
        day, month, year = int(written["first"]), int(written["second"]), written["full_year"]
        if written["mark"] == "." and not year:
            raise ValueError("a version number")
        if written["mark"] == "/" and day != month and max(day, month) <= 12:
            raise ValueError("day and month could be either way round")
        day, month = (month, day) if month > 12 else (day, month)
        return _upcoming(today, month, day, year and f"20{year[-2:]}")
    if number := written["day"] or written["later_day"]:
        return _upcoming(today, _month(written), int(number), written["year"])
    if written["nth"]:
        nth = int(written["nth"])
        return _months_later(today, int(nth < today.day)).replace(day=nth)
    if written["weekday"]:
        ahead = _WEEKDAYS.index(written["weekday"][:3].lower()) - today.weekday()
        later = written["next"] or written["next_week"] or ahead < 0
        is_today = ahead == 0 and (_clock(written) or written["end"] or "this" in written[0])
        return today + timedelta(days=ahead + 7 * bool(later or not (ahead or is_today)))
    if written["near"]:
        return today + timedelta(days=written["near"].lower() == "tomorrow")
    return None


def _period(written: re.Match[str], today: date) -> tuple[date, date]:
    period, following = (written["period"] or "").lower(), bool(written["next"])
    if period == "week":
        monday = today + timedelta(days=7 * following - today.weekday())
        return monday, monday + timedelta(days=6)
    if period:
        months = _PERIOD_MONTHS[period]
        first = _months_later(today.replace(day=1), months * following - (today.month - 1) % months)
    elif written["whole_year"]:
        first, months = date(int(written["whole_year"]), 1, 1), 12
    else:
        quarter, year = written["quarter"], written["year"] or written["quarter_year"]
        month, months = (3 * int(quarter) - 2, 3) if quarter else (_month(written), 1)
        # The end of the present month is still ahead, though its start is not.
        since = _months_later(today.replace(day=1), 1 - months) if written["end"] else today
        first = _upcoming(since, month, 1, year)
    return first, _months_later(first, months) - timedelta(days=1)


def _month(written: re.Match[str]) -> int:
    return _MONTHS.index(written["month"][:3].lower()) + 1


def _upcoming(today: date, month: int, day: int, year: str | None) -> date:
    passed = (month, day) < (today.month, today.day)
    return date(int(year) if year else today.year + passed, month, day)


def _months_later(day: date, months: int) -> date:
    year, month = divmod(12 * day.year + day.month - 1 + months, 12)
    return date(year, month + 1, min(day.day, monthrange(year, month + 1)[1]))


def _after(span: re.Match[str], at: datetime, clock: time) -> datetime:
    written, unit = (span["count"] or "a").lower(), span["unit"].lower()
    count = int(written) if written.isdigit() else _COUNTS[written]
    if unit == "hour":
        return at.astimezone(UTC) + timedelta(hours=count)
    if unit in _DAYS:
        return _moment(at.date() + timedelta(days=count * _DAYS[unit]), clock, at)
    return _moment(_months_later(at.date(), count * _PERIOD_MONTHS[unit]), clock, at)


def _clock(written: re.Match[str]) -> time | None:
    clock = (written["clock"] or written["later_clock"] or "").lower().replace("noon", "12pm")
    if not clock:
        return None
    hour, minute = [*map(int, re.findall(r"\d+", clock)), 0][:2]
    if clock.endswith("m"):
        hour = hour % 12 + 12 * clock.endswith("pm")
    return time(hour, minute) if hour < 24 and minute < 60 else None


def _moment(day: date, clock: time, at: datetime) -> datetime:
    return datetime.combine(day, clock, at.tzinfo).astimezone(UTC)
