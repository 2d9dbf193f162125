"""A pull request's top message, its replies, requests for approval, and the override form."""

import json
from collections.abc import Sequence

from slipmark.bot.client import markup
from slipmark.bot.client.slack import Json
from slipmark.bot.views import modals
from slipmark.bot.views.blocks import Message, actions, aside, button, context, label, whole, words
from slipmark.bot.views.blocks import markup as section
from slipmark.ledger import limits
from slipmark.ledger.decisions.queries import ERASED, ref
from slipmark.ledger.pulls.model import Cause, Failure, Override, Pull, Request, Run
from slipmark.util.text import some

OVERRIDE, REVOKE, APPROVE, DENY = "override", "revoke_override", "approve_request", "deny_request"
OVERRIDE_FORM, EXPIRY = "override_gate", "expiry"

EXPIRIES = {"1": "In an hour", "24": "In a day", "168": "In a week"}
CAUSES_SHOWN = 4
FILES_SHOWN = 5
IN_THE_FORM = 100

_STATES = {"passed": "🟢", "refused": "🔴", "overridden": "🟠", "unchecked": "🔴"}
_DECISIONS = {
    "decision_unreviewed": "its files now come under {}",
    "decision_superseded": "its review relied on {}, no longer binding",
}
_REQUESTS = {"pending": "🟡", "approved": "🟢", "denied": "🔴", "lapsed": "⚪"}


def headline(pull: Pull) -> str:
    if pull.merged:
        how = "" if pull.merged == "passed" else f" while {pull.merged}"
        return f"{_STATES[pull.merged]} *{pull.ref}  ·  Merged{how}*"
    closed = "" if pull.open else ", closed"
    return f"{_STATES[pull.state]} *{pull.ref}  ·  {pull.state.capitalize()}{closed}*"


def top(pull: Pull, server_url: str) -> Message:
    run = pull.run
    blocks = [section(headline(pull))]
    if run.title:
        blocks.append(words(run.title, 300))
    blocks += _failures(pull)
    for override in pull.overrides[-2:]:
        blocks.append(aside(_granted(override), override.reason or ERASED, 600))
    if run.disagrees:
        blocks.append(context(f"⚠️ The upload said {run.claimed}; the server's check did not."))
    blocks.append(context(*details(run, server_url)))
    if pull.open and pull.state == "refused":
        blocks.append(actions(button("Override", OVERRIDE, str(pull.ref), "danger")))
    elif pull.open and pull.overrides:
        blocks.append(actions(button("Revoke override", REVOKE, str(pull.ref))))
    state = "merged" if pull.merged else pull.state
    return Message(f"{pull.ref} {state}" + (f": {run.title}" if run.title else ""), blocks)


def details(run: Run, server_url: str) -> list[str | None]:
    return [
        f"Commit `{run.commit[:12]}`",
        run.author and f"by {markup.clip(run.author, 60)}",
        markup.link(server_url.rstrip("/") + run.page, "Proof"),
    ]


def run_reply(run: Run) -> Message:
    at = f"`{run.commit[:12]}`"
    if run.passed:
        return _line(f"🟢 Passes at {at}.")
    lead = f"🔴 Refused at {at}."
    for status, why in _DECISIONS.items() if run.trigger == "decision" else ():
        numbers = {each.decision for each in run.failures if each.status == status}
        if refs := ", ".join(map(ref, sorted(filter(None, numbers))[:10])):
            lead = f"🔴 Refused, though no byte changed: {why.format(refs)}."
    message = _line(lead)
    message.blocks.append(aside("Failing", _listed(run.failures), 600))
    return message


def override_reply(what: str, override: Override, by: str | None) -> Message:
    if what == "overridden":
        message = _line(f"🟠 {_granted(override)}")
        message.blocks.append(words(override.reason or ERASED))
        return message
    whose = f"The override by {markup.person(override.by)}"
    return _line(
        {
            "lapsed": f"{whose} has lapsed: what it covered has changed.",
            "expired": f"{whose} has expired.",
            "revoked": f"{whose} was revoked by {markup.person(by or '')}.",
        }[what]
    )


def merge_reply(state: str) -> Message | None:
    """Return a reply for a merge that the gate did not allow, and None for any other."""
    return _line(f"🔴 Merged while {state}.") if state in ("refused", "unchecked") else None


