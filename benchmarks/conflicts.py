"""How often conflicts are found in code and in plans.

python -m benchmarks.conflicts [code] [plans]
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.processes import SLIPMARK
from slipmark.engines.language.embedding import load_embedder
from slipmark.engines.language.matching import Matcher
from slipmark.ledger.access import PUBLIC
from slipmark.ledger.decisions.binding import is_binding
from slipmark.ledger.store import Ledger

SHARED = Path(__file__).parents[2] / "shared" / "data"


class Team:
    """A ledger and a git repository, which are used through the command line alone."""

    def __init__(self, folder: Path, rows: list[dict[str, object]]) -> None:
        self.root = folder / "repository"
        self.root.mkdir(parents=True)
        self.environment = os.environ | {
            "SLIPMARK_HOME": str(folder / "home"),
            "SLIPMARK_EMBEDDING_MODEL": "none",
        }
        (folder / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
        self.run(SLIPMARK, "import", str(folder / "rows.jsonl")).check_returncode()
        self.run("git", "init", "--quiet")

    def run(self, *command: str) -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(command, cwd=self.root, env=self.environment, capture_output=True)

    def write(self, path: str, text: str | None) -> None:
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            (self.root / path).unlink(missing_ok=True)
        else:
            (self.root / path).write_text(text)

    def commit(self) -> None:
        self.run("git", "add", "--all")
        who = ("-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com")
        self.run("git", *who, "commit", "--allow-empty", "-m", "Before").check_returncode()


def code(folder: Path) -> None:
    data = json.loads((SHARED / "changes.json").read_bytes())
    team = Team(folder, [{k: v for k, v in each.items() if v} for each in data["decisions"]])
    keys = {each["statement"]: each["key"] for each in data["decisions"]}
    cases, flagged = Counter[str](), Counter[str]()
    for change in data["changes"]:
        for path, texts in change["files"].items():
            team.write(path, texts["before"])
        team.commit()
        for path, texts in change["files"].items():
            team.write(path, texts["after"])
        rows = json.loads(team.run(SLIPMARK, "conflicts", "--json").stdout)["conflicts"]
        found = {keys[each["statement"]] for each in rows}
        kind = change["kind"] if change["conflicts"] else "clean"
        cases[kind] += 1
        flagged[kind] += bool(found & set(change["conflicts"]) if change["conflicts"] else found)
    for kind in sorted(cases):
        print(f"{kind} changes flagged: {flagged[kind]} of {cases[kind]}")


def plans(folder: Path) -> None:
    cases, flagged = Counter[str](), Counter[str]()
    for questions in sorted((SHARED / "records").glob("*.json")):
        home = folder / questions.stem
        command = [SLIPMARK, "import", str(questions.with_suffix("")), "--status", "settled"]
        environment = os.environ | {"SLIPMARK_HOME": str(home)}
        subprocess.run(command, env=environment, check=True, capture_output=True)
        with Ledger(home, matcher=Matcher(load_embedder())) as ledger:
            for query in json.loads(questions.read_bytes())["queries"]:
                kind = "conflicting" if query["stance"] == "conflicts" else "other"
                cases[kind] += 1
                flagged[kind] += bool(is_binding(ledger, PUBLIC, query["q"]).conflicts)
    for kind in sorted(cases):
        print(f"{kind} queries called a conflict: {flagged[kind]} of {cases[kind]}")


if __name__ == "__main__":
    parts = {"code": code, "plans": plans}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
