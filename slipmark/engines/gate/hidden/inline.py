"""The allowlist within one paragraph, heading or table cell."""

import re
from collections.abc import Iterator, Sequence

from markdown_it.token import Token

from slipmark.engines.gate.hidden.findings import Finding, Lines
from slipmark.engines.gate.hidden.formats import BEGIN_MARKER, END_MARKER

_PLAIN = frozenset(
    {"text", "text_special", "softbreak", "hardbreak", "code_inline", "link_close"}
    | {f"{style}_{side}" for style in ("strong", "em", "s") for side in ("open", "close")}
)
_BARE_ADDRESS = r"(?<![^\s<\0])(?=[^\s<\0]*?(?:://|www\.))[^\s<\0]*+"
DEFINITION = re.compile(
    r"^[ \t]{0,99}(?:\[[ xX]\][ \t]{1,99})?\[(?:[^\[\]\\]|\\[\s\S]){1,1000}+\]:", re.MULTILINE
)
# GitHub starts a table where our parser needs a `|` in the header, and drops the extra cells.
_TABLE_RULE = re.compile(r"(?<=\n)(?=[^\n|:]*+[|:])[^\S\n]*+[ :|]*+-(?:[:|-]|[^\S\n])*+$", re.M)
_IN_SOURCE = {
    "a link or footnote definition": DEFINITION,
    "a table's rule under no matching header": _TABLE_RULE,
    # GitHub takes the backslash for part of the address, which sets the tag free.
    "HTML after a bare address": re.compile(rf"{_BARE_ADDRESS}(?<=\\)<", re.ASCII),
}
# What our parser took for text, but GitHub's might not.
_LOOKALIKES = {
    "HTML": re.compile(r"<\?|<![A-Za-z\[]|</?[A-Za-z][A-Za-z0-9-]*+(?:\s[^<>]*+)?/?>"),
    "an image": re.compile(r"!\[[^\[\]]*+\]\("),
    "a link title": re.compile(r"\]\(\s*+[^\s]{0,500}+\s++[\"'(]"),
    "a code fence inside text": re.compile(r"^(?:```|~~~)", re.MULTILINE),
}
# GitHub pairs backticks differently after a stray one, or one that ends a bare address.
_UNSURE_CODE = re.compile(rf"`|{_BARE_ADDRESS}\0", re.ASCII)


def check_inline(inline: Token, first_line: int) -> Iterator[Finding]:
    children = inline.children or []
    yield from _outside_allowlist(children, first_line)
    source_lines = Lines(inline.content, first_line)
    for reason, pattern in _IN_SOURCE.items():
        for found in pattern.finditer(inline.content):
            yield Finding(source_lines.at(found.start()), reason)
    prose = _flatten(children)
    if _UNSURE_CODE.search(prose):
        prose = _flatten(children, code=True)
    lines = Lines(prose, first_line)
    for reason, pattern in _LOOKALIKES.items():
        for found in pattern.finditer(prose):
            yield Finding(lines.at(found.start()), reason)
    if "$" in inline.content or "&" in inline.content:
        yield from _mathematics(children, first_line)


def _outside_allowlist(children: Sequence[Token], line: int) -> Iterator[Finding]:
    for index, token in enumerate(children):
        if token.type == "link_open":
            if reason := _link_fault(token, children[index + 1 : index + 3]):
                yield Finding(line, reason)
        elif token.type == "html_inline":
            # Comments are reported from the source, closed or not.
            if not token.content.startswith("<!--"):
                yield Finding(line, "HTML (put it in backticks to show it)")
            elif token.content not in (BEGIN_MARKER, END_MARKER):
                yield Finding(line, "an HTML comment")
        elif token.type not in _PLAIN:
            yield Finding(line, "an image" if token.type == "image" else token.type)
        line += token.content.count("\n") + token.type.endswith("break")


def _link_fault(link: Token, following: Sequence[Token]) -> str | None:
    if link.attrs.get("title"):
        return "a link title"
    address = str(link.attrs["href"]).lower()
    if link.markup == "autolink" and not address.startswith(("https://", "http://", "mailto:")):
        return "an autolink that is not a web or mail address"
    for token in following:
        if token.type == "link_close":
            return "a link with no text"
        if token.content.strip() or token.nesting:
            break
    return None


def _flatten(children: Sequence[Token], *, code: bool = False) -> str:
    """The unescaped text, with NUL for each code span unless `code` asks for its contents."""
    parts = []
    for token in children:
        if token.type == "text":
            parts.append(token.content)
        elif token.type == "code_inline":
            parts.append(f" {token.content} " if code else "\0")
        else:
            parts.append("\n" if token.type.endswith("break") else "_")
    return "".join(parts)


def _mathematics(children: Sequence[Token], first_line: int) -> Iterator[Finding]:
    """TeX can draw text in white or not at all. Prices and shell variables never close a formula.

    GitHub looks for formulas after Markdown is done, so an escaped dollar sign counts too.
    """
    text = "".join(
        f"`{token.content.replace('$', '')}`"
        if token.type == "code_inline"
        else ("\n" if token.type.endswith("break") else token.content or token.markup)
        for token in children
    )
    first, last = text.find("$"), text.rfind("$")
    if first == last:
        return
    ends = [found.start() for found in re.finditer(r"\$(?![\w{(])", text, re.ASCII)]
    opening = re.search(r"\$[^\s$]", text)
    closed = opening and any(end > opening.start() and not text[end - 1].isspace() for end in ends)
    commented = ends and "%" in text[first : ends[-1]]
    if closed or commented or text.count("$$") > 1 or re.search(r"\\[A-Za-z]", text[first:last]):
        line = first_line + text.count("\n", 0, first)
        yield Finding(line, "a formula between dollar signs (put it in backticks to show it)")
