"""`doctor`."""

from dataclasses import asdict

import click

from slipmark.app.doctor import check_everything
from slipmark.cli.output import json_option, say, say_json


@click.command()
@json_option
@click.pass_context
def doctor(context: click.Context, as_json: bool) -> None:
    """Check the settings, Slack, the model, the ledger and git, and say how to mend each.

    Exits with 1 if a check failed. It creates and downloads nothing.
    """
    checks = []
    for check in check_everything():
        checks.append(check)
        if not as_json:
            say(f"{check.state:<8} {check.name}: {check.detail}")
            if check.remedy:
                say(f"{'':<8} {check.remedy}")
    ok = all(check.state != "failed" for check in checks)
    if as_json:
        say_json({"ok": ok, "checks": [asdict(check) for check in checks]})
    context.exit(0 if ok else 1)
