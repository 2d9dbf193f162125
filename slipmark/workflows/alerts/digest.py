"""The weekly digest: when one is due, and what it says."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta, tzinfo
from sqlite3 import Connection
from typing import Literal, get_args
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, Field, field_validator

from slipmark.engines.gate.policy.report import STALE
from slipmark.ledger import statistics
from slipmark.ledger.access import Viewer
from slipmark.ledger.decisions import queries, resolutions
from slipmark.ledger.decisions.queries import ERASED, Decision
from slipmark.ledger.log import bookmarks
from slipmark.ledger.pulls import pull_queries
from slipmark.ledger.pulls.model import Override, Pull
from slipmark.ledger.slack import channels
from slipmark.workflows.alerts.notices import Line, Notice, Section, line

Day = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]

WEEK = timedelta(days=7)
LISTED = 50

_SHORTEST = timedelta(days=6)  # a week can lose an hour to summer time
_BOOKMARK_KEY = "digest:until"
_STALE = (*STALE, "decision_superseded")


class Schedule(BaseModel):
    """`[digest]` in slipmark.toml."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    channel: str | None = Field(default=None, min_length=1, max_length=200)
    day: Day = "monday"
    hour: int = Field(default=9, ge=0, le=23)
    timezone: str = "UTC"

    @field_validator("day", mode="before")
    @classmethod
    def _in_any_case(cls, value: object) -> object:
        return value.strip().lower() if isinstance(value, str) else value

    @field_validator("timezone")
    @classmethod
    def _is_known(cls, value: str) -> str:
        try:
            _zone(value)
        except (KeyError, ValueError, OSError):
            raise ValueError("this machine knows no such zone; name one like Asia/Tokyo") from None
        return value

    @property
    def zone(self) -> tzinfo:
        return _zone(self.timezone)

    def last_due(self, now: datetime) -> datetime:
        today = now.astimezone(self.zone).date()
        day = today - timedelta(days=(today.weekday() - get_args(Day).index(self.day)) % 7)
        due = datetime.combine(day, time(self.hour), self.zone)
        return due if due.timestamp() <= now.timestamp() else due - WEEK


@dataclass(frozen=True)
class Digest:
    """`blocked`, `waiting` and `unanswered` are as they stand now; the rest is the period's."""

    start: datetime
    end: datetime
    runs: int
    failed_runs: int
    refused_pulls: int
    stale_verdicts: int
    new_drifts: int
    blocked: list[Pull]
    overrides: list[Override]
    made: list[Decision]
    reversed: list[Decision]
    waiting: list[Decision]
    unanswered: list[tuple[Decision, list[int]]]  # each with those that it may have reversed


def claim_period(
    db: Connection, schedule: Schedule, now: datetime
) -> tuple[datetime, datetime] | None:
    """Each period starts where the last one ended, so an outage or a new day loses nothing."""
    due, known = schedule.last_due(now), bookmarks.get(db, _BOOKMARK_KEY)
    start = datetime.fromisoformat(known) if known else None
    if start and due - start < _SHORTEST:
        return None
    bookmarks.put(db, _BOOKMARK_KEY, due.isoformat())
    return (start, due) if start else None


def gather(
    db: Connection,
    viewer: Viewer,
    start: datetime,
    end: datetime,
    now: datetime,
    covers: Callable[[str], bool] = lambda repo: True,
) -> Digest:
    """`viewer` decides which pull requests are in it. A private channel's decisions never are."""
    counts = _count_runs(statistics.run_outcomes(db, viewer, start, end), covers)
    overrides = statistics.overrides_granted(db, viewer, start, end)
    drifts = statistics.repos_of_new_drifts(db, start, end)
    failing = pull_queries.visible(db, viewer, now, failing=True)
    reader = viewer.without_private()
    if not viewer.public:
        reader = Viewer(viewer.channels & channels.public_channels(db), public=False)
    return Digest(
        start=start,
        end=end,
        runs=counts["runs"],
        failed_runs=counts["failed"],
        refused_pulls=counts["pulls"],
        stale_verdicts=counts["stale"],
        new_drifts=sum(viewer.public and covers(repo or "") for repo in drifts),
        blocked=[each for each in failing if each.state == "refused" and covers(each.repo)],
        overrides=[each for each in overrides if covers(each.repo)],
        made=queries.several(db, reader, statistics.decisions_ratified(db, start, end)),
        reversed=queries.several(db, reader, statistics.decisions_ended(db, start, end)),
        waiting=queries.several(db, reader, list(queries.waiting(db, reader, now))),
        unanswered=[
            (queries.get(db, reader, later), earlier)
            for later, earlier in resolutions.open_questions(db, reader)
        ],
    )


