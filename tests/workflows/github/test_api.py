"""GitHub's limits, and its addresses."""

from contextlib import closing
from types import SimpleNamespace

import pytest

from slipmark.errors import UnavailableError
from slipmark.workflows.github import api
from tests.workflows.github.hub import RefusalError
from tests.workflows.pulls.server import REPO


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(api, "time", clock)
    return clock


def pause(github):
    with pytest.raises(UnavailableError, match="rate limit") as caught:
        github.open_pulls(REPO)
    return caught.value.retry_after


def test_once_the_hours_calls_are_spent_none_is_made_until_the_reset(connect, hub, repo, clock):
    github, hub.remaining = connect("token"), 1
    github.open_pulls(REPO)
    assert (pause(github), len(hub.calls)) == (pytest.approx(900, abs=10), 1)
    clock.sleep(910)
    hub.remaining = 5000
    assert github.open_pulls(REPO) == []


def test_a_secondary_limit_is_waited_out_as_told_or_for_ever_longer(connect, hub, repo, clock):
    github, said = connect("token"), "You have exceeded a secondary rate limit."
    hub.faults = [RefusalError(403, said), RefusalError(429, said)]
    hub.faults.append(RefusalError(403, said, Retry_After=7))
    for calls, seconds in enumerate((60, 120, 7), start=1):
        assert (pause(github), pause(github), len(hub.calls)) == (seconds, seconds, calls)
        clock.sleep(seconds)
    assert github.open_pulls(REPO) == []


def test_the_end_of_the_api_version_is_not_taken_for_a_missing_repository(connect, hub, repo):
    hub.faults = [RefusalError(410, "Gone")]
    with pytest.raises(UnavailableError, match=f"version {api.VERSION} .* upgrade Slipmark"):
        connect("token").open_pulls(REPO)


def test_calls_and_writes_are_paced(connect, repo, clock, monkeypatch):
    monkeypatch.setattr(api, "CALLS_A_MINUTE", 5)
    monkeypatch.setattr(api, "BETWEEN_WRITES", 1)
    github = connect("token")
    for _ in range(5):
        github.write(REPO, "/statuses/abc", {"state": "success", "description": ""})
    assert clock.now == 4
    github.open_pulls(REPO)
    assert clock.now == 60


@pytest.mark.parametrize(
    ("url", "site"),
    [
        ("https://api.github.com", "https://github.com"),
        ("https://api.acme.ghe.com", "https://acme.ghe.com"),
        ("https://github.example/api/v3", "https://github.example"),
    ],
)
def test_git_is_served_beside_the_api(url, site):
    with closing(api.Api(url)) as made:
        assert made.site == site
    assert api.same_origin(f"{site}:443/acme/api.git", site)
    for other in (f"{site}.example/a", f"{site}@example.com/a", site.replace("https", "http")):
        assert not api.same_origin(other, site)
