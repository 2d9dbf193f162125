import re
import signal
import subprocess

import pytest

from tests.model import embedder
from tests.slipmark.running import COMMAND, environment


def demo(home, *flags, **settings):
    return subprocess.Popen(
        [*COMMAND, "demo", *flags],
        env=environment(home, **settings),
        cwd=home.parent,
        stdout=subprocess.PIPE,
        text=True,
    )


@pytest.mark.parametrize("model", ["", "none"], ids=["model", "words"])
def test_the_agent_learns_of_the_reversal_and_no_real_ledger_is_touched(tmp_path, model):
    if not model:
        embedder()
    home = tmp_path / "real"
    process = demo(home, SLIPMARK_EMBEDDING_MODEL=model, SLACK_BOT_TOKEN="xoxb-real")
    story, _ = process.communicate(timeout=120)
    assert process.returncode == 0
    draft, rewrite = story.split("4. The agent asks again")
    assert "+ -- Follows D-11: Use Postgres" in draft
    assert "Would replace D-11" in draft
    assert "Follow D-12, which replaced D-11" in rewrite
    assert "+ -- Run on aurora-writer" in rewrite
    assert "every table matches the log" in rewrite
    assert list(tmp_path.iterdir()) == []


def test_a_visitor_plays_the_story_in_a_browser(tmp_path, browser):
    page = browser.new_page(viewport={"width": 1400, "height": 800})
    process = demo(tmp_path / "real", "--ui")
    try:
        url = next(filter(None, (re.search(r"Open (\S+)", line) for line in process.stdout)))[1]
        page.goto(url)
        replies = page.get_by_role("log", name="Replies")

        def say(text):
            page.get_by_role("textbox", name="Message").fill(text)
            page.keyboard.press("Enter")

        def ask(expected):
            page.get_by_label("Ask as an agent").fill("which primary datastore do we use?")
            page.get_by_role("button", name="Ask", exact=True).click()
            page.get_by_label("Answer").get_by_text(expected).wait_for()

        say("Decision: we use Postgres for the primary datastore.")
        card = replies.get_by_role("article", name="Message from Slipmark")
        card.hover()
        card.get_by_role("button", name="React with ✅").click()
        replies.get_by_text("Ratified by").wait_for()
        ask("Follow D-11.")

        say("ok, final call: we move the primary datastore to Aurora")
        replies.get_by_text("Would replace D-11").wait_for()
        replies.get_by_role("button", name="Edit", exact=True).click()
        page.get_by_label("Files it governs").fill("db/**")
        page.get_by_role("button", name="Save").click()
        replies.get_by_text("db/**").wait_for()
        replies.get_by_role("button", name="Approve").click()
        replies.get_by_text("Replaced D-11").wait_for()
        ask("Follow D-12, which replaced D-11.")

        say("/slipmark Jenkins")
        page.get_by_text("D-4 is binding").wait_for()
        page.get_by_role("button", name="App Home").click()
        page.get_by_role("region", name="App Home").get_by_text("Recent reversals").wait_for()
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 0
    finally:
        process.terminate()
        process.communicate()
