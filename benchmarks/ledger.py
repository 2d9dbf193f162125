"""What appends, receipts and verifying a million entries cost, each beside a baseline."""

import random
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from hashlib import sha256
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.figures import Figure
from benchmarks.part import Run
from benchmarks.processes import SLIPMARK, Usage, environment, timed
from slipmark.ledger import FILE_NAME
from slipmark.ledger.audit import receipts
from slipmark.ledger.decisions import queries
from slipmark.ledger.log import entries
from slipmark.ledger.store import Ledger, Transaction
from slipmark.workflows.jobs.witness import witnessing

ROUNDS, APPENDS = 15, 100
RECEIPTS = 300
SIZES = (1_000, 1_000_000)
# Of every ten entries, how many are reports from agents and CI. The rest are decisions' steps.
REPORTS = {"decade": 7, "decisions": 0}

_WORDS = [f"{a}{b}{c}" for a in "bdfgklmnprst" for b in ("ar", "el", "in", "os") for c in "aeioukt"]


def _sentence(rng: random.Random, words: int) -> str:
    return " ".join(rng.choices(_WORDS, k=words))


def _report(tx: Transaction, rng: random.Random) -> None:
    subject = {"path": f"docs/{rng.choice(_WORDS)}.md", "sha256": rng.randbytes(32).hex()}
    facts = {"by": "token:1", "kind": "attestation", "outcome": "passed", "subjects": [subject]}
    tx.record("activity.entered", facts | {"repo": "acme/api"}, {"reason": _sentence(rng, 8)})


def _decide(tx: Transaction, rng: random.Random) -> None:
    number, statement = queries.next_id(tx.db), _sentence(rng, 9)
    place = {"decision": number, "channel": f"C{rng.randrange(20)}"}
    ts = f"{1_700_000_000 + number}.000100"
    source = {"via": "detector", "origin": f"message:{ts}", "message_ts": ts, "author": "U1"}
    texts = {
        "statement": statement,
        "quote": f"ok, final call: {statement}",
        "permalink": f"https://acme.example/archives/C1/p{ts}",
    }
    tx.record("decision.proposed", {**place, **source, "by": "UBOT"}, texts)
    tx.record("card.shown", {**place, "ts": ts, "revision": 1, "shown_ts": ts})
    tx.record("decision.ratified", {"decision": number, "by": "U2", "revision": 1, "how": "button"})


def filled(cache: Path, size: int, mix: str) -> Path:
    """Return a ledger of about this many entries, kept for later runs."""
    home, rng = cache / f"{mix}-{size}", random.Random(size)
    with Ledger(home, create=True) as ledger:
        while True:
            with ledger.writing() as tx:
                left = size - entries.head(tx.db).size
                for _ in range(min(2_000, -(-left // (3 + REPORTS[mix])))):
                    _decide(tx, rng)
                    for _ in range(REPORTS[mix]):
                        _report(tx, rng)
            if left <= 0:
                break
        ledger.index.refresh()
    return home


def _seconds(work: Callable[[], object], clock: Callable[[], float] = time.process_time) -> float:
    start = clock()
    work()
    return clock() - start


def _appends(folder: Path) -> Figure:
    """By the wall clock, for a commit mostly waits. The two take turns, to meet the same disk."""
    rng = random.Random(1)
    with (
        Ledger(folder / "appends", create=True) as ledger,
        witnessing(ledger, None, None, at_once=False),
        closing(sqlite3.connect(folder / "bare.db", isolation_level=None)) as bare,
    ):
        bare.executescript(
            """PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA fullfsync=ON;
               CREATE TABLE rows (id INTEGER PRIMARY KEY, body TEXT)"""
        )

        def commit() -> None:
            for _ in range(APPENDS):
                bare.execute("INSERT INTO rows (body) VALUES (?)", ("x" * 400,))

        def append() -> None:
            for _ in range(APPENDS):
                with ledger.writing() as tx:
                    _report(tx, rng)

        rounds = [
            [APPENDS / _seconds(work, time.perf_counter) for work in (append, commit)]
            for _ in range(ROUNDS)
        ]
    ours, theirs = map(median, zip(*rounds, strict=True))
    return Figure("durable appends a second", ours, "", ("bare SQLite commits", theirs), least=0.4)


def _read_and_hash(home: Path) -> None:
    with closing(sqlite3.connect(home / FILE_NAME)) as db:
        for (body,) in db.execute("SELECT CAST(body AS BLOB) FROM entries"):
            sha256(body).digest()
        for (text,) in db.execute("SELECT CAST(text AS BLOB) FROM fields"):
            sha256(text).digest()


def time_verify(home: Path, rounds: int, *flags: str) -> tuple[Usage, tuple[str, float]]:
    """Return the medians for `slipmark ledger verify`, and the baseline, which is timed between."""
    runs, hashing = [], [_seconds(lambda: _read_and_hash(home))]
    for _ in range(rounds):
        runs.append(timed([SLIPMARK, "ledger", "verify", *flags], home, environment(home)))
        hashing.append(_seconds(lambda: _read_and_hash(home)))
    return Usage(*map(median, zip(*runs, strict=True))), ("reading and hashing", median(hashing))


def _receipt_milliseconds(home: Path) -> float:
    rng = random.Random(2)
    with Ledger(home) as ledger:
        size = ledger.checkpoint().size
        seqs = [rng.randint(1, size) for _ in range(RECEIPTS)]
        spent = _seconds(lambda: [receipts.receipt(ledger, seq, reveal=True) for seq in seqs])
    return 1000 * spent / RECEIPTS


def prepare(run: Run) -> None:
    for size in SIZES:
        filled(run.cache, run.size(size), "decade")


def measure(run: Run) -> Iterator[Figure]:
    with TemporaryDirectory() as folder:
        yield _appends(Path(folder))
    few, many = sizes = [run.size(size) for size in SIZES]
    small, large = (filled(run.cache, size, "decade") for size in sizes)
    work = f"`ledger verify`, {many:,} entries"
    used, baseline = time_verify(large, 1, "--log-only")
    yield Figure(f"{work}, the log", used.cpu, "s", baseline, most=5)
    used, baseline = time_verify(large, 1)
    yield Figure(f"{work}, with tables", used.cpu, "s", baseline, most=15)
    yield Figure(f"{work}, memory", used.megabytes, "MB", most=200)
    baseline = f"{few:,} entries", _receipt_milliseconds(small)
    yield Figure(f"a receipt, {many:,} entries", _receipt_milliseconds(large), "ms", baseline)
