"""Dates as people and their tools spell them. One that could mean two days is refused."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Literal

from slipmark.errors import InputError

DateOrder = Literal["dmy", "mdy"]

# English, German, Spanish, French, Portuguese and Turkish.
_MONTHS = (
    "january januar jänner enero janvier janeiro ocak",
    "february februar febrero février fevereiro şubat",
    "march märz mrz marzo mars março mart",
    "april abril avril nisan",
    "may mai mayo maio mayıs",
    "june juni junio juin junho haziran",
    "july juli julio juillet julho temmuz",
    "august agosto août ağustos",
    "september septiembre septembre setembro eylül",
    "october oktober octubre octobre outubro ekim",
    "november noviembre novembre novembro kasım",
    "december dezember diciembre décembre dezembro aralık",
)
# Not CST, IST or BST outside a mail's date: each names several zones.
_ZONES = {"pst": -8, "pdt": -7, "mst": -7, "mdt": -6, "cdt": -5, "est": -5, "edt": -4, "cet": 1}
_ZONES |= {"cest": 2, "jst": 9, "gmt": 0, "utc": 0}
_ZONE = re.compile(rf" \(?({'|'.join(_ZONES)})(?:([+-][0-9]{{1,2}}):?([0-9]{{2}})?)?\)?$")
_EPOCH = re.compile(r"([0-9]{9,10}(?:\.[0-9]+)?)|([0-9]{12,13})")
_TIME = re.compile(
    r"(?:t|,? (?:at )?)([0-9]{1,2})(:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?) ?([ap]m)?"
    r" ?(?:z|utc|gmt)?([+-][0-9]{2}(?::?[0-9]{2})?)?$"
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ")
_MAIL = re.compile(r".* [0-9]{4} [0-9:]+ [ecmp][sd]t")
_NUMERIC = re.compile(r"([0-9]{1,2})[./-] ?([0-9]{1,2})[./-] ?(?:[0-9]{4}|[0-9]{2})(?![0-9])")
_EASTERN = re.compile(r"([0-9]{4}) ?[年년] ?([0-9]{1,2}) ?[月월] ?([0-9]{1,2}) ?[日일]")
_SPAN = re.compile(r"([0-9]{1,5}) ?([hdw])")
_HOURS = {"h": 1, "d": 24, "w": 7 * 24}
_SERIAL = re.compile(r"[3-6][0-9]{4}(?:[.,][0-9]+)?")
_SERIAL_ZERO = datetime(1899, 12, 30, tzinfo=UTC)


def order_of(column: Iterable[str]) -> DateOrder | None:
    """Whether the day or the month comes first, if any date in the column shows it."""
    shown: dict[DateOrder, str] = {}
    for spelling in column:
        if numbers := _NUMERIC.match(_WEEKDAY.sub("", spelling.strip().lower())):
            first, second = int(numbers[1]), int(numbers[2])
            if min(first, second) <= 12 < max(first, second):
                shown.setdefault("dmy" if first > 12 else "mdy", numbers[0])
    if len(shown) > 1:
        raise InputError(
            f'"{shown["dmy"]}" has the day first and "{shown["mdy"]}" the month; '
            "write every date the same way, like 2026-03-14."
        )
    return next(iter(shown), None)


def parse_cell(spelling: str, order: DateOrder | None) -> datetime:
    """A date in a spreadsheet, which may be a count of days, or have a two-digit year."""
    text = spelling.partition("→")[0].strip()  # Notion's ranges count from their start
    if _SERIAL.fullmatch(text):
        return _SERIAL_ZERO + timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))
    short = re.match(r"(?:[0-9]{1,2}|[^\W\d]{3,9})[ ./-]\w{1,9},?[ ./-](?=([0-9]{2})(?: |$))", text)
    if short:
        text = short[0] + ("19" if short[1] >= "70" else "20") + text[short.end() :]
    return parse_date(text, order)


def parse_date(spelling: str, order: DateOrder | None = None) -> datetime:
    """A time without a zone is taken as UTC."""
    text = " ".join(unicodedata.normalize("NFKC", spelling).split())
    with suppress(ValueError, OverflowError):
        moment = _parse(_EASTERN.sub(r"\1/\2/\3", text), order)
        moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        if moment.year >= 1900:
            return moment
    raise InputError(f'"{text[:60]}" is not a date; write it like 2026-03-14 or 2026-03-14T09:30Z.')


def parse_span(spelling: str) -> timedelta | None:
    """A length of time like 12h, 90d or 8w; None for anything else."""
    span = _SPAN.fullmatch(spelling.strip().lower())
    return timedelta(hours=int(span[1]) * _HOURS[span[2]]) if span else None


def _parse(spelling: str, order: DateOrder | None) -> datetime:
    text = spelling.lower()
    if epoch := _EPOCH.fullmatch(text):
        return datetime.fromtimestamp(float(epoch[1] or int(epoch[2]) / 1000), UTC)
    with suppress(ValueError):
        return datetime.fromisoformat(text.upper())
    if _MAIL.fullmatch(text):
        return parsedate_to_datetime(text)
    text = re.sub(r" (?:de|uhr)\b", "", text)
    if ":" in text:
        text = _ZONE.sub(_offset, text)
    time = _TIME.search(text)
    date = _WEEKDAY.sub("", text[: time.start()] if time else text)
    year, month, day = _day(date, spelling, order)
    return datetime.fromisoformat(f"{year:04}-{month:02}-{day:02}T{_clock(time)}")


def _offset(zone: re.Match[str]) -> str:
    return f" {_ZONES[zone[1]] + int(zone[2] or 0):+03}:{zone[3] or '00'}"


def _day(text: str, spelling: str, order: DateOrder | None) -> tuple[int, int, int]:
    parts = re.split(r"[ ,./-]+", re.sub(r"(?<=[0-9])(?:st|nd|rd|th)\b", "", text).strip(" ."))
    first, second, third = parts
    if len(first) == 4 and first.isdecimal():
        return int(first), _month(second), int(third)
    if len(third) != 4:
        raise ValueError("the year needs four digits")
    if first.isalpha():
        return int(third), _month(first), int(second)
    if order == "mdy" and not second.isalpha():
        return int(third), int(first), int(second)
    if order == "dmy" or second.isalpha() or int(first) > 12 or int(first) == int(second):
        return int(third), _month(second), int(first)
    if int(second) > 12:
        return int(third), int(first), int(second)
    raise InputError(
        f'"{spelling}" could have the day or the month first; write it as '
        f"{third}-{second:0>2}-{first:0>2} or {third}-{first:0>2}-{second:0>2}, "
        "or say which with --dates dmy or --dates mdy."
    )


def _month(text: str) -> int:
    meant = [number for number, names in enumerate(_MONTHS, start=1) if f" {text}" in f" {names}"]
    return meant[0] if len(text) >= 3 and len(meant) == 1 else int(text)


def _clock(time: re.Match[str] | None) -> str:
    if time is None:
        return "00:00"
    hour, rest, half, zone = int(time[1]), time[2], time[3], time[4]
    if half:
        if hour > 12:
            raise ValueError("no such hour")
        hour = hour % 12 + (12 if half == "pm" else 0)
    return f"{hour:02}{rest}{zone or ''}"
