"""The pack as one table: a row for each change, exception and changed setting."""

from collections.abc import Iterator

from slipmark.ledger.decisions.queries import ERASED
from slipmark.workflows.evidence.model import Pack
from slipmark.workflows.evidence.wording import Wording
from slipmark.workflows.exporting.tables import spreadsheet

COLUMNS = (
    "time", "time_zone", "kind", "repo", "pull_request", "commit", "title", "author", "by", "state",
    "verdicts", "decisions", "failures", "overrides", "reason", "ledger_entry", "denials",
)  # fmt: skip
LONGEST_CELL = 32_000  # Excel's is 32,767


def as_csv(pack: Pack) -> str:
    zone = {"time_zone": pack.scope.period.zone}
    rows = ([_cell((zone | row).get(name)) for name in COLUMNS] for row in _rows(pack))
    return spreadsheet(COLUMNS, rows)


def _cell(value: object) -> str:
    text = "\n".join(value) if isinstance(value, list) else str(value or "")
    return text if len(text) <= LONGEST_CELL else f"{text[:LONGEST_CELL]}… (the JSON has the rest)"


def _rows(pack: Pack) -> Iterator[dict[str, object]]:
    found, words = pack.findings, Wording(pack.scope)
    exceptions = {each.id: each for each in found.exceptions}
    for change in found.changes:
        used = [exceptions[each] for each in change.overrides]
        yield change.model_dump(include={"repo", "commit", "title", "author", "by", "state"}) | {
            "time": words.time(change.at),
            "kind": "merge" if change.number else "direct push",
            "pull_request": change.number,
            "verdicts": words.verdicts(change),
            "decisions": words.decisions(change),
            "failures": words.failures(change.failures),
            "overrides": [f"E-{each.id} by {each.by}" for each in used],
            "reason": [each.reason or ERASED for each in used],
            "ledger_entry": change.entry,
            "denials": words.denials(change.denials),
        }
    for exception in found.exceptions:
        yield {
            "time": words.time(exception.at),
            "kind": "exception",
            "repo": exception.repo,
            "pull_request": exception.number,
            "by": exception.by,
            "state": words.outcome(exception),
            "failures": words.failures(exception.failures),
            "overrides": f"E-{exception.id}",
            "reason": exception.reason or ERASED,
            "ledger_entry": exception.entry,
            "denials": words.denials(exception.denials),
        }
    for rules in found.rule_changes:
        for each in rules.differences:
            was = "" if rules.at_start else f" (was {each.before or 'not set'})"
            yield {
                "time": words.time(rules.at),
                "kind": "rule at start" if rules.at_start else "rule change",
                "commit": rules.commit,
                "title": each.setting,
                "state": f"{each.after or 'not set'}{was}",
                "ledger_entry": rules.entry,
            }
