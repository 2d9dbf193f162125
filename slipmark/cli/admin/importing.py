"""`import` and `backfill`."""

import getpass
import re
import shlex
from collections.abc import Collection
from contextlib import AbstractContextManager, nullcontext
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from slipmark.app.wiring import open_ledger
from slipmark.cli.admin.operator import operator_settings
from slipmark.cli.output import json_option, progress, say, say_json
from slipmark.config.settings import Settings
from slipmark.errors import InputError
from slipmark.ledger.decisions.queries import WAITS_FOR
from slipmark.ledger.decisions.status import STATUSES
from slipmark.ledger.search.indexer import Indexer
from slipmark.ledger.slack import channels
from slipmark.ledger.store import Ledger
from slipmark.util.parallel import ALL_CORES
from slipmark.util.text import counted, some
from slipmark.workflows.importing import adr, jsonl, meetings, settled, sheet, slack_export
from slipmark.workflows.importing.dates import parse_date, parse_span
from slipmark.workflows.importing.formats import read_source
from slipmark.workflows.importing.run import Report, enter, preview
from slipmark.workflows.importing.source import Options, at_place

_NOTES_SHOWN = 20
_TEXT = (jsonl.NAME, sheet.NAME, adr.NAME)
_APPLIES_TO = {
    "public": (*_TEXT, settled.NAME),
    "project": (*_TEXT, settled.NAME, meetings.NAME),
    "status": _TEXT,
    "sync": _TEXT,
    "dates": (*_TEXT, meetings.NAME),
    "encoding": (*_TEXT, meetings.NAME),
    "column": (sheet.NAME,),
    "skip_demo": (settled.NAME,),
    "as_proposals": (settled.NAME,),
    "since": (slack_export.NAME,),
    "channel": (slack_export.NAME,),
    "workspace": (slack_export.NAME,),
}

_dry_run_option = click.option(
    "--dry-run", is_flag=True, help="Show what would be added, and change nothing."
)
_since_option = click.option(
    "--since",
    metavar="WHEN",
    help="Slack: read only messages since this date, or from a period like 90d or 8w.",
)


