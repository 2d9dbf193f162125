"""A small workspace around a real ledger: C1 and C2 are public, and CSECRET is private."""

import re
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

from slipmark.engines.language.matching import Matcher
from slipmark.engines.language.rivals import Rival
from slipmark.ledger.access import EVERYTHING, PUBLIC, Actor, Viewer
from slipmark.ledger.decisions import approvals, binding, lookup, proposals, queries
from slipmark.ledger.decisions.proposals import Draft, Wording
from slipmark.ledger.log import entries
from slipmark.ledger.rules import ApprovalRule, ApprovalRules
from slipmark.ledger.slack import channels
from slipmark.ledger.store import Ledger

INSIDE = Viewer(frozenset({"CSECRET", "C2"}))
ANA = Actor("U1", "member", INSIDE)
BEN = Actor("U2", "member", INSIDE)
CAN = Actor("U3", "member")
DEE = Actor("U4", "member")
AGENT = Actor("token:1", "agent", name="release agent")


class BySubject(Matcher):
    """Sure that "db: X" rivals "db: Y" and nothing else, so rules are tested apart from models.

    With "db? X" it only asks.
    """

    def rivals(self, statement, passages, corpus):
        subject = re.split("[:?]", statement)[0]
        same = {p.topic for p in passages if p.text.startswith((f"{subject}:", f"{subject}?"))}
        return [Rival(topic, 1.0, f"{subject}?" not in statement) for topic in sorted(same)]


class Team:
    def __init__(self, home, matcher=None):
        self.now = datetime(2026, 3, 2, 9, tzinfo=UTC)
        self.ledger = Ledger(
            home, create=True, matcher=matcher or BySubject(None), clock=lambda: self.now
        )
        for channel in ("C1", "C2", "CSECRET"):
            channels.record_channel(self.ledger, channel, private=channel == "CSECRET")

    def wait(self, **span):
        self.now += timedelta(**span)

    def rule(self, channel="C1", **rule):
        known = self.ledger.rules.channels
        self.ledger.rules = ApprovalRules(channels={**known, channel: ApprovalRule(**rule)})

    def hide(self, channel):
        channels.record_channel(self.ledger, channel, private=True)

    def propose(self, statement, channel="C1", by=ANA, **draft):
        draft = Draft(statement, "command", channel=channel, **draft)
        return proposals.propose(self.ledger, by, draft).decision.id

    def approve(self, decision, by=BEN, how="button"):
        return approvals.approve(self.ledger, by, decision, self.get(decision).revision, how)

    def reject(self, decision, by=BEN):
        return approvals.reject(self.ledger, by, decision, self.get(decision).revision)

    def contest(self, decision, by=BEN, reason="Too costly"):
        return approvals.contest(self.ledger, by, decision, self.get(decision).revision, reason)

    def retire(self, decision, by=BEN, reason="No longer needed"):
        return approvals.retire(self.ledger, by, decision, reason)

    def withdraw(self, decision, by=BEN, how="button"):
        return approvals.withdraw(self.ledger, by, decision, how)

    def edit(self, decision, statement=None, by=ANA, **wording):
        found = self.get(decision)
        wording = Wording(statement or found.statement, **wording)
        return proposals.revise(self.ledger, by, decision, found.revision, wording)

    def settle(self, statement, channel="C1", replaces=None, **draft):
        decision = self.propose(statement, channel, **draft)
        if replaces is not None:
            self.edit(decision, replaces=replaces)
        self.approve(decision)
        return decision

    def read(self, function, *arguments, **options):
        with self.ledger.reading() as db:
            return function(db, *arguments, **options)

    def get(self, decision, viewer=EVERYTHING):
        return self.read(queries.get, viewer, decision)

    def statuses(self, *ids):
        return [self.get(each).status for each in ids]

    def ask(self, topic, viewer=PUBLIC):
        return binding.is_binding(self.ledger, viewer, topic)

    def search(self, query, viewer=PUBLIC):
        return [hit.id for hit in lookup.search(self.ledger, viewer, query, limit=100)]

    def size(self):
        return self.read(entries.head).size

    def tamper(self, sql, *parameters):
        """Change the file as its owner could, behind the ledger's back."""
        with closing(sqlite3.connect(self.ledger.database.path, isolation_level=None)) as db:
            triggers = "SELECT name, sql FROM sqlite_schema WHERE type = 'trigger'"
            guards = dict(db.execute(triggers))
            for name in guards:
                db.execute(f"DROP TRIGGER {name}")
            assert db.execute(sql, parameters).rowcount
            for guard in guards.values():
                db.execute(guard)
