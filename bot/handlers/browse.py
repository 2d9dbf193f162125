"""Answers requests for a list of decisions, or for one decision by its number."""

import re
from collections.abc import Callable
from sqlite3 import Connection

from slipmark.bot.client import markup
from slipmark.bot.client.context import BotContext
from slipmark.bot.handlers import browse_grammar
from slipmark.bot.handlers.browse_grammar import Asker, UnknownFilterError
from slipmark.bot.views import answers, listing
from slipmark.bot.views.blocks import Message, context, words
from slipmark.errors import InputError, NotFoundError, SlipmarkError
from slipmark.ledger.access import Viewer
from slipmark.ledger.decisions import browsing, queries
from slipmark.ledger.decisions.binding import Answer, is_binding
from slipmark.ledger.decisions.imports import MEMBER_ID
from slipmark.ledger.decisions.question_scope import AskedFrom


def reply(
    bot: BotContext, viewer: Viewer, user: str, channel: str | None, raw: str
) -> Message | None:
    """Return the reply to text as Slack sent it, or None if it is a question about a topic."""
    raw = re.sub(rf"<@{bot.identity.user}(?:\|[^>]*)?>[:,]?", "", raw, count=1)
    text = markup.decode(re.sub(r"<([@#]\w+)\|[^<>]*>", r"<\1>", raw), str, str).strip()

    def ask(topic: str) -> Answer:
        return is_binding(bot.ledger, viewer, topic, consult=False, asked=AskedFrom(channel))

    try:
        if (number := browse_grammar.one_decision(text)) is not None:
            return _one(bot, viewer, number, ask)
        asker = _asker(bot, viewer, user, channel)
        if (wanted := browse_grammar.listing(text, asker)) is None:
            return None
        with bot.ledger.reading() as db:
            return answers.qualified(listing.message(db, viewer, wanted), viewer)
    except (UnknownFilterError, NotFoundError) as error:
        # "list prices" and "D3" can be topics too.
        return _as_topic(ask(bot.plain(raw).strip()), error)
    except InputError as error:
        return answers.refusal(error)


def owner_names(bot: BotContext, user: str) -> tuple[str, ...]:
    """Return a person's id and names, since an import may give an owner by name."""
    person = bot.directory.people.known(user)
    names = [user, person.name, person.full_name] if person else [user]
    return tuple(dict.fromkeys(filter(None, names)))


def _one(bot: BotContext, viewer: Viewer, number: int, ask: Callable[[str], Answer]) -> Message:
    with bot.ledger.reading() as db:
        decision = queries.get(db, viewer, number)
        chain = browsing.chain(db, viewer, number)
    return listing.one(decision, chain, ask(decision.ref))


def _as_topic(found: Answer, error: SlipmarkError) -> Message:
    """Answer as for a topic. Unless that finds what binds, lead with the error."""
    if found.verdict == "none" and not (found.retired or found.conflicts or found.rejected):
        return answers.refusal(error)
    message = answers.answer(found)
    if not found.binding:
        message.blocks[:0] = [words(str(error)), context("Read as a topic instead:")]
    return message


def _asker(bot: BotContext, viewer: Viewer, user: str, channel: str | None) -> Asker:
    people = bot.directory.people

    def find_owner(name: str) -> tuple[str, ...]:
        if MEMBER_ID.fullmatch(name):
            return owner_names(bot, name)
        # Slack shows a guest only some of the workspace's people.
        found = people.named(name) if viewer.public else []
        return tuple(each for person in found for each in owner_names(bot, person))

    def is_channel(name: str) -> bool:
        with bot.ledger.reading() as db:
            return _is_channel(db, viewer, name)

    now = bot.ledger.clock().astimezone(bot.directory.person(user).zone)
    return Asker(owner_names(bot, user), channel, now, find_owner, is_channel)


def _is_channel(db: Connection, viewer: Viewer, name: str) -> bool:
    try:
        return bool(browsing.channel_ids(db, viewer, [name]))
    except InputError:
        return False
