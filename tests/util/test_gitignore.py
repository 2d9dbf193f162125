"""Gitignore-style patterns mean what they do to the pathspec library, without its backtracking."""

import random
import re

import pytest
from pathspec import GitIgnoreSpec

from slipmark.engines.gate.repo.globs import matches
from slipmark.util.gitignore import matches_gitignore

NAMES = ["a", "b", "ab", "a.b", "a b", "é", "*", "#a"]
PIECES = [*NAMES, *NAMES[:2] * 3, "*", "**", "**", "a*", "*b", "?", "a**b", "[ab]", "[a-b]*", r"\*"]


def line(dice):
    body = "/".join(dice.choices(PIECES, k=dice.choice([1, 1, 2, 2, 3, 4])))
    return dice.choice(["", "", "", "/", "!", "!/"]) + body + dice.choice(["", "", "", "/", " "])


def path(dice):
    return "/".join(dice.choices([*NAMES, *NAMES[:2] * 3], k=dice.randint(1, 5)))


def test_the_results_are_those_of_pathspec():
    dice, selected = random.Random(1), 0
    for _ in range(2_000):
        lines = [line(dice) for _ in range(dice.randint(1, 3))]
        reference = GitIgnoreSpec.from_lines(lines, backend="simple")
        for each in (path(dice) for _ in range(10)):
            assert matches_gitignore(each, lines) == reference.match_file(each), (each, lines)
            selected += reference.match_file(each)
    assert 2_000 < selected < 18_000


def test_the_policys_globs_give_the_results_of_a_regular_expression():
    dice, wild = random.Random(2), {"**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    for _ in range(2_000):
        glob = "".join(dice.choices(["a", "b", "/", "*", "**", "**/", "?"], k=dice.randint(0, 6)))
        reference = re.compile(re.sub(r"\*\*/|\*\*|\*|\?", lambda found: wild[found[0]], glob))
        for each in ("".join(dice.choices("ab/", k=dice.randint(0, 7))) for _ in range(10)):
            assert matches(each, [glob]) == bool(reference.fullmatch(each)), (each, glob)


@pytest.mark.parametrize(
    ("pattern", "name", "expected"),
    [
        ("a[!b]c", "axc", True),
        ("a[^b]c", "abc", False),
        ("a[!b]c", "a/c", False),
        ("[]]", "]", True),
        ("*.sql", "a\nb/c.sql", True),
        ("a\\ ", "a ", True),
        ("\\!a", "!a", True),
    ],
)
def test_classes_and_escapes_are_as_in_git(pattern, name, expected):
    assert matches_gitignore(name, [pattern]) is expected


@pytest.mark.parametrize("broken", ["", "/", "!", "# a", "a\\", "[a", "[z-a]"])
def test_a_broken_line_is_passed_over(broken):
    assert not any(matches_gitignore(name, [broken]) for name in ("a", "z", broken or "b"))
    assert matches_gitignore("a", ["a", broken])


@pytest.mark.parametrize(
    ("glob", "name"),
    [
        ("**/src/**/test/**/fixtures/**/*.json", "src/test/fixtures/" * 2_000 + "a.json.x"),
        ("*a" * 40 + "*b", "b" + "a" * 40_000),
    ],
    ids=["folders", "stars"],
)
def test_a_path_that_would_backtrack_for_years_is_answered(glob, name):
    assert not matches(name, [glob])
    assert not matches_gitignore(name, [glob])
