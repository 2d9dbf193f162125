"""`/slipmark`: each subcommand parses, calls the ledger and replies privately."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypedDict

from slipmark.bot.client.context import BotContext
from slipmark.bot.client.directory import AudienceUnknownError
from slipmark.bot.handlers import browse, clicks, connect, grammar, questions
from slipmark.bot.handlers.messages import already_there
from slipmark.bot.handlers.parts import read_parts
from slipmark.bot.handlers.pulls.actions import top_message
from slipmark.bot.outbound import sending
from slipmark.bot.views import answers
from slipmark.bot.views.blocks import Message, notice
from slipmark.errors import InputError, RefusedError, SlipmarkError, UnavailableError
from slipmark.ledger.access import Actor
from slipmark.ledger.audit.verify import verify_quickly
from slipmark.ledger.decisions import approvals, proposals, queries
from slipmark.ledger.decisions.approvals import ApprovalResult
from slipmark.ledger.decisions.history_details import detailed_history
from slipmark.ledger.decisions.parts import copy_from
from slipmark.ledger.decisions.proposals import Draft
from slipmark.ledger.decisions.reversals import Choice
from slipmark.ledger.log.queues import INBOX, Job, Topic
from slipmark.ledger.pulls import pull_queries
from slipmark.ledger.pulls.model import PullRef


class CommandPayload(TypedDict):
    user_id: str
    channel_id: str
    text: str
    response_url: str


COMMAND = Topic[CommandPayload](INBOX, "command")

# More searches at once would only share the interpreter, and keep acknowledgements from it.
_SEARCHING = threading.Semaphore(2)


@dataclass(frozen=True)
class _Request:
    bot: BotContext
    actor: Actor
    channel: str
    key: str
    response_url: str
    arguments: str
    sent: Job[CommandPayload]


def handle(bot: BotContext, job: Job[CommandPayload]) -> None:
    try:
        _run(bot, job)
    except UnavailableError as error:
        if time.time() - job.queued_at > sending.PRIVATE_LIFE:
            raise SlipmarkError(f"it can no longer be answered ({error})") from None
        if not isinstance(error, AudienceUnknownError) or job.lane == job.key:
            raise
        # In a lane of its own, so that the person's other commands and clicks do not wait for it.
        key, command = f"{job.key}:later", job.payload
        sending.respond(bot, job.key, command["user_id"], command["response_url"], _LATER)
        with bot.ledger.database.writing() as db:
            COMMAND.put(db, key, key, command)


_LATER = notice(
    "I am still checking with Slack who is in this channel, and will then propose that."
)


def _run(bot: BotContext, job: Job[CommandPayload]) -> None:
    command = job.payload
    actor = bot.directory.actor(command["user_id"])
    text = bot.plain(command["text"]).strip()
    name, arguments = grammar.parse(text)
    run, url = _SUBCOMMANDS[name], command["response_url"]
    try:
        reply = run(_Request(bot, actor, command["channel_id"], job.key, url, arguments, job))
    except (InputError, RefusedError) as error:
        reply = answers.refusal(error)
    if reply:
        sending.respond(bot, job.key, actor.id, url, reply)


def require_joined(bot: BotContext, channel: str) -> None:
    found = bot.directory.channel(channel)
    if not (found.joined or found.direct):
        # They may have invited the bot a moment ago.
        found = bot.directory.visibility.refresh(channel, "person")
    if not found.joined:
        raise RefusedError(
            "I can only post a card in a channel that I am in. Invite me with /invite @Slipmark, "
            "then try again."
        )


def _ask(request: _Request) -> Message:
    bot, viewer, channel = request.bot, request.actor.viewer, request.channel
    with _SEARCHING:
        listed = browse.reply(bot, viewer, request.actor.id, channel, request.sent.payload["text"])
        # A command is answered at once, so it does not wait for a hosted model.
        return listed or questions.ask(bot, viewer, request.arguments, channel, consult=False)


def _decide(request: _Request) -> Message:
    bot, text = request.bot, request.arguments
    if not text:
        raise InputError("Say what was decided, like /slipmark decide Use Postgres for billing.")
    require_joined(bot, request.channel)
    sent = request.sent
    statement, said = read_parts(bot, text, request.actor.id, sent.queued_at, sent.payload["text"])
    draft = Draft(
        statement,
        "command",
        origin=request.key,
        channel=request.channel,
        quote=text,
        **copy_from(said),
    )
    audience = bot.directory.audience(request.channel)
    actor = bot.directory.actor(request.actor.id, request.channel)
    proposed = proposals.propose(bot.ledger, actor, draft, audience=audience)
    if not proposed.new:
        return notice(already_there(proposed))
    return notice(f"Proposed {proposed.decision.ref}. It binds once its card is ratified.")


def _history(request: _Request) -> Message:
    decision, _ = _reference(request, "history D-12")
    with request.bot.ledger.reading() as db:
        found = queries.get(db, request.actor.viewer, decision)
        return answers.history(found, detailed_history(db, request.actor.viewer, decision))


def _replace(request: _Request) -> Message:
    words = request.arguments.replace(",", " ").split()
    named = [word for word in words if word.lower() not in ("with", "by", "->", "→")]
    if len(named) != 2 or any(word.isdecimal() for word in named):
        raise InputError(
            "Name the decision that ends and then the one that replaces it, like "
            "/slipmark replace D-9 D-12"
        )
    old, new = map(queries.parse_ref, named)
    done = clicks.answer_question(request.bot, request.actor, new, Choice([old]))
    return clicks.with_undo(request.bot, request.actor, new, done)


def _retire(request: _Request) -> Message:
    decision, reason = _reference(request, "retire D-12 REASON", more=True)
    outcome = approvals.retire(request.bot.ledger, request.actor, decision, reason)
    return _outcome(outcome, "is retired, and no longer binds")


def _scope(request: _Request) -> Message:
    decision, rest = _reference(request, "scope D-12 db/** migrations/**", more=True)
    words = [word.strip('`,"“”') for word in rest.split()]
    repo = next((word.removeprefix("repo:") for word in words if word.startswith("repo:")), None)
    paths = [word for word in words if not word.startswith("repo:") and word.lower() != "none"]
    if all(word.startswith("repo:") for word in words):
        raise InputError("Name its files too, like db/**, or ** for all of that repository.")
    outcome = approvals.scope(request.bot.ledger, request.actor, decision, paths, repo)
    return _outcome(outcome, f"now governs {', '.join(outcome.decision.paths) or 'no files'}")


def _status(request: _Request) -> Message:
    bot, ref = request.bot, PullRef.parse(request.arguments)
    with bot.ledger.reading() as db:
        pull = pull_queries.get_pull(db, request.actor.viewer, ref, bot.ledger.clock())
    return top_message(bot, pull, request.actor.viewer)


def _connect(request: _Request) -> Message | None:
    return connect.run(request.bot, request.actor, request.arguments, request.response_url)


def _verify(request: _Request) -> Message:
    return answers.verification(verify_quickly(request.bot.ledger))


def _reference(request: _Request, usage: str, *, more: bool = False) -> tuple[int, str]:
    reference, rest = [*request.arguments.split(maxsplit=1), "", ""][:2]
    if not reference or (more and not rest):
        raise InputError(f"Something is missing. Write it like /slipmark {usage}")
    # "retire 3 old servers" is a topic to some, and must not end D-3.
    if more and reference.isdecimal():
        example = usage.replace("D-12", f"D-{reference}")
        raise InputError(f"To change a decision, name it in full: /slipmark {example}")
    return queries.parse_ref(reference), rest


def _outcome(outcome: ApprovalResult, done: str) -> Message:
    ref = outcome.decision.ref
    if outcome.missing:
        return notice(
            f"Noted. {ref} stays as it is until {outcome.missing} more of its channel's "
            "approvers send the same command."
        )
    return notice(f"{ref} {done}.")


_SUBCOMMANDS: dict[str | None, Callable[[_Request], Message | None]] = {
    None: _ask,
    "decide": _decide,
    "history": _history,
    "replace": _replace,
    "retire": _retire,
    "scope": _scope,
    "status": _status,
    "connect": _connect,
    "verify": _verify,
}
