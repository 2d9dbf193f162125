"""The hooks as whole processes, against an empty Python: `python -m benchmarks.hooks [COUNT]`.

The settings are in the data folder's .env. Each figure is a median of runs, by the clock.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from benchmarks.crowd import crowd
from slipmark.ledger import tokens
from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from slipmark.ledger.decisions.parts import RuledOut
from slipmark.ledger.store import Ledger

SLIPMARK = [sys.executable, "-m", "slipmark"]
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


@contextmanager
def serving(environment: dict[str, str]) -> Iterator[str]:
    """Run `slipmark serve`, and yield its address."""
    command = [*SLIPMARK, "serve", "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, env=environment, text=True, **pipes) as server:  # type: ignore[call-overload]
        try:
            words = (word for line in server.stdout for word in line.split())
            yield "/".join(next(w for w in words if w.startswith("http://")).split("/")[:3])
        finally:
            server.terminate()


def measure(label: str, root: Path, environment: dict[str, str]) -> None:
    def seconds(command: list[str], event: object, expected: str) -> float:
        started = time.perf_counter()
        output = subprocess.check_output(
            command, input=json.dumps(event), cwd=root, env=environment, text=True
        )
        if expected not in output:
            raise RuntimeError(f"the hook answered {output!r}")
        return time.perf_counter() - started

    for name, (event, expected) in _EVENTS.items():
        empty, hook = [], []
        for _ in range(ROUNDS if (label, name) != ("local", "prompt") else 1):
            empty.append(seconds([sys.executable, "-c", "pass"], None, ""))
            session = event | {"session_id": os.urandom(8).hex()}
            hook.append(seconds([*SLIPMARK, "hook", "claude-code"], session, expected))
        ratio = median(each / before for each, before in zip(hook, empty, strict=True))
        print(f"{label}, {name}: {median(hook):.2f} s, {ratio:.1f}× an empty Python")


def main(folder: Path, count: int) -> None:
    root, home, laptop = folder / "repository", folder / "home", folder / "laptop"
    (root / "src/1").mkdir(parents=True)
    (root / "src/1/app.py").write_text(_CODE)
    subprocess.run(["git", "init", "--quiet", root], check=True)
    token = fill(home, count)
    (home / ".env").write_text("SLIPMARK_EMBEDDING_MODEL=none\n")
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "SLIPMARK_HOME": str(home)}
    print(f"{count:,} decisions, {NAMES:,} ruled-out names")
    measure("local", root, environment)
    with serving(environment) as url:
        laptop.mkdir()
        (laptop / ".env").write_text(f"SLIPMARK_URL={url}\nSLIPMARK_TOKEN={token}\n")
        measure("server", root, environment | {"SLIPMARK_HOME": str(laptop)})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 100_000)
