"""`slipmark detect`: the bot's detector, over a file of chat."""

import io
import json
from typing import cast

import click

from slipmark.engines.language import detection
from slipmark.engines.language.detection import THRESHOLDS, Sensitivity
from slipmark.errors import InputError
from slipmark.workflows.transcripts import Row, read_rows


@click.command()
@click.argument("file", type=click.File("rb"))
@click.option(
    "--sensitivity",
    type=click.Choice(["low", "normal", "high"], case_sensitive=False),
    default="normal",
    show_default=True,
    help="How readily to report a decision, like a channel's `sensitivity` in slipmark.toml.",
)
@click.option(
    "--json",
    is_flag=True,
    expose_value=False,
    help="Has no effect: the output is always JSON Lines.",
)
def detect(file: io.BufferedIOBase, sensitivity: Sensitivity) -> None:
    """Find the decisions in FILE, or in standard input if FILE is -. Nothing is recorded.

    Each line is {"id", "context": [{"user", "text"}], "user", "text"}, and is answered by a line
    {"id", "decision", "score", "statements", "quotes"}.
    """
    try:
        for row in read_rows(cast(io.BufferedReader, file)):
            print(json.dumps(_answer(row, THRESHOLDS[sensitivity])), flush=True)
    except InputError as error:
        raise InputError(f"{getattr(file, 'name', 'the input')}: {error}") from None


def _answer(row: Row, threshold: float) -> dict[str, object]:
    likeliest = detection.detect(row.message, row.context, threshold=0)
    found = [each for each in likeliest if each.score >= threshold]
    return {
        "id": row.id,
        "decision": bool(found),
        "score": max((each.score for each in likeliest), default=0.0),
        "statements": [each.statement for each in found],
        "quotes": [each.quote for each in found],
    }
