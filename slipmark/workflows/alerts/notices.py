"""What an alert says, in no service's format. It is read from the ledger when it is sent."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from sqlite3 import Connection
from typing import Any, Literal, NamedTuple

from slipmark.ledger.access import PUBLIC
from slipmark.ledger.decisions import queries
from slipmark.ledger.decisions.queries import ERASED
from slipmark.ledger.kinds import AnyEntry
from slipmark.ledger.kinds.general import ActivityEntered
from slipmark.ledger.log.entries import timestamp
from slipmark.ledger.pulls import pull_queries
from slipmark.ledger.pulls.model import Cause, Failure, PullRef, Run
from slipmark.util.text import clipped, some, utc_minute
from slipmark.workflows.alerts.targets import Target
from slipmark.workflows.pulls.status import FAILURES_LISTED

CAUSES_SHOWN = 3
FILES_SHOWN = 5

Tone = Literal["failing", "excused", "fixed", "neutral"]

_WHY_AGAIN = {
    "lapsed": "Its override lapsed: what it covered has changed.",
    "expired": "Its override expired.",
    "revoked": "Its override was revoked.",
    "reopened": "It was reopened.",
}
REFUSALS = ("refused", *_WHY_AGAIN)


class Line(NamedTuple):
    """`label` is our own words, an id or a repository's name. `text` may be anyone's."""

    label: str
    text: str
    url: str | None = None


class Section(NamedTuple):
    """`more` counts lines that were left out. None of a `whole` section's may be."""

    heading: str | None
    lines: list[Line]
    more: int = 0
    whole: bool = False


@dataclass(frozen=True)
class Notice:
    """`title` and headings contain no user text. Notices of one `incident` belong together."""

    event: str
    title: str
    tone: Tone
    at: datetime
    incident: str
    sections: list[Section]
    url: str | None = None
    data: dict[str, Any] = field(default_factory=dict)

    @property
    def lines(self) -> list[Line]:
        return [line for section in self.sections for line in section.lines]

    def mentions(self, target: Target) -> list[str]:
        """Good news calls nobody."""
        loud = self.tone in ("failing", "excused") or self.event == "test"
        return target.mentions if loud else []


def line(label: str, text: str, limit: int = 300, url: str | None = None) -> Line:
    """On one line, so that nobody's text can pose as a line of ours."""
    shown = " ".join("".join(each if each.isprintable() else " " for each in text).split())
    return Line(label, clipped(shown, limit) or "–", url)


def run_as_of(db: Connection, ref: PullRef, entry: AnyEntry) -> tuple[Run, list[Failure]]:
    """A pull request's run as of an entry, and its failures that no override covered then."""
    run = next(each for each in pull_queries.runs_up_to(db, ref, entry.seq) if each.at_head)
    return run, run.uncovered_by(pull_queries.overrides_as_of(db, ref, entry))


def about_pull(
    db: Connection, target: Target, ref: PullRef, what: str, entry: AnyEntry, server_url: str
) -> Notice:
    run, uncovered = run_as_of(db, ref, entry)
    event = "refused" if what in REFUSALS else what
    relevant = {"refused": uncovered, "overridden": run.failures}.get(event, [])
    failures = [_discreet(db, each) for each in relevant if target.watches(each.rule)]
    author = f" by {run.author}" if run.author else ""
    lines = [line("Title", run.title)] if run.title else []
    lines.append(line("Commit", run.commit[:12] + author, 100))
    data: dict[str, Any] = {
        **ref._asdict(),
        "what": what,
        "seq": entry.seq,
        "run": run.id,
        "commit": run.commit,
        "title": run.title,
        "proof_url": server_url + run.page,
        "failure_count": len(failures),
        "failures": [each.model_dump() for each in failures[:FAILURES_LISTED]],
    }
    title = f"{ref} {'passes' if event == 'passed' else f'is {event}'}"
    if what in _WHY_AGAIN:
        lines.append(line("Why", _WHY_AGAIN[what]))
    elif entry.kind == "override.granted":
        override = pull_queries.override(db, entry.facts["override"])
        until = f", until {utc_minute(override.expires_at)}" if override.expires_at else ""
        lines.append(line("By", (override.name or override.by)[:80] + until))
        lines.append(line("Reason", override.reason or ERASED, 600))
        shown = {"by", "name", "reason", "expires_at"}
        data["override"] = override.model_dump(mode="json", include=shown)
    elif entry.kind == "change.landed":
        data["merged"] = entry.facts["state"]
        title = f"{ref} was merged ({entry.facts['state']})"
    tones: dict[str, Tone] = {"refused": "failing", "overridden": "excused", "passed": "fixed"}
    return Notice(
        f"pull_request.{event}",
        title,
        tones.get(event, "neutral"),
        datetime.fromisoformat(entry.at),
        str(ref),
        [Section(None, lines), *_causes(failures, with_fix=event == "refused")],
        data["proof_url"],
        data,
    )


