"""Reading a decision's reason, ruled-out options, owner and dates from what someone wrote."""

from datetime import UTC, datetime

from slipmark.bot.client.context import BotContext
from slipmark.engines.language import detection
from slipmark.ledger.decisions.parts import OptionalParts, read_from


def read_parts(
    bot: BotContext, said: detection.Detection | str, author: str | None, ts: float, raw: str
) -> tuple[str, OptionalParts]:
    """Return the statement and the other parts. `raw` is the text as Slack sent it, at `ts`."""
    zone = bot.directory.people.get(author).zone if author else UTC
    at, mentions = datetime.fromtimestamp(ts, zone), bot.mentions(raw)
    if isinstance(said, str):
        return read_from(detection.read_parts(said, at, mentions))
    return read_from(detection.parts_of(said, at, mentions))
