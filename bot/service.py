"""The running bot: one socket, and the workers behind the inbox and the outbox."""

import logging
import threading

from slipmark.bot.backfill import job as backfill
from slipmark.bot.client.budget import Clock, RateLimitedError
from slipmark.bot.client.context import BotContext
from slipmark.bot.client.directory import Directory
from slipmark.bot.client.doctor import identify
from slipmark.bot.client.recent_messages import RecentMessages
from slipmark.bot.client.settings import BotSettings
from slipmark.bot.client.slack import Slack
from slipmark.bot.client.visibility import SYNC_SECONDS
from slipmark.bot.handlers import (
    cards,
    clicks,
    commands,
    connect,
    erasure,
    impact,
    messages,
    private_notices,
    reactions,
    reminders,
    welcome,
)
from slipmark.bot.handlers.pulls import actions, threads
from slipmark.bot.inbound import catch_up, changes, missed_reactions
from slipmark.bot.inbound.connection import PING_SECONDS, Connection
from slipmark.bot.inbound.event_writer import EventWriter
from slipmark.bot.inbound.listeners import build_app
from slipmark.bot.outbound import checkpoints, sending
from slipmark.errors import SlipmarkError
from slipmark.ledger import tokens
from slipmark.ledger.admin.posts import RETRACT
from slipmark.ledger.decisions import old_pairs
from slipmark.ledger.decisions.impact import ANNOUNCEMENT
from slipmark.ledger.decisions.reminders import REMINDER, queue_due
from slipmark.ledger.pulls import notifications
from slipmark.ledger.slack import channels
from slipmark.ledger.slack.cards import CARD
from slipmark.ledger.store import Ledger
from slipmark.util.locks import KeyedLocks
from slipmark.workflows.jobs.witness import WITNESS
from slipmark.workflows.jobs.worker import Workers

log = logging.getLogger("slipmark.bot")

STOP_SECONDS = 5
OLD_PAIRS_PAUSE_SECONDS, OLD_PAIRS_LONGEST_SECONDS = 2, 60
START_SECONDS = 5
GROUPS_SECONDS = 300
PEOPLE_SECONDS = 5
PEOPLE_AT_ONCE = 32