def notice(week: Digest, server_url: str) -> Notice:
    def listed(heading: str, lines: list[Line]) -> Section:
        return Section(f"{heading}: {len(lines):,}", lines[:LISTED], max(0, len(lines) - LISTED))

    def waited(decision: Decision) -> str:
        return f"{decision.status} since {_day(decision.proposed_at.astimezone(week.end.tzinfo))}"

    figures = [
        line("Runs", f"{week.runs:,}, of which {week.failed_runs:,} failed"),
        line("Pull requests refused", f"{week.refused_pulls:,}"),
        line("Stale verdicts caught", f"{week.stale_verdicts:,}"),
        *([line("New drifts", f"{week.new_drifts:,}")] if week.new_drifts else []),
    ]
    overrides = [_override(each) for each in week.overrides]
    sections = [
        Section(None, figures),
        Section(f"Overrides: {len(overrides):,}", overrides, whole=True),
        listed("Still blocked", [_blocked(each, server_url) for each in week.blocked]),
        listed("Decisions made", [_decision(each) for each in week.made]),
        listed(
            "Decisions reversed", [_decision(each, _how_it_ended(each)) for each in week.reversed]
        ),
        listed("Proposals left waiting", [_decision(each, waited(each)) for each in week.waiting]),
    ]
    if questions := [_question(*each) for each in week.unanswered]:
        sections.append(listed("Possible reversals to answer in App Home", questions))
    title = f"Weekly digest, {_day(week.start)} to {_day(week.end)} {week.end.year}"
    return Notice("digest", title, "neutral", week.end, "digest", sections)


def _count_runs(
    runs: Iterable[statistics.RunOutcome], covers: Callable[[str], bool]
) -> Counter[str]:
    """A stale verdict counts once, however many files it covers and runs it fails."""
    counts: Counter[str] = Counter()
    refused, stale = set(), set()
    for repo, number, at_head, failures in runs:
        if not covers(repo):
            continue
        counts.update(runs=1, failed=bool(failures))
        if failures and at_head:
            refused.add((repo, number))
        for each in failures:
            if each["status"] in _STALE:
                stale.add((repo, each.get("record") or each.get("path")))
    counts.update(pulls=len(refused), stale=len(stale))
    return counts


def _override(override: Override) -> Line:
    ended = f" (since {override.ended})" if override.ended else ""
    text = f"{override.name or override.by}{ended}: {override.reason or ERASED}"
    return line(str(override.pull), text, 2_200)


def _blocked(pull: Pull, server_url: str) -> Line:
    causes = dict.fromkeys(each.rule or each.status.replace("_", " ") for each in pull.run.failures)
    why = ", ".join(causes)
    text = f"{pull.run.title[:150]} ({why})" if pull.run.title else why
    return line(str(pull.ref), text, url=server_url + pull.run.page)


def _decision(decision: Decision, remark: str | None = None) -> Line:
    text = line("", decision.statement, 250).text + (f" ({remark})" if remark else "")
    link = decision.permalink if (decision.permalink or "").startswith("http") else None
    return Line(decision.ref, text, link)


def _question(later: Decision, earlier: list[int]) -> Line:
    return _decision(later, f"does it replace {' or '.join(map(queries.ref, earlier))}?")


def _how_it_ended(decision: Decision) -> str:
    successor = decision.superseded_by
    return f"replaced by {queries.ref(successor)}" if successor else decision.status


def _day(moment: datetime) -> str:
    return f"{moment.day} {moment:%b}"


def _zone(name: str) -> tzinfo:
    # UTC must work on a machine that has no table of zones.
    return UTC if name.upper() == "UTC" else ZoneInfo(name)
