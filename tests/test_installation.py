"""Slipmark as it is installed, away from the clone."""

import os
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.cli.running import environment
from tests.needs import ROOT, missing


def wheel_from_sdist(folder):
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    return next(folder.glob("*.whl"))


def git_url(folder):
    if not (ROOT / ".git").exists():
        missing("needs a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize(
    ("source", "symlinks"), [(wheel_from_sdist, "true"), (git_url, "true"), (git_url, "false")]
)
def test_an_installed_copy_works_inside_someone_elses_project(tmp_path, source, symlinks):
    venv.create(tmp_path / "env")
    python = tmp_path / "env/bin/python"
    # The libraries are borrowed, so no index is needed. The clone's own link is not followed.
    (packages,) = (tmp_path / "env/lib").glob("*/site-packages")
    (packages / "libraries.pth").write_text("\n".join(site.getsitepackages()))
    install = ["install", "--quiet", "--no-deps", "--no-build-isolation", "--ignore-installed"]
    git = {"COUNT": "1", "KEY_0": "core.symlinks", "VALUE_0": symlinks}
    git = os.environ | {f"GIT_CONFIG_{name}": value for name, value in git.items()}
    subprocess.run([python, "-m", "pip", *install, source(tmp_path)], check=True, env=git)
    installed = {each.name for each in packages.iterdir() if "." not in each.name}
    assert installed == {"slipmark"}

    project = tmp_path / "project"
    for name in ("bot", "engines", "ledger", "mcp_server", "seed", "web", "workflows"):
        (project / name).mkdir(parents=True)
        (project / name / "__init__.py").write_text("raise SystemExit('not ours')")

    def run(*command):
        return subprocess.check_output(command, cwd=project, env=environment(tmp_path), text=True)

    where = run(python, "-c", "import slipmark.seed; print(slipmark.seed.__file__)")
    assert Path(where.strip()).is_relative_to(packages)
    assert "Follow D-12, which replaced D-11" in run(tmp_path / "env/bin/slipmark", "demo")
    assert (packages / "slipmark/seed/slack/static/index.html").is_file()

    assert (packages / "slipmark/manifest.yaml").read_text() == (ROOT / "manifest.yaml").read_text()

    run(tmp_path / "env/bin/slipmark", "import", packages / "slipmark/seed/ledger.jsonl")
    ask = "import slipmark; print(slipmark.is_binding('D-2').verdict)"
    assert run(python, "-c", ask).strip() == "binding"
