"""A Markdown document as front matter and sections of plain text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import unescape
from itertools import pairwise
from typing import Literal
from urllib.parse import unquote

import yaml
from markdown_it import MarkdownIt
from markdown_it.token import Token

from slipmark.workflows.importing.source import COLOUR

_PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_FRONT = re.compile(r"\s*(---|\+\+\+)[ \t]*\n(.*?\n)??(?:\1|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_SETTING = re.compile(r"^([\w -]+?) *[:=] *(.*)$", re.MULTILINE)
_TIGHT_HEADING = re.compile(r"^(#{2,6})(?=[A-Z])", re.MULTILINE)
_BOLD_LINE = re.compile(r"(\*\*|__)([^*_\n]{1,40}?):?\1:?")
_BOLD_START = re.compile(r"(\*\*|__)(.{1,200}?):?\1")
_LABELS = re.compile(
    r"status|context|decision|consequences|rationale"
    r"|(?:considered |rejected )?(?:options|alternatives)(?: considered)?",
    re.IGNORECASE,
)
_BADGE = re.compile(r"/badge/status-([^-]+)-", re.IGNORECASE)
_TAG = re.compile(r"<[^<>]*>")
_LOWEST = 7  # a line in bold, used as a heading


@dataclass(frozen=True)
class Block:
    """`linked` is `text` with its links kept, as [words](target).

    `depth` counts the lists around it, `number` is an item's in an ordered list, and `bold` is
    what it begins with in bold.
    """

    kind: Literal["paragraph", "item", "row", "code"]
    text: str
    linked: str
    depth: int = 0
    number: str = ""
    bold: str = ""
    quote: bool = False

    @property
    def flat(self) -> str:
        return " ".join(self.text.split())


@dataclass(eq=False)
class Section:
    level: int
    heading: str
    blocks: list[Block] = field(default_factory=list)
    parent: "Section | None" = None

    @property
    def name(self) -> str:
        """The heading without its numbering and decoration."""
        return re.sub(r"^[\W\d]+|\W+$", "", self.heading[:200])


@dataclass(frozen=True)
class Outline:
    """The first section is what stands above any heading."""

    front: dict[str, object]
    sections: list[Section]

    def named(self, pattern: str) -> Iterator[list[Section]]:
        """Each section whose heading matches, followed by those beneath it."""
        for start, section in enumerate(self.sections):
            if re.fullmatch(pattern, section.name, re.IGNORECASE):
                end = start + 1
                while end < len(self.sections) and self.sections[end].level > section.level:
                    end += 1
                yield self.sections[start:end]


def outline(text: str) -> Outline:
    text = COLOUR.sub("", text).replace("\xa0", " ")
    front = _FRONT.match(text)
    body = _TIGHT_HEADING.sub(r"\1 ", text[front.end() :] if front else text)
    return Outline(_front_matter(front[2] or "") if front else {}, _sections(_PARSER.parse(body)))


def _front_matter(text: str) -> dict[str, object]:
    try:
        loaded = yaml.load(text, yaml.BaseLoader)  # builds only strings, lists and mappings
    except (yaml.YAMLError, RecursionError):
        loaded = None
    # People write `status: superseded by: [5](…)`, which is not YAML.
    pairs = loaded.items() if isinstance(loaded, dict) else _SETTING.findall(text)
    return {name.lower(): value for name, value in pairs}


def _sections(tokens: list[Token]) -> list[Section]:
    sections = [Section(0, "")]
    depth, quotes, number = 0, 0, ""
    cells: list[Token] = []
    for before, token in pairwise([Token("", "", 0), *tokens]):
        blocks = sections[-1].blocks
        if token.type in ("list_item_open", "list_item_close"):
            depth, number = depth + token.nesting, token.info
        elif token.type in ("blockquote_open", "blockquote_close"):
            quotes += token.nesting
        elif token.type in ("fence", "code_block"):
            blocks.append(Block("code", token.content, ""))
        elif token.type == "html_block":
            blocks += _html_rows(token.content)
        elif token.type == "tr_close":
            text, linked = (" | ".join(_text(c, links) for c in cells) for links in (False, True))
            blocks.append(Block("row", text, linked))
            cells = []
        elif token.type != "inline":
            continue
        elif before.type in ("th_open", "td_open"):
            cells.append(token)
        elif before.type == "heading_open":
            sections.append(Section(int(before.tag[1]), _text(token, links=False)))
        elif not depth and _is_label(token.content):
            sections.append(Section(_LOWEST, _text(token, links=False)))
        elif (linked := _text(token, links=True)).strip():
            text, bold = _text(token, links=False), _BOLD_START.match(token.content)
            lead = re.sub(r"\]\([^)]*\)|[\[`]", "", bold[2]) if bold else ""
            blocks.append(
                Block(
                    "item" if depth else "paragraph", text, linked, depth, number, lead, quotes > 0
                )
            )
            number = ""
    for above, section in pairwise(sections[1:]):
        parent: Section | None = above
        while parent and parent.level >= section.level:
            parent = parent.parent
        section.parent = parent
    return sections


def _html_rows(markup: str) -> Iterator[Block]:
    """Confluence's tables come out of a converter as HTML."""
    for row in [] if markup.lstrip().startswith("<!--") else re.split(r"<tr\b", markup)[1:]:
        cells = re.split(r"<t[dh]\b[^<>]*>", row)[1:]
        text = " | ".join(" ".join(unescape(_TAG.sub(" ", cell)).split()) for cell in cells)
        yield Block("row", text, text)


def _is_label(markup: str) -> bool:
    bold = _BOLD_LINE.fullmatch(markup)
    return bool(bold and _LABELS.fullmatch(bold[2]))


def _text(inline: Token, links: bool) -> str:
    """Without what is struck through. A status badge counts as its words."""
    parts, struck, target = [], 0, ""
    for token in inline.children or ():
        if token.type in ("s_open", "s_close"):
            struck += token.nesting
        elif struck:
            continue
        elif token.type in ("text", "code_inline"):
            parts.append(token.content)
        elif token.type in ("softbreak", "hardbreak") or token.content.startswith("<br"):
            parts.append("\n")
        elif token.type == "image" and (badge := _BADGE.search(str(token.attrs["src"]))):
            parts.append(f"Status: {unquote(badge[1])}")
        elif token.type == "link_open" and links:
            parts.append("[")
            target = str(token.attrs["href"])
        elif token.type == "link_close" and links:
            parts.append(f"]({target})")
    return "".join(parts).strip()
