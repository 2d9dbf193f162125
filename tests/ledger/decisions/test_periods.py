import random
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from slipmark.errors import InputError
from slipmark.ledger.decisions.periods import parse_period, recent_months

# A Wednesday.
NOW = datetime(2026, 2, 11, 23, 30, tzinfo=ZoneInfo("America/Los_Angeles"))

PERIODS = {
    "Today": "on 11 Feb 2026",
    "yesterday": "on 10 Feb 2026",
    "on Monday": "on 9 Feb 2026",
    "last Wednesday": "on 4 Feb 2026",
    "this week": "from 9 Feb 2026 to 15 Feb 2026",
    "last-week": "from 2 Feb 2026 to 8 Feb 2026",
    "in the last week": "from 5 Feb 2026 to 11 Feb 2026",
    "past two weeks": "from 29 Jan 2026 to 11 Feb 2026",
    "last 30 days": "from 13 Jan 2026 to 11 Feb 2026",
    "30d": "from 13 Jan 2026 to 11 Feb 2026",
    "lately": "from 13 Jan 2026 to 11 Feb 2026",
    "3 days ago": "on 8 Feb 2026",
    "this month": "from 1 Feb 2026 to 28 Feb 2026",
    "last month": "from 1 Jan 2026 to 31 Jan 2026",
    "last quarter": "from 1 Oct 2025 to 31 Dec 2025",
    "last year": "from 1 Jan 2025 to 31 Dec 2025",
    "in March": "from 1 Mar 2025 to 31 Mar 2025",
    "last February": "from 1 Feb 2025 to 28 Feb 2025",
    "feb 2024": "from 1 Feb 2024 to 29 Feb 2024",
    "March 3rd, 2024": "on 3 Mar 2024",
    "the 3rd of January": "on 3 Jan 2026",
    "Q3": "from 1 Jul 2025 to 30 Sep 2025",
    "2024-Q1": "from 1 Jan 2024 to 31 Mar 2024",
    "2025": "from 1 Jan 2025 to 31 Dec 2025",
    "2025-06": "from 1 Jun 2025 to 30 Jun 2025",
    "2025/06/07": "on 7 Jun 2025",
    "2025-06-07..2025-06-09": "from 7 Jun 2025 to 9 Jun 2025",
    "between November and January 2024": "from 1 Nov 2023 to 31 Jan 2024",
    "since January": "since 1 Jan 2026",
    "after 2024": "since 1 Jan 2025",
    "before June": "before 1 Jun 2025",
}


def test_periods_as_people_write_them():
    assert {each: str(parse_period(each, NOW)) for each in PERIODS} == PERIODS


def test_days_begin_in_the_askers_time_zone():
    assert parse_period("today", NOW).start.isoformat() == "2026-02-11T00:00:00-08:00"
    months = recent_months(NOW, 3)
    assert [f"{each.start:%b} {each.end:%b}" for each in months] == [
        "Dec Jan",
        "Jan Feb",
        "Feb Mar",
    ]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("soon", "not a period"),
        ("03/04/2026", "not a period"),
        ("2026-02-30", "not a valid date"),
        ("2026..2024", "ends before it starts"),
        ("500 years", "too far away"),
        ("x" * 300, "shorten it"),
    ],
)
def test_what_is_no_period_is_refused(text, error):
    with pytest.raises(InputError, match=error):
        parse_period(text, NOW)


def test_any_mix_of_these_words_is_a_period_or_is_refused():
    rng, words = random.Random(1), [*" ".join(PERIODS).split(), "0", "9999", "few", "fortnight"]
    read = 0
    for _ in range(5_000):
        try:
            period = parse_period(" ".join(rng.choices(words, k=rng.randint(1, 4))), NOW)
        except InputError:
            continue
        read += 1
        assert period.start or period.end
    assert read > 500
