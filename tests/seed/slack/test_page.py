"""The page, in Chromium, against a real Bolt app."""

import json
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.seed.slack.app import card, field, modal, mrkdwn, running, section


@pytest.fixture
def options():
    return {"guide": ["Say `Decision: use Aurora`"], "ask": lambda text: f"<b>{text}</b> binds"}


@pytest.fixture
def page(browser, slack):
    with browser.new_context(viewport={"width": 1400, "height": 800}) as context:
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(slack.url)
        expect(page.get_by_role("heading", name="#eng")).to_be_visible()
        yield page
    assert (errors, slack.rejections) == ([], [])


@pytest.fixture
def bot(slack, client):
    with running(slack, client):
        yield


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def send(page, text, box="Message"):
    page.get_by_role("textbox", name=box, exact=True).fill(text)
    page.keyboard.press("Enter")


def become(page, name):
    page.get_by_label("You are").select_option(label=name)


def test_a_card_opens_its_thread_and_can_be_answered(page, slack, bot):
    send(page, "Decision: use Aurora")
    reply = page.get_by_role("log", name="Replies").get_by_role("article").nth(1)
    expect(reply).to_contain_text("Proposed decision")
    become(page, "Ben")
    press(reply, "React with ✅")
    expect(reply.get_by_role("button", name="✅ 1")).to_have_attribute("aria-pressed", "true")
    assert slack.messages("CENG")[1]["reactions"][0]["users"] == ["UBEN"]
    press(reply, "✅ 1")
    expect(reply.get_by_role("button", name="✅ 1")).to_have_count(0)
    press(reply, "Dismiss")
    press(page.get_by_role("alertdialog"), "No")
    press(reply, "Approve")
    expect(reply).to_contain_text("Approved by @Ben")
    assert [call.params for call in slack.calls if "delete_original" in call.params] == []


def test_commands_mentions_and_private_things_stay_with_their_person(page, slack, bot):
    messages = page.get_by_role("log", name="Messages")
    send(page, "@slipmark see #security, ana@ben.example and https://example.com/a?b&c.")
    expect(messages).to_contain_text("Hello @Ana")
    assert slack.messages("CENG")[0]["text"] == (
        "<@UBOT> see <#CSEC|security>, ana@ben.example and <https://example.com/a?b&amp;c>."
    )
    send(page, "/slipmark list")
    expect(messages.get_by_role("article").last).to_contain_text("Only visible to you")
    send(page, "/nothing")
    expect(page.get_by_role("alert")).to_contain_text("not a command")
    expect(page.get_by_role("textbox", name="Message")).to_have_value("/nothing")
    expect(page.get_by_role("button", name="security")).to_be_visible()
    become(page, "Ben")
    expect(messages).not_to_contain_text("You said")
    expect(page.get_by_role("button", name="security")).to_have_count(0)


def test_a_modal_shows_errors_and_home_is_searched(page, slack, bot):
    slack.say("UBEN", "CENG", "Aurora?")
    press(page, "Record as decision")
    dialog = page.get_by_role("dialog", name="Record a decision")
    dialog.get_by_role("checkbox", name="Billing").check()
    press(dialog, "Save")
    expect(dialog.get_by_role("alert")).to_have_text("That is a question.")
    dialog.get_by_label("Wording").fill("Aurora")
    dialog.get_by_label("Area").select_option("billing")
    press(dialog, "Save")
    press(page, "Direct message")
    expect(page.get_by_role("article")).to_contain_text("Aurora / billing / billing")
    press(page, "App Home")
    send(page, "queues", box="Search")
    home = page.get_by_role("region", name="App Home")
    expect(home).to_contain_text("Results for queues")
    press(home, "Edit")
    press(dialog, "Cancel")
    expect(dialog).to_be_hidden()


