import json
import subprocess
from types import SimpleNamespace

import pytest
import yaml

from slipmark.engines.gate.hidden.scan import scan
from slipmark.engines.gate.setup import source
from slipmark.engines.gate.setup.init import WORKFLOW
from slipmark.engines.gate.setup.instructions import BLOCK
from tests.needs import ROOT, program

GITHUB = "https://github.com/acme/tools.git@v1"
ELSEWHERE = "https://git.acme.example/tools/gate.git@v2"


@pytest.fixture(autouse=True)
def installed_from(monkeypatch):
    note = {}
    distribution = SimpleNamespace(read_text=lambda name: json.dumps(note))
    monkeypatch.setattr(source, "metadata", SimpleNamespace(distribution=lambda _: distribution))
    return note


def actions(ran):
    return {each["path"]: each["action"] for each in ran.json["files"]}


def steps(project):
    return yaml.safe_load(project.read(WORKFLOW))["jobs"]["verify"]["steps"]


def test_a_second_run_changes_nothing_and_nothing_written_is_hidden(project, run):
    for path in (".claude/x.json", ".cursor/x.json", ".github/copilot-instructions.md"):
        project.write(path, "{}\n")
    project.commit()
    assert "+ create AGENTS.md" in run("init", "--dry-run").out
    assert project.git("status", "--porcelain") == ""
    first = actions(run("init", "--json"))
    assert list(first.values()) == [*["create"] * 4, "update", *["create"] * 6]
    assert project.read("CLAUDE.md") == "@AGENTS.md\n"
    assert [scan(path, project.read(path).encode()) for path in first] == [[]] * 11
    assert set(actions(run("init", "--json")).values()) == {"skip"}


def test_a_new_policy_has_unique_names_and_an_existing_one_is_only_told(project, run):
    assert '"names"' not in run("init").out
    project.attest("app.py")
    assert len(list(project.root.glob(".slipmark/attestations/reviewer--app.py--*.json"))) == 1
    theirs = '{"schema": "slipmark/policy@1"}'
    project.write(".slipmark/policy.json", theirs)
    assert 'add "records": {"names": "unique"}' in run("init").out
    assert project.read(".slipmark/policy.json") == theirs


def test_a_new_policy_warns_of_conflicts_and_an_existing_one_is_only_told(project, run):
    assert '"conflicts"' not in run("init").out
    assert json.loads(project.read(".slipmark/policy.json"))["decisions"] == {"conflicts": "warn"}
    project.attest("app.py")
    assert run("verify").code == 0
    project.write(".slipmark/policy.json", '{"schema": "slipmark/policy@1"}')
    assert 'add "decisions": {"conflicts": "warn"}' in run("init").out


@pytest.mark.parametrize("branch", ["master", "1.0", "trunk"])
def test_the_workflow_runs_on_the_default_branch_and_in_a_merge_queue(project, run, branch):
    project.git("branch", "-m", branch)
    if branch == "trunk":
        project.git("update-ref", "refs/remotes/origin/trunk", "HEAD")
        project.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/trunk")
    if branch != "1.0":
        project.git("checkout", "-qb", "feature")
    assert "merge queue" not in run("init").out
    events = yaml.safe_load(project.read(WORKFLOW))[True]
    assert events == {"pull_request": None, "merge_group": None, "push": {"branches": [branch]}}
    project.write(WORKFLOW, project.read(WORKFLOW).replace("  merge_group:\n", ""))
    assert "merge queue" in run("init").out


def test_parts_can_be_left_out(project, run):
    assert len(actions(run("init", "--no-workflow", "--no-agents", "--json"))) == 2
    assert run("init", "--help").code == 0
    assert not (project.root / "AGENTS.md").exists()


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_text_around_the_block_survives(project, run, newline):
    around = "\ufeff# Ours\n\n{}\n\nAfter \\1\n"
    old = "<!-- slipmark:begin -->\nold\n<!-- slipmark:end -->"
    project.write("AGENTS.md", around.format(old).replace("\n", newline))
    project.write("CLAUDE.md", f"@AGENTS.md{newline}")
    assert actions(run("init", "--json"))["CLAUDE.md"] == "skip"
    assert project.read("AGENTS.md") == around.format(BLOCK).replace("\n", newline)


@pytest.mark.parametrize("content", [b"<!-- slipmark:begin -->\nours\n", "é".encode("utf-16")])
def test_a_file_that_cannot_be_edited_safely_stops_everything(project, run, content):
    (project.root / "AGENTS.md").write_bytes(content)
    assert "AGENTS.md" in run("init").error
    assert project.git("status", "--porcelain") == "?? AGENTS.md"


@pytest.mark.parametrize("link", ["AGENTS.md", ".github", ".slipmark", ".cursor"])
def test_nothing_is_written_through_a_link(project, run, tmp_path, link):
    (tmp_path / "outside").mkdir()
    (project.root / link).symlink_to(tmp_path / "outside" / ("x.md" if link == "AGENTS.md" else ""))
    assert "link" in run("init").error
    assert list((tmp_path / "outside").iterdir()) == []
    assert project.git("status", "--porcelain") == f"?? {link}"


