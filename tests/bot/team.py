"""A fictional team in the sandbox, with the real bot connected to it."""

import json
from datetime import UTC, datetime, timedelta

from slipmark.bot.client.settings import BotSettings
from slipmark.bot.service import Bot
from slipmark.ledger.access import EVERYTHING
from slipmark.ledger.decisions import queries
from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from slipmark.ledger.log.queues import INBOX, OUTBOX
from slipmark.ledger.rules import ApprovalRule, ApprovalRules
from slipmark.ledger.slack import cards
from slipmark.ledger.store import Ledger
from slipmark.seed.slack import text_of

ANA, BEN, CAI, GUEST, OUTSIDER, OTHER_BOT = "UANA", "UBEN", "UCAI", "UGUS", "UOUT", "UROBOT"
ENG, OPS, SECRET, MIXED, REVIEW = "CENG", "COPS", "CSECRET", "CMIXED", "CREVIEW"

POSTGRES = "Decision: use Postgres for the primary datastore"
AURORA = "Decision: use Aurora for the primary datastore instead of Postgres"


def populate(slack):
    for user, name, kind in [
        (ANA, "Ana", "member"),
        (BEN, "Ben", "member"),
        (CAI, "Cai", "member"),
        (GUEST, "Gus", "guest"),
        (OUTSIDER, "Olu", "outsider"),
        (OTHER_BOT, "Robot", "bot"),
    ]:
        slack.add_user(user, name, kind=kind)
    staff = [ANA, BEN, CAI]
    slack.add_channel(ENG, "eng", members=[*staff, OTHER_BOT])
    slack.add_channel(OPS, "ops", members=staff)
    slack.add_channel(REVIEW, "reviews", members=staff)
    slack.add_channel(SECRET, "secret", members=[ANA, BEN], private=True)
    slack.add_channel(MIXED, "mixed", members=[*staff, GUEST, OUTSIDER], shared=True)


def settings_for(slack):
    return BotSettings(slack.bot_token, slack.app_token, slack.api_url, "https://slipmark.test")


def import_public(ledger, channels, status="settled", **more):
    """Import one decision into each channel, on the operator's word that they are public."""
    rows = [
        ImportRow("a test", f"Queue {each} keeps a week", status=status, channel=each, **more)
        for each in channels
    ]
    import_decisions(ledger, rows, "operator", public=channels)


class Team:
    def __init__(self, slack, home, clock=None):
        self.slack = slack
        self.clock = clock
        self.ahead = timedelta()
        self.ledger = Ledger(
            home,
            create=True,
            rules=ApprovalRules(review_channel="#reviews"),
            clock=lambda: datetime.now(UTC) + self.ahead,
        )
        self.bot = None

    def start(self, settle=True):
        self.bot = Bot(self.ledger, settings_for(self.slack), self.clock)
        self.bot.start()
        if settle:
            self.settle()

    def restart(self, settle=True):
        self.stop()
        self.start(settle)

    def stop(self):
        if self.bot:
            self.bot.stop()
            self.bot = None

    def require(self, channel, **rule):
        rules = self.ledger.rules
        channels = rules.channels | {channel: ApprovalRule(**rule)}
        self.ledger.rules = rules.model_copy(update={"channels": channels})

    def settle(self):
        """Wait until every event is acknowledged and all that it led to has been done."""

        def quiet():
            if self.slack.sockets.unacknowledged or not self.bot.events.is_idle:
                return False
            with self.ledger.reading() as db:
                return not (INBOX.backlog(db) or OUTBOX.backlog(db))

        self.slack.wait_for(lambda: quiet() and quiet(), timeout=30)

    def calls(self, method, **params):
        made = [each for each in self.slack.calls if each.method == method]
        return [each for each in made if params.items() <= each.params.items()]

    def rate_limited(self):
        return [each.method for each in self.slack.calls if each.error == "ratelimited"]

    def say(self, user, channel, text, **extra):
        ts = self.slack.say(user, channel, text, **extra)
        self.settle()
        return ts

    def propose(self, text, channel=ENG, user=ANA):
        """Say a decision, and return its number."""
        before = len(self.decisions())
        self.say(user, channel, text)
        assert len(self.decisions()) == before + 1
        return before + 1

    def ratified(self, text, channel=ENG):
        decision = self.propose(text, channel)
        self.react(BEN, decision)
        assert self.status(decision) == "settled"
        return decision

    def react(self, user, decision, emoji="white_check_mark"):
        self.slack.react(user, *self.place(decision), emoji)
        self.settle()

    def unreact(self, user, decision):
        self.slack.unreact(user, *self.place(decision))
        self.settle()

    def click(self, user, surface, label, **extra):
        self.slack.click(
            user, self.card(surface) if type(surface) is int else surface, label, **extra
        )
        self.settle()

    def submit(self, user, **values):
        answer = self.slack.submit(user, values)
        self.settle()
        return (answer or {}).get("errors")

    def edit(self, user, decision, **values):
        self.click(user, decision, "Edit")
        return self.submit(user, **values)

    def command(self, user, text, channel=ENG):
        before = len(self.slack.ephemerals(user))
        self.slack.command(user, channel, text)
        self.settle()
        (reply,) = self.slack.ephemerals(user)[before:]
        return text_of(reply)

    def home(self, user):
        self.slack.open_home(user)
        self.settle()
        return text_of(self.slack.home(user))

    def whispered(self, user):
        return text_of(self.slack.ephemerals(user)[-1])

    def posts(self, channel):
        messages = self.slack.messages(channel)
        return [each for each in messages if each.get("user") == self.slack.bot_user]

    def everything_posted(self, channel):
        return json.dumps(self.posts(channel), ensure_ascii=False)

    def place(self, decision):
        with self.ledger.reading() as db:
            card = cards.of(db, decision)
        return card.channel, card.ts

    def card(self, decision):
        channel, ts = self.place(decision)
        return next(each for each in self.posts(channel) if each["ts"] == ts)

    def card_text(self, decision):
        return text_of(self.card(decision))

    def decisions(self):
        with self.ledger.reading() as db:
            return sorted(queries.newest(db, EVERYTHING), key=lambda each: each.id)

    def decision(self, number):
        return self.decisions()[number - 1]

    def status(self, decision):
        return self.decision(decision).status
