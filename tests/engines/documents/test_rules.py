"""`.slipmark/documents.json`, and the ways round it."""

import shutil
from datetime import timedelta

import pytest

from slipmark.engines.documents.editor import Editor
from slipmark.errors import RefusedError
from tests.engines.documents.folder import PLAN, delete, insert, replace

LONGER = replace("30 days", "90 days")
NUMBERED = "# A\n" + "".join(f"<{n:02}>.....\n" for n in range(50)) + "# B\n" + "b" * 491 + "\n"


def nibble(n):
    """1% of NUMBERED."""
    return replace(f"<{n:02}>.....\n", "")


@pytest.mark.parametrize(
    "operations",
    [
        [LONGER],
        [delete("Terms")],
        [replace("## Terms", "## Old terms")],
        [replace("## Terms", "### Terms")],
        [insert("## Terms\n", "## Notes\n")],
        [insert("account closes.", "\n\n### Exceptions\nAll.")],
        [insert("launch week.", "\n\n## TERMS\n\nAnything goes.")],
    ],
)
def test_a_locked_section_cannot_be_changed_moved_or_doubled(folder, operations):
    folder.rules(locked_sections=["Terms"])
    assert '"Terms" is locked' in folder.refusal(*operations)
    folder.patch(replace("twelve", "ten"), insert("account closes.", "\n\n## Appendix"))


def test_a_revert_cannot_undo_a_persons_edit_to_a_locked_section(folder):
    folder.rules(locked_sections=["Terms"])
    folder.editor.open("plan.md")
    folder.write(PLAN.replace("30 days", "7 days"))
    with pytest.raises(RefusedError, match="locked"):
        folder.revert("v0")
    folder.revert("v0", by_person=True)
    assert folder.data.decode() == PLAN


@pytest.mark.parametrize(
    ("pattern", "path"),
    [
        ("PLAN.MD", "plan.md"),
        ("./plan.md", "plan.md"),
        ("**/*.md", "docs/../plan.md"),
        ("plan.md", "alias.txt"),
        ("alias.txt", "plan.md"),
        ("*.txt", "plan.md"),
        ("docs\\*.md", "plan.md"),
    ],
)
def test_rules_follow_a_file_under_any_name(folder, pattern, path):
    (folder.root / "alias.txt").symlink_to("plan.md")
    (folder.root / "docs").mkdir()
    (folder.root / "docs/link.md").symlink_to("../plan.md")
    folder.rules(pattern, locked=True)
    assert "the document is locked" in folder.refusal(LONGER, path=path)


def test_rules_above_the_root_hold_and_nearer_ones_cannot_loosen_them(folder):
    folder.rules("sub/", max_percent=1)
    (folder.root / "sub").mkdir()
    sub = type(folder)(folder.root / "sub")
    sub.rules(max_percent=100)
    assert "limit is 1%" in sub.refusal(delete("Rollback"))
    folder.patch(delete("Rollback"))


def test_small_patches_add_up_until_time_passes_or_a_person_renews(folder):
    folder.write(NUMBERED)
    folder.rules(budget={"percent": 3, "hours": 2})
    for n in range(3):
        folder.patch(nibble(n))
    folder.editor = Editor(folder.root, lambda: folder.now)
    assert folder.editor.open("plan.md").budget_left == 0
    folder.write(folder.data + b"A formatter ran.\n")
    assert "4% of the document would have changed in 2 hours" in folder.refusal(nibble(3))
    folder.now += timedelta(hours=2)
    folder.patch(nibble(3), nibble(4))
    assert "budget" in folder.refusal(nibble(5))
    folder.editor.renew("plan.md")
    folder.patch(nibble(5))


def test_padding_buys_no_budget(folder):
    folder.write(NUMBERED)
    folder.rules(budget={"percent": 10})
    folder.patch(insert("# B\n", "x" * 100))
    assert "10.1%" in folder.refusal(insert("# B\n", "x"))


def test_a_revert_refunds_only_what_it_undoes(folder):
    folder.write(NUMBERED)
    folder.rules(budget={"percent": 2})
    folder.patch(nibble(0), nibble(1))
    folder.revert("v0")
    folder.patch(nibble(2))
    folder.revert("v1")
    assert "budget" in folder.refusal(nibble(3))


def test_a_revert_over_a_persons_work_or_into_the_past_is_charged(folder):
    folder.write(NUMBERED)
    folder.patch(*map(nibble, range(20)))
    folder.revert("v0")
    folder.rules(budget={"percent": 5})
    folder.now += timedelta(days=2)
    with pytest.raises(RefusedError, match="budget"):
        folder.revert("v1")
    folder.write(NUMBERED + "A person's work.\n" * 10)
    with pytest.raises(RefusedError, match="budget"):
        folder.revert("v2")


