"""The story: a decision is reversed, an agent is stopped, and a person overrides the gate."""

from hashlib import sha256

from mcp import Client

from slipmark.seed import agent, company, project
from slipmark.seed.agent import FILE, Migration
from slipmark.seed.company import DANA, MEI, PEOPLE, PLATFORM, RAVI, REVIEWS
from slipmark.seed.narration import aside, card, change, chapter, line
from slipmark.seed.slack import Sandbox, text_of
from slipmark.seed.slack.protocol import Json
from slipmark.seed.stage import Server

POSTGRES = "Decision: we use Postgres for the primary datastore."
AURORA = "ok, final call: we move the primary datastore to Aurora"
REASON = "Aurora is not up until March, and the carrier launch needs this table on Monday."
PULL = 42

_PATIENCE_SECONDS = 60


def introduce() -> None:
    chapter("A team reverses a decision while its coding agent is acting on it.")
    aside(f"{company.NAME} is fictional, its agent scripted and its Slack a local stand-in.")
    aside("The bot, the ledger, git and the MCP calls are real. Starting them…")


class Story:
    def __init__(self, slack: Sandbox, server: Server, client: Client) -> None:
        self._slack = slack
        self._server = server
        self._client = client

    async def tell(self) -> None:
        chapter("1. The team decides, in #platform")
        self._decide(DANA, POSTGRES, ratifier=RAVI)

        chapter("2. An agent asks what is binding, and drafts a migration")
        self._server.project.branch("shipments")
        draft = await self._write(over="")

        chapter(
            f"3. It binds its review to the file's bytes and to {draft.decision}. The gate passes"
        )
        await self._attest(draft)
        await self._verify()
        await self._push()

        chapter("4. While the pull request waits, the team changes its mind")
        self._decide(MEI, AURORA, ratifier=DANA)

        chapter("5. The agent does not ask again. Its next Postgres edit is stopped")
        self._edit(agent.EXPORTER, agent.EXPORTER_CODE)

        chapter("6. Slipmark shows in #reviews the code that the reversal leaves behind")
        card(self._posted(REVIEWS, "to change in"))

        chapter("7. No byte of the migration has changed, but the gate now refuses it")
        await self._verify()
        top = self._posted(REVIEWS, "Refused")
        card(top)

        chapter("8. Only a person can let it through, with a reason")
        self._override(top)

        chapter("9. The agent asks again and rewrites. The override was for the old bytes")
        final = await self._write(over=draft.sql)
        await self._push()
        card(self._posted(REVIEWS, "lapsed", top["ts"]))

        chapter("10. A new review fixes it, and the whole story is on the record")
        await self._attest(final)
        await self._push()
        line("agent", "verify_audit_log()")
        check = await agent.call(self._client, "verify_audit_log")
        outcome = "every table matches the log" if check["ok"] else check["error"]
        line("Slipmark", f"{check['rows']} entries checked; {outcome}")

    def _decide(self, author: str, words: str, ratifier: str) -> None:
        line(PEOPLE[author], words)
        ts = self._slack.say(author, PLATFORM, words)
        proposal = self._posted(PLATFORM, "Proposed", ts)
        card(proposal)
        line(PEOPLE[ratifier], "reacts with ✅")
        self._slack.react(ratifier, PLATFORM, proposal["ts"])
        card(self._posted(PLATFORM, "Settled", ts))

    def _edit(self, path: str, text: str) -> None:
        line("agent", f"is about to write {path}")
        change("", text)
        stopped = self._server.edit(path, text)
        line("Slipmark", *(stopped or "The hook let it through.").splitlines())

    async def _write(self, over: str) -> Migration:
        line("agent", f'preflight("{agent.TASK}")')
        answer = await agent.call(self._client, "preflight", action=agent.TASK, paths=[FILE])
        binding = [f"{each['ref']} binds: {each['statement']}" for each in answer["decisions"]]
        line("Slipmark", *binding, answer["advice"])
        migration = agent.write_migration(answer)
        self._server.project.write(FILE, migration.sql)
        line("agent", f"{'rewrites' if over else 'drafts'} {FILE}")
        change(over, migration.sql)
        return migration

    async def _attest(self, migration: Migration) -> None:
        line("agent", f"slipmark_attest(pass, {FILE}, citing {migration.decision})")
        await agent.attest(self._client, FILE, migration.decision)

    async def _verify(self) -> None:
        digest = sha256((self._server.project.folder / FILE).read_bytes()).hexdigest()
        line("agent", f"slipmark_verify(), with the file at sha256 {digest[:12]}")
        found = await agent.call(self._client, "slipmark_verify")
        statuses = ", ".join(each["status"] for each in found["results"])
        line("Slipmark", f"The gate {'passes' if found['ok'] else 'refuses'}: {statuses}")

    async def _push(self) -> None:
        line("agent", f"pushes to {project.NAME}#{PULL}")
        state = await self._server.push(PULL, self._client)
        line("Slipmark", f"The server ran the gate on its own copy of that commit: {state}")

    def _override(self, top: Json) -> None:
        slack = self._slack
        line(PEOPLE[RAVI], "presses [Override]")
        slack.click(RAVI, top, "Override")
        refusal = slack.wait_for(lambda: slack.ephemerals(RAVI), _PATIENCE_SECONDS)[-1]
        line("Slipmark", text_of(refusal))
        line(PEOPLE[DANA], "is an admin, presses [Override], and writes why")
        slack.click(DANA, top, "Override")
        slack.wait_for(lambda: slack.modal(DANA), _PATIENCE_SECONDS)
        slack.submit(DANA, {"reason": REASON})
        card(self._posted(REVIEWS, "Overridden by", top["ts"]))

    def _posted(self, channel: str, words: str, thread: str | None = None) -> Json:
        """The bot's message with these words, once it is there: a reply, if `thread` is given."""

        def found() -> Json | None:
            for message in self._slack.messages(channel, thread):
                ours = message.get("user") == self._slack.bot_user and message["ts"] != thread
                if ours and words in text_of(message):
                    return message
            return None

        return self._slack.wait_for(found, _PATIENCE_SECONDS)
