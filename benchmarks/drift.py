"""How often the top-ranked file is the culprit: `python -m benchmarks.drift [REPOSITORIES [SEED]]`.

Each repository is generated, gets one planted fault among harmless commits, and is diagnosed as
a user would: with a JSON and a Python pack, by `--since` and by `--bisect`. The baseline scores
the same diff as a hand-written git context, which lacks what Slipmark reads from the code.
"""

import random
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks.drift_repositories import Planted, plant
from slipmark.engines.drift.bisection import Bisection
from slipmark.engines.drift.changes import GitContext
from slipmark.engines.drift.checking import CheckRequest, check
from slipmark.engines.drift.diffs import build_context
from slipmark.engines.drift.loading import load_pack, read_pack
from slipmark.engines.drift.report import Analysis, Enforced

TIERS = ("high", "medium", "low")
BASELINE, NO_TRIALS = "baseline", "--since --no-trials"


def analyses(planted: Planted) -> Iterator[tuple[str, Analysis]]:
    for kind, name in (("JSON", "pack.json"), ("Python", "pack.py")):
        path = planted.root / name
        loaded = load_pack(path, read_pack(path), python=sys.executable)
        assert loaded.repository
        built = build_context(loaded.repository, planted.base, None, lambda _: False)
        inquiries = {
            BASELINE: CheckRequest(context=GitContext.model_validate(built.model_dump())),
            "--since": CheckRequest(since=planted.base),
            NO_TRIALS: CheckRequest(since=planted.base, trials=False),
            "--bisect": CheckRequest(bisection=Bisection(planted.root, f"{planted.base}..HEAD")),
        }
        for way, inquiry in inquiries.items():
            [outcome] = check(loaded, inquiry, _no_decisions).outcomes
            if outcome.result.status != "drift" or not outcome.analysis:
                raise RuntimeError(f"the planted fault gave {outcome.result}")
            yield f"{way}, {kind} pack", outcome.analysis


def _no_decisions(number: int) -> Enforced:
    raise RuntimeError("no generated lock names a decision")


def measure(repositories: int, seed: int) -> Counter[tuple[str, str, bool]]:
    """How many diagnoses there were, by way, tier, and whether the top file was the culprit."""
    counts: Counter[tuple[str, str, bool]] = Counter()
    for number in range(repositories):
        with tempfile.TemporaryDirectory() as folder:
            planted = plant(Path(folder), random.Random(f"{seed}/{number}"))
            for way, analysis in analyses(planted):
                right = [file.path for file in analysis.ranked_files[:1]] == [planted.culprit]
                tier = analysis.confidence_tier or "low"
                counts[way, tier, right] += 1
    return counts


def main(repositories: int = 30, seed: int = 9) -> None:
    counts = measure(repositories, seed)
    print(f"The top-ranked file is the culprit, in {repositories} repositories (low shows none)")
    print(f"{'':34}" + "".join(f"{tier:>20}" for tier in TIERS))
    for way in sorted({way for way, _, _ in counts}):
        cells = []
        for tier in TIERS:
            right, total = counts[way, tier, True], counts[way, tier, False]
            total += right
            cells.append(f"{right / total:.0%} ({right} of {total})" if total else "-")
        print(f"{way:34}" + "".join(f"{cell:>20}" for cell in cells))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
