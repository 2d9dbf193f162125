"""Matching, stale actions and detection: `python -m benchmarks.answers [COMPANY.json ...]`."""

from collections.abc import Sequence
from pathlib import Path

import click

from benchmarks import detection, matching
from benchmarks.crowd import Crowd
from benchmarks.matching_cases import DATA

_UNSEEN = Path(__file__).parents[2] / "shared" / "data" / "binding.json"


@click.command(help=__doc__)
@matching.options
def main(paths: Sequence[Path], crowds: Sequence[Crowd], cache: Path) -> None:
    paths = paths or ([_UNSEEN] if _UNSEEN.is_file() else sorted(DATA.glob("*.json")))
    matching.print_tables(matching.measure(paths, crowds, cache))
    detection.print_table()


if __name__ == "__main__":
    main()
