"""The Bolt app, for commands, clicks and forms. Each is stored before it is acknowledged."""

import logging
import re

from slack_bolt import Ack, App, BoltResponse
from slack_bolt.authorization import AuthorizeResult
from slack_bolt.error import BoltUnhandledRequestError

from slipmark.bot.client.context import BotContext
from slipmark.bot.client.slack import Json
from slipmark.bot.handlers import clicks, commands, connect, forms, reminders, welcome
from slipmark.bot.inbound import routing
from slipmark.bot.views import buttons, home_controls, modals, pulls, requests, tokens
from slipmark.bot.views.reminders import CHANGE, KEEP, RETIRE
from slipmark.bot.views.welcome import READ_HISTORY
from slipmark.errors import SlipmarkError
from slipmark.workflows.jobs.worker import log_bug

log = logging.getLogger("slipmark.bot")

_ANY = re.compile("")
_VOTES = (
    buttons.APPROVE,
    f"{buttons.CHOOSE}.+",
    buttons.DISMISS,
    buttons.UNDO,
    buttons.REOPEN,
    buttons.UNDO_ANSWER,
)


def build_app(bot: BotContext) -> App:
    # Below WARNING, Bolt and the SDK log whole payloads.
    logger = logging.getLogger("slipmark.slack_sdk")
    # Quiet at first, or Bolt would warn that it prefers our client to SLACK_BOT_TOKEN.
    logger.setLevel(logging.ERROR)
    app = App(
        # Without a name, Bolt inspects the call stack, which takes 70 ms.
        name="slipmark",
        client=bot.slack.client,
        # Otherwise Bolt calls auth.test within the three seconds of the first command or click.
        authorize=lambda: AuthorizeResult(
            enterprise_id=bot.identity.enterprise,
            team_id=bot.identity.team,
            bot_user_id=bot.identity.user,
        ),
        logger=logger,
        process_before_response=True,
        raise_error_for_unhandled_request=True,
        request_verification_enabled=False,
        token_verification_enabled=False,
    )
    logger.setLevel(logging.WARNING)
    database = bot.ledger.database

    @app.command(_ANY)
    def on_command(ack: Ack, command: Json) -> None:
        payload = commands.CommandPayload(
            user_id=command["user_id"],
            channel_id=command.get("channel_id") or "",
            text=command.get("text") or "",
            response_url=command.get("response_url") or "",
        )
        with database.writing() as db:
            routing.interaction(db, commands.COMMAND, command["user_id"], payload)
        ack()

    @app.action(_one_of(*_VOTES, requests.APPROVE, requests.DENY, pulls.REVOKE))
    def on_vote(ack: Ack, body: Json) -> None:
        click = clicks.from_body(body)
        with database.writing() as db:
            routing.interaction(db, clicks.CLICK, body["user"]["id"], click)
        ack()

    @app.action(KEEP)
    def on_keep(ack: Ack, body: Json) -> None:
        with database.writing() as db:
            routing.interaction(db, reminders.KEEP, body["user"]["id"], clicks.from_body(body))
        ack()

    @app.action(READ_HISTORY)
    def on_read_history(ack: Ack, body: Json) -> None:
        with database.writing() as db:
            routing.interaction(db, welcome.ACCEPT, body["user"]["id"], welcome.from_click(body))
        ack()

    @app.action(_one_of(*tokens.ACTIONS))
    def on_token_button(ack: Ack, body: Json) -> None:
        with database.writing() as db:
            routing.interaction(db, connect.CLICK, body["user"]["id"], clicks.from_body(body))
        ack()

    @app.action(re.compile(f"^(?:{home_controls.SEARCH}|{home_controls.GO})"))
    def on_home_move(ack: Ack, body: Json, action: Json) -> None:
        place = home_controls.moved(body.get("view") or {}, action)
        with database.writing() as db:
            routing.queue_home_refresh(db, body["user"]["id"], place)
        ack()

    @app.action(_one_of(buttons.EDIT, buttons.CONTEST, pulls.OVERRIDE, CHANGE, RETIRE))
    def on_form_button(ack: Ack, body: Json) -> None:
        ack()
        forms.open_for_card(bot, body)

    @app.message_shortcut(modals.RECORD)
    def on_shortcut(ack: Ack, body: Json) -> None:
        ack()
        forms.open_for_message(bot, body)

    @app.view(
        _one_of(modals.EDIT, modals.CONTEST, modals.RECORD, pulls.OVERRIDE_FORM, CHANGE, RETIRE)
    )
    def on_submission(ack: Ack, body: Json) -> None:
        if errors := forms.submit(bot, body):
            ack(response_action="errors", errors=errors)
        else:
            ack()

    app.error(_on_error)
    return app


def _on_error(error: Exception) -> BoltResponse:
    """Any status but 200 leaves the envelope unacknowledged, so that Slack sends it again."""
    if isinstance(error, BoltUnhandledRequestError):
        return BoltResponse(status=200)
    if isinstance(error, SlipmarkError):
        log.warning("a request from Slack was not accepted: %s", error)
    else:
        log_bug("a listener", error)
    return BoltResponse(status=500)


def _one_of(*names: str) -> re.Pattern[str]:
    return re.compile(f"^(?:{'|'.join(names)})$")
