from datetime import UTC, datetime

import pytest

from slipmark.ledger import tokens
from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from slipmark.ledger.slack import channels
from tests.web.hosting import application, hosting


@pytest.fixture(params=["local", "server"])
def place(request, ledger, monkeypatch):
    channels.record_channel(ledger, "C2", private=False, name="mobile")
    channels.record_channel(ledger, "G1", private=True, name="merger")
    march = datetime(2020, 3, 5, tzinfo=UTC)
    rows = [
        ImportRow("6", "Ship weekly", status="settled", channel="C2", at=march, owner="U123"),
        ImportRow("7", "Drop tablets", status="settled", channel="C2", by="Mobile Guild"),
    ]
    import_decisions(ledger, rows, "tester")
    if request.param == "local":
        yield request.param
        return
    with hosting(application(ledger)) as url:
        monkeypatch.setenv("SLIPMARK_URL", url)
        monkeypatch.setenv("SLIPMARK_TOKEN", tokens.create(ledger, "ci"))
        yield request.param


def test_each_filter(run, place):
    for options, expected in {
        "--status Binding": [2, 5, 6, 7],
        "--status waiting --status reversed": [1, 4],
        "--channel #Mobile": [6, 7],
        "--channel C2 --period 2020-03": [6],
        "--channel mobile --as-of 2021-01-01": [6],
        "--status binding --period 30d": [2, 5, 7],
        "--owner U123": [6],
        "--channel G1": [],
    }.items():
        found = run("decisions", *options.split(), "--json").json
        assert sorted(each["id"] for each in found) == expected, options
    assert "Drop tablets" in run("decisions", "--owner", "mobile guild").out
    assert "2020-03-05  Ship weekly" in run("decisions", "--period", "in March 2020").out
    assert "No decisions match" in run("decisions", "--owner", "Nobody").out


def test_a_wrong_filter_is_named(run, place):
    assert 'Did you mean "binding"' in run("decisions", "--status", "bindng").error
    assert "not a period" in run("decisions", "--period", "soon").error
    assert "no decisions from #merger" in run("decisions", "--channel", "merger").error
    assert "personal token" in run("decisions", "--owner", "me").error
    assert "200" in run("decisions", "--owner", "x" * 201).error
