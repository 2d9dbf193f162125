"""What reached a default branch, and under which rules."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from sqlite3 import Connection
from typing import Any

from slipmark.ledger import kinds
from slipmark.ledger.access import EVERYTHING
from slipmark.ledger.kinds.pulls import (
    LandingFacts,
    LandingState,
    PolicyFacts,
    RulesChanged,
    RulesFacts,
)
from slipmark.ledger.log.entries import timestamp
from slipmark.ledger.pulls import notifications, pull_queries, requests
from slipmark.ledger.pulls.model import PullRef, State, short_hash
from slipmark.ledger.store import Ledger, Transaction

GROUPS = "user groups"
# The table also has the changes of repositories' policies.
SERVER_RULES = """(SELECT r.seq, r.at FROM rule_changes r CROSS JOIN entries USING (seq)
                   WHERE json_extract(body, '$.kind') = 'rules.changed')"""


@dataclass(frozen=True)
class NewCommit:
    """`commit` is on the default branch. A merge also has a `number` and a `head`.

    With a `branch`, only a run against that branch counts. `event` tells apart the arrivals of
    one commit, which a force push can bring back.
    """

    repo: str
    commit: str
    at: datetime
    number: int | None = None
    head: str | None = None
    by: str | None = None
    title: str | None = None
    branch: str | None = None
    event: str | None = None


@dataclass(frozen=True)
class PolicyChange:
    """`commits` are the one that made it and those after it. The texts are the whole file's."""

    commits: Sequence[str]
    before: str
    after: str


def record_landing(ledger: Ledger, arrival: NewCommit) -> None:
    """Enter it once, with the state that it had at the time, however late we learn of it."""
    with ledger.writing() as tx:
        if landed_at(tx.db, arrival.repo, arrival.commit, arrival.event):
            return
        facts: LandingFacts = {
            "repo": arrival.repo,
            "commit": arrival.commit,
            "number": arrival.number,
            "at": timestamp(arrival.at),
            "event": arrival.event,
            **_state_then(tx.db, arrival),
        }
        entry = tx.record("change.landed", facts, {"by": arrival.by, "title": arrival.title})
        ref = PullRef(arrival.repo, arrival.number or 0)
        if pull_queries.find_pull(tx.db, ref, tx.now):
            requests.lapse_unanswered(tx, ref)
            notifications.tell(tx, ref, "closed", entry.seq)


def landed_at(db: Connection, repo: str, commit: str, event: str | None = None) -> datetime | None:
    known = "SELECT at FROM landings WHERE repo = ? AND commit_sha = ? AND event = ?"
    row = db.execute(known, (repo, commit, event or "")).fetchone()
    return datetime.fromisoformat(row["at"]) if row else None


def record_rules(ledger: Ledger, rules: Mapping[str, Any], logins: Mapping[str, str]) -> None:
    """Enter the rules and approvers in force if they have changed, and re-check what is open.

    `rules` contains only ids and patterns; `logins` links GitHub names to Slack ids.
    """
    linked = json.dumps(logins, sort_keys=True)
    with ledger.writing() as tx:
        last = _last_rules(tx.db)
        version = short_hash(json.dumps(rules, sort_keys=True))
        if (
            last
            and last.facts["version"] == version
            and last.fields.get("people") in (linked, None)
        ):
            return
        if not (last or rules or logins):
            return
        kept = {GROUPS: _groups(last)} if last and _groups(last) else {}
        facts: RulesFacts = {"by": "operator", "version": version, "rules": {**rules, **kept}}
        tx.record("rules.changed", facts, {"people": linked})
        for pull in pull_queries.visible(tx.db, EVERYTHING, tx.now):
            notifications.recheck(tx, pull.ref, "rules")


def record_group(ledger: Ledger, group: str, members: Collection[str]) -> None:
    """Enter who is in a user group that the rules name, if that has changed."""

    def outdated(db: Connection) -> RulesChanged | None:
        last = _last_rules(db)
        return last if last and _groups(last).get(group, []) != sorted(members) else None

    with ledger.reading() as db:
        if not outdated(db):
            return
    with ledger.writing() as tx:
        if last := outdated(tx.db):
            rules = last.facts["rules"] | {GROUPS: _groups(last) | {group: sorted(members)}}
            tx.record("rules.changed", {**last.facts, "by": "server", "rules": rules}, last.fields)


def record_policy(tx: Transaction, repo: str, change: PolicyChange) -> None:
    """Enter a change of policy, dated by the merge or push that brought it, if that is known."""
    landed = "SELECT seq, at FROM landings WHERE repo = ? AND commit_sha = ? ORDER BY seq DESC"
    rows = (tx.db.execute(landed, (repo, commit)).fetchone() for commit in change.commits)
    landing, at = next(filter(None, rows), (None, timestamp(tx.now)))
    facts: PolicyFacts = {"repo": repo, "commit": change.commits[0], "at": at, "landing": landing}
    tx.record("policy.changed", facts, {"before": change.before, "after": change.after})


def rule_changes(db: Connection, until: datetime) -> list[RulesChanged]:
    query = f"SELECT seq FROM {SERVER_RULES} WHERE at < ? ORDER BY seq"
    rows = db.execute(query, (timestamp(until),))
    return [kinds.read(db, row["seq"], RulesChanged) for row in rows.fetchall()]


def _last_rules(db: Connection) -> RulesChanged | None:
    (seq,) = db.execute(f"SELECT max(seq) FROM {SERVER_RULES}").fetchone()
    return kinds.read(db, seq, RulesChanged) if seq else None


def _groups(entry: RulesChanged) -> dict[str, list[str]]:
    return dict(entry.facts["rules"].get(GROUPS, {}))


def _state_then(db: Connection, arrival: NewCommit) -> LandingState:
    # GitHub's times are in whole seconds.
    at = arrival.at.replace(microsecond=999_000)
    pull = (arrival.repo, arrival.number)
    condition = "repo = ? AND number = ? AND commit_sha = ? AND at <= ? ORDER BY id DESC"
    earlier = pull_queries.runs(db, condition, *pull, arrival.head, timestamp(at))
    run = next((each for each in earlier if each.at_head), None)
    if run is None or (run.branch and arrival.branch not in (None, run.branch)):
        return {"state": "unchecked", "run": None, "overrides": []}
    granted = pull_queries.overrides(
        db, "repo = ? AND number = ? AND at <= ?", *pull, timestamp(at)
    )
    in_force = [
        each
        for each in granted
        if all(end is None or end > arrival.at for end in (each.ended_at, each.expires_at))
    ]
    state: State = pull_queries.state_of(run, in_force)
    used = [each.id for each in in_force] if state == "overridden" else []
    return {"state": state, "run": run.id, "overrides": used}
