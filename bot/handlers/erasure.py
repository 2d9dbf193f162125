"""After an erasure: takes the text out of posts that nothing else redraws, and out of App Home."""

import logging

from slipmark.bot.client.context import BotContext
from slipmark.bot.client.slack import SlackRefusedError
from slipmark.bot.handlers.pulls.threads import redraw_override
from slipmark.bot.inbound import routing
from slipmark.bot.views.blocks import notice
from slipmark.ledger.admin import posts
from slipmark.ledger.log.queues import Job

log = logging.getLogger("slipmark.bot")

RETRACTED = notice("This message is withdrawn: text that it may have shown has been erased.")


def handle(bot: BotContext, job: Job[posts.RetractPayload]) -> None:
    """Each post is forgotten once it is done, so a second try goes on where the first stopped."""
    ledger = bot.ledger
    with ledger.reading() as db:
        found = posts.showing(db, job.payload["subjects"])
    for post, subjects in found.items():
        if post.ts is None:
            with ledger.database.writing() as db:
                routing.queue_home_refresh(db, post.channel, None)
            continue
        with ledger.reading() as db:
            redrawn = redraw_override(db, subjects)
        try:
            payload = (redrawn or RETRACTED).payload()
            bot.slack.call("chat.update", **post._asdict(), **payload)
        except SlackRefusedError as error:
            if error.code != "message_not_found":
                link = bot.identity.permalink(post.channel, post.ts)
                log.warning("%s may still show erased text; delete it in Slack (%s)", link, error)
        posts.note(ledger, post, ())
