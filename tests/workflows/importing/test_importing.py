import json
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slipmark.errors import InputError
from slipmark.workflows.importing import jsonl, source
from slipmark.workflows.importing.formats import read_source
from slipmark.workflows.importing.records import KEYS

RECORDS = [
    {"key": "1", "statement": "Ödeme için Iyzico", "status": "settled", "paths": ["a/**", "b"]},
    {"statement": "Use Stripe", "replaces": "1", "at": "2026-03-14"},
]
CLEAN = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)

SAVED = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-be"),
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "CR": CLEAN.replace("\n", "\r").encode(),
    "empty rows": ("\n" + CLEAN.replace("\n", '\n \n{}\n{"statement": ""}\n')).encode(),
    "title and comment": f"Our decisions\n\n# exported\n{CLEAN}".encode(),
    "fenced": f"```jsonl\n{CLEAN}```\n".encode(),
    "array": json.dumps(RECORDS, indent=2).encode(),
    "usual names": CLEAN.replace('"statement"', '"decision"')
    .replace('"replaces"', '"supersedes"')
    .replace('"settled"', '"accepted"')
    .encode(),
    "letter case": CLEAN.replace('"status": "settled"', '" Status": "SETTLED "').encode(),
    "numbers as keys": CLEAN.replace('"1"', "1").encode(),
    "paths as text": CLEAN.replace('["a/**", "b"]', '"a/**, b"').encode(),
    "nulls": CLEAN.replace("}", ', "by": null, "quote": "", "channel": NaN}').encode(),
    "date in words": CLEAN.replace("2026-03-14", "14 March 2026").encode(),
}


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "decisions.txt"
        path.write_bytes(content)
        return read_source(path)

    return read


@pytest.mark.parametrize("how", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(read, how):
    clean, saved = (
        [replace(row, place="") for row in read(content).rows]
        for content in (CLEAN.encode(), SAVED[how])
    )
    assert saved == clean
    assert [row.statement for row in saved] == ["Ödeme için Iyzico", "Use Stripe"]


@pytest.mark.parametrize(
    ("line", "told"),
    [
        (b'{"statement": "cut', "line 3: It is not valid JSON"),
        (b"Use Redis", "line 3: It is not valid JSON"),
        (b'"Use Redis"', "line 3: It must be an object"),
        (b'{"a":' * 5000, "line 3: It is not valid JSON"),
        (b'{"status": "settled"}', "line 3: It has no statement"),
        (b'{"statement": ["x"]}', "must be text"),
        (b'{"statement": "x", "status": "maybe"}', "use one of proposed"),
        (b'{"statement": "x", "superseded_by": "2"}', 'newer row "replaces"'),
        (b'{"statement": "x", "status": "settled", "status": "rejected"}', "two values"),
        (b'{"statement": "x", "chanel": "G1"}', 'rename it to "channel"'),
        (b'{"statement": "x", "channel_id": "G1"}', 'rename it to "channel"'),
        (b'{"statement": "x", "at": "01/02/2026"}', "day or the month"),
        (b'{"statement": "caf\xe9"}', "line 3: The text is not UTF-8"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_row_is_named(read, line, told):
    with pytest.raises(InputError, match=told):
        read(CLEAN.encode() + line)


def test_other_files_are_refused(read):
    with pytest.raises(InputError, match="no decisions"):
        read(b"\n")
    for content in (b"price,weight\n3,4\n", b"\x89PNG\r\n\x1a\n\0\0"):
        with pytest.raises(InputError, match="not in a format"):
            read(content)


def test_unknown_keys_are_reported(read):
    assert read(b'{"statement": "x", "team": "core"}').notes == ["Unknown keys were ignored: team."]


@pytest.mark.parametrize("limit", ["ROWS", "FILE_BYTES"])
def test_a_file_past_a_limit_is_refused(read, monkeypatch, limit):
    monkeypatch.setattr(source, limit, 1)
    with pytest.raises(InputError, match="several files"):
        read(CLEAN.encode())


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.dictionaries(
        st.sampled_from(KEYS),
        st.recursive(st.none() | st.booleans() | st.floats() | st.integers() | st.text(), st.lists),
    )
)
def test_any_values_give_a_row_or_a_message(record):
    with suppress(InputError):
        rows = jsonl.read(json.dumps({"statement": "x"} | record).encode(), source.Options()).rows
        assert all(row.statement for row in rows)
