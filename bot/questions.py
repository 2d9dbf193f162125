"""Answers to direct messages and mentions."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from bot import sending
from bot.slack import Json
from bot.threads import thread_of
from bot.views import answers
from bot.views.blocks import Message
from bot.workspace import Workspace
from engines.errors import InputError, SlipmarkError
from ledger.access import Viewer
from ledger.binding import is_binding

_GREETINGS = {"", "help", "hi", "hello", "hey"}


def ask(workspace: Workspace, viewer: Viewer, question: str) -> Message:
    if question.strip(" !?.").lower() in _GREETINGS:
        return answers.usage()
    try:
        return answers.answer(is_binding(workspace.ledger, viewer, question))
    except InputError as error:
        return answers.refusal(error)


def answer_directly(workspace: Workspace, message: Json) -> None:
    channel, thread = message["channel"], thread_of(message)
    # With the agent view, Slack expects every conversation to be a thread.
    agent_view = "assistant:write" in (workspace.identity.scopes or ())
    if agent_view:
        thread = thread or message["ts"]
    with _thinking(workspace, channel, thread if agent_view else None):
        viewer = workspace.directory.actor(message["user"]).viewer
        reply = ask(workspace, viewer, workspace.plain(message["text"]))
        sending.say(workspace, _key(message), channel, thread, reply)


def answer_in_channel(workspace: Workspace, message: Json, question: str) -> None:
    """In the thread if everyone there would get the same answer; otherwise to the asker alone."""
    channel, user, directory = message["channel"], message["user"], workspace.directory
    shared = ask(workspace, directory.audience(channel), question)
    own = ask(workspace, directory.actor(user).viewer, question)
    if own == shared:
        sending.say(workspace, _key(message), channel, thread_of(message) or message["ts"], shared)
    else:
        sending.whisper(workspace, _key(message), user, channel, thread_of(message), own)


def _key(message: Json) -> str:
    return f"answer:{message['channel']}:{message['ts']}"


@contextmanager
def _thinking(workspace: Workspace, channel: str, thread: str | None) -> Iterator[None]:
    def set_status(status: str) -> None:
        # The indicator is a courtesy: its failure must not cost the answer.
        with suppress(SlipmarkError):
            if thread:
                workspace.slack.call(
                    "agents.sessions.setStatus", channel_id=channel, thread_ts=thread, status=status
                )

    set_status("processing")
    try:
        yield
    finally:
        set_status("active")
