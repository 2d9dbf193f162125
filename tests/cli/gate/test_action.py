"""The GitHub Action: its definition, and its script as a runner would start it."""

import json
import os
import re
import runpy
import subprocess
import sys
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from packaging.requirements import Requirement

from slipmark.seed.slack import Sandbox
from tests.cli.gate.test_conflicts import policy_with
from tests.cli.running import FORKED
from tests.cli.test_manual import table
from tests.loopback import serving
from tests.needs import ROOT, program, shared
from tests.workflows.pulls import server as pulls

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
SCRIPT = ROOT / "action/run.py"


@pytest.fixture
def job(project, tmp_path, monkeypatch):
    monkeypatch.delenv("SLIPMARK_HOME")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("RUNNER_TEMP", str(tmp_path))
    monkeypatch.setenv("GITHUB_OUTPUT", str(tmp_path / "outputs"))
    monkeypatch.setenv("GITHUB_ACTION_PATH", str(ROOT))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    project.attest("app.py")
    project.commit()
    return SimpleNamespace(**runpy.run_path(SCRIPT))


def step_variables(inputs):
    values = {f"inputs.{name}": each["default"] for name, each in ACTION["inputs"].items()}
    values |= {"inputs.github-token": "", "steps.python.outputs.python-path": sys.executable}
    values |= {f"inputs.{name.replace('_', '-')}": value for name, value in inputs.items()}
    step = ACTION["runs"]["steps"][-1]
    return {name: values[each.strip("${} ")] for name, each in step["env"].items()}


def lend(installation, requirements):
    """Stands in for the package index: links these libraries and what they need, and no others."""
    for requirement in map(Requirement, requirements):
        if requirement.marker and not requirement.marker.evaluate({"extra": ""}):
            continue
        library = metadata.distribution(requirement.name)
        tops = {file.parts[0] for file in library.files} - {"..", "__pycache__"}
        new = [top for top in tops if not (installation.packages / top).exists()]
        for top in new:
            (installation.packages / top).symlink_to(library.locate_file(top))
        if new:
            lend(installation, library.requires or [])


@pytest.fixture
def step(job, monkeypatch, capfd, tmp_path):
    """Runs the script in this process, with `lend` in place of pip."""
    added = []
    monkeypatch.setattr(job.Installation, "add", lambda *call: added.extend(call[1]) or lend(*call))

    def step(**inputs):
        with monkeypatch.context() as patch:
            for name, value in (
                step_variables(inputs) | dict.fromkeys(job.SETTINGS.values(), "")
            ).items():
                patch.setenv(name, value)
            code = job.main()
        result = (tmp_path / "outputs").read_text().splitlines()[-1]
        return SimpleNamespace(code=code, result=result, log=capfd.readouterr().out, added=added)

    return step


@pytest.fixture
def run(monkeypatch, capfd):
    """As the usual fixture, which cannot be used together with capfd."""

    def run(*arguments):
        done = subprocess.run([*FORKED, *arguments])
        return SimpleNamespace(code=done.returncode, err=capfd.readouterr().err)

    return run


def test_actionlint_accepts_the_steps_and_the_manual_lists_the_inputs(project):
    # It reads only workflows, so the composite steps are given to it as a reusable one.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    outputs = {name: each["value"] for name, each in ACTION["outputs"].items()}
    jobs = {
        "gate": {"runs-on": "ubuntu-latest", "outputs": outputs, "steps": ACTION["runs"]["steps"]}
    }
    workflow = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": jobs}
    project.write(".github/workflows/action.yml", yaml.safe_dump(workflow, width=200))
    project.write(".github/workflows/ci.yml", (ROOT / ".github/workflows/ci.yml").read_text())
    linted = subprocess.run([program("actionlint")], capture_output=True, text=True)
    assert (linted.returncode, linted.stdout) == (0, "")
    manual = (ROOT / "docs/adopting.md").read_text()
    assert list(table(manual, "The GitHub Action")) == list(ACTION["inputs"])