@click.command("import")
@click.argument("path", type=click.Path(path_type=Path, readable=False))
@_dry_run_option
@click.option(
    "--public",
    multiple=True,
    metavar="CHANNEL",
    help="A channel in the file that everyone in the workspace can read. Repeatable.",
)
@click.option("--sync", is_flag=True, help="Also apply what has changed since the last import.")
@click.option(
    "--status", type=click.Choice(STATUSES), help="The status for rows and records that have none."
)
@click.option(
    "--dates",
    type=click.Choice(["dmy", "mdy"]),
    help="Whether the day or the month comes first in a date like 01/02/2026.",
)
@click.option(
    "--encoding", metavar="NAME", help="The file's encoding if it is not Unicode, like cp1254."
)
@click.option(
    "--column",
    multiple=True,
    metavar="KEY=HEADING",
    help="CSV: which column has a field, like statement=Name. Repeatable.",
)
@click.option(
    "--project",
    metavar="NAME",
    help="A project name, so that this source's keys do not clash with another's.",
)
@click.option("--skip-demo", is_flag=True, help="Settled: leave out its demo decisions.")
@click.option(
    "--as-proposals",
    is_flag=True,
    help="Settled: import everything as proposals, to be ratified here.",
)
@_since_option
@click.option("--channel", multiple=True, help="Slack: read only this channel. Repeatable.")
@click.option("--workspace", metavar="NAME", help="Slack: the NAME of NAME.slack.com, for links.")
@json_option
def import_(
    path: Path,
    dry_run: bool,
    public: tuple[str, ...],
    since: str | None,
    channel: tuple[str, ...],
    workspace: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Add the decisions in an ADR folder, CSV, JSONL, a Slack export or Settled's database.

    Meeting notes and WebVTT transcripts give proposals. Importing a file again adds nothing.

    \b
    {"key": "db-1", "statement": "Use Postgres", "status": "settled"}
    {"statement": "Move to Aurora", "status": "settled", "replaces": "db-1"}
    """
    settings = operator_settings("import")
    if slack_export.recognises(path):
        _refuse_stray_flags(slack_export.NAME)
        start, address = _moment(since), _address(workspace)
        with at_place(str(path)):
            report = _import_export(settings, path, channel, start, address, dry_run)
    else:
        report = _import_rows(settings, path, Options(**options), public, dry_run)
    _say_report(report, as_json)
    if report.unknown and not as_json:
        say("Agents and `slipmark binding` will not see hidden decisions. To show them, add the")
        say("bot to those channels or, for the ones that are public, run:")
        say(f"  {_rerun_command(path, options, [*public, *report.unknown])}")


@click.command()
@click.argument("channel")
@_since_option
@_dry_run_option
@json_option
def backfill(channel: str, since: str | None, dry_run: bool, as_json: bool) -> None:
    """Propose the decisions in a channel's past messages, for review in App Home.

    CHANNEL is the name or id of a channel that the bot is in. Nothing is posted.
    """
    from slipmark.bot.backfill import proposer
    from slipmark.bot.backfill.sources import Backfill
    from slipmark.bot.client.settings import Sensitivities
    from slipmark.bot.client.slack import Slack
    from slipmark.config.rules_file import load_sensitivity

    settings, start = operator_settings("backfill"), _moment(since)
    sensitivity = Sensitivities(*load_sensitivity(settings))
    reader = Backfill(Slack(settings.bot_token, settings.slack_api_url), sensitivity)
    found = reader.find(channel)
    past = reader.read(found, start, progress("Reading threads", least=20))
    with _existing_ledger(settings) as existing:
        report = proposer.preview(existing, past, set() if found.private else {found.id})
    if not dry_run:
        with open_ledger(settings, create=True, matching=True) as ledger:
            channels.link_workspace(ledger, reader.identity.team)
            channels.record_channel(ledger, found.id, private=found.private, name=found.name)
            report = proposer.propose(ledger, past, _operator(), progress("Proposing", least=100))
    _say_report(report, as_json)


def _import_rows(
    settings: Settings, path: Path, options: Options, public: Collection[str], dry_run: bool
) -> Report:
    source = read_source(path, options, progress("Reading"))
    _refuse_stray_flags(source.format)
    with at_place(str(path)):
        # Checked first, so that a bad file creates no ledger.
        if dry_run or not settings.has_ledger:
            with _existing_ledger(settings) as existing:
                report = preview(existing, source, public, sync=options.sync)
        if not dry_run:
            with open_ledger(settings, create=True, matching=True) as ledger:
                indexer = Indexer(ledger.database, ledger.index.matcher.embedder)
                with indexer.embedding_ahead():
                    shown = progress("Importing")
                    report = enter(ledger, source, _operator(), public, shown, sync=options.sync)
                    indexer.index_new_words()
                indexer.index_all(progress("Indexing"), ALL_CORES)
    return report


def _import_export(
    settings: Settings,
    path: Path,
    only: Collection[str],
    since: datetime | None,
    address: str,
    dry_run: bool,
) -> Report:
    from slipmark.bot.backfill import proposer
    from slipmark.bot.backfill.sources import read_export, record_channels
    from slipmark.bot.client.settings import Sensitivities
    from slipmark.config.rules_file import load_sensitivity

    sensitivity = Sensitivities(*load_sensitivity(settings))
    reading = progress("Reading channels", least=10)
    with slack_export.open_export(path) as export:
        past = read_export(export, only, since, address, sensitivity, reading)
    with _existing_ledger(settings) as existing:
        report = proposer.preview(existing, past, {c.id for c in export.channels if not c.private})
    if dry_run:
        return report
    with open_ledger(settings, create=True, matching=True) as ledger:
        record_channels(ledger, export.channels, past)
        return proposer.propose(ledger, past, _operator(), progress("Proposing", least=100))


def _existing_ledger(settings: Settings) -> AbstractContextManager[Ledger | None]:
    return open_ledger(settings) if settings.has_ledger else nullcontext()


def _refuse_stray_flags(form: str) -> None:
    for name, value in click.get_current_context().params.items():
        if value and form not in _APPLIES_TO.get(name, (form,)):
            raise InputError(f"{_flag(name)} does not apply to this format ({form}); leave it out")


def _moment(since: str | None) -> datetime | None:
    if not since:
        return None
    ago = parse_span(since)
    try:
        return parse_date(since) if ago is None else datetime.now(UTC) - ago
    except (InputError, OverflowError):
        raise InputError("write --since like 2026-03-14, 90d or 8w") from None


def _address(workspace: str | None) -> str:
    if workspace is None:
        return "https://slack.com"
    host = re.fullmatch(r"(?:https://)?([a-z0-9-]+)((?:\.[a-z0-9-]+)*)/?", workspace.lower())
    if not host:
        raise InputError("write --workspace like acme, or acme.slack.com")
    return f"https://{host[1]}{host[2] or '.slack.com'}"


def _say_report(report: Report, as_json: bool) -> None:
    if as_json:
        say_json(report)
        return
    from_chat = report.format.startswith(("Slack", meetings.NAME))
    added = counted(report.added, "proposal" if from_chat else "decision")
    present = f"; {report.already_present:,} already in the ledger" * bool(report.already_present)
    if report.updated:
        present += (
            f", of which {report.updated:,} {'would change' if report.dry_run else 'changed'}"
        )
    say(f"{'Would import' if report.dry_run else 'Imported'} {added}{present}.")
    if from_chat and report.added:
        say(f"Nothing is posted: proposals wait in App Home for {WAITS_FOR.days} days.")
    for each in report.skipped:
        places = f" ({some(each.places)})" if each.places else ""
        say(f"Skipped {each.count:,}: {each.reason}{places}.")
    for note in report.notes[:_NOTES_SHOWN]:
        say(note)
    if len(report.notes) > _NOTES_SHOWN:
        say(f"--json lists {counted(len(report.notes) - _NOTES_SHOWN, 'more note')}.")
    for channel, count in report.hidden.items():
        if channel in report.unknown:
            say(f"Hidden: {counted(count, 'decision')} in {channel}, which may be private.")
        else:
            say(f"Only for its members: {counted(count, 'decision')} in the private {channel}.")


def _rerun_command(path: Path, options: dict[str, Any], public: list[str]) -> str:
    words = ["slipmark", "import", str(path)]
    for name, option_value in (options | {"public": tuple(public)}).items():
        values = option_value if isinstance(option_value, tuple) else [option_value]
        for value in filter(None, values):
            words += [_flag(name)] if value is True else [_flag(name), value]
    return shlex.join(words)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _operator() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "operator"
