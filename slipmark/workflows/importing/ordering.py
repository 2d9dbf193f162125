"""Puts rows in the order that the ledger needs: each after those that it names."""

from collections.abc import Iterator
from dataclasses import replace

from slipmark.ledger.decisions.imports import ImportRow
from slipmark.workflows.importing.source import Source


def put_in_order(source: Source) -> None:
    """Rows otherwise keep their order. A circle is cut, and noted."""
    by_key = {row.key: row for row in source.rows if row.key}
    ordered: list[ImportRow] = []
    begun: set[int] = set()
    placed: set[str | None] = set()
    for first in source.rows:
        trail: list[tuple[ImportRow, Iterator[str]]] = []
        if id(first) not in begun:
            begun.add(id(first))
            trail.append((first, _named_by(first)))
        while trail:
            row, keys = trail[-1]
            earlier = next(
                (by_key[k] for k in keys if k in by_key and id(by_key[k]) not in begun), None
            )
            if earlier:
                begun.add(id(earlier))
                trail.append((earlier, _named_by(earlier)))
                continue
            trail.pop()
            circular = [key for key in row.replaces if key in by_key and key not in placed]
            for key in circular:
                source.notes.append(
                    f"{row.place} and {by_key[key].place} replace each other, directly or not; "
                    "the first link was left out. Check which one binds."
                )
            kept = [key for key in dict.fromkeys(row.replaces) if key not in circular]
            ordered.append(replace(row, replaces=kept))
            placed.add(row.key)
    source.rows = ordered


def _named_by(row: ImportRow) -> Iterator[str]:
    return filter(None, [*row.replaces, *row.may_reverse, row.exception_to])
