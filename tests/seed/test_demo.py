import re
import signal
import subprocess

import pytest

from tests.cli.running import FORKED, environment
from tests.model import embedder


def demo(home, *flags, **settings):
    return subprocess.Popen(
        [*FORKED, "demo", *flags],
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
    real = {"SLACK_BOT_TOKEN": "xoxb-real", "GIT_DIR": str(tmp_path / "real.git")}
    process = demo(home, SLIPMARK_EMBEDDING_MODEL=model, **real)
    story, _ = process.communicate(timeout=300)
    assert process.returncode == 0
    chapters = re.split(r"\n\d+\. ", story)[2:]
    draft, passes, reversal, stopped, left, refuses, override, rewrite, end = chapters
    assert "+ -- Follows D-11: Use Postgres" in draft
    assert "The gate passes: verified" in passes
    assert "Would replace D-11" in reversal
    assert "Rules out: Postgres" in reversal
    assert "D-12" in stopped
    assert "let it through" not in stopped
    assert "D-12 leaves 2 files to change" in left
    assert "shipping/store.py" in left
    assert "The gate refuses: decision_superseded" in refuses
    assert re.search(r"sha256 \w+", passes)[0] in refuses
    assert "larkspur/shipping#42  ·  Refused" in refuses
    assert "Overridden by Dana" in override
    assert "Follow D-12, which replaced D-11" in " ".join(rewrite.split())  # it may be wrapped
    assert "+ -- Run on aurora-writer" in rewrite
    assert "has lapsed" in rewrite
    assert re.findall(r"that commit: (\w+)", story) == ["passed", "refused", "passed"]
    assert "every table matches the log" in end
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

        def ask(expected, question="which primary datastore do we use?"):
            page.get_by_label("Ask as an agent").fill(question)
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
        replies.get_by_role("button", name="Approve and replace D-11").click()
        replies.get_by_text("Replaced D-11").wait_for()
        ask("Follow D-12, which replaced D-11.")

        say("/slipmark Jenkins")
        page.get_by_text("D-4 is binding").wait_for()

        page.get_by_role("button", name="reviews").click()
        page.get_by_role("button", name="Override").first.click()
        page.get_by_label("Reason").fill("The fee is agreed")
        page.get_by_role("dialog").get_by_role("button", name="Override").click()
        page.get_by_text("Overridden by").first.wait_for()
        ask("Pull request 41 is refused", "push")
        say("/slipmark retire D-6 The auditors want a year")
        page.get_by_text("larkspur/shipping#40").first.wait_for()

        page.get_by_role("button", name="App Home").click()
        page.get_by_role("region", name="App Home").get_by_text("Recent reversals").wait_for()
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 0
    finally:
        process.terminate()
        process.communicate()
