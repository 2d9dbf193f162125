from contextlib import suppress
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slipmark.errors import InputError
from slipmark.workflows.importing.dates import parse_date


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-14T15:30:00Z",
        "2026-03-14 17:30+02:00",
        "2026-03-14 15:30:00 UTC",
        "2026-03-14 17:30:00 +0200",
        "2026/3/14 15:30",
        "14.03.2026 15:30",
        "3/14/2026 3:30 PM",
        "March 14th, 2026 at 3:30pm",
        "14-Mar-2026 15:30",
        "Sat, 14 Mar 2026 15:30:00 GMT",
        "Sat, 14 Mar 2026 10:30:00 EST",
        "1773502200",
        "1773502200.000000",
        "1773502200000",
    ],
)
def test_each_spelling_gives_the_same_moment(text):
    assert parse_date(text) == datetime(2026, 3, 14, 15, 30, tzinfo=UTC)


def test_a_date_that_could_be_two_days_is_refused_with_both():
    with pytest.raises(InputError, match="2026-02-01 or 2026-01-02"):
        parse_date("1/2/2026")


@pytest.mark.parametrize(
    "text", ["soon", "2026", "46095", "14/03/26", "2026-02-30", "0001-01-01", "2026-03-14 9:00 IST"]
)
def test_what_is_not_one_date_is_refused(text):
    with pytest.raises(InputError, match="2026-03-14"):
        parse_date(text)


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.datetimes(datetime(1970, 1, 1), datetime(2100, 1, 1), timezones=st.just(UTC)),  # noqa: DTZ001
    st.sampled_from(["%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d %B %Y %H:%M", "%b %d, %Y %H:%M"]),
)
def test_a_date_is_read_rightly_or_refused_as_ambiguous(moment, spelling):
    if "/" in spelling and moment.day <= 12 and moment.day != moment.month:
        with pytest.raises(InputError, match="day or the month"):
            parse_date(moment.strftime(spelling))
    else:
        assert parse_date(moment.strftime(spelling)) == moment.replace(second=0, microsecond=0)


@settings(derandomize=True, database=None, deadline=None)
@given(st.text("0123456789-/.: TZ+apmr²", max_size=26))
def test_no_text_crashes_it(text):
    with suppress(InputError):
        assert parse_date(text).tzinfo is UTC
