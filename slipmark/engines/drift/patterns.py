"""JavaScript's regular expressions, which packs are written in, searched under a time limit."""

import re
from functools import lru_cache

import regex

from slipmark.errors import InputError

SECONDS = 2
LONGEST = 10_000
# The library unrolls counted repeats as it compiles, where no time limit applies.
_MOST_UNROLLED = 100_000

_SLASHED = re.compile(r"/(.+)/([dgimsuvy]*)", re.DOTALL)
_ESCAPE = (
    r"\\(?:u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}"
    r"|x[0-9a-fA-F]{2}|c[A-Za-z]|0[0-7]{0,2}|%s.)"
)
_UNICODE_ESCAPE = r"u\{[0-9a-fA-F]+\}|[pP]\{[\w=]+\}|"
_COUNT = r"(?:[*+?]|\{(?P<least>[0-9]+)(?:,[0-9]*)?\})\??"
_BREAKS = r"\n\r\u2028\u2029"
_SETS = {
    "d": "0-9",
    "D": r"\x00-/:-\U0010ffff",
    "w": "A-Za-z0-9_",
    # Less the four letters that match an ASCII one when case is ignored.
    "W": r"\x00-/:-@\[-\^`{-\u012f\u0132-\u017e\u0180-\u2129\u212b-\U0010ffff",
    "s": r"\s\ufeff",
    "S": r"\S",
}
_WORD = "(?-i:[A-Za-z0-9_])"
_BOUNDARY = f"(?:(?<={_WORD})(?!{_WORD})|(?<!{_WORD})(?={_WORD}))"


class PatternError(InputError):
    """It does not compile, or did not finish."""


def split(pattern: str, default_flags: str) -> tuple[str, str]:
    """The body and flags of `/body/flags`, or of a bare body."""
    slashed = _SLASHED.fullmatch(pattern)
    return (slashed[1], slashed[2]) if slashed else (pattern, default_flags)


def finds(body: str, flags: str, text: str, seconds: float = SECONDS) -> bool:
    try:
        compiled = _compile(body, flags)
    except (regex.error, ValueError, OverflowError, RecursionError) as error:
        cause = getattr(error, "msg", error)
        raise PatternError(
            f"The regex /{body[:200]}/ is not valid ({cause}); correct it."
        ) from None
    try:
        return compiled.search(text, timeout=seconds, concurrent=True) is not None
    except (TimeoutError, MemoryError):
        raise PatternError(
            f"The regex /{body[:200]}/ ran past its time limit of {seconds:g} s; rewrite it "
            "without nested or overlapping repeats."
        ) from None


@lru_cache(maxsize=512)
def _compile(body: str, flags: str) -> "regex.Pattern[str]":
    if len(body) > LONGEST:
        raise ValueError(f"it is longer than {LONGEST:,} characters")
    escape = _ESCAPE % (_UNICODE_ESCAPE if {"u", "v"} & set(flags) else "")
    tokens = (
        rf"(?P<count>{_COUNT})|(?P<open>\((?:\?(?:[:=!]|<[=!]|<\w+>|[i-]+:))?)"
        rf"|\[(?:\\.|[^\]\\])*\]|\\k<\w+>|\\[1-9][0-9]?|{escape}|."
    )
    parts, sizes, last = [], [0], 0
    for token in re.finditer(tokens, body, re.DOTALL):
        text = token[0]
        if token["count"]:
            if not last:
                raise ValueError(f"`{text}` has nothing to repeat")
            sizes[-1] += last * max(int(token["least"] or 1) - 1, 0)
            last = 0
        elif token["open"]:
            sizes.append(1)
            last = 0
        else:
            last = sizes.pop() if text == ")" and len(sizes) > 1 else int(text not in "|^$")
            sizes[-1] += last
            text = _atom(text, flags, escape)
        parts.append(text)
    if sum(sizes) > _MOST_UNROLLED:
        raise ValueError("its repeat counts are too large")
    source = "".join(parts)
    anchored = rf"\A(?:{source})" if "y" in flags else source
    return regex.compile(anchored, regex.V0 | (regex.IGNORECASE if "i" in flags else 0))


def _atom(text: str, flags: str, escape: str) -> str:
    fixed = {
        ".": "(?s:.)" if "s" in flags else f"[^{_BREAKS}]",
        "^": f"(?<![^{_BREAKS}])" if "m" in flags else r"\A",
        "$": f"(?![^{_BREAKS}])" if "m" in flags else r"\Z",
        r"\b": _BOUNDARY,
        r"\B": f"(?!{_BOUNDARY})",
        "[]": "(?!)",
        "[^]": "(?s:.)",
    }
    if text in fixed:
        return fixed[text]
    if text in (")", "|", "[", "\\"):
        return text
    if text[0] == "[":
        return _class(text[1:-1], escape)
    if reference := re.fullmatch(r"\\(?:k<(\w+)>|([1-9][0-9]?))", text):
        # A group that took no part matches the empty string.
        group = reference[1] or reference[2]
        return rf"(?({group})\g<{group}>|)"
    return f"[{_member(text)}]" if _is_set(text) else _member(text)


def _class(inside: str, escape: str) -> str:
    negated = inside.startswith("^")
    members = []
    pairs = re.finditer(f"({escape}|.)(?:-({escape}|.))?", inside[negated:], re.DOTALL)
    for low, high in (pair.groups() for pair in pairs):
        dash = r"\-" if high and (_is_set(low) or _is_set(high)) else "-"
        members.append(_member(low) + dash + _member(high) if high else _member(low))
    union = "".join(members)
    if negated and r"\s" in union and r"\S" in union:
        return "(?!)"  # the library takes [^\s\S] for any character
    return f"[{'^' * negated}{union}]"


def _is_set(text: str) -> bool:
    return text[1:] in _SETS


def _member(text: str) -> str:
    """One character or escape, in a form that means the same inside a class."""
    name = text[1:]
    if name in _SETS:
        return _SETS[name]
    if name.startswith(("p{", "P{")):
        return text
    return f"\\U{ord(_character(name) if name else text):08x}"


def _character(escaped: str) -> str:
    if escaped[0] == "0":
        return chr(int(escaped, 8))
    if len(escaped) == 1:
        return dict(zip("bfnrtv", "\b\f\n\r\t\v", strict=True)).get(escaped, escaped)
    if escaped[0] == "c":
        return chr(ord(escaped[1]) % 32)
    units = "".join(chr(int(digits, 16)) for digits in re.findall(r"[0-9a-fA-F]+", escaped))
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
