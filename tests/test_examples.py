import os
import subprocess
import sys
from pathlib import Path

import pytest

from slipmark.seed import company
from tests.cli.running import environment, serving
from tests.needs import ROOT


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    token = company.found_ledger(folder / "server")
    with serving(folder / "server") as server:
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        settings = environment(
            folder / "none", SLIPMARK_URL=server.url, SLIPMARK_TOKEN=token, PATH=path
        )

        def run(name, *arguments, cwd=folder):
            interpreter = sys.executable if name.endswith(".py") else "sh"
            command = [interpreter, ROOT / "examples" / name, *arguments]
            return subprocess.run(command, env=settings, cwd=cwd, capture_output=True, text=True)

        yield run


def test_the_ci_job_fails_on_a_file_that_follows_a_reversed_decision(run, tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    for ref, code in (("D-4", 0), ("D-1", 1)):
        (tmp_path / "build.yml").write_text(f"# Follows {ref}\n")
        subprocess.run(["git", "add", "."], cwd=tmp_path, check=True)
        ran = run("ci_job.sh", cwd=tmp_path)
        assert ran.returncode == code
    assert "build.yml" in ran.stdout
    assert "GitHub Actions" in ran.stdout


def test_the_editors_assistant_shows_what_binds_before_what_it_replaced(run):
    lines = run("editor_assistant.py", "Friday deploys").stdout.splitlines()
    assert [line.split()[:2] for line in lines] == [["D-9", "settled"], ["D-2", "superseded"]]


def test_the_coding_agent_follows_what_binds_and_otherwise_proposes(run):
    known = run("coding_agent.py", "Add a Jenkins job to CI")
    assert (known.returncode, known.stdout.splitlines()[1]) == (0, "CI runs on GitHub Actions")
    new = run("coding_agent.py", "Translate the mobile onboarding into Welsh")
    assert new.returncode == 1
    assert "does not bind until a person ratifies it" in new.stdout
