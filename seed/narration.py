"""How the story looks in a terminal."""

import os
import re
import shutil
import textwrap
from difflib import ndiff

import click

from slipmark.seed.company import PEOPLE
from slipmark.seed.slack import text_of
from slipmark.seed.slack.protocol import Json

_MARGIN = 10
_WIDEST = 100
_COLOURS = {"Slipmark": "magenta", "agent": "yellow"}


def chapter(title: str) -> None:
    _print("\n" + click.style(title, bold=True))


def aside(text: str) -> None:
    _print(click.style(text, dim=True))


def line(who: str, *texts: str, edge: str = "") -> None:
    """One speaker's lines, wrapped to the terminal."""
    width = max(40, min(shutil.get_terminal_size((_WIDEST, 0)).columns, _WIDEST) - _MARGIN - 4)
    for text in texts:
        for row in textwrap.wrap(text, width, break_on_hyphens=False, break_long_words=False):
            _row(who, edge + row)
            who = ""


def card(message: Json) -> None:
    """A message as the bot really posted it, less its quote and small print."""
    texts = []
    for block in message["blocks"]:
        parts = re.sub("[*`]", "", text_of({"blocks": [block]})).splitlines()
        if block["type"] == "actions":
            parts = [f"[{label}]" for label in parts]
        elif block["type"] == "context" and len(parts) > 1:
            parts[0] += ":"
        text = re.sub(r"@(U\w+)", lambda user: PEOPLE[user[1]], " ".join(parts))
        if not text.startswith((">", "From ", "Commit ")):
            texts.append(text)
    line("Slipmark", *texts, edge="│ ")


def change(before: str, after: str) -> None:
    for row in ndiff(before.splitlines(), after.splitlines()):
        if not row.startswith("?"):
            _row("", click.style(row, fg={"+": "green", "-": "red"}.get(row[0])))


def _row(who: str, text: str) -> None:
    _print(f"  {click.style(who.ljust(_MARGIN), fg=_COLOURS.get(who, 'cyan'))}{text}")


def _print(text: str) -> None:
    click.echo(text, color=False if os.environ.get("NO_COLOR") else None)
