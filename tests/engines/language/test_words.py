import sqlite3
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slipmark.engines.language.words import terms


def search(rows, query):
    db = sqlite3.connect(":memory:")
    db.execute("CREATE VIRTUAL TABLE found USING fts5(terms, tokenize='ascii')")
    db.executemany("INSERT INTO found VALUES (?)", [(" ".join(terms(row)),) for row in rows])
    asked = " OR ".join(f'"{term}"' for term in terms(query)) or '""'
    hits = db.execute("SELECT rowid FROM found WHERE found MATCH ? ORDER BY rank", (asked,))
    found = [rows[rowid - 1] for (rowid,) in hits]
    db.close()
    return found


@pytest.mark.parametrize(
    ("statement", "query"),
    [
        ("POL-358 is closed", "pol358"),
        ("Freeze src/a.py", "src/a.py"),
        ("Drivers are written in C++", "c++"),
        ("The on-call rota", "oncall"),
        ("Deploys are frozen", "deployment"),
        ("Retention policies", "policy"),
        ("We are migrating", "migrations"),
        ("Files up to 25MB", "25 mb"),
        ("İstanbul ofisi kapanacak", "istanbul"),
        ("İstanbul ofisi kapanacak", "ofis"),
        ("Ödeme altyapısı değişecek", "ALTYAPI"),
        ("Ankara'daki depo", "ankara"),
        ("Die Straße", "STRASSE"),
        ("Facturación mensual", "facturacion"),
        ("Use ＡＷＳ", "aws"),
        ("我们决定主数据库使用PostgreSQL", "数据库 选型"),
        ("我们决定主数据库使用PostgreSQL", "postgresql"),
        ("監視ツールはDatadogにします", "ﾂｰﾙ"),
        ("데이터베이스는 Postgres", "데이터베이스"),
    ],
)
def test_a_statement_is_found_however_the_query_is_spelt(statement, query):
    assert search(["Lunch is at noon", statement], query) == [statement]


@pytest.mark.parametrize(
    ("statement", "query"),
    [
        ("Pricing is per seat", "CI"),
        ("Ödeme altyapısı için Iyzico kullanılacak", "çalışma"),
        ("Drivers are written in C#", "C++"),
        ("Ask Don, and don't guess", "don't"),
        ("我们决定周五发布", "我们决定使用什么"),
        ("Anything at all", ""),
    ],
)
def test_fragments_and_small_words_find_nothing(statement, query):
    assert search([statement], query) == []


def test_a_whole_ticket_number_outranks_its_parts():
    rows = ["POL-12 moves 358 users", "POL-358 is closed for good", "POL-359", *["Other"] * 5]
    assert search(rows, "POL-358")[0] == "POL-358 is closed for good"


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.text() | st.text("aİı'’-_./:+#1² \u0301\u3099\u200bかカ数ß"))
def test_a_term_is_one_token_to_the_index(text):
    found = terms(text)
    for term in found:
        assert term
        assert all(c in "abcdefghijklmnopqrstuvwxyz0123456789" for c in term if c.isascii())
        assert all(c.isalpha() for c in term if not c.isascii())
    assert search([text], text) == ([text] if found else [])


def test_words_and_detection_load_no_model_library():
    code = (
        "import sys, slipmark.engines.language.words, slipmark.engines.language.detection;"
        "sys.exit(bool({'numpy', 'onnxruntime', 'tokenizers'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
