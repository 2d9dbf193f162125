"""Posts the daily checkpoint, so that Slack has a copy that the data folder's owner does not."""

from slipmark.bot.client.context import BotContext
from slipmark.bot.outbound import sending
from slipmark.bot.views.blocks import Message, context, markup
from slipmark.errors import UnavailableError
from slipmark.ledger.log import checkpoints
from slipmark.ledger.log.queues import Job
from slipmark.ledger.slack import channels
from slipmark.workflows.jobs.witness import WitnessPayload


def post(bot: BotContext, job: Job[WitnessPayload]) -> None:
    name, note = job.payload["channel"], job.payload["checkpoint"]
    with bot.ledger.reading() as db:
        channel = channels.find(db, name)
    if not channel:
        raise UnavailableError(f"invite the bot to the witness channel, {name}")
    sending.post_once(bot, job, job.key, channel, None, _message(note))


def _message(note: str) -> Message:
    # A checkpoint is all our own text: a generated name, a number and base64.
    title = f"Ledger checkpoint at entry {checkpoints.size_of(note):,}"
    how = (
        "Save it as a file. `slipmark ledger verify --checkpoint FILE` then proves that nothing "
        "up to here was changed or removed."
    )
    return Message(title, [markup(f"*{title}*\n```\n{note}```"), context(how)])
