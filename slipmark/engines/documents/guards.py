"""Whether an agent may make a change: the cap, locks, section limits, budgets and invariants."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from slipmark.engines.documents import invariants
from slipmark.engines.documents.changes import Difference
from slipmark.engines.documents.lines import split_lines
from slipmark.engines.documents.paths import RULES, Place
from slipmark.engines.documents.rules import Budget, Rules, is_literal
from slipmark.engines.documents.structure import Structure, loosely
from slipmark.engines.documents.text import Edit, quoted
from slipmark.engines.documents.versions import Cost, Record
from slipmark.errors import RefusedError

CAP = 40
SMALL_EDIT = 32  # characters; without it, no word of a one-line file could be changed

_WHOLE = ""
_FAULTS_SHOWN = 10
_TELLING_LINE = 20  # shorter lines repeat by chance
_OPENS_BLOCK = re.compile(r"```|~~~|<!--|-->|</?(?:pre|script|style|textarea)\b", re.IGNORECASE)
_MARKDOWN = (".md", ".markdown", ".mdx")


@dataclass(frozen=True)
class DocumentChange:
    before: Structure
    after: Structure
    edits: Sequence[Edit] = ()

    @cached_property
    def difference(self) -> Difference:
        return Difference.of(self.before.text, self.after.text, self.edits)


@dataclass(frozen=True)
class Guard:
    place: Place
    matched: list[tuple[str, Rules]]
    history: list[Record]
    now: datetime

    def admit_patch(self, change: DocumentChange) -> dict[str, Cost]:
        """Returns what the patch costs."""
        self._check_cap(change)
        if self.place.real.suffix.lower() in _MARKDOWN:
            _check_swallowed_headings(change)
        costs = self._costs(change, sum(edit.size for edit in change.edits))
        self._enforce(change, costs)
        return costs

    def admit_revert(
        self, change: DocumentChange, target: Record, ours: bool
    ) -> dict[str, Cost] | None:
        """Undoing agents' recent work is free, and returns None. Going further back, over a
        person's edit or to a version made elsewhere could do anything: it is charged like a patch.
        """
        budgets = [rules.budget for _, rules in self.matched if rules.budget]
        since = max(map(self._window_start, budgets), default=0)
        at = self.history.index(target)
        later = {record.kind for record in self.history[at + 1 :]}
        if ours and at >= since and "outside" not in later:
            self._enforce(change, {})
            return None
        costs = self._costs(change, change.difference.size)
        self._enforce(change, costs)
        return costs

    def problems(self, structure: Structure) -> list[str]:
        """Where the document and its rules already disagree."""
        found = []
        for pattern, rules in self.matched:
            found += [*_absent(structure, pattern, rules)]
            found += invariants.faults(structure, rules, self.place)
        return list(dict.fromkeys(found))

    def budget_left(self, size: int) -> int | None:
        """In characters, for a document that now has `size` of them."""
        left = []
        for budget in (rules.budget for _, rules in self.matched if rules.budget):
            spent = self._spent(budget, _WHOLE, Cost(changed=0, out_of=size))
            left.append(max(0, int(spent.out_of * budget.percent / 100) - spent.changed))
        return min(left, default=None)

    def _check_cap(self, change: DocumentChange) -> None:
        text, edits = change.before.text, change.edits
        caps = [rules.max_percent for _, rules in self.matched if rules.max_percent is not None]
        cap = min(caps, default=CAP)
        allowed = max(len(text.plain) * cap / 100, 0 if caps else SMALL_EDIT)
        removed = sum(edit.removed for edit in edits)
        if removed > allowed:
            raise RefusedError(
                f"The patch touches {_share(removed, len(text.plain))} of the document, and the "
                f"limit is {cap:g}%. Anchor only the words that must change; leave a rewrite to "
                "a person."
            )
        added = {line for edit in edits for line in split_lines(edit.text)}
        again = added.intersection(text.lines if sum(map(len, added)) > allowed else ())
        repeated = sum(len(line) for line in again if len(line) > _TELLING_LINE) - removed
        if repeated > max(allowed, len(text.plain) * CAP / 100):
            raise RefusedError(
                f"The new text repeats {_share(repeated, len(text.plain))} of the document, which "
                "would then be there twice. Send only what is new."
            )

    def _costs(self, change: DocumentChange, changed: int) -> dict[str, Cost]:
        costs = {_WHOLE: Cost(changed=changed, out_of=len(change.before.text.plain))}
        for heading in {each for _, rules in self.matched for each in rules.section_limits}:
            old, new = ("".join(_bodies(s, heading)) for s in (change.before, change.after))
            size = Difference(split_lines(old), split_lines(new)).size
            costs[_key(heading)] = Cost(changed=size, out_of=len(old))
        return costs

    def _enforce(self, change: DocumentChange, costs: dict[str, Cost]) -> None:
        faults = []
        for pattern, rules in self.matched:
            faults += [*_absent(change.before, pattern, rules), *_unlocked(change, rules)]
            faults += self._overspent(rules, costs) if costs else []
            faults += invariants.new_faults(change.before, change.after, rules, self.place)
        if faults:
            listed = [f"- {fault}" for fault in dict.fromkeys(faults)][:_FAULTS_SHOWN]
            opening = (
                f"This would break the rules in {RULES.as_posix()}, which only a person may "
                "change. Keep to them, or tell the user:"
            )
            raise RefusedError("\n".join([opening, *listed]))

    def _overspent(self, rules: Rules, costs: dict[str, Cost]) -> Iterator[str]:
        budgets = [each.budget for _, each in self.matched if each.budget]
        longest = max(budgets, key=lambda budget: budget.hours, default=None)
        for heading, limit in rules.section_limits.items():
            cost = costs[_key(heading)]
            spent = self._spent(longest, _key(heading), cost) if longest else cost
            if cost.changed and spent.changed * 100 > spent.out_of * limit:
                period = f" in {longest.hours:g} hours" if longest else ""
                yield (
                    f"{_share(spent.changed, spent.out_of)} of the section {quoted(heading)} "
                    f"would have changed{period}, and its limit is {limit:g}%"
                )
        if rules.budget:
            spent = self._spent(rules.budget, _WHOLE, costs[_WHOLE])
            if spent.changed * 100 > spent.out_of * rules.budget.percent:
                yield (
                    f"{_share(spent.changed, spent.out_of)} of the document would have changed in "
                    f"{rules.budget.hours:g} hours, and the budget is {rules.budget.percent:g}%; "
                    "a person can renew it with `slipmark doc renew`"
                )

    def _window_start(self, budget: Budget) -> int:
        """The index of the version that the budget is counted from."""
        opens = self.now - timedelta(hours=budget.hours)
        starts = (n for n, r in enumerate(self.history) if r.at <= opens or r.kind == "renewal")
        return max(starts, default=0)

    def _spent(self, budget: Budget, key: str, cost: Cost) -> Cost:
        """With `cost`, and out of the size before the first change, so padding buys nothing."""
        changed, out_of, rewound_to = cost.changed, cost.out_of, None
        for record in reversed(self.history[self._window_start(budget) + 1 :]):
            if rewound_to not in (None, record.id):
                continue
            rewound_to = record.rewinds
            if earlier := record.costs.get(key):
                changed, out_of = changed + earlier.changed, earlier.out_of
        # Whatever a record claims, the text was no larger than it is now plus all that changed.
        return Cost(changed=changed, out_of=min(out_of, cost.out_of + changed - cost.changed))


def _absent(structure: Structure, pattern: str, rules: Rules) -> Iterator[str]:
    """A rule for one file that names a section it lacks is a slip, and protects nothing."""
    for heading in [*rules.locked_sections, *rules.section_limits] if is_literal(pattern) else []:
        if not structure.called(heading):
            yield f"the rules protect the section {quoted(heading)}, which the document lacks"


def _unlocked(change: DocumentChange, rules: Rules) -> Iterator[str]:
    # Judged by the outcome, so a section cannot be renamed, fenced off, cut short or doubled.
    if rules.locked:
        yield "the document is locked"
    for heading in rules.locked_sections:
        if _bodies(change.before, heading) != _bodies(change.after, heading):
            yield f"the section {quoted(heading)} is locked"
    for heading in rules.section_limits:
        if len(change.before.called(heading)) != len(change.after.called(heading)):
            yield f"the section {quoted(heading)} has a limit, so its heading must stay, once"


def _bodies(structure: Structure, heading: str) -> list[str]:
    return [
        structure.text.between(section.line, section.end_line).rstrip() + "\n"
        for section in structure.called(heading)
    ]


def _check_swallowed_headings(change: DocumentChange) -> None:
    """An unclosed fence or comment hides the text after it without touching a byte of it."""
    difference = change.difference
    changed = [difference.old[n] for hunk in difference.hunks for n in hunk.old]
    changed += [difference.new[n] for hunk in difference.hunks for n in hunk.new]
    if not any(map(_OPENS_BLOCK.search, changed)):
        return
    remaining = {section.line for section in change.after.sections}
    for section in change.before.sections:
        own = range(section.line - 1, section.line + section.underlined)
        if any(h.old.start < own.stop and own.start < h.old.stop for h in difference.hunks):
            continue
        shift = sum(len(h.new) - len(h.old) for h in difference.hunks if h.old.stop <= own.start)
        if section.line + shift not in remaining:
            raise RefusedError(
                f"A code fence or comment would swallow the heading {quoted(section.title)} on "
                f"line {section.line}. Close it before then, or use delete_section."
            )


def _key(heading: str) -> str:
    return f"# {loosely(heading)}"


def _share(part: int, whole: int) -> str:
    # Rounded up, so that a refusal never shows a share that is within the limit.
    return f"{-(-part * 1000 // max(whole, 1)) / 10:g}%"