@pytest.mark.parametrize(("link", "real"), [("CLAUDE.md", "AGENTS.md"), ("AGENTS.md", "CLAUDE.md")])
def test_two_names_for_one_file_get_one_block(project, run, link, real):
    project.write(real, "Ours\n")
    (project.root / link).symlink_to(real)
    assert actions(run("init", "--json"))[link] == "skip"
    assert project.read(link) == f"Ours\n\n{BLOCK}\n"


def test_edits_to_the_workflow_survive_a_new_source(project, run):
    run("init", "--from", GITHUB)
    checkout, gate = steps(project)
    assert (checkout["with"], gate["with"]["scope"]) == ({"fetch-depth": 0}, "changed")
    assert (gate["uses"], gate["with"]["fail-on-refusal"]) == ("acme/tools@v1", "false")
    edited = project.read(WORKFLOW).replace('"false"', '"true"') + "          require: app.py\n"
    project.write(WORKFLOW, edited)
    run("init")
    run("init", "--from", ELSEWHERE)
    assert "git.acme.example/tools/gate.git v2" in steps(project)[1]["run"]
    run("init", "--from", GITHUB)
    assert project.read(WORKFLOW) == edited
    run("init", "--force", "--from", GITHUB)
    assert steps(project)[1]["with"] == gate["with"] | {"fail-on-refusal": "true"}


def test_a_workflow_written_by_hand_stays_until_told(project, run):
    theirs = "jobs:\n  verify:\n    steps:\n    - name: Gate\n      uses: old/Slipmark@v0.7.0\n"
    project.write(WORKFLOW, theirs)
    assert actions(run("init", "--json"))[WORKFLOW] == "skip"
    run("init", "--from", GITHUB)
    assert steps(project) == [{"name": "Gate", "uses": "acme/tools@v1"}]
    project.write(WORKFLOW, "name: Other\n")
    assert "--force" in run("init", "--from", GITHUB).error
    assert actions(run("init", "--force", "--json"))[WORKFLOW] == "update"


def test_a_long_step_before_ours_is_left_alone(project, run):
    run("init", "--from", GITHUB)
    script = "      - run: |\n" + "            make\n" * 60
    edited = project.read(WORKFLOW).replace("      - uses: acme", f"{script}      - uses: acme")
    project.write(WORKFLOW, edited)
    run("init", "--from", GITHUB.replace("v1", "v3"))
    assert project.read(WORKFLOW) == edited.replace("@v1", "@v3")


def test_an_unknown_source_is_asked_for_and_filled_in_later(project, run, installed_from):
    assert "slipmark init --from GIT_URL@REF" in run("init").out
    failed = subprocess.run(["bash", "-ec", steps(project)[1]["run"]], capture_output=True)
    assert (failed.returncode, b"init --from" in failed.stdout) == (2, True)
    installed_from["url"] = "https://ana:secret@github.com/acme/tools"
    installed_from["vcs_info"] = {"vcs": "git", "commit_id": "a" * 40}
    assert "secret" not in run("init").out
    assert [step["uses"] for step in steps(project)][1:] == [f"acme/tools@{'a' * 40}"]


def test_a_copy_installed_from_a_clone_names_the_clones_origin(project, installed_from):
    installed_from |= {"url": project.root.as_uri(), "dir_info": {"editable": True}}
    assert source.installed_source() is None
    project.git("remote", "add", "origin", "git@github.com:acme/tools.git")
    assert source.installed_source().action == f"acme/tools@{project.git('rev-parse', 'HEAD')}"


@pytest.mark.parametrize(
    "address", ["slipmark", "", "/a/clone", "https://h/a@-x", "https://h/a;b", "https://h/${{a}}"]
)
def test_only_a_plain_git_address_is_a_source(project, run, address):
    assert "--from takes" in run("init", "--from", address).error


def test_the_fetch_step_brings_the_action_and_leaves_the_tree_clean(project, run, tmp_path):
    project.git("clone", "--quiet", ".", tmp_path / "tools/gate.git")
    project.git("-C", tmp_path / "tools/gate.git", "tag", "v2")
    project.git(
        "config", "--global", f"url.{tmp_path.as_uri()}.insteadOf", "https://git.acme.example"
    )
    run("init", "--from", ELSEWHERE)
    project.commit()
    _, fetch, gate = steps(project)
    subprocess.run(["bash", "-ec", fetch["run"]], check=True)
    assert (project.root / gate["uses"] / "app.py").is_file()
    assert project.git("status", "--porcelain") == ""


@pytest.mark.parametrize("flags", [[], ["--from", GITHUB], ["--from", ELSEWHERE]])
def test_actionlint_accepts_the_workflow_and_its_use_of_the_action(project, run, flags):
    run("init", *flags)
    project.write(".git/slipmark-action/action.yml", (ROOT / "action.yml").read_text())
    linted = subprocess.run([program("actionlint")], capture_output=True, text=True)
    assert (linted.returncode, linted.stdout) == (0, "")
