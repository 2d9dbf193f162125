"""AsciiDoc and reStructuredText as Markdown, as far as a decision record needs: headings, links,
code and comments."""

import re

_UNDERLINED = re.compile(
    r"^(?:([=~^*#+\"'`-])\1{2,} *\n *)?(\S.*)\n([=~^*#+\"'`-])\3{2,} *$", re.MULTILINE
)


def from_asciidoc(text: str) -> str:
    text = re.sub(r"(?m)^(?://.*|\[[a-z\[#].*\])\n", "", text)
    text = re.sub(r"(?m)^(?:-{4}|\.{4}|/{4})$", "```", text)
    text = re.sub(r"(?m)^=+(?= )", lambda match: "#" * len(match[0]), text)
    text = re.sub(r"\b(?:xref|link):([^\s\[]{1,500})\[([^\]]{0,300})\]", r"[\2](\1)", text)
    return re.sub(r"<<([^\s,<>]{1,500}),? ?([^<>]{0,300})>>", r"[\2](\1)", text)


def from_rst(text: str) -> str:
    levels: dict[tuple[str | None, str], int] = {}  # a style's rank is the order of its first use

    def heading(found: re.Match[str]) -> str:
        level = levels.setdefault((found[1], found[3]), len(levels) + 1)
        return f"{'#' * level} {found[2]}"

    text = _UNDERLINED.sub(heading, re.sub(r"(?m)^\.\. .*\n", "", text))
    text = re.sub(r"(?::\w{1,9}:)?`([^`<]{1,300}) <([^`>]{1,500})>`_*", r"[\1](\2)", text)
    return re.sub(r":doc:`([^`]{1,500})`", r"[\1](\1)", text)


AS_MARKDOWN = {".adoc": from_asciidoc, ".asciidoc": from_asciidoc, ".rst": from_rst}
