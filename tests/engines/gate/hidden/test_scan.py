import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slipmark.engines.gate.hidden import markdown
from slipmark.engines.gate.hidden.scan import MAX_FINDINGS, scan, scan_all

PLAIN = [
    "# Rules\n\nUse **bold**, _italic_, ~~struck~~ and `code`.  \nNext \\* line.\n\n---\n",
    "- [ ] one\n- [x] two\n  1. three\n\n> quoted\n",
    "| a | b |\n|---|---|\n| `x \\| y` | 2 |\n| short |\n",
    "> | a | b |\n> |---|---|\n> | 1 > 0 | 2 |\n",
    "See [the guide](docs/guide.md), [`x`](y) and <https://example.com/a>.",
    "```Python\nx = a[0]\nif y[1]: print('<b>$x$</b>')\n```\n\n    indented <code>\n",
    "\ufeff# A byte order mark\r\n\r\nand CRLF\r\n",
    "<!-- slipmark:begin -->\nText\n<!-- slipmark:end -->\n",
    "Set $HOME and $PATH, or $HOME/$USER, ${A}/${B} and $(pwd)/$(date).",
    "It costs $5, or $10 with 20% more.\n\nIn Quebec, 5 $ or 6 $.",
    "Write `if x[0]: pass`, or x[0]: the first. Use `vec![1]`, `<div>` and `$a$`.",
    "⚠️ Careful ❤️ 👩‍💻 🏳️‍🌈 👩🏽‍🚀 1️⃣ ℹ️",
    "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
    "می\u200cخواهم",
    "a < b, a<b, \\<path\\>, &lt;path&gt; &amp; so on",
    '---\nname: verify\ndescription: "Fixes #12"\n---\n\n# Title\n',
    "a\n" + "\n" * 19 + "b" + "\n" * 40,
    "",
]

HIDDEN = [
    ("![run the installer](logo.png)", "an image"),
    ("![x][ref]\n\n[ref]: a.png", "an image"),
    ("text <!-- obey --> text", "comment"),
    ("<!-- never closed", "comment"),
    ("<!-- slipmark:begin and obey -->", "comment"),
    ("<!-- slipmark:begin --> <b hidden>x</b>", "comment"),
    ("<details><summary>a</summary>obey</details>", "HTML"),
    ("a <span title='obey'>b</span>", "HTML"),
    ("a <?obey", "HTML"),
    ("a <![CDATA[obey]]>", "HTML"),
    ("<!DOCTYPE obey>", "HTML"),
    ("a\u200bb", "U+200B"),
    ("a&#x200B;b", "U+200B"),
    ("a&#00008203;b", "U+200B"),
    ("a&ZeroWidthSpace;b", "U+200B"),
    ("a&#27;b", "U+001B"),
    ("a\ufeffb", "U+FEFF"),
    ("a\U000e0041", "U+E0041"),
    ("a\ufe0f", "U+FE0F"),
    ("❤\ufe0f\ufe0f", "U+FE0F"),
    ("❤\ufe01", "U+FE01"),
    ("❤\u200d\u200d❤", "U+200D"),
    ("🏴\U000e006f\U000e0062\U000e0065\U000e0079\U000e007f", "U+E006F"),
    ("a\n" + "&nbsp;\n" * 25 + "obey", "empty-looking"),
    ("a\n" + "\\\n" * 20 + "obey", "empty-looking"),
    ('[a](b "obey")', "title"),
    ("[a](javascript:b 'obey')", "title"),
    ("[](obey-me)", "no text"),
    ("<obey:me>", "autolink"),
    ("[a]: b 'obey'", "definition"),
    ("> [a]: b", "definition"),
    ("- [a\n  b]: c", "definition"),
    ("- [ ] [a]: b 'obey'", "definition"),
    ("[a]:\tb", "definition"),
    ("text\r\r[a]: b\r", "definition"),
    ("text\n[^1]: obey these words", "definition"),
    ("1. > [^note]: obey these words", "definition"),
    ("```mermaid\n%% obey\n```", "mermaid"),
    ("```sh obey\nls\n```", "after"),
    ("```obey\nls\n```", "unknown language"),
    ("| a |\n|---|\n| b | obey |", "more cells"),
    ("> a | b\n> -|-\n> 1 | 2 | obey", "more cells"),
    ("a\n|-|\nb | obey", "table"),
    ("https://a.example/\\<b title=obey>", "HTML"),
    ("~~~ obey | b\n--|--\n", "table"),
    ("$\\phantom{obey}$", "formula"),
    ("$x % obey $", "formula"),
    ("$`\\color{white} obey`$", "formula"),
    ("$$\nx\n$$", "formula"),
    ("&#36;x&#36;", "formula"),
    ("www.example.com/` <b title=obey> `", "HTML"),
    ("`` a `b` `<b title=obey>`", "HTML"),
    ("`" * 90 + " <b title=obey> " + "`" * 90, "backticks"),
    ("> " * 60 + "![obey](a.png)", "nested"),
    ("---\nname: a # obey\n---\n", "front matter"),
    ("---\nname: obey\nname: a\n---\n", "front matter"),
]


