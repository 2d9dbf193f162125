"""The real `serve` and `doctor`, and the manual."""

import re
from base64 import b64encode
from urllib.parse import parse_qsl

import pytest

from slipmark.config.github import check_github, open_github
from slipmark.config.settings import load_settings
from slipmark.errors import InputError
from slipmark.ledger.pulls import notifications
from slipmark.ledger.store import Ledger
from slipmark.seed.slack import Sandbox, text_of
from slipmark.workflows.github.doctor import PERMISSIONS, RULESET_PERMISSION
from tests.bot.team import ANA, BEN, REVIEW, populate
from tests.cli.running import serving
from tests.needs import ROOT
from tests.workflows.github.hub import APP_ID, MANIFEST, TOKEN, app_pem
from tests.workflows.pulls.server import Project

AS_APP = {"SLIPMARK_GITHUB_APP_ID": APP_ID, "SLIPMARK_GITHUB_APP_KEY": "app.pem"}
AS_TOKEN = {"SLIPMARK_GITHUB_TOKEN": TOKEN}


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    (tmp_path / "home/app.pem").write_text(app_pem())
    (tmp_path / "home/slipmark.toml").write_text('[repos."acme/api"]')
    return tmp_path / "home"


@pytest.fixture
def until():
    with Sandbox() as slack:
        populate(slack)

        def until(condition):
            return slack.wait_for(condition, timeout=120)

        until.slack = slack
        yield until


def rows(home, query):
    with Ledger(home) as ledger, ledger.reading() as db:
        return [tuple(row) for row in db.execute(query)]


@pytest.mark.parametrize("credential", [AS_APP, AS_TOKEN], ids=["app", "token"])
def test_serve_takes_a_pull_request_from_refusal_to_merge(hub, repo, home, until, credential):
    slack, web = until.slack, hub.host("acme/web", Project(home.parent / "web"))
    (home / "slipmark.toml").write_text(
        f'[repos."acme/*"]\noverriders = ["{ANA}", "{BEN}"]\n[people]\noctocat = "{BEN}"'
    )
    settings = credential | {
        "SLIPMARK_GITHUB_API_URL": hub.url,
        "SLIPMARK_POLL_SECONDS": "1",
        "SLIPMARK_REVIEW_CHANNEL": REVIEW,
        "SLACK_API_URL": slack.api_url,
        "SLACK_BOT_TOKEN": slack.bot_token,
        "SLACK_APP_TOKEN": slack.app_token,
    }
    head, fine = repo.propose(1, app="print(2)"), web.propose(1, other="1")
    with serving(home, **settings) as served:
        until(lambda: (repo.check(head)[0], web.check(fine)[0]) == ("failure", "success"))
        assert repo.check(head)[2].startswith(f"{served.url}/r/acme/api/runs/")
        top = until(lambda: [m for m in slack.messages(REVIEW) if "acme/api#1" in text_of(m)])[0]
        slack.click(BEN, top, "Override")
        assert "You are the author" in text_of(until(lambda: slack.ephemerals(BEN))[-1])
        slack.click(ANA, top, "Override")
        until(lambda: slack.modal(ANA))
        slack.submit(ANA, {"reason": "The outage cannot wait"})
        until(lambda: repo.check(head)[0] == "success")
        logged = served.log.read_text()
    merge, late = repo.merge(1), web.propose(2, app="print(2)")
    with serving(home, **settings) as served:
        until(lambda: web.check(late)[0] == "failure")
        until(lambda: rows(home, "SELECT commit_sha FROM landings") == [(merge,)])
        logged += served.log.read_text()
    assert "unexpected" not in logged
    kept = logged.encode() + b"".join(f.read_bytes() for f in home.rglob("*") if f.is_file())
    for secret in (TOKEN, *hub.issued):
        assert secret.encode() not in kept
        assert b64encode(f"x-access-token:{secret}".encode()) not in kept


def test_without_github_git_is_watched_and_checks_go_nowhere(repo, home, until):
    (home / "slipmark.toml").write_text(f'[repos."acme/api"]\nurl = "{repo.project.remote}"')
    with Ledger(home, create=True) as ledger, ledger.writing() as tx:
        notifications.GITHUB_CHECK.put(tx.db, "check", "check", {"repo": "acme/api", "number": 1})
    with serving(home, SLIPMARK_POLL_SECONDS="1"):
        until(lambda: repo.project.main in str(rows(home, "SELECT value FROM marks")))
        pushed = repo.push(direct="1")
        until(lambda: rows(home, "SELECT commit_sha FROM landings") == [(pushed,)])
        until(lambda: rows(home, "SELECT payload FROM outbox WHERE key = 'check'") == [(None,)])


def settings_of(hub, home, given):
    always = {"SLIPMARK_GITHUB_API_URL": hub.url, "SLIPMARK_PUBLIC_URL": "https://bot.example"}
    return load_settings(environment={"SLIPMARK_HOME": str(home), **always, **given})


def test_doctor_names_what_is_missing(hub, repo, home):
    def said(given):
        (line,) = check_github("GitHub", settings_of(hub, home, given))
        return f"{line.state}: {line.detail}"

    assert re.match("ok: .* a check run", said(AS_APP))
    assert re.match("ok: .* a commit status", said(AS_TOKEN))
    assert re.match("warning: .* no check is published", said({}))
    assert re.match("failed: .*Bad credentials", said({"SLIPMARK_GITHUB_TOKEN": "wrong"}))
    assert re.match("failed: .* 401", said(AS_APP | {"SLIPMARK_GITHUB_APP_ID": "42"}))
    del hub.permissions[RULESET_PERMISSION]
    assert re.match("warning: a ruleset .* cannot name the App", said(AS_APP))
    hub.permissions["checks"], hub.may_push = "read", False
    assert re.match("failed: .* lacks checks: write", said(AS_APP))
    assert re.match("failed: .* cannot set statuses", said(AS_TOKEN))
    hub.repos.clear()
    assert re.match("failed: .* does not show acme/api", said(AS_APP))


@pytest.mark.parametrize("line_break", ["\n", "\r\n", "\\n", " "])
def test_the_key_is_read_however_it_was_pasted(hub, repo, home, line_break):
    pasted = {"SLIPMARK_GITHUB_APP_KEY": app_pem().replace("\n", line_break)}
    assert next(check_github("GitHub", settings_of(hub, home, AS_APP | pasted))).state == "ok"


@pytest.mark.parametrize(
    "key", ["", "absent.pem", "slipmark.toml", "-----BEGIN KEY-----", "A" * 999]
)
def test_a_wrong_key_is_named_and_not_quoted(hub, home, key):
    with pytest.raises(InputError, match=r"^SLIPMARK_GITHUB_APP_KEY is not a valid key; set it"):
        open_github(settings_of(hub, home, AS_APP | {"SLIPMARK_GITHUB_APP_KEY": key}))


def test_the_manifest_the_manual_and_doctor_ask_for_the_same():
    link = re.search(r"apps/new\?(\S+)", (ROOT / "docs/github.md").read_text())[1]
    asked = {name: level for name, level in parse_qsl(link) if level in ("read", "write")}
    assert asked == MANIFEST["default_permissions"] == PERMISSIONS | {RULESET_PERMISSION: "write"}
