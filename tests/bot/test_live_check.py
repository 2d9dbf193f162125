"""`slipmark doctor --live`, as an admin runs it."""

import json
import subprocess

import pytest

from slipmark.bot import live_check
from tests.bot.team import ANA, ENG, POSTGRES, settings_for
from tests.cli.running import FORKED, environment, serving


@pytest.fixture
def settings(slack):
    tokens = {"SLACK_BOT_TOKEN": slack.bot_token, "SLACK_APP_TOKEN": slack.app_token}
    return tokens | {"SLACK_API_URL": slack.api_url}


def doctor(home, settings, *arguments):
    return subprocess.Popen(
        [*FORKED, "doctor", "--live", *arguments],
        env=environment(home, **settings),
        cwd=home.parent,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def test_it_tries_each_step_records_nothing_and_prints_nothing_private(slack, settings, tmp_path):
    with doctor(tmp_path / "home", settings, "#eng", "--json") as running:
        assert "press its button" in running.stderr.readline()
        (card,) = slack.messages(ENG)
        said = slack.say(ANA, ENG, POSTGRES)
        slack.react(ANA, ENG, card["ts"])
        slack.click(ANA, card, "Approve")
        printed, errors = running.communicate(timeout=60)
    checks = json.loads(printed)["checks"]
    assert (running.returncode, {each["state"] for each in checks}) == (0, {"ok"})
    assert {"reaction", "button", "App Home", "updating it"} < {each["name"] for each in checks}
    assert [each["ts"] for each in slack.messages(ENG)] == [said]
    assert (slack.acked(ENG, said), slack.rejections) == (False, [])
    assert slack.home(ANA)
    assert not list(tmp_path.rglob("*.db"))
    for private in (*settings.values(), ANA, ENG, '"eng', "Ana", "Sandbox", str(tmp_path)):
        assert private not in printed + errors


def test_it_refuses_to_run_beside_serve_here_or_elsewhere(slack, settings, tmp_path):
    with serving(tmp_path / "home", **settings):
        for home in ("home", "elsewhere"):
            with doctor(tmp_path / home, settings, ENG) as running:
                assert "slipmark serve" in "".join(running.communicate(timeout=60))
            assert running.returncode != 0
    assert slack.messages(ENG) == []


def failures(slack, channel=ENG):
    checks = live_check.check_live(settings_for(slack), channel, lambda _: None)
    return {each.name: each.detail for each in checks if each.state == "failed"}


def test_it_names_what_failed_and_still_deletes_the_card(slack, monkeypatch):
    monkeypatch.setattr(live_check, "WAIT_SECONDS", 0)
    slack.fail("chat.update", "cant_update_message")
    failed = failures(slack)
    assert list(failed) == ["updating it", "reaction", "button"]
    assert failed["updating it"] == "Slack said cant_update_message"
    assert slack.messages(ENG) == []
    assert list(failures(slack, "#nowhere")) == ["channel"]
