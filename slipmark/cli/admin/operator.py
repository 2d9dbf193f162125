"""What the commands that are the operator's alone have in common."""

import sys

import click

from slipmark.cli.output import escape_controls, warn
from slipmark.config.settings import Settings, load_settings
from slipmark.errors import InputError


def operator_settings(command: str) -> Settings:
    """Someone who uses a team's server must not think that they have just changed it."""
    settings = load_settings()
    if settings.text("SLIPMARK_URL"):
        if not settings.has_ledger:
            raise InputError(
                f"`slipmark {command}` works on the data folder, never through SLIPMARK_URL; run "
                "it on the server, or unset SLIPMARK_URL to start a ledger here"
            )
        warn(f"`slipmark {command}` uses the ledger in {settings.home}, not SLIPMARK_URL")
    return settings


def agreed(question: str, *, otherwise: bool) -> bool:
    """Asks only on a terminal."""
    if not (sys.stdin and sys.stdin.isatty()):
        return otherwise
    try:
        return click.confirm(escape_controls(question), err=True)
    except click.Abort:
        return False
