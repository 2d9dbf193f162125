"""`binding`, `decisions` and `history`."""

import click

from slipmark.app.wiring import open_api
from slipmark.cli.output import json_option, say, say_json
from slipmark.config.settings import load_settings
from slipmark.ledger.decisions.queries import Decision, parse_ref, ref
from slipmark.ledger.decisions.status import STATUSES, Status
from slipmark.util.text import utc_minute
from slipmark.workflows.service.briefs import Brief, BriefAnswer
from slipmark.workflows.service.ledger_api import BindingRequest, DecisionRequest, every_decision

_HEADLINES = {
    "binding": "Binding",
    "unsure": "Unsure",
    "open": "Not ratified",
    "none": "Nothing binds",
}

as_of_option = click.option(
    "--as-of", metavar="TIME", help="Answer for a past time, like 2026-03-01 or 2026-03-01T09:00Z."
)
all_channels_option = click.option(
    "--all-channels", is_flag=True, help="Include private channels. Only on the ledger's machine."
)


@click.command()
@click.argument("topic", nargs=-1, required=True)
@as_of_option
@json_option
@click.pass_context
def binding(
    context: click.Context, topic: tuple[str, ...], as_of: str | None, as_json: bool
) -> None:
    """Say what is binding on TOPIC: a keyword, a question, a planned action or D-12.

    Exits with 0 only if a decision binds, with 1 if none clearly does.
    """
    with open_api(load_settings(), matching=True) as api:
        answer = BriefAnswer.of(api.is_binding(BindingRequest(topic=" ".join(topic), as_of=as_of)))
    if as_json:
        say_json(answer)
    else:
        _say_answer(answer)
    context.exit(0 if answer.binding else 1)


@click.command()
@click.option(
    "--status",
    "statuses",
    multiple=True,
    type=click.Choice(STATUSES, case_sensitive=False),
    help="Only decisions with this status. Repeatable.",
)
@as_of_option
@all_channels_option
@json_option
def decisions(
    statuses: tuple[Status, ...], as_of: str | None, all_channels: bool, as_json: bool
) -> None:
    """List decisions, most recently changed first."""
    with open_api(load_settings(), all_channels=all_channels) as api:
        found = list(every_decision(api, statuses, as_of))
    if as_json:
        say_json(found)
        return
    width = max((len(each.ref) for each in found), default=0)
    for each in found:
        said = each.statement + _doubt(each)
        say(f"{each.ref:<{width}}  {each.status:<10}  {each.updated_at:%Y-%m-%d}  {said}")
    if not found:
        hint = "" if all_channels else " Those of private channels are not shown."
        say(f"No {' or '.join(statuses) + ' ' if statuses else ''}decisions.{hint}")


@click.command()
@click.argument("reference", metavar="D-12")
@all_channels_option
@json_option
def history(reference: str, all_channels: bool, as_json: bool) -> None:
    """Show one decision and what happened to it."""
    number = parse_ref(reference)
    with open_api(load_settings(), all_channels=all_channels) as api:
        detail = api.detail(DecisionRequest(decision=number))
    if as_json:
        say_json(detail)
        return
    decision = detail.decision
    say(_line(decision))
    _say_details(decision)
    if decision.replaces:
        verb = "Replaces" if decision.settled_at else "Would replace"
        say(f"  {verb} {', '.join(map(ref, decision.replaces))}")
    if decision.superseded_by:
        say(f"  Replaced by {ref(decision.superseded_by)}")
    for each in detail.challengers:
        say(f"  Challenged by {_line(each)}")
    for line in ["", *decision.details.splitlines()] if decision.details else ():
        say(f"  {line}".rstrip())
    say()
    for event in detail.history:
        by = f" by {event.actor_name or event.actor}" if event.actor else ""
        text = f": {event.text}" if event.text else ""
        say(f"{utc_minute(event.at)}  {event.event.replace('_', ' ')}{by}{text}")
        if event.detail:
            say(f"    {event.detail}")


def _say_answer(answer: BriefAnswer) -> None:
    if answer.decision:
        say(f"Binding: {answer.decision.ref} {answer.decision.statement}")
        _say_details(answer.decision)
    else:
        say(f"{_HEADLINES[answer.verdict]}.")
        for candidate in answer.candidates:
            say(f"  Candidate {_line(candidate)}")
    for each in answer.replaced:
        say(f"  Replaced {each.ref} {each.statement}")
    for each in answer.pending:
        say(f"  Pending {_line(each)}")
    if answer.rule:
        say(f"  Rule {_line(answer.rule)}")
    for each in answer.exceptions:
        say(f"  Exception {_line(each)}")
    for each in answer.rejected:
        reasons = [objection.reason for objection in each.objections] or [each.reason]
        say("  Turned down " + ": ".join(filter(None, [_line(each), *reasons])))
    say(answer.advice)
    if answer.matching == "words only":
        say("Matched on words only, without the embedding model, so other wordings may be missed.")
    elif answer.matching == "chosen by a hosted model":
        say("A hosted model chose this among the candidates.")
    elif answer.matching != "words and meaning":
        say("Some decisions are still being indexed, and can be found only by their own words.")


def _say_details(decision: Decision) -> None:
    if decision.quote:
        say(f'  "{decision.quote}"')
    if decision.reason:
        say(f"  Why: {decision.reason}")
    for option in decision.ruled_out:
        say(f"  Rules out {option.name}" + (f": {option.why}" if option.why else ""))
    if decision.exception_to:
        say(f"  An exception to {ref(decision.exception_to)}")
    if decision.expires_at:
        say(f"  Until {utc_minute(decision.expires_at)}")
    if decision.owner:
        say(f"  Owned by {decision.owner}")
    if decision.review_at:
        say(f"  To be reviewed on {decision.review_at:%Y-%m-%d}")
    if decision.settled_at:
        by = f" by {', '.join(decision.ratified_by)}" if decision.ratified_by else ""
        say(f"  Settled on {decision.settled_at:%Y-%m-%d}{by}")
    if decision.paths:
        say(
            f"  Governs {', '.join(decision.paths)}"
            + (f" in {decision.repo}" if decision.repo else "")
        )
    if decision.quote_note:
        say(f"  {decision.quote_note}")
    if source := [each for each in (decision.source, decision.permalink) if each]:
        say(f"  {' '.join(source)}")


def _line(decision: Decision | Brief) -> str:
    return f"{decision.ref} ({decision.status}) {decision.statement}{_doubt(decision)}"


def _doubt(decision: Decision | Brief) -> str:
    if decision.unresolved_with:
        return f" [unresolved with {', '.join(map(ref, decision.unresolved_with))}]"
    return " [may have been reversed]" if decision.maybe_reversed else ""
