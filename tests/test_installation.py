"""Slipmark as it is installed, away from the clone."""

import os
import site
import subprocess
import sys
import venv
from pathlib import Path

from tests.cli.running import environment
from tests.needs import ROOT, missing


def wheel_from_sdist(folder):
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    return next(folder.glob("*.whl"))


def git_url(folder):
    """Commit HEAD's files anew. pip's partial clone of a shallow checkout would never end."""
    if not (ROOT / ".git").exists():
        missing("needs a git checkout")
    folder.mkdir()
    archive = subprocess.check_output(["git", "archive", "HEAD"], cwd=ROOT)
    subprocess.run(["tar", "-xf", "-"], input=archive, cwd=folder, check=True)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in ("init --quiet", "add --all --force", "commit --quiet --no-gpg-sign -m copy"):
        subprocess.run([*git, *step.split()], cwd=folder, check=True)
    return f"git+{folder.as_uri()}"


def install(folder, source, *flags, symlinks="true"):
    """Install into a new environment, and return its site-packages."""
    venv.create(folder)
    # The libraries are borrowed, so no index is needed. The clone's own link is not followed.
    (packages,) = (folder / "lib").glob("*/site-packages")
    (packages / "libraries.pth").write_text("\n".join(site.getsitepackages()))
    flags = ["--quiet", "--no-deps", "--no-build-isolation", "--ignore-installed", *flags]
    git = {"COUNT": "1", "KEY_0": "core.symlinks", "VALUE_0": symlinks}
    git = os.environ | {f"GIT_CONFIG_{name}": value for name, value in git.items()}
    pip = [folder / "bin/python", "-m", "pip"]
    subprocess.run([*pip, "install", *flags, source], check=True, env=git)
    assert {each.name for each in packages.iterdir() if "." not in each.name} == {"slipmark"}
    return packages


def installed_files(packages):
    paths = [*packages.glob("slipmark/**/*"), *packages.glob("slipmark-*/entry_points.txt")]
    assert not any(each.is_symlink() for each in paths)
    sources = [each for each in paths if each.is_file() and each.suffix != ".pyc"]
    return {each.relative_to(packages): each.read_bytes() for each in sources}


def test_a_copy_from_the_source_archive_works_inside_someone_elses_project(tmp_path):
    use_in_a_project(tmp_path, install(tmp_path / "env", wheel_from_sdist(tmp_path)))


def test_a_copy_from_git_works_and_is_the_same_without_symbolic_links(tmp_path):
    url = git_url(tmp_path / "source")
    packages = install(tmp_path / "env", url)
    without_links = install(tmp_path / "other", url, "--no-compile", symlinks="false")
    assert installed_files(without_links) == installed_files(packages)
    use_in_a_project(tmp_path, packages)


def use_in_a_project(tmp_path, packages):
    python = tmp_path / "env/bin/python"
    project = tmp_path / "project"
    for name in ("bot", "engines", "ledger", "mcp_server", "seed", "web", "workflows"):
        (project / name).mkdir(parents=True)
        (project / name / "__init__.py").write_text("raise SystemExit('not ours')")

    def run(*command):
        return subprocess.check_output(command, cwd=project, env=environment(tmp_path), text=True)

    where = run(python, "-c", "import slipmark.seed; print(slipmark.seed.__file__)")
    assert Path(where.strip()).is_relative_to(packages)
    story = run(tmp_path / "env/bin/slipmark", "demo")
    assert "Follow D-12, which replaced D-11" in " ".join(story.split())  # it may be wrapped
    assert (packages / "slipmark/seed/slack/static/index.html").is_file()

    assert (packages / "slipmark/manifest.yaml").read_text() == (ROOT / "manifest.yaml").read_text()

    run(tmp_path / "env/bin/slipmark", "import", packages / "slipmark/seed/ledger.jsonl")
    ask = "import slipmark; print(slipmark.is_binding('D-2').verdict)"
    assert run(python, "-c", ask).strip() == "binding"
