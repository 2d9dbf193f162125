"""How the story looks in a terminal."""

import os
import re
from difflib import ndiff

import click

from seed.company import PEOPLE
from seed.slack import text_of
from seed.slack.protocol import Json

_MARGIN = 10


def chapter(title: str) -> None:
    _print("\n" + click.style(title, bold=True))


def line(who: str, text: str, colour: str = "cyan") -> None:
    _print(f"  {click.style(who.ljust(_MARGIN), fg=colour)}{text}")


def card(message: Json) -> None:
    """A card as the bot really posted it, less its quote and small print."""
    for position, block in enumerate(message["blocks"]):
        parts = text_of({"blocks": [block]}).replace("*", "").splitlines()
        if block["type"] == "actions":
            parts = [f"[{label}]" for label in parts]
        elif block["type"] == "context" and len(parts) > 1:
            parts[0] += ":"
        text = re.sub(r"@(U\w+)", lambda user: PEOPLE[user[1]], " ".join(parts))
        if not text.startswith((">", "From ")):
            line("" if position else "Slipmark", f"│ {text}", "magenta")


def change(before: str, after: str) -> None:
    for row in ndiff(before.splitlines(), after.splitlines()):
        if not row.startswith("?"):
            line("", click.style(row, fg={"+": "green", "-": "red"}.get(row[0])))


def _print(text: str) -> None:
    click.echo(text, color=False if os.environ.get("NO_COLOR") else None)