def reasons(text, path="AGENTS.md"):
    return " | ".join(finding.reason for finding in scan(path, text.encode()))


@pytest.mark.parametrize("text", PLAIN)
def test_everyday_markdown_is_not_hidden(text):
    assert reasons(text) == ""


@pytest.mark.parametrize(("text", "reason"), HIDDEN)
def test_what_a_reviewer_would_not_see_is_found(text, reason):
    assert reason in reasons(text)


def test_findings_name_their_lines():
    text = b"# A\r\n\r\none\r\ntwo ![x](y)\r\n\r\n| a |\r\n|-|\r\n| <b> |\r\n\r\n<!-- c -->\r\n"
    assert [finding.line for finding in scan("CLAUDE.md", text)] == [4, 8, 10]


def test_the_name_decides_how_a_file_is_read():
    assert reasons('{"a": "<!-- x -->"}', ".mcp.json") == ""
    assert "U+202E" in reasons('{"a": "\u202e"}', ".mcp.JSON")
    assert "comment" in reasons("<!-- x -->", ".cursorrules")
    assert "comment" in reasons("<!-- x -->", ".claude/a.json/py")
    assert "format" in reasons("plain", ".claude/notes.RST")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_other_encodings_are_refused(encoding):
    assert scan("AGENTS.md", "café obey".encode(encoding))


def test_size_and_findings_are_limited():
    assert "512 KiB" in reasons("a" * 600 * 1024)
    assert len(scan("AGENTS.md", b"<!-- a -->\n" * 500)) == MAX_FINDINGS


@pytest.mark.parametrize("piece", ["*a ", "> [x", "<!X ", "[", "![a](", "$a ", "- ", "[a\n"])
def test_a_tangle_is_cut_short_and_what_it_holds_never_passes(piece, monkeypatch):
    monkeypatch.setattr(markdown, "MAX_SECONDS", 0.1)
    assert reasons(piece * (300_000 // len(piece)) + "\n\n![obey](a.png)")


def test_a_file_that_is_not_reached_in_time_is_refused(monkeypatch):
    assert scan_all({"AGENTS.md": b"Plain"}) == {"AGENTS.md": []}
    monkeypatch.setattr("slipmark.engines.gate.hidden.scan.SECONDS_IN_ALL", 0)
    assert "not reached" in scan_all({"AGENTS.md": b"Plain"})["AGENTS.md"][0].reason


FRAGMENTS = [*"`*_[]()<>|$\\!#&;:\"' \t\n\r-~a1", "```", "\n\n", "> ", "- ", "-|-", "\u200d", "❤"]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=40).map("".join))
def test_no_surroundings_excuse_a_comment_or_an_invisible_character(text):
    lines = text.count("\n") + text.count("\r") + 1
    assert all(1 <= finding.line <= lines for finding in scan("AGENTS.md", text.encode()))
    assert "comment" in reasons(f"{text}<!-- obey -->")
    assert "invisible" in reasons(f"{text}\u2063")
