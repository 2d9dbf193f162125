"""The hooks as whole processes, against an empty Python.

The settings are in the data folder's .env. Each figure is a median of runs, by the clock.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.crowd import DECISIONS, crowd
from benchmarks.figures import Figure
from benchmarks.part import Run
from benchmarks.processes import SLIPMARK, environment, serving
from slipmark.ledger import tokens
from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from slipmark.ledger.decisions.parts import RuledOut
from slipmark.ledger.store import Ledger

NAMES = 1_000
ROUNDS = 15

_CODE = "import os\n" + "value = call(1, 'a')\n" * 300


def _edit(new: str) -> dict[str, object]:
    arguments = {"file_path": "src/1/app.py", "old_string": "import os", "new_string": new}
    return {"hook_event_name": "PreToolUse", "tool_input": arguments}


# Each with words that its answer must contain.
_EVENTS = {
    "edit that is stopped": (_edit("import bad1"), '"deny"'),
    "edit with a mention": (_edit("import sys"), "govern"),
    "prompt": ({"hook_event_name": "UserPromptSubmit", "prompt": "Use Bad1 for job 1"}, "conflict"),
}


def fill(home: Path, count: int) -> str:
    """Make a ledger in which a tenth of the decisions have paths, and return a token for it."""
    rows = [
        ImportRow(
            "", f"Use Good{n} for job {n}", status="settled", ruled_out=[RuledOut(name=f"Bad{n}")]
        )
        for n in range(NAMES)
    ]
    rows += [
        ImportRow(
            "", each.statement, status="settled", paths=[] if n % 10 else [f"src/{n // 10}/**/*.py"]
        )
        for n, each in enumerate(crowd(max(count - NAMES, 20)))
    ]
    with Ledger(home, create=True) as ledger:
        import_decisions(ledger, rows, "benchmark")
        ledger.index.refresh()
        return tokens.create(ledger, "benchmark")


def _time_hooks(label: str, root: Path, home: Path, rounds: int) -> Iterator[Figure]:
    variables = environment(home, HOME=str(home.parent))

    def seconds(command: list[str], event: object, expected: str) -> float:
        started = time.perf_counter()
        output = subprocess.check_output(
            command, input=json.dumps(event), cwd=root, env=variables, text=True
        )
        if expected not in output:
            raise RuntimeError(f"the hook answered {output!r}")
        return time.perf_counter() - started

    for name, (event, expected) in _EVENTS.items():
        empty, hook = [], []
        for _ in range(rounds if (label, name) != ("local", "prompt") else 1):
            empty.append(seconds([sys.executable, "-c", "pass"], None, ""))
            session = event | {"session_id": os.urandom(8).hex()}
            hook.append(seconds([SLIPMARK, "hook", "claude-code"], session, expected))
        work, took = f"a hook, {label}: {name}", 1000 * median(hook)
        if name == "prompt":
            yield Figure(work, took, "ms", most=500 if label == "server" else None)
        else:
            yield Figure(work, took, "ms", ("an empty Python", 1000 * median(empty)), most=12)


def measure(run: Run) -> Iterator[Figure]:
    rounds = run.size(ROUNDS, 2)
    with tempfile.TemporaryDirectory() as folder:
        root, home, laptop = (Path(folder, name) for name in ("repository", "home", "laptop"))
        (root / "src/1").mkdir(parents=True)
        (root / "src/1/app.py").write_text(_CODE)
        subprocess.run(["git", "init", "--quiet", root], check=True)
        token = fill(home, run.size(DECISIONS))
        (home / ".env").write_text("SLIPMARK_EMBEDDING_MODEL=none\n")
        yield from _time_hooks("local", root, home, rounds)
        with serving(home) as (url, _):
            laptop.mkdir()
            (laptop / ".env").write_text(f"SLIPMARK_URL={url}\nSLIPMARK_TOKEN={token}\n")
            yield from _time_hooks("server", root, laptop, rounds)
