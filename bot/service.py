"""The running bot: one socket, and the workers behind the inbox and the outbox."""

import logging
import threading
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
from workflows.worker import Chore, Handler, Worker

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
        self._workspace = Workspace(ledger, slack, identity, self.directory, settings)
        self._recent = Threads(slack)
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []
        self._connection: Connection | None = None

    @property
    def workspace(self) -> Workspace:
        return self._workspace

    @property
    def connected(self) -> bool:
        return self._connection is not None and self._connection.is_open

    def start(self) -> None:
        """Returns once Slack is sending events."""
        app, token = build_app(self._workspace), self._workspace.settings.app_token
        self._connection = connection = Connection(app, token, self._on_hello)
        try:
            connection.open()
        except SlipmarkError:
            self.stop()
            raise
        self._threads = [
            *self._workers(),
            Chore(self._survey_channels, FRESH_SECONDS, self._stopping),
            Chore(self._survey_groups, GROUPS_SECONDS, self._stopping),
            Chore(connection.replace_if_silent, PING_SECONDS, self._stopping),
        ]
        for thread in self._threads:
            thread.start()
        log.info("connected to the Slack workspace %s", self._workspace.identity.team)

    def stop(self) -> None:
        """Whatever is unfinished stays in its queue for the next start."""
        self._stopping.set()
        self._workspace.ledger.database.wake()
        if self._connection:
            self._connection.close()
        for thread in self._threads:
            thread.join(STOP_SECONDS)

    def _on_hello(self) -> None:
        self._recent.forget()
        with self._workspace.ledger.database.writing() as db:
            catch_up.schedule(db)

    def _workers(self) -> list[threading.Thread]:
        workspace, recent, stopping = self._workspace, self._recent, self._stopping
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
        database = workspace.ledger.database
        return [
            *(Worker(database, INBOX, handlers, stopping, messages.MESSAGE) for handlers in inbox),
            *(Worker(database, OUTBOX, handlers, stopping) for handlers in outbox),
        ]

    def _survey_channels(self) -> None:
        self.directory.survey_channels()

    def _survey_groups(self) -> None:
        for group in self._workspace.settings.repos.groups():
            acts.members_of(self._workspace, group)
