"""The running bot: one socket, and the workers behind the inbox and the outbox."""

import logging

from slipmark.bot.client.context import BotContext
from slipmark.bot.client.directory import FRESH_SECONDS, Directory
from slipmark.bot.client.doctor import identify
from slipmark.bot.client.recent_messages import RecentMessages
from slipmark.bot.client.settings import BotSettings
from slipmark.bot.client.slack import Slack
from slipmark.bot.handlers import cards, clicks, commands, erasure, messages, reactions
from slipmark.bot.handlers.pulls import actions, threads
from slipmark.bot.inbound import catch_up, routing
from slipmark.bot.inbound.connection import PING_SECONDS, Connection
from slipmark.bot.inbound.event_writer import EventWriter
from slipmark.bot.inbound.listeners import build_app
from slipmark.bot.outbound import checkpoints, sending
from slipmark.errors import SlipmarkError
from slipmark.ledger.admin.posts import RETRACT
from slipmark.ledger.pulls import notifications
from slipmark.ledger.slack import channels
from slipmark.ledger.slack.cards import CARD
from slipmark.ledger.store import Ledger
from slipmark.workflows.jobs.witness import WITNESS
from slipmark.workflows.jobs.worker import Workers

log = logging.getLogger("slipmark.bot")

STOP_SECONDS = 5
GROUPS_SECONDS = 300


class Bot:
    def __init__(self, ledger: Ledger, settings: BotSettings) -> None:
        """Asks Slack who we are, and raises if it will not say."""
        slack = Slack(settings.bot_token, settings.api_url)
        identity = identify(slack)
        channels.link_workspace(ledger, identity.team)
        self.directory = Directory(ledger, slack, identity)
        self.context = BotContext(ledger, slack, identity, self.directory, settings)
        self._recent = RecentMessages(slack)
        self._workers = Workers(ledger.database)
        self._connection: Connection | None = None

    @property
    def connected(self) -> bool:
        return self._connection is not None and self._connection.is_open

    def start(self) -> None:
        """Returns once Slack is sending events."""
        app, token = build_app(self.context), self.context.settings.app_token
        events = EventWriter(self.context)
        self._connection = connection = Connection(app, token, events, self._on_hello)
        try:
            connection.open()
        except SlipmarkError:
            self.stop()
            raise
        self._start_consumers()
        self._workers.repeat(self.directory.sync_channels, FRESH_SECONDS)
        self._workers.repeat(self._sync_groups, GROUPS_SECONDS)
        self._workers.repeat(connection.replace_if_silent, PING_SECONDS)
        log.info("connected to the Slack workspace %s", self.context.identity.team)

    def stop(self) -> None:
        self._workers.stopping.set()
        if self._connection:
            self._connection.close()
        self._workers.stop(STOP_SECONDS)

    def _on_hello(self) -> None:
        self._recent.forget()
        with self.context.ledger.database.writing() as db:
            catch_up.schedule(db)

    def _start_consumers(self) -> None:
        bot, recent, stopping = self.context, self._recent, self._workers.stopping
        # Each group has a thread, so that a flood of chat delays no click and no private reply.
        consume = self._workers.consume
        consume(
            messages.MESSAGE.handler(messages.handle_message, bot, recent),
            messages.EDIT.handler(messages.handle_edit, bot, recent),
            messages.MISSED_EDIT.handler(messages.handle_edit, bot, recent),
            messages.DELETION.handler(messages.handle_deletion, bot, recent),
            reactions.REACTION.handler(reactions.handle, bot),
            in_bulk=messages.MESSAGE,
        )
        consume(
            clicks.CLICK.handler(clicks.handle_click, bot),
            clicks.HOME.handler(clicks.handle_home, bot),
            commands.COMMAND.handler(commands.handle, bot),
        )
        consume(routing.CHANGE.handler(routing.handle_change, bot))
        consume(catch_up.CATCH_UP.handler(catch_up.handle, bot, stopping))
        consume(
            CARD.handler(cards.show, bot),
            notifications.THREAD.handler(threads.show_thread, bot),
            notifications.REQUEST_CARD.handler(threads.show_request, bot),
            sending.POST.handler(sending.send_post, bot),
            # Beside the senders, so that it follows any post that is already on its way.
            RETRACT.handler(erasure.handle, bot),
            WITNESS.handler(checkpoints.post, bot),
        )
        consume(sending.PRIVATE.handler(sending.send_private, bot))

    def _sync_groups(self) -> None:
        for group in self.context.settings.repos.groups():
            actions.members_of(self.context, group)
