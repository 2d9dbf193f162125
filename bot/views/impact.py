"""The code that a replacement leaves behind: in a repository's channel, on the card and at Home."""

from collections import defaultdict
from sqlite3 import Connection

from slipmark.bot.client import markup
from slipmark.bot.client.slack import Json
from slipmark.bot.views.blocks import Message, aside, context, divider, header, words
from slipmark.bot.views.blocks import markup as section
from slipmark.ledger.access import Viewer
from slipmark.ledger.decisions import impact, queries
from slipmark.ledger.decisions.impact import Leftover
from slipmark.ledger.decisions.queries import ref
from slipmark.util.text import counted, some

MOST_REPOS = 3
MOST_DECISIONS = 3
MOST_NAMED = 20
FILES_IN_A_LINE = 3
LONGEST_PATH = 120


def announcement(db: Connection, viewer: Viewer, left: Leftover) -> Message | None:
    """Return the post for a repository's channel, or None if its readers may not see it."""
    found = queries.several(db, viewer, [left.decision])
    if not found or not found[0].binds or found[0].statement == queries.ERASED:
        return None
    decision = found[0]
    summary = f"{decision.ref} leaves {counted(left.files, 'file')} to change in {left.repo}"
    replaced = queries.several(db, viewer, decision.replaces)[:MOST_DECISIONS]
    blocks = [
        section(f"*{markup.escape(summary)}*"),
        words(decision.statement, 600),
        *(aside(f"*Replaced {each.ref}*", each.statement) for each in replaced),
        words("\n".join(f"• {each}" for each in _files(left, impact.FILES_KEPT))),
        context(_command(decision.ref), markup.link(decision.permalink, "Source")),
    ]
    return Message(summary, blocks)


def on_card(db: Connection, viewer: Viewer, decision: int) -> list[Json]:
    found = impact.visible(db, viewer, decision)
    return [*_repositories(found), context(_command(ref(decision)))] if found else []


def in_home(db: Connection, viewer: Viewer) -> list[Json]:
    by_decision: dict[int, list[Leftover]] = defaultdict(list)
    for each in impact.visible(db, viewer):
        by_decision[each.decision].append(each)
    if not by_decision:
        return []
    blocks = [divider(), header("Code left to change")]
    shown, rest = list(by_decision)[:MOST_DECISIONS], list(by_decision)[MOST_DECISIONS:]
    for decision in queries.several(db, viewer, shown):
        blocks.append(words(f"{decision.ref}: {decision.statement}", 300))
        blocks += _repositories(by_decision[decision.id])
    if rest:
        totals = [
            f"{ref(each)} ({counted(sum(left.files for left in by_decision[each]), 'file')})"
            for each in rest
        ]
        blocks.append(context(f"Also {some(totals, MOST_NAMED)}."))
    return [*blocks, context(_command(ref(shown[0])))]


def _repositories(found: list[Leftover]) -> list[Json]:
    """Return a line for each of the repositories that have most left, and a count of the rest."""
    found = sorted(found, key=lambda each: -each.files)
    blocks = [
        aside(
            f"*{counted(each.files, 'file')} left to change in {markup.escape(each.repo)}*",
            ", ".join(_files(each, FILES_IN_A_LINE)),
            600,
        )
        for each in found[:MOST_REPOS]
    ]
    if rest := found[MOST_REPOS:]:
        files = counted(sum(each.files for each in rest), "more file")
        blocks.append(context(f"And {files} in {some([each.repo for each in rest])}."))
    return blocks


def _files(left: Leftover, most: int) -> list[str]:
    places = [f"{_shortened(path)}:{line}" for path, line in list(left.first.items())[:most]]
    more = left.files - len(places)
    return [*places, f"and {more:,} more"] if more else places


def _shortened(path: str) -> str:
    """Return a path on one line, keeping its end."""
    path = " ".join(path.split())
    return path if len(path) <= LONGEST_PATH else "…" + path[1 - LONGEST_PATH :]


def _command(decision: str) -> str:
    return f"`slipmark impact {decision}` lists every use; `--prompt` makes it a task for an agent."
