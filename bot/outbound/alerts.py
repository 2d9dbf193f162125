"""Posts alerts and digests: as the bot, or through an incoming webhook."""

from dataclasses import dataclass

from slipmark.bot.client.context import BotContext
from slipmark.bot.client.slack import Slack, SlackRefusedError
from slipmark.bot.outbound import sending
from slipmark.bot.views.alerts import messages
from slipmark.errors import SlipmarkError, UnavailableError
from slipmark.ledger.access import Viewer
from slipmark.ledger.log.queues import Job
from slipmark.workflows.alerts import transport
from slipmark.workflows.alerts.notices import Notice
from slipmark.workflows.alerts.targets import Target


@dataclass(frozen=True)
class AlertPoster:
    """There is no `workspace` on a server that runs without the bot."""

    bot: BotContext | None

    def audience(self, channel: str) -> Viewer:
        bot, found = self._find(channel)
        return bot.directory.audience(found)

    def post(self, target: Target, notice: Notice, job: Job[object]) -> None:
        if target.channel is None:
            post_to_webhook(target, notice)
            return
        bot, channel = self._find(target.channel)
        thread = None
        for page, message in enumerate(messages(notice, notice.mentions(target))):
            ts = sending.post_once(bot, job, f"{job.key}:{page}", channel, thread, message)
            thread = thread or ts

    def _find(self, name: str) -> tuple[BotContext, str]:
        channel = self.bot.channel_for(name) if self.bot else None
        if not (self.bot and channel):
            raise UnavailableError("the bot is not running; set the two Slack tokens")
        return self.bot, channel


def post_to_webhook(target: Target, notice: Notice) -> None:
    transport.post(target, dict(messages(notice, notice.mentions(target))[0].payload()))


def post_now(slack: Slack, channel: str, target: Target, notice: Notice) -> None:
    """Past the outbox, for a test whose sender waits for the result."""
    message = messages(notice, notice.mentions(target))[0]
    try:
        slack.call("chat.postMessage", channel=channel, **message.payload())
    except SlackRefusedError as error:
        raise SlipmarkError(
            f"Slack answered {error.code}; check that the bot is invited to {target.channel}"
        ) from None
