"""Fonts for names in any script. A character that none of them has prints as its code."""

import unicodedata
from collections.abc import Collection
from importlib.resources import files
from pathlib import Path

import regex
import typst
from fontTools.ttLib import TTFont, TTLibError

BODY = "Noto Sans"

_PACKAGES = ("manimgx_fonts", "manimgx_fonts_cjk")
# Characters that could reorder or hide their neighbours, or that a PDF may not hold.
_UNPRINTABLE = regex.compile(r"[\p{Cc}\p{Cs}\p{Co}\p{Cn}\u2028-\u202e\ufeff]")
_SHAPING_ONLY = regex.compile(r"\p{Default_Ignorable_Code_Point}")
_CLUSTER = regex.compile(r"\X")


class Fonts:
    """The packaged fonts, and those of the system's that have what they lack for `characters`."""

    def __init__(self, characters: Collection[str]) -> None:
        self.lacking: set[str] = set()
        self._folders = [Path(str(files(each))) for each in _PACKAGES]
        self._glyphs: dict[str, set[str]] = {}
        wanted = {c for c in characters if not (_UNPRINTABLE.match(c) or _SHAPING_ONLY.match(c))}
        packaged = self.for_typst(embedded=False).fonts()
        for font in sorted(packaged, key=lambda each: (each.family != BODY, each.family)):
            self._add(font, wanted)
        if missing := wanted.difference(*self._glyphs.values()):
            for font in typst.Fonts(include_embedded_fonts=False).fonts():
                if font.path and self._add(font, wanted, needed=missing):
                    self._folders.append(Path(font.path).parent)
                    missing -= self._glyphs[font.family]
        self._unprintable = missing

    @property
    def families(self) -> list[str]:
        # Han characters fall to the Simplified Chinese forms unless the template picks others.
        return sorted(self._glyphs, key=lambda name: ("CJK" in name, not name.endswith("SC")))

    def for_typst(self, *, embedded: bool = True) -> typst.Fonts:
        return typst.Fonts(False, embedded, list(dict.fromkeys(self._folders)))

    def printable(self, text: str) -> str:
        if text.isascii() and text.isprintable():
            return text
        return "".join(map(self._cluster, _CLUSTER.findall(text)))

    def _cluster(self, cluster: str) -> str:
        """A letter and its marks are set in one font, so one must have them all."""
        visible = set(_SHAPING_ONLY.sub("", cluster))
        if not _UNPRINTABLE.search(cluster):
            if any(visible <= each for each in self._glyphs.values()):
                return cluster
            self.lacking |= visible & self._unprintable
        return "".join(
            each if each.isascii() and each.isprintable() else f"[U+{ord(each):04X}]"
            for each in cluster
        )

    def _add(self, font: typst.FontInfo, wanted: set[str], needed: set[str] | None = None) -> bool:
        if font.family in self._glyphs or font.style != "normal" or needed == set():
            return False
        try:
            with TTFont(font.path, fontNumber=font.index, lazy=True) as opened:
                mapped = opened.getBestCmap() or {}
        except (TTLibError, OSError, KeyError):
            return False
        has = {each for each in wanted if ord(each) in mapped}
        if needed is not None and needed.isdisjoint(has):
            return False
        self._glyphs[font.family] = has
        return True


def advice(lacking: Collection[str]) -> str:
    example = min(lacking)
    return (
        f"No installed font has {unicodedata.name(example, 'a character')}"
        + (f" or {len(lacking) - 1:,} more" if len(lacking) > 1 else "")
        + f", so the pages show codes like [U+{ord(example):04X}]; the attached JSON has the text. "
        "Install a font for that script (on Debian, fonts-noto-core) and make the pack again."
    )
