"""`slipmark doc`, and its page of the manual."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from slipmark.engines.documents import editor, patches, reading, rules, structure, text, versions
from slipmark.mcp_server.document_tools import Patch
from tests.cli.test_manual import blocks, table
from tests.engines.documents.folder import EXAMPLE, PLAN
from tests.needs import ROOT

PAGE = (ROOT / "docs" / "documents.md").read_text()
SAMPLE = Path("launch-plan.md")


@pytest.fixture(autouse=True)
def sample(tmp_path):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)


def test_the_tour_prints_what_the_manual_says(run, home):
    steps = "".join(blocks(PAGE, "console")).split("$ slipmark ")[1:]
    codes = []
    for line, *printed in map(str.splitlines, steps):
        ran = run(*shlex.split(line))
        assert [each.rstrip() for each in (ran.out + ran.err).splitlines()] == printed
        codes.append(ran.code)
    assert codes == [0, 0, 1, 0, 0]
    assert SAMPLE.read_text() == PLAN
    assert not home.exists()


def test_the_manual_has_the_real_rules_and_limits(tmp_path):
    assert table(PAGE, "Rules").keys() == rules.Rules.model_fields.keys()
    patch, shown_rules = blocks(PAGE, "json")
    assert shown_rules == Path(".slipmark/documents.json").read_text()
    given = Patch.parse(json.loads(patch))
    assert editor.Editor(tmp_path).patch(given.path, given.reason, given.operations).version == "v1"
    stated = re.findall(r"\d+", str(list(table(PAGE, "Limits").values())).replace(",", ""))
    assert list(map(int, stated)) == [
        *(text.MOST_BYTES // 2**20, text.MOST_LINES),
        *(structure.MOST_BLOCKS, structure.MOST_CELLS),
        *(patches.MOST_OPERATIONS, patches.MOST_CHARACTERS, editor.LONGEST_REASON),
        *(reading.MOST_LINES, reading.MOST_CHARACTERS, reading.MOST_HEADINGS),
        *(versions.REFUSALS_KEPT, rules.MOST_BYTES // 2**20),
    ]


def test_a_person_reviews_checks_and_renews(run):
    assert "No versions yet" in run("doc", "versions", SAMPLE).out
    assert run("doc", "check", SAMPLE).code == 0
    run("doc", "patch", SAMPLE, "--reason", "why\x1b[2J", "--insert-after", "twelve", "\x1b[2J")
    SAMPLE.write_text(PLAN.replace("$8,000", "$1"))
    listed = run("doc", "versions", SAMPLE).out
    assert "has changed since" in listed
    assert "\x1b" not in listed + run("doc", "diff", SAMPLE, "v0", "v1").out
    assert run("doc", "diff", SAMPLE, "--json").json["lines"] == [[19, 19]]
    checked = run("doc", "check", SAMPLE)
    assert (checked.code, "adds up to 17,001" in checked.out) == (1, True)
    assert run("doc", "renew", SAMPLE, "--json").json["id"] == "v3"
    assert run("doc", "report", SAMPLE, "--json").json["outside_edit_count"] == 1


def test_mistakes_get_a_message(run):
    assert "no file" in run("doc", "report", "gone.md").err
    assert "it has v0 to v0" in run("doc", "revert", SAMPLE, "v9").err
    assert "1 to 200 operations" in run("doc", "patch", SAMPLE, "--reason", "x").error
    assert "empty" in run("doc", "patch", SAMPLE, "--reason", "x", "--replace", "", "y").error


def stale_after(run, old, new):
    ran = run("doc", "patch", SAMPLE, "--reason", "why", "--replace", old, new, "--json")
    return sorted(each["by"] for each in ran.json["stale_verdicts"])


def attest(run, by, *arguments):
    ran = run("attest", "--by", by, "--verdict", "pass", "--subject", *arguments)
    assert ran.code == 0, ran.err


def test_a_change_names_the_verdicts_that_it_has_just_made_stale(run):
    Path("code.py").write_text("pass\n")
    Path("alias.md").symlink_to(SAMPLE)
    attest(run, "editor", SAMPLE)
    attest(run, "linked", "alias.md")
    attest(run, "tester", "code.py", "--against", SAMPLE)
    attest(run, "unrelated", "code.py")
    assert stale_after(run, "twelve", "ten") == ["editor", "linked", "tester"]
    assert stale_after(run, "2 March", "9 March") == []
    attest(run, "legal", SAMPLE)
    assert 'verdict "pass" by legal is now stale' in run("doc", "revert", SAMPLE, "v0").out


def test_a_change_made_from_a_subfolder_names_its_stale_verdicts(run, monkeypatch):
    Path("docs").mkdir()
    shutil.copy(SAMPLE, "docs")
    attest(run, "editor", "docs" / SAMPLE)
    monkeypatch.chdir("docs")
    assert stale_after(run, "twelve", "ten") == ["editor"]


def test_a_change_of_format_that_the_policy_forgives_makes_nothing_stale(run):
    rule = {"paths": ["*.md"], "hash": "normalised"}
    policy = Path(".slipmark/policy.json")
    policy.write_text(json.dumps({"schema": "slipmark/policy@1", "rules": [rule]}))
    attest(run, "editor", SAMPLE)
    assert stale_after(run, "six weeks.", "six weeks.  ") == []
    assert stale_after(run, "twelve", "ten") == ["editor"]
    attest(run, "editor", SAMPLE)
    policy.write_text("{")
    assert stale_after(run, "2 March", "9 March") == ["editor"]
