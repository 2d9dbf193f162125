"""Generated decisions in everyday words, each about something that no labelled query names.

There are three styles, each a file of templates. The matcher is never fitted to `policies`.
"""

import json
import random
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from platformdirs import user_cache_path

from slipmark.cli.output import progress
from slipmark.engines.language.matching import Matcher
from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from slipmark.ledger.store import Ledger

CACHE = user_cache_path("slipmark", False) / "benchmarks"
DECISIONS = 100_000
STYLES = ("projects", "services", "policies")


class Crowd(NamedTuple):
    size: int
    style: str = "projects"

    def __str__(self) -> str:
        return f"{self.size:,} {self.style}"


NO_CROWD = Crowd(0)


@dataclass(frozen=True)
class Member:
    """Some have two queries that they answer, and a proposal that would replace them."""

    statement: str
    asking: tuple[str, ...]


def crowd(count: int, style: str = "projects") -> list[Member]:
    """A smaller crowd is the start of a larger one."""
    parts = json.loads((Path(__file__).parent / "data" / "crowds" / f"{style}.json").read_bytes())
    templates, asking = parts.pop("templates"), parts.pop("asking")
    chance = random.Random(0)
    found: dict[str, tuple[str, ...]] = {}
    while len(found) < count:
        slots = {name: chance.choice(options) for name, options in parts.items()}
        slots |= {"n": chance.randint(2, 90), "serial": chance.randint(100, 9999)}
        template = chance.choice(templates)
        text = template.format(**slots)
        about = tuple(each.format(**slots) for each in asking.get(template, ()))
        found[text[0].upper() + text[1:]] = about
    return [Member(*each) for each in found.items()]


def singled_out(among: Crowd, wanted: int, *, odd: bool = False) -> dict[int, Member]:
    """By decision number, members whose queries fit no other. Weights are fitted to even ones."""
    members = crowd(*among)
    asked = Counter(query for member in members for query in member.asking)
    alone = [
        (number, member)
        for number, member in enumerate(members, start=1)
        if member.asking and number % 2 == odd and all(asked[query] == 1 for query in member.asking)
    ]
    return dict(random.Random(among.size).sample(alone, min(wanted, len(alone))))


def cached_home(count: int, cache: Path, style: str = "projects") -> Path:
    return cache / f"{style}-{count}"


def crowded_home(
    count: int, matcher: Matcher, cache: Path = CACHE, style: str = "projects"
) -> Path:
    """A ledger of the crowd, kept for later runs: embedding 100,000 statements takes minutes."""
    home, building = cached_home(count, cache, style), cache / "building"
    if not home.exists():
        shutil.rmtree(building, ignore_errors=True)
        rows = [
            ImportRow("the crowd", each.statement, status="settled") for each in crowd(count, style)
        ]
        with Ledger(building, create=True) as ledger:
            import_decisions(ledger, rows, "benchmark", progress=progress("Importing the crowd"))
        building.rename(home)
    with Ledger(home, matcher=matcher) as ledger:
        ledger.index.refresh(progress("Indexing the crowd"))
    return home


@contextmanager
def scratch_ledger(matcher: Matcher, among: Crowd, cache: Path) -> Iterator[Ledger]:
    """A copy of the crowd's ledger to write in, or an empty one for a crowd of none."""
    with TemporaryDirectory() as folder:
        if among.size:
            kept = crowded_home(among.size, matcher, cache, among.style)
            shutil.copytree(kept, folder, dirs_exist_ok=True)
        with Ledger(Path(folder), create=True, matcher=matcher) as ledger:
            yield ledger
