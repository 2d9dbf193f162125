"""The commands that a refusal prints, quoted for a shell."""

import shlex
from collections.abc import Iterable, Iterator, Sequence

# With the other flags, a command then fits in one field of a Slack message.
_SUBJECTS_LENGTH = 300


def attest_command(by: str, paths: Iterable[str], *flags: str) -> str:
    words = ["attest", *flag("--by", by), "--verdict", "pass", *_subjects(paths), *flags]
    return shlex.join(["slipmark", *words])


def renew_command(record: str, paths: Iterable[str], *flags: str) -> str:
    words = ["attest", *flag("--renew", record), "--verdict", "pass", *_subjects(paths), *flags]
    return shlex.join(["slipmark", *words])


def retire_command(name: str) -> str:
    return shlex.join(["slipmark", "retire", f"./{name}" if name.startswith("-") else name])


def flag(name: str, value: str) -> list[str]:
    return [f"{name}={value}"] if value.startswith("-") else [name, value]


def batches(paths: Sequence[str]) -> Iterator[list[str]]:
    """Yield the paths in groups that are short enough for one command each."""
    batch: list[str] = []
    length = 0
    for path in paths:
        added = len(shlex.join(_subjects([path]))) + 1
        if batch and length + added > _SUBJECTS_LENGTH:
            yield batch
            batch, length = [], 0
        batch.append(path)
        length += added
    yield batch


def _subjects(paths: Iterable[str]) -> list[str]:
    return [word for path in paths for word in flag("--subject", path)]
