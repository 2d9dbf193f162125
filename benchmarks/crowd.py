"""Generated decisions in everyday words, each about some project that no labelled query names."""

import json
import random
import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from engines.language.matching import Matcher
from ledger.imports import ImportRow, import_decisions
from ledger.store import Ledger
from slipmark.cli.output import progress

CACHE = user_cache_path("slipmark", False) / "benchmarks"


@dataclass(frozen=True)
class Member:
    """Some have two queries that they answer, and a proposal that would replace them."""

    statement: str
    asking: tuple[str, ...]


def crowd(count: int) -> list[Member]:
    """A smaller crowd is the start of a larger one."""
    parts = json.loads((Path(__file__).parent / "data" / "crowd.json").read_bytes())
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


def singled_out(count: int, wanted: int, *, odd: bool = False) -> dict[int, Member]:
    """By decision number, members whose queries fit no other. Weights are fitted to even ones."""
    members = crowd(count)
    asked = Counter(query for member in members for query in member.asking)
    alone = [
        (number, member)
        for number, member in enumerate(members, start=1)
        if member.asking and number % 2 == odd and all(asked[query] == 1 for query in member.asking)
    ]
    return dict(random.Random(count).sample(alone, min(wanted, len(alone))))


def crowded_home(count: int, matcher: Matcher, cache: Path = CACHE) -> Path:
    """A ledger of the crowd, kept for later runs: embedding 100,000 statements takes minutes."""
    home, building = cache / f"crowd-{count}", cache / "building"
    if not home.exists():
        shutil.rmtree(building, ignore_errors=True)
        rows = [ImportRow("the crowd", each.statement, status="settled") for each in crowd(count)]
        with Ledger(building, create=True) as ledger:
            import_decisions(ledger, rows, "benchmark", progress=progress("Importing the crowd"))
        building.rename(home)
    with Ledger(home, matcher=matcher) as ledger:
        ledger.index.refresh(progress("Indexing the crowd"))
    return home
