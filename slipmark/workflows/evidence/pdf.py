"""The pack as a PDF with its JSON attached. Typst gets users' text as data, never as markup."""

import json
import logging
import zlib
from collections.abc import Callable, Iterator, Mapping
from importlib.resources import files
from io import BytesIO
from itertools import groupby
from typing import Any, BinaryIO

import typst
from pypdf import PdfReader, PdfWriter, apply_configuration
from pypdf.errors import PyPdfError
from pypdf.generic import NameObject

from slipmark.errors import InputError
from slipmark.workflows.evidence import fonts, pages
from slipmark.workflows.evidence.fonts import Fonts
from slipmark.workflows.evidence.model import Pack
from slipmark.workflows.evidence.pages import Row

ATTACHMENT = "evidence.json"
ROWS_AT_ONCE = 1_000  # Typst's memory grows with the document, so a long one is set in parts.

_TEMPLATE = files(__package__).joinpath("pack.typ").read_bytes()

# It would print its own remarks on a damaged file above our refusal.
logging.getLogger("pypdf").setLevel(logging.CRITICAL)


def write(pack: Pack, file: BinaryIO, progress: Callable[[int, int], None]) -> list[str]:
    """Write the pack, and return notes for whoever asked for it."""
    front, sections = pages.front(pack), pages.sections(pack)
    cells = [cell for rows in sections.values() for row in rows for cell in row]
    chosen = Fonts(text for cell in cells for _, text in cell)
    for cell in cells:
        cell[:] = [(style, chosen.printable(text)) for style, text in cell]
    notes = [fonts.advice(chosen.lacking)] if chosen.lacking else []
    front["cautions"] = [*front["cautions"], *notes]
    writer, parts = PdfWriter(), list(_parts(sections))
    for number, part in enumerate(parts):
        data = {
            "front": front,
            "fonts": chosen.families,
            "sections": part,
            "page": len(writer.pages) + 1,
            "last": part is parts[-1],
        }
        # PDF/A makes Typst refuse a glyph that it lacks, where it would otherwise draw a box.
        compiler = typst.Compiler(
            _TEMPLATE, font_paths=chosen.installed, sys_inputs={"data": json.dumps(data)}
        )
        made = compiler.compile(format="pdf", pdf_standards=["a-3b"], pdf_tags=False)
        assert isinstance(made, bytes)
        writer.append(BytesIO(made))
        _forget_layouts()
        progress(number + 1, len(parts))
    _attach(writer, pack.model_dump_json().encode())
    writer.add_metadata({"/Title": f"Change evidence, {front['period']}", "/Producer": "Slipmark"})
    writer.write(file)
    return notes


def attached(file: BinaryIO, name: str, most_bytes: int) -> bytes:
    try:
        with apply_configuration(zlib_maximum_output_length=most_bytes):
            return PdfReader(file).attachments[ATTACHMENT][0]
    except (PyPdfError, LookupError, ValueError, TypeError, AttributeError, RecursionError):
        raise InputError(
            f"{name} has no readable {ATTACHMENT} inside. Printing or converting a PDF drops "
            "attachments; ask for the file that `slipmark evidence` wrote."
        ) from None


def _forget_layouts() -> None:
    """Typst keeps all that it laid out for ten more compilations, and has no call to drop it."""
    for _ in range(11):
        typst.Compiler(b" ", font_paths=typst.Fonts(False, False)).compile(format="pdf")


def _attach(writer: PdfWriter, content: bytes) -> None:
    attachment = writer.add_attachment(ATTACHMENT, zlib.compress(content))
    attachment.subtype = NameObject("/application/json")
    stream = attachment.pdf_object["/EF"]["/F"]  # type: ignore[index]
    stream[NameObject("/Filter")] = NameObject("/FlateDecode")


def _parts(sections: Mapping[str, list[Row]]) -> Iterator[list[dict[str, Any]]]:
    """An empty table takes one place, so that it is printed too."""
    places = [(name, n) for name, rows in sections.items() for n in range(len(rows) or 1)]
    for start in range(0, len(places), ROWS_AT_ONCE):
        part = []
        for name, group in groupby(places[start : start + ROWS_AT_ONCE], key=lambda each: each[0]):
            held = [n for _, n in group]
            rows = sections[name][held[0] : held[-1] + 1]
            part.append(
                {"name": name, "rows": rows, "begins": not held[0], "total": len(sections[name])}
            )
        yield part
