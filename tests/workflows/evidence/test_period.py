from datetime import UTC, date, datetime

import pytest

from slipmark.errors import InputError
from slipmark.workflows.evidence.period import Period

NOW = datetime(2026, 6, 30, 23, tzinfo=UTC)


@pytest.mark.parametrize(
    ("first", "last"),
    [
        ("2026-01-01", "2026-03-31"),
        (" 2026/1/1 ", "2026/3/31"),
        ("01.01.2026", "31.03.2026"),
        ("1/1/2026", "3/31/2026"),
        ("1 Jan 2026", "March 31, 2026"),
        ("20260101", "20260331"),
        ("2026-01", "2026-03"),
        ("JANUARY 2026", "mar 2026"),
        ("01/2026", "03/2026"),
        ("2026-Q1", "q1 2026"),
        ("2026", "2026Q1"),
    ],
)
def test_a_quarter_however_it_is_spelt(first, last):
    period = Period.parse(first, last, "utc", NOW)
    assert (period.first, period.last) == (date(2026, 1, 1), date(2026, 3, 31))


@pytest.mark.parametrize(
    ("first", "last", "told"),
    [
        ("03/04/2026", "05/06/2026", "--dates"),
        ("2026-02-30", "today", "2026-02-30"),
        ("2026-13", "today", "2026-13"),
        ("soon", "today", "soon"),
        ("2026-03-02", "2026-03-01", "swap"),
        ("2062", "2063", "future"),
        ("2006", "today", "10 years"),
        ("2026-01-01T10:00", "today", "whole days"),
    ],
)
def test_a_doubtful_date_is_refused(first, last, told):
    with pytest.raises(InputError, match=told):
        Period.parse(first, last, "UTC", NOW)


def test_days_begin_where_the_zone_says():
    period = Period.parse("today", "today", "asia/tokyo", NOW)
    assert period.first == date(2026, 7, 1)
    assert period.start == datetime(2026, 6, 30, 15, tzinfo=UTC)
    with pytest.raises(InputError, match="not a time zone"):
        Period.parse("today", "today", "../etc/passwd", NOW)
