"""Times `slipmark ledger verify` on 300,000 entries of decisions alone, the costliest to replay."""

from collections.abc import Iterator

from benchmarks.figures import Figure
from benchmarks.ledger import filled, time_verify
from benchmarks.part import Run

ENTRIES, ROUNDS = 300_000, 3


def prepare(run: Run) -> None:
    filled(run.cache, run.size(ENTRIES), "decisions")


def measure(run: Run) -> Iterator[Figure]:
    home, work = filled(run.cache, run.size(ENTRIES), "decisions"), "decisions alone"
    used, baseline = time_verify(home, ROUNDS)
    yield Figure(f"`ledger verify` with tables, {work}", used.cpu, "s", baseline, most=12, row=6)
    yield Figure(f"`ledger verify` with tables, {work}, by the clock", used.clock, "s")
    yield Figure(f"`ledger verify` with tables, {work}, memory", used.megabytes, "MB", most=200)
    used, baseline = time_verify(home, 1, "--log-only")
    yield Figure(f"`ledger verify` of the log, {work}", used.cpu, "s", baseline, most=5)
