"""The real server, killed again and again in the middle of a burst."""

import random
import time
from collections import Counter

from slipmark.ledger.access import EVERYTHING
from slipmark.ledger.audit.verify import verify
from slipmark.ledger.decisions import queries
from slipmark.ledger.log.queues import INBOX, OUTBOX
from slipmark.ledger.store import Ledger
from slipmark.seed.slack import Sandbox
from tests.bot.team import ANA, BEN, ENG, populate
from tests.cli.running import serving

KILLS = 8
BURST = 15
# The last server checks every card for missed reactions, which would take minutes at Slack's rates.
QUICK_RATES = [("slipmark.bot.client.budget.WINDOW_SECONDS", 0.5)]


def test_kill_9_loses_and_doubles_no_acknowledged_decision(tmp_path):
    chance, home, said, checked = random.Random(9), tmp_path / "home", [], set()
    # No redelivery and no history: what was acknowledged can come only from the inbox.
    with Sandbox(retry_delays=()) as slack:
        populate(slack)
        slack.fail("conversations.history", "not_in_channel", times=10_000)
        tokens = {"SLACK_BOT_TOKEN": slack.bot_token, "SLACK_APP_TOKEN": slack.app_token}

        def cards():
            return [each for each in slack.messages(ENG) if each.get("user") == slack.bot_user]

        for _ in range(KILLS):
            with serving(home, SLACK_API_URL=slack.api_url, **tokens):
                for card in cards()[-3:]:
                    if card["ts"] not in checked:
                        slack.react(BEN, ENG, card["ts"])
                        checked.add(card["ts"])
                for _ in range(BURST):
                    words = ("".join(chance.choices("bcdfghklmnprtvz", k=7)) for _ in range(3))
                    said.append(slack.say(ANA, ENG, "Decision: " + " ".join(words)))
                slack.wait_for(lambda: slack.acked(ENG, said[-BURST]))
                time.sleep(chance.uniform(0, 0.25))
            slack.wait_for(lambda: not slack.connections)

        with (
            serving(home, patches=QUICK_RATES, SLACK_API_URL=slack.api_url, **tokens),
            Ledger(home) as ledger,
        ):

            def drained():
                with ledger.reading() as db:
                    return not (INBOX.backlog(db) or OUTBOX.backlog(db))

            slack.wait_for(drained, timeout=120)
            with ledger.reading() as db:
                recorded = queries.newest(db, EVERYTHING)
            assert verify(ledger).ok

        acknowledged = {ts for ts in said if slack.acked(ENG, ts)}
        sources = Counter(each.message_ts for each in recorded)
        assert len(acknowledged) >= KILLS
        assert acknowledged <= set(sources)
        assert set(sources.values()) == {1}
        assert Counter(card["thread_ts"] for card in cards()) == sources
        assert sum(each.status == "settled" for each in recorded) == len(checked) > 0
