"""Changes of rules and approvers, setting by setting."""

import json
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from slipmark.ledger import kinds
from slipmark.ledger.kinds.pulls import RulesChanged
from slipmark.ledger.log.entries import Entry
from slipmark.workflows.evidence.model import Difference, RuleChange, Scope

Settings = dict[str, Any]


def changes(entries: Sequence[Entry], scope: Scope) -> list[RuleChange]:
    """A Slack id gets the name under which it last acted before the change, or else first after."""
    named = [each for each in entries if "by" in each.facts and "name" in each.fields]
    found, before = [], Settings()
    for entry in map(kinds.typed, entries):
        if entry.kind != "rules.changed":
            continue
        earlier = [each for each in named if each.seq < entry.seq]
        names = {each.facts["by"]: each.fields["name"] for each in (*reversed(named), *earlier)}
        after = dict(_settings(entry, scope))
        if not entry.fields.get("people"):  # erased, so no link is known to have changed
            before = {key: value for key, value in before.items() if not key.startswith("GitHub")}
        differences = [
            Difference(
                setting=key,
                before=_words(before.get(key), names),
                after=_words(after.get(key), names),
            )
            for key in before | after
            if before.get(key) != after.get(key)
        ]
        if differences:
            at = datetime.fromisoformat(entry.at)
            at_start = at < scope.period.start
            found.append(
                RuleChange(entry=entry.seq, at=at, at_start=at_start, differences=differences)
            )
        before = after
    return found


def _settings(entry: RulesChanged, scope: Scope) -> Iterator[tuple[str, Any]]:
    rules = dict(entry.facts.get("rules", {}))
    for name, repo in rules.pop("repos", {}).items():
        if scope.covers(name) or name in {each.split("/")[0] + "/*" for each in scope.repos}:
            yield from _flat(name, {"checked": True} | repo | {"rules": None})
            for rule in repo.get("rules", ()):
                label = rule.get("name") or ", ".join(rule["paths"])
                yield from _flat(f"{name} › rule {label}", rule | {"name": None})
    for name, value in rules.items():
        yield from _flat(name, value)
    for login, member in json.loads(entry.fields.get("people") or "{}").items():
        yield f"GitHub user {login}", member


def _flat(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _flat(f"{name} › {key}", each)
    elif value:
        yield name, value


def _words(value: Any, names: Mapping[str, str]) -> str | None:
    if isinstance(value, list):
        return ", ".join(str(_words(each, names)) for each in value)
    if isinstance(value, str) and value in names:
        return f"{names[value]} ({value})"
    return None if value is None else "yes" if value is True else str(value)
