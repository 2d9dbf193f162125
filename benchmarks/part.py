"""Runs one step of one benchmark, in a process of its own, and prints its figures as JSON lines.

A benchmark is a module with `measure(run)`, which yields figures. It may also have `prepare(run)`,
which builds what it needs in the cache. Both releases prepare at once, so that step is not timed.
"""

import json
import sys
from dataclasses import asdict, dataclass
from importlib import import_module
from pathlib import Path


@dataclass(frozen=True)
class Run:
    cache: Path
    scale: float
    seconds: int

    def size(self, full: int, least: int = 10) -> int:
        """Return a full-size count at this run's scale."""
        return max(round(full * self.scale), least)


def main(name: str, step: str, cache: str, scale: str, seconds: str) -> None:
    module, run = import_module(f"benchmarks.{name}"), Run(Path(cache), float(scale), int(seconds))
    if step == "measure":
        for figure in module.measure(run):
            print(json.dumps(asdict(figure)), flush=True)
    elif hasattr(module, "prepare"):
        module.prepare(run)


if __name__ == "__main__":
    main(*sys.argv[1:])
