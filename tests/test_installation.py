"""Slipmark as it is installed, away from the clone."""

import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.needs import ROOT, missing
from tests.slipmark.running import environment


def wheel(folder):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    return next(folder.glob("*.whl"))


def git_url(folder):
    if not (ROOT / ".git").exists():
        missing("needs a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_demo_runs_from_an_installed_copy_inside_someone_elses_project(tmp_path, source):
    venv.create(tmp_path / "env")
    python = tmp_path / "env/bin/python"
    # The libraries are borrowed, so no index is needed. The clone's own link is not followed.
    (packages,) = (tmp_path / "env/lib").glob("*/site-packages")
    (packages / "libraries.pth").write_text("\n".join(site.getsitepackages()))
    install = ["install", "--quiet", "--no-deps", "--no-build-isolation", "--ignore-installed"]
    subprocess.run([python, "-m", "pip", *install, source(tmp_path)], check=True)

    project = tmp_path / "project"
    for room in ("bot", "ledger", "seed"):
        (project / room).mkdir(parents=True)
        (project / room / "__init__.py").write_text("raise SystemExit('not ours')")
    where = subprocess.check_output([python, "-Ic", "import seed; print(seed.__file__)"], text=True)
    assert Path(where.strip()).is_relative_to(packages)
    story = subprocess.check_output(
        [tmp_path / "env/bin/slipmark", "demo"], cwd=project, env=environment(tmp_path), text=True
    )
    assert "Follow D-12, which replaced D-11" in story
    assert (packages / "seed/slack/static/index.html").is_file()
