"""Opens a modal within the three seconds that Slack allows, however long it takes to build."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait

from slipmark.bot.client.context import BotContext
from slipmark.bot.client.slack import Json
from slipmark.bot.views.answers import refusal
from slipmark.bot.views.blocks import Message, notice
from slipmark.bot.views.modals import explanation
from slipmark.errors import InputError, RefusedError, SlipmarkError
from slipmark.workflows.jobs.worker import log_bug

log = logging.getLogger("slipmark.bot")

BUILD_SECONDS = 1.0
ACKNOWLEDGE_SECONDS = 2.0

TRY_AGAIN = "Slipmark could not reach Slack or its ledger, and changed nothing. Try again."
_NOT_OPENED = "Slack did not open the form in time, and nothing was changed. Try again."


def open_modal(
    bot: BotContext, trigger: str, build: Callable[[], Json], refuse: Callable[[Message], None]
) -> None:
    """Open the view that `build` returns, or a placeholder until it does.

    If no modal opens, `refuse` gets the reason. Returns in time for the acknowledgement.
    """

    def opening() -> None:
        try:
            with ThreadPoolExecutor(1) as builder:
                _open(bot, trigger, builder.submit(build), refuse)
        except SlipmarkError as error:
            log.warning("a form was not opened: %s", error)
        except Exception as error:
            log_bug("opening a form", error)

    thread = threading.Thread(target=opening, daemon=True)
    thread.start()
    thread.join(ACKNOWLEDGE_SECONDS)


def _open(
    bot: BotContext, trigger: str, built: Future[Json], refuse: Callable[[Message], None]
) -> None:
    ready = bool(wait([built], BUILD_SECONDS).done)
    if ready and isinstance(error := built.exception(), InputError | RefusedError):
        refuse(refusal(error))
        return
    first = _view(built) if ready else explanation(notice("Loading…").blocks)
    try:
        opened = bot.slack.call("views.open", trigger_id=trigger, view=first)
    except SlipmarkError:
        refuse(notice(_NOT_OPENED))
        raise
    if not ready:
        bot.slack.call("views.update", view_id=opened["view"]["id"], view=_view(built))


def _view(built: Future[Json]) -> Json:
    try:
        return built.result()
    except (InputError, RefusedError) as error:
        return explanation(refusal(error).blocks)
    except SlipmarkError:
        return explanation(notice(TRY_AGAIN).blocks)
