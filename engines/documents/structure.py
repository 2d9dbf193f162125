"""What Markdown makes of a text: its sections, tables and links."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from engines.documents.paths import folded
from engines.documents.text import Text

# Past its nesting limit the parser skips text, headings included, so the limit is generous.
_PARSER = MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"])
_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\n((?:.*\n)*?)(?:\1|\.\.\.)[ \t]*(?:\n|\Z)")
_FIRST_KEY = re.compile(r"(?:[ \t]*(?:#.*)?\n)*+(?:[\w\"'$@][^\n:=]*(?::\s|=)|[\[{])")
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_NAMED_ID = re.compile(r"""\b(?:id|name)=["']([^"'\n]+)["']|\{#([\w-]+)\}""")
_UNDEFINED_REFERENCE = re.compile(r"\[[^\[\]]+\]\[[^\[\]]*\]")
_MARKUP = re.compile(r"[*_`~\[<&\\]")
_HASHES = re.compile(r"(#{1,6})[ \t]+(.*?)(?:[ \t]#+)?")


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


class Structure:
    """Parses on first use, for most patches need none of this."""

    def __init__(self, text: Text) -> None:
        self.text = text
        self._references: dict[str, Any] = {}

    @cached_property
    def sections(self) -> list[Section]:
        sections: list[Section] = []
        above: list[Section] = []
        for at, token in enumerate(self._blocks):
            # A heading in a quotation or a list item starts no section.
            if token.type != "heading_open" or token.level or not token.map:
                continue
            level, line = int(token.tag[1]), token.map[0] + 1
            while above and above[-1].level >= level:
                above.pop().end_line = line - 1
            title = " ".join(self._blocks[at + 1].content.split())
            underlined, parent = "#" not in token.markup, above[-1] if above else None
            above.append(Section(title, level, line, len(self.text.lines), underlined, parent))
            sections.append(above[-1])
        return sections

    def called(self, name: str) -> list[Section]:
        return [section for section in self.sections if section.is_called(name.strip())]

    @cached_property
    def tables(self) -> list[Table]:
        tables = []
        for token in self._blocks:
            if token.type == "table_open" and token.map:
                header, _, *rows = map(_cells, self.text.lines[slice(*token.map)])
                tables.append(Table(token.map[0] + 1, header, rows))
        return tables

    def stray_rows(self) -> Iterator[str]:
        """Lines written as table rows that are read as a paragraph."""
        for at, token in enumerate(self._blocks):
            if token.type == "paragraph_open":
                yield from re.findall(r"(?m)^[ \t]*\|.*", self._blocks[at + 1].content)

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
        for at, token in enumerate(self._blocks):
            if token.type == "heading_open":
                title = folded(shown(self._blocks[at + 1].content))
                slug = re.sub(r"[^\w -]", "", title).replace(" ", "-")
                found.add(f"{slug}-{seen[slug]}" if seen[slug] else slug)
                seen[slug] += 1
        return found

    @cached_property
    def _blocks(self) -> list[Token]:
        # The parser would take a lone CR for a line ending, and front matter for a heading.
        source = self.text.plain.replace("\r", " ")
        front = _FRONT_MATTER.match(source)
        if front and _FIRST_KEY.match(front[2]):
            source = "\n" * front[0].count("\n") + source[front.end() :]
        tokens: list[Token] = []
        _PARSER.block.parse(source, _PARSER, self._references, tokens)
        return tokens

    def _inlines(self) -> Iterator[Token]:
        for block in self._blocks:
            if block.type == "inline" and "[" in block.content:
                yield from _PARSER.parseInline(block.content, self._references)[0].children or ()


def shown(markdown: str) -> str:
    """The words that a reader sees."""
    if not _MARKUP.search(markdown):
        return markdown
    tokens = _PARSER.parseInline(markdown)[0].children or ()
    return "".join(token.content for token in tokens if token.type in ("text", "code_inline"))


def loosely(markdown: str) -> str:
    return " ".join(folded(shown(markdown)).split())


def _cells(line: str) -> list[str]:
    row = line.lstrip("> \t").rstrip()
    cells = _CELL_BORDER.split(row.removeprefix("|"))
    return [cell.strip() for cell in (cells if cells[-1] else cells[:-1])]