def test_the_step_imports_nothing_from_the_repository_and_runs_no_input(project, job, tmp_path):
    lend(job.Installation(), job.GATE_LIBRARIES)
    for module in ("click", "venv", "pip", "slipmark", "engines", "sitecustomize"):
        project.write(f"{module}.py", "open('ran', 'w')")
    variables = step_variables({"require": " app.py \n\n$(touch ran) ##[error]x\n"})
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", ACTION["runs"]["steps"][-1]["run"]],
        env=os.environ | variables | {"PYTHONPATH": "."},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, (tmp_path / "outputs").read_text()) == (1, "result=refused\n")
    quoted = (
        r"::stop-commands::(\w+)\n.*1 verified · 1 refused.*\n::\1::\n::error[^\n]*Gate refused"
    )
    assert re.match(quoted, done.stdout, re.DOTALL)
    assert not Path("ran").exists()


def test_warn_with_no_ledger_installs_no_more_than_the_gate(project, job, step):
    project.write(".slipmark/policy.json", json.dumps(policy_with("warn")))
    done = step()
    assert (done.code, done.added) == (0, job.GATE_LIBRARIES)
    assert "Conflicts were not looked for" in done.log


def test_the_gates_annotations_are_written_outside_the_quoted_report(job, capfd):
    annotation = "::error file=a.py,line=2,title=Slipmark::This adds something."
    job.show(f"{annotation}\n\n  ✗ invalid   ::error file=b.py::Quoted\n")
    first, *quoted, resume, last = capfd.readouterr().out.splitlines()
    assert (resume, last) == (f"::{first.rpartition(':')[2]}::", annotation)
    assert "b.py" in quoted[-1]


def test_report_only_forgives_a_refusal_and_not_a_failure_to_check(project, step):
    passed = step()
    assert (passed.code, passed.result) == (0, "result=passed")
    project.write("app.py", "edited\n")
    reported = step(fail_on_refusal="false")
    assert (reported.code, reported.result, "::warning" in reported.log) == (
        0,
        "result=refused",
        True,
    )
    broken = step(fail_on_refusal="false", policy_from="origin/nope")
    assert (broken.code, broken.result, "::error" in broken.log) == (2, "result=refused", True)


def test_report_only_forgives_a_ledger_that_cannot_be_asked(project, step):
    (path,) = project.root.glob(".slipmark/attestations/*.json")
    cites = {"schema": "slipmark/attestation@2", "decisions": [{"ref": "D-1", "entry": "a" * 64}]}
    path.write_text(json.dumps(json.loads(path.read_text()) | cites))
    assert step().code == 2
    with serving(lambda *_: (503, "down")) as url:
        for inputs in ({}, {"slipmark_url": url, "slipmark_token": "t"}):
            ran = step(fail_on_refusal="false", **inputs)
            assert (ran.code, ran.result) == (0, "result=refused"), ran.log
            assert re.search("::warning.*cannot check decisions", ran.log)


def test_sigstore_is_installed_only_for_a_signature(project, step, job):
    assert step().added == job.GATE_LIBRARIES
    project.write("src/pay.ts", "export const fee = 2;\n")
    project.write(
        "signed/a.json", shared("data/slipmark/signed/signed-attestation.json").read_text()
    )
    ran = step(dir="signed", require_signed="true", trusted_signers="x\nhttps://github.com/*")
    assert (ran.code, ran.added[-1]) == (0, "sigstore>=4.6,<4.7"), ran.log


@pytest.mark.parametrize("depth", [[], ["--depth=1"]])
def test_the_base_is_fetched_for_its_policy_and_a_full_clone_stays_full(
    project, step, tmp_path, monkeypatch, depth
):
    project.git("branch", "feature")
    project.write(".slipmark/policy.json", '{"schema": "slipmark/policy@1", "require": ["b.py"]}')
    project.commit()
    only = ["--single-branch", "--branch=feature", *depth]
    project.git("clone", "--quiet", *only, project.root.as_uri(), tmp_path / "clone")
    monkeypatch.chdir(tmp_path / "clone")
    monkeypatch.setenv("GITHUB_BASE_REF", "main")
    ran = step()
    assert (ran.code, "b.py is required" in ran.log) == (1, True), ran.log
    assert project.git("rev-parse", "--is-shallow-repository") == ("true" if depth else "false")
    monkeypatch.setenv("GITHUB_BASE_REF", "gone")
    assert re.search("::warning.*Could not fetch gone.*::error", step().log, re.DOTALL)


