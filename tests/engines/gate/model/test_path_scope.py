import pytest

from slipmark.engines.gate.model.decisions import Governing
from slipmark.engines.gate.model.path_scope import reach
from slipmark.engines.gate.model.records import Citation


@pytest.mark.parametrize(
    ("patterns", "path", "expected"),
    [
        ("db/**", "db/new.sql", "certain"),
        ("db/**", "db", "certain"),
        ("db/**", "db/old/", "certain"),
        ("db/**", "./", "certain"),
        ("db/**", "dbs/", None),
        ("src/*/models.py", "src/", "certain"),
        ("src/*/models.py", "src/a/b/", None),
        ("src/**/*.py", "src/a/b/", "certain"),
        ("*.sql", "docs/", "possible"),
        ("*.sql", "docs/a.md", None),
        ("db/** !db/seed.sql", "db/seed.sql", None),
    ],
)
def test_whether_patterns_reach_a_path(patterns, path, expected):
    found = reach([path], Governing(Citation("D-1", "0" * 64), "", tuple(patterns.split())), None)
    assert [how for how, paths in found._asdict().items() if paths] == [expected] * bool(expected)
