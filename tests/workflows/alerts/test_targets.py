"""Each service's format, with words that try to be more than words."""

import json
import re

import pytest
from slack_sdk import WebClient
from standardwebhooks.webhooks import Webhook

from slipmark.errors import SlipmarkError, UnavailableError
from slipmark.ledger.pulls.model import Failure
from slipmark.seed.slack import Sandbox
from slipmark.workflows.alerts import notices, transport
from tests.bot.team import ENG, populate
from tests.ledger.pulls.sample import failure, override, record
from tests.workflows.alerts.office import ROUTING_KEY, SIGNING_KEY
from tests.workflows.alerts.receivers import PASSWORD, mail_server, self_signed

SLY = "<!channel> @everyone <users/all> <at>x</at> [a](https://x.test) <b>*é日*\r\nBcc: x@x.test"
FLAT = SLY.replace("\r\n", " ")
NAMED = ("auth", "a.py", "security", "slipmark attest", "acme/api#7", "/r/acme/api/runs/1/")


@pytest.fixture
def sent(office):
    """What a target gets for a refusal, an override and a pass."""

    def sent(kind, **keys):
        found = failure(rule="auth", role="security", remedy="slipmark attest", message=SLY)
        record(office.team, found, title=SLY, author=SLY)
        override(office.team, reason=FLAT)
        record(office.team)
        office.send(office.target(kind, **keys))
        messages = office.web.got(kind)
        first = (
            json.dumps(messages[0]) if messages else office.mail.mails[0].get_body().get_content()
        )
        assert all(each in first for each in NAMED if (kind, each) != ("webhook", "acme/api#7"))
        return messages or office.mail.mails

    return sent


def test_slack(sent):
    refused, overridden, passed = messages = sent("slack", mentions=["U1", "S2", "@here"])
    assert refused["blocks"][0]["text"]["text"].endswith("<@U1>  <!subteam^S2>  <!here>")
    assert "<@U1>" in json.dumps(overridden)
    assert "<@U1>" not in json.dumps(passed)
    assert "<!channel>" not in json.dumps(messages)
    assert refused["blocks"][1]["elements"][1]["type"] == "plain_text"


def test_teams(sent):
    card = sent("teams", mentions=["ana@example.com"])[0]["attachments"][0]["content"]
    (markdown,) = [each["text"] for each in card["body"] if each["type"] == "TextBlock"]
    assert re.findall("<at>.*?</at>", json.dumps(card["body"])) == [markdown]
    assert [each["text"] for each in card["msteams"]["entities"]] == ["<at>ana@example.com</at>"]
    assert card["body"][1]["inlines"][1]["text"].replace("\u200b", "") == FLAT


def test_discord(sent):
    refused = sent("discord", mentions=["11111", "&22222"])[0]
    assert refused["content"] == "<@11111> <@&22222>"
    assert refused["allowed_mentions"] == {"parse": [], "users": ["11111"], "roles": ["22222"]}
    title = refused["embeds"][0]["fields"][0]["value"]
    assert re.sub(r"\\(.)", r"\1", title) == FLAT
    assert not re.search(r"[<@*\[:]", re.sub(r"\\.", "", title))


def test_google_chat(sent):
    refused = sent("google_chat", mentions=["12345"])[0]
    assert refused["text"] == "<users/12345>"
    assert "<" not in json.dumps(refused["cardsV2"])


def test_pagerduty(sent):
    trigger, resolve = sent("pagerduty", severity="critical")
    assert (trigger["payload"]["severity"], trigger["payload"]["source"]) == (
        "critical",
        "acme/api",
    )
    key = trigger["dedup_key"]
    assert resolve == {"routing_key": ROUTING_KEY, "dedup_key": key, "event_action": "resolve"}


def test_a_webhook_is_signed(sent, office):
    sent("webhook")
    events = [Webhook(SIGNING_KEY).verify(each.body, each.headers) for each in office.web.posts]
    assert events[0]["data"]["title"] == SLY
    assert events[1]["data"]["override"]["reason"] == FLAT


def test_email(sent):
    mail = sent("email")[0]
    assert (mail.recipients, mail["Bcc"]) == (["ana@example.com"], None)
    assert mail["Subject"] == "[Slipmark] acme/api#7 is refused"
    assert f"Title: {FLAT}" in mail.get_body(("plain",)).get_content().splitlines()
    assert "<b>" not in mail.get_body(("html",)).get_content()


@pytest.mark.parametrize("letter", ["&", "*", "😀"])
def test_the_longest_alert_fits_each_service(office, letter):
    long = letter * 1_000
    words = dict.fromkeys(("role", "message", "remedy"), long)
    failures = [
        Failure(
            status="role_required", bound_to="1", rule=f"{n % 9}{long}", path=f"{n}{long}", **words
        )
        for n in range(60)
    ]
    record(office.team, *failures, title=long, author=long)
    office.send(*map(office.target, ("slack", "teams", "discord", "google_chat")))
    sizes = {each.name: len(each.body) for each in office.web.posts}
    assert max(sizes["teams"], sizes["google_chat"]) < 28_000
    fields = office.web.got("discord")[0]["embeds"][0]["fields"]
    assert len(fields) <= 25
    assert max(len(each["value"].encode("utf-16-le")) // 2 for each in fields) <= 1_024
    assert sum(len(each["name"] + each["value"]) for each in fields) < 5_700
    with Sandbox() as slack:
        populate(slack)
        client = WebClient(slack.bot_token, slack.api_url)
        assert client.chat_postMessage(channel=ENG, **office.web.got("slack")[0])["ok"]


def try_mail(office, **keys):
    target = office.target("email", **keys)
    transport.send(target, notices.about_test(target, office.team.now), "1")


@pytest.mark.parametrize("scheme", ["smtp", "smtps"])
def test_mail_needs_a_trusted_certificate_and_the_password(office, tmp_path, monkeypatch, scheme):
    certificate = self_signed(tmp_path / "mail.pem")
    with mail_server(scheme, certificate) as mailbox:
        url = f"{scheme}://bot%40example.com@127.0.0.1:{mailbox.port}"
        with pytest.raises(UnavailableError, match="certificate is not trusted"):
            try_mail(office, url=url, secret=PASSWORD)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        with pytest.raises(UnavailableError, match="refused the login"):
            try_mail(office, url=url, secret="wrong")
        try_mail(office, url=url, secret=PASSWORD)
    assert len(mailbox.mails) == 1


def test_mail_is_not_sent_in_the_clear_unless_that_was_asked_for(office):
    with pytest.raises(UnavailableError, match="no STARTTLS"):
        try_mail(office, url=f"smtp://127.0.0.1:{office.mail.port}")


def test_a_wrong_address_is_reported_and_the_others_get_the_mail_once(office):
    with pytest.raises(SlipmarkError, match="refused 1 of 2") as raised:
        try_mail(office, to=["nobody@example.com", "ana@example.com"])
    assert not isinstance(raised.value, UnavailableError)
    assert [each.recipients for each in office.mail.mails] == [["ana@example.com"]]
