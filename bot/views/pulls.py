"""A pull request's top message, its replies, and the override form."""

import json
from collections.abc import Mapping, Sequence

from slipmark.bot.client import markup
from slipmark.bot.client.slack import Json
from slipmark.bot.views import modals, requests
from slipmark.bot.views.blocks import (
    SECTION,
    Message,
    actions,
    aside,
    button,
    context,
    label,
    whole,
    words,
)
from slipmark.bot.views.blocks import markup as section
from slipmark.ledger import limits
from slipmark.ledger.decisions.queries import ERASED, ref
from slipmark.ledger.pulls.cited import CitedDecision
from slipmark.ledger.pulls.model import (
    CONFLICT,
    VERIFY,
    Cause,
    Failure,
    Override,
    Pull,
    Run,
    is_command,
    shown_hash,
)
from slipmark.util.text import counted, some

OVERRIDE, REVOKE = "override", "revoke_override"
OVERRIDE_FORM, EXPIRY = "override_gate", "expiry"

EXPIRIES = {"1": "In an hour", "24": "In a day", "168": "In a week"}
CAUSES_SHOWN = 4
WARNINGS_SHOWN = 2
FILES_SHOWN = 5
COMMANDS_SHOWN = 4
DENIALS_SHOWN = 3
IN_THE_FORM = 100

_STATES = {"passed": "🟢", "refused": "🔴", "overridden": "🟠", "unchecked": "🔴"}
_DECISIONS = {
    "decision_unreviewed": "its files now come under {}",
    "decision_superseded": "its review relied on {}, no longer binding",
    CONFLICT: "it adds something that {} now rules out",
}
_INHERITED = "This comes from {}, which fails in the same way. This pull request did not cause it."


def headline(pull: Pull) -> str:
    if pull.merged:
        how = "" if pull.merged == "passed" else f" while {pull.merged}"
        return f"{_STATES[pull.merged]} *{pull.ref}  ·  Merged{how}*"
    closed = "" if pull.open else ", closed"
    return f"{_STATES[pull.state]} *{pull.ref}  ·  {pull.state.capitalize()}{closed}*"


def top(pull: Pull, server_url: str, cited: Mapping[int, CitedDecision]) -> Message:
    """Return the thread's first message. `cited` has the decisions that its readers may see."""
    run = pull.run
    blocks = [section(headline(pull))]
    if run.title:
        blocks.append(words(run.title, 300))
    blocks += [*_failures(pull, cited), *_denials(pull)]
    if pull.open and pull.state == "refused":
        blocks += _advice(run.uncovered_by(pull.overrides))
    # Slack takes 50 blocks, and failures come first.
    blocks += _warnings(run, cited, WARNINGS_SHOWN if len(blocks) < 30 else 0, with_names=pull.open)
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


def run_reply(run: Run, cited: Mapping[int, CitedDecision]) -> Message:
    at = f"`{run.commit[:12]}`"
    if run.passed:
        return _line(f"🟢 Passes at {at}.")
    lead = f"🔴 Refused at {at}."
    for status, why in _DECISIONS.items() if run.trigger == "decision" else ():
        numbers = {each.decision for each in run.failures if each.status == status}
        if refs := ", ".join(map(ref, sorted(filter(None, numbers))[:10])):
            lead = f"🔴 Refused, although no file changed: {why.format(refs)}."
    message = _line(lead)
    failing = {each.decision for each in run.failures}
    for each in [each for number, each in cited.items() if number in failing][:CAUSES_SHOWN]:
        message.blocks.extend(_decision(each))
    causes = [each for each in run.failures if not each.caused_by] or run.failures
    message.blocks.append(aside("Failing", _listed(causes), 600))
    return message


def warning_reply(run: Run, cited: Mapping[int, CitedDecision]) -> Message:
    message = _line(f"⚠️ {counted(len(run.warnings), 'conflict warning')} at `{run.commit[:12]}`.")
    message.blocks.extend(_warnings(run, cited, WARNINGS_SHOWN, with_names=False))
    return message


