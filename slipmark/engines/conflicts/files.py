"""Chooses how a file is read, by its name. Prose and generated files are not read at all."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from slipmark.engines.conflicts.configuration import configuration_uses
from slipmark.engines.conflicts.shell import command_uses, logical_lines, script_uses
from slipmark.engines.conflicts.source_code import LANGUAGES, source_uses
from slipmark.engines.conflicts.uses import Use

Reader = Callable[[str], Iterable[Use]]

LONGEST_LINE = 2_000

_NOT_OURS = re.compile(r"(?:^|/)(?:node_modules|vendor|third_party|\.slipmark|\.git)/")
_LOCK_FILE = re.compile(r"[.-]lock(?:\.\w+)?$|shrinkwrap|\.min\.\w+$")
_DATA = re.compile(r"(?:^|/)(?:docs?|fixtures?|testdata|locales?|i18n|translations|__\w+__)/")
_CONFIGURATION = re.compile(
    r"\.(?:ya?ml|jsonc?|toml|tf|tfvars|hcl|ini|cfg|properties|prisma|env)$|^\.env|^pipfile$"
)


def file_uses(path: str, text: str) -> list[Use]:
    """Return what a file relies on by name, starting with the tool that its own name implies."""
    if _NOT_OURS.search(path):
        return []
    found = [Use("file", path, 1)]
    if read := reader_for(path):
        # A longer line was written by a program, and cutting it keeps every pattern quick.
        lines = text.removeprefix("\ufeff").replace("\r\n", "\n").split("\n")
        found += read("\n".join(line if len(line) <= LONGEST_LINE else "" for line in lines))
    return found


def reader_for(path: str) -> Reader | None:
    """Return the function that reads this file's text, or None if its text is not read."""
    name = path.rpartition("/")[2].lower()
    if _LOCK_FILE.search(name) or _NOT_OURS.search(path) or name.endswith(".md"):
        return None
    for pattern, read in _BY_NAME:
        if re.search(pattern, name):
            return read
    if language := LANGUAGES.get(name.rpartition(".")[2]):
        return partial(source_uses, language=language)
    if name.endswith(".txt") and "requirements/" in path:
        return _requirements
    if name.endswith(".json") and _DATA.search(path) and name != "package.json":
        return None
    return _spread_json if name.endswith(".json") else _configuration_for(name)


def _configuration_for(name: str) -> Reader | None:
    return configuration_uses if _CONFIGURATION.search(name) else None


def _spread_json(text: str) -> Iterator[Use]:
    """Give each member a line of its own, so that `{"a": {"b": 1}}` reads as it does indented."""
    lines, origins, depth = [""], [1], 0
    line = 1
    for token in re.findall(r'"(?:\\.|[^"\\\n])*+"?|//[^\n]*|[^"\n{}\[\],/]++|(?s:.)', text):
        line += token == "\n"
        if token in ("{", "[", "}", "]", ",", "\n"):
            depth += (token in "{[") - (token in "}]")
            lines.append(" " * min(depth, 100))
            origins.append(line)
        else:
            lines[-1] += token.strip()
    for use in configuration_uses("\n".join(lines)):
        yield use._replace(line=origins[use.line - 1])


def _dockerfile(text: str) -> Iterator[Use]:
    for number, line in logical_lines(text):
        instruction, _, rest = line.strip().partition(" ")
        match instruction.upper(), [each for each in rest.split() if not each.startswith("--")]:
            case "FROM", [image, *_]:
                yield Use("image", image, number)
            case "ARG", [default] if re.match(r"\w*(?:IMAGE|BASE|VARIANT|TAG)\w*=", default):
                yield Use("image", default.partition("=")[2].strip("\"'"), number)
            case "RUN" | "CMD" | "ENTRYPOINT", _:
                yield from command_uses(re.sub(r'^\[|\]$|(?<="),', " ", rest.strip()), number)


def _makefile(text: str) -> Iterator[Use]:
    for number, line in logical_lines(text):
        if line.startswith(("\t", " ")):
            yield from command_uses(line.strip().lstrip("@-+"), number)


def _dependencies(pattern: str) -> Reader:
    """Return a reader for a manifest whose dependencies this pattern captures."""

    def read(text: str) -> Iterator[Use]:
        text = re.sub(_EXCLUDED, lambda found: "\n" * found[0].count("\n"), text)
        for number, line in enumerate(text.split("\n"), 1):
            if not line.lstrip().startswith(("#", "//", "exclude")) and "// indirect" not in line:
                yield from (Use("dependency", name, number) for name in re.findall(pattern, line))

    return read


_EXCLUDED = r"(?s)<!--.*?(?:-->|\Z)|<exclusions>.*?(?:</exclusions>|\Z)"
_requirements = _dependencies(r"^\s*+(\w[\w.-]*)")
_BY_NAME: list[tuple[str, Reader]] = [
    (r"^(?:docker|container)file|\.dockerfile$", _dockerfile),
    (r"^(?:gnu)?makefile$|^justfile$|\.mk$", _makefile),
    (r"\.(?:sh|bash|zsh)$", script_uses),
    (r"requirements.*\.(?:txt|in)$|^\.tool-versions$", _requirements),
    (r"^setup\.py$", _dependencies(r"""["']([\w.-]++)(?:[<>=~!\[][^"']*+)?["'] *+(?:[,\]]|$)""")),
    (r"^go\.mod$", _dependencies(r"^\s*+(?:require +)?([\w./~-]++) +v\d")),
    (
        r"^(?:gem|pod)file$|\.gemspec$",
        _dependencies(r"""\b(?:gem|pod|\w+_dependency)\W+([\w./-]+)"""),
    ),
    (r"^pom\.xml$", _dependencies(r"<(?:artifactId|groupId)>([\w.-]+)<")),
    (
        r"\.gradle(?:\.kts)?$|\.sbt$",
        _dependencies(r"""(?:["'](?=[\w.-]++:)|\bid\W+|% +")([\w.-]++(?::[\w.-]+)?)"""),
    ),
    (r"\.(?:cs|fs|vb)proj$|\.props$", _dependencies(r'<Package\w+ +Include="([\w.-]+)"')),
    (r"^package\.swift$", _dependencies(r'url: *"\w+://([\w./-]+)"')),
    (r"^mix\.exs$", _dependencies(r"\{:(\w+),")),
]
