"""Writing to a terminal. Stored text passes through here, so none of it can act as an escape."""

import json
import re
import sys
from collections.abc import Callable

import click

_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def escape_controls(text: str) -> str:
    """Return the text with the characters that could control a terminal replaced."""
    return _UNSAFE.sub(lambda found: " " if found[0].isspace() else "\ufffd", text)


def say(line: str = "") -> None:
    print(escape_controls(line))


def warn(line: str) -> None:
    print(f"slipmark: {escape_controls(line)}", file=sys.stderr)


def say_json(value: object) -> None:
    """Print a value as JSON. It may be, or contain, Pydantic models."""
    # ASCII, so that it has no control character and survives any console's code page.
    print(json.dumps(value, indent=2, default=lambda model: model.model_dump(mode="json")))


def progress(label: str, least: int = 2_000) -> Callable[[int, int], None]:
    """Reports long work on standard error: in place on a terminal, by tenths in a log."""
    tenths = 0

    def report(done: int, total: int) -> None:
        nonlocal tenths
        line = f"{label}: {done:,} of {total:,}"
        if sys.stderr.isatty():
            print("\r\x1b[K" + (line if done < total else ""), end="", file=sys.stderr, flush=True)
        elif total >= least and done * 10 // total > tenths:
            tenths = done * 10 // total
            print(line, file=sys.stderr)

    return report