def override_reply(
    what: str, override: Override, by: str | None, deniers: Sequence[str]
) -> Message:
    if what == "overridden":
        despite = f", despite a denial by {markup.people(deniers)}" if deniers else ""
        message = _line(f"🟠 {_granted(override)}{despite}")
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


def override_form(pull: Pull, server_url: str) -> Json:
    failures = pull.run.failures
    lines = [
        f"{shown_hash(each.bound_to)}  {_named(each)}"[:250] for each in failures[:IN_THE_FORM]
    ]
    blocks = [
        section(
            f"This lets *{pull.ref}* through with these failures, for the files as they are now:"
        )
    ]
    blocks += whole("\n".join(lines))
    if len(failures) > IN_THE_FORM:
        blocks.append(
            context(f"And {len(failures) - IN_THE_FORM} more, which the proof page lists.")
        )
    if pull.denials:
        blocks.append(section("⚠️ *An approver said no.* Auditors will see that you overrode it."))
        blocks += _denials(pull, 40)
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
    shown = json.dumps({"pull": str(pull.ref), "fingerprint": pull.fingerprint})
    return modals.form(OVERRIDE_FORM, "Override the gate", "Override", blocks, shown)


def override_line(override: Override) -> Json:
    ended = f", since {override.ended}" if override.ended else ""
    who, when = markup.person(override.by), markup.date(override.at)
    lead = f"*{override.repo}#{override.number}* by {who} on {when}{ended}"
    return aside(lead, override.reason or ERASED)


def _failures(pull: Pull, cited: Mapping[int, CitedDecision]) -> list[Json]:
    """Return a part for each cause: its decision or rule, its files, and who must sign."""
    causes, blocks = Cause.among(pull.run.failures), []
    for cause in causes[:CAUSES_SHOWN]:
        first = cause.first
        blocks.append(words(f"✗ {first.message or _named(first)}", 400))
        if first.inherited:
            branch = pull.run.branch and markup.clip(pull.run.branch, 80)
            blocks.append(context(_INHERITED.format(branch or "the default branch")))
        if first.decision and first.decision in cited:
            blocks += _decision(cited[first.decision])
            if first.status == CONFLICT:
                blocks += _ruled_out(cited[first.decision], with_names=pull.open)
        if first.rule:
            blocks.append(aside("*Rule*", first.rule, 200))
        if cause.paths:
            blocks.append(aside("*Files*", some(cause.paths, FILES_SHOWN), 400))
        blocks += _signers(pull, first)
    if len(causes) > CAUSES_SHOWN:
        blocks.append(context(f"{len(causes) - CAUSES_SHOWN} more causes are on the proof page."))
    return blocks


def _warnings(
    run: Run, cited: Mapping[int, CitedDecision], most: int, *, with_names: bool
) -> list[Json]:
    """Return a part for each decision that the run conflicts with, but is not refused for."""
    numbers, blocks = list(dict.fromkeys(each.decision for each in run.warnings)), []
    for number in numbers[:most]:
        lead = f"⚠️ This adds something that {ref(number)} rules out. It does not block the merge."
        blocks.append(section(lead))
        if number in cited:
            blocks += [*_decision(cited[number]), *_ruled_out(cited[number], with_names=with_names)]
        places = [each.place for each in run.warnings if each.decision == number]
        blocks.append(aside("*Files*", some(places, FILES_SHOWN), 400))
    if rest := numbers[most:]:
        more = counted(len(rest), "more decision")
        blocks.append(context(f"The proof page has warnings about {more}."))
    return blocks


