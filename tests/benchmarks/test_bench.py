import subprocess

import click
import pytest
from click.testing import CliRunner

from benchmarks import old_release
from benchmarks.__main__ import main
from benchmarks.figures import Figure, table
from benchmarks.processes import serving


def rows(old, new):
    lines = table(*({each.name: each for each in figures} for figures in (old, new)))
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines][2:]


def test_the_table_judges_each_figure_by_its_own_kind_of_target():
    old = [
        Figure("memory", 300, "MB", most=500),
        Figure("lost part", 1, "s"),
        Figure("answers", 12, least=2, of_old=True, row=2),
        Figure("asking", 18, "ms", ("embedding", 3), most=5, row=1),
    ]
    new = [
        Figure("memory", 450, "MB", most=500),
        Figure("answers", 18, least=2, of_old=True, row=2),
        Figure("asking", 9, "ms", ("embedding", 2), most=5, row=1),
        Figure("alone", 1, "s", most=0.7, of_old=True),
    ]
    assert rows(old, new) == [
        ["asking", "18 ms (6.00×)", "9 ms (4.50×)", "0.50", "≤ 5× embedding", "yes"],
        ["answers", "12", "18", "1.50", "≥ 2× old", "NO"],
        ["memory", "300 MB", "450 MB", "worse: 1.50", "≤ 500 MB", "yes"],
        ["alone", "", "1 s", "", "≤ 0.7× old", ""],
        ["lost part", "1 s", "", "", "", "failed"],
    ]


def test_a_failing_part_fails_the_run_and_later_parts_are_still_measured(tmp_path):
    (tmp_path / "decisions-300").write_text("a file where the ledger's folder belongs")
    options = ["--without-old", "--scale", "0.001", "--cache", str(tmp_path)]
    result = CliRunner().invoke(main, [*options, "ledger_verify", "document_scaling"])
    assert result.exit_code == 1
    assert "these parts failed, as printed above: ledger_verify (new)\n" in result.output
    assert "| a document of 0.01 MB: missed anchor" in result.output


def test_a_clone_without_the_old_commit_is_told_how_to_fetch_it(tmp_path):
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    with pytest.raises(click.ClickException, match="git fetch --unshallow"):
        old_release.install(tmp_path, tmp_path / "cache")


def test_a_server_that_cannot_start_is_reported_with_its_log(tmp_path):
    (tmp_path / "slipmark.toml").write_text("not = = toml")
    with pytest.raises(RuntimeError, match=r"(?s)did not start.*slipmark\.toml"), serving(tmp_path):
        pass