class Bot:
    def __init__(self, ledger: Ledger, settings: BotSettings, clock: Clock | None = None) -> None:
        """Asks Slack who we are, and raises if it will not say."""
        slack = Slack(settings.bot_token, settings.api_url, clock)
        identity = identify(slack)
        channels.link_workspace(ledger, identity.team)
        _load_channel_ids(ledger, slack)
        welcome.record_first_start(ledger)
        self.directory = Directory(ledger, slack, identity)
        self.context = BotContext(ledger, slack, identity, self.directory, settings)
        self.events = EventWriter(self.context)
        self._recent = RecentMessages(slack)
        self._workers = Workers(ledger.database)
        self._connection: Connection | None = None
        self._started = False

    @property
    def connected(self) -> bool:
        """Whether Slack sends us its events and accepts our token."""
        is_open = self._connection is not None and self._connection.is_open
        return is_open and not self.context.slack.token_fault

    def start(self) -> None:
        """Returns once Slack is sending events."""
        bot = self.context
        self._connection = connection = Connection(
            build_app(bot),
            bot.settings.app_token,
            bot.slack.channel_ids,
            self.events,
            self._on_hello,
        )
        try:
            connection.open()
        except SlipmarkError:
            self.stop()
            raise
        self._started = True
        self._start_syncing()
        self._start_consumers()
        self._workers.once(self._find_old_pairs)
        self._workers.repeat(self._queue_reminders, reminders.CHECK_SECONDS)
        self._workers.repeat(connection.replace_if_silent, PING_SECONDS)
        log.info("connected to the Slack workspace %s", bot.identity.team)

    def stop(self) -> None:
        self._workers.stopping.set()
        if self._connection:
            self._connection.close()
        self._workers.stop(STOP_SECONDS)

    def _on_hello(self, refresh: bool) -> None:
        if self._started and not refresh:
            self._recent.forget()
            self.directory.people.on_outage()
        self.events.on_connection(catch_up.Gap(refresh=refresh))

    def _start_syncing(self) -> None:
        workers, stopping, real = (
            self._workers,
            self._workers.stopping,
            self.context.slack.clock.real,
        )
        visibility, membership = self.directory.visibility, self.directory.membership
        confirmed = threading.Event()

        def sync_joined_channels() -> None:
            visibility.sync_joined(stopping)

        def sync_other_channels() -> None:
            visibility.sync_others(stopping)

        def sync_member_lists() -> None:
            confirmed.wait(START_SECONDS)
            membership.sync(stopping)

        def first_sync() -> None:
            try:
                sync_joined_channels()
                sync_other_channels()
            finally:
                confirmed.set()

        workers.once(first_sync)
        for sync in (sync_joined_channels, sync_other_channels):
            workers.repeat(sync, real(SYNC_SECONDS))
        workers.repeat(sync_member_lists, real(SYNC_SECONDS), at_once=True)
        workers.repeat(self._sync_people, real(PEOPLE_SECONDS), at_once=True)
        workers.repeat(self._sync_groups, real(GROUPS_SECONDS))
        # Until then, answers leave out every public channel.
        confirmed.wait(START_SECONDS)

    def _start_consumers(self) -> None:
        bot, recent, stopping = self.context, self._recent, self._workers.stopping
        # Each group has its own threads, so that no click waits behind other work.
        consume, in_parallel = self._workers.consume, self._workers.consume_in_parallel
        chat = (
            messages.MESSAGE.handler(messages.handle_message, bot, recent),
            messages.EDIT.handler(messages.handle_edit, bot, recent),
            messages.MISSED_EDIT.handler(messages.handle_edit, bot, recent),
            messages.DELETION.handler(messages.handle_deletion, bot, recent),
            reactions.REACTION.handler(reactions.handle, bot),
        )
        if bot.ledger.hosted:
            in_parallel(*chat)
        else:
            consume(*chat, in_bulk=messages.MESSAGE)
        in_parallel(
            reactions.VOTE.handler(reactions.handle, bot),
            clicks.CLICK.handler(clicks.handle_click, bot),
            clicks.HOME.handler(clicks.handle_home, bot),
            reminders.KEEP.handler(reminders.handle_keep, bot),
            welcome.ACCEPT.handler(welcome.handle_accept, bot),
            connect.CLICK.handler(connect.handle_click, bot),
            commands.COMMAND.handler(commands.handle, bot),
            most=PEOPLE_AT_ONCE,
        )
        consume(private_notices.NOTICE.handler(private_notices.send, bot))
        consume(changes.CHANGE.handler(changes.handle, bot))
        consume(catch_up.CATCH_UP.handler(catch_up.handle, bot, stopping))
        consume(backfill.BACKFILL.handler(backfill.handle, bot, stopping))
        consume(missed_reactions.MISSED_REACTIONS.handler(missed_reactions.handle, bot, stopping))
        in_parallel(
            CARD.handler(cards.show, bot, KeyedLocks()),
            sending.PRIVATE.handler(sending.send_private, bot),
            most=PEOPLE_AT_ONCE,
        )
        consume(
            notifications.THREAD.handler(threads.show_thread, bot),
            notifications.REQUEST_CARD.handler(threads.show_request, bot),
            REMINDER.handler(reminders.send, bot),
            welcome.WELCOME.handler(welcome.post, bot),
            ANNOUNCEMENT.handler(impact.announce, bot),
            sending.POST.handler(sending.send_post, bot),
            # Beside the senders, so that it follows any post that is already on its way.
            RETRACT.handler(erasure.handle, bot),
            WITNESS.handler(checkpoints.post, bot),
        )

    def _find_old_pairs(self) -> None:
        # A large ledger takes hours to search, so people and agents go first.
        while old_pairs.search_some(self.context.ledger):
            if self._workers.wait_until_quiet(OLD_PAIRS_PAUSE_SECONDS, OLD_PAIRS_LONGEST_SECONDS):
                return

    def _queue_reminders(self) -> None:
        queue_due(self.context.ledger)

    def _sync_people(self) -> None:
        ledger, people = self.context.ledger, self.directory.people
        if not people.sync(self._workers.stopping):
            return
        with ledger.reading() as db:
            live = [each for each in tokens.all_tokens(db) if each.is_live(ledger.clock())]
        for owner in filter(None, (token.owner for token in live)):
            if (person := people.known(owner)) and person.deactivated:
                tokens.revoke_owned(ledger, owner)

    def _sync_groups(self) -> None:
        for group in self.context.settings.repos.groups():
            try:
                self.directory.group(group, "background")
            except RateLimitedError as error:
                if self._workers.stopping.wait(error.retry_after):
                    return
            actions.members_of(self.context, group)


def _load_channel_ids(ledger: Ledger, slack: Slack) -> None:
    with ledger.reading() as db:
        changed = channels.new_ids(db)
    rules = dict(ledger.rules.channels)
    for first, current in changed.items():
        slack.channel_ids.add(first, current)
        # Slack now shows only the current id, so that is what an admin may have written.
        if current in rules:
            rules[first] = rules[current]
    ledger.rules = ledger.rules.model_copy(update={"channels": rules})
