"""Larkspur Freight, a fictional company: its people, its channels and its past decisions."""

from pathlib import Path

from slipmark.ledger import tokens
from slipmark.ledger.store import Ledger
from slipmark.seed.slack import Sandbox
from slipmark.workflows.importing.formats import read_source
from slipmark.workflows.importing.run import enter

NAME = "Larkspur Freight"
DANA, RAVI, MEI, SAM = "U0DANA", "U0RAVI", "U0MEI", "U0SAM"
PLATFORM, REVIEWS, LEADS = "C0PLATFORM", "C0REVIEWS", "C0LEADS"
PEOPLE = {DANA: "Dana", RAVI: "Ravi", MEI: "Mei", SAM: "Sam"}


def populate(slack: Sandbox) -> None:
    for user, name in PEOPLE.items():
        slack.add_user(
            user, name, kind="admin" if user == DANA else "guest" if user == SAM else "member"
        )
    slack.add_channel(PLATFORM, "platform", members=[DANA, RAVI, MEI])
    slack.add_channel(REVIEWS, "reviews", members=[DANA, RAVI, MEI])
    slack.add_channel("C0PARTNERS", "partners", members=list(PEOPLE))
    slack.add_channel(LEADS, "leads", members=[DANA, MEI], private=True)


def found_ledger(home: Path) -> str:
    """Start a ledger with the company's past decisions. Returns a token for its agent."""
    with Ledger(home, create=True) as ledger:
        enter(ledger, read_source(Path(__file__).with_name("ledger.jsonl")), "demo", (), None)
        return tokens.create(ledger, "migration-agent", tokens.SCOPES)
