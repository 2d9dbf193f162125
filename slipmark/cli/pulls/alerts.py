"""`alerts test` and `digest`."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import click

from slipmark.app.alerts import load_alerts, load_schedule, send_test
from slipmark.app.wiring import open_ledger
from slipmark.cli.admin.operator import operator_settings
from slipmark.cli.output import json_option, say, say_json
from slipmark.config.rules_file import FILE_NAME
from slipmark.errors import InputError, SlipmarkError
from slipmark.ledger.access import EVERYTHING
from slipmark.workflows.alerts import digest as weekly
from slipmark.workflows.alerts import formats
from slipmark.workflows.alerts.targets import Target

_DECISION = {"ref", "status", "statement", "permalink", "superseded_by"}


@click.group()
def alerts() -> None:
    """Test the targets under [[alerts]] in slipmark.toml."""


@alerts.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@json_option
@click.pass_context
def test(context: click.Context, names: tuple[str, ...], as_json: bool) -> None:
    """Send a test alert to these targets, or to all. Exits with 1 if a delivery failed.

    It includes the target's mentions. In PagerDuty it opens an incident, and resolves it.
    """
    settings = operator_settings("alerts test")
    targets = {each.name: each for each in load_alerts(settings).targets}
    if not targets:
        raise InputError(f"there is no target; add [[alerts]] to {settings.home / FILE_NAME}")
    if unknown := [name for name in names if name not in targets]:
        raise InputError(f"no target is named {unknown[0]}; choose from {', '.join(targets)}")

    def fault(target: Target) -> str | None:
        try:
            send_test(settings, target)
        except SlipmarkError as error:
            return str(error)
        return None

    chosen = {name: targets[name] for name in names or targets}
    with ThreadPoolExecutor(len(chosen)) as pool:
        faults = dict(zip(chosen, pool.map(fault, chosen.values()), strict=True))
    ok = not any(faults.values())
    if as_json:
        say_json({"ok": ok, "targets": [{"name": n, "error": e} for n, e in faults.items()]})
    else:
        for name, error in faults.items():
            say(f"failed   {name}: {error}" if error else f"sent     {name}")
    context.exit(0 if ok else 1)


@click.command()
@click.option(
    "--days", type=click.IntRange(1, 366), default=7, help="How many days to cover. Default: 7."
)
@json_option
def digest(days: int, as_json: bool) -> None:
    """Print the digest of recent days, as it would appear in an e-mail. Nothing is sent."""
    settings = operator_settings("digest")
    zone = load_schedule(settings).zone
    with open_ledger(settings) as ledger, ledger.reading() as db:
        now = ledger.clock().astimezone(zone)
        week = weekly.gather(db, EVERYTHING, now - timedelta(days=days), now, now)
    if not as_json:
        for line in formats.plain(weekly.notice(week, settings.server_url())):
            say(line)
        return
    lists = {
        name: [each.model_dump(include=_DECISION) for each in getattr(week, name)]
        for name in ("made", "reversed", "waiting")
    }
    shown = {
        "start": week.start.isoformat(),
        "end": week.end.isoformat(),
        "blocked": [str(each.ref) for each in week.blocked],
        "overrides": [each.model_dump(mode="json", exclude={"covers"}) for each in week.overrides],
    }
    say_json(vars(week) | shown | lists)
