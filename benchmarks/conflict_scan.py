"""How the CPU time of `slipmark conflicts` on 1,000 files grows with the ruled-out names."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.conflicts import Team
from benchmarks.figures import Figure
from benchmarks.part import Run
from benchmarks.processes import SLIPMARK, timed

FILES, ROUNDS = 1_000, 3


def _seconds(names: int, files: int) -> float:
    rows: list[dict[str, object]] = [
        {"statement": f"Use Good{n} for job {n}", "status": "settled", "ruled_out": [f"Bad{n}"]}
        for n in range(names)
    ]
    with TemporaryDirectory() as folder:
        team = Team(Path(folder), rows)
        team.commit()
        for number in range(files):
            imports = "".join(f"import package{number}_{n}\n" for n in range(10))
            team.write(f"src/{number // 100}/{number}.py", imports + "value = call(1, 'a')\n" * 200)
        command = [SLIPMARK, "conflicts"]
        return min(timed(command, team.root, team.environment).cpu for _ in range(ROUNDS))


def measure(run: Run) -> Iterator[Figure]:
    files = run.size(FILES)
    work = f"`slipmark conflicts` on {files:,} files, 1,000 ruled-out names"
    yield Figure(work, _seconds(1_000, files), "s", ("10 names", _seconds(10, files)), most=2)
