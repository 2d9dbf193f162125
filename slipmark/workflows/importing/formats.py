"""Tells a source's format by its content, whatever it is called."""

from dataclasses import replace
from pathlib import Path

from slipmark.errors import InputError
from slipmark.ledger.search.index import Progress
from slipmark.workflows.importing import adr, jsonl, meetings, settled, sheet
from slipmark.workflows.importing.source import Options, Source, read_bytes

_EXAMPLE = (
    "Give a CSV file a column called Decision, or name its own with --column statement=HEADING; "
    'or write one decision to a line, like {"statement": "Use Postgres"}.'
)


def read_source(
    path: Path, options: Options | None = None, progress: Progress | None = None
) -> Source:
    """Any source of ready decisions. A Slack export contains chat instead: see `slack_export`."""
    options = options or Options()
    try:
        source = _read(path, options, progress)
        may_be_empty = source.format in (settled.NAME, meetings.NAME) and source.skipped
        if not source.rows and not may_be_empty:
            why = "; ".join(f"{len(places)} skipped: {r}" for r, places in source.skipped.items())
            hint = "Name a folder of decision records." if path.is_dir() else _EXAMPLE
            raise InputError(f"It contains no decisions{why and f' ({why})'}. {hint}")
    except OSError as error:
        where = error.filename or path
        raise InputError(f"cannot read {where} ({error.strerror}); name a file to import") from None
    except InputError as error:
        raise InputError(f"{path}: {error} Nothing was imported.") from None
    return _within(source, options.project) if options.project else source


def _read(path: Path, options: Options, progress: Progress | None) -> Source:
    if path.is_dir():
        return _read_folder(path, options, progress)
    content = read_bytes(path)
    if content.startswith(settled.MAGIC):
        return settled.read(path, options)
    is_rows = jsonl.recognises(content) or sheet.has_columns(content) or options.column
    is_prose = path.suffix.lower() in ("", *meetings.SUFFIXES) and not is_rows
    if is_prose and meetings.recognises(path.name, content):
        return meetings.read(path.parent, [(path, content)], options)
    # A record's file name is part of it, so one that stands alone must have kept it.
    if path.suffix.lower() in adr.SUFFIXES and (record := adr.read(path, options)).rows:
        return record
    if jsonl.recognises(content):
        return jsonl.read(content, options)
    if sheet.recognises(content):
        return sheet.read(content, options)
    if is_prose and path.suffix:
        # Nothing says that it is a meeting's, so it counts as notes only if it decides something.
        notes = meetings.read(path.parent, [(path, content)], options)
        if notes.rows:
            return notes
    if options.encoding or options.column:
        return sheet.read(content, options)
    if content.strip():
        raise InputError(
            "It is not in a format that can be imported (JSONL, CSV, an ADR folder, meeting notes, "
            f"WebVTT, a Slack export or Settled's database). {_EXAMPLE}"
        )
    return Source(jsonl.NAME)


def _read_folder(folder: Path, options: Options, progress: Progress | None) -> Source:
    """Read a folder's decision records or, if it has none, its meetings."""
    records = adr.read(folder, options, progress)
    if any(not _is_a_meeting(folder / row.place) for row in records.rows):
        return records
    files = adr.files_in(folder, meetings.SUFFIXES)
    is_named = meetings.recognises(folder.resolve().name, b"")
    chosen = [each for each in files if not each.is_symlink() and (is_named or _is_a_meeting(each))]
    if not chosen:
        return records
    source = meetings.read(folder, ((each, _start_of(each)) for each in chosen), options)
    for file in sorted({*files} - {*chosen}):
        source.skip(file.relative_to(folder).as_posix(), "not a meeting's; import it by name")
    return source


def _is_a_meeting(file: Path) -> bool:
    return meetings.recognises(file.name, _start_of(file))


def _start_of(file: Path) -> bytes:
    if not file.is_file():
        return b""
    with file.open("rb") as opened:
        return opened.read(meetings.FILE_BYTES + 1)


def _within(source: Source, project: str) -> Source:
    """Keeps one project's keys apart from another's."""
    source.rows = [
        replace(
            row,
            key=row.key and f"{project}/{row.key}",
            identity=row.identity and f"{project}/{row.identity}",
            replaces=[f"{project}/{key}" for key in row.replaces],
            exception_to=row.exception_to and f"{project}/{row.exception_to}",
            may_reverse=[f"{project}/{key}" for key in row.may_reverse],
            rivals=[f"{project}/{key}" for key in row.rivals],
        )
        for row in source.rows
    ]
    return source
