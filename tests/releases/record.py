"""Keep what this release writes, with its answers about it: `python -m tests.releases.record`.

The data is fictional, and the ledger's key guards nothing.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import slipmark
from tests.ledger.sample import live_every_kind
from tests.ledger.team import Team
from tests.slipmark.running import COMMAND, environment

PLAN = "\ufeff# Plan\r\n\r\nThe beta opens on 2 March.\r\n\r\n" + "Nothing else moves.\r\n" * 9
LOCK = {
    "key": "greets",
    "target": {"command": "git stripspace"},
    "fixture": {"text": "hello"},
    "assertions": [{"name": "says_hello", "type": "contains", "value": "hello"}],
}
QUESTIONS = (
    "decisions --all-channels",
    "history D-1",
    "binding D-1",
    "status acme/api#7",
    "token list",
    "ledger verify",
    "verify",
    "doc versions plan.md",
    "doc report plan.md",
)


def run(folder, line):
    return subprocess.run(
        [*COMMAND, *line.split()],
        cwd=folder / "project",
        env=environment(folder / "home"),
        capture_output=True,
        encoding="utf-8",
    )


def ask(folder, question):
    done = run(folder, f"{question} --json")
    assert done.stdout, done.stderr
    return {"code": done.returncode, "json": json.loads(done.stdout)}


def _write(folder):
    def do(line, code=0):
        done = run(folder, line)
        assert done.returncode == code, done

    team, project = Team(folder / "home"), folder / "project"
    with team.ledger:
        live_every_kind(team)
        team.rule(required=1)
        first = team.settle("queue: zebra one")
        team.settle("queue: zebra two", replaces=[first])
        cited = team.settle("plan: the beta is in March")
    subprocess.run(["git", "init", "--quiet", project], check=True)
    (project / "plan.md").write_bytes(PLAN.encode())
    (project / "schema.sql").write_text("CREATE TABLE orders (id integer);\n")
    do("doc patch plan.md --reason slipped --replace 2 9")
    do("doc patch plan.md --reason missed --replace absent text", 1)
    for verdict in ("fail", "pass --reverse mistaken"):
        do(f"attest --by reviewer --verdict {verdict} --subject schema.sql --against plan.md")
    do(f"attest --by editor --verdict pass --subject plan.md --decision D-{cited}")
    for code, text in enumerate(("hello", "goodbye")):
        pack = {"id": "greeter", "locks": [LOCK | {"fixture": {"text": text}}]}
        (project / "pack.json").write_text(json.dumps(pack))
        do("pack.json --history history.json", code)
    do("ledger backup ../ledger.backup")
    (folder / "receipt.json").write_text(run(folder, f"ledger receipt D-{cited}").stdout)
    (folder / "key.txt").write_text(run(folder, "ledger key").stdout)
    answers = {question: ask(folder, question) for question in QUESTIONS}
    (folder / "answers.json").write_text(json.dumps(answers, indent=1) + "\n")
    shutil.rmtree(project / ".git")


if __name__ == "__main__":
    archive = Path(__file__).with_name(f"{slipmark.version()}.zip")
    if archive.exists():
        sys.exit(f"{archive.name} exists, and what a release wrote never changes")
    with TemporaryDirectory() as folder:
        _write(Path(folder))
        shutil.make_archive(str(archive.with_suffix("")), "zip", folder)
