from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slipmark.engines.documents import structure
from slipmark.engines.documents.structure import Structure, TooComplexError
from slipmark.engines.documents.text import Text
from tests.engines.documents.folder import delete, replace

LINES = ["", "", "# A", "## B", "  # C", "text [a](b)", "===", "---", "```", "- item", "    code"]
LINES += ["> # Q", "<!--", "-->", "| [x](y) | b |", "|---|---|", "1. one", "<div>"]
LINES += ["- a | b", "--|--", "2. [two](c)", "  - inner", "-", "   - # D"]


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


def test_a_long_list_is_parsed_a_window_at_a_time():
    blocks = structure._parser().block
    with patch.object(blocks, "parse", wraps=blocks.parse) as spy:
        parsed = Structure(Text("- a | b\n  - c\n" * 1_500 + "# End\n"))
        assert [each.line for each in parsed.sections] == [3_001]
    assert max(call.args[0].count("\n") for call in spy.call_args_list) == structure._WINDOW


@pytest.mark.parametrize(
    ("unit", "blocks"),
    [("- x\n", 1), ("\n1. x\n", 1), ("> * x\n", 1), ("# x\n", 1), ("\nx\n", 1), ("- - x\n", 2)],
)
def test_blocks_are_limited_and_plain_lines_are_not(monkeypatch, unit, blocks):
    monkeypatch.setattr(structure, "MOST_BLOCKS", 10)
    reading("a | line\n" * 50 + unit * (10 // blocks))
    with pytest.raises(TooComplexError, match="more than 10 headings"):
        reading(unit * (10 // blocks + 1))


def test_cells_are_limited_only_in_a_document_with_a_table(monkeypatch):
    monkeypatch.setattr(structure, "MOST_CELLS", 10)
    reading("a | b\n" * 20)
    with pytest.raises(TooComplexError, match="10 table cells"):
        reading("a | b\n--|--\n" + "a | b\n" * 20)


def test_a_document_with_too_many_bullets_can_still_be_read_and_patched(folder):
    folder.write("# Plan\n\nFirst words.\n\n" + "- x\n" * (structure.MOST_BLOCKS + 1))
    opened = folder.editor.open("plan.md")
    assert (opened.outline, "250,000" in opened.advice) == ([], True)
    assert folder.editor.read("plan.md", None, 3, 3).text == "3\tFirst words."
    folder.patch(replace("First words.", "Other words."))
    assert b"Other words." in folder.data
    assert "250,000" in folder.refusal(delete("Plan"))
    folder.rules(locked_sections=["Plan"])
    assert "250,000" in folder.refusal(replace("Other words.", "More words."))
