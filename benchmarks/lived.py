"""Accuracy on a history told in Slack: `python -m benchmarks.lived [COMPANY.json ...]`.

Each of a company's decisions is said as a `Decision: …` message to the real bot, in the sandbox,
with no word of what it replaces. A hurried team gives a ✅ to every card that the company ratified.
An attentive team presses the right button when the card has it, and "keep both" when it does not.
Both dismiss what the company rejected and leave the rest waiting. Then `is_binding` is asked the
company's questions. An answer is right if it calls the expected decision binding, or calls none
binding where none is expected.

With no files it measures the shared company, if that is at hand, and the companies in
data/matching/unseen. All are fictional, model-written and model-labelled.
"""

import json
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from benchmarks.matching_cases import DATA, RATIFIED
from slipmark.bot.client.settings import BotSettings
from slipmark.bot.service import Bot
from slipmark.engines.language.embedding import load_embedder
from slipmark.engines.language.matching import Matcher
from slipmark.ledger.access import EVERYTHING, PUBLIC
from slipmark.ledger.decisions import proposals, queries
from slipmark.ledger.decisions.binding import is_binding
from slipmark.ledger.decisions.queries import Decision
from slipmark.ledger.log.queues import INBOX, OUTBOX
from slipmark.ledger.slack import cards
from slipmark.ledger.store import Ledger
from slipmark.seed.slack import Sandbox
from slipmark.seed.slack.protocol import Json
from slipmark.seed.slack.workspace import controls

Outcomes = Iterator[tuple[str, bool]]
Row = dict[str, Any]

SHARED = Path(__file__).parents[2] / "shared" / "data" / "binding.json"
TEAMS = ("hurried", "attentive")
COLUMNS = (
    "reversed called binding",
    "right",
    "expected in candidates",
    "new subject asks",
    "wrongly preselected",
    "replaced on the card",
    "replaced in may_replace",
    "got a card",
)

_AUTHOR, _APPROVER, _CHANNEL = "UAUTHOR", "UAPPROVER", "CTEAM"
_REPLACE, _KEEP = "Approve and replace {}", "Approve, keep both"


class Workspace:
    """One company's life in one channel. `numbers` are its decisions' ids, by key."""

    def __init__(self, slack: Sandbox, ledger: Ledger, *, attentive: bool) -> None:
        self.slack, self.ledger, self.attentive = slack, ledger, attentive
        self.numbers: dict[str, int] = {}

    def live(self, company: dict[str, list[Row]]) -> Outcomes:
        rows = {row["key"]: row for row in company["decisions"]}
        for row in rows.values():
            yield from self._decide(row, _earlier_on_its_subject(row, rows))
        fates = {self.numbers.get(key): row["fate"] for key, row in rows.items()}
        for query in company["queries"]:
            answer = is_binding(self.ledger, PUBLIC, query["q"])
            given, expected = (
                answer.decision_id,
                query["expect"] and self.numbers.get(query["expect"], 0),
            )
            yield "reversed called binding", bool(given) and fates.get(given) == "superseded"
            yield "right", given == expected
            if query["expect"]:
                yield "expected in candidates", expected in [each.id for each in answer.candidates]

    def _decide(self, row: Row, earlier: list[str]) -> Outcomes:
        ts = self.slack.say(_AUTHOR, _CHANNEL, f"Decision: {row['statement']}")
        self._settle()
        with self.ledger.reading() as db:
            made = queries.from_message(db, EVERYTHING, _CHANNEL, ts)
        yield "got a card", bool(made)
        if not made:
            return
        self.numbers[row["key"]] = made[0].id
        # If a reversal was missed before, several of these still bind.
        right = [self.numbers[key] for key in earlier if key in self.numbers]
        yield from self._judge_card(row, made[0], right)
        for each in made:
            self._answer(self._card(each), row["fate"], right)

    def _judge_card(self, row: Row, proposal: Decision, right: list[int]) -> Outcomes:
        labels = _labels(self._card(proposal))
        yield "wrongly preselected", not set(proposal.replaces) <= set(right)
        if not row["replaces"] and not row.get("about"):
            yield "new subject asks", _KEEP in labels
        elif right and row["fate"] in RATIFIED:
            yield "replaced on the card", _REPLACE.format(queries.ref(right[0])) in labels
            yield "replaced in may_replace", right[0] in self._told_to_an_agent(proposal)

    def _told_to_an_agent(self, proposal: Decision) -> list[int]:
        """Return the `may_replace` that `propose_decision` would give for the same words."""
        near = proposals.related(self.ledger, PUBLIC, proposal.statement, besides=proposal.id)
        with self.ledger.reading() as db:
            found = queries.several(db, PUBLIC, near.possible)
        return [each.id for each in found if each.binds][: proposals.OFFERED]

    def _answer(self, card: Json, fate: str, right: list[int]) -> None:
        wanted = [*(_REPLACE.format(queries.ref(each)) for each in right), _KEEP]
        offered = [label for label in wanted if label in _labels(card)]
        if fate == "rejected":
            self.slack.click(_APPROVER, card, "Dismiss")
        elif fate in RATIFIED and self.attentive and offered:
            self.slack.click(_APPROVER, card, offered[0])
        elif fate in RATIFIED:
            self.slack.react(_APPROVER, _CHANNEL, card["ts"])
        self._settle()

    def _card(self, decision: Decision) -> Json:
        with self.ledger.reading() as db:
            card = cards.of(db, decision.id)
        if card is None:
            raise RuntimeError(f"the bot posted no card for {decision.ref}")
        return next(m for m in self.slack.messages(_CHANNEL, card.thread_ts) if m["ts"] == card.ts)

    def _settle(self) -> None:
        def is_idle() -> bool:
            if self.slack.sockets.unacknowledged:
                return False
            with self.ledger.reading() as db:
                return not (INBOX.backlog(db) or OUTBOX.backlog(db))

        self.slack.wait_for(lambda: is_idle() and is_idle(), timeout=120)


