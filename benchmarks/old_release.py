"""Installs release 0.1.0 from git history, with today's benchmarks in place of its own."""

import shutil
import subprocess
import sys
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import click

COMMIT = "0e66a6f"

_WAY_OUT = "or pass --without-old to measure this checkout alone"


def install(repository: Path, folder: Path) -> tuple[Path, Path]:
    """Return the old release's Python and its checkout. A finished installation is used again."""
    checkout, python = folder / "checkout", folder / "venv/bin/python"
    if not (folder / "installed").exists():
        command = ["git", "archive", "--format=zip", COMMIT]
        archive = subprocess.run(command, cwd=repository, capture_output=True)
        if archive.returncode:
            raise click.ClickException(
                f"commit {COMMIT} is not in this copy's git history. In a shallow clone, run "
                f"`git fetch --unshallow`, {_WAY_OUT}"
            )
        click.echo(f"Installing commit {COMMIT} into {folder}; this takes a minute, once.")
        ZipFile(BytesIO(archive.stdout)).extractall(checkout)
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder / "venv"], check=True)
        # The uploads benchmark uses the tests' helpers, which import pytest.
        packages = ["--constraint", "constraints.txt", "--editable", ".", "pytest"]
        pip = [python, "-m", "pip", "--disable-pip-version-check", "install", "--quiet"]
        if subprocess.run([*pip, *packages], cwd=checkout).returncode:
            raise click.ClickException(f"pip could not install {COMMIT}. Try again, {_WAY_OUT}")
        (folder / "installed").touch()
    # The same code measures both releases.
    benchmarks = checkout / "benchmarks"
    shutil.copytree(repository / "benchmarks", benchmarks, dirs_exist_ok=True)
    shutil.copy(benchmarks / "old_names.py", benchmarks / "__init__.py")
    return python, checkout
