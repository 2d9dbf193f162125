"""`status`."""

import click

from slipmark.app.wiring import open_api
from slipmark.cli.output import json_option, say, say_json
from slipmark.config.settings import load_settings
from slipmark.ledger.decisions.queries import ERASED
from slipmark.ledger.pulls.model import Failure
from slipmark.workflows.pulls.status import StatusQuestion


@click.command()
@click.argument("pull", metavar="OWNER/NAME#N")
@json_option
@click.pass_context
def status(context: click.Context, pull: str, as_json: bool) -> None:
    """Show a pull request's status on the server. Exits with 1 if it is refused."""
    with open_api(load_settings()) as api:
        found = api.pull_status(StatusQuestion(pull=pull))
    if as_json:
        say_json(found)
    else:
        ended = (
            "" if found.open else f"; merged while {found.merged}" if found.merged else "; closed"
        )
        say(f"{found.pull}: {found.state} at {found.commit[:12]}{ended}")
        for failure in found.failures:
            say(f"  ✗ {failure.status:<20} {_describe_failure(failure)}")
        if found.failure_count > len(found.failures):
            say(f"  and {found.failure_count - len(found.failures):,} more")
        for warning in found.warnings:
            say(f"  ! {'conflict warning':<20} {warning.message}")
        for denial in found.denials:
            say(f"  Denied by {denial.by} on {denial.request}")
        for each in found.overrides:
            say(f"  Overridden by {each.name or each.by}: {each.reason or ERASED}")
        if found.open and found.state == "refused":
            for remedy in dict.fromkeys(each.remedy for each in found.failures if each.remedy):
                lead = "After a new review" if remedy.startswith("slipmark attest") else "To fix"
                say(f"  {lead}: {remedy}")
        say(f"Proof: {found.proof_url}")
    context.exit(1 if found.state == "refused" else 0)


def _describe_failure(failure: Failure) -> str:
    path, message = failure.path or "", failure.message or ""
    return message if path in message else f"{path}  {message}"
