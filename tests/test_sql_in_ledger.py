"""Only the ledger knows its tables: every other layer calls a function of it."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# It reads another program's database.
EXEMPT = ROOT / "slipmark/workflows/importing/settled.py"

SQL = re.compile(r"\b(SELECT|INSERT INTO|DELETE FROM|WHERE|ORDER BY|PRAGMA) |\w (=|<=?|>=?) \?")
RUNS_SQL = {"execute", "executemany", "executescript"}


def lines_with_sql(source):
    return [
        node.lineno
        for node in ast.walk(ast.parse(source))
        if (isinstance(node, ast.Attribute) and node.attr in RUNS_SQL)
        or (isinstance(node, ast.Constant) and SQL.search(str(node.value)))
    ]


def test_no_layer_but_the_ledger_has_sql():
    paths = {
        path.resolve()
        for folder in ("slipmark", "bot", "mcp_server", "seed")
        for path in (ROOT / folder).rglob("*.py")
    }
    assert EXEMPT in paths
    found = [
        f"{path.relative_to(ROOT)}:{line}"
        for path in sorted(paths - {EXEMPT})
        if not path.is_relative_to(ROOT / "ledger")
        for line in lines_with_sql(path.read_text(encoding="utf-8"))
    ]
    assert not found, "move this SQL to a named function under ledger/"


@pytest.mark.parametrize(
    "source", ["db.execute(query)", 'query = f"SELECT {x} FROM runs"', 'runs(db, "id = ?", 1)']
)
def test_queries_and_conditions_are_recognised(source):
    assert lines_with_sql(source) == [1]
