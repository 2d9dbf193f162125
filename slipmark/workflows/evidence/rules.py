"""Changes of rules, approvers and policies, setting by setting."""

import json
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from slipmark.ledger import kinds
from slipmark.ledger.decisions.queries import ERASED
from slipmark.ledger.kinds.pulls import PolicyChanged, RulesChanged
from slipmark.ledger.limits import storable
from slipmark.ledger.log.entries import Entry
from slipmark.workflows.evidence.model import Difference, RuleChange, Scope

Settings = dict[str, Any]


def changes(entries: Sequence[Entry], scope: Scope) -> list[RuleChange]:
    """A Slack id gets the name under which it last acted before the change, or else first after."""
    named = [each for each in entries if "by" in each.facts and "name" in each.fields]
    found, before = [], Settings()
    for entry in map(kinds.typed, entries):
        if entry.kind == "policy.changed":
            found.append(_policy_change(entry))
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


def _policy_change(entry: PolicyChanged) -> RuleChange:
    facts, name = entry.facts, f"{entry.facts['repo']} › policy.json"
    before = _policy(name, entry.fields.get("before"))
    after = _policy(name, entry.fields.get("after"))
    differences = [
        Difference(setting=key, before=before.get(key), after=after.get(key))
        for key in before | after
        if before.get(key) != after.get(key)
    ]
    same = "changed in layout only" if before else ERASED
    return RuleChange(
        entry=entry.seq,
        at=datetime.fromisoformat(facts["at"]),
        at_start=False,
        differences=differences or [Difference(setting=name, before=None, after=same)],
        commit=facts["commit"],
        landing=facts.get("landing"),
    )


def _policy(name: str, text: str | None) -> dict[str, str]:
    """Return a policy file's settings. Here an empty or false one differs from an absent one."""
    if not text:
        return {}
    try:
        return dict(_policy_settings(name, json.loads(text.removeprefix("\ufeff"))))
    except (ValueError, RecursionError):
        return {name: "not valid JSON"}


def _policy_settings(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict) and value:
        for key, each in value.items():
            yield from _policy_settings(f"{name} › {storable(key)}", each)
    elif isinstance(value, list) and any(isinstance(each, dict) for each in value):
        # By position, since the first rule that matches a file is the one that applies.
        for position, each in enumerate(value, start=1):
            yield from _policy_settings(f"{name} {position}", each)
    elif isinstance(value, list) and value:
        yield name, storable(", ".join(map(str, value)))
    else:
        yield name, storable(value if isinstance(value, str) else json.dumps(value))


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
