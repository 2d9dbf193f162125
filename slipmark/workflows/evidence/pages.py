"""What the PDF's pages say, as plain data for the template."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any

import regex

from slipmark.ledger.decisions.queries import ERASED, ref
from slipmark.workflows.evidence.model import Exemption, MergedChange, Pack, RuleChange, Ruling
from slipmark.workflows.evidence.wording import Wording

LINES_IN_A_CELL = 8
BRIEF_REASON = 120  # beside a merge; the table of exceptions has it whole

Line = tuple[str, str]  # a style of the template's, and text
Row = list[list[Line]]

_ISOLATES = regex.compile(r"[\u2066-\u2069]")
_RIGHT_TO_LEFT = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")
_REVIEWED = {
    "slack": "A person’s approval in Slack",
    "signed": "A verdict with a trusted signature",
    "claimed": "Only unsigned verdicts, whose reviewer is a claim",
    "none": "No passing verdict",
    "erased": "Verdicts since erased",
}


def front(pack: Pack) -> dict[str, Any]:
    scope, found, summary = pack.scope, pack.findings, pack.findings.summary
    period, (origin, size, root, *_) = scope.period, pack.checkpoint.split("\n")
    changed = sum(not each.at_start for each in found.rule_changes)
    despite = sum(any(d.status == "stands" for d in each.denials) for each in found.changes)
    return {
        "period": f"{_day(period.first)} to {_day(period.last)}",
        "zone": period.zone,
        "repos": ", ".join(scope.repos) or "All that the ledger knows",
        "made": Wording(scope).time(scope.made_at),
        "counts": summary.changes.model_dump(),
        "cautions": found.cautions,
        "trend": [[str(day), each.model_dump()] for day, each in summary.trend.items()],
        "by_repo": [[repo, each.model_dump()] for repo, each in summary.repos.items()],
        "reviewed": [
            [_REVIEWED[proof], count]
            for proof, count in summary.reviewed.items()
            if count or proof != "erased"
        ],
        "activity": [
            ["Runs of the gate", scope.runs],
            ["Of these, refused", scope.runs_refused],
            ["Overrides given or used", len(found.exceptions)],
            # The first revision had no denials, so its zero would mislead.
            *([["Merged despite a denial", despite]] if pack.revision > 1 else []),
            ["Changes of rules or approvers", changed],
        ],
        "receipts": len(pack.receipts),
        "key": pack.key,
        "checkpoint": {"origin": origin, "size": int(size), "root": root},
    }


def sections(pack: Pack) -> dict[str, list[Row]]:
    """The rows of each table, in the order in which they are printed."""
    found, rows = pack.findings, _Rows(pack)
    return {
        "unchecked": [rows.change(c) for c in found.changes if c.state in ("unchecked", "refused")],
        "merges": [rows.change(each) for each in found.changes if each.number],
        "decisions": [rows.decision(each) for each in found.decisions],
        "exceptions": [rows.exception(each) for each in found.exceptions],
        "rules": [row for each in found.rule_changes for row in rows.rules(each)],
    }


class _Rows:
    def __init__(self, pack: Pack) -> None:
        self._words = Wording(pack.scope, _quote)
        self._exceptions = {each.id: each for each in pack.findings.exceptions}
        self._changes = {each.entry: each for each in pack.findings.changes}

    def change(self, change: MergedChange) -> Row:
        words, verb = self._words, "merged" if change.number else "pushed"
        people = {"written": change.author, verb: change.by}
        credits = [f"{act} by {_quote(who)}" for act, who in people.items() if who]
        what = [
            ("strong", change.subject + ("" if change.number else " · direct push")),
            *([("plain", _quote(change.title))] if change.title else []),
            *([("quiet", " · ".join(credits))] if credits else []),
        ]
        unreviewed = "No verdict on the changed files" if change.run else "No run before it landed"
        basis = _some("plain", words.verdicts(change)) or [("quiet", unreviewed)]
        basis += _some("refused", words.failures(change.failures))
        basis += _some("refused", words.denials(change.denials))
        if cited := words.decisions(change):
            basis.append(("plain", f"Decisions: {', '.join(cited[:40])}{'…' * bool(cited[40:])}"))
        for each in map(self._exceptions.__getitem__, change.overrides):
            by, why = _quote(str(each.by)), _quote(_brief(each.reason or ERASED))
            basis.append(("overridden", f"Exception E-{each.id}, by {by}: {why}"))
        if change.report_disagreed:
            basis.append(("overridden", "The uploaded report disagreed with the server"))
        state = [(f"state {change.state}", change.state.capitalize())]
        state.append(("quiet", change.commit[:12]))
        return [_when(words.time(change.at), change.entry), what, state, basis]

    def decision(self, decision: Ruling) -> Row:
        time, lines = self._words.time, [("quiet", "Not ratified")]
        if decision.ratified_at:
            people = ", ".join(_quote(str(each)) for each in decision.ratified_by)
            how = "Imported, not ratified here" if decision.imported else people
            lines = [("plain", how), ("quiet", time(decision.ratified_at))]
        if decision.ended_at:
            lines.append(("overridden", f"Since {decision.ended}, {time(decision.ended_at)}"))
        name = [("strong", ref(decision.id)), ("quiet", f"entry {decision.entry}")]
        return [name, [("plain", _quote(decision.statement or ERASED))], lines]

    def exception(self, exception: Exemption) -> Row:
        words = self._words
        who = [
            ("strong", f"E-{exception.id} · {exception.repo}#{exception.number}"),
            ("plain", _quote(str(exception.by))),
            ("quiet", f"Slack member {exception.by.id}"),
        ]
        why = [("plain", _quote(exception.reason or ERASED))]
        why += _some("refused", words.failures(exception.failures))
        why += _some("refused", words.denials(exception.denials))
        outcome = [("overridden" if exception.merged_at else "plain", words.outcome(exception))]
        return [_when(words.time(exception.at), exception.entry), who, why, outcome]

    def rules(self, change: RuleChange) -> Iterator[Row]:
        when = _when(
            "At the start" if change.at_start else self._words.time(change.at), change.entry
        )
        if change.commit:
            brought = self._changes.get(change.landing or 0)
            when.append(("quiet", change.commit[:12]))
            if brought:
                when.append(("quiet", f"#{brought.number}" if brought.number else "direct push"))
        for position, each in enumerate(change.differences):
            before = [] if change.at_start else [("quiet", _list(each.before))]
            setting = [("plain", _list(each.setting))]
            yield [[] if position else when, setting, before, [("plain", _list(each.after))]]


def _quote(text: str) -> str:
    text = " ".join(_ISOLATES.sub("", text).split())
    return f"\u2068{text}\u2069" if _RIGHT_TO_LEFT.search(text) else text


def _brief(reason: str) -> str:
    return reason if len(reason) <= BRIEF_REASON else f"{reason[:BRIEF_REASON]}…"


def _list(text: str | None) -> str:
    return ", ".join(map(_quote, (text or "not set").split(", ")))


def _when(time: str, entry: int) -> list[Line]:
    return [("plain", time), ("quiet", f"entry {entry}")]


def _some(style: str, texts: Sequence[str]) -> list[Line]:
    lines = [(style, each) for each in texts[:LINES_IN_A_CELL]]
    if more := len(texts) - len(lines):
        lines.append(("quiet", f"and {more:,} more, in the attached JSON"))
    return lines


def _day(day: date) -> str:
    return f"{day.day} {day:%B %Y}"