def drift_incident(entry: ActivityEntered) -> str:
    repo, digest = entry.facts.get("repo") or "", entry.facts.get("digest") or ""
    return f"drift:{repo.lower()}:{digest[:16]}"


def about_drift(db: Connection, entry: ActivityEntered) -> Notice:
    facts, failing = entry.facts, bool(entry.facts.get("failing"))
    details = {name: entry.fields.get(name) for name in ("pack", "locks", "cause")}
    if not _are_public(db, facts.get("decisions", [])):
        details["cause"] = None
    details["path"] = next((each["path"] for each in facts.get("subjects", ())), None)
    labels = {"pack": "Pack", "path": "File", "locks": "Failing locks", "cause": "Likely cause"}
    lines = [line(label, text, 600) for name, label in labels.items() if (text := details[name])]
    where = f" in {facts['repo']}" if facts.get("repo") else ""
    return Notice(
        "drift.found" if failing else "drift.mended",
        f"New drift{where}" if failing else f"A drift{where} is fixed",
        "failing" if failing else "fixed",
        datetime.fromisoformat(entry.at),
        drift_incident(entry),
        [Section(None, lines or [line("Entry", str(entry.seq))])],
        data={"repo": facts.get("repo"), "seq": entry.seq, **details},
    )


def about_test(target: Target, now: datetime) -> Notice:
    lines = [line("Target", target.name), line("Sent by", "slipmark alerts test; nothing failed")]
    incident = f"test:{timestamp(now)}"
    return Notice(
        "test", "A test alert from Slipmark", "neutral", now, incident, [Section(None, lines)]
    )


def _causes(failures: Sequence[Failure], *, with_fix: bool) -> list[Section]:
    """A part for each cause: its rule, its files, who must sign, and the command to fix it."""
    causes, sections = Cause.among(failures), []
    for cause in causes[:CAUSES_SHOWN]:
        first = cause.first
        parts = [
            (first.heading, first.message or "See the proof.", 300),
            ("Rule", first.rule, 200),
            ("Files", some(cause.paths, FILES_SHOWN), 300),
            ("Must sign", first.role, 100),
            ("To fix", cause.remedy(500) if with_fix else None, 500),
        ]
        sections.append(Section(None, [line(name, text, n) for name, text, n in parts if text]))
    if len(causes) > CAUSES_SHOWN:
        rest = f"{len(causes) - CAUSES_SHOWN} more, on the proof page"
        sections.append(Section(None, [line("Other causes", rest)]))
    return sections


def _discreet(db: Connection, failure: Failure) -> Failure:
    """A run names only public decisions, but a channel can turn private before we send."""
    if failure.decision is None:
        return failure
    named = queries.refs_in(f"{failure.message} {failure.remedy}")
    if _are_public(db, [failure.decision, *named]):
        return failure
    hidden = {"decision": None, "message": "It concerns a decision that is not public."}
    return failure.model_copy(update=hidden | {"remedy": "slipmark verify"})


def _are_public(db: Connection, ids: Sequence[int]) -> bool:
    return len(queries.several(db, PUBLIC, ids)) == len(ids)
