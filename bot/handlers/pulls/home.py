"""The part of App Home that is about pull requests and requests for approval."""

from slipmark.bot.client import markup
from slipmark.bot.client.context import BotContext
from slipmark.bot.client.slack import Json
from slipmark.bot.handlers.pulls.actions import answerable
from slipmark.bot.views import pulls as views
from slipmark.bot.views.blocks import aside, context, divider, header
from slipmark.bot.views.requests import request_card
from slipmark.ledger.access import Actor
from slipmark.ledger.pulls import pull_queries
from slipmark.ledger.pulls.blocked import refused
from slipmark.ledger.pulls.model import Pull

REQUESTS, BLOCKED, OVERRIDES = 2, 5, 3
LOOKED_AT = 200


def sections(bot: BotContext, actor: Actor) -> list[Json]:
    ledger, now = bot.ledger, bot.ledger.clock()
    with ledger.reading() as db:
        blocked = refused(db, actor.viewer, now, LOOKED_AT)
        shown = [pull_queries.get_pull(db, actor.viewer, each, now) for each in blocked[:BLOCKED]]
        pending = pull_queries.newest_pending_requests(db, LOOKED_AT)
        recent = [
            each
            for each in pull_queries.newest_overrides(db, OVERRIDES * 10)
            if (pull := pull_queries.find_pull(db, each.pull, now))
            and actor.viewer.sees_channel(db, pull.channel)
        ]
    theirs = answerable(bot, actor, pending)
    cards = [block for each in theirs[:REQUESTS] for block in request_card(each).blocks]
    lines = [_blocked(bot, pull) for pull in shown]
    return [
        *_section("Approvals waiting for you", cards, len(theirs) - REQUESTS),
        *_section("Blocked pull requests", lines, len(blocked) - BLOCKED),
        *_section("Recent overrides", list(map(views.override_line, recent[:OVERRIDES])), 0),
    ]


def _blocked(bot: BotContext, pull: Pull) -> Json:
    run, thread = pull.run, None
    if pull.channel and pull.thread_ts:
        thread = markup.link(bot.identity.permalink(pull.channel, pull.thread_ts), "Thread")
    parts = [views.headline(pull), *views.details(run, bot.settings.server_url), thread]
    about = run.title or run.failures[0].message or run.failures[0].status
    return aside("  ·  ".join(filter(None, parts)), about, 200)


def _section(title: str, blocks: list[Json], more: int) -> list[Json]:
    rest = [context(f"And {more} more.")] if more > 0 else []
    return [divider(), header(title), *blocks, *rest] if blocks else []
