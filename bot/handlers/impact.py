"""Tells a repository's channel of the code that a replacement leaves there."""

from slipmark.bot.client.context import BotContext
from slipmark.bot.outbound import sending
from slipmark.bot.views.blocks import Message
from slipmark.bot.views.impact import announcement
from slipmark.ledger.access import Viewer
from slipmark.ledger.decisions import impact
from slipmark.ledger.log.queues import Job


def announce(bot: BotContext, job: Job[impact.AnnouncementPayload]) -> None:
    """Post once, unless nothing is left or someone in the channel may not see the decision."""
    name = job.payload["repo"]
    with bot.ledger.reading() as db:
        found = [each for each in impact.stored(db, job.payload["decision"]) if each.repo == name]
    repo = bot.settings.repos.find(name)
    channel = bot.channel_for(repo.channel) if repo and found else None
    if channel is None:
        return

    def drawn_for(audience: Viewer) -> Message | None:
        with bot.ledger.reading() as db:
            return announcement(db, audience, found[0])

    if message := bot.directory.draw_for(channel, drawn_for):
        sending.post_once(bot, job, job.key, channel, None, message)
