"""Enters a source into the ledger, and says what the operator should know of the result."""

from collections import Counter
from collections.abc import Collection
from contextlib import nullcontext
from sqlite3 import Connection

from pydantic import BaseModel, Field

from slipmark.errors import InputError
from slipmark.ledger.access import PUBLIC
from slipmark.ledger.decisions import imports
from slipmark.ledger.decisions.imports import ImportSummary
from slipmark.ledger.search.index import Progress
from slipmark.ledger.slack import channels
from slipmark.ledger.store import Ledger
from slipmark.workflows.importing.source import Source


class Skipped(BaseModel):
    reason: str
    count: int
    places: list[str] = []


class Report(ImportSummary):
    """`hidden` counts the source's rows by channel; `unknown` are those not known to be private."""

    format: str
    dry_run: bool = False
    unknown: list[str] = Field(default=[])
    skipped: list[Skipped] = Field(default=[])


def preview(
    ledger: Ledger | None, source: Source, public: Collection[str] = (), *, sync: bool = False
) -> Report:
    """What `enter` would report or raise, with nothing changed. There may be no ledger yet."""
    with ledger.reading() if ledger else nullcontext() as db:
        _check_private(db, source, public)
        report = _report(db, source, imports.preview(db, source.rows, sync), public)
    return report.model_copy(update={"dry_run": True})


def enter(
    ledger: Ledger,
    source: Source,
    operator: str,
    public: Collection[str] = (),
    progress: Progress | None = None,
    *,
    sync: bool = False,
) -> Report:
    with ledger.reading() as db:
        _check_private(db, source, public)
    named = {*public, *source.public} & {row.channel for row in source.rows if row.channel}
    summary = imports.import_decisions(
        ledger, source.rows, operator, public=sorted(named), progress=progress, sync=sync
    )
    with ledger.reading() as db:
        return _report(db, source, summary, public)


def _check_private(db: Connection | None, source: Source, public: Collection[str]) -> None:
    """Refuse a row that is marked private in a channel where everyone would see it."""
    for name, place in source.private.items():
        known = channels.find(db, name) if db else None
        is_public = PUBLIC.sees_channel(db, known) if db and known else name in source.public
        if is_public and name not in public:
            raise InputError(
                f"{place}: It is marked private, but {name} is public; give it a private channel, "
                f"or add --public {name} to let everyone read it. Nothing was imported."
            )


def _report(
    db: Connection | None, source: Source, summary: ImportSummary, public: Collection[str]
) -> Report:
    rows = Counter(row.channel for row in source.rows if row.channel)
    known = {name: channels.find(db, name) if db else None for name in rows}

    def is_public(name: str) -> bool:
        if db and known[name]:
            return PUBLIC.sees_channel(db, known[name])
        return name in public or name in source.public

    hidden = {name: count for name, count in rows.items() if not is_public(name)}
    strays = [
        f"No row is in {name}, so it was not made public." for name in public if name not in rows
    ]
    return Report(
        format=source.format,
        added=summary.added,
        already_present=summary.already_present,
        updated=summary.updated,
        hidden=hidden,
        unknown=[name for name in hidden if not known[name]],
        skipped=[
            Skipped(reason=reason, count=len(places), places=places)
            for reason, places in source.skipped.items()
        ],
        notes=source.notes + summary.notes + strays,
    )