def _labels(card: Json) -> list[str]:
    return [control["text"]["text"] for _, control in controls(card)]


def _earlier_on_its_subject(row: Row, rows: dict[str, Row]) -> list[str]:
    """Return the key that a row replaces, then the one that that replaced, and so on."""
    key = row["replaces"]
    return [key, *_earlier_on_its_subject(rows[key], rows)] if key else []


@contextmanager
def workspace(matcher: Matcher, *, attentive: bool) -> Iterator[Workspace]:
    with (
        tempfile.TemporaryDirectory() as folder,
        Sandbox() as slack,
        Ledger(Path(folder), create=True, matcher=matcher) as ledger,
    ):
        ledger.sign_each_write = False  # as on a server
        for user in (_AUTHOR, _APPROVER):
            slack.add_user(user, user.title())
        slack.add_channel(_CHANNEL, "team", members=[_AUTHOR, _APPROVER])
        bot = Bot(ledger, BotSettings(slack.bot_token, slack.app_token, slack.api_url, slack.url))
        bot.start()
        try:
            yield Workspace(slack, ledger, attentive=attentive)
        finally:
            bot.stop()


def measure(paths: Sequence[Path], team: str, matcher: Matcher) -> dict[str, list[bool]]:
    """Return every outcome, by column, of these companies, each in a workspace of its own."""
    outcomes = defaultdict(list)
    for path in paths:
        with workspace(matcher, attentive=team == "attentive") as each:
            for column, outcome in each.live(json.loads(path.read_bytes())):
                outcomes[column].append(outcome)
    return outcomes


def _cell(outcomes: Sequence[bool]) -> str:
    count, total = sum(outcomes), len(outcomes)
    return f"{count / total:.1%} ({count}/{total})" if total else ""


@click.command(help=__doc__)
@click.argument("paths", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--team", "teams", type=click.Choice(TEAMS), multiple=True, help="Default: both.")
def main(paths: Sequence[Path], teams: Sequence[str]) -> None:
    unseen = sorted((DATA / "unseen").glob("*.json"))
    groups = [paths] if paths else [[SHARED], unseen] if SHARED.is_file() else [unseen]
    matcher = Matcher(load_embedder())
    print(f"| lived | {' | '.join(COLUMNS)} |\n|---|{'--:|' * len(COLUMNS)}")
    for group in groups:
        name = group[0].name if len(group) == 1 else f"{len(group)} companies"
        for team in teams or TEAMS:
            found = measure(group, team, matcher)
            cells = " | ".join(_cell(found[column]) for column in COLUMNS)
            print(f"| {name}, {team} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
