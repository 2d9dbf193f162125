"""`binding`, `decisions` and `history`."""

from contextlib import suppress
from datetime import UTC, datetime

import click

from slipmark.app.wiring import open_api
from slipmark.cli.output import json_option, say, say_json
from slipmark.config.settings import load_settings
from slipmark.errors import InputError
from slipmark.ledger.decisions import filters, periods
from slipmark.ledger.decisions.browsing import listed_at
from slipmark.ledger.decisions.filters import DecisionFilter
from slipmark.ledger.decisions.imports import MEMBER_ID
from slipmark.ledger.decisions.point_in_time import parse_moment
from slipmark.ledger.decisions.queries import Decision, parse_ref, ref
from slipmark.ledger.decisions.status import STATUSES
from slipmark.util.text import utc_minute
from slipmark.workflows.service.arguments import parse_arguments
from slipmark.workflows.service.briefs import Brief, BriefAnswer
from slipmark.workflows.service.ledger_api import (
    BindingRequest,
    DecisionRequest,
    LedgerApi,
    UnauthorizedError,
    every_decision,
)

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
    "--all-channels",
    is_flag=True,
    help="Include private channels. Works only on the machine that has the ledger.",
)


@click.command()
@click.argument("topic", nargs=-1, required=True)
@as_of_option
@json_option
@click.pass_context
def binding(
    context: click.Context, topic: tuple[str, ...], as_of: str | None, as_json: bool
) -> None:
    """Show the binding decision on TOPIC: a keyword, a question, a planned action or D-12.

    Exits with 0 if a decision is binding, and with 1 if none clearly is.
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
    "--channel", "channels", multiple=True, metavar="NAME", help="Only this channel. Repeatable."
)
@click.option(
    "--status",
    "statuses",
    multiple=True,
    metavar="STATUS",
    shell_complete=click.Choice(list(filters.STATUS_WORDS)).shell_complete,
    help=f"Only this status: {filters.STATUS_EXAMPLES}. Repeatable.",
)
@click.option(
    "--owner",
    "owners",
    multiple=True,
    metavar="WHO",
    help="Only this owner, or author if there is no owner: a Slack member ID, a name from an "
    "import, or `me` with a personal token. Repeatable.",
)
@click.option(
    "--period",
    metavar="PERIOD",
    help="Only those ratified or proposed in this period, in UTC; with a status such as reversed, "
    f"those that ended in it. For example: {periods.EXAMPLES}.",
)
@as_of_option
@all_channels_option
@json_option
def decisions(
    channels: tuple[str, ...],
    statuses: tuple[str, ...],
    owners: tuple[str, ...],
    period: str | None,
    as_of: str | None,
    all_channels: bool,
    as_json: bool,
) -> None:
    """List decisions, most recently changed first; by channel, owner or period, newest first."""
    now = parse_moment(as_of) if as_of else datetime.now(UTC)
    listed = filters.parse_statuses(*statuses)
    days = None if period is None else periods.parse_period(period, now)
    with open_api(load_settings(), all_channels=all_channels) as api:
        named = {"channels": channels, "owners": [_owner(api, each) for each in owners]}
        wanted = parse_arguments(DecisionFilter, named | {"statuses": listed, "period": days})
        stored = [each for each in STATUSES if each in listed]
        # An older server knows only the stored statuses.
        is_plain = wanted.is_by_status_alone and filters.WAITING not in listed
        found = list(every_decision(api, stored, as_of, wanted=None if is_plain else wanted))
    if as_json:
        say_json(found)
        return
    width = max((len(each.ref) for each in found), default=0)
    for each in found:
        said = each.statement + _doubt(each)
        say(f"{each.ref:<{width}}  {each.status:<10}  {listed_at(each, wanted):%Y-%m-%d}  {said}")
    if not found:
        hint = "" if all_channels else " Those of private channels are not shown."
        if any(not MEMBER_ID.fullmatch(each) for each in wanted.owners):
            hint += " For a decision made in Slack, give --owner the person's member ID."
        kind = " or ".join(each.lower() for each in statuses if each.lower() != "all")
        match = "" if wanted.is_by_status_alone else " match"
        say(f"No {kind + ' ' if kind else ''}decisions{match}.{hint}")


def _owner(api: LedgerApi, name: str) -> str:
    if name.lower() not in ("me", "mine"):
        return name.strip().removeprefix("@")
    with suppress(UnauthorizedError):
        if owner := api.current_token().owner:
            return owner
    raise InputError(
        "--owner me requires a personal token from `/slipmark connect`. Without one, give your "
        "Slack member ID."
    )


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
