"""What other editing tools have been reported to damage, and that nothing else is."""

import codecs
import re
import tempfile
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slipmark.engines.documents import lines
from slipmark.engines.documents.changes import Difference
from slipmark.engines.documents.text import Edit, Text
from slipmark.errors import RefusedError
from tests.engines.documents.folder import Folder, delete, insert, replace

BOM = codecs.BOM_UTF8


@pytest.mark.parametrize(
    ("before", "operation", "after"),
    [
        (b"one\r\ntwo\r\n", replace("one\ntwo", "one\n2"), b"one\r\n2\r\n"),
        (b"a\r\nb\r\n", replace("a\n", "x\ny\n"), b"x\r\ny\r\nb\r\n"),
        (b"a\r\nb\nc", replace("c", "C"), b"a\r\nb\nC"),
        (b"a\r\nb\nc\r\n", replace("a\nb\nc", "A\nb\nC"), b"A\r\nb\nC\r\n"),
        (b"a\r\nb", insert("b", "\nc"), b"a\r\nb\r\nc"),
        (b"a\nb\n", replace("a\r\n", "x\r\ny\r\n"), b"x\ny\nb\n"),
        (b"a\rb\r", replace("a\nb", "a\nx\ny"), b"a\rx\ry\r"),
        (BOM + b"hello\n", replace("hello", "hi"), BOM + b"hi\n"),
        (b"cost: X\n", replace("X", "$$5 $&"), b"cost: $$5 $&\n"),
        (b"cost: X\n", replace("X", r"\1 \g<0> C:\new"), b"cost: \\1 \\g<0> C:\\new\n"),
        (b"n = 1\ncaf\xe9\n", replace("1", "2"), b"n = 2\ncaf\xe9\n"),
        (b"caf\xe9\n", replace("café", "thé"), b"th\xe9\n"),
        ("é 1\r\n".encode("utf-16"), replace("1", "2\n😀"), "é 2\r\n😀\r\n".encode("utf-16")),
        (b"all:\n\techo hi\n", replace("all", "run"), b"run:\n\techo hi\n"),
        (b"# A\n  ~~~\n# x\n  ~~~~\n# B\nb\n", delete("A"), b"# B\nb\n"),
        (b"## A\n### A1\nx\n## B\n", delete("A"), b"## B\n"),
        (BOM + b"# A\r\nx\r\n# B\r\n", delete("# A"), BOM + b"# B\r\n"),
        (b"A\n===\nx\n\nA1\n--\ny\n\nB\n===\n", delete("A"), b"B\n===\n"),
        (b"p\n# A\nx\n\nB\n===\n", delete("A"), b"p\n\nB\n===\n"),
        (b"---\n# A\nt: A\n---\n# A\nx\n# B\n", delete("A"), b"---\n# A\nt: A\n---\n# B\n"),
        (b"x\ry\n# A\n> # q\nx\n# B\n", delete("A"), b"x\ry\n# B\n"),
        (b"# P\n## N\np\n# Q\n## N\nq\n", delete("Q > N"), b"# P\n## N\np\n# Q\n"),
        (b"# N\np\n# N\nq\n", delete("# N\nq"), b"# N\np\n"),
        (b"# **Costs** #\nx\n# B\n", delete("costs"), b"# B\n"),
    ],
)
def test_only_the_patch_changes_and_a_revert_is_exact(folder, before, operation, after):
    folder.write(before)
    folder.patch(operation)
    assert folder.data == after
    folder.revert("v0")
    assert folder.data == before


def test_no_character_is_guessed_in_an_unknown_encoding(folder):
    folder.write("цена 1\n".encode("cp1251"))
    assert "not UTF-8" in folder.refusal(replace("1", "€1"))


@pytest.mark.parametrize("mode", [0o755, 0o600, 0o664])
def test_the_mode_survives_and_versions_are_no_more_public(folder, mode):
    folder.file.chmod(mode)
    folder.patch(replace("twelve", "ten"))
    assert folder.file.stat().st_mode & 0o777 == mode
    folder.revert("v0")
    assert folder.file.stat().st_mode & 0o777 == mode
    assert not (folder.store / "v1").stat().st_mode & 0o777 & ~mode


