import pytest

from slipmark.ledger.access import PUBLIC
from slipmark.ledger.decisions.binding import is_binding
from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from slipmark.ledger.decisions.question_scope import AskedFrom
from slipmark.ledger.slack import channels
from slipmark.ledger.store import Ledger

ROWS = [
    ("Use Sentry for error tracking", "CMOBILE", "acme/app"),
    ("Use Datadog for error tracking", "CWEB", "acme/site"),
    ("Use Postgres for the primary datastore", "CENG", None),
    ("The mobile app ships every second Tuesday", "CMOBILE", None),
    ("Tracking pixels are banned from the datastore pages", "CWEB", None),
]


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    with Ledger(tmp_path_factory.mktemp("ledger"), create=True) as made:
        for name in ("mobile", "web", "eng"):
            channels.record_channel(made, f"C{name.upper()}", private=False, name=name)
        rows = [
            ImportRow("row", text, status="settled", channel=channel, repo=repo)
            for text, channel, repo in ROWS
        ]
        import_decisions(made, rows, "ops")
        yield made


@pytest.mark.parametrize(
    ("question", "asked", "binds"),
    [
        ("what do we use for error tracking?", AskedFrom("CWEB"), 2),
        ("what do we use for error tracking?", AskedFrom("CMOBILE"), 1),
        ("what do we use for error tracking?", AskedFrom("CENG"), None),
        ("what does the web team use for error tracking?", AskedFrom("CWEB"), 2),
        ("what does the mobile team use for error tracking?", AskedFrom("CWEB"), 1),
        ("error tracking in #web", AskedFrom(), 2),
        ("error tracking", AskedFrom(repo="ACME/site"), 2),
        ("error tracking in acme/app", AskedFrom(repo="acme/site"), 1),
        ("what does mobile use for error tracking?", AskedFrom("CWEB"), 1),
        ("Sentry", AskedFrom("CWEB"), None),
        ("Sentry", AskedFrom(repo="acme/other"), None),
        ("what is the primary datastore?", AskedFrom("CWEB"), 3),
        ("what is the web team's primary datastore?", AskedFrom(), 3),
        ("does the web team ship every second Tuesday?", AskedFrom(), None),
    ],
)
def test_the_place_of_a_question_chooses_among_teams(ledger, question, asked, binds):
    assert is_binding(ledger, PUBLIC, question, asked=asked).decision_id == binds
