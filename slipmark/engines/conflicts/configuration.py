"""Reads dependencies, images, resources, commands and settings from configuration files.

Files are read a line at a time rather than parsed, since a finding needs its line, and a
template or a file that is half edited must still be read.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from slipmark.engines.conflicts.shell import command_uses
from slipmark.engines.conflicts.uses import Kind, Use

_COMMENT = re.compile(r"""("(?:\\.|[^"\\])*+"|'[^']*+')|(?:^|(?<=\s))(?:#|//).*""")
_SECTION = re.compile(r"\[\[?([\w.:\"' -]+)\]\]?")
_PAIR = re.compile(
    r"""(?:- +|export +)?(?:"([^"]*+)"|'([^']*+)'|([\w./@-]++))"""
    r""" *+(?:=|:(?= |$)|(?<=["']):) *+(.*)"""
)
_BLOCK = re.compile(r"""([\w-]++) *+(?:"?([\w./-]++)"?)?[^{=:]*+\{""")
_ITEM = re.compile(r""""([^"]*+)"|'([^']*+)'|([^\s,\[\]{}"'][^,\[\]{}]*+)""")
_PACKAGE = re.compile(r"@?\w[\w./-]*")
_ADDRESS = re.compile(r"(?:jdbc:)?([a-z][a-z0-9]{1,30})(?:\+\w++)?://")

# What is listed under these is being kept out, or is a note for people.
_NOT_USED = re.compile(
    r"ignor|exclu|den(?:y|ied)|\bban|restrict|forbid|disallow|block(?:ed|list)|remov|deprecat"
    r"|overrides|resolutions|keywords|\btags\b|labels|annotations|classifiers|descri|comment"
    r"|message|summary|\bnotes?\b|\btitle\b|\bpaths?\b|branches|\benum\b|examples?\b|\bif\b"
)
_DEPENDENCIES = re.compile(r"dependenc|^requires?(?:-dev)?$|^(?:dev-)?packages$|_require|^deps$")
_COMMANDS = re.compile(
    r"^(?:run|(?:\w+_|pre|post)?scripts?|commands?|cmds?|entrypoint|entry|\w+[Cc]ommand)$"
)
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("image", "container", "docker", "runs-on", "vmimage", "os"), "image"),
    **dict.fromkeys(("uses", "source", "chart", "apiversion", "repo", "orbs"), "resource"),
}
_CHOOSING = re.compile(
    r"engine|provider|driver|dialect|adapter|backend|client|broker|runner|runtime|manager|cache"
    r"|preset|plugin|framework|tool|formatter|linter|exporter|extends|environment",
    re.IGNORECASE,
)
_BLOCKS = {"resource", "provider", "backend"}
_OFF = {"false", "no", "off", "none", "null", "0", "disabled"}


class _Setting(NamedTuple):
    """`parents` are the keys that it is nested under. An item of a list has no `key`."""

    parents: tuple[str, ...]
    key: str
    value: str
    line: int


def configuration_uses(text: str) -> Iterator[Use]:
    """Yield the uses in YAML, JSON, TOML, HCL, INI or a file of variables."""
    settings = list(_settings(text))
    disabled = {s.parents for s in settings if s.key == "enabled" and s.value.lower() in _OFF}
    for setting in settings:
        keys = " ".join((*setting.parents, _own_key(setting))).lower()
        if not _NOT_USED.search(keys) and (*setting.parents, setting.key) not in disabled:
            yield from _setting_uses(setting)


def _own_key(setting: _Setting) -> str:
    """A package's or a script's name says nothing of how the value is meant."""
    parent = setting.parents[-1] if setting.parents else ""
    return "" if _DEPENDENCIES.search(parent.lower()) or _COMMANDS.match(parent) else setting.key


def _settings(text: str) -> Iterator[_Setting]:
    section: tuple[str, ...] = ()
    nesting: list[tuple[int, str]] = []
    block_indent: int | None = None
    for number, raw in enumerate(text.split("\n"), 1):
        line = _COMMENT.sub(r"\1", raw).strip()
        if not line:
            continue
        indent = len(raw) - len(raw.lstrip())
        # A YAML list may start in the same column as its key.
        depth = indent + line.startswith("- ")
        if block_indent is not None and indent > block_indent:
            yield _Setting((*section, *(key for _, key in nesting)), "", line, number)
            continue
        block_indent = None
        while nesting and nesting[-1][0] >= depth:
            nesting.pop()
        parents = (*section, *(key for _, key in nesting[-30:]))
        if not indent and (found := _SECTION.fullmatch(line)):
            section, nesting = tuple(found[1].split(".")), []
            yield _Setting(section[:-1], section[-1], "", number)
        elif found := _PAIR.fullmatch(line):
            key, value = found[1] or found[2] or found[3] or "", found[4].rstrip(",")
            depth = indent + 2 * line.startswith("- ")
            nesting.append((depth, key))
            if re.fullmatch(r"[|>][+-]?|<<-?\w+", value):
                block_indent, value = depth, ""
            yield _Setting(parents, key, value, number)
        elif found := _BLOCK.match(line):
            nesting.append((indent, found[1]))
            yield _Setting(parents, found[1], found[2] or "", number)
        else:
            yield _Setting(parents, "", line.removeprefix("- ").rstrip(","), number)


def _setting_uses(setting: _Setting) -> Iterator[Use]:
    parents, key, value, line = setting
    parent = parents[-1] if parents else ""
    if _COMMANDS.match(key) or (_COMMANDS.match(parent) and key != "name"):
        words = " ".join(_items(value)) if value.startswith("[") else _unquoted(value)
        yield from command_uses(words, line)
    elif any(_DEPENDENCIES.search(each.lower()) for each in (*parents, key)):
        listing = value.startswith("[") or key in ("", "name")
        names = (_PACKAGE.match(each) for each in (_items(value) if listing else [key]))
        yield from (Use("dependency", each[0], line) for each in names if each)
    elif key in _BLOCKS and not parents:
        yield from (Use("resource", each, line) for each in _items(value))
    elif _unquoted(value).lower() not in _OFF:
        yield from _plain_setting(key, key or parent, value, line)
        # A tool's own section, such as [tool.black]; a deeper key is only a word.
        if key and (not value.strip("{") or "." in key) and set(parents) <= {"tool", "spring"}:
            yield Use("setting", key, line)


def _plain_setting(key: str, under: str, value: str, line: int) -> Iterator[Use]:
    kind = _KINDS.get(under.lower()) or ("setting" if _CHOOSING.search(under) else "value")
    for item in _items(value):
        if address := _ADDRESS.match(item):
            yield Use("setting", address[1], line)
            if kind == "resource":
                yield Use(kind, item[address.end() :], line)
        elif " " not in item and item[0] not in "./" and not key.lower().endswith("name"):
            yield Use("resource" if re.match(r"\w+::\w+::", item) else kind, item, line)


def _items(value: str) -> list[str]:
    return [item for found in _ITEM.findall(value) if (item := "".join(found).strip())]


def _unquoted(value: str) -> str:
    return value[1:-1] if value[:1] in ('"', "'") and value[-1] == value[0] else value
