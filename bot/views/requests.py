"""The card of a request for approval."""

from collections.abc import Sequence

from slipmark.bot.client import markup
from slipmark.bot.client.slack import Json
from slipmark.bot.views.blocks import Message, actions, aside, button, context, whole, words
from slipmark.bot.views.blocks import markup as section
from slipmark.ledger.decisions.queries import ERASED
from slipmark.ledger.pulls.model import Answer, LapseCause, Request, shown_hash
from slipmark.util.text import some

APPROVE, DENY = "approve_request", "deny_request"

_MARKS = {"pending": "🟡", "approved": "🟢", "denied": "🔴", "lapsed": "⚪"}
_LAPSE_CAUSES: dict[LapseCause | None, str] = {
    "files": "It lapsed because a file changed.",
    "rule": "It lapsed because its rule's approvers or quorum changed.",
    "unneeded": "It lapsed because its rule no longer asks about all of these files.",
    "withdrawn": "It lapsed because {} removed their ✅.",
    "closed": "It lapsed because the pull request was closed.",
    "unanswered": "It lapsed because nobody answered in a week.",
    "restored": "It lapsed because the ledger was restored from before a denial.",
    None: "What it asked about has changed, its ✅ was removed, or nobody answered in time.",
}


def request_card(request: Request) -> Message:
    """Return the card. It shows every file with its hash, since an answer is bound to those."""
    status = "Approval needed" if request.status == "pending" else request.status.capitalize()
    where = f"  ·  {request.pull}" if request.pull else ""
    blocks = [section(f"{_MARKS[request.status]} *{request.ref}  ·  {status}*{where}")]
    if request.pull:
        role = f", as {request.role}" if request.role else ""
        blocks.append(aside("*Rule*", f"{request.rule}{role}"))
    else:
        owner = f" for {markup.person(request.owner)}" if request.owner else ""
        blocks.append(words(request.summary or ERASED))
        blocks.append(aside(f"From an agent{owner}", request.asker or ERASED, 80))
    blocks += whole("\n".join(f"{shown_hash(f.sha256)}  {f.path}" for f in request.files))
    if request.related_denials:
        blocks.append(context(related_denials(request)))
    return Message(
        f"{request.ref} {status.lower()}: {request.summary or request.rule or ERASED}",
        [*blocks, *_answers(request)],
    )


def approvers(request: Request) -> str:
    """Return who is asked, with how many of them where it is more than one."""
    if request.quorum == 1:
        return markup.people(request.approvers) or "an admin or overrider"
    return f"{request.quorum} of {markup.people(request.approvers) or 'the admins and overriders'}"


def related_denials(request: Request) -> str:
    return (
        f"⚠️ Some of these file versions were denied by {_given(request, request.related_denials)}"
    )


def denied_by(request: Request) -> str:
    return f"*Denied by* {_given(request, request.denials)}"


def who_can_lift(request: Request) -> str:
    people = markup.people(each.by for each in request.denials)
    how = "by each pressing" if len(request.denials) > 1 else "by pressing"
    return f"Only {people} can lift that, {how} Approve on {request.ref}."


def _answers(request: Request) -> list[Json]:
    approve = button("Approve", APPROVE, request.ref, "primary")
    deny = button("Deny", DENY, request.ref, "danger")
    given = _given(request, request.approvals)
    count = f" ({len(request.approvals)} of {request.quorum})" if request.quorum > 1 else ""
    if request.status == "pending":
        who = f"Waiting for {approvers(request)}" if request.pull else None
        so_far = given and f"Approved so far by {given}{count}"
        covers = "An approval covers only these versions of the files."
        return [context(who, so_far, covers), actions(approve, deny)]
    if request.status == "approved":
        return [context(f"Approved by {given}{count}"), actions(deny)]
    if request.status == "denied":
        stands = "Until then the denial applies to these versions of the files."
        return [context(denied_by(request), f"{who_can_lift(request)} {stands}"), actions(approve)]
    cause = _LAPSE_CAUSES[request.lapse_cause].format(markup.person(request.withdrawn_by or ""))
    denied = _given(request, request.denials)
    had = denied and f"Had been denied by {denied}", given and f"Had been approved by {given}"
    return [context(*had, cause)]


def _given(request: Request, answers: Sequence[Answer]) -> str:
    """Return who answered and when, and on which card if it was another."""
    return some(
        [
            f"{markup.person(each.by)} on {markup.date(each.at)}"
            + ("" if each.request == request.id else f" (A-{each.request})")
            for each in answers
        ],
        10,
    )
