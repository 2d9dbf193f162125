"""Tells a card's author and approvers privately about a reversal that the card cannot ask about.

That is so when a private decision goes against a public one, which it can never replace, and when
some of the card's readers cannot see the earlier decision.
"""

from sqlite3 import Connection
from typing import TypedDict

from slipmark.bot.client import markup
from slipmark.bot.client.context import BotContext
from slipmark.bot.client.slack import Json
from slipmark.bot.outbound import sending
from slipmark.bot.views import reversals
from slipmark.bot.views.blocks import Message, actions, context, words
from slipmark.bot.views.blocks import markup as section
from slipmark.ledger.access import EVERYTHING, Viewer, reaches_audience
from slipmark.ledger.decisions import pairs, queries
from slipmark.ledger.decisions.approvals import UNDO_WINDOW
from slipmark.ledger.decisions.imports import MEMBER_ID
from slipmark.ledger.decisions.queries import Decision
from slipmark.ledger.decisions.related import Source, related
from slipmark.ledger.log.queues import OUTBOX, Job, Topic
from slipmark.ledger.slack import cards, channels

MOST_NOTICED = 3


class NoticePayload(TypedDict):
    decision: int
    user: str


NOTICE = Topic[NoticePayload](OUTBOX, "reversal_notice")


def queue(bot: BotContext, decision: Decision) -> None:
    """Queue one notice for a new proposal's author, and one for each approver once it binds."""
    since = decision.settled_at or decision.proposed_at
    if bot.ledger.clock() - since > UNDO_WINDOW or not (decision.is_open or decision.binds):
        return
    people = decision.ratified_by if decision.binds else [decision.author or ""]
    with bot.ledger.database.writing() as db:
        for user in filter(MEMBER_ID.fullmatch, people):
            key = f"reversal:{decision.id}:{decision.binds:d}:{user}"
            NOTICE.put(db, key, key, {"decision": decision.id, "user": user})


def send(bot: BotContext, job: Job[NoticePayload]) -> None:
    ledger = bot.ledger
    with ledger.reading() as db:
        decision = queries.get(db, EVERYTHING, job.payload["decision"])
        card, public = cards.of(db, decision.id), channels.public_channels(db)
    if card is None:
        return
    actor = bot.directory.actor(job.payload["user"], card.channel)
    audience = bot.directory.audience(card.channel)
    # Matching is slow, and it has already been done for a card whose readers see the same.
    if actor.kind != "member" or (audience.public and actor.viewer.channels <= public):
        return
    source = Source(decision.channel, decision.thread_ts, decision.author, decision.quote)
    near = related(ledger, actor.viewer, decision.statement, decision.id, source)
    with ledger.reading() as db:
        if not queries.several(db, actor.viewer, [decision.id]):
            return
        unasked = _unasked(
            db, audience, decision, queries.several(db, actor.viewer, near.plausible)
        )
        blocks = [block for each in unasked for block in _notice(db, decision, each)]
    if unasked:
        message = Message(f"{decision.ref} may go against {unasked[0].ref}.", blocks)
        key = f"{job.key}:send"
        sending.queue_ephemeral(bot, key, actor.id, card.channel, card.thread_ts, message)


def _unasked(
    db: Connection, audience: Viewer, decision: Decision, plausible: list[Decision]
) -> list[Decision]:
    answered = [n for n, state in pairs.states(db, decision.id).items() if state == "kept"]
    return [
        each
        for each in plausible
        if each.binds
        and each.id not in answered
        and not (
            audience.sees_channel(db, each.channel)
            and reaches_audience(db, decision.channel, each.channel)
        )
    ][:MOST_NOTICED]


def _notice(db: Connection, decision: Decision, earlier: Decision) -> list[Json]:
    new, old = decision.ref, earlier.ref
    if not reaches_audience(db, decision.channel, earlier.channel):
        where = (
            f"in {markup.channel(earlier.channel)}" if earlier.channel else "in a public channel"
        )
        return [
            section(f"*{new} may go against {old}, which still binds.*"),
            words(earlier.statement, 600),
            context(
                f"{new} is private, so it cannot replace {old}, and agents will still "
                f"follow {old}. To change that, propose it {where}."
            ),
        ]
    hidden = f"Not everyone here can see {old}, so the card of {new} does not ask."
    question = reversals.questions(db, decision, [earlier], brief=False)
    if decision.binds:
        buttons = reversals.choice_buttons(db, decision, [earlier])
        return [*question, context(hidden), actions(*buttons)]
    return [
        *question,
        context(f"{hidden} If so, send `/slipmark replace {old} {new}` once it binds."),
    ]
