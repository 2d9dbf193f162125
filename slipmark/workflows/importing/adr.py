"""A folder of decision records: which files are records, and which replaces which."""

import os
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from slipmark.errors import InputError
from slipmark.ledger import limits
from slipmark.ledger.decisions.imports import ImportRow, StatusFrom
from slipmark.ledger.decisions.status import Status
from slipmark.ledger.search.index import Progress
from slipmark.util.text import some
from slipmark.workflows.importing import adr_sections, adr_wording, statuses, web_links
from slipmark.workflows.importing.adr_record import (
    DATE,
    PEOPLE,
    STATUS,
    Claim,
    Record,
    number_in,
    series_in,
)
from slipmark.workflows.importing.dates import DateOrder, order_of, parse_date
from slipmark.workflows.importing.markup import AS_MARKDOWN
from slipmark.workflows.importing.ordering import put_in_order
from slipmark.workflows.importing.outline import outline
from slipmark.workflows.importing.records import restriction, to_row
from slipmark.workflows.importing.source import Options, Source, at_place, clip, decode_document

NAME = "ADR folder"
SUFFIXES = (".md", ".markdown", ".mdx", *AS_MARKDOWN)
FILES = 100_000
RECORD_BYTES = 1024 * 1024

_NOT_A_RECORD = re.compile(
    r"|readme|index|toc|changelog|contributing|(?:[\dxn]+[-_])?(?:\w*adr[-_]|decision[-_])?"
    r"_?template(?:[-_](?:bare|minimal|short|long|full))*",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(r"[\[{<].*[\]}>]|(?:number\W+)?title|short title.*", re.IGNORECASE)
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def read(path: Path, options: Options, progress: Progress | None = None) -> Source:
    """`path` is a folder, or one record."""
    source = Source(NAME)
    records = list(_records(source, path, options, progress))
    order = options.dates
    with suppress(InputError):
        order = order or order_of(line for each in records for line in each.field(DATE)[:1])
    rows = {}
    root = path if path.is_dir() else path.parent
    link_to = web_links.linker(root)
    uses = Counter(word for each in records for word in set(re.findall(r"\w+", each.text.lower())))
    familiar = {word for word, count in uses.items() if count > max(3, len(records) / 10)}
    for record in records:
        with at_place(str(record.path)):
            link = link_to(root / record.path)
            rows[record.path] = _row(source, record, replace(options, dates=order), link, familiar)
    _link(source, records, rows)
    source.rows = list(rows.values())
    put_in_order(source)
    return source


def _records(
    source: Source, path: Path, options: Options, progress: Progress | None
) -> Iterator[Record]:
    root, files = (path, files_in(path, SUFFIXES)) if path.is_dir() else (path.parent, [path])
    for done, file in enumerate(files, start=1):
        name = file.relative_to(root).as_posix()
        if not file.is_file() or (file != path and file.is_symlink()):
            source.skip(name, "a link, not a file")
        elif file.stat().st_size > RECORD_BYTES:
            source.skip(name, f"over {RECORD_BYTES // 2**20} MB")
        else:
            with at_place(name):
                text = decode_document(file.read_bytes(), options.encoding, source.notes)
            as_markdown = AS_MARKDOWN.get(file.suffix.lower(), str)
            record = Record(PurePosixPath(name), outline(as_markdown(text)), text)
            if fault := _why_not_a_record(record):
                source.skip(name, fault)
            else:
                yield record
        if progress:
            progress(done, len(files))


def files_in(root: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """Return the documents beneath a folder, in the order of their numbers."""

    def refuse(error: OSError) -> None:
        raise error

    found = []
    for folder, folders, names in os.walk(root, onerror=refuse):
        folders[:] = [n for n in folders if n[0] != "." and n not in ("node_modules", "__MACOSX")]
        wanted = (n for n in names if n[0] != "." and n.lower().endswith(suffixes))
        found += [Path(folder, name) for name in wanted]
        if len(found) > FILES:
            raise InputError(
                f"It contains over {FILES:,} documents; name the folder of the records."
            )
    return sorted(found, key=lambda file: re.sub(r"[0-9]+", lambda n: n[0].zfill(12), str(file)))


def _why_not_a_record(record: Record) -> str | None:
    if "slipmark" in record.outline.front:
        return None
    if restriction(
        {name: next(iter(record.field(name)), None) for name in ("visibility", "private")}
    ):
        return "marked private, and an imported record is for everyone"
    numbered = record.number or record.date_in_name
    is_index = record.name != record.path.stem and not numbered
    in_templates = any(part.lower() == "templates" for part in record.path.parts)
    unfilled = _PLACEHOLDER.fullmatch(record.title)
    if is_index or in_templates or unfilled or _NOT_A_RECORD.fullmatch(record.name):
        return "an index or a template"
    signs = [numbered, record.field(STATUS), adr_sections.decision_blocks(record.outline)]
    is_madr = any(record.outline.named("decision outcome|consequences"))
    return None if sum(map(bool, [*signs, is_madr])) >= 2 else "not a decision record"


def _row(
    source: Source, record: Record, options: Options, link: str, familiar: set[str]
) -> ImportRow:
    name, (status, status_from) = str(record.path), _status(source, record, options)
    decided = adr_sections.decision_blocks(record.outline)
    if isinstance(exported := record.outline.front.get("slipmark"), dict) and decided:
        values = exported | {"statement": decided[0].text, "status": status}
        return to_row(source, name, values, options)
    wording = adr_wording.wording(record.outline, record.subject, familiar)
    if not wording.found:
        source.notes.append(
            f"{name}: no decision was found in its text, so its title is the statement. State the "
            'choice under a heading "Decision", and import again with --sync.'
        )
    if len(record.text) > limits.DETAILS:
        source.notes.append(f"{name}: only its first {limits.DETAILS:,} characters are kept.")
    people = re.sub(r"\]\([^)]*\)|\[", "", ", ".join(record.field(PEOPLE)))
    return ImportRow(
        place=name,
        statement=wording.statement,
        key=name,
        # A record is still the same one after its text is corrected or its folder moved.
        identity=f"adr {record.name} {record.title.casefold()}",
        status=status,
        status_from=status_from,
        at=_date(source, record, options.dates),
        by=clip(people, limits.NAME).strip() or None,
        permalink=link,
        reason=wording.reason,
        ruled_out=wording.ruled_out,
        details=record.text[: limits.DETAILS],
    )


def _status(source: Source, record: Record, options: Options) -> tuple[Status, StatusFrom]:
    lines = record.field(STATUS)
    steps = lines[:1] + [line for line in lines[1:] if statuses.is_step(line)]
    said = [each for each in map(statuses.read_status, steps) if each]
    is_menu = {"proposed", "settled", "rejected"} <= set(said)  # the template's, left as it was
    status = None if is_menu else statuses.latest(said)
    if status is None and not (options.status and not lines):
        fault = f'has the unknown status "{lines[0][:40]}"' if lines else "has no status"
        hint = "" if lines else " --status settled makes such records binding."
        source.notes.append(f"{record.path} {fault}, so it is only proposed.{hint}")
    if status:
        return status, "source"
    return (options.status, "option") if options.status and not lines else ("proposed", "default")


def _date(source: Source, record: Record, order: DateOrder | None) -> datetime | None:
    written = record.field(DATE)[:1]
    days = [day for line in written + record.field(STATUS) for day in _DAY.findall(line)]
    for spelling in filter(None, [*written, *days, record.date_in_name]):
        with suppress(InputError):
            return parse_date(spelling, order)
    if written:
        source.notes.append(
            f'{record.path}: "{written[0][:40]}" is not clearly one day, so the record is dated '
            "by its import. --dates says whether the day or the month comes first."
        )
    return None


class _Catalogue:
    """Finds the records that a reference may mean."""

    def __init__(self, records: list[Record]) -> None:
        self._known: dict[tuple[str, str | None], list[Record]] = defaultdict(list)
        for each in records:
            names = {"path": str(each.path), "name": each.name, "title": each.title}
            if each.number:
                names |= {"number": each.number, "id": each.series + each.number}
            for kind, name in names.items():
                if name:
                    self._known[kind, name.casefold()].append(each)

    def clashes(self) -> Iterator[list[Record]]:
        for (kind, _), records in self._known.items():
            if kind == "id" and len({each.path.parent for each in records}) < len(records):
                yield records

    def find(self, reference: str, citing: Record) -> list[Record]:
        link = re.fullmatch(r"\[(.*)\]\(([^#?]*).*\)", reference.casefold())
        words, target = (link[1], unquote(link[2])) if link else (reference.casefold(),) * 2
        stem = re.sub(r"\.(?:md|html|adoc|rst)$", "", posixpath.basename(target.rstrip("/")))
        path = posixpath.normpath(posixpath.join(str(citing.path.parent).casefold(), target))
        guesses: list[tuple[str, str | None]] = [("path", path), ("name", stem)]
        # Another site's numbers are not this folder's.
        if "://" not in target:
            prefixed = [each for each in (stem, words) if series_in(each)]
            guesses += [("id", f"{series_in(each)}{number_in(each)}") for each in prefixed]
            guesses += [("number", number_in(stem)), ("number", number_in(words)), ("title", words)]
        for guess in guesses:
            if found := [each for each in self._known.get(guess, ()) if each is not citing]:
                return [each for each in found if each.path.parent == citing.path.parent] or found
        return []


def _link(source: Source, records: list[Record], rows: dict[PurePosixPath, ImportRow]) -> None:
    catalogue = _Catalogue(records)
    for clash in catalogue.clashes():
        names = some([str(each.path) for each in clash])
        source.notes.append(f"These share the number {clash[0].number}, and all are kept: {names}.")
    for record in records:
        exported = "slipmark" in record.outline.front
        claims = record.stated_claims() if exported else record.claims()
        for claim in dict.fromkeys(claims):
            found = catalogue.find(claim.reference, record)
            if len(found) == 1:
                new, old = (record, found[0]) if claim.forward else (found[0], record)
                _replace(source, rows, new.path, old.path, claim)
            else:
                names = some([str(each.path) for each in found])
                fault = f"is ambiguous ({names})" if found else "is not in this folder"
                source.notes.append(
                    f"{record.path} refers to {claim.reference[:80]}, which {fault}, so the two "
                    "were not linked."
                )
                if not (claim.forward or claim.partly) and rows[record.path].status == "settled":
                    rows[record.path] = replace(
                        rows[record.path], status="superseded", status_from="source"
                    )
        for line, reference in record.unexplained_references():
            if found := catalogue.find(reference, record):
                source.notes.append(
                    f'{record.path} says "{clip(line, 60)}" of {found[0].path}, and the two were '
                    'not linked. If one ends the other, write "Supersedes" or "Superseded by".'
                )
    source.notes = list(dict.fromkeys(source.notes))


def _replace(
    source: Source,
    rows: dict[PurePosixPath, ImportRow],
    new: PurePosixPath,
    old: PurePosixPath,
    claim: Claim,
) -> None:
    successor, original = rows[new], rows[old]
    if not claim.partly:
        rows[new] = replace(successor, replaces=[*successor.replaces, original.key or ""])
        if original.status == "retired" and not claim.forward:  # "Deprecated, replaced by …"
            rows[old] = replace(original, status="superseded")
    elif original.status == "settled":
        source.notes.append(f"{old} is only partly superseded, by {new}, so it still binds.")
        warning = f" (partly superseded by {new.name})"
        if warning not in original.statement:
            rows[old] = replace(
                original, statement=clip(original.statement + warning, limits.STATEMENT)
            )
