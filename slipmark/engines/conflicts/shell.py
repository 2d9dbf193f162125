"""Reads the programs that shell commands run, and the packages that they install."""

import re
from collections.abc import Iterator

from slipmark.engines.conflicts.uses import Use

_WORD = re.compile(r"""&&|\|\||\$\(|[;|&()`]|#.*|(?:[^\s;|&()`"']|"[^"]*+"|'[^']*+')++""")
_SEPARATORS = {"&&", "||", "$(", ";", "|", "&", "(", ")", "`"}
_PREFIXES = {"sudo", "exec", "time", "env", "nice", "xargs", "if", "then", "else", "do", "!", "{"}
_RUNNERS = {"npx", "bunx", "uvx", "pnpx"}
_INSTALLERS = {
    *("npm", "pnpm", "yarn", "bun", "pip", "pip3", "pipx", "uv", "poetry", "pdm", "conda", "gem"),
    *("bundle", "cargo", "go", "composer", "apt", "apt-get", "apk", "dnf", "yum", "brew", "helm"),
}
_INSTALLING = {"install", "add", "i", "get", "require"}
_RUNNING = {"run", "exec", "dlx", "x"}


def script_uses(text: str) -> Iterator[Use]:
    """Yield the uses in a shell script."""
    for number, command in logical_lines(text):
        yield from command_uses(command, number)


def logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield each line with its number, joined to those that a backslash continues it on."""
    start, parts = 0, []
    for number, line in enumerate([*text.split("\n"), ""], 1):
        if line.lstrip().startswith("#"):
            continue
        start = start or number
        parts.append(line.rstrip().removesuffix("\\"))
        if not line.rstrip().endswith("\\"):
            yield start, " ".join(parts)
            start, parts = 0, []


def command_uses(command: str, line: int) -> Iterator[Use]:
    """Yield the uses in one line of shell, which may chain several commands."""
    words: list[str] = []
    for word in [*_WORD.findall(command), ";"]:
        if word in _SEPARATORS:
            yield from _simple_command(words, line)
            words = []
        elif word[0] not in "#-" and (words or not (word in _PREFIXES or "=" in word)):
            words.append(word.strip("\"'"))


def _simple_command(words: list[str], line: int) -> Iterator[Use]:
    if not words:
        return
    program, arguments = words[0].rpartition("/")[2], words[1:]
    yield Use("command", program, line)
    if program in _RUNNERS or re.fullmatch(r"python[\d.]*", program):
        yield from _simple_command(arguments[:20], line)
    elif program in ("docker", "podman") and {"run", "pull"} & set(arguments[:1]):
        images = (each for each in arguments if re.fullmatch(r"[a-z][\w./-]*:\w[\w.-]*", each))
        yield from (Use("image", each, line) for each in images)
    elif program in _INSTALLERS:
        verb = next((n for n, each in enumerate(arguments[:2]) if each in _INSTALLING), None)
        if verb is not None:
            names = (re.match(r"@?\w[\w./-]*", each) for each in arguments[verb + 1 :])
            yield from (Use("dependency", each[0], line) for each in names if each)
        else:
            yield from _simple_command([w for w in arguments[:20] if w not in _RUNNING], line)
