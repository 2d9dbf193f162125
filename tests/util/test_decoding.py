"""Short files are the hard case for a detector, and what people import first."""

import pytest

from slipmark.errors import InputError
from slipmark.util.decoding import UNICODE, UNICODE_OR_WINDOWS, decode, encoding_of
from slipmark.workflows.importing.source import decode_document

WESTERN = [
    "Café costs €5",
    "Größe ändern;Jürgen Weiß",
    "La décision a été prise à Orléans",
    "¿Quién aprobó la facturación? Núñez",
    "Decision\nJosé",
    "Slipmark™ © 2026 – it’s “fine”",
]
OTHER = ["Use Postgres", "ID,Иван,请求 🚀", "\x1b[31mred\x1b[0m is an error", "a +AGE- ~{b~}"]


@pytest.mark.parametrize("encoding", UNICODE)
@pytest.mark.parametrize("text", WESTERN + OTHER[:2])
def test_unicode_is_read_with_or_without_a_bom(text, encoding):
    content, notes = text.encode(encoding), []
    assert decode(content) == decode_document(content, None, notes) == text
    assert not notes


@pytest.mark.parametrize("text", [*OTHER, "", '<?xml version="1.0" encoding="UTF-16"?> '])
def test_utf8_is_never_taken_for_what_it_mentions_or_resembles(text):
    assert decode(text.encode()) == decode_document(text.encode(), None, []) == text


@pytest.mark.parametrize("text", WESTERN)
def test_western_windows_text_is_read_with_a_note(text):
    notes = []
    assert decode_document(text.encode("cp1252"), None, notes) == text
    assert "Windows-1252" in notes[0]
    assert decode_document(f"{text}\r\n\x1a".encode("cp1252"), None, []) == f"{text}\n"


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_one_accent_at_the_end_of_a_long_file_counts(encoding):
    content = ("Use Postgres\n" * 100_000 + "Café\n").encode(encoding)
    assert encoding_of(content, UNICODE_OR_WINDOWS) == encoding


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("Işıl", "cp1254"), ("Иван", "cp1251"), ("Wałęsa", "cp1250"), ("請求に使う", "cp932")],
)
def test_another_code_page_is_refused_and_not_misread(text, encoding):
    with pytest.raises(InputError, match=r"line 2: .*--encoding"):
        decode_document(f"Decision\n{text}\n".encode(encoding), None, [])


def test_a_bad_byte_costs_only_itself():
    assert decode(b"# caf\xe9\nA=b\n") == "# caf\ufffd\nA=b\n"
