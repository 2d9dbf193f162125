"""Posts the daily checkpoint, so that Slack holds a copy that the data folder's owner does not."""

from dataclasses import replace

from bot import sending
from bot.views.blocks import Message, context, markup
from bot.workspace import Workspace
from engines.errors import UnavailableError
from ledger import channels
from ledger.log import checkpoints
from ledger.log.queues import Job


def post(workspace: Workspace, job: Job) -> None:
    name, note = job.payload["channel"], job.payload["checkpoint"]
    with workspace.ledger.reading() as db:
        channel = channels.find(db, name)
    if not channel:
        raise UnavailableError(f"invite the bot to the witness channel, {name}")
    payload = {"channel": channel, "thread_ts": None, **_message(note).payload()}
    sending.send_post(workspace, replace(job, payload=payload))


def _message(note: str) -> Message:
    # A checkpoint is all our own text: a generated name, a number and base64.
    title = f"Ledger checkpoint at entry {checkpoints.size_of(note):,}"
    how = (
        "Save it as a file. `slipmark ledger verify --checkpoint FILE` then proves that nothing "
        "up to here was changed or removed."
    )
    return Message(title, [markup(f"*{title}*\n```\n{note}```"), context(how)])
