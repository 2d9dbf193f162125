"""Keeps count, on the server, of the code that each replacement leaves on default branches."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from sqlite3 import Connection

from slipmark.engines.conflicts.bans import Ban, Finding
from slipmark.engines.conflicts.changes import Edit, findings_in
from slipmark.engines.conflicts.files import reader_for
from slipmark.ledger.access import PUBLIC
from slipmark.ledger.decisions import bans, impact
from slipmark.ledger.decisions.impact import Leftover, Replacement, ScanPayload
from slipmark.ledger.decisions.queries import parse_ref, ref
from slipmark.ledger.log import entries
from slipmark.ledger.log.queues import Job
from slipmark.ledger.slack import channels
from slipmark.ledger.store import Ledger
from slipmark.workflows.jobs.worker import Workers
from slipmark.workflows.pulls.checker import Checker

WATCH_SECONDS = 0.5
SCANS_AT_ONCE = 2


@contextmanager
def tracking_impact(ledger: Ledger, checker: Checker) -> Iterator[None]:
    tracker = ImpactTracker(ledger, checker)
    with Workers(ledger.database) as workers:
        workers.consume_in_parallel(impact.SCAN.handler(tracker.scan), most=SCANS_AT_ONCE)
        workers.repeat(tracker.watch_replacements, WATCH_SECONDS)
        yield


@dataclass
class _Scanned:
    """A repository's last scan. `texts` has the hash of each file's text, by path."""

    bans: list[Ban]
    commit: str = ""
    texts: dict[str, int] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)


class ImpactTracker:
    """Queues and runs the scans. What it remembers only saves work: a restart scans again."""

    def __init__(self, ledger: Ledger, checker: Checker) -> None:
        self._ledger, self._checker = ledger, checker
        self._watched: object = None
        self._compared: object = None
        self._queued: dict[str, object] = {}
        self._scanned: dict[str, _Scanned] = {}
        self._bans: tuple[object, list[Ban]] = (None, [])
        self._reading_bans = threading.Lock()

    def watch_replacements(self) -> None:
        """Queue a scan wherever the branch or the replacements have changed.

        It asks the tables, so no route to a replacement or its undoing has to tell it.
        """
        with self._ledger.reading() as db:
            tips = {n: tip for n, tip in impact.tips(db).items() if self._checker.repos.find(n)}
            # A decision expires with no new entry.
            minute = f"{self._ledger.clock():%F %R}"
            watched = (entries.head(db).size, tips, minute)
            if watched == self._watched:
                return
            current = impact.replacements(db) if tips else []
            compared = (current, [self._channel(db, name) for name in tips], minute)
            outdated = compared != self._compared and self._outdated(db, current)
        version = self._version(current)
        due = [n for n, tip in tips.items() if current and self._queued.get(n) != (tip, version)]
        if due or outdated:
            with self._ledger.writing() as tx:
                for name, leftovers in self._outdated(tx.db, current).items():
                    impact.store(tx, name, leftovers)
                for name in due:
                    impact.queue_scan(tx.db, name)
        self._watched, self._compared = watched, compared
        self._queued = {name: (tip, version) for name, tip in tips.items()}

    def scan(self, job: Job[ScanPayload]) -> None:
        """Read a repository's default branch, keep what is left, and queue any announcement."""
        name, ledger = job.payload["repo"], self._ledger
        # Read before the bans, so that nothing is announced which this scan did not look for.
        news = impact.unannounced(ledger, name)
        found = self._find(name, [b for b in self._current_bans() if b.scope.covers(None, name)])
        with ledger.writing() as tx:
            leftovers = self._routed(tx.db, name, _by_decision(name, found))
            impact.store(tx, name, leftovers)
            impact.announce(tx, name, news)

    def _outdated(self, db: Connection, current: list[Replacement]) -> dict[str, list[Leftover]]:
        """Return what should be kept for each repository, where that differs without a scan."""
        kept: dict[str, list[Leftover]] = defaultdict(list)
        for each in impact.stored(db):
            kept[each.repo].append(each)
        ids = {each.id for each in current}
        routed = {
            name: self._routed(db, name, [each for each in old if each.decision in ids])
            for name, old in kept.items()
        }
        return {name: new for name, new in routed.items() if new != kept[name]}

    def _routed(self, db: Connection, name: str, leftovers: list[Leftover]) -> list[Leftover]:
        """Return them with the repository's channel as it is now, or none if it was removed."""
        if not self._checker.repos.find(name):
            return []
        channel, public = self._channel(db, name)
        return [e.model_copy(update={"channel": channel, "public": public}) for e in leftovers]

    def _channel(self, db: Connection, name: str) -> tuple[str | None, bool]:
        """Return a repository's channel, and whether it is public."""
        routed = self._checker.repos.require(name).channel or self._ledger.rules.review_channel
        channel = channels.find(db, routed) or routed
        return channel, PUBLIC.sees_channel(db, channel)

    def _version(self, current: list[Replacement]) -> object:
        # Any other decision can choose a name again. Reading them all is slow, so it is hourly.
        return current, f"{self._ledger.clock():%F %H}"

    def _current_bans(self) -> list[Ban]:
        """Return each replacement's bans as its own readers see them, so none reveals more."""
        with self._reading_bans, self._ledger.reading() as db:
            current = impact.replacements(db)
            if (version := self._version(current)) != self._bans[0]:
                audiences = {ref(each.id): each.audience for each in current}
                found = [
                    ban
                    for audience in dict.fromkeys(audiences.values())
                    for ban in bans.every(db, audience)
                    if audiences.get(ban.decision) == audience
                ]
                self._bans = version, found
            return self._bans[1]

    def _find(self, name: str, wanted: list[Ban]) -> list[Finding]:
        """Return the uses on the default branch. Only files that have changed are parsed."""
        last = self._scanned.get(name)
        before = last if last and last.bans == wanted else _Scanned(wanted)
        with self._ledger.reading() as db:
            if not wanted or before.commit == impact.tips(db).get(name):
                return before.findings
        texts: dict[str, int] = {}

        def changed(files: Iterable[tuple[str, str | None]]) -> Iterator[Edit]:
            for path, text in files:
                texts[path] = hash(text)
                if texts[path] != before.texts.get(path):
                    yield Edit(path, None, text or "")

        with self._checker.base_of(name, None) as (mirror, tip):
            found = findings_in(changed(mirror.texts_at(tip, reader_for)), wanted, name)
        found += [e for e in before.findings if texts.get(e.path) == before.texts[e.path]]
        self._scanned[name] = _Scanned(wanted, tip, texts, found)
        return found


def _by_decision(repo: str, findings: list[Finding]) -> list[Leftover]:
    lines: dict[int, dict[str, int]] = defaultdict(dict)
    for each in sorted(findings, key=lambda each: (each.path, each.line)):
        lines[parse_ref(each.ban.decision)].setdefault(each.path, each.line)
    return [
        Leftover(
            decision=decision,
            repo=repo,
            files=len(files),
            first=dict(list(files.items())[: impact.FILES_KEPT]),
        )
        for decision, files in lines.items()
    ]
