"""Answers to direct messages and mentions."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from slipmark.bot.client.context import BotContext
from slipmark.bot.client.recent_messages import MessagePayload, thread_of
from slipmark.bot.handlers import browse, grammar
from slipmark.bot.outbound import sending
from slipmark.bot.views import answers
from slipmark.bot.views.blocks import Message, context, notice
from slipmark.engines.language import detection
from slipmark.engines.language.prompts import write_answer
from slipmark.errors import InputError, SlipmarkError
from slipmark.ledger.access import Viewer
from slipmark.ledger.decisions.binding import Answer, is_binding
from slipmark.ledger.decisions.question_scope import AskedFrom

_GREETINGS = {"", "help", "hi", "hello", "hey", "help me", "what can you do"}
_THANKS = {"thanks", "thank you", "thx", "ty", "cheers"}
_NOT_RECORDED = "Nothing is recorded from a direct message. To propose this, say it in a channel."


def ask(
    bot: BotContext,
    viewer: Viewer,
    question: str,
    channel: str | None = None,
    *,
    consult: bool = True,
) -> Message:
    """With `consult`, a hosted model may settle the answer and put it in words."""
    if _bare(question) in _GREETINGS:
        return answers.usage()
    try:
        found = is_binding(bot.ledger, viewer, question, consult=consult, asked=AskedFrom(channel))
    except InputError as error:
        return answers.refusal(error)
    written = _written(bot, found) if consult else None
    return answers.explained(found, written) if written else answers.answer(found)


def _written(bot: BotContext, found: Answer) -> str | None:
    # Only what the reply shows anyway, so that each citation can be checked beside it.
    leading = [found.decision] if found.decision else found.leads[:3]
    shown = [*leading, *found.replaced[:3], *found.pending[:3]]
    if bot.ledger.hosted is None or not shown:
        return None
    decisions: dict[str, tuple[str, str]] = {
        each.ref: (each.status, each.statement) for each in shown
    }
    return write_answer(bot.ledger.hosted, found.topic, found.verdict, decisions)


def answer_directly(bot: BotContext, message: MessagePayload) -> None:
    channel, thread = message["channel"], thread_of(message)
    _, text = bot.addressed(message["text"])
    if _bare(text) in _THANKS:
        return
    # With the agent view, Slack expects every conversation to be a thread.
    agent_view = "assistant:write" in (bot.identity.scopes or ())
    if agent_view:
        thread = thread or message["ts"]
    with _thinking(bot, channel, thread if agent_view else None):
        viewer = bot.directory.actor(message["user"]).viewer
        hint = _use_the_command(text)
        listed = None if hint else browse.reply(bot, viewer, message["user"], None, message["text"])
        reply = hint or listed or ask(bot, viewer, text)
        said = detection.Message(message["user"], text)
        if not listed and (grammar.parse(text)[0] == "decide" or detection.detect(said)):
            reply.blocks.append(context(_NOT_RECORDED))
        sending.say(bot, _key(message), channel, thread, reply)


def answer_in_channel(bot: BotContext, message: MessagePayload, question: str) -> None:
    """In the thread if everyone there would get the same answer; otherwise to the asker alone."""
    channel, user, directory = message["channel"], message["user"], bot.directory
    if _bare(question) in _THANKS:
        return
    if hint := _use_the_command(question):
        sending.queue_ephemeral(bot, _key(message), user, channel, thread_of(message), hint)
        return
    audience, asker = directory.audience(channel, wait=False), directory.actor(user).viewer
    listed = [browse.reply(bot, each, user, channel, message["text"]) for each in (audience, asker)]
    # Compared without the hosted model, which never words an answer the same way twice.
    shared, own = (
        found or ask(bot, each, question, channel, consult=False)
        for found, each in zip(listed, (audience, asker), strict=True)
    )
    public = own == shared
    reply = own
    if bot.ledger.hosted and not listed[-1]:
        reply = ask(bot, audience if public else asker, question, channel)
    if public:
        sending.say(bot, _key(message), channel, thread_of(message) or message["ts"], reply)
    else:
        sending.queue_ephemeral(bot, _key(message), user, channel, thread_of(message), reply)


def _use_the_command(text: str) -> Message | None:
    """Answered as a topic, "retire D-5" would look as if it had been heard."""
    text = text.removeprefix("/slipmark ")
    if grammar.parse(text)[0] is None:
        return None
    return notice(f"That works as a command, outside a thread: /slipmark {text}")


def _bare(text: str) -> str:
    return text.strip(" !?.,").lower()


def _key(message: MessagePayload) -> str:
    return f"answer:{message['channel']}:{message['ts']}"


@contextmanager
def _thinking(bot: BotContext, channel: str, thread: str | None) -> Iterator[None]:
    def set_status(status: str) -> None:
        # The indicator is a courtesy: its failure must not cost the answer.
        with suppress(SlipmarkError):
            if thread:
                bot.slack.call(
                    "agents.sessions.setStatus", channel_id=channel, thread_ts=thread, status=status
                )

    set_status("processing")
    try:
        yield
    finally:
        set_status("active")
