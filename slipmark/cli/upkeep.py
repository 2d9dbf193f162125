"""`ledger`."""

import click

from slipmark.cli.output import json_option, say, say_json
from slipmark.settings import load_settings
from slipmark.wiring import open_desk


@click.group()
def ledger() -> None:
    """Look after the ledger."""


@ledger.command()
@json_option
@click.pass_context
def verify(context: click.Context, as_json: bool) -> None:
    """Check the log's hash chain, then rebuild every other table from it and compare."""
    with open_desk(load_settings()) as desk:
        found = desk.verify()
    if as_json:
        say_json(found.model_dump(mode="json"))
    elif found.ok:
        say(f"The ledger is intact. Entries: {found.rows:,}. Head: {found.head}")
    else:
        say(f"The ledger does not verify: {found.error}.")
        say("Do not rely on its answers. Keep a copy as evidence, and restore it from a backup.")
    context.exit(0 if found.ok else 1)
