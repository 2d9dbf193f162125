"""Plain Markdown: only what GitHub displays in full is allowed, and all else is a finding."""

import re
import time
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.token import Token

from slipmark.engines.gate.hidden.characters import invisible_entities
from slipmark.engines.gate.hidden.findings import Finding, Lines
from slipmark.engines.gate.hidden.formats import BEGIN_MARKER, END_MARKER, LANGUAGES
from slipmark.engines.gate.hidden.inline import DEFINITION, check_inline

MAX_SECONDS = 3
MAX_DEPTH = 30

_CONTAINERS = frozenset(
    {"heading", "paragraph", "bullet_list", "ordered_list", "list_item", "blockquote"}
    | {"table", "thead", "tbody", "tr", "th", "td"}
)
_ANYWHERE = {
    "an HTML comment": re.compile(f"(?!{BEGIN_MARKER}|{END_MARKER})<!--"),
    # Parsers cap the length of a delimiter, each at its own number.
    "a run of over 40 backticks or tildes": re.compile(r"`{41,}|^[ >]*+~{41,}", re.MULTILINE),
}
_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?\n)(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_OPENS_A_BLOCK = re.compile(r"```|~~~|<|>|(?:[-+*]|\d+[.)])\s")


class _OutOfTimeError(Exception):
    pass


def check_markdown(text: str) -> Iterator[Finding]:
    lines = Lines(text)
    for reason, pattern in _ANYWHERE.items():
        for found in pattern.finditer(text):
            yield Finding(lines.at(found.start()), reason)
    yield from invisible_entities(text)
    yield from _front_matter(text)
    try:
        tokens = _parser().parse(text)
    except _OutOfTimeError:
        yield Finding(1, f"Markdown too complex to check in {MAX_SECONDS} seconds")
        return
    yield from _blocks(tokens, text.split("\n"))


def _parser() -> MarkdownIt:
    # Processor time, so that a busy machine does not refuse a plain file.
    deadline = time.thread_time() + MAX_SECONDS
    steps = 0

    def watch_the_clock(*_: object) -> bool:
        nonlocal steps
        steps += 1
        if steps % 64 == 0 and time.thread_time() > deadline:
            raise _OutOfTimeError
        return False

    options = {"inline_definitions": True, "maxNesting": MAX_DEPTH + 2}
    parser = MarkdownIt("commonmark", options).enable(["table", "strikethrough"])
    parser.disable("text_join")  # keeps escapes apart from the text around them
    parser.validateLink = lambda url: True  # type: ignore[method-assign]  # as GitHub parses
    parser.block.ruler.before(
        "table", "clock", watch_the_clock, {"alt": ["paragraph", "reference", "blockquote", "list"]}
    )
    parser.inline.ruler.before("text", "clock", watch_the_clock)
    return parser


def _blocks(tokens: list[Token], source: list[str]) -> Iterator[Finding]:
    line = 1
    columns = quotes = 0
    for token in tokens:
        line = token.map[0] + 1 if token.map else line
        quotes += token.nesting if token.tag == "blockquote" else 0
        if token.level >= MAX_DEPTH:
            # The parser drops whatever lies deeper than its limit.
            yield Finding(line, "lists or quotes nested too deeply to check")
        elif token.type == "inline":
            yield from check_inline(token, line)
        elif token.type == "table_open":
            columns = 0
            if _OPENS_A_BLOCK.match(_row(source[line - 1], quotes)):
                yield Finding(line, "a table whose first row could be read as something else")
        elif token.type == "th_open":
            columns += 1
        elif token.type == "tr_open":
            if columns and _cells(_row(source[line - 1], quotes)) > columns:
                yield Finding(line, "a table row with more cells than its header")
        elif reason := _block_fault(token):
            yield Finding(line, reason)


def _block_fault(token: Token) -> str | None:
    match token.type:
        case "fence":
            language, *rest = token.info.lower().split() or ["text"]
            if rest:
                return "text after a code fence's language"
            if language in ("mermaid", "math", "geojson", "topojson", "stl"):
                return f"a {language} block, which is drawn and not shown"
            return None if language in LANGUAGES else "a code fence in an unknown language"
        case "html_block":
            if set(map(str.strip, token.content.splitlines())) <= {BEGIN_MARKER, END_MARKER}:
                return None
            if token.content.lstrip().startswith("<!--"):
                return "an HTML comment"
            return "HTML (put it in backticks to show it)"
        case "definition":
            return "a link or footnote definition"
        case "code_block":
            # Whether an indented line is code depends on the list above it, where parsers differ.
            return "a link or footnote definition" if DEFINITION.search(token.content) else None
        case "hr":
            return None
    return None if token.type.rpartition("_")[0] in _CONTAINERS else token.type


def _row(line: str, quotes: int) -> str:
    return line.split(">", quotes)[-1].strip(" \t")


def _cells(row: str) -> int:
    cells = re.split(r"(?<!\\)\|", row)
    return len(cells) - (cells[0] == "") - (len(cells) > 1 and cells[-1] == "")


def _front_matter(text: str) -> Iterator[Finding]:
    """GitHub shows front matter as a table of its values, without comments or overwritten keys."""
    found = _FRONT_MATTER.match(text)
    if not found or not re.search(r"^[\w-]+:", found[1], re.MULTILINE):
        return
    keys = set()
    for number, line in enumerate(found[1].split("\n"), start=2):
        unquoted = re.sub(r"""^([\w-]+: +)(?:"[^"\\]*"|'[^']*')""", r"\1", line)
        if re.search(r"(?:^|\s)#", unquoted):
            yield Finding(number, "a comment in the front matter")
        if key := re.match(r"""["']?([\w-]+)["']? *:""", line):
            if key[1] in keys:
                yield Finding(number, "a repeated key in the front matter")
            keys.add(key[1])
