"""A small fictional ledger: a reversal, a private decision and a proposal."""

from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from slipmark.ledger.slack import channels
from slipmark.ledger.store import Ledger

ROWS = [
    ImportRow("1", "Use Postgres for the primary datastore", "db-1", "settled", channel="C1"),
    ImportRow(
        "2",
        "Move the primary datastore to Aurora",
        "db-2",
        "settled",
        ["db-1"],
        channel="C1",
        quote="ok, final call: Aurora",
        permalink="https://acme.example/archives/C1/p2",
    ),
    ImportRow("3", "Acquire Initech in March", status="settled", channel="G1"),
    ImportRow("4", "Adopt Okta for SSO", channel="C1"),
    ImportRow("5", "Close ticket POL-358 without a fix", status="settled", channel="C1"),
]


def open_sample(home):
    ledger = Ledger(home, create=True)
    channels.record_channel(ledger, "G1", private=True)
    import_decisions(ledger, ROWS, "tester", public=["C1"])
    return ledger