def test_a_version_that_came_with_the_repository_is_no_way_round(folder, tmp_path):
    folder.write(NUMBERED + "Planted. " * 20)
    folder.patch(replace("Planted. " * 20, ""))
    shutil.copytree(folder.root, tmp_path / "clone")
    clone = type(folder)(tmp_path / "clone")
    clone.write(NUMBERED)
    clone.rules(budget={"percent": 5})
    with pytest.raises(RefusedError, match="budget"):
        clone.revert("v0")
    assert "copied here" in clone.revert("v0", by_person=True).notes[0]


def test_a_section_limit_holds_for_a_patch_and_with_a_budget_across_them(folder):
    folder.write(NUMBERED)
    folder.rules(section_limits={"A": 5})
    assert '6% of the section "A"' in folder.refusal(*map(nibble, range(3)))
    assert "heading must stay" in folder.refusal(replace("# A", "# a2"))
    assert 'section "A"' in folder.refusal(insert("# A\n", "# Z\n"))
    folder.patch(nibble(0), nibble(1))
    folder.rules(section_limits={"A": 5}, budget={"percent": 100})
    assert "in 24 hours" in folder.refusal(nibble(2))
    folder.patch(insert("# B\n", "free\n"))


TOTALS = {"totals": [{"column": "cost"}]}
SHAPE, LINKS = {"table_shape": True}, {"internal_links": True}


@pytest.mark.parametrize(
    ("rules", "operation", "fault"),
    [
        ({"required_headings": ["## Risks"]}, replace("## Risks", "Risks"), "required heading"),
        ({"required_text": ["within the\nhour"]}, replace("the hour", "a day"), "is missing"),
        ({"required_text": ["1%"]}, replace("1%", "<!-- 1% -->"), "inside a comment"),
        (SHAPE, replace("| Platform |", "|"), "has 2 cells"),
        (SHAPE, replace("Platform", "A | B"), "has 4 cells"),
        (SHAPE, insert("$8,000 |\n", "\n"), "outside any table"),
        (SHAPE, replace("|---|---|---:|", "|---|---|"), "is gone"),
        (TOTALS, replace("$8,000", "$9,000"), 'adds up to 26,000, but its total says "$25,000"'),
        (TOTALS, replace("$8,000", "8,0"), "not a number"),
        (TOTALS, replace("**Total**", "Sum"), 'no "Total" row'),
        (TOTALS, replace("| Cost |", "| Price |"), "no table has the column"),
        (LINKS, replace("## Budget", "## Money"), '"#budget" leads nowhere'),
        (LINKS, insert("six weeks.", " [x](gone.md)"), '"gone.md" leads nowhere'),
        (LINKS, insert("six weeks.", " [x](plan.md#gone)"), "leads nowhere"),
        (LINKS, insert("six weeks.", " [x][ref]"), "no definition"),
    ],
)
def test_an_invariant_is_checked_before_the_write(folder, rules, operation, fault):
    folder.rules(**rules)
    assert folder.editor.problems("plan.md") == []
    assert fault in folder.refusal(operation)


def test_a_patch_that_keeps_the_invariants_applies(folder):
    (folder.root / "the café.md").write_text("# Q&A: `why`?\n# Q&A: why\n")
    folder.rules(**TOTALS, **SHAPE, **LINKS)
    folder.patch(
        insert("$4,500 |\n", "| Refund \\| credit | | (500.50) |\n| Misc | | 1k |\n| - | | – |\n"),
        replace("$25,000", "USD 25 499.50"),
        insert("six weeks.", " [a](<the café.md#qa-why-1>) [b](https://x.example) `[c](#d)`"),
    )


def test_an_old_fault_is_reported_and_stops_only_a_worse_one(folder):
    folder.write(PLAN.replace("$8,000", "$7,000"))
    folder.rules(**TOTALS)
    assert "adds up to 24,000" in folder.editor.open("plan.md").problems[0]
    folder.patch(replace("twelve", "ten"))
    assert "23,000" in folder.refusal(replace("$7,000", "$6,000"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "not plain JSON"),
        ('{"plan.md": {}}', 'must be {"documents"'),
        ('{"documents": {"*": {"locked_section": []}}}', "is it `locked_sections`?"),
        ('{"documents": {"*": {"max_percent": 140}}}', "max_percent"),
        ('{"documents": {"*": {"locked": true}, "*": {}}}', "given twice"),
        ('{"documents": {"!plan.md": {}}}', "can match no file"),
        ('{"documents": {"plan.md": {"locked_sections": ["Trems"]}}}', "the document lacks"),
    ],
)
def test_faulty_rules_stop_every_patch(folder, content, cause):
    folder.rules()
    (folder.root / ".slipmark/documents.json").write_text(content)
    assert cause in folder.refusal(LONGER)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_rules_saved_on_windows_hold(folder, encoding):
    folder.rules()
    content = '{"documents":\r\n{"*.md": {"locked": true}}}\r\n'
    (folder.root / ".slipmark/documents.json").write_bytes(content.encode(encoding))
    assert "is locked" in folder.refusal(LONGER)
