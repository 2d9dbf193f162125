"""The manifest, and what an operator is told about a wrong set-up."""

import json
import re
from dataclasses import replace

import jsonschema
import pytest
import yaml

from slipmark.bot.client.doctor import check_slack
from slipmark.bot.client.settings import SCOPES
from slipmark.bot.service import Bot
from slipmark.errors import InputError
from slipmark.ledger.slack import channels
from slipmark.ledger.store import Ledger
from slipmark.seed.slack import Sandbox
from tests.bot.team import settings_for
from tests.needs import ROOT, shared

MANIFEST = (ROOT / "manifest.yaml").read_text()
WITH_AGENT_VIEW = re.sub(r"# (.*)  # agent view", r"\1", MANIFEST)

# The scope without which Slack sends no such event.
EVENT_SCOPES = {
    "app_home_opened": None,
    "app_mention": "app_mentions:read",
    "app_uninstalled": None,
    "channel_deleted": "channels:read",
    "channel_id_changed": "groups:read",
    "channel_unshared": "channels:read",
    "group_deleted": "groups:read",
    "tokens_revoked": None,
    "channel_left": "channels:read",
    "channel_shared": "channels:read",
    "group_left": "groups:read",
    "member_joined_channel": "channels:read",
    "member_left_channel": "channels:read",
    "message.channels": "channels:history",
    "message.groups": "groups:history",
    "message.im": "im:history",
    "reaction_added": "reactions:read",
    "reaction_removed": "reactions:read",
    "user_change": "users:read",
}


@pytest.mark.parametrize("text", [MANIFEST, WITH_AGENT_VIEW], ids=["plain", "agent view"])
def test_the_manifest_passes_slacks_schema(text):
    schema = json.loads(shared("data/slack/manifest/manifest.schema.1.0.0.json").read_text())
    manifest = yaml.safe_load(text)
    assert list(jsonschema.Draft7Validator(schema).iter_errors(manifest)) == []
    assert ("agent_view" in manifest["features"]) == (text is WITH_AGENT_VIEW)


def test_every_scope_serves_an_event_or_a_call():
    manifest = yaml.safe_load(MANIFEST)
    events = manifest["settings"]["event_subscriptions"]["bot_events"]
    needed = {EVENT_SCOPES[event] for event in events} - {None} | {
        "chat:write",
        "commands",
        "mpim:read",
        "usergroups:read",
    }
    assert set(manifest["oauth_config"]["scopes"]["bot"]) == needed == set(SCOPES)


def test_the_checkup_passes_a_good_set_up(slack):
    assert {each.state for each in check_slack(settings_for(slack), "#reviews")} == {"ok"}


def test_an_app_from_the_first_manifest_is_told_what_reinstalling_adds(slack):
    slack.scopes.remove("mpim:read")
    (told,) = [each for each in check_slack(settings_for(slack), "#reviews") if each.state != "ok"]
    assert (told.name, told.state) == ("scopes", "warning")
    assert "channel_deleted" in told.detail
    assert "reinstall" in told.remedy


def test_the_checkup_names_each_fault_and_its_remedy():
    with Sandbox(scopes=set(SCOPES) - {"reactions:read"}) as slack:
        settings = replace(settings_for(slack), app_token="xapp-wrong")
        failed = {
            each.name: each for each in check_slack(settings, "#gone") if each.state == "failed"
        }
        (token,) = check_slack(replace(settings, bot_token="xoxb-wrong"), None)
    assert list(failed) == ["app token", "scopes", "review channel"]
    assert "reactions:read" in failed["scopes"].detail
    assert all(each.remedy for each in [token, *failed.values()])


@pytest.mark.parametrize("token", ["bot_token", "app_token"])
def test_a_wrong_token_is_named(slack, tmp_path, token):
    settings = replace(settings_for(slack), **{token: "wrong"})
    named = f"SLACK_{token.upper()}"
    with Ledger(tmp_path, create=True) as ledger, pytest.raises(InputError, match=named):
        Bot(ledger, settings).start()


def test_another_workspaces_ledger_is_refused(slack, tmp_path):
    with Ledger(tmp_path, create=True) as ledger:
        channels.link_workspace(ledger, "TOTHER")
        with pytest.raises(InputError, match="belongs to the Slack workspace TOTHER"):
            Bot(ledger, settings_for(slack))
