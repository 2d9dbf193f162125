"""`export`."""

import sys
from pathlib import Path

import click

from slipmark.app.wiring import open_api
from slipmark.cli.output import json_option, say, say_json, warn
from slipmark.config.settings import load_settings
from slipmark.errors import InputError
from slipmark.util.text import counted
from slipmark.workflows.exporting import files
from slipmark.workflows.exporting.madr import as_madr
from slipmark.workflows.exporting.records import to_records
from slipmark.workflows.exporting.tables import as_csv, as_jsonl
from slipmark.workflows.service.ledger_api import every_decision

_TABLES = {"csv": as_csv, "jsonl": as_jsonl}


@click.command()
@click.argument("path", required=False, type=click.Path(path_type=Path))
@click.option(
    "--format",
    "form",
    type=click.Choice(["madr", *_TABLES], case_sensitive=False),
    help="The output format. Default: from PATH's extension (.csv, .jsonl, or none for a folder "
    "of MADR files).",
)
@click.option(
    "--all-channels",
    is_flag=True,
    help="Include private channels. Works only on the machine that has the ledger.",
)
@json_option
def export(path: Path | None, form: str | None, all_channels: bool, as_json: bool) -> None:
    """Write the decisions to PATH, or as CSV or JSONL to standard output.

    It replaces only files that an earlier export wrote, and that nobody has changed since.
    """
    path = None if path == Path("-") else path
    form = form or _form_of(path)
    if path is None and (form == "madr" or as_json):
        raise InputError("name where to write, like `slipmark export docs/decisions`")
    with open_api(load_settings(), all_channels=all_channels) as api:
        # A personal token also sees its owner's private channels.
        public = list(every_decision(api, public_only=True, details=not all_channels))
        found = list(every_decision(api, details=True)) if all_channels else public
    records = to_records(found, {each.id for each in public})
    erased = len(found) - len(records)
    notes = [f"Left out {counted(erased, 'erased decision')}."] if erased else []
    if path is None:
        sys.stdout.buffer.write(_TABLES[form](records).encode())
        for note in notes:
            warn(note)
        return
    if form == "madr":
        notes += files.write(path, as_madr(records), private=all_channels, sweep=".md")
    else:
        files.write(path.parent, {path.name: _TABLES[form](records)}, private=all_channels)
    if as_json:
        say_json({"exported": len(records), "format": form, "path": str(path), "notes": notes})
        return
    for line in (f"Exported {counted(len(records), 'decision')} to {path}.", *notes):
        say(line)


def _form_of(path: Path | None) -> str:
    if path is None:
        return "jsonl"
    ending = "" if path.is_dir() else path.suffix.lower().lstrip(".")
    if ending and ending not in _TABLES:
        raise InputError(f"cannot tell the format from {path}; add --format madr, csv or jsonl")
    return ending or "madr"