def request_card(request: Request) -> Message:
    """Every file is shown with its hash, for the answer is bound to exactly those."""
    status = "Approval needed" if request.status == "pending" else request.status.capitalize()
    where = f"  ·  {request.pull}" if request.pull else ""
    blocks = [section(f"{_REQUESTS[request.status]} *{request.ref}  ·  {status}*{where}")]
    if request.pull:
        role = f", as {request.role}" if request.role else ""
        blocks.append(aside("*Rule*", f"{request.rule}{role}"))
    else:
        owner = f" for {markup.person(request.owner)}" if request.owner else ""
        blocks.append(words(request.summary or ERASED))
        blocks.append(aside(f"From an agent{owner}", request.asker or ERASED, 80))
    blocks += whole("\n".join(f"{file.sha256[:12]}  {file.path}" for file in request.files))
    approve = button("Approve", APPROVE, request.ref, "primary")
    deny = button("Deny", DENY, request.ref, "danger")
    if request.status == "pending":
        who = f"Waiting for {_approvers(request)}" if request.pull else None
        blocks += [context(who, "An approval covers exactly these bytes."), actions(approve, deny)]
    elif request.status == "lapsed":
        blocks.append(
            context(
                "What it asked about has changed, its ✅ was removed, or nobody answered in time."
            )
        )
    elif request.decided_by and request.decided_at:
        by = f"{status} by {markup.person(request.decided_by)} on {markup.date(request.decided_at)}"
        blocks += [context(by), actions(deny if request.status == "approved" else approve)]
    return Message(
        f"{request.ref} {status.lower()}: {request.summary or request.rule or ERASED}", blocks
    )


def override_form(pull: Pull, server_url: str) -> Json:
    failures = pull.run.failures
    lines = [f"{each.bound_to[:12]}  {_named(each)}"[:250] for each in failures[:IN_THE_FORM]]
    blocks = [section(f"This lets *{pull.ref}* through with these failures, on these bytes:")]
    blocks += whole("\n".join(lines))
    if len(failures) > IN_THE_FORM:
        blocks.append(
            context(f"And {len(failures) - IN_THE_FORM} more, which the proof page lists.")
        )
    expiry = {
        "type": "static_select",
        "placeholder": label("Only when these failures change"),
        "options": [{"text": label(name), "value": hours} for hours, name in EXPIRIES.items()],
    }
    why = "It is kept in the ledger, and auditors will read it."
    blocks += [
        context(*details(pull.run, server_url)),
        modals.text_input(
            modals.REASON, "Reason", None, limit=limits.REASON, hint=why, optional=False
        ),
        modals.input_block(EXPIRY, "Expires", expiry, None),
    ]
    shown = json.dumps({"pull": str(pull.ref), "fingerprint": pull.run.fingerprint})
    return modals.form(OVERRIDE_FORM, "Override the gate", "Override", blocks, shown)


def override_line(override: Override) -> Json:
    ended = f", since {override.ended}" if override.ended else ""
    who, when = markup.person(override.by), markup.date(override.at)
    lead = f"*{override.repo}#{override.number}* by {who} on {when}{ended}"
    return aside(lead, override.reason or ERASED)


def _failures(pull: Pull) -> list[Json]:
    """A part for each cause: its rule, its files, who must sign, and the command to mend it."""
    causes, blocks = Cause.among(pull.run.failures), []
    for cause in causes[:CAUSES_SHOWN]:
        first = cause.first
        blocks.append(words(f"✗ {first.message or _named(first)}", 400))
        if first.rule:
            blocks.append(aside("*Rule*", first.rule, 200))
        if cause.paths:
            blocks.append(aside("*Files*", some(cause.paths, FILES_SHOWN), 400))
        blocks += _signers(pull, first)
        if cause.remedies and pull.open and pull.state == "refused":
            blocks.append(aside("*To mend*", cause.remedy(500), 500))
    if len(causes) > CAUSES_SHOWN:
        blocks.append(context(f"{len(causes) - CAUSES_SHOWN} more causes are on the proof page."))
    return blocks


def _signers(pull: Pull, failure: Failure) -> list[Json]:
    asked = [each for each in pull.requests if each.rule == failure.rule]
    who = f"*Must sign* {_approvers(asked[0])}" if asked else "*Must sign*"
    blocks = []
    if asked or failure.role:
        blocks.append(aside(who, f"as {failure.role}", 100) if failure.role else context(who))
    if denied := next((each for each in asked if each.status == "denied"), None):
        blocks.append(context(f"*Denied by* {markup.person(str(denied.decided_by))}", denied.ref))
    return blocks


def _approvers(request: Request) -> str:
    return markup.people(request.approvers) or "an admin or overrider"


def _named(failure: Failure) -> str:
    rule = f" (rule {failure.rule})" if failure.rule else ""
    return " ".join(f"{failure.status}: {failure.path or 'this commit'}{rule}".split())


def _listed(failures: Sequence[Failure]) -> str:
    more = f"; and {len(failures) - FILES_SHOWN} more" if len(failures) > FILES_SHOWN else ""
    return "; ".join(map(_named, failures[:FILES_SHOWN])) + more


def _granted(override: Override) -> str:
    until = f" until {markup.moment(override.expires_at)}" if override.expires_at else ""
    return f"*Overridden by* {markup.person(override.by)}{until}"


def _line(text: str) -> Message:
    return Message(markup.decode(text, str, str).replace("*", "").replace("`", ""), [section(text)])
