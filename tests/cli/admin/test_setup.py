"""`slipmark setup` against the sandbox, in a terminal and without one."""

import json
import os
import pty
import select
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml

from slipmark.config.settings import load_settings
from slipmark.ledger.slack import channels
from slipmark.ledger.store import Ledger
from slipmark.seed.slack import Sandbox
from tests.bot.team import ANA, REVIEW, populate
from tests.cli.running import COMMAND
from tests.needs import ROOT

BOT, APP = Sandbox.bot_token, Sandbox.app_token


@pytest.fixture(autouse=True)
def slack(home, monkeypatch):
    with Sandbox() as sandbox:
        populate(sandbox)
        monkeypatch.setenv("SLACK_API_URL", sandbox.api_url)
        yield sandbox


@pytest.fixture
def setup(run, monkeypatch, tmp_path):
    """Run it with these bytes on standard input, and check that it prints no token."""

    def setup(given=b"", *arguments):
        (tmp_path / "input").write_bytes(given.encode() if isinstance(given, str) else given)
        with (tmp_path / "input").open() as stdin:
            monkeypatch.setattr(sys, "stdin", stdin)
            ran = run("setup", *arguments)
        assert not [each for each in (BOT, APP, "secret") if each in ran.out + ran.err]
        return ran

    return setup


def saved(home):
    values = load_settings(environment={"SLIPMARK_HOME": str(home)})
    return values.slack.bot, values.slack.app, values.review_channel


class Terminal:
    def __init__(self, descriptor):
        self.descriptor, self.shown, self.position = descriptor, b"", 0

    def expect(self, text):
        while (found := self.shown.find(text.encode(), self.position)) < 0:
            assert select.select([self.descriptor], [], [], 60)[0], self.shown.decode()
            self.shown += os.read(self.descriptor, 65536)
        self.position = found + len(text.encode())

    def answer(self, prompt, text):
        self.expect(prompt)
        self.expect(": ")
        os.write(self.descriptor, text.encode() + b"\n")


@contextmanager
def in_a_terminal(exit_code=0):
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [*COMMAND, "setup"], stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True
    )
    try:
        yield Terminal(ours)
        assert process.wait(60) == exit_code
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


def test_a_terminal_gets_another_try_after_each_mistake_and_never_shows_a_token(slack, home):
    slack.scopes.remove("chat:write")
    with in_a_terminal() as terminal:
        terminal.answer("Paste the bot token", f' "{APP}" ')
        terminal.expect("That is the app-level token, not the bot token")
        terminal.answer("Paste the bot token", "xoxp-secret")
        terminal.expect("That is a user token")
        terminal.answer("Paste the bot token", "xoxb-secret")
        terminal.expect("Slack refused the bot token (invalid_auth)")
        terminal.answer("Paste the bot token", BOT)
        terminal.expect("missing chat:write")
        slack.scopes.add("chat:write")
        terminal.answer("or press Enter", "")
        terminal.answer("Review channel", "#revews")
        terminal.expect("was not found")
        terminal.answer("Review channel", "#Reviews")
        terminal.expect("slipmark serve")
    assert not [each for each in (BOT, APP, "secret") if each.encode() in terminal.shown]
    assert saved(home) == (BOT, APP, REVIEW)

    before = (home / ".env").read_bytes()
    with in_a_terminal() as terminal:
        for prompt in ("Paste the bot token", "Paste the app-level token", "Enter to keep"):
            terminal.answer(prompt, "")
        terminal.expect("Saved #reviews")
    assert (home / ".env").read_bytes() == before


def test_the_end_of_a_terminals_input_saves_nothing(home):
    with in_a_terminal(exit_code=2) as terminal:
        terminal.answer("Paste the bot token", "\x04")
        terminal.expect("run `slipmark setup` again")
    assert not home.exists()


def test_without_tokens_it_prints_the_link_to_our_manifest_and_says_how_to_give_them(setup, home):
    ran = setup()
    (link,) = [urlsplit(line) for line in ran.out.splitlines() if line.startswith("https://")]
    query = parse_qs(link.query)
    assert (link.netloc, link.path, query["new_app"]) == ("api.slack.com", "/apps", ["1"])
    manifest = yaml.safe_load((ROOT / "manifest.yaml").read_text())
    assert json.loads(query["manifest_json"][0]) == manifest
    assert (ran.code, home.exists()) == (2, False)
    assert "set SLACK_BOT_TOKEN and SLACK_APP_TOKEN" in ran.err


