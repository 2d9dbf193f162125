"""The detector's examples, from the files in data/detection. docs/detection.md has the format."""

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from slipmark.engines.language.detection import Message

DATA = Path(__file__).parent / "data" / "detection"

_SECTION = re.compile(r"\[(decision|chat|help)(?: x(\d+))?\].*")
_SLOT = re.compile(r"\{([^{}]+)\}")
_TURN = re.compile(r"([a-e])> (.*)")


@dataclass(frozen=True)
class Example:
    message: Message
    context: tuple[Message, ...]
    decision: bool
    line: str = ""  # as written, before its slots were filled
    language: str = "en"
    helping: bool = False  # from a help channel, not a team's own


def read_examples(folder: Path, pattern: str = "*.txt") -> list[Example]:
    """A file is named LANGUAGE-anything.txt, and a language's files share their phrase lists."""
    paths = sorted(folder.glob(pattern))
    lists: dict[str, dict[str, list[str]]] = {}
    for path in paths:
        for line in path.read_text("utf-8").splitlines():
            if line.startswith("="):
                name, _, phrases = line[1:].partition(" ")
                named = lists.setdefault(path.name[:2], {})
                named.setdefault(name, []).extend(phrases.split(" ; "))
    return [each for path in paths for each in _read(path, lists.get(path.name[:2], {}))]


def _read(path: Path, lists: dict[str, list[str]]) -> Iterator[Example]:
    label, times = "chat", 1
    for line in path.read_text("utf-8").splitlines():
        if section := _SECTION.fullmatch(line):
            label, times = section[1], int(section[2] or 1)
        elif line and not line.startswith(("=", "# ")):
            chance = random.Random(line)
            for _ in range(times if _SLOT.search(line) else 1):
                *context, message = map(_turn, _filled(line, lists, chance).split(" | "))
                decision, helping = label == "decision", label == "help"
                yield Example(message, tuple(context), decision, line, path.name[:2], helping)


def _filled(line: str, lists: dict[str, list[str]], chance: random.Random) -> str:
    while slot := _SLOT.search(line):
        choices = slot[1].split("/") if "/" in slot[1] else lists[slot[1]]
        line = line[: slot.start()] + chance.choice(choices) + line[slot.end() :]
    return line


def _turn(written: str) -> Message:
    turn = _TURN.fullmatch(written)
    user, text = turn.groups() if turn else ("z", written)
    return Message(user, text.replace("\\n", "\n").strip())
