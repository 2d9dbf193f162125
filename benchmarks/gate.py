"""How long `slipmark verify` takes, beside sha256sum and beside an empty Python."""

import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from hashlib import sha256
from pathlib import Path

from slipmark.engines.gate.model.records import DIRECTORY, PLAIN

FILES = 10_000
FILE_BYTES = 8 * 1024
ROUNDS = 5

VERIFY = [str(Path(sys.executable).with_name("slipmark")), "verify"]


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


def timed(command: list[str], root: Path, environment: dict[str, str]) -> tuple[float, float]:
    """Seconds on the processor, and on the clock."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(command, cwd=root, env=environment, stdout=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    used = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return used, time.perf_counter() - started


def compare(label: str, files: int, per_record: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "repository")
        paths = lay_out(root, files, per_record)
        # Bytecode is cached, as it is in any installed copy.
        environment = {"PATH": os.environ["PATH"], "PYTHONPYCACHEPREFIX": f"{folder}/bytecode"}
        name = "sha256sum" if files > 1 else "empty Python"
        baseline = ["sha256sum", *paths] if files > 1 else [sys.executable, "-c", "pass"]
        commands = {name: baseline, "verify": VERIFY, "verify --json": [*VERIFY, "--json"]}
        rounds = [
            {each: timed(command, root, environment) for each, command in commands.items()}
            for _ in range(ROUNDS + 1)
        ]
    cpu, clock = ({each: min(r[each][n] for r in rounds) for each in commands} for n in (0, 1))
    print(label)
    for each in commands:
        print(
            f"  {each:<14} {cpu[each] * 1000:5.0f} ms CPU ({cpu[each] / cpu[name]:.2f}×)"
            f"  {clock[each] * 1000:5.0f} ms wall ({clock[each] / clock[name]:.2f}×)"
        )


def main() -> None:
    compare("One file (at most 10×)", 1, 1)
    compare(f"{FILES:,} files of 8 KB, 100 to a record (at most 1.5×)", FILES, 100)
    compare(f"{FILES:,} files of 8 KB, a record each (at most 1.5×)", FILES, 1)


if __name__ == "__main__":
    main()
