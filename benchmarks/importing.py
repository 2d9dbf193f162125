"""Times `slipmark import` of 100,000 decisions, and keeps the ledger for the other benchmarks."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.crowd import DECISIONS, cached_home, crowd
from benchmarks.figures import Figure
from benchmarks.part import Run
from benchmarks.processes import SLIPMARK, environment, timed
from slipmark.engines.language.embedding import load_embedder
from slipmark.engines.language.matching import Matcher
from slipmark.ledger.store import Ledger


def _refuse_leftovers(done: int, total: int) -> None:
    raise RuntimeError(f"the import left {total:,} decisions to be indexed later")


def measure(run: Run) -> Iterator[Figure]:
    # Loaded first, so that the model's download is not timed.
    matcher, count = Matcher(load_embedder()), run.size(DECISIONS)
    rows = (json.dumps({"statement": each.statement, "status": "settled"}) for each in crowd(count))
    run.cache.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=run.cache) as name:
        folder, home = Path(name), Path(name, "home")
        (folder / "decisions.jsonl").write_text("\n".join(rows))
        used = timed([SLIPMARK, "import", "decisions.jsonl"], folder, environment(home))
        with Ledger(home, matcher=matcher) as ledger:
            ledger.index.refresh(_refuse_leftovers)
        shutil.rmtree(cached_home(count, run.cache), ignore_errors=True)
        home.rename(cached_home(count, run.cache))
    work = f"importing and indexing {count:,} decisions"
    yield Figure(work, used.clock, "s", most=0.6, of_old=True, row=5)
    yield Figure(f"{work}, CPU", used.cpu, "s")