def test_a_merge_queue_is_judged_by_the_policy_of_its_branch(project, step, tmp_path, monkeypatch):
    project.write(".slipmark/policy.json", '{"schema": "slipmark/policy@1", "require": ["b.py"]}')
    project.commit()
    project.git("checkout", "-qb", "gh-readonly-queue/main/pr-7-abc")
    project.git("rm", "-q", ".slipmark/policy.json")
    project.commit()
    project.git("clone", "--quiet", "--single-branch", project.root.as_uri(), tmp_path / "clone")
    monkeypatch.chdir(tmp_path / "clone")
    assert step().code == 0
    event = tmp_path / "event.json"
    event.write_text(json.dumps({"merge_group": {"base_ref": "refs/heads/main"}}))
    monkeypatch.setenv("GITHUB_EVENT_NAME", "merge_group")
    monkeypatch.setenv("GITHUB_EVENT_PATH", str(event))
    ran = step()
    assert (ran.code, "b.py is required" in ran.log) == (1, True), ran.log


def test_the_step_tells_python_where_its_library_is(tmp_path):
    python = tmp_path / "x64/bin/python"
    python.parent.mkdir(parents=True)
    python.write_text('#!/bin/sh\necho "$LD_LIBRARY_PATH"\n')
    python.chmod(0o755)
    command = ["bash", "-ec", ACTION["runs"]["steps"][-1]["run"]]
    variables = os.environ | {"PYTHON": str(python), "LD_LIBRARY_PATH": "/theirs"}
    printed = subprocess.check_output(command, env=variables, text=True)
    assert printed == f"{tmp_path}/x64/lib:/theirs\n"


@pytest.mark.parametrize(
    ("fork", "has_data", "outcome"),
    [
        ("true", False, pytest.skip.Exception),
        ("true", True, pytest.fail.Exception),
        ("false", False, pytest.fail.Exception),
    ],
)
def test_our_own_ci_skips_for_lack_of_data_only_in_a_fork(
    tmp_path, monkeypatch, fork, has_data, outcome
):
    workflow = yaml.safe_load((ROOT / ".github/workflows/ci.yml").read_text())
    (variable,) = workflow["jobs"]["check"]["steps"][-1]["env"]
    monkeypatch.setenv(variable, fork)
    monkeypatch.setenv("CI", "true")
    monkeypatch.setattr("tests.needs.ROOT", tmp_path / "clone")
    if has_data:
        (tmp_path / "shared").mkdir()
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception)) as raised:
        shared("data/none.json")
    assert raised.type is outcome


def test_an_upload_gets_the_gates_flags_and_cannot_change_its_result(
    project, step, job, monkeypatch
):
    commands, command = [], job.Installation.run
    monkeypatch.setattr(
        job.Installation, "run", lambda *call: commands.append(call[1:]) or command(*call)
    )
    project.git("branch", "base", "HEAD^")
    with serving(lambda *_: (401, {"error": "no"})) as url:
        inputs = {"scope": "changed", "coverage_base": "base", "coverage_ignore": "a\nb"}
        ran = step(cloud="true", cloud_url=url, slipmark_token="t", **inputs)
    assert (ran.code, "::warning title=Slipmark::The run was not sent" in ran.log) == (0, True)
    assert "Slipmark Cloud: not recorded" in ran.log
    flags = "--dir .slipmark/attestations --scope changed --coverage diff --base base"
    flags = [*flags.split(), "--ignore", "a", "--ignore", "b"]
    assert commands == [("verify", *flags), ("upload", *flags, "--url", url, "--strict")]


def test_an_upload_is_recorded_and_gives_the_proof_url(step, tmp_path, monkeypatch):
    with Sandbox() as slack, pulls.serving(slack, tmp_path, bot=False) as server:
        commit = server.project.push(app="print(2)")
        monkeypatch.chdir(server.project.folder)
        monkeypatch.setenv("GITHUB_REPOSITORY", pulls.REPO)
        monkeypatch.setenv("GITHUB_REF", f"refs/pull/{pulls.PULL.number}/merge")
        url, token = (server.project.settings[each] for each in ("SLIPMARK_URL", "SLIPMARK_TOKEN"))
        ran = step(cloud="true", slipmark_url=url, slipmark_token=token)
        assert (ran.code, "recorded as run" in ran.log) == (1, True), ran.log
        run = server.pull().run
    assert (run.commit, run.claimed, run.passed) == (commit, "refused", False)
    outputs = (tmp_path / "outputs").read_text().splitlines()
    assert outputs == [f"proof-url={pulls.PUBLIC_URL}{run.page}", "result=refused"]
