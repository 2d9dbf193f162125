"""Enters a source into the ledger, and says what the operator should know of the result."""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from ledger import channels
from ledger.access import PUBLIC
from ledger.imports import ImportSummary, import_decisions
from ledger.search import Progress
from ledger.store import Ledger
from workflows.importing.source import Source


class Report(ImportSummary):
    """`hidden` counts the source's rows by channel; `unknown` are those not known to be private."""

    unknown: list[str]


class _RehearsedError(Exception):
    pass


def rehearse(source: Source) -> None:
    """Raise what an import into an empty ledger would, so that a bad file creates none."""

    def stop(done: int, total: int) -> None:
        # Every row has been checked before the first batch is reported.
        raise _RehearsedError

    with (
        TemporaryDirectory() as folder,
        Ledger(Path(folder), create=True) as scratch,
        suppress(_RehearsedError),
    ):
        import_decisions(scratch, source.rows, "rehearsal", progress=stop)


def enter(
    ledger: Ledger,
    source: Source,
    operator: str,
    public: Collection[str] = (),
    progress: Progress | None = None,
) -> Report:
    rows = Counter(row.channel for row in source.rows if row.channel)
    named = [channel for channel in public if channel in rows]
    summary = import_decisions(ledger, source.rows, operator, public=named, progress=progress)
    with ledger.reading() as db:
        known = {name: channels.find(db, name) for name in rows}
        hidden = {
            name: count
            for name, count in rows.items()
            if not PUBLIC.sees_channel(db, known[name] or name)
        }
    strays = [
        f"No row is in {name}, so it was not made public." for name in public if name not in rows
    ]
    return Report(
        added=summary.added,
        already_present=summary.already_present,
        hidden=hidden,
        unknown=[name for name in hidden if not known[name]],
        notes=source.notes + summary.notes + strays,
    )
