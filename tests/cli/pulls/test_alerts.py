"""Alerts as an operator meets them: slipmark.toml, the commands, and a real `serve`."""

import json
import re
import shutil
import subprocess

import httpx2
import pytest

from slipmark.app.alerts import load_alerts
from slipmark.config.settings import load_settings
from slipmark.ledger.log.queues import OUTBOX
from slipmark.ledger.store import Ledger
from slipmark.seed.slack import Sandbox, text_of
from slipmark.workflows.alerts import digest
from slipmark.workflows.alerts.targets import Target
from tests.bot.team import OPS, populate
from tests.cli.running import FORKED, environment, serving
from tests.loopback import until
from tests.needs import ROOT
from tests.workflows.alerts.office import SIGNING_KEY
from tests.workflows.alerts.receivers import mail_server, receiving
from tests.workflows.pulls.server import Project


def configure(home, text):
    home.mkdir(exist_ok=True)
    (home / "slipmark.toml").write_text(text)


def table(**keys):
    return "[[alerts]]\n" + "".join(f"{key} = {json.dumps(v)}\n" for key, v in keys.items())


HOOK = {"type": "discord", "url": "https://hooks.test/s3cr3t"}
MAIL = {"type": "email", "url": "smtp://mail.test", "sender": "bot@example.com"}


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("[alerts]\ntype = 'slack'", "a line [[alerts]]"),
        (table(**HOOK | {"type": "irc"}), "'google_chat'"),
        (table(type="teams"), "needs `url`"),
        (table(type="slack"), "either a `channel`"),
        (table(**HOOK | {"url": "hooks.test/s3cr3t"}), "`url` must be an address"),
        (table(**HOOK | {"url": "$NO_SUCH_HOOK"}), "set NO_SUCH_HOOK in the environment"),
        (table(**HOOK, mentions=["<@1> s3cr3t"]), "`mentions` must be user ids"),
        (table(**HOOK, repo="acme/api"), "`repo` is not known"),
        (table(**HOOK, repos=["api"]), "OWNER/NAME"),
        (table(**HOOK, events=["digest"]), "only e-mail"),
        (table(**HOOK, to=["ana@example.com"]), "no use for `to`"),
        (table(**HOOK | {"type": "webhook"}, secret="s3cr3t"), "openssl rand"),
        (table(**MAIL, to=["ana@example.com\nBcc: x@example.com"]), "bare addresses"),
        (table(**HOOK) * 2, "number 2, the name discord is taken"),
        (table(**HOOK) * 51, "over 50"),
        ("[digest]\ntimezone = 'Mars/Olympus'", "no such zone"),
        ("[digest]\nhour = 24", "`hour`"),
    ],
)
def test_a_wrong_table_is_explained_without_its_secret(run, home, text, told):
    configure(home, text)
    error = run("serve").error
    assert told in error
    assert "s3cr3t" not in error


@pytest.mark.parametrize("line", ["HOOK={}", "set HOOK={}", '$env:HOOK = "{}"', "hook=“{}”"])
def test_a_secret_in_the_env_file_is_read_as_a_setting_is(home, line):
    configure(home, table(**HOOK | {"url": "$HOOK"}))
    (home / ".env").write_text(line.format(HOOK["url"]), encoding="utf-8")
    assert load_alerts(load_settings()).targets[0].address == HOOK["url"]


def test_the_manual_has_every_key_and_its_examples_load(home, monkeypatch):
    manual = (ROOT / "docs" / "alerts.md").read_text()
    for name in re.findall(r'"\$(\w+)"', manual):
        monkeypatch.setenv(name, "https://hooks.test/" if name.endswith("URL") else SIGNING_KEY)
    configure(home, "".join(re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)))
    assert len(load_alerts(load_settings()).targets) == 3
    assert [key for key in Target.model_fields if f"`{key}`" not in manual] == []


