"""What people do in a pull request's thread: override, revoke, approve and deny."""

import json
from collections.abc import Iterable
from datetime import timedelta

from bot import sending
from bot.slack import Json
from bot.views import modals
from bot.views import pulls as views
from bot.views.blocks import Message, words
from bot.workspace import Workspace
from engines.errors import RefusedError
from ledger.access import Actor
from ledger.approvals import How
from ledger.pulls import landings, overrides, reading, requests
from ledger.pulls.model import PullRef, Request
from ledger.pulls.overrides import Authority
from workflows.pulls.repos import Repo

MOST_OFFERS = 3


def authority_of(
    workspace: Workspace, actor: Actor, repo: str | None, approvers: Iterable[str] = ()
) -> Authority:
    repos, directory = workspace.settings.repos, workspace.directory
    overriders = ((repo and repos.find(repo)) or Repo()).overriders
    groups = {each for each in (*overriders, *approvers) if each.startswith("S")}
    theirs = {each for each in sorted(groups) if actor.id in members_of(workspace, each)}
    return Authority(
        admin=directory.person(actor.id).admin,
        aliases=frozenset({actor.id, *theirs}),
        logins=repos.logins_of(actor.id),
        overriders=overriders,
    )


def members_of(workspace: Workspace, group: str) -> frozenset[str]:
    """A change in a group is a change of approvers, so it is entered before anyone acts on it."""
    members = workspace.directory.group(group)
    landings.record_group(workspace.ledger, group, members)
    return members


def override_form(workspace: Workspace, actor: Actor, pull: str) -> Json:
    ref, ledger = PullRef.parse(pull), workspace.ledger
    authority = authority_of(workspace, actor, ref.repo)
    with ledger.reading() as db:
        found = overrides.check_may_override(db, actor, authority, ref, ledger.clock())
    return views.override_form(found, workspace.settings.server_url)


def submit_override(workspace: Workspace, actor: Actor, view: Json) -> None:
    shown, ledger = json.loads(view["private_metadata"]), workspace.ledger
    ref, hours = PullRef.parse(shown["pull"]), modals.picked(view, views.EXPIRY)
    overrides.grant(
        ledger,
        actor,
        authority_of(workspace, actor, ref.repo),
        ref,
        shown["fingerprint"],
        modals.entered(view, modals.REASON),
        ledger.clock() + timedelta(hours=int(hours)) if hours else None,
    )


def click(workspace: Workspace, actor: Actor, action: str, value: str) -> str:
    if action == views.REVOKE:
        ref = PullRef.parse(value)
        overrides.revoke(workspace.ledger, actor, authority_of(workspace, actor, ref.repo), ref)
        return f"You revoked the override of {ref}."
    with workspace.ledger.reading() as db:
        request = requests.get(db, requests.parse_ref(value))
    answered = answer(workspace, actor, request, approve=action == views.APPROVE, how="button")
    return f"You {answered.status} {answered.ref}."


def answer(
    workspace: Workspace, actor: Actor, request: Request, *, approve: bool, how: How
) -> Request:
    authority = authority_of(workspace, actor, request.repo, request.approvers)
    return requests.decide(workspace.ledger, actor, authority, request.id, approve=approve, how=how)


def answerable(workspace: Workspace, actor: Actor, asked: Iterable[Request]) -> list[Request]:
    """Those that are pending and that this person may answer."""
    theirs, ledger = [], workspace.ledger
    for request in asked if actor.kind == "member" else ():
        if request.status == "pending":
            authority = authority_of(workspace, actor, request.repo, request.approvers)
            try:
                with ledger.reading() as db:
                    requests.check_may_decide(db, ledger, actor, authority, request)
            except RefusedError:
                continue
            theirs.append(request)
    return theirs


def offer_in_thread(
    workspace: Workspace, key: str, user: str, channel: str, thread: str, why: str
) -> bool:
    """Offer whichever button a typed approval may have meant. False if the thread is not ours."""
    ledger = workspace.ledger
    with ledger.reading() as db:
        ref = reading.in_thread(db, channel, thread)
        pull = ref and reading.find_pull(db, ref, ledger.clock())
        asked = (
            pull.requests if pull else list(filter(None, [requests.on_card(db, channel, thread)]))
        )
    if not (pull or asked):
        return False
    actor = workspace.directory.actor(user)
    offers = [views.request_card(each) for each in answerable(workspace, actor, asked)]
    if pull and not offers and _may_override(workspace, actor, pull.ref):
        offers = [views.top(pull, workspace.settings.server_url)]
    for position, message in enumerate(offers[:MOST_OFFERS]):
        offer(workspace, f"{key}:{position}", user, (channel, thread), message, why)
    return True


def offer(
    workspace: Workspace,
    key: str,
    user: str,
    place: tuple[str, str | None],
    card: Message,
    why: str,
) -> None:
    lead = f"{why} If you mean it, press the button below."
    message = Message(lead, [words(lead), *card.blocks])
    sending.whisper(workspace, f"offer:{key}", user, *place, message)


def _may_override(workspace: Workspace, actor: Actor, ref: PullRef) -> bool:
    try:
        override_form(workspace, actor, str(ref))
    except RefusedError:
        return False
    return True
