"""The story: a decision is made, ratified and reversed, and an agent finds out in time."""

from typing import Any

from mcp import Client

from seed import agent, company, narration
from seed.company import DANA, MEI, PEOPLE, PLATFORM, RAVI
from seed.slack import Sandbox, text_of
from seed.slack.protocol import Json

POSTGRES = "Decision: we use Postgres for the primary datastore."
AURORA = "ok, final call: we move the primary datastore to Aurora"


async def tell(slack: Sandbox, client: Client) -> None:
    narration.chapter(
        f"{company.NAME} is fictional. The bot, the ledger and the MCP calls are real."
    )

    narration.chapter("1. The team decides, in #platform")
    _decide(slack, DANA, POSTGRES, ratifier=RAVI)

    narration.chapter("2. An agent asks what is binding, and drafts a migration")
    draft = agent.write_migration(await _ask(client))
    narration.line("agent", f"drafts {agent.FILE}", "yellow")
    narration.change("", draft.sql)

    narration.chapter("3. While the draft waits, the team changes its mind")
    _decide(slack, MEI, AURORA, ratifier=DANA)

    narration.chapter("4. The agent asks again before it acts")
    final = agent.write_migration(await _ask(client))
    narration.line("agent", f"rewrites {agent.FILE}: {draft.decision} no longer binds", "yellow")
    narration.change(draft.sql, final.sql)

    narration.chapter("5. Anyone can check the record")
    narration.line("agent", "verify_audit_log()", "yellow")
    check = await agent.call(client, "verify_audit_log")
    outcome = "every table matches the log" if check["ok"] else check["error"]
    narration.line("Slipmark", f"{check['rows']} entries checked; {outcome}", "magenta")


def _decide(slack: Sandbox, author: str, words: str, ratifier: str) -> None:
    narration.line(PEOPLE[author], words)
    ts = slack.say(author, PLATFORM, words)

    def card_showing(status: str) -> Json | None:
        replies = slack.messages(PLATFORM, ts)
        cards = [each for each in replies if each.get("user") == slack.bot_user]
        return next((each for each in cards if status in text_of(each)), None)

    proposal = slack.wait_for(lambda: card_showing("Proposed"))
    narration.card(proposal)
    narration.line(PEOPLE[ratifier], "reacts with ✅")
    slack.react(ratifier, PLATFORM, proposal["ts"])
    narration.card(slack.wait_for(lambda: card_showing("Settled")))


async def _ask(client: Client) -> dict[str, Any]:
    narration.line("agent", f'is_binding("{agent.TASK}")', "yellow")
    answer = await agent.call(client, "is_binding", topic=agent.TASK)
    for position, text in enumerate(summary(answer)):
        narration.line("" if position else "Slipmark", text, "magenta")
    return answer


def summary(answer: dict[str, Any]) -> list[str]:
    shown = [answer["decision"]] if answer["decision"] else answer["candidates"] + answer["pending"]
    found = [f"{each['ref']} ({each['status']}): {each['statement']}" for each in shown]
    return [f"verdict: {answer['verdict']}", *found, answer["advice"]]
