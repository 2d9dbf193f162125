"""Matching, stale actions and detection: `python -m benchmarks.answers [COMPANY.json ...]`."""

from collections.abc import Sequence
from pathlib import Path

import click

from benchmarks import detection, matching

_UNSEEN = Path(__file__).parents[2] / "shared" / "data" / "binding.json"


@click.command(help=__doc__)
@matching.options
def main(paths: Sequence[Path], sizes: Sequence[int], cache: Path) -> None:
    paths = paths or [path for path in [_UNSEEN] if path.is_file()]
    matching.print_tables(matching.measure(paths, sizes, cache))
    detection.print_table()


if __name__ == "__main__":
    main()
