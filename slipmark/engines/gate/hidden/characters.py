"""Characters that take no space on a screen, and lines that push text off it."""

import html
import re
import unicodedata
from collections.abc import Iterator

from slipmark.engines.gate.hidden.findings import Finding, Lines

MAX_EMPTY_LINES = 19

_INVISIBLE = (
    r"[\x00-\x08\x0e-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f"
    r"\u200b-\u200f\u2028-\u202e\u2060-\u206f\u2800\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff9-\ufffb"
    r"\U0001d173-\U0001d17a\U000e0000-\U000e007f\U000e0100-\U000e01ef]"
)
PICTOGRAPH = (
    r"[\xa9\xae\u203c\u2049\u2122\u2139\u2194-\u21aa\u231a-\u23ff\u24c2\u25aa-\u27bf\u2934\u2935"
    r"\u2b05-\u2b55\u3030\u303d\u3297\u3299\U0001f000-\U0001faff]"
)
_JOINING_SCRIPT = r"[\u0620-\u06ff\u0900-\u0dff]"
_FLAGS = "|".join(
    "\U0001f3f4" + "".join(chr(0xE0000 + ord(letter)) for letter in region) + "\U000e007f"
    for region in ("gbeng", "gbsct", "gbwls")
)
# Each of these changes how its visible neighbour is drawn, and none can be repeated to spell.
_SPELLING = (
    rf"{_FLAGS}"
    rf"|(?<={PICTOGRAPH})(?:\ufe0f?\u200d(?={PICTOGRAPH})|[\ufe0e\ufe0f])"
    r"|(?<=[0-9#*])\ufe0f(?=\u20e3)"
    rf"|(?<={_JOINING_SCRIPT})[\u200c\u200d](?={_JOINING_SCRIPT})"
)
_SUSPECT = re.compile(rf"{_SPELLING}|(?P<invisible>{_INVISIBLE})")
_ENTITY = re.compile(r"&(?:#0*(\d{1,7})|#[xX]0*([0-9a-fA-F]{1,6})|\w{2,32});")
_FILLER = re.compile(rf"[\s\\]|{_INVISIBLE}|<br\s{{0,9}}/?>", re.IGNORECASE)


def invisible_characters(text: str) -> Iterator[Finding]:
    lines = Lines(text)
    reported = 0
    for found in _SUSPECT.finditer(text):
        if found["invisible"] and (line := lines.at(found.start())) > reported:
            reported = line
            yield Finding(line, f"an invisible character, {_name(found[0])}")


def invisible_entities(text: str) -> Iterator[Finding]:
    lines = Lines(text)
    for found in _ENTITY.finditer(text):
        if invisible := re.search(_INVISIBLE, _character(found)):
            reason = f"an invisible character written as an entity, {_name(invisible[0])}"
            yield Finding(lines.at(found.start()), reason)


def padding(text: str) -> Iterator[Finding]:
    empty = 0
    for number, line in enumerate(text.split("\n"), start=1):
        if not _FILLER.sub("", _ENTITY.sub(_character, line)):
            empty += 1
            continue
        if empty > MAX_EMPTY_LINES:
            yield Finding(number, f"text below {empty} empty-looking lines")
        empty = 0


def _character(entity: re.Match[str]) -> str:
    decimal, hexadecimal = entity.groups()
    if not (decimal or hexadecimal):
        return html.unescape(entity[0])
    # html.unescape would drop a control character, which is what we are looking for.
    return chr(min(int(decimal) if decimal else int(hexadecimal, 16), 0x10FFFF))


def _name(character: str) -> str:
    return f"U+{ord(character):04X} {unicodedata.name(character, '')}".rstrip()
