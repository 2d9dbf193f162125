"""What Markdown makes of a text: its sections, tables and links."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import islice, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

from slipmark.engines.documents.lines import split_lines
from slipmark.engines.documents.paths import folded
from slipmark.engines.documents.text import Text
from slipmark.errors import InputError

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

MOST_BLOCKS = 250_000
MOST_CELLS = 1_000_000

_WINDOW = 1_000  # lines
_LONGEST_NAME = 1_000
_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\n((?:.*\n)*?)(?:\1|\.\.\.)[ \t]*(?:\n|\Z)")
_FIRST_KEY = re.compile(r"(?:[ \t]*(?:#.*)?\n)*+(?:[\w\"'$@][^\n:=]*(?::\s|=)|[\[{])")
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_NAMED_ID = re.compile(r"""\b(?:id|name)=["']([^"'\n]+)["']|\{#([\w-]+)\}""")
_UNDEFINED_REFERENCE = re.compile(r"\[[^\[\]]+\]\[[^\[\]]*\]")
_MARKUP = re.compile(r"[*_`~\[<&\\]")
_HASHES = re.compile(r"(#{1,6})[ \t]+(.*?)(?:[ \t]#+)?")
_MARKER = r"(?:[-+*]|\d{1,9}[.)]|#{1,6})(?=\s)"
# The list and heading markers that open a line, or a blank line before any other text.
_BLOCK_START = re.compile(
    rf"(?m)^[ \t>]*+(?:((?:{_MARKER}[ \t>]*+)++)|\n(?![ \t>]*+(?:\n|{_MARKER})))"
)
_DELIMITER_ROW = re.compile(r"(?m)^(?=.*\|)(?=.*-)[ \t>|:-]++$")


class TooComplexError(InputError):
    """Parsing the text as Markdown would take too much time and memory."""


@dataclass
class Section:
    """From its heading's first line to the last line of its last subsection."""

    title: str
    level: int
    line: int
    end_line: int
    underlined: bool
    parent: "Section | None"

    def is_called(self, name: str, *, exactly: bool = False) -> bool:
        """By `Title`, `## Title` or `Parent > Title`."""
        hashes = _HASHES.fullmatch(name)
        title = hashes[2].strip() if hashes and len(hashes[1]) == self.level else name
        if title == self.title or (not exactly and loosely(title) == self._loose_title):
            return True
        above, divider, last = name.rpartition(" > ")
        if not divider or not self.is_called(last, exactly=exactly):
            return False
        return any(each.is_called(above, exactly=exactly) for each in self._ancestors())

    @cached_property
    def _loose_title(self) -> str:
        return loosely(self.title)

    def _ancestors(self) -> Iterator["Section"]:
        if self.parent:
            yield self.parent
            yield from self.parent._ancestors()


@dataclass(frozen=True)
class Table:
    """Rows have the cells that were written, which may be more or fewer than the header's."""

    line: int
    header: list[str]
    rows: list[list[str]]


class _Block(NamedTuple):
    """A heading, paragraph, table or cell, with the indexes of its lines."""

    kind: str
    start: int
    end: int
    content: str
    heading_level: int
    nested: bool


class Structure:
    """Parses on first use, for most patches need none of this."""

    def __init__(self, text: Text) -> None:
        self.text = text
        self._references: dict[str, Any] = {}

    @cached_property
    def sections(self) -> list[Section]:
        sections: list[Section] = []
        above: list[Section] = []
        for block in self._of_kind("heading"):
            if block.nested:
                continue  # one in a quotation or a list item starts no section
            level, line = block.heading_level, block.start + 1
            while above and above[-1].level >= level:
                above.pop().end_line = line - 1
            title = " ".join(block.content.split())
            underlined, parent = block.end > line, above[-1] if above else None
            above.append(Section(title, level, line, len(self.text.lines), underlined, parent))
            sections.append(above[-1])
        return sections

    def called(self, name: str) -> list[Section]:
        if len(name := name.strip()) > _LONGEST_NAME:
            return []
        return [section for section in self.sections if section.is_called(name)]

    @cached_property
    def tables(self) -> list[Table]:
        tables = []
        for block in self._of_kind("table"):
            header, _, *rows = map(_cells, self.text.lines[block.start : block.end])
            tables.append(Table(block.start + 1, header, rows))
        return tables

    def stray_rows(self) -> Iterator[str]:
        """Lines written as table rows that are read as a paragraph."""
        for block in self._of_kind("paragraph"):
            if "|" in block.content:
                yield from re.findall(r"(?m)^[ \t]*\|.*", block.content)

    def links(self) -> Iterator[str]:
        for token in self._inlines():
            if token.type in ("link_open", "image"):
                yield str(token.attrs.get("href") or token.attrs.get("src") or "")

    def undefined_references(self) -> Iterator[str]:
        for token in self._inlines():
            if token.type == "text":
                yield from _UNDEFINED_REFERENCE.findall(token.content)

    @cached_property
    def fragments(self) -> set[str]:
        """What may follow `#` in a link to this text; headings are named as GitHub names them."""
        found = {"", "top"} | {folded(a or b) for a, b in _NAMED_ID.findall(self.text.plain)}
        seen: Counter[str] = Counter()
        for block in self._of_kind("heading"):
            slug = re.sub(r"[^\w -]", "", folded(shown(block.content))).replace(" ", "-")
            found.add(f"{slug}-{seen[slug]}" if seen[slug] else slug)
            seen[slug] += 1
        return found

    @cached_property
    def _blocks(self) -> list[_Block]:
        """Parsed a window at a time: with every token alive at once, time outgrows the text."""
        _check_complexity(self.text.plain)
        total, blocks = len(self.text.lines), list[_Block]()
        start, size = _front_matter_lines(self.text.plain), _WINDOW
        while start < total:
            tokens: list[Token] = []
            # The parser would take a lone CR for a line ending.
            source = "".join(self.text.lines[start : start + size]).replace("\r", " ")
            _parser().block.parse(source, _parser(), self._references, tokens)
            whole = size if start + size >= total else self._last_fresh_start(tokens, start)
            blocks += (each for each in _condensed(tokens, start) if each.start < start + whole)
            start, size = start + whole, _WINDOW if whole else 4 * size
        return blocks

    def _last_fresh_start(self, tokens: list["Token"], offset: int) -> int:
        """Return the last line from which the text parses the same without what came before.

        That is a top-level heading, an item of a top-level list, or a block after a blank line.
        """
        for token in reversed(tokens):
            if token.type == "list_item_open" and token.level == 1 and token.map:
                at = offset + token.map[0]
                # At the start of a text, an item above a row of dashes could be a table's header.
                below = "".join(self.text.lines[at + 1 : at + 2])
                if "|" not in self.text.lines[at] or below.strip(" \t\r\n|:-"):
                    return token.map[0]
            line = token.map[0] if token.map and not token.level else 0
            if line and ("#" in token.markup or self.text.lines[offset + line - 1] == "\n"):
                return line
        return 0

    def _of_kind(self, kind: str) -> Iterator[_Block]:
        return (block for block in self._blocks if block.kind == kind)

    def _inlines(self) -> Iterator["Token"]:
        for block in self._blocks:
            if "[" in block.content:
                yield from _parser().parseInline(block.content, self._references)[0].children or ()


def _check_complexity(plain: str) -> None:
    """Refuse a text with too many blocks or cells, counting them without the slow parser."""
    starts = islice(_BLOCK_START.finditer(plain), MOST_BLOCKS + 1)
    if sum(len(each[1].split(maxsplit=100)) if each[1] else 1 for each in starts) > MOST_BLOCKS:
        excess = f"{MOST_BLOCKS:,} headings, paragraphs and list items"
    elif plain.count("|") > MOST_CELLS and _DELIMITER_ROW.search(plain):
        excess = f"{MOST_CELLS:,} table cells"
    else:
        return
    raise TooComplexError(
        f"The document has more than {excess}, so its sections, tables and links cannot be read. "
        "Split it, or read it by line number and patch it by quoting its text."
    )


def _front_matter_lines(plain: str) -> int:
    """The parser would read it as a rule and an underlined heading."""
    front = _FRONT_MATTER.match(plain)
    return len(split_lines(front[0])) if front and _FIRST_KEY.match(front[2]) else 0


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt  # slow, and the MCP server imports this module at its start

    # Past its nesting limit the parser skips text, headings included, so the limit is generous.
    return MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"])


def _condensed(tokens: list["Token"], offset: int) -> Iterator[_Block]:
    for opener, token in pairwise(tokens):
        kind, lines = opener.type.removesuffix("_open"), opener.map or token.map
        if lines and (kind in ("heading", "table") or token.type == "inline"):
            depth = int(opener.tag[1]) if kind == "heading" else 0
            start, end = offset + lines[0], offset + lines[1]
            yield _Block(kind, start, end, token.content, depth, opener.level > 0)


def shown(markdown: str) -> str:
    """The words that a reader sees."""
    if not _MARKUP.search(markdown):
        return markdown
    tokens = _parser().parseInline(markdown)[0].children or ()
    return "".join(token.content for token in tokens if token.type in ("text", "code_inline"))


@lru_cache(maxsize=256)
def loosely(markdown: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", shown(markdown)).casefold().split())


def _cells(line: str) -> list[str]:
    row = line.lstrip("> \t").rstrip()
    cells = _CELL_BORDER.split(row.removeprefix("|"))
    return [cell.strip() for cell in (cells if cells[-1] else cells[:-1])]
