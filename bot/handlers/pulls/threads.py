"""Keeps each pull request's thread, and each request's card, showing the ledger's state."""

from sqlite3 import Connection
from typing import Literal

from slipmark.bot.client.context import BotContext
from slipmark.bot.client.slack import SlackRefusedError
from slipmark.bot.handlers import reactions
from slipmark.bot.handlers.pulls.actions import top_message
from slipmark.bot.outbound import sending
from slipmark.bot.views import pulls as views
from slipmark.bot.views.blocks import Message
from slipmark.bot.views.requests import request_card
from slipmark.ledger import kinds
from slipmark.ledger.admin import posts
from slipmark.ledger.kinds.pulls import RequestDenied
from slipmark.ledger.log.entries import entry_at
from slipmark.ledger.log.queues import Job
from slipmark.ledger.pulls import cited, pull_queries, requests, runs
from slipmark.ledger.pulls.model import Pull, PullRef
from slipmark.ledger.pulls.notifications import Happening, RequestPayload, ThreadPayload


def show_thread(bot: BotContext, job: Job[ThreadPayload]) -> None:
    """Redraw the top message, and post the job's event, if it has one, under it."""
    pull = _pull(bot, PullRef.of(job.payload))
    is_new = pull.thread_ts is None
    place = _top_message(bot, job, pull, wanted=job.payload.get("what") in ("refused", "warned"))
    if place is None or is_new or "what" not in job.payload:
        return
    what, seq = job.payload["what"], job.payload["seq"]
    with bot.ledger.reading() as db:
        reply = _thread_reply(db, what, seq)
    if reply:
        shows = [f"{posts.ENTRY}{seq}"] if what == "overridden" else _decisions_in(bot, reply)
        sending.post_once(bot, job, job.key, place[0], place[1], reply, shows)


def redraw_override(db: Connection, subjects: list[str]) -> Message | None:
    """Return an override's thread reply as it now reads, if a post with these subjects is one."""
    _, is_override, seq = subjects[0].partition(posts.ENTRY)
    return _thread_reply(db, "overridden", int(seq)) if is_override else None


def show_request(bot: BotContext, job: Job[RequestPayload]) -> None:
    with bot.ledger.reading() as db:
        request = requests.get(db, job.payload["request"])
        card = requests.card_of(db, request.id)
    message = request_card(request)
    # A denied card that is gone is posted again, since a denial is lifted on its card.
    if (card and _update(bot, *card, message)) or request.status not in ("pending", "denied"):
        return
    place: tuple[str, str | None] | None
    if request.pull:
        place = _top_message(bot, job, _pull(bot, request.pull), wanted=True)
    else:
        channel = bot.channel_for(None)
        place = (channel, None) if channel else None
    if place:
        key = f"request:{request.id}:{card[1] if card else ''}"
        ts = sending.post_once(bot, job, key, place[0], place[1], message, shows=())
        requests.record_shown(bot.ledger, request.id, place[0], ts)
        reactions.requeue_early(bot, place[0], ts)


def _decisions_in(bot: BotContext, reply: Message) -> list[str]:
    named = sending.subjects_of(bot, dict(reply.payload()))
    return [each for each in named if each.startswith("D-") and "#" not in each]


def _pull(bot: BotContext, ref: PullRef) -> Pull:
    with bot.ledger.reading() as db:
        pull = pull_queries.find_pull(db, ref, bot.ledger.clock())
    if pull is None:
        raise RuntimeError("a thread was queued for a pull request that has no run")
    return pull


def _top_message(
    bot: BotContext, job: Job[object], pull: Pull, *, wanted: bool
) -> tuple[str, str] | None:
    """Redraw the top message, and return where the thread is.

    A refusal or a request starts one. A thread that was deleted or archived is started again,
    in the channel that its repository has now.
    """
    message, routed = top_message(bot, pull), pull.channel
    if pull.channel and pull.thread_ts:
        if _update(bot, pull.channel, pull.thread_ts, message):
            return pull.channel, pull.thread_ts
        wanted = wanted or (pull.open and pull.state != "passed")
        if repo := bot.settings.repos.find(pull.repo):
            routed = repo.channel
    channel = bot.channel_for(routed) if wanted else None
    if channel is None:
        return None
    key = f"thread:{pull.ref}:{pull.thread_ts or ''}"
    try:
        ts = sending.post_once(bot, job, key, channel, None, message, shows=())
    except SlackRefusedError as error:
        # The old thread's channel was archived, so start where a new pull request would.
        repo = bot.settings.repos.find(pull.ref.repo)
        routed = bot.channel_for(repo.channel if repo else None)
        if error.code != "is_archived" or routed is None or routed == channel:
            raise
        channel, ts = routed, sending.post_once(bot, job, key, routed, None, message, shows=())
    runs.record_thread(bot.ledger, pull.ref, channel, ts)
    return channel, ts


def _update(bot: BotContext, channel: str, ts: str, message: Message) -> bool:
    """False if the message is gone."""
    full = {"channel": channel, "ts": ts, **message.payload()}
    return sending.update(bot, full, sending.summary_only(full)) is not None


def _thread_reply(db: Connection, what: Happening | Literal["warned"], seq: int) -> Message | None:
    entry = kinds.typed(entry_at(db, seq))
    match entry.kind:
        case "change.landed":
            return views.merge_reply(entry.facts["state"])
        case "run.recorded":
            run = pull_queries.run(db, entry.facts["run"])
            draw = views.warning_reply if what == "warned" else views.run_reply
            return draw(run, cited.cited_by(db, run)) if run else None
        case "override.granted" | "override.ended":
            override = pull_queries.override(db, entry.facts["override"])
            denials = entry.facts.get("denials", ()) if entry.kind == "override.granted" else ()
            deniers = {kinds.read(db, each, RequestDenied).facts["by"] for each in denials}
            return views.override_reply(what, override, entry.facts.get("by"), sorted(deniers))
        case _:
            return None
