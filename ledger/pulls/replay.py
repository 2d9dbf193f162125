"""What the entries about pull requests do to the read tables.

These tables hold no text: it is read from the entry that a row's `seq` names.
"""

from collections.abc import Callable
from sqlite3 import Connection

from slipmark.ledger.log.entries import Entry

ANY_GOVERNING = 0  # in `reliances`, whichever decision may come to govern the files


def _run_recorded(db: Connection, entry: Entry) -> None:
    facts = entry.facts
    pull = (facts["repo"], facts.get("number"))
    passed = "failures" not in facts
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
    if facts.get("governed"):
        relied.add(ANY_GOVERNING)
    db.executemany(
        "INSERT INTO reliances VALUES (?, ?, ?, ?)",
        [(*pull, decision, facts["ledger_size"]) for decision in sorted(relied)],
    )


def _set_open(db: Connection, entry: Entry) -> None:
    db.execute(
        "UPDATE pulls SET open = ? WHERE repo = ? AND number = ?",
        (entry.kind == "pull.reopened", entry.facts["repo"], entry.facts.get("number")),
    )


def _thread_opened(db: Connection, entry: Entry) -> None:
    db.execute(
        """UPDATE pulls SET channel = :channel, thread_ts = :ts
           WHERE repo = :repo AND number = :number""",
        dict(entry.facts),
    )


def _override_granted(db: Connection, entry: Entry) -> None:
    facts = entry.facts
    db.execute(
        "INSERT INTO overrides VALUES (?, ?, ?, ?, ?, ?, NULL, NULL, NULL)",
        (facts["override"], entry.seq, entry.at, *map(facts.get, ("repo", "number", "expires_at"))),
    )


def _override_ended(db: Connection, entry: Entry) -> None:
    db.execute(
        "UPDATE overrides SET ended = ?, ended_at = ?, ended_seq = ? WHERE id = ?",
        (entry.facts["ending"], entry.at, entry.seq, entry.facts["override"]),
    )


def _request_made(db: Connection, entry: Entry) -> None:
    facts = entry.facts
    db.execute(
        """INSERT INTO requests (id, seq, at, repo, number, asked_by, status)
           VALUES (?, ?, ?, ?, ?, ?, 'pending')""",
        (facts["request"], entry.seq, entry.at, *map(facts.get, ("repo", "number", "by"))),
    )


def _request_shown(db: Connection, entry: Entry) -> None:
    db.execute(
        "UPDATE requests SET channel = :channel, ts = :ts WHERE id = :request", dict(entry.facts)
    )


def _request_decided(db: Connection, entry: Entry) -> None:
    db.execute(
        "UPDATE requests SET status = ?, decided_seq = ? WHERE id = ?",
        (entry.kind.removeprefix("request."), entry.seq, entry.facts["request"]),
    )


def _request_lapsed(db: Connection, entry: Entry) -> None:
    db.execute("UPDATE requests SET status = 'lapsed' WHERE id = ?", (entry.facts["request"],))


def _landed(db: Connection, entry: Entry) -> None:
    facts = entry.facts
    arrival = (facts["repo"], facts["commit"], facts.get("event", ""))
    db.execute(
        "INSERT INTO landings VALUES (?, ?, ?, ?, ?, ?)",
        (*arrival, entry.seq, facts["at"], facts.get("run")),
    )
    _set_open(db, entry)


def _rules_changed(db: Connection, entry: Entry) -> None:
    db.execute("INSERT INTO rule_changes VALUES (?, ?)", (entry.seq, entry.at))


EFFECTS: dict[str, Callable[[Connection, Entry], None]] = {
    "run.recorded": _run_recorded,
    "pull.closed": _set_open,
    "pull.reopened": _set_open,
    "pull.thread_opened": _thread_opened,
    "override.granted": _override_granted,
    "override.ended": _override_ended,
    "request.made": _request_made,
    "request.shown": _request_shown,
    "request.approved": _request_decided,
    "request.denied": _request_decided,
    "request.lapsed": _request_lapsed,
    "change.landed": _landed,
    "rules.changed": _rules_changed,
}
