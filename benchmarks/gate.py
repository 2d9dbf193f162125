"""The least CPU time of `slipmark verify` in several runs, beside sha256sum and an empty Python."""

import json
import os
import random
import sys
import tempfile
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.part import Run
from benchmarks.processes import SLIPMARK, timed
from slipmark.engines.gate.model.records import DIRECTORY, PLAIN

FILES = 10_000
FILE_BYTES = 8 * 1024
ROUNDS = 5

VERIFY = [SLIPMARK, "verify"]


def lay_out(root: Path, files: int, per_record: int) -> list[str]:
    noise = random.Random(1)
    subjects = []
    for number in range(files):
        path, content = f"src/{number // 100}/{number}.txt", noise.randbytes(FILE_BYTES)
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(content)
        subjects.append({"path": path, "sha256": sha256(content).hexdigest()})
    (root / DIRECTORY).mkdir(parents=True)
    for start in range(0, files, per_record):
        record = {"schema": PLAIN, "by": "r", "verdict": "pass", "at": "2026-01-01T00:00:00.000Z"}
        text = json.dumps(record | {"subjects": subjects[start : start + per_record]}, indent=2)
        (root / DIRECTORY / f"r--{start}.json").write_text(text + "\n")
    return [each["path"] for each in subjects]


def compare(label: str, files: int, per_record: int, most: float) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "repository")
        paths = lay_out(root, files, per_record)
        variables = {"PATH": os.environ["PATH"]}
        name = "sha256sum" if files > 1 else "an empty Python"
        baseline = ["sha256sum", *paths] if files > 1 else [sys.executable, "-c", "pass"]
        commands = {name: baseline, "verify": VERIFY, "verify --json": [*VERIFY, "--json"]}
        rounds = [
            {each: timed(command, root, variables).cpu for each, command in commands.items()}
            for _ in range(ROUNDS + 1)
        ]
    least = {each: 1000 * min(taken[each] for taken in rounds) for each in commands}
    for each in ("verify", "verify --json"):
        yield Figure(f"`{each}`, {label}", least[each], "ms", (name, least[name]), most=most)


def measure(run: Run) -> Iterator[Figure]:
    files = run.size(FILES)
    yield from compare("one file", 1, 1, most=10)
    yield from compare(f"{files:,} files of 8 KB, 100 to a record", files, 100, most=1.5)
    yield from compare(f"{files:,} files of 8 KB, a record each", files, 1, most=1.5)
