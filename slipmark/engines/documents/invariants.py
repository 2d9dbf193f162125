"""What must stay true of a document. A fault's text has no line number, so that the same
fault can be recognised before and after a change.
"""

import re
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from urllib.parse import unquote

from slipmark.engines.documents.paths import Place, folded, locate, read_file
from slipmark.engines.documents.rules import Rules, Total
from slipmark.engines.documents.structure import Structure, Table, loosely, shown
from slipmark.engines.documents.text import Text, quoted
from slipmark.errors import SlipmarkError

_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_EXTERNAL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*:|//")
_AMOUNT = re.compile(r"([^\d.,]*)(\d[\d.,' ]*\d|\d)([^\d]*)")
_MAGNITUDES = {"k": 10**3, "K": 10**3, "M": 10**6, "bn": 10**9}
_NOTHING = {"", "-", "–", "—", "n/a"}


def faults(structure: Structure, rules: Rules, place: Place) -> Iterator[str]:
    for heading in rules.required_headings:
        if not structure.called(heading):
            yield f"the required heading {quoted(heading)} is missing"
    if rules.required_text:
        yield from _missing_text(structure.text.plain, rules.required_text)
    if rules.table_shape:
        yield from _misshapen_rows(structure)
    for total in rules.totals:
        yield from _wrong_totals(structure, total)
    if rules.internal_links:
        yield from _broken_links(structure, place)


def new_faults(before: Structure, after: Structure, rules: Rules, place: Place) -> list[str]:
    """A fault that was already there stops no patch, or nothing could ever fix it."""
    now = Counter(faults(after, rules, place))
    found = list(now - Counter(faults(before, rules, place))) if now else []
    if rules.table_shape:
        old, new = (Counter(" | ".join(t.header) for t in s.tables) for s in (before, after))
        found += [
            f"the table {quoted(header)} is gone or has other columns" for header in old - new
        ]
    return found


def _missing_text(plain: str, passages: list[str]) -> Iterator[str]:
    whole, visible = " ".join(plain.split()), " ".join(_COMMENT.sub("", plain).split())
    for passage in passages:
        words = " ".join(passage.split())
        if words not in whole:
            yield f"the required text {quoted(passage)} is missing"
        elif words not in visible and "<!--" not in words:
            yield f"the required text {quoted(passage)} is inside a comment"


def _misshapen_rows(structure: Structure) -> Iterator[str]:
    for table in structure.tables:
        for row in table.rows:
            if len(row) != len(table.header):
                yield (
                    f"the table row {quoted(' | '.join(row))} has {len(row)} cells "
                    f"where its header has {len(table.header)}"
                )
    for stray in structure.stray_rows():
        yield f"the row {quoted(stray)} is outside any table"


def _wrong_totals(structure: Structure, total: Total) -> Iterator[str]:
    within = structure.called(total.section) if total.section else None
    checked = 0
    for table in structure.tables:
        header = [loosely(cell) for cell in table.header]
        if loosely(total.column) not in header:
            continue
        if within is None or any(s.line <= table.line <= s.end_line for s in within):
            checked += 1
            yield from _wrong_total(table, header.index(loosely(total.column)), total)
    if not checked:
        yield f"no table has the column {quoted(total.column)}, which must add up"


def _wrong_total(table: Table, column: int, total: Total) -> Iterator[str]:
    added, stated, name = Decimal(0), [], quoted(total.column)
    for row in table.rows:
        labels = [loosely(cell).rstrip(":") for at, cell in enumerate(row) if at != column]
        label = next(filter(None, labels), "")
        cell = shown(row[column]) if column < len(row) else ""
        amount = _amount(cell, total.decimal)
        if label == loosely(total.row):
            stated.append((cell, amount))
        elif amount is None:
            yield (
                f"{quoted(cell)} in the column {name} is not a number "
                f'with "{total.decimal}" as its decimal mark'
            )
        elif label not in ("subtotal", "sub-total"):
            added += amount
    if not stated:
        yield f"the table with the column {name} has no {quoted(total.row)} row"
    for cell, amount in stated:
        if amount != added:
            yield f"the column {name} adds up to {added:,f}, but its total says {quoted(cell)}"


def _amount(cell: str, decimal: str) -> Decimal | None:
    """Reads 1,200.50, $1 200, 12k, -3 and (3), with any currency or unit."""
    cell = " ".join(cell.split())
    if cell.lower() in _NOTHING:
        return Decimal(0)
    found = _AMOUNT.fullmatch(cell)
    if not found:
        return None
    prefix, digits, suffix = found.groups()
    whole, mark, fraction = digits.partition(decimal)
    grouped = re.fullmatch(r"\d{1,18}|\d{1,3}(?:\D\d{2,3}){0,4}\D\d{3}", whole)
    if not grouped or (mark and not fraction.isdecimal()):
        return None
    amount = Decimal(re.sub(r"\D", "", whole) + (f".{fraction}" if mark else ""))
    negative = re.search("[-−–(]", prefix)
    return amount * _MAGNITUDES.get(suffix.strip(") "), 1) * (-1 if negative else 1)


def _broken_links(structure: Structure, place: Place) -> Iterator[str]:
    others: dict[str, Structure | None] = {"": structure}
    for link in dict.fromkeys(structure.links()):
        if not _EXTERNAL.match(link) and not _resolves(link, place, others):
            yield f"the link to {quoted(unquote(link))} leads nowhere"
    for reference in structure.undefined_references():
        yield f"the link {quoted(reference)} has no definition"


def _resolves(link: str, place: Place, others: dict[str, Structure | None]) -> bool:
    address, _, fragment = link.partition("#")
    path = unquote(address.partition("?")[0])
    if path not in others:
        start = place.root if path.startswith("/") else place.real.parent
        try:
            target = locate(place.root, str(start / path.lstrip("/")))
            if not target.real.exists():
                return False
            if not fragment or target.real.suffix.lower() not in (".md", ".markdown"):
                return True
            text = Text.decode(read_file(target.real) or b"", target.name)
            others[path] = others[""] if target.real == place.real else Structure(text)
        except SlipmarkError:
            others[path] = None  # beyond the tools' reach, so it is not judged
    linked = others[path]
    return linked is None or folded(unquote(fragment)) in linked.fragments
