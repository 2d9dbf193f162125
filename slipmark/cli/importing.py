"""`import`."""

import getpass
import shlex
from pathlib import Path

import click

from engines.errors import InputError
from slipmark.cli.operator import operator_settings
from slipmark.cli.output import counted, json_option, progress, say, say_json
from slipmark.wiring import open_ledger
from workflows.importing.entering import Report, enter, rehearse
from workflows.importing.formats import read_source

_NOTES_SHOWN = 20


@click.command("import")
@click.argument("path", type=click.Path(path_type=Path, readable=False))
@click.option(
    "--public",
    multiple=True,
    metavar="CHANNEL",
    help="A channel in the file that everyone in the workspace can read. Repeatable.",
)
@json_option
def import_(path: Path, public: tuple[str, ...], as_json: bool) -> None:
    """Add the decisions in a JSONL file. Importing the same rows again adds nothing.

    \b
    {"key": "db-1", "statement": "Use Postgres", "status": "settled"}
    {"statement": "Move to Aurora", "status": "settled", "replaces": "db-1"}
    """
    settings = operator_settings("import")
    source = read_source(path)
    try:
        if not settings.has_ledger:
            rehearse(source)
        with open_ledger(settings, create=True, matching=True) as ledger:
            report = enter(ledger, source, _operator(), public, progress("Importing"))
            ledger.index.refresh(progress("Indexing"))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if as_json:
        say_json(report.model_dump(mode="json"))
    else:
        _say_report(report, path)


def _say_report(report: Report, path: Path) -> None:
    present = (
        f"; {report.already_present:,} already in the ledger" if report.already_present else ""
    )
    say(f"Imported {counted(report.added, 'decision')}{present}.")
    for note in report.notes[:_NOTES_SHOWN]:
        say(note)
    if len(report.notes) > _NOTES_SHOWN:
        say(f"--json lists {counted(len(report.notes) - _NOTES_SHOWN, 'more note')}.")
    for channel, count in report.hidden.items():
        if channel in report.unknown:
            say(f"Hidden: {counted(count, 'decision')} in {channel}, which may be private.")
        else:
            say(f"Only for its members: {counted(count, 'decision')} in the private {channel}.")
    if report.unknown:
        flags = [word for channel in report.unknown for word in ("--public", channel)]
        say("Agents and `slipmark binding` will not see hidden decisions. To show them, add the")
        say("bot to those channels or, for the ones that are public, run:")
        say(f"  {shlex.join(['slipmark', 'import', str(path), *flags])}")


def _operator() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "operator"
