"""Reads the imports in source code, and the services that it opens by name."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from slipmark.engines.conflicts.uses import Use

# An unclosed comment or string runs to the end, so that no text is scanned twice.
_QUOTED = r""""(?:\\.|[^"\\\n])*+"?|'(?:\\.|[^'\\\n])*+'?"""
_SLASHES = r"//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)"
_HASH = r"#[^\n]*"
_TRIPLE = r"""\"\"\"(?s:.*?)(?:\"\"\"|\Z)|'''(?s:.*?)(?:'''|\Z)"""
_BACKTICKS = r"`(?:\\(?s:.)|[^`\\])*+`?"

_STRING = r"""["'](?P<name>[^"'\s]{1,200})["']"""
_SERVICE = (
    r"""\b(?:boto3|[sS]ession|botocore)\.(?:client|resource)\(\s*+(?:service_name=)?""" + _STRING
)
_ADDRESS = r"""["'](?:jdbc:)?(?P<name>[a-z][a-z0-9]{1,30})(?:\+\w++)?://"""


class Language(NamedTuple):
    """`ignored` matches comments and long strings. Each import pattern captures `name`."""

    ignored: str
    imports: tuple[str, ...]


_JAVASCRIPT = Language(
    f"{_SLASHES}|{_BACKTICKS}",
    (rf"(?<![\w.$])(?:from|import|(?:require|import)\s*+\()\s*+{_STRING}",),
)
_JVM = Language(f"{_SLASHES}|{_TRIPLE}", (r"^[ \t]*+import +(?:static +)?(?P<name>[\w.]+)",))
_C = Language(_SLASHES, (r'^[ \t]*+# *(?:include|import) *[<"](?P<name>[\w./-]+)',))
_LANGUAGES = {
    "js jsx mjs cjs ts tsx mts cts vue svelte astro": _JAVASCRIPT,
    "py pyi": Language(
        f"{_HASH}|{_TRIPLE}",
        (
            r"^[ \t]*+import +(?P<name>[\w., ]+)",
            r"^[ \t]*+from +(?P<name>\w[\w.]*+) +import +(?P<members>\([\w\s,]*+|[\w, ]*+)",
            rf"\b(?:import_module|__import__)\(\s*+{_STRING}",
        ),
    ),
    "go": Language(
        f"{_SLASHES}|{_BACKTICKS}",
        (r'^[ \t]*+(?:import +)?(?:(?!return\b)[\w.]++ +)?"(?P<name>[\w./~-]+)"[ \t]*$',),
    ),
    "java kt kts scala groovy swift": _JVM,
    "cs fs": Language(
        _SLASHES, (r"^[ \t]*+(?:global )?(?:using|open) +(?:static )?(?P<name>[\w.]++)(?:;|$)",)
    ),
    "rs": Language(
        _SLASHES,
        (r"^[ \t]*+(?:pub +)?(?:use|extern crate) +(?!(?:crate|self|super)\b)(?P<name>\w+)",),
    ),
    "rb rake": Language(_HASH, (rf"^[ \t]*+require[ (]+{_STRING}",)),
    "php": Language(f"{_SLASHES}|{_HASH}", (r"^[ \t]*+use +\\?(?!App\\)(?P<name>[\w\\]+)",)),
    "ex exs": Language(f"{_HASH}|{_TRIPLE}", (r"^[ \t]*+(?:use|import) +(?P<name>[A-Z][\w.]*)",)),
    "dart": Language(_SLASHES, (r"""^[ \t]*+import +["']package:(?P<name>\w+)""",)),
    "c h cc cpp hpp cxx m mm": _C,
    "css scss sass less": Language(r"/\*(?s:.*?)(?:\*/|\Z)", (rf"@(?:import|use) +{_STRING}",)),
}
LANGUAGES = {suffix: each for names, each in _LANGUAGES.items() for suffix in names.split()}

_OWN_CODE = ("./", "../", "/", "@/", "~/", "#", "src/", "src.", "app.", "$")


def source_uses(text: str, language: Language) -> Iterator[Use]:
    """Yield the imports of other people's packages, outside comments and sentences."""
    code = _ignoring(language.ignored).sub(_blank, text)
    for pattern in language.imports:
        for found, line in _matches(pattern, code):
            for name in _imported(found):
                if not name.startswith(_OWN_CODE):
                    yield Use("import", name, line)
    for pattern in (_SERVICE, _ADDRESS):
        for found, line in _matches(pattern, code):
            yield Use("setting", found["name"], line)


@cache
def _ignoring(ignored: str) -> re.Pattern[str]:
    return re.compile(f"{ignored}|(?P<string>{_QUOTED})")


def _blank(found: re.Match[str]) -> str:
    """Keep a string that could be a name. Anything else leaves only its line breaks."""
    if found["string"] and " " not in found[0]:
        return found[0]
    return "\n" * found[0].count("\n") or " "


def _matches(pattern: str, code: str) -> Iterator[tuple[re.Match[str], int]]:
    line, counted = 1, 0
    for found in re.finditer(pattern, code, re.MULTILINE):
        line, counted = line + code.count("\n", counted, found.start("name")), found.start("name")
        yield found, line


def _imported(found: re.Match[str]) -> list[str]:
    """Split `import a, b as c`, and give `from a import b` as `a.b` too."""
    names = _listed(found["name"])
    members = _listed(found.groupdict().get("members") or "")
    return names + [f"{names[0]}.{each}" for each in members if each.islower()]


def _listed(text: str) -> list[str]:
    return [each.split()[0] for each in text.lstrip("(").split(",") if each.strip()]
