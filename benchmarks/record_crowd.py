"""Generated decision records, of about 380 words each, and questions about them.

They are written as Markdown files and read by the importer, as a team's own would be.
"""

import json
import random
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.crowd import CACHE
from slipmark.cli.output import progress
from slipmark.engines.language.matching import Matcher
from slipmark.ledger.store import Ledger
from slipmark.util.parallel import ALL_CORES
from slipmark.workflows.importing.formats import read_source
from slipmark.workflows.importing.run import enter
from slipmark.workflows.importing.source import Options

RECORDS = 5_000

_DATA = Path(__file__).parent / "data" / "crowds"
_PAGE = """# {title}

Status: accepted

## Context and Problem Statement

{context}

## Considered Options

* {chosen}
* {second}
* {third}

## Decision Outcome

Chosen option: "{chosen}", because {reason}.

{plan}

## Consequences

{consequences}
"""
_SENTENCES = {"context": (7, 14), "plan": (3, 8), "consequences": (5, 11)}


@dataclass(frozen=True)
class Record:
    """`asking` has a keyword, questions and a planned action that it answers."""

    name: str
    text: str
    asking: tuple[str, ...]


def records(count: int = RECORDS) -> list[Record]:
    """Return the records, each on a subject of its own. A shorter list starts a longer one."""
    words = json.loads((_DATA / "projects.json").read_bytes())
    wording = json.loads((_DATA / "records.json").read_bytes())
    fillings = {name: words[name] for name in ("thing", "team", "ritual", "day")} | wording["slots"]
    chance = random.Random(0)

    def fill(template: str, subject: dict[str, str]) -> str:
        slots = {name: chance.choice(options) for name, options in fillings.items()}
        text = template.format(**slots, **subject, n=chance.randint(2, 90))
        return text[0].upper() + text[1:]

    found: dict[tuple[str, str], Record] = {}
    while len(found) < count:
        need = chance.choice(list(wording["needs"]))
        options = chance.sample(wording["needs"][need], 3)
        subject = dict(zip(("chosen", "second", "third"), options, strict=True))
        subject |= {name: chance.choice(words[name]) for name in ("project", "part")}
        subject["need"] = need
        sections = {
            name: " ".join(
                fill(each, subject) for each in chance.sample(wording[name], chance.randint(*sizes))
            )
            for name, sizes in _SENTENCES.items()
        }
        title, reason = (fill(chance.choice(wording[n]), subject) for n in ("title", "reason"))
        reason = reason[0].lower() + reason[1:]
        record = Record(
            f"{len(found) + 1:04}-{'-'.join(need.split())}.md",
            _PAGE.format(title=title, reason=reason, **sections, **subject),
            tuple(each.format(**subject) for each in wording["asking"]),
        )
        found.setdefault((f"{subject['project']} {subject['part']}", need), record)
    return list(found.values())


def questions(wanted: int, count: int = RECORDS) -> list[tuple[str, str]]:
    """Return different questions, each with the name of the file that answers it."""
    chance = random.Random(count)
    return [(chance.choice(r.asking), r.name) for r in chance.sample(records(count), wanted)]


def write_records(folder: Path, count: int = RECORDS) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for record in records(count):
        (folder / record.name).write_text(record.text, encoding="utf-8")


def records_home(count: int, matcher: Matcher, cache: Path = CACHE) -> Path:
    """Return a ledger of the records, kept for later runs: embedding them takes minutes."""
    home, building = cache / f"records-{count}", cache / "building-records"
    if not home.exists():
        shutil.rmtree(building, ignore_errors=True)
        with TemporaryDirectory() as folder, Ledger(building, create=True) as ledger:
            write_records(Path(folder), count)
            source = read_source(Path(folder), Options())
            enter(ledger, source, "benchmark", progress=progress("Importing the records"))
        building.rename(home)
    with Ledger(home, matcher=matcher) as ledger:
        ledger.index.refresh(progress("Indexing the records"), threads=ALL_CORES)
    return home


@contextmanager
def records_ledger(matcher: Matcher, count: int = RECORDS, cache: Path = CACHE) -> Iterator[Ledger]:
    """Open a copy of the records' ledger."""
    with TemporaryDirectory() as folder:
        shutil.copytree(records_home(count, matcher, cache), folder, dirs_exist_ok=True)
        with Ledger(Path(folder), matcher=matcher) as ledger:
            yield ledger
