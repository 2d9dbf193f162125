"""What the ledger's guarantees cost, each beside a baseline from the same run.

python -m benchmarks.ledger [--entries N] [--mix decade|decisions] [--keep FOLDER]
"""

import argparse
import multiprocessing
import random
import re
import resource
import sqlite3
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from hashlib import sha256
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from slipmark.ledger import FILE_NAME
from slipmark.ledger.audit import receipts
from slipmark.ledger.audit.verify import Depth, verify, verify_quickly
from slipmark.ledger.decisions import queries
from slipmark.ledger.log import entries
from slipmark.ledger.store import Ledger, Transaction
from slipmark.workflows.jobs.witness import witnessing

ROUNDS, APPENDS = 15, 100
RECEIPTS = 300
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


def fill(home: Path, size: int, mix: str) -> None:
    rng = random.Random(size)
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


def _seconds(work: Callable[[], object], clock: Callable[[], float] = time.process_time) -> float:
    start = clock()
    work()
    return clock() - start


def appends(folder: Path) -> None:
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
    print(f"durable appends  {ours:,.0f}/s, bare commits {theirs:,.0f}/s: {ours / theirs:.0%}")


def _read_and_hash(home: Path) -> None:
    with closing(sqlite3.connect(home / FILE_NAME)) as db:
        for (body,) in db.execute("SELECT CAST(body AS BLOB) FROM entries"):
            sha256(body).digest()
        for (text,) in db.execute("SELECT CAST(text AS BLOB) FROM fields"):
            sha256(text).digest()


def _peak_megabytes() -> float:
    # Linux's getrusage would also count the parent, from before the exec.
    status = Path("/proc/self/status")
    if status.exists():
        return int(re.findall(r"VmHWM:\s*(\d+)", status.read_text())[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def _verified(home: Path, depth: Depth) -> tuple[float, float, float]:
    def check() -> None:
        if error := verify(ledger, depth).error:
            raise RuntimeError(error)

    with Ledger(home) as ledger:
        before, spent, after = (
            _seconds(work)
            for work in (lambda: _read_and_hash(home), check, lambda: _read_and_hash(home))
        )
    return spent, (before + after) / 2, _peak_megabytes()


def verification(home: Path) -> None:
    depths: dict[Depth, str] = {"log": "the log", "everything": "with tables"}
    for depth, label in depths.items():
        # In a process of its own, so that the peak is this check's alone.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            spent, baseline, peak = pool.submit(_verified, home, depth).result()
        print(
            f"verify {label:11}  {spent:.1f} s, read and hash {baseline:.2f} s: "
            f"{spent / baseline:.1f}×, in {peak:.0f} MB"
        )
    with Ledger(home) as ledger:
        print(f"verify quickly   {_seconds(lambda: verify_quickly(ledger)) * 1000:.0f} ms")


def receipt_cost(home: Path) -> tuple[int, float, float]:
    rng = random.Random(2)
    made: list[receipts.Receipt] = []
    with Ledger(home) as ledger:
        size = ledger.checkpoint().size
        seqs = [rng.randint(1, size) for _ in range(RECEIPTS)]
        spent = _seconds(
            lambda: made.extend(receipts.receipt(ledger, seq, reveal=True) for seq in seqs)
        )
    hashes = median(each.proof.partition("\n\n")[0].count("\n") - 1 for each in made)
    return size, spent / RECEIPTS, hashes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=1_000_000)
    parser.add_argument("--mix", choices=REPORTS, default="decade")
    parser.add_argument("--keep", type=Path, help="a folder for the ledgers, to use them again")
    given = parser.parse_args()
    with TemporaryDirectory() as temporary:
        appends(Path(temporary))
        sizes = [given.entries // 1000, given.entries // 30, given.entries]
        homes = [(given.keep or Path(temporary)) / f"{given.mix}-{size}" for size in sizes]
        for home, size in zip(homes, sizes, strict=True):
            print(f"filling a ledger of {size:,}", file=sys.stderr)
            fill(home, size, given.mix)
        verification(homes[-1])
        costs = [receipt_cost(home) for home in homes]
    for size, seconds, hashes in costs:
        print(
            f"receipt of {size:>9,}  {seconds * 1000:.2f} ms, {hashes:.0f} hashes: "
            f"{seconds / costs[0][1]:.1f}× the smallest"
        )


if __name__ == "__main__":
    main()
