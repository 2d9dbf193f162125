"""`doctor`."""

from dataclasses import asdict
from functools import partial

import click

from slipmark.app.doctor import check_everything, check_live
from slipmark.cli.output import json_option, say, say_json
from slipmark.workflows.checks import DoctorCheck


@click.command()
@click.option(
    "--live",
    "channel",
    metavar="CHANNEL",
    help="Instead, try a test card in this channel, and wait for your ✅ and button press. "
    "It records nothing, and its output is safe to share. Stop `serve` first.",
)
@json_option
@click.pass_context
def doctor(context: click.Context, channel: str | None, as_json: bool) -> None:
    """Check the settings, Slack, the model, the ledger and git, and say how to fix each.

    Exits with 1 if a check failed. It creates and downloads nothing.
    """
    checks = []
    prompt = partial(click.echo, err=True)
    for check in check_everything() if channel is None else check_live(channel, prompt):
        checks.append(check)
        if not as_json:
            say_check(check)
    ok = all(check.state != "failed" for check in checks)
    if as_json:
        say_json({"ok": ok, "checks": [asdict(check) for check in checks]})
    context.exit(0 if ok else 1)


def say_check(check: DoctorCheck) -> None:
    say(f"{check.state:<8} {check.name}: {check.detail}")
    if check.remedy:
        say(f"{'':<8} {check.remedy}")
