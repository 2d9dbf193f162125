"""Saving settings in a .env file that people also edit."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slipmark.config.env_file import save_settings
from slipmark.config.settings import load_settings
from slipmark.errors import SlipmarkError

OLD = ["SLACK_BOT_TOKEN=a", "export slack_bot_token = 'b' # old", "$env:SLACK_BOT_TOKEN=c"]
OTHER = ["", "# SLACK_BOT_TOKEN=café", "SLACK_BOT_TOKEN_2=x", "set OTHER=1", "not an assignment"]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(OLD + OTHER), max_size=6),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_a_saved_value_is_read_back_and_other_lines_stay(tmp_path_factory, lines, end, encoding):
    path, lines = tmp_path_factory.mktemp("home") / ".env", [*lines, "SLIPMARK_PORT=9"]
    path.write_bytes(end.join(lines).encode(encoding))
    save_settings(path, {"SLACK_BOT_TOKEN": "xoxb-new"})
    read = load_settings(environment={"SLIPMARK_HOME": str(path.parent)})
    assert (read.bot_token, read.port) == ("xoxb-new", 9)
    kept = [line for line in path.read_text().splitlines() if "xoxb-new" not in line]
    assert kept == [line for line in lines if line not in OLD]


def test_a_linked_file_stays_linked_and_keeps_bytes_that_are_not_utf8(tmp_path):
    real, link = tmp_path / "secrets", tmp_path / ".env"
    real.write_bytes(b"OTHER=caf\xe9\r\n")
    link.symlink_to(real)
    save_settings(link, {"SLIPMARK_PORT": "9"})
    assert real.read_bytes() == b"OTHER=caf\xe9\r\nSLIPMARK_PORT=9\r\n"
    assert real.stat().st_mode & 0o777 == 0o600


def test_a_file_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / ".env").mkdir()
    with pytest.raises(SlipmarkError, match=r"cannot write .*\.env .*SLIPMARK_HOME"):
        save_settings(tmp_path / ".env", {"SLIPMARK_PORT": "9"})