def test_a_test_alert_reaches_every_type_and_a_failure_is_explained(run, home, monkeypatch):
    with receiving() as web, mail_server() as mail, Sandbox() as slack:
        populate(slack)
        for name, value in slack_settings(slack).items():
            monkeypatch.setenv(name, value)
        chats = ("slack", "teams", "discord", "google_chat")
        configure(
            home,
            "".join(table(type=kind, url=web.url(kind)) for kind in chats)
            + table(type="PagerDuty", url=web.url("pagerduty"), secret="key")
            + table(type="webhook", url=web.url("webhook"), secret="${SIGNING_KEY}")
            + table(**MAIL | {"url": f"smtp+plain://127.0.0.1:{mail.port}"}, to="a@example.com")
            + table(type="slack", name="ops", channel=OPS),
        )
        (home / ".env").write_text(f"\ufeffSIGNING_KEY={SIGNING_KEY}\r\n")
        assert run("alerts", "test", "--json").json["ok"]
        assert all(len(web.got(kind)) == 1 for kind in (*chats, "webhook"))
        assert [each["event_action"] for each in web.got("pagerduty")] == ["trigger", "resolve"]
        assert "A test alert" in mail.mails[0]["Subject"]
        assert "A test alert" in text_of(slack.messages(OPS)[0])
        web.answers["teams"] = [404]
        ran = run("alerts", "test", "teams")
    assert ran.code == 1
    assert ran.out == "failed   teams: it answered 404; check its `url` and `secret`\n"
    assert "choose from slack, teams" in run("alerts", "test", "team").error


def test_the_digest_can_be_previewed(run, ledger):
    assert "Decisions made: " in run("digest").out
    assert run("digest", "--days", "30", "--json").json["runs"] == 0


def slack_settings(slack):
    tokens = {"SLACK_BOT_TOKEN": slack.bot_token, "SLACK_APP_TOKEN": slack.app_token}
    return tokens | {"SLACK_API_URL": slack.api_url}


def test_a_server_alerts_on_a_new_drift_and_sends_one_digest_across_restarts(run, home, tmp_path):
    shop = shutil.copytree(ROOT / "examples/shop", tmp_path / "shop")
    token = run("token", "create", "ci", "--scope", "attest").out.strip()
    with Ledger(home) as ledger, ledger.database.writing() as db:
        digest.claim_period(db, digest.Schedule(), ledger.clock() - digest.WEEK)

    def drained():
        with Ledger(home) as ledger, ledger.reading() as db:
            return not OUTBOX.backlog(db)

    with mail_server() as mail:
        address = f"smtp+plain://127.0.0.1:{mail.port}"
        configure(home, table(**MAIL | {"url": address}, to="a@example.com"))
        for _ in range(2):
            with serving(home) as served:
                job = environment(tmp_path / "ci", SLIPMARK_URL=served.url, SLIPMARK_TOKEN=token)
                assert subprocess.run([*FORKED, "pack.json"], cwd=shop, env=job).returncode == 1
                until(drained)
    weekly, drift = (each["Subject"] for each in mail.mails)
    assert "Weekly digest" in weekly
    assert "New drift" in drift


def test_doctor_names_a_repositorys_channel_and_group_that_slack_lacks(run, home, monkeypatch):
    configure(home, '[repos."acme/*"]\nchannel = "#gone"\noverriders = ["S1", "S2"]')
    with Sandbox() as slack:
        populate(slack)
        slack.add_usergroup("S1", ["UANA"])
        for name, value in slack_settings(slack).items():
            monkeypatch.setenv(name, value)
        failed = re.findall(r"^failed +(.*)", run("doctor").out, re.MULTILINE)
    assert failed == [
        "acme/*: the bot is not in #gone",
        "user group S2: Slack said no_such_subteam",
    ]


def test_a_server_alerts_on_an_upload_and_doctor_names_the_dead_target(run, home, tmp_path):
    project = Project(tmp_path / "api")
    with receiving() as web, Sandbox() as slack:
        populate(slack)
        web.answers["dead"] = [404]
        configure(
            home,
            f'[repos."acme/api"]\nurl = {json.dumps(str(project.remote))}\n'
            + table(type="slack", channel="#ops", mentions=["UANA"])
            + table(type="teams", name="dead", url=web.url("dead")),
        )
        token = run("token", "create", "ci", "--scope", "upload").out.strip()
        with serving(home, **slack_settings(slack)) as served:
            project.push(app="print(2)\n")
            remote = {"SLIPMARK_URL": served.url, "SLIPMARK_TOKEN": token}
            project.slipmark("upload", "--repo", "acme/api", "--pr", "7", "--strict", **remote)
            (alert,) = until(lambda: slack.messages(OPS))
            counted = ('sent_total{type="slack"} 1', 'failures_total{type="teams"} 1')
            for sample in counted:
                until(lambda s=sample: s in httpx2.get(f"{served.url}/metrics", timeout=60).text)
        assert all(each in text_of(alert) for each in ("acme/api#7 is refused", "src/app.py"))
        assert slack.rejections == []
    doctor = run("doctor").out
    assert "dead: the last try failed: it answered 404; waiting: 1" in doctor
    assert "s3cr3t" not in doctor + served.log.read_text()
