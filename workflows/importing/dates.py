"""Dates as people and their tools spell them. One that could mean two days is refused."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from engines.errors import InputError

_MONTHS = "january february march april may june july august september october november december"
_EPOCH = re.compile(r"([0-9]{9,10}(?:\.[0-9]+)?)|([0-9]{12,13})")
_TIME = re.compile(
    r"(?:t|,? (?:at )?)([0-9]{1,2})(:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?) ?([ap]m)?"
    r" ?(?:z|utc|gmt)?([+-][0-9]{2}(?::?[0-9]{2})?)?$"
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ")
_MAIL = re.compile(r".* [0-9]{4} [0-9:]+ [ecmp][sd]t")


def parse_date(spelling: str) -> datetime:
    """A time without a zone is taken as UTC."""
    text = " ".join(spelling.split())
    with suppress(ValueError, OverflowError):
        moment = _parse(text)
        moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        if moment.year >= 1900:
            return moment
    raise InputError(f'"{text[:60]}" is not a date; write it like 2026-03-14 or 2026-03-14T09:30Z.')


def _parse(spelling: str) -> datetime:
    text = spelling.lower()
    if epoch := _EPOCH.fullmatch(text):
        return datetime.fromtimestamp(float(epoch[1] or int(epoch[2]) / 1000), UTC)
    with suppress(ValueError):
        return datetime.fromisoformat(text.upper())
    if _MAIL.fullmatch(text):
        return parsedate_to_datetime(text)
    time = _TIME.search(text)
    year, month, day = _day(_WEEKDAY.sub("", text[: time.start()] if time else text), spelling)
    return datetime.fromisoformat(f"{year:04}-{month:02}-{day:02}T{_clock(time)}")


def _day(text: str, spelling: str) -> tuple[int, int, int]:
    parts = re.split(r"[ ,./-]+", re.sub(r"(?<=[0-9])(?:st|nd|rd|th)\b", "", text).strip(" ."))
    first, second, third = parts
    if len(first) == 4 and first.isdecimal():
        return int(first), _month(second), int(third)
    if len(third) != 4:
        raise ValueError("the year needs four digits")
    if first.isalpha():
        return int(third), _month(first), int(second)
    if second.isalpha() or int(first) > 12 or int(first) == int(second):
        return int(third), _month(second), int(first)
    if int(second) > 12:
        return int(third), int(first), int(second)
    raise InputError(
        f'"{spelling}" could have the day or the month first; write it as '
        f"{third}-{second:0>2}-{first:0>2} or {third}-{first:0>2}-{second:0>2}."
    )


def _month(text: str) -> int:
    for number, name in enumerate(_MONTHS.split(), start=1):
        if len(text) >= 3 and name.startswith(text):
            return number
    return int(text)


def _clock(time: re.Match[str] | None) -> str:
    if time is None:
        return "00:00"
    hour, rest, half, zone = int(time[1]), time[2], time[3], time[4]
    if half:
        if hour > 12:
            raise ValueError("no such hour")
        hour = hour % 12 + (12 if half == "pm" else 0)
    return f"{hour:02}{rest}{zone or ''}"
