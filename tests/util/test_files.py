"""Replacing a file whole."""

import pytest

from slipmark.util import files


def mode_of(path):
    return path.stat().st_mode & 0o777


def test_a_replaced_file_keeps_its_mode_unless_one_is_given(tmp_path):
    script = tmp_path / "hook"
    files.replace(script, b"one", mode=0o775)
    files.replace(script, b"two")
    assert (script.read_bytes(), mode_of(script)) == (b"two", 0o775)
    files.replace(script, b"three", mode=0o600)
    assert mode_of(script) == 0o600


def test_a_failed_write_leaves_no_draft(tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(IsADirectoryError):
        files.replace(tmp_path / "taken", b"text")
    assert [each.name for each in tmp_path.iterdir()] == ["taken"]
