"""`preflight`."""

import os
from pathlib import Path

import click

from slipmark.app.context import open_context
from slipmark.app.wiring import open_api
from slipmark.cli.admin.proof_inputs import preflight_receipt_in
from slipmark.cli.output import json_option, say, say_json
from slipmark.cli.record.queries import all_channels_option
from slipmark.config.settings import load_settings
from slipmark.errors import SlipmarkError
from slipmark.ledger.decisions.queries import ref
from slipmark.ledger.preflight.check_receipt import ReceiptCheck
from slipmark.ledger.preflight.receipt import PreflightReceipt
from slipmark.workflows import preflight as flow
from slipmark.workflows.preflight import Intent, Preflight


@click.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@click.option("--action", default="", metavar="TEXT", help="What you are about to do.")
@click.option(
    "--repo",
    metavar="OWNER/NAME",
    help="This repository's name. Default: taken from the `origin` remote.",
)
@click.option(
    "--check", metavar="FILE", help="Check an earlier receipt instead. Use - for standard input."
)
@all_channels_option
@json_option
@click.pass_context
def preflight(
    ctx: click.Context,
    paths: tuple[str, ...],
    action: str,
    repo: str | None,
    check: str | None,
    all_channels: bool,
    as_json: bool,
) -> None:
    """List the decisions that apply to an action and its files, and the files' review status.

    A PATH may be a folder, and need not exist. With no PATH or action, it checks this folder.
    """
    if check is not None:
        if paths or action or repo:
            raise click.UsageError("--check reads the action and the paths from the receipt.")
        ctx.exit(_check(preflight_receipt_in(check), all_channels, as_json))
    if all_channels:
        raise click.UsageError("--all-channels is for --check.")
    arguments = {
        "action": action,
        "paths": paths or ([] if action.strip() else ["."]),
        "repo": repo,
    }
    with open_context(Path.cwd(), matching=True) as context:
        answer = flow.preflight(context, Intent.parse(arguments), os.environ)
    fault = None
    if answer.decisions is None or answer.reviews is None:
        fault = answer.notes[0 if answer.decisions is None else -1]
    if as_json:
        say_json(answer)
    else:
        _say_answer(answer, [each for each in answer.notes if each != fault])
    if fault:
        raise SlipmarkError(fault)


def _say_answer(answer: Preflight, notes: list[str]) -> None:
    for conflict in answer.conflicts:
        say(f"{conflict.decision} rules out {conflict.name}: {conflict.statement}")
    for decision in answer.decisions or ():
        say(f"{decision.ref} binds: {decision.statement}")
        if "meaning" in decision.matched:
            say("  is about this action")
        if "review" in decision.matched:
            say("  a review of these files relied on it, or on what it replaced")
        if decision.governs:
            where = f" in {decision.repo}" if decision.repo else ""
            say(f"  governs {', '.join(decision.paths)}{where}")
        for each in decision.replaced:
            say(f"  replaced {each.ref}: {each.statement}")
        for each in decision.pending:
            say(f"  challenged by {each.ref} ({each.status}): {each.statement}")
        if decision.permalink:
            say(f"  {decision.permalink}")
    for candidate in answer.candidates:
        say(f"{candidate.ref} unsure: {candidate.statement}")
        say(f"  {candidate.unsure}")
    for each in answer.pending:
        say(f"{each.ref} {each.status}, not binding: {each.statement}")
    if answer.decisions or answer.candidates or answer.pending:
        say()
    for review in answer.reviews or ():
        by = f" (by {', '.join(review.by)})" if review.by else ""
        say(f"{review.state:<11}{review.path}{by}")
        for failure in review.failures:
            say(f"  {failure['status']}: {failure['message']}")
            if "fix" in failure:
                say(f"  once it is reviewed: {failure['fix']}")
    if answer.reviews:
        say()
    for note in notes:
        say(f"! {note}")
    say(answer.advice)
    if answer.receipt:
        say(f"As of entry {answer.receipt.size:,}; --json gives the signed receipt.")


def _check(receipt: PreflightReceipt, all_channels: bool, as_json: bool) -> int:
    with open_api(load_settings(), all_channels=all_channels) as api:
        found = api.check_receipt(receipt)
    if as_json:
        say_json(found)
    elif found.ok:
        _print_receipt_check(receipt, found)
    else:
        say(f"The receipt is not valid: {found.fault}.")
    return 0 if found.ok else 1


def _print_receipt_check(receipt: PreflightReceipt, found: ReceiptCheck) -> None:
    say(f"The receipt is valid: sealed at {receipt.at}, at entry {receipt.size:,}.")
    say(f"Asked about: {'; '.join(filter(None, (receipt.action, ', '.join(receipt.paths))))}")
    say("Binding then:" if found.binding_then else "No binding decision was found then.")
    for each in found.binding_then:
        say(f"  {ref(each.id)}: {each.statement}")
    for each in found.unseen:
        say(f"{ref(each.id)} also governed those paths, but was hidden from whoever asked.")
    now = f"by entry {found.size_now:,}"
    say(f"Changed {now}:" if found.changes else f"None of that has changed {now}.")
    for change in found.changes:
        say(f"  {change.ref} {change.what}")
