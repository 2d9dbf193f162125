from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from slipmark.engines.documents import structure
from slipmark.engines.documents.structure import Structure
from slipmark.engines.documents.text import Text

LINES = ["", "", "# A", "## B", "  # C", "text [a](b)", "===", "---", "```", "- item", "    code"]
LINES += ["> # Q", "<!--", "-->", "| [x](y) | b |", "|---|---|", "1. one", "<div>"]


def reading(source):
    parsed = Structure(Text(source))
    return parsed.sections, parsed.tables, list(parsed.links()), list(parsed.stray_rows())


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(LINES), min_size=8, max_size=40).map("\n".join), st.integers(1, 6))
def test_parsing_in_windows_reads_the_same_as_parsing_whole(source, window):
    whole = reading(source)
    with patch.object(structure, "_WINDOW", window):
        assert reading(source) == whole


def test_a_link_in_a_cell_or_with_a_distant_definition_is_found():
    assert reading("| [a](b) |\n|---|\n| [c][d] |\n" + "\nx\n" * 1_000 + "\n[d]: e\n")[2] == [
        "b",
        "e",
    ]


def test_two_rules_with_prose_between_are_not_front_matter():
    assert [each.title for each in reading("---\n# A\nSome prose.\n\n---\n# B\n")[0]] == ["A", "B"]
