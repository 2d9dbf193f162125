"""The message that the bot posts when it joins a channel, and the report on the channel's past."""

from collections.abc import Sequence

from slipmark.bot.client.markup import person
from slipmark.bot.views.blocks import Message, actions, aside, button, context, markup, words
from slipmark.ledger.decisions.queries import WAITS_FOR, Decision
from slipmark.util.text import counted

READ_HISTORY = "read_history"
HISTORY_DAYS = 90
MOST_LISTED = 5

_PERIOD = f"the last {HISTORY_DAYS} days"


def welcome(*, detects: bool, hosted: bool, accepted_by: str | None = None) -> Message:
    """Say what the bot does and what it keeps, and offer to read the history if it `detects`."""
    does = (
        "I post a card when someone here states a decision"
        if detects
        else "I post a card when someone here records a decision with /slipmark decide"
    )
    sent = " Messages may be sent to the language model that your admin chose." if hosted else ""
    lines = (
        f"{does}. It is binding, for people and AI agents, only once a person approves it.",
        "I keep each proposed decision, the words it came from, and who wrote and approved it. "
        f"I do not keep the rest of the chat.{sent}",
    )
    blocks = [words(line) for line in lines]
    if accepted_by:
        blocks.append(context(f"{person(accepted_by)} asked me to read {_PERIOD} for decisions."))
    elif detects:
        blocks.append(actions(button(f"Read {_PERIOD} for decisions", READ_HISTORY, "read")))
    return Message("\n".join(lines), blocks)


def history_report(waiting: Sequence[Decision], left_out: int, bot_user: str) -> Message:
    """`waiting` are the proposals made, oldest first. `left_out` older ones were over the limit."""
    found = counted(len(waiting), "possible decision") if waiting else "no new decisions"
    summary = f"I read {_PERIOD} here and found {found}."
    blocks = [words(summary)]
    if waiting:
        blocks += [aside(f"*{each.ref}*", each.statement) for each in waiting[-MOST_LISTED:]]
        if len(waiting) > MOST_LISTED:
            blocks.append(context(f"…and {len(waiting) - MOST_LISTED:,} earlier."))
        blocks.append(
            markup(
                "None is binding until a person approves it. To approve or dismiss them, open "
                f"{person(bot_user)}'s Home tab, where they wait for {WAITS_FOR.days} days."
            )
        )
    if left_out:
        more = counted(left_out, "older one")
        blocks.append(context(f"I left out {more}. An admin can run `slipmark backfill` for all."))
    return Message(summary, blocks)


def history_refused(code: str) -> Message:
    text = (
        f"Slack did not let me read this channel's history ({code}). "
        "An admin can try again with `slipmark backfill`."
    )
    return Message(text, [markup(text)])
