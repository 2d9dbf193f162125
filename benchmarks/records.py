"""How often answers from real decision records are right: `python -m benchmarks.records`.

Each TEAM.json has `queries`, each with `q`, the governing file's name in `expect` (or null) and
other fair answers in `also`. The folder TEAM beside it is imported, and `is_binding` is asked.
"""

import json
from collections.abc import Sequence
from pathlib import Path

import click

from benchmarks.crowd import CACHE, NO_CROWD, scratch_ledger
from benchmarks.matching import Outcomes, print_table, shares
from slipmark.engines.language.embedding import load_embedder
from slipmark.engines.language.matching import Matcher
from slipmark.ledger.access import PUBLIC
from slipmark.ledger.decisions.binding import is_binding
from slipmark.ledger.store import Ledger
from slipmark.workflows.importing.formats import read_source
from slipmark.workflows.importing.run import enter
from slipmark.workflows.importing.source import Options

COLUMNS = ("first", "in three", "right", "wrongly binding", "none or open when nothing governs")
TEAMS = Path(__file__).parents[2] / "shared" / "data" / "records"


def outcomes(matcher: Matcher, team: Path) -> Outcomes:
    """Import a team's records into a new ledger, and ask its questions."""
    with scratch_ledger(matcher, NO_CROWD, CACHE) as ledger:
        enter(ledger, read_source(team.with_suffix(""), Options(status="settled")), "operator")
        ledger.index.refresh()
        for query in json.loads(team.read_bytes())["queries"]:
            yield from _ask(ledger, query["q"], query["expect"], query["also"])


def _ask(ledger: Ledger, question: str, expected: str | None, also: Sequence[str]) -> Outcomes:
    answer = is_binding(ledger, PUBLIC, question)
    fair = {expected, *also}
    binding = answer.decision.source if answer.decision else None
    yield "right", binding in fair
    yield "wrongly binding", binding is not None and binding not in fair
    if expected:
        listed = [each.source for each in answer.candidates]
        yield "first", not fair.isdisjoint(listed[:1])
        yield "in three", not fair.isdisjoint(listed[:3])
    else:
        yield COLUMNS[-1], answer.verdict in ("none", "open")


@click.command(help=__doc__)
@click.argument("teams", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
def main(teams: Sequence[Path]) -> None:
    teams = teams or sorted(TEAMS.glob("*.json"))
    if not teams:
        raise click.UsageError("Name a TEAM.json, with the team's records in the folder TEAM.")
    rows = {}
    for label, matcher in (("", Matcher(load_embedder())), (", words only", Matcher(None))):
        found = {team.stem: list(outcomes(matcher, team)) for team in teams}
        found["all"] = [each for team in found.values() for each in team]
        rows |= {name + label: shares(each) for name, each in found.items()}
    print_table("records", rows, COLUMNS)


if __name__ == "__main__":
    main()