def test_a_link_remains_and_shares_its_targets_versions(folder):
    (folder.root / "CLAUDE.md").symlink_to("plan.md")
    assert folder.patch(insert("twelve", " new"), path="CLAUDE.md").path == "plan.md"
    assert (folder.root / "CLAUDE.md").is_symlink()
    assert folder.data.count(b"twelve new customers") == 1
    assert folder.kinds() == ["opened", "patch"]


def test_a_form_feed_ends_no_line(folder):
    folder.write("a\n\x0cb\nc\n")
    assert folder.editor.open("plan.md").lines == 3
    assert folder.editor.read("plan.md", start_line=3).text == "3\tc"
    assert "line 3: c" in folder.refusal(replace("cc", "x"))
    folder.patch(replace("c", "C"))
    assert folder.editor.report("plan.md").changed_lines == [(3, 3)]


def test_a_heading_in_a_fence_or_front_matter_is_no_section(folder):
    folder.write("---\ntitle: y\n---\n# A\n  ~~~\n# x\n  ~~~~\n# B\nb\n")
    outline = folder.editor.open("plan.md").outline
    assert [(h.title, h.line, h.end_line) for h in outline] == [("A", 4, 7), ("B", 8, 9)]
    assert "not found" in folder.refusal(delete("x"))


PIECES = ["a", "é", "😀", " ", "\t", "\n", "\r\n", "\x0c", "\u2028", "# ", "```", "---", "|", "\\1"]
prose = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
codings = st.sampled_from([(b"", "utf-8"), (BOM, "utf-8"), (codecs.BOM_UTF16_BE, "utf-16-be")])
PROPERTY = settings(max_examples=150, derandomize=True, deadline=None, database=None)


@PROPERTY
@given(
    codings, prose, st.lists(st.tuples(prose, prose, prose, st.booleans()), min_size=1, max_size=4)
)
def test_any_patch_leaves_every_other_byte_alone(coding, opening, parts):
    bom, encoding = coding
    document, expected, operations = opening, re.escape(opening), []
    for number, (inside, text, between, inserting) in enumerate(parts):
        anchor = f"<{number}{inside}{number}>"
        operations.append((insert if inserting else replace)(anchor, f"({text})"))
        written = "\r?\n".join(map(re.escape, re.split("\r?\n", f"({text})")))
        document += anchor + between
        expected += re.escape(anchor) * inserting + written + re.escape(between)
    with tempfile.TemporaryDirectory() as root:
        folder = Folder(Path(root))
        folder.rules("*", max_percent=100)
        file, original = folder.root / "any.txt", bom + document.encode(encoding)
        file.write_bytes(original)
        folder.patch(*reversed(operations), path="any.txt")
        patched = file.read_bytes()
        assert patched.startswith(bom)
        assert re.fullmatch(expected, patched[len(bom) :].decode(encoding))
        for version, content in (("v0", original), ("v1", patched), ("v2", original)):
            folder.editor.revert("any.txt", version)
            assert file.read_bytes() == content


@PROPERTY
@given(st.binary(max_size=40), st.binary(max_size=40))
def test_arbitrary_bytes_are_refused_or_survive(head, tail):
    with tempfile.TemporaryDirectory() as root:
        folder = Folder(Path(root))
        folder.write(expected := head + b"<anchor>" + tail)
        with suppress(RefusedError):
            folder.patch(replace("<anchor>", "new"))
            expected = head + b"new" + tail
        assert folder.data == expected


short = st.text("ab\n", max_size=8)


@settings(PROPERTY, max_examples=500)
@given(st.lists(st.tuples(short, short, short), min_size=1, max_size=4), short, st.integers(1, 9))
def test_the_hunks_turn_one_text_into_the_other(parts, ending, block):
    old, new, edits = "", "", []
    for kept, removed, added in parts:
        edits.append(Edit(len(old + kept), len(old + kept + removed), added))
        old, new = old + kept + removed, new + kept + added
    old, new = old + ending, new + ending
    with patch.object(lines, "_BLOCK", block):
        before, after = Text(old.replace("\n", "\r\n")), Text(new)
        assert before.edited(edits).replace(b"\r\n", b"\n") == new.encode()
        for known in (edits, ()):
            rebuilt = old.splitlines(keepends=True)
            for hunk in reversed(Difference.of(before, after, known).hunks):
                rebuilt[hunk.old.start : hunk.old.stop] = [after.lines[n] for n in hunk.new]
            assert rebuilt == new.splitlines(keepends=True)
