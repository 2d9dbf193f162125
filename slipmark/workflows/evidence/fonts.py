"""Typst's and the system's fonts. A character that none of them has prints as its code."""

import json
import unicodedata
from collections.abc import Collection, Iterable

import regex
import typst

from slipmark.util.text import some

# The first that is installed sets the body. Typst itself brings the last.
_BODY = ("Noto Sans", "Helvetica Neue", "Segoe UI", "Arial", "Liberation Sans", "Libertinus Serif")
# Han characters take the Simplified Chinese forms unless the template picks others. For any
# other script, Typst finds a font.
_PREFERRED = ("Noto Sans CJK SC", "Noto Color Emoji")
# Characters that could reorder or hide their neighbours, or that a PDF may not contain.
_UNPRINTABLE = regex.compile(r"[\p{Cc}\p{Cs}\p{Co}\p{Cn}\u2028-\u202e\ufeff]")
_SHAPING_ONLY = regex.compile(r"\p{Default_Ignorable_Code_Point}")
_JOINING = regex.compile(r"[\p{M}\p{Default_Ignorable_Code_Point}]")
_TRIED_AT_ONCE = 1_000
_CLUSTER = regex.compile(r"\X")
_PROBE = b"""
#let (fonts, texts) = json(bytes(sys.inputs.data))
#set document(date: datetime.today())
#set text(font: fonts)
#for each in texts [#each \\ #strong(each) (#each) ]
"""


class Fonts:
    """The fonts for a document, and which characters of its `texts` they lack."""

    def __init__(self, texts: Iterable[str]) -> None:
        self.installed = typst.Fonts()
        present = set(self.installed.families())
        body = next(each for each in _BODY if each in present)
        self.families = [body, *(each for each in _PREFERRED if each in present)]
        wide = {text for text in texts if not text.isascii()}
        # A letter and its marks are set in one font, so they are tried together.
        clusters = {each for text in wide for each in _CLUSTER.findall(text)}
        self._undrawn = self._without_font(
            sorted(each for each in clusters if not (each.isascii() or _UNPRINTABLE.search(each)))
        )
        visible = _SHAPING_ONLY.sub("", "".join(self._undrawn))
        self.lacking = {each for each in visible if not each.isascii()}
        # A stray mark or joiner may be drawn alone and refused beside its neighbours.
        joined = {self._by_cluster(text) for text in wide if _JOINING.search(text)}
        self._refused = self._without_font(sorted(joined))

    def printable(self, text: str) -> str:
        """Return one of the texts, with codes in place of what cannot be printed."""
        if text.isascii() and text.isprintable():
            return text
        text = self._by_cluster(text)
        return _codes(text) if text in self._refused else text

    def _by_cluster(self, text: str) -> str:
        return "".join(
            _codes(each) if each in self._undrawn or _UNPRINTABLE.search(each) else each
            for each in _CLUSTER.findall(text)
        )

    def _without_font(self, texts: list[str]) -> set[str]:
        """Return those that Typst refuses, by halving."""
        if not texts or (len(texts) <= _TRIED_AT_ONCE and self._draws(texts)):
            return set()
        if not (half := len(texts) // 2):
            return set(texts)
        return self._without_font(texts[:half]) | self._without_font(texts[half:])

    def _draws(self, texts: list[str]) -> bool:
        """Return whether Typst has every glyph. Under PDF/A it stops at one that it lacks."""
        data = json.dumps([self.families, texts])
        probe = typst.Compiler(_PROBE, font_paths=self.installed, sys_inputs={"data": data})
        try:
            probe.compile(format="pdf", pdf_standards=["a-3b"], pdf_tags=False)
        except typst.TypstError:
            return False
        return True


def _codes(text: str) -> str:
    return "".join(
        each if each.isascii() and each.isprintable() else f"[U+{ord(each):04X}]" for each in text
    )


def advice(lacking: Collection[str]) -> str:
    """Return a note that names the characters with no font, and what to install."""
    names = [f"{unicodedata.name(each, '')} {_codes(each)}".strip() for each in sorted(lacking)]
    return (
        f"No installed font has {some(names)}, so the pages show the codes; the attached JSON has "
        "the text. Install the Noto fonts (on Debian or Ubuntu: fonts-noto-core, fonts-noto-cjk "
        "and fonts-noto-color-emoji) and make the pack again."
    )
