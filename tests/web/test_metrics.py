import httpx2
from prometheus_client.parser import text_string_to_metric_families

from slipmark.ledger import activity
from slipmark.ledger.activity import Activity
from tests.ledger.pulls.sample import failure, override, record
from tests.ledger.team import AGENT, Team
from tests.needs import ROOT
from tests.web.hosting import application, hosting


def scrape(url):
    response = httpx2.get(f"{url}/metrics", trust_env=False, timeout=60)
    assert response.headers["content-type"].startswith("text/plain; version=0.0.4")
    return {
        (each.name.removeprefix("slipmark_"), *each.labels.values()): each.value
        for family in text_string_to_metric_families(response.text)
        for each in family.samples
    }


def test_the_counts_follow_the_ledger_and_hold_nobodys_words(tmp_path):
    team = Team(tmp_path)
    with team.ledger, hosting(application(team.ledger, connected=lambda: True)) as url:
        record(team, failure())
        assert scrape(url)["runs_total", "failed"] == 1
        override(team)
        record(team, failure())
        record(team, at_head=False)
        team.settle("db: Postgres")
        team.settle("pay: Freeze", "CSECRET")
        for outcome in ("passed", "acme_secret"):
            activity.enter(team.ledger, AGENT, Activity(kind="drift", outcome=outcome))
        found, size = scrape(url), team.size()
        assert scrape(url)["runs_total", "failed"] == 2
    assert {key: n for key, n in found.items() if n and not key[0].startswith("queue")} == {
        ("ledger_entries",): size,
        ("runs_total", "failed"): 2,
        ("runs_total", "passed"): 1,
        ("drift_runs_total", "passed"): 1,
        ("decisions", "settled"): 1,
        ("open_pull_requests", "failed"): 1,
        ("overrides_total",): 1,
        ("slack_connected",): 1,
    }
    assert min(found["queue_jobs", "outbox"], found["queue_oldest_seconds", "outbox"]) > 0
    assert "acme" not in str(found)
    manual = (ROOT / "docs" / "hosting.md").read_text()
    assert [name for name, *_ in found if f"`slipmark_{name}`" not in manual] == []
