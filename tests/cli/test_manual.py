"""Checks the manual against the code."""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from slipmark.config.rules_file import load_rules
from slipmark.config.settings import load_settings
from slipmark.ledger import limits
from slipmark.ledger.preflight.applicable import MOST_BINDING
from slipmark.ledger.rules import ApprovalRule
from slipmark.mcp_server import stdio_lines
from slipmark.web.wire import BODY_BYTES
from slipmark.workflows.importing import records
from slipmark.workflows.service.ledger_api import MOST_PATHS
from slipmark.workflows.service.quotas import PER_MINUTE
from tests import references
from tests.cli.running import environment
from tests.needs import ROOT

PAGES = {page.stem: page.read_text() for page in (ROOT / "docs").glob("*.md")}


def table(page, heading):
    """The first table under a heading, as the rest of each row by its first cell."""
    rows = re.search(r"\|---.*\n((?:\|.*\n)+)", page.partition(f"# {heading}\n")[2])[1]
    cells = [row.strip("| ").split(" | ") for row in rows.replace("| |", "|  |").splitlines()]
    return {first.strip("`"): rest for first, *rest in cells}


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)
    assert found
    return found


def prose(path):
    return re.sub(r"```.*?```", "", path.read_text(), flags=re.DOTALL)


def anchors(path):
    headings = re.findall(r"^#+ (.*)", prose(path).lower(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", references.PAGES, ids=lambda page: page.name)
def test_the_references_are_current(page):
    assert references.SECTION.search(page.read_text())
    assert page.read_text() == references.generated(page), "run `python -m tests.references`"


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "examples/README.md"]
    broken = []
    for page in pages:
        for name, anchor in re.findall(r'(?:\]\(|src=")(?!http)([^)"#]*)#?([^)"]*)', prose(page)):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []
    readme = (ROOT / "README.md").read_text()
    assert [name for name in PAGES if f"(docs/{name}.md)" not in readme] == []


def test_every_approval_rule_and_import_key_is_listed():
    assert table(PAGES["settings"], "Who may approve").keys() == ApprovalRule.model_fields.keys()
    assert table(PAGES["importing"], "JSONL").keys() == set(records.KEYS)


@pytest.mark.parametrize(
    ("what", "figures"),
    [
        ("A statement", [limits.STATEMENT]),
        ("A reason", [limits.REASON]),
        ("A quote", [limits.QUOTE]),
        ("Details", [limits.DETAILS]),
        ("Ruled-out options", [limits.OPTIONS, limits.OPTION, limits.OPTION_WHY]),
        ("A link or import key", [limits.PERMALINK]),
        ("A name", [limits.NAME]),
        ("A decision's paths", [limits.PATHS, limits.PATH, limits.ALL_PATHS]),
        ("Decisions replaced by one", [limits.REPLACES]),
        ("A topic or query", [limits.TOPIC]),
        ("A preflight", [MOST_PATHS, MOST_BINDING]),
        ("An HTTP request's body", [BODY_BYTES // 1024]),
        (
            "An MCP message on standard input",
            [stdio_lines.MOST_BYTES // 2**20, stdio_lines.MOST_VALUES, stdio_lines.MOST_DEPTH],
        ),
        ("One token's proposals", [PER_MINUTE["proposals"]]),
        ("One token's recorded activity", [PER_MINUTE["activities"]]),
        ("One token's verifications", [PER_MINUTE["verifications"]]),
    ],
)
def test_each_limit_is_the_real_one(what, figures):
    [stated] = table(PAGES["cli"], "Limits")[what]
    assert [int(n) for n in re.findall(r"\d+", stated.replace(",", ""))] == figures


def test_the_examples_work(run, home, tmp_path, capsys):
    (tmp_path / "rows").write_text(blocks(PAGES["importing"], "jsonl")[0])
    assert run("import", "rows", "--json").json["added"] == 2
    exec(blocks(PAGES["tools"], "python")[0], {})
    assert capsys.readouterr().out == "D-2 Move the primary datastore to Aurora\n"
    (home / "slipmark.toml").write_text(blocks(PAGES["settings"], "toml")[0])
    assert load_rules(load_settings()).for_channel("C0123ABCD").required == 2
    assert all(map(json.loads, blocks(PAGES["agents"], "json")))
    assert all(map(tomllib.loads, blocks(PAGES["agents"], "toml")))


def test_the_tutorial_prints_what_it_says(tmp_path):
    steps = "".join(blocks(PAGES["tutorial"], "console")).removeprefix("$ ").split("\n$ ")
    commands, expected = zip(*((step + "\n").split("\n", 1) for step in steps), strict=True)
    git = {f"GIT_{who}_{key}": "a" for who in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-c", "\necho ----\n".join(commands)],
        env=environment(tmp_path, PATH=path, TMPDIR=str(tmp_path), **git),
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    for printed, lines in zip(done.stdout.split("----\n"), expected, strict=True):
        assert [line for line in lines.splitlines() if line not in printed] == [], done.stderr
