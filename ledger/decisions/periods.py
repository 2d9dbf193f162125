"""Reads a past period from words such as "last week", "in March" or "since 2026-03-01"."""

import re
from datetime import date, datetime, time, timedelta
from typing import NamedTuple, Self

from pydantic import AwareDatetime, BaseModel, ConfigDict, model_validator

from slipmark.errors import InputError
from slipmark.ledger import limits

EXAMPLES = "today, last week, this month, March, Q1, 2026, 30 days or 2026-03-01..2026-03-14"
RECENT_DAYS = 30

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_SPELT = "one two three four five six seven eight nine ten eleven twelve"
_COUNTS = {word: count for count, word in enumerate(_SPELT.split(), start=1)}
_COUNTS |= {"a": 1, "couple of": 2, "couple": 2, "few": 3}
_UNIT_DAYS = {"d": 1, "w": 7, "f": 14}
_UNIT_MONTHS = {"m": 1, "q": 3, "y": 12}

_MONTH = (
    r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_YEAR = r"(?:19|20)[0-9]{2}"
_DAY = r"[0-9]{1,2}(?:st|nd|rd|th)?"
_COUNT = rf"[0-9]{{1,4}}|{'|'.join(_COUNTS)}"
_UNIT = r"day|week|fortnight|month|quarter|year"
_SPAN = (
    r"today|yesterday|lately|recently|recent"
    rf"|(?:the (?:last|past)|past)(?: (?:{_COUNT}))? (?:{_UNIT})s?"
    rf"|(?:last )?(?:{_COUNT}) (?:{_UNIT})s?(?: ago)?|[0-9]{{1,4}}[dw]"
    r"|(?:this|(?:the )?current|last|(?:the )?previous) (?:week|month|quarter|year)"
    r"|(?:this |last )?(?:mon|tues|wednes|thurs|fri|satur|sun)day"
    rf"|{_YEAR}[ -]?q[1-4]|q[1-4](?:[ -]?{_YEAR})?|{_YEAR}(?:[-/][0-9]{{1,2}}){{0,2}}"
    rf"|(?:this |last |(?:the )?{_DAY}(?: of)? )?(?:{_MONTH})(?: {_DAY}\b)?(?: {_YEAR})?"
)
_PERIOD = re.compile(
    r"(?<![\w#@/-])(?:(?P<how>since|after|before|until|from|between|in|on|during|over|within) )?"
    rf"(?P<first>{_SPAN})(?:(?: (?:to|and|until|through|-) | ?\.\. ?)(?P<last>{_SPAN}))?"
    r"(?:['’]s)?(?![\w/-])"
)


class Period(BaseModel):
    """From `start` until just before `end`. Either may be open."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    start: AwareDatetime | None = None
    end: AwareDatetime | None = None

    @model_validator(mode="after")
    def _is_valid(self) -> Self:
        if any(each and each.year not in limits.YEARS for each in (self.start, self.end)):
            raise InputError("That period is too far away. Check its year.")
        if self.start and self.end and self.end <= self.start:
            raise InputError("That period ends before it starts. Put the earlier date first.")
        return self

    def __str__(self) -> str:
        first = self.start and _written(self.start)
        if not self.end:
            return f"since {first}" if first else "at any time"
        if not first:
            return f"before {_written(self.end)}"
        last = _written(self.end - timedelta(seconds=1))
        return f"on {first}" if first == last else f"from {first} to {last}"


class _Days(NamedTuple):
    first: date
    after: date


def parse_period(text: str, now: datetime) -> Period:
    """Return the period that the whole text names. Days begin in the time zone of `now`."""
    words = " ".join(limits.line("period", text, limits.NAME).lower().replace(",", " ").split())
    found = _PERIOD.fullmatch(re.sub(r"(?<=[a-z])[-_](?=\w)", " ", words))
    if not found:
        raise InputError(f'"{text}" is not a period. Write one like {EXAMPLES}.')
    try:
        days = _bounds(found["how"], found["first"], found["last"], now.date())
    except (ValueError, OverflowError):
        raise InputError(f'"{text}" is not a valid date. Write one like 2026-03-14.') from None
    start, end = (datetime.combine(each, time(), now.tzinfo) if each else None for each in days)
    return Period(start=start, end=end)


def split_period(text: str) -> tuple[str | None, str]:
    """Return the first words in lower-case text that name a period, and the text without them."""
    found = _PERIOD.search(text)
    return (found[0], f"{text[: found.start()]} {text[found.end() :]}") if found else (None, text)


def recent_months(now: datetime, count: int) -> list[Period]:
    """Return this calendar month and those before it, the oldest first."""
    starts = [
        datetime.combine(_add_months(now.date().replace(day=1), each), time(), now.tzinfo)
        for each in range(1 - count, 2)
    ]
    return [Period(start=starts[each], end=starts[each + 1]) for each in range(count)]


def _bounds(
    how: str | None, first: str, last: str | None, today: date
) -> tuple[date | None, date | None]:
    if last:
        end = _days(last, today)
        # In "November to February 2026", November is the one before that February.
        named = first[:3] in _MONTHS and not first.endswith("ago")
        return _days(first, end.after - timedelta(days=1) if named else today).first, end.after
    days = _days(first, today)
    match how:
        case "since":
            return days.first, None
        case "after":
            return days.after, None
        case "before":
            return None, days.first
        case "until":
            return None, days.after
    return days


def _days(words: str, today: date) -> _Days:
    """Return the days that one phrase names. One without a year is the latest that has begun."""
    tomorrow = today + timedelta(days=1)
    if words in ("today", "yesterday"):
        return _calendar("d", today, int(words == "yesterday"))
    if words in ("lately", "recently", "recent"):
        return _Days(_before(tomorrow, "d", RECENT_DAYS), tomorrow)
    if found := re.fullmatch(rf"(this|last|(?:the )?(?:current|previous)) ({_UNIT})", words):
        return _calendar(found[2][0], today, int(found[1].endswith(("last", "previous"))))
    counted = rf"(?:the )?(?:last |past )?(?:({_COUNT}) ?)?({_UNIT}|[dw])s?( ago)?"
    if found := re.fullmatch(counted, words):
        count, unit = _COUNTS.get(found[1]) or int(found[1] or 1), found[2][0]
        if found[3]:
            return _calendar(unit, today, count)
        return _Days(_before(tomorrow, unit, count), tomorrow)
    if words.endswith("day"):
        back = (today.weekday() - _WEEKDAYS.index(words.split()[-1][:3])) % 7
        return _calendar("d", today, back or 7 * words.startswith("last"))
    if re.fullmatch(r"[0-9/-]+", words):
        numbers = [int(each) for each in re.split("[-/]", words)]
        return _calendar("ymd"[len(numbers) - 1], date(*[*numbers, 1, 1][:3]))
    return _named(words, today)


def _named(words: str, today: date) -> _Days:
    """Return a quarter, a month or a day of a month."""
    year, words = re.search(_YEAR, words), re.sub(_YEAR, "", words)
    number = int(found[0]) if (found := re.search("[0-9]+", words)) else None
    if name := re.search(rf"\b(?:{_MONTH})\b", words):
        unit, month = "m" if number is None else "d", _MONTHS.index(name[0][:3]) + 1
        day = 1 if number is None else number
    else:
        unit, month, day = "q", 3 * (number or 1) - 2, 1
    ahead = (month, day) > (today.month, today.day)
    last_year = ahead or (words.startswith("last") and month == today.month)
    return _calendar(unit, date(int(year[0]) if year else today.year - last_year, month, day))


def _calendar(unit: str, day: date, back: int = 0) -> _Days:
    """Return the day, week, month, quarter or year that is `back` before the one with `day`."""
    if months := _UNIT_MONTHS.get(unit):
        day = day.replace(month=day.month - (day.month - 1) % months, day=1)
    elif unit != "d":
        day -= timedelta(days=day.weekday())
    return _Days(_before(day, unit, back), _before(day, unit, back - 1))


def _before(day: date, unit: str, count: int) -> date:
    if unit in _UNIT_DAYS:
        return day - timedelta(days=count * _UNIT_DAYS[unit])
    return _add_months(day, -count * _UNIT_MONTHS[unit])


def _add_months(day: date, count: int) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 + count, 12)
    return date(year, month + 1, 1) + timedelta(days=day.day - 1)


def _written(moment: datetime) -> str:
    return f"{moment.day} {moment:%b %Y}"