def _ruled_out(cited: CitedDecision, *, with_names: bool) -> list[Json]:
    """Return a binding decision's names, reason and link, in one block.

    A name may come from an older decision's text, so only a message that is redrawn shows names.
    """
    decision, elements = cited.decision, []
    if with_names and cited.ruled_out:
        elements += aside("*Rules out*", some(cited.ruled_out, 10))["elements"]
    if decision.binds and decision.reason:
        elements += aside("*Why*", decision.reason, 400)["elements"]
    if decision.permalink:
        elements += context(markup.link(decision.permalink, "Source"))["elements"]
    return [{"type": "context", "elements": elements}] if elements else []


def _decision(cited: CitedDecision) -> list[Json]:
    """Return what a decision said and, if it has ended, who ended it and why."""
    old, new = cited.decision, cited.replacement
    blocks = [aside(f"*{old.ref} {'says' if old.binds else 'said'}*", old.statement, 400)]
    by = f" by {markup.people(cited.ended_by)}" if cited.ended_by else ""
    when = f" on {markup.date(old.ended_at)}" if old.ended_at else ""
    if new:
        blocks.append(aside(f"*Replaced*{by}{when} *with {new.ref}*", new.statement, 400))
    elif old.status == "retired":
        blocks.append(context(f"*Retired*{by}{when}"))
    if cited.why:
        blocks.append(aside("*Why*", cited.why, 400))
    return blocks


def _signers(pull: Pull, failure: Failure) -> list[Json]:
    asked = [each for each in pull.requests if each.rule == failure.rule]
    who = f"*Must sign* {requests.approvers(asked[0])}" if asked else "*Must sign*"
    if failure.role:
        return [aside(who, f"as {failure.role}", 100)]
    return [context(who)] if asked else []


def _denials(pull: Pull, most: int = DENIALS_SHOWN) -> list[Json]:
    denied = [each for each in pull.requests if each.denials or each.related_denials]
    blocks = []
    for request in sorted(denied, key=lambda each: not each.denials)[:most]:
        files = some([each.path for each in request.files], FILES_SHOWN)
        if not request.denials:
            blocks.append(aside(requests.related_denials(request), files))
            continue
        blocks.append(aside(f"🔴 {requests.denied_by(request)}", files))
        if pull.open:
            blocks.append(context(requests.who_can_lift(request)))
    if len(denied) > most:
        blocks.append(context(f"{counted(len(denied) - most, 'more denied request')} below."))
    return blocks


def _advice(failures: Sequence[Failure]) -> list[Json]:
    """Return what to do, with each command once and whole. One review may fix several causes."""
    remedies = list(dict.fromkeys(each.remedy for each in failures if each.remedy))
    blocks = [aside("*Required*", each, 500) for each in remedies if not is_command(each)][:2]
    commands = [each for each in remedies if is_command(each)]
    if not commands:
        return blocks
    lead = "*To fix*, run:"
    if any(each.startswith("slipmark attest") for each in commands):
        lead = "*To fix*, the files need a new review first. Only if they pass it, record that:"
    shown = [each for each in commands if len(markup.escape(each)) <= SECTION][:COMMANDS_SHOWN]
    blocks += [section(lead), *map(words, shown)]
    if left := len(commands) - len(shown):
        blocks.append(context(f"And {counted(left, 'more command')}, which `{VERIFY}` prints."))
    return blocks


def _named(failure: Failure) -> str:
    rule = f" (rule {failure.rule})" if failure.rule else ""
    return " ".join(f"{failure.status}: {failure.place or 'this commit'}{rule}".split())


def _listed(failures: Sequence[Failure]) -> str:
    more = f"; and {len(failures) - FILES_SHOWN} more" if len(failures) > FILES_SHOWN else ""
    return "; ".join(map(_named, failures[:FILES_SHOWN])) + more


def _granted(override: Override) -> str:
    until = f" until {markup.moment(override.expires_at)}" if override.expires_at else ""
    return f"*Overridden by* {markup.person(override.by)}{until}"


def _line(text: str) -> Message:
    return Message(markup.decode(text, str, str).replace("*", "").replace("`", ""), [section(text)])
