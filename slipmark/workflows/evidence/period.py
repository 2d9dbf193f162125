"""The days that a pack covers: whole days, both ends included, in one time zone."""

import re
from calendar import monthrange
from datetime import date, datetime, time, timedelta
from typing import Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import BaseModel, field_validator, model_validator

from slipmark.errors import InputError
from slipmark.workflows.importing.dates import DateOrder, order_of, parse_cell, parse_date

MOST_YEARS = 10

_QUARTER = re.compile(r"([0-9]{4})[ -]?q([1-4])|q([1-4])[ -]?([0-9]{4})")
_MONTH = re.compile(r"([0-9]{4})[./-]([0-9]{1,2})|([a-z]+|[0-9]{1,2})[ ,./-]+([0-9]{4})")
_DAYS_AGO = {"today": 0, "yesterday": 1}


class Period(BaseModel):
    first: date
    last: date
    zone: str

    @field_validator("zone")
    @classmethod
    def _is_known(cls, zone: str) -> str:
        return _zone(zone)

    @model_validator(mode="after")
    def _is_a_span(self) -> Self:
        if self.last < self.first:
            raise InputError(f"--to ({self.last}) is before --from ({self.first}); swap them.")
        if (self.last - self.first).days > MOST_YEARS * 366:
            raise InputError(f"A pack covers {MOST_YEARS} years at most; check the dates.")
        return self

    @classmethod
    def parse(
        cls, first: str, last: str, zone: str, now: datetime, order: DateOrder | None = None
    ) -> Self:
        zone, order = _zone(zone), order or order_of([first, last])
        today = now.astimezone(ZoneInfo(zone)).date()
        start, end = _days(first, today, order)[0], _days(last, today, order)[1]
        if start > today:
            raise InputError(f"--from ({start}) is in the future; check the year.")
        return cls(first=start, last=end, zone=zone)

    @property
    def start(self) -> datetime:
        return datetime.combine(self.first, time(), ZoneInfo(self.zone))

    @property
    def end(self) -> datetime:
        """The first moment that is not in it."""
        return datetime.combine(self.last + timedelta(days=1), time(), ZoneInfo(self.zone))

    def local(self, moment: datetime) -> datetime:
        return moment.astimezone(ZoneInfo(self.zone))

    def step_of(self, day: date) -> date:
        """The first day of the step of the trend that includes this day."""
        days = (self.last - self.first).days
        if days < 14:
            return day
        if days < 100:
            return max(self.first, day - timedelta(days=day.weekday()))
        return max(self.first, day.replace(day=1, month=day.month if days < 750 else 1))

    def steps(self) -> list[date]:
        days = (self.first + timedelta(days=n) for n in range((self.last - self.first).days + 1))
        return list(dict.fromkeys(map(self.step_of, days)))


def _zone(name: str) -> str:
    wanted = name.strip().lower().replace(" ", "_")
    for known in ["UTC"] if wanted == "utc" else available_timezones():
        if known.lower() == wanted:
            return known
    raise InputError(f'"{name[:60]}" is not a time zone; name one like Europe/Berlin, or UTC.')


def _days(spelling: str, today: date, order: DateOrder | None) -> tuple[date, date]:
    """The first and last day of the day, month, quarter or year that is named."""
    text = spelling.strip().lower()
    if text in _DAYS_AGO:
        day = today - timedelta(days=_DAYS_AGO[text])
    elif re.fullmatch(r"[0-9]{4}", text):
        return _months(f"{text}-1-1", 12)
    elif found := _QUARTER.fullmatch(text):
        return _months(f"{found[1] or found[4]}-{int(found[2] or found[3]) * 3 - 2}-1", 3)
    elif found := _MONTH.fullmatch(text):
        return _months(f"{found[1] or found[4]}-{found[2] or found[3]}-1", 1)
    elif ":" in text:
        raise InputError(f'A pack covers whole days; leave the time out of "{spelling[:60]}".')
    else:
        day = parse_cell(spelling, order).date()
    return day, day


def _months(first_day: str, count: int) -> tuple[date, date]:
    first = parse_date(first_day).date()
    month = first.month + count - 1
    return first, date(first.year, month, monthrange(first.year, month)[1])
