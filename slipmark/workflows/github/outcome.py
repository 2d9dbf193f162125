"""What the check on a commit says. A repository's words appear only as code, never as Markdown."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from slipmark.engines.gate.policy.report import WAYS_FORWARD
from slipmark.ledger.limits import storable
from slipmark.ledger.pulls.model import Failure, Override, Pull, Run, State
from slipmark.ledger.pulls.pull_queries import state_of
from slipmark.util.text import counted, utc_minute

OVERRIDDEN = "Overridden"
SUMMARY_BYTES = 60_000  # GitHub takes 65,535
FAILURES_SHOWN = 50
MOST_ANNOTATIONS = 50  # in one request to GitHub

_WORST_FIRST = ("refused", "overridden", "passed")
_FIX = "Review the files again and push, or ask for an override in the pull request's Slack thread."
_FIX_QUEUED = (
    "The merge queue's commit has failures that no approval or override covers on these bytes. "
    "Merge the base branch into the pull request, fix what then fails, and queue it again."
)


@dataclass(frozen=True)
class CheckConclusion:
    """`title` is plain text of our own, short enough for a commit status.

    The summary names every line that is annotated, so `annotations` need not be compared.
    """

    state: str  # success, failure or pending
    title: str
    summary: str
    url: str | None = None
    annotations: Sequence[Mapping[str, object]] = field(default=(), compare=False)


WITHDRAWN = CheckConclusion(
    "failure",
    "The override no longer applies to this commit",
    "It applied while this commit was the head of its pull request.",
)


def outcome_of(
    pulls: Mapping[int, Pull | None], server_url: str, *, public: bool
) -> CheckConclusion:
    """The worst of the open pull requests that share a head, as GitHub shows all one check.

    None stands for one that has no run there yet. On a `public` repository, a private
    run's link and an override's author and reason are left out.
    """
    checked = [pull for pull in pulls.values() if pull]
    worst = min(checked, key=lambda pull: _WORST_FIRST.index(pull.state), default=None)
    sharing = []
    if len(pulls) > 1:
        numbers = ", ".join(f"#{number}" for number in sorted(pulls)[:FAILURES_SHOWN])
        sharing = [f"This commit is the head of {numbers}. It is green only if each of them is."]
    if worst is None or (worst.state != "refused" and len(checked) < len(pulls)):
        waiting = min(number for number, pull in pulls.items() if pull is None)
        title = f"Waiting for #{waiting} to be checked"
        return CheckConclusion("pending", title, "".join(sharing) or f"{title}.")
    discreet = public and worst.run.secret is not None
    return CheckConclusion(
        "failure" if worst.state == "refused" else "success",
        _title(worst.run, worst.state) + (f" in #{worst.number}" if sharing else ""),
        _bounded([*sharing, *_paragraphs(worst.run, worst.overrides, _FIX, discreet=discreet)]),
        None if discreet else server_url + worst.run.page,
        _annotations(worst.run, worst.overrides),
    )


def queued_outcome(
    run: Run, overrides: list[Override], server_url: str, *, public: bool
) -> CheckConclusion:
    """Return the check of a merge queue's commit, for which these overrides counted."""
    state, discreet = state_of(run, overrides), public and run.secret is not None
    return CheckConclusion(
        "failure" if state == "refused" else "success",
        _title(run, state),
        _bounded(list(_paragraphs(run, overrides, _FIX_QUEUED, discreet=discreet))),
        None if discreet else server_url + run.page,
        _annotations(run, overrides),
    )


def code(words: str) -> str:
    words = storable(words)
    fence = "`" * (max(map(len, re.findall("`+", words)), default=0) + 1)
    return f"{fence} {words} {fence}"


def _title(run: Run, state: State) -> str:
    failures = counted(len(run.failures), "failure")
    titles = {"refused": f"Refused: {failures}", "overridden": f"{OVERRIDDEN}: {failures}"}
    warnings = f", with {counted(len(run.warnings), 'conflict warning')}" if run.warnings else ""
    return titles.get(state, "Passed") + warnings


def _annotations(run: Run, overrides: Sequence[Override]) -> list[Mapping[str, object]]:
    """Return a note on each conflicting line, with those that refuse first."""
    uncovered = set(run.uncovered_by(overrides))
    conflicts = [each for each in run.failures if each.line]
    rows = [
        *(("failure", "Conflict", each) for each in conflicts if each in uncovered),
        *(("notice", "Overridden conflict", each) for each in conflicts if each not in uncovered),
    ]
    warnings = [("warning", "Conflict warning", each) for each in run.warnings]
    return [
        {
            "path": each.path,
            "start_line": each.line,
            "end_line": each.line,
            "annotation_level": level,
            "title": title,
            "message": f"This adds something that D-{each.decision} rules out.",
        }
        for level, title, each in (rows + warnings)[:MOST_ANNOTATIONS]
    ]


def _paragraphs(
    run: Run, overrides: Sequence[Override], fix: str, *, discreet: bool
) -> Iterator[str]:
    failures = run.failures
    if not failures:
        yield "The commit meets the base branch's policy and the server's rules."
    for override in overrides:
        yield _override(override, discreet=discreet)
    uncovered = set(run.uncovered_by(overrides))
    # A conflict's own remedy says what to do, and a review would not help.
    if any(each.status not in WAYS_FORWARD for each in uncovered):
        yield fix
    for failure in sorted(failures, key=lambda each: each not in uncovered)[:FAILURES_SHOWN]:
        yield _failure(failure, overridden=failure not in uncovered)
    if len(failures) > FAILURES_SHOWN:
        yield f"And {len(failures) - FAILURES_SHOWN:,} more, which `slipmark verify` lists."
    for warning in run.warnings:
        yield f"- **Conflict warning** {code(warning.place)}: D-{warning.decision} rules this out."


def _override(override: Override, *, discreet: bool) -> str:
    words = f"**{OVERRIDDEN}** in Slack"
    if not discreet:
        words += f" by {code(override.name or override.by)}"
    if override.expires_at:
        words += f" until {utc_minute(override.expires_at)}"
    return words + ("." if discreet or not override.reason else f": {code(override.reason)}")


def _failure(failure: Failure, *, overridden: bool) -> str:
    heading = f"- **{failure.heading}**"
    heading += f" {code(failure.place)}" if failure.place else ""
    details = {
        "Rule": failure.rule,
        "Needs": failure.role,
        "Cause": failure.message,
        "Inherited from": "the base branch" if failure.inherited else None,
        "Remedy": failure.remedy,
    }
    lines = [f"  - {label}: {code(words)}" for label, words in details.items() if words]
    return "\n".join([heading + (" (overridden)" if overridden else ""), *lines])


def _bounded(paragraphs: list[str]) -> str:
    """Cut between paragraphs, as a cut inside one would open its code to Markdown."""
    size = 0
    for position, paragraph in enumerate(paragraphs):
        size += len(paragraph.encode()) + 2
        if size > SUMMARY_BYTES:
            return "\n\n".join([*paragraphs[:position], "`slipmark verify` lists the rest."])
    return "\n\n".join(paragraphs)