def test_updates_keep_what_is_being_typed(page, slack, client):
    ts = slack.say("UANA", "CENG", "first")
    page.get_by_role("textbox", name="Message").fill("a draft")
    press(page, "Edit message")
    page.get_by_label("Edited message").fill("sec")
    client.chat_postMessage(channel="CENG", thread_ts=ts, text="card", blocks=card("x"))
    expect(page.get_by_role("button", name="1 reply")).to_contain_text("New")
    page.keyboard.type("ond\n")
    expect(page.get_by_role("article")).to_contain_text("second (edited)")
    expect(page.get_by_role("textbox", name="Message")).to_have_value("a draft")
    press(page, "Delete message")
    press(page.get_by_role("alertdialog"), "Delete")
    expect(page.get_by_role("article")).to_contain_text("This message was deleted.")

    why = field("why", {"type": "plain_text_input"})
    view = client.views_open(trigger_id=slack.views.trigger("UANA"), view=modal(why))["view"]
    page.get_by_label("Why").fill("bec")
    client.views_update(view_id=view["id"], view=modal(section("News"), why | {"optional": True}))
    expect(page.get_by_role("dialog")).to_contain_text("News")
    page.keyboard.type("ause")
    expect(page.get_by_label("Why")).to_have_value("because")


def test_text_is_formatted_and_never_becomes_html(page, slack, client):
    markup = "<img src=x onerror=alert(1)> &amp; <javascript:alert(1)|go>"
    slack.say("UBEN", "CENG", markup)
    spans = [
        {"type": "text", "text": markup, "style": {"italic": True}},
        {"type": "link", "url": "javascript:alert(1)", "text": "go"},
        {"type": "user", "user_id": "UBEN"},
    ]
    blocks = [
        section("*<https://example.com/a_b_c|bold link>* snake_case_name `*x*` :x:"),
        {"type": "context", "elements": [mrkdwn("<!date^1700000000^{date_short}|then>")]},
        {"type": "rich_text", "elements": [{"type": "rich_text_quote", "elements": spans}]},
    ]
    client.chat_postMessage(channel="CENG", text="fallback", blocks=blocks)
    typed, posted = page.get_by_role("article").first, page.get_by_role("article").nth(1)
    expect(typed).to_contain_text(markup)
    expect(posted).to_contain_text("bold link snake_case_name *x* ❌")
    expect(posted).to_contain_text(", 2023")
    expect(posted.locator("blockquote")).to_have_text(f"{markup}go@Ben")
    expect(page.locator("img, a")).to_have_count(1)
    expect(posted.locator("strong a")).to_have_attribute("href", "https://example.com/a_b_c")
    page.get_by_label("Ask as an agent").fill("Postgres")
    press(page, "Ask")
    expect(page.get_by_label("Answer")).to_have_text("<b>Postgres</b> binds")


def test_a_permalink_opens_its_thread(page, slack, client):
    reply = slack.say("UANA", "CSEC", "the reply", slack.say("UANA", "CSEC", "the root"))
    link = client.chat_getPermalink(channel="CSEC", message_ts=reply)["permalink"]
    slack.say("UBEN", "CENG", f"<{link}|source>")
    page.get_by_role("link", name="source").click()
    expect(page.get_by_role("log", name="Replies")).to_contain_text("the reply")
    page.goto(link)
    expect(page.get_by_role("log", name="Replies")).to_contain_text("the reply")


def post(slack, body, **headers):
    connection = HTTPConnection(urlsplit(slack.url).netloc)
    connection.request("POST", "/page/act", json.dumps(body), headers)
    status = connection.getresponse().status
    connection.close()
    return status


def test_the_page_acts_only_for_itself_and_within_a_persons_reach(slack):
    say = {"do": "say", "user": "UBEN", "channel": "CENG", "text": "hi", "thread_ts": None}
    assert post(slack, say, Origin="http://other.example") == 403
    assert post(slack, say, Origin="null") == 403
    assert post(slack, say, Host="other.example", Origin="http://other.example") == 403
    for change in ({"channel": "CSEC"}, {"text": " "}, {"text": "x" * 40_001}, {"do": "fly"}):
        assert post(slack, say | change) == 400
    assert post(slack, say | {"text": "/slipmark"}) == 504
    assert slack.messages("CENG") == []
    assert post(slack, say, Origin=slack.url.rstrip("/")) == 200
    delete = {"do": "delete", "channel": "CENG", "ts": slack.messages("CENG")[0]["ts"]}
    assert post(slack, delete | {"user": "UANA"}) == 400
    assert post(slack, delete | {"user": "UBEN"}) == 200
