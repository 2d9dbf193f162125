from pathlib import Path

import pytest

from slipmark.config.rules_file import load_rules, load_sensitivity
from slipmark.config.settings import load_settings
from slipmark.errors import InputError


@pytest.fixture(autouse=True)
def _folder(home):
    home.mkdir()


def test_flags_then_the_environment_then_the_data_folder_then_the_working_directory(
    home, monkeypatch
):
    def port(flag=None):
        return load_settings({"SLIPMARK_PORT": flag}, working_directory=True).port

    assert port() == 8787
    Path(".env").write_text("SLIPMARK_PORT=1")
    assert port() == 1
    (home / ".env").write_text("SLIPMARK_PORT=2")
    monkeypatch.setenv("SLIPMARK_PORT", "")
    assert port() == 2
    monkeypatch.setenv("SLIPMARK_PORT", "3")
    assert (port(), port(0)) == (3, 0)


def test_a_repository_cannot_choose_the_server(run, ledger, monkeypatch):
    Path(".env").write_text("SLIPMARK_URL=not-a-server\nSLIPMARK_HOME=.\n")
    assert run("binding", "D-2").code == 0
    monkeypatch.setenv("SLIPMARK_TOKEN", "slm_mine")
    assert "both in the same place" in run("doctor").out


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "line",
    [
        "SLIPMARK_REVIEW_CHANNEL=#a${HOME}",
        'export SLIPMARK_REVIEW_CHANNEL = "#a${HOME}"  # ours',
        "set slipmark_review_channel='#a${HOME}'",
        "SLIPMARK_REVIEW_CHANNEL=“#a${HOME}” ",
    ],
)
def test_env_files_as_people_save_them(home, line, encoding):
    (home / ".env").write_bytes(f"{line}\r\n\r\n# note\r\nnot ours\r\n".encode(encoding))
    assert load_settings().review_channel == "#a${HOME}"


@pytest.mark.parametrize("line", ["SLIPMARK_URL: https://bot.example", 'SLIPMARK_URL="open'])
def test_a_line_of_ours_that_cannot_be_read_is_not_skipped(home, line):
    (home / ".env").write_text(line)
    with pytest.raises(InputError, match="SLIPMARK_URL=value"):
        load_settings()


@pytest.mark.parametrize(
    ("attribute", "name", "value"),
    [
        ("port", "SLIPMARK_PORT", "70000"),
        ("team_server", "SLIPMARK_URL", "bot.example"),
        ("team_server", "SLIPMARK_URL", "https://ana:secret@bot.example"),
        ("public_url", "SLIPMARK_PUBLIC_URL", "https://bot.example:port"),
        ("allowed_hosts", "SLIPMARK_ALLOWED_HOSTS", "*.secret"),
        ("slack", "SLACK_BOT_TOKEN", "xapp-secret"),
    ],
)
def test_a_wrong_setting_is_named_but_not_shown(monkeypatch, attribute, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match=f"{name} .from the environment. is not valid") as raised:
        getattr(load_settings(), attribute)
    assert "secret" not in str(raised.value)


def test_the_names_that_the_server_answers_to(monkeypatch):
    monkeypatch.setenv("SLIPMARK_HOST", "0.0.0.0")
    monkeypatch.setenv("SLIPMARK_PUBLIC_URL", "https://Bot.example:8443/")
    monkeypatch.setenv("SLIPMARK_ALLOWED_HOSTS", "slipmark:8787, https://b.example")
    assert load_settings().allowed_hosts == ["slipmark", "b.example", "bot.example"]


def test_a_channel_inherits_the_default_rule(home, monkeypatch):
    monkeypatch.setenv("SLIPMARK_REVIEW_CHANNEL", "#reviews")
    text = "[approval]\r\nexclude_author = true\r\n[channels.C1]\r\nrequired = 2\r\n"
    (home / "slipmark.toml").write_bytes(text.encode("utf-8-sig"))
    rules = load_rules(load_settings())
    assert (rules.for_channel("C1").required, rules.for_channel("C1").exclude_author) == (2, True)
    assert (rules.for_channel("C2").required, rules.review_channel) == (1, "#reviews")


def test_sensitivity_has_a_default_and_a_value_for_each_channel(home):
    assert load_sensitivity(load_settings()) == ("normal", {})
    text = "[detection]\nsensitivity = 'low'\n[channels.C1]\nsensitivity = 'Off'\nrequired = 2\n"
    (home / "slipmark.toml").write_text(text + "[channels.C2]\nrequired = 3")
    assert load_sensitivity(load_settings()) == ("low", {"C1": "off"})
    assert load_rules(load_settings()).for_channel("C1").required == 2


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("[approval", "not valid TOML"),
        ("[aproval]", "`aproval` is not known"),
        ('[repo."acme/api"]', "`repo` is not known; the tables are .*repos"),
        ("[channels.C1]\nsensitivity = 0.5", 'channels.C1.*"off", "low"'),
        ("[detection]\nlevel = 'low'", "`level` is not known"),
        ("[approval]\nsensitivity = 'low'", "to .detection."),
        ("approval = 2", "must be a table"),
        ("[approval]\nrequire = 2", "use only approvers, required"),
        ("[channels.general]", "by its id"),
        ("[channels.C1]\napprovers = ['@ana']", "Copy member ID"),
        ("[approval]\nrequired = 2\n[channels.C1]\napprovers = ['U1']", "channels.C1.*fewer"),
    ],
)
def test_a_wrong_rule_is_named(home, text, told):
    (home / "slipmark.toml").write_text(text)
    with pytest.raises(InputError, match=told):
        load_rules(load_settings())
