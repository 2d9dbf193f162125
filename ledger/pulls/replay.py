"""What the entries about pull requests do to the read tables.

These tables contain no text: it is read from the entry that a row's `seq` names.
"""

from sqlite3 import Connection
from typing import assert_never

from slipmark.ledger.kinds import pulls as kind

ANY_GOVERNING = 0  # in `reliances`, whichever decision may come to govern the files
ANY_BAN = -1  # and whichever may come to rule out what the pull request adds


def apply(db: Connection, entry: kind.PullEntry) -> None:
    match entry.kind:
        case "run.recorded":
            _run_recorded(db, entry)
        case "pull.closed" | "pull.reopened":
            _set_open(db, entry)
        case "pull.thread_opened":
            _thread_opened(db, entry)
        case "override.granted":
            _override_granted(db, entry)
        case "override.ended":
            _override_ended(db, entry)
        case "request.made":
            _request_made(db, entry)
        case "request.shown":
            _request_shown(db, entry)
        case "request.approved" | "request.denied":
            _request_decided(db, entry)
        case "request.approval_withdrawn":
            _approval_withdrawn(db, entry)
        case "request.lapsed":
            _request_lapsed(db, entry)
        case "change.landed":
            _landed(db, entry)
        case "rules.changed" | "policy.changed":
            _rules_changed(db, entry)
        case _:
            assert_never(entry)


def _run_recorded(db: Connection, entry: kind.RunRecorded) -> None:
    facts = entry.facts
    pull = (facts["repo"], facts.get("number"))
    passed = not facts.get("failures")
    db.execute(
        "INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (facts["run"], entry.seq, entry.at, *pull, facts["commit"], passed, facts.get("origin")),
    )
    if not facts["at_head"]:
        return
    db.execute(
        """INSERT INTO pulls (repo, number, run, passed, channel, open) VALUES (?, ?, ?, ?, ?, 1)
           ON CONFLICT DO UPDATE SET run = excluded.run, passed = excluded.passed,
               channel = iif(thread_ts IS NULL, excluded.channel, channel)""",
        (*pull, facts["run"], passed, facts.get("channel")),
    )
    db.execute("DELETE FROM reliances WHERE repo = ? AND number = ?", pull)
    relied = {*facts.get("decisions", ())}
    relied |= {each["decision"] for each in facts.get("failures", ()) if "decision" in each}
    relied |= {each["decision"] for each in facts.get("warnings", ())}
    if facts.get("conflicts_checked"):
        relied.add(ANY_BAN)
    if facts.get("governed"):
        relied.add(ANY_GOVERNING)
    db.executemany(
        "INSERT INTO reliances VALUES (?, ?, ?, ?)",
        [(*pull, decision, facts["ledger_size"]) for decision in sorted(relied)],
    )


def _set_open(
    db: Connection, entry: kind.PullClosed | kind.PullReopened | kind.ChangeLanded
) -> None:
    db.execute(
        "UPDATE pulls SET open = ? WHERE repo = ? AND number = ?",
        (entry.kind == "pull.reopened", entry.facts["repo"], entry.facts.get("number")),
    )


def _thread_opened(db: Connection, entry: kind.ThreadOpened) -> None:
    db.execute(
        """UPDATE pulls SET channel = :channel, thread_ts = :ts
           WHERE repo = :repo AND number = :number""",
        dict(entry.facts),
    )


def _override_granted(db: Connection, entry: kind.OverrideGranted) -> None:
    facts = entry.facts
    columns = (facts.get("repo"), facts.get("number"), facts.get("expires_at"))
    db.execute(
        "INSERT INTO overrides VALUES (?, ?, ?, ?, ?, ?, NULL, NULL, NULL)",
        (facts["override"], entry.seq, entry.at, *columns),
    )


def _override_ended(db: Connection, entry: kind.OverrideEnded) -> None:
    db.execute(
        "UPDATE overrides SET ended = ?, ended_at = ?, ended_seq = ? WHERE id = ?",
        (entry.facts["ending"], entry.at, entry.seq, entry.facts["override"]),
    )


def _request_made(db: Connection, entry: kind.RequestMade) -> None:
    facts = entry.facts
    status = "denied" if facts.get("denials") else "pending"
    columns = (facts.get("repo"), facts.get("number"), facts.get("by"), status)
    db.execute(
        """INSERT INTO requests (id, seq, at, repo, number, asked_by, status)
           VALUES (?, ?, ?, ?, ?, ?, ?)""",
        (facts["request"], entry.seq, entry.at, *columns),
    )


def _request_shown(db: Connection, entry: kind.RequestShown) -> None:
    db.execute(
        "UPDATE requests SET channel = :channel, ts = :ts WHERE id = :request", dict(entry.facts)
    )


def _request_decided(db: Connection, entry: kind.RequestApproved | kind.RequestDenied) -> None:
    status = entry.facts.get("leaves") or entry.kind.removeprefix("request.")
    db.execute(
        "UPDATE requests SET status = ?, decided_seq = ? WHERE id = ?",
        (status, entry.seq, entry.facts["request"]),
    )


def _approval_withdrawn(db: Connection, entry: kind.RequestWithdrawn) -> None:
    db.execute(
        "UPDATE requests SET decided_seq = ? WHERE id = ?", (entry.seq, entry.facts["request"])
    )


def _request_lapsed(db: Connection, entry: kind.RequestLapsed) -> None:
    db.execute(
        """UPDATE requests SET status = 'lapsed', decided_seq = coalesce(?, decided_seq)
           WHERE id = ?""",
        (entry.seq if entry.facts.get("cause") else None, entry.facts["request"]),
    )


def _landed(db: Connection, entry: kind.ChangeLanded) -> None:
    facts = entry.facts
    arrival = (facts["repo"], facts["commit"], facts.get("event", ""))
    db.execute(
        "INSERT INTO landings VALUES (?, ?, ?, ?, ?, ?)",
        (*arrival, entry.seq, facts["at"], facts.get("run")),
    )
    _set_open(db, entry)


def _rules_changed(db: Connection, entry: kind.RulesChanged | kind.PolicyChanged) -> None:
    at = entry.facts["at"] if entry.kind == "policy.changed" else entry.at
    db.execute("INSERT INTO rule_changes VALUES (?, ?)", (entry.seq, at))
