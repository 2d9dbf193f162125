"""Posts alerts and digests: as the bot, or through an incoming webhook."""

from dataclasses import dataclass

from bot import sending
from bot.slack import Slack, SlackRefusedError
from bot.views.alerts import messages
from bot.workspace import Workspace
from engines.errors import SlipmarkError, UnavailableError
from ledger.access import Viewer
from ledger.log.queues import Job
from workflows.alerts import transport
from workflows.alerts.notices import Notice
from workflows.alerts.targets import Target


@dataclass(frozen=True)
class Outlet:
    """There is no `workspace` on a server that runs without the bot."""

    workspace: Workspace | None

    def audience(self, channel: str) -> Viewer:
        workspace, found = self._find(channel)
        return workspace.directory.audience(found)

    def post(self, target: Target, notice: Notice, job: Job) -> None:
        if target.channel is None:
            post_to_webhook(target, notice)
            return
        workspace, channel = self._find(target.channel)
        thread = None
        for page, message in enumerate(messages(notice, notice.mentions(target))):
            ts = sending.post_once(workspace, job, f"{job.key}:{page}", channel, thread, message)
            thread = thread or ts

    def _find(self, name: str) -> tuple[Workspace, str]:
        channel = self.workspace.channel_for(name) if self.workspace else None
        if not (self.workspace and channel):
            raise UnavailableError("the bot is not running; set the two Slack tokens")
        return self.workspace, channel


def post_to_webhook(target: Target, notice: Notice) -> None:
    transport.post(target, messages(notice, notice.mentions(target))[0].payload())


def post_now(slack: Slack, channel: str, target: Target, notice: Notice) -> None:
    """Past the outbox, for a test whose sender waits for the result."""
    message = messages(notice, notice.mentions(target))[0]
    try:
        slack.call("chat.postMessage", channel=channel, **message.payload())
    except SlackRefusedError as error:
        raise SlipmarkError(
            f"Slack answered {error.code}; check that the bot is invited to {target.channel}"
        ) from None
