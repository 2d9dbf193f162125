"""The running bot: one socket, and the workers behind the inbox and the outbox."""

import logging
from functools import partial

from bot import (
    cards,
    catch_up,
    clicks,
    commands,
    intake,
    messages,
    reactions,
    retracting,
    sending,
    witness,
)
from bot.checkup import identify
from bot.connection import PING_SECONDS, Connection
from bot.directory import FRESH_SECONDS, Directory
from bot.events import EventWriter
from bot.listeners import build_app
from bot.pulls import acts, threads
from bot.settings import BotSettings
from bot.slack import Slack
from bot.threads import Threads
from bot.workspace import Workspace
from engines.errors import SlipmarkError
from ledger import channels
from ledger.cards import CARD
from ledger.log.queues import INBOX, OUTBOX
from ledger.posts import RETRACT
from ledger.pulls import news
from ledger.store import Ledger
from workflows.witness import WITNESS
from workflows.worker import Handler, Workers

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
        self.workspace = Workspace(ledger, slack, identity, self.directory, settings)
        self._recent = Threads(slack)
        self._workers = Workers(ledger.database)
        self._connection: Connection | None = None

    @property
    def connected(self) -> bool:
        return self._connection is not None and self._connection.is_open

    def start(self) -> None:
        """Returns once Slack is sending events."""
        app, token = build_app(self.workspace), self.workspace.settings.app_token
        events = EventWriter(self.workspace)
        self._connection = connection = Connection(app, token, events, self._on_hello)
        try:
            connection.open()
        except SlipmarkError:
            self.stop()
            raise
        self._work_off_queues()
        self._workers.repeat(self.directory.survey_channels, FRESH_SECONDS)
        self._workers.repeat(self._survey_groups, GROUPS_SECONDS)
        self._workers.repeat(connection.replace_if_silent, PING_SECONDS)
        log.info("connected to the Slack workspace %s", self.workspace.identity.team)

    def stop(self) -> None:
        self._workers.stopping.set()
        if self._connection:
            self._connection.close()
        self._workers.stop(STOP_SECONDS)

    def _on_hello(self) -> None:
        self._recent.forget()
        with self.workspace.ledger.database.writing() as db:
            catch_up.schedule(db)

    def _work_off_queues(self) -> None:
        workspace, recent, stopping = self.workspace, self._recent, self._workers.stopping
        # Each group has a thread, so that a flood of chat delays no click and no private reply.
        inbox: list[dict[str, Handler]] = [
            {
                messages.MESSAGE: partial(messages.handle_message, workspace, recent),
                messages.EDIT: partial(messages.handle_edit, workspace, recent),
                messages.MISSED_EDIT: partial(messages.handle_edit, workspace, recent),
                messages.DELETION: partial(messages.handle_deletion, workspace, recent),
                reactions.REACTION: partial(reactions.handle, workspace),
            },
            {
                clicks.CLICK: partial(clicks.handle_click, workspace),
                clicks.HOME: partial(clicks.handle_home, workspace),
                commands.COMMAND: partial(commands.handle, workspace),
            },
            {intake.CHANGE: partial(intake.handle_change, workspace)},
            {catch_up.CATCH_UP: partial(catch_up.handle, workspace, stopping)},
        ]
        outbox: list[dict[str, Handler]] = [
            {
                CARD: partial(cards.show, workspace),
                news.THREAD: partial(threads.show_thread, workspace),
                news.REQUEST_CARD: partial(threads.show_request, workspace),
                sending.POST: partial(sending.send_post, workspace),
                # Beside the senders, so that it follows any post that is already on its way.
                RETRACT: partial(retracting.handle, workspace),
                WITNESS: partial(witness.post, workspace),
            },
            {sending.PRIVATE: partial(sending.send_private, workspace)},
        ]
        for handlers in inbox:
            self._workers.work_off(INBOX, handlers, in_bulk=messages.MESSAGE)
        for handlers in outbox:
            self._workers.work_off(OUTBOX, handlers)

    def _survey_groups(self) -> None:
        for group in self.workspace.settings.repos.groups():
            acts.members_of(self.workspace, group)
