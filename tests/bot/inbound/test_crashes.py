"""The real `slipmark serve`, killed in the middle of a burst."""

import random
import time
from collections import Counter

from slipmark.ledger.access import EVERYTHING
from slipmark.ledger.audit.verify import verify
from slipmark.ledger.decisions import queries
from slipmark.ledger.store import Ledger
from tests.bot.team import ANA, ENG
from tests.cli.running import serving

KILLS, BURST = 3, 8


def test_kills_lose_and_double_no_decision_and_no_card(slack, tmp_path):
    home, chance, said = tmp_path / "home", random.Random(2), []
    settings = {
        "SLACK_BOT_TOKEN": slack.bot_token,
        "SLACK_APP_TOKEN": slack.app_token,
        "SLACK_API_URL": slack.api_url,
    }

    def cards():
        posts = [each for each in slack.messages(ENG) if each.get("user") == slack.bot_user]
        return Counter(each["thread_ts"] for each in posts)

    for _ in range(KILLS):
        with serving(home, **settings):
            for _ in range(BURST):
                text = f"Decision: service {len(said)} listens on port {8000 + len(said)}"
                said.append(slack.say(ANA, ENG, text))
            slack.wait_for(lambda: slack.acked(ENG, said[-BURST]), timeout=60)
            time.sleep(chance.uniform(0, 0.3))
    with serving(home, **settings):
        slack.wait_for(lambda: cards().keys() == set(said), timeout=120)
    assert set(cards().values()) == {1}
    with Ledger(home) as ledger:
        with ledger.reading() as db:
            assert sorted(each.message_ts for each in queries.newest(db, EVERYTHING)) == said
        assert verify(ledger).ok
