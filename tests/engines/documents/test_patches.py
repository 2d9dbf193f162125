import hashlib

import pytest

from slipmark.errors import InputError
from tests.engines.documents.folder import PLAN, delete, insert, replace


def test_opening_gives_the_outline_and_stores_v0_once(folder):
    folder.editor.open("plan.md")
    opened = folder.editor.open("./plan.md")
    assert (opened.version, opened.size) == ("v0", len(PLAN))
    assert opened.sha256 == hashlib.sha256(folder.data).hexdigest()
    assert [(h.level, h.line) for h in opened.outline][:3] == [(1, 1), (2, 6), (3, 11)]
    assert (folder.store / "v0").read_text() == PLAN


def test_a_long_section_is_read_in_pages_and_nothing_is_stored(folder):
    folder.write("# A\n" + "x\n" * 250 + "# B\n")
    page = folder.editor.read("plan.md", "A")
    assert page.text.count("\n") == 199
    assert "start_line=201, end_line=251" in page.advice
    rest = folder.editor.read("plan.md", None, 201, 251)
    assert (rest.end_line, rest.next_start_line) == (251, None)
    assert not folder.store.parent.exists()
    with pytest.raises(InputError, match="lines 1 to 252"):
        folder.editor.read("plan.md", start_line=300)


def test_an_empty_document_and_one_endless_line_can_be_read(folder):
    folder.write("")
    assert folder.editor.read("plan.md").text == ""
    assert "not found" in folder.refusal(replace("a", "b"))
    folder.write("word " * 50_000 + "last")
    assert "cut short" in folder.editor.read("plan.md").advice
    diff = folder.patch(replace("last", "final")).diff
    assert "word final" in diff
    assert len(diff) < 1_000


def test_success_gives_a_short_diff_and_the_new_version(folder):
    written = folder.patch(replace("twelve", "ten"), insert("launch week.", "\n- Rain."))
    assert (written.version, written.lines) == ("v1", [(8, 8), (28, 28)])
    assert "+The private beta starts on 2 March with ten customers." in written.diff
    assert "Security review" not in written.diff


@pytest.mark.parametrize(
    ("anchor", "advice"),
    [
        ("The private beta begins on 2 March", "Copy it exactly"),
        ("8\tThe private beta starts", "line numbers"),
        ("the private  beta\nstarts", "only in spacing"),
        ("twelve customers.\\nThe public", "backslash"),
    ],
)
def test_a_missing_anchor_gets_the_nearest_passages(folder, anchor, advice):
    first, nearest, *_ = folder.refusal(replace(anchor, "x")).split("\n")
    assert advice in first
    assert nearest.startswith("  line 8: The private beta starts")


def test_the_nearest_passage_is_found_deep_in_a_long_document(folder):
    folder.write("Filler about other matters.\n" * 5_000 + PLAN)
    refusal = folder.refusal(replace("Support has three people on call", "x"))
    assert refusal.split("\n")[1].startswith("  line 5027: - Support has two")


def test_a_line_is_shown_once_however_many_passages_it_holds(folder):
    folder.write("Book trains early. Flights need approval from a manager. Hotels too.\n\nMore.\n")
    assert folder.refusal(replace("Flights require approval by a boss", "x")).count("line 1:") == 1


@pytest.mark.parametrize(
    ("anchor", "text", "noted"),
    [
        ("## Risks", "None so far.", True),
        ("## Risks", "\nNone so far.", False),
        ("## Risks\n", "None so far.", False),
        ("## Risks", " and costs", False),
        ("twelve", "ish", False),
    ],
)
def test_an_insertion_that_was_joined_to_a_whole_line_is_noted(folder, anchor, text, noted):
    notes = folder.patch(insert(anchor, text)).notes
    assert any("begin it with a line break" in note for note in notes) == noted
    assert (anchor + text).encode() in folder.data


def test_an_ambiguous_anchor_gets_every_place(folder):
    folder.write("same\nother\n" * 30 + "aaa\n# N\n# N\n")
    assert ", ".join(map(str, range(1, 60, 2))) in folder.refusal(replace("same", "x"))
    assert "2 times" in folder.refusal(replace("aa", "b"))
    assert "lines 62, 63" in folder.refusal(delete("N"))


def test_overlapping_operations_are_named_and_adjacent_ones_apply(folder):
    refusal = folder.refusal(replace("twelve", "ten"), delete("Risks"), insert("on call", "!"))
    assert "Operation 2 (delete_section) and operation 3 (insert_after) overlap" in refusal
    folder.patch(replace(" customers.", " teams."), insert("twelve", " new"))
    assert b"twelve new teams." in folder.data


def test_one_bad_operation_stops_them_all(folder):
    assert "operation 2" in folder.refusal(replace("twelve", "ten"), replace("ten cust", "x"))
    assert folder.kinds() == ["opened"]


def test_the_cap_is_forty_percent_of_the_document_across_operations(folder):
    folder.write("a" * 200 + "b" * 200 + "c" + "d" * 599)
    twenty_each = replace("a" * 200, "A"), replace("b" * 200, "B")
    assert "40.1%" in folder.refusal(*twenty_each, replace("c", ""))
    folder.patch(*twenty_each)


def test_a_long_anchor_costs_only_what_it_changes(folder):
    assert folder.patch(replace(PLAN, PLAN.replace("twelve", "ten"))).lines == [(8, 8)]


@pytest.mark.parametrize(
    ("operation", "cause"),
    [
        (delete("Harbour launch plan"), "100%"),
        (replace("# Harbour launch plan", PLAN), "there twice"),
        (replace("twelve", "twelve"), "changes nothing"),
        (replace("The private beta", "8\tA private beta"), "line numbers"),
        (replace(PLAN[330:480], "\n[... rest of the section unchanged ...]\n"), "stands for"),
        (insert("six weeks.", "\n```sh\nmake"), 'swallow the heading "Rollback"'),
        (insert("launch week.", "\n\n<!-- later"), 'swallow the heading "Terms"'),
        (delete("Risk"), "line 24: Risks"),
    ],
)
def test_what_models_get_wrong_is_refused(folder, operation, cause):
    assert cause in folder.refusal(operation)


def test_a_closed_fence_is_welcome(folder):
    assert folder.patch(insert("six weeks.", "\n```sh\n# build\n```")).lines == [(10, 12)]


def test_the_report_has_patches_refusals_and_changed_lines(folder):
    folder.patch(replace("twelve", "ten"))
    folder.refusal(replace("no such words", "x"))
    folder.patch(insert("first public release.", "\nNew."))
    report = folder.editor.report("plan.md")
    assert (report.version_count, report.patch_count, report.refusal_count) == (3, 2, 1)
    assert report.changed_lines == [(4, 4), (9, 9)]
    assert "not found" in report.refusals[0].why
    assert report.patches[0].reason == "to test"
