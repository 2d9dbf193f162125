"""Tells a source's format by its content, whatever it is called."""

from dataclasses import replace
from pathlib import Path

from slipmark.errors import InputError
from slipmark.ledger.search.index import Progress
from slipmark.workflows.importing import adr, jsonl, settled, sheet
from slipmark.workflows.importing.source import Options, Source, read_bytes

_EXAMPLE = (
    "Give a CSV file a column called Decision, or name its own with --column statement=HEADING; "
    'or write one decision to a line, like {"statement": "Use Postgres"}.'
)


def read_source(
    path: Path, options: Options | None = None, progress: Progress | None = None
) -> Source:
    """Any source of ready decisions. A Slack export holds chat instead: see `slack_export`."""
    options = options or Options()
    try:
        source = _read(path, options, progress)
        if not source.rows and not (source.format == settled.NAME and source.skipped):
            why = "; ".join(f"{len(places)} skipped: {r}" for r, places in source.skipped.items())
            hint = "Name a folder of decision records." if path.is_dir() else _EXAMPLE
            raise InputError(f"It holds no decisions{why and f' ({why})'}. {hint}")
    except OSError as error:
        where = error.filename or path
        raise InputError(f"cannot read {where} ({error.strerror}); name a file to import") from None
    except InputError as error:
        raise InputError(f"{path}: {error} Nothing was imported.") from None
    return _within(source, options.project) if options.project else source


def _read(path: Path, options: Options, progress: Progress | None) -> Source:
    if path.is_dir():
        return adr.read(path, options, progress)
    content = read_bytes(path)
    if content.startswith(settled.MAGIC):
        return settled.read(path, options)
    # A record's file name is part of it, so one that stands alone must have kept it.
    if path.suffix.lower() in adr.SUFFIXES and (record := adr.read(path, options)).rows:
        return record
    if jsonl.recognises(content):
        return jsonl.read(content, options)
    if sheet.recognises(content) or options.encoding or options.column:
        return sheet.read(content, options)
    if content.strip():
        raise InputError(
            "It is not in a format that can be imported (JSONL, CSV, an ADR folder, a Slack "
            f"export or Settled's database). {_EXAMPLE}"
        )
    return Source(jsonl.NAME)


def _within(source: Source, project: str) -> Source:
    """Keeps one project's keys apart from another's."""
    source.rows = [
        replace(
            row,
            key=row.key and f"{project}/{row.key}",
            identity=row.identity and f"{project}/{row.identity}",
            replaces=[f"{project}/{key}" for key in row.replaces],
            rivals=[f"{project}/{key}" for key in row.rivals],
        )
        for row in source.rows
    ]
    return source