@pytest.mark.parametrize(
    "given",
    [
        f"{BOT}\n{APP}\n#reviews\n",
        f" '{APP}' \r\n\r\n“{BOT}”\r\nreviews".encode("utf-16"),
        f'\ufeffexport SLACK_APP_TOKEN="{APP}"\nSLACK_BOT_TOKEN={BOT}\n# SLACK_BOT_TOKEN=xoxb-old\n'
        "SLIPMARK_REVIEW_CHANNEL='#reviews'\nOTHER=1\n",
    ],
    ids=["plain", "swapped and quoted", "a .env file"],
)
def test_tokens_are_read_from_standard_input(setup, home, given):
    assert setup(given).code == 0
    assert saved(home) == (BOT, APP, REVIEW)
    assert [each.stat().st_mode & 0o777 for each in (home, home / ".env")] == [0o700, 0o600]


def test_doctor_finds_what_was_saved_from_the_environment(setup, run, monkeypatch):
    monkeypatch.setenv("SLACK_BOT_TOKEN", APP)
    monkeypatch.setenv("SLACK_APP_TOKEN", f'"{BOT}"')
    ran = setup(b"", "--review-channel", "#reviews")
    assert (ran.code, "are swapped" in ran.out) == (0, True)
    assert "SLACK_BOT_TOKEN in the environment differs" in ran.err
    monkeypatch.delenv("SLACK_BOT_TOKEN")
    monkeypatch.delenv("SLACK_APP_TOKEN")
    states = {each["name"]: each["state"] for each in run("doctor", "--json").json["checks"]}
    assert {states[name] for name in ("bot token", "app token", "review channel")} == {"ok"}


def test_standard_input_that_is_never_closed_does_not_hang_it(run, home, monkeypatch):
    monkeypatch.setattr("slipmark.cli.admin.setup.INPUT_SECONDS", 0.5)
    with ExitStack() as stack:
        reader, writer = os.pipe()
        monkeypatch.setattr(sys, "stdin", stack.enter_context(os.fdopen(reader)))
        stack.callback(os.close, writer)
        os.write(writer, f"{BOT}\n{APP}\n".encode())
        assert run("setup").code == 0
    assert saved(home) == (BOT, APP, None)


@pytest.mark.parametrize(
    ("given", "error"),
    [
        (f"xoxb-secret\n{APP}", "Slack refused the bot token (invalid_auth)"),
        (f"{BOT}\nxapp-secret", "Slack refused the app-level token (invalid_auth)"),
        (f"xoxp-secret\n{APP}", "That is a user token"),
        (f"{BOT}é\n{APP}", "has other text in it"),
        ("secret\nsecret\n", "standard input has no Slack token"),
        ("x" * 70_000, "over 64 KB"),
    ],
    ids=["bot", "app", "user token", "stray text", "no token", "too long"],
)
def test_a_bad_token_leaves_the_saved_ones_alone(setup, home, given, error):
    setup(f"{BOT}\n{APP}")
    before = (home / ".env").read_bytes()
    ran = setup(given)
    assert (ran.code, (home / ".env").read_bytes()) == (2, before)
    assert error in ran.err


@pytest.mark.parametrize(
    ("fault", "error"), [("ratelimited", "Retry in 1 s"), ("http_500", "Check the network")]
)
def test_slacks_own_trouble_is_not_blamed_on_the_token(setup, slack, fault, error):
    slack.fail("apps.connections.open", fault)
    assert error in setup(f"{BOT}\n{APP}").err


def test_a_review_channel_must_exist_but_the_bot_may_be_invited_later(setup, slack, home):
    ran = setup(f"{BOT}\n{APP}", "--review-channel", "later")
    assert (ran.code, saved(home)) == (2, (BOT, APP, None))
    slack.add_channel("CLATER", "later", members=[ANA], bot=False)
    assert "#later and in each channel" in setup(b"", "--review-channel", "later").out
    assert saved(home) == (BOT, APP, "CLATER")


def test_another_workspaces_token_is_refused(setup, home):
    with Ledger(home, create=True) as ledger:
        channels.link_workspace(ledger, "TOTHER")
    assert "belongs to the Slack workspace TOTHER" in setup(f"{BOT}\n{APP}").err
    assert not (home / ".env").exists()


def test_a_repositorys_env_file_cannot_choose_who_gets_the_tokens(
    setup, slack, tmp_path, monkeypatch
):
    (tmp_path / ".env").write_text(f"SLACK_API_URL={slack.api_url}\n")
    monkeypatch.delenv("SLACK_API_URL")
    assert "would be sent your tokens" in setup(f"{BOT}\n{APP}").error
    assert slack.calls == []
