"""The background job that proposes the decisions in a channel's recent history, and reports."""

import threading
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import TypedDict

from slipmark.bot.backfill import proposer
from slipmark.bot.backfill.sources import Backfill
from slipmark.bot.client.context import BotContext
from slipmark.bot.client.slack import SlackRefusedError
from slipmark.bot.outbound import sending
from slipmark.bot.views.blocks import Message
from slipmark.bot.views.welcome import HISTORY_DAYS, history_refused, history_report
from slipmark.errors import UnavailableError
from slipmark.ledger.access import Viewer
from slipmark.ledger.decisions import queries
from slipmark.ledger.log.queues import INBOX, Job, Topic
from slipmark.workflows.importing.slack_export import Channel


class BackfillPayload(TypedDict):
    """Messages after the Slack timestamp `until` arrived as events, and get cards of their own."""

    channel: str
    until: str


BACKFILL = Topic[BackfillPayload](INBOX, "backfill")

MOST_PROPOSALS = 200  # each waits in every member's App Home


def handle(bot: BotContext, stopping: threading.Event, job: Job[BackfillPayload]) -> None:
    try:
        report = _backfill(bot, stopping, job)
    except SlackRefusedError as error:
        if error.code in ("not_in_channel", "channel_not_found"):
            raise  # there is nowhere to report it
        report = history_refused(error.code)
    sending.say(bot, job.key, job.payload["channel"], None, report)


def _backfill(bot: BotContext, stopping: threading.Event, job: Job[BackfillPayload]) -> Message:
    def unless_stopping(done: int, total: int) -> None:
        if stopping.is_set():
            raise UnavailableError("the server is stopping", retry_after=0.1)

    channel, until = job.payload["channel"], Decimal(job.payload["until"])
    # This also enters the channel's visibility, before any proposal depends on it.
    known = bot.directory.channel(channel)
    since = datetime.fromtimestamp(job.queued_at, UTC) - timedelta(days=HISTORY_DAYS)
    reader = Backfill(bot.slack, bot.settings.sensitivity, "background", stopping)
    source = Channel(channel, known.name or channel, known.private is not False)
    history = reader.read(source, since, unless_stopping)
    found = [each for each in history.drafts if Decimal(each.message_ts or 0) < until]
    history.drafts = found[-MOST_PROPOSALS:]
    proposer.propose(bot.ledger, history, "the Slack bot", unless_stopping)
    # Read back, so that a job that was interrupted also reports what it proposed before.
    with bot.ledger.reading() as db:
        ids = filter(None, (queries.with_origin(db, each.origin or "") for each in history.drafts))
        proposed = queries.several(db, Viewer(frozenset({channel}), public=False), list(ids))
    waiting = [each for each in proposed if each.is_open]
    return history_report(waiting, len(found) - len(history.drafts), bot.identity.user)
