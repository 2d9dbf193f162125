"""What people do in a pull request's thread: override, revoke, approve and deny."""

import json
from collections.abc import Iterable
from datetime import timedelta

from slipmark.bot.client.context import BotContext
from slipmark.bot.client.slack import Json
from slipmark.bot.outbound import sending
from slipmark.bot.views import modals
from slipmark.bot.views import pulls as views
from slipmark.bot.views.blocks import Message, words
from slipmark.bot.views.requests import APPROVE, request_card
from slipmark.errors import RefusedError
from slipmark.ledger.access import PUBLIC, Actor, Viewer
from slipmark.ledger.kinds.base import How
from slipmark.ledger.pulls import cited, merges, overrides, pull_queries, requests
from slipmark.ledger.pulls.model import Pull, PullRef, Request
from slipmark.ledger.pulls.overrides import Authority
from slipmark.workflows.pulls.repos import Repo

MOST_OFFERS = 3


def authority_of(
    bot: BotContext, actor: Actor, repo: str | None, approvers: Iterable[str] = ()
) -> Authority:
    repos, directory = bot.settings.repos, bot.directory
    overriders = ((repo and repos.find(repo)) or Repo()).overriders
    groups = {each for each in (*overriders, *approvers) if each.startswith("S")}
    theirs = {each for each in sorted(groups) if actor.id in members_of(bot, each)}
    return Authority(
        admin=directory.person(actor.id).admin,
        aliases=frozenset({actor.id, *theirs}),
        logins=repos.logins_of(actor.id),
        overriders=overriders,
    )


def members_of(bot: BotContext, group: str) -> frozenset[str]:
    """A change in a group is a change of approvers, so it is entered before anyone acts on it."""
    members = bot.directory.group(group)
    merges.record_group(bot.ledger, group, members)
    return members


def top_message(bot: BotContext, pull: Pull, viewer: Viewer = PUBLIC) -> Message:
    """Return a thread's first message, quoting only the decisions that the viewer can see."""
    with bot.ledger.reading() as db:
        decisions = cited.cited_by(db, pull.run, viewer)
    return views.top(pull, bot.settings.server_url, decisions)


def override_form(bot: BotContext, actor: Actor, pull: str) -> Json:
    ref, ledger = PullRef.parse(pull), bot.ledger
    authority = authority_of(bot, actor, ref.repo)
    with ledger.reading() as db:
        found = overrides.check_may_override(db, actor, authority, ref, ledger.clock())
    return views.override_form(found, bot.settings.server_url)


def submit_override(bot: BotContext, actor: Actor, view: Json) -> None:
    shown, ledger = json.loads(view["private_metadata"]), bot.ledger
    ref, hours = PullRef.parse(shown["pull"]), modals.picked(view, views.EXPIRY)
    overrides.grant(
        ledger,
        actor,
        authority_of(bot, actor, ref.repo),
        ref,
        shown["fingerprint"],
        modals.entered(view, modals.REASON),
        ledger.clock() + timedelta(hours=int(hours)) if hours else None,
    )


def click(bot: BotContext, actor: Actor, action: str, value: str) -> str:
    if action == views.REVOKE:
        ref = PullRef.parse(value)
        overrides.revoke(bot.ledger, actor, authority_of(bot, actor, ref.repo), ref)
        return f"You revoked the override of {ref}."
    with bot.ledger.reading() as db:
        request = requests.get(db, requests.parse_ref(value))
    answered = answer(bot, actor, request, approve=action == APPROVE, how="button")
    if action == APPROVE and answered.status != "approved":
        return f"You approved {answered.ref}. It still needs others to approve."
    return f"You {answered.status} {answered.ref}."


def answer(bot: BotContext, actor: Actor, request: Request, *, approve: bool, how: How) -> Request:
    authority = authority_of(bot, actor, request.repo, request.approvers)
    return requests.decide(bot.ledger, actor, authority, request.id, approve=approve, how=how)


def answerable(bot: BotContext, actor: Actor, asked: Iterable[Request]) -> list[Request]:
    """Those that are pending and that this person may answer, and has not."""
    theirs, ledger = [], bot.ledger
    for request in asked if actor.kind == "member" else ():
        if request.status == "pending" and all(each.by != actor.id for each in request.approvals):
            authority = authority_of(bot, actor, request.repo, request.approvers)
            try:
                with ledger.reading() as db:
                    requests.check_may_decide(db, ledger, actor, authority, request)
            except RefusedError:
                continue
            theirs.append(request)
    return theirs


def offer_in_thread(
    bot: BotContext, key: str, user: str, channel: str, thread: str, why: str
) -> bool:
    """Offer whichever button a typed approval may have meant. False if the thread is not ours."""
    ledger = bot.ledger
    with ledger.reading() as db:
        ref = pull_queries.in_thread(db, channel, thread)
        pull = ref and pull_queries.find_pull(db, ref, ledger.clock())
        asked = (
            pull.requests if pull else list(filter(None, [requests.on_card(db, channel, thread)]))
        )
    if not (pull or asked):
        return False
    actor = bot.directory.actor(user)
    offers = [request_card(each) for each in answerable(bot, actor, asked)]
    if pull and not offers and _may_override(bot, actor, pull.ref):
        offers = [top_message(bot, pull)]
    for position, message in enumerate(offers[:MOST_OFFERS]):
        offer(bot, f"{key}:{position}", user, (channel, thread), message, why)
    return True


def offer(
    bot: BotContext,
    key: str,
    user: str,
    place: tuple[str, str | None],
    card: Message,
    why: str,
) -> None:
    lead = f"{why} If you mean it, press the button below."
    message = Message(lead, [words(lead), *card.blocks])
    sending.queue_ephemeral(bot, f"offer:{key}", user, *place, message)


def _may_override(bot: BotContext, actor: Actor, ref: PullRef) -> bool:
    try:
        override_form(bot, actor, str(ref))
    except RefusedError:
        return False
    return True
