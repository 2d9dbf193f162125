import json
import sqlite3
import struct
from datetime import datetime
from hashlib import sha256

import pytest
import rfc8785
from hypothesis import given, settings
from hypothesis import strategies as st

from slipmark.ledger.log import entries
from slipmark.ledger.log.scan import checked_entries
from tests.needs import shared

AT = "2026-03-02T09:00:00.000Z"


def stored(db, facts, fields=None):
    seq = entries.append(db, AT, "test", facts, fields or {}).seq
    return db.execute("SELECT body FROM entries WHERE seq = ?", (seq,)).fetchone()[0]


def test_entries_follow_the_rfc_8785_vectors(db):
    vectors = json.loads(shared("data/vectors/jcs.json").read_text(encoding="utf-8"))
    cases = [(json.loads(each["input"]), each["output"]) for each in vectors["documents"]]
    for each in vectors["numbers"]:
        (number,) = struct.unpack(">d", bytes.fromhex(each["ieee754_hex"]))
        if each.get("output") is None:
            with pytest.raises(ValueError, match="not representable"):
                stored(db, {"v": number})
        else:
            cases.append((number, each["output"]))
    assert len(cases) > 20
    for value, canonical in cases:
        assert f'"facts":{{"v":{canonical}}},"fields"' in stored(db, {"v": value})


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.recursive(
        st.text() | st.booleans() | st.integers(1 - 2**53, 2**53 - 1) | st.floats(-1e30, 1e30),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=2), inner),
        max_leaves=8,
    )
)
def test_the_quick_encoder_agrees_with_the_library(value):
    assert entries.canonical(value) == rfc8785.dumps(value)


def test_the_stored_form_can_be_checked_with_sha256_alone(db):
    body = stored(db, {"n": 1}, {"statement": "Ödeme"})
    (salt,) = db.execute("SELECT salt FROM fields").fetchone()
    commitment = sha256(salt + "Ödeme".encode()).hexdigest()
    assert body == (
        f'{{"at":"{AT}","facts":{{"n":1}},"fields":{{"statement":"{commitment}"}},'
        f'"kind":"test","prev":"{"0" * 64}","seq":1}}'
    )
    second = json.loads(stored(db, {}, {"statement": "Ödeme"}))
    assert second["prev"] == sha256(b"\x00" + body.encode()).hexdigest()
    assert second["fields"]["statement"] != commitment
    assert [each.fields for each in checked_entries(db)] == [{"statement": "Ödeme"}] * 2


@pytest.mark.parametrize(
    "sql",
    [
        "UPDATE entries SET body = ''",
        "DELETE FROM entries",
        "INSERT OR REPLACE INTO entries VALUES (1, '', x'00', x'')",
    ],
)
def test_the_log_is_append_only(db, sql):
    stored(db, {})
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        db.execute(sql)


def test_a_timestamp_is_utc_at_a_fixed_width():
    assert entries.timestamp(datetime.fromisoformat("2026-03-02T12:00+03:00")) == AT
