"""Measure this checkout's speed beside release 0.1.0 (commit 0e66a6f), and print one table.

With no PART, all of them run, which takes about half an hour on two idle cores. The old release and
the ledgers are kept in the cache, so a second run of a part is quicker. The exit status is 1 if a
part fails or, at full scale, if a target is missed.
"""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import click

from benchmarks import old_release
from benchmarks.crowd import CACHE
from benchmarks.figures import Figure, table

# The import comes first, because most others use the ledger that it builds.
PARTS = (
    "importing",
    "matching_speed",
    "load",
    "cold_start",
    "ledger_verify",
    "record_speed",
    "screens",
    "ledger",
    "gate",
    "document_scaling",
    "large_workspace",
    "uploads",
    "hooks",
    "conflict_scan",
)
NOT_IN_OLD = frozenset({"record_speed", "large_workspace", "hooks", "conflict_scan"})

# The user's own settings must not lead a benchmark to a real ledger, workspace or hosted model.
# Bytecode is cached, as it is in any installed copy.
_DROPPED = ("SLIPMARK_", "SLACK_", "OPENAI_", "PYTHONPATH", "PYTHONDONTWRITEBYTECODE")


@dataclass
class Release:
    name: str
    python: Path
    checkout: Path
    cache: Path
    figures: dict[str, Figure] = field(default_factory=dict)

    def run(self, part: str, step: str, scale: float, seconds: int) -> bool:
        """Run a step, and print and keep each figure as it comes. Return whether it succeeded."""
        arguments = [part, step, self.cache, str(scale), str(seconds)]
        with subprocess.Popen(
            [self.python, "-m", "benchmarks.part", *arguments],
            cwd=self.checkout,
            env={name: text for name, text in os.environ.items() if not name.startswith(_DROPPED)},
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            for line in process.stdout or ():
                if line.startswith('{"name"'):
                    figure = Figure(**json.loads(line))
                    self.figures[figure.name] = figure
                    line = f"  {self.name}  {figure.name}: {figure}"
                click.echo(line.rstrip())
        return process.returncode == 0


def run_part(part: str, releases: list[Release], scale: float, seconds: int) -> list[str]:
    """Prepare the releases at once, and measure them in turn. Return what failed."""
    with ThreadPoolExecutor() as pool:
        ready = list(pool.map(lambda each: each.run(part, "prepare", scale, seconds), releases))
    return [
        f"{part} ({each.name})"
        for each, is_ready in zip(releases, ready, strict=True)
        if not (is_ready and each.run(part, "measure", scale, seconds))
    ]


@click.command(help=__doc__, epilog=f"Parts: {', '.join(PARTS)}.")
@click.argument("parts", nargs=-1, type=click.Choice(PARTS), metavar="[PART]...")
@click.option(
    "--scale",
    type=click.FloatRange(0.001, 1),
    default=1.0,
    help="Shrink the sizes and times, for a quick trial: try 0.01.",
)
@click.option(
    "--seconds",
    type=click.IntRange(5, 3_000),
    help="How long load and each stage of large_workspace last. The default is 60 at full scale.",
)
@click.option("--without-old", is_flag=True, help="Measure this checkout alone.")
@click.option(
    "--cache",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    default=CACHE,
    show_default=True,
    help="Where the old release and the ledgers are kept.",
)
def main(
    parts: tuple[str, ...], scale: float, seconds: int | None, without_old: bool, cache: Path
) -> None:
    started, repository = time.monotonic(), Path(__file__).parents[1]
    new = Release("new", Path(sys.executable), repository, cache)
    old = None
    if not without_old and not NOT_IN_OLD.issuperset(parts or PARTS):
        folder = cache / old_release.COMMIT
        old = Release("old", *old_release.install(repository, folder), folder / "ledgers")
    failed = []
    try:
        for part in parts or PARTS:
            click.echo(f"{part}, after {(time.monotonic() - started) / 60:.1f} minutes")
            releases = [old, new] if old and part not in NOT_IN_OLD else [new]
            failed += run_part(part, releases, scale, seconds or max(round(60 * scale), 5))
    finally:
        before = old.figures if old else {}
        click.echo("\n".join(["", *table(before, new.figures), ""]))
    missed = sum(each.meets_target(before.get(name)) is False for name, each in new.figures.items())
    click.echo(
        f"Old is commit {old_release.COMMIT}. Took {(time.monotonic() - started) / 60:.1f} minutes."
        f" Targets missed: {missed}{'' if scale == 1 else ', but they are for the full scale'}."
    )
    if failed:
        raise click.ClickException(f"these parts failed, as printed above: {', '.join(failed)}")
    sys.exit(1 if missed and scale == 1 else 0)


if __name__ == "__main__":
    main()
