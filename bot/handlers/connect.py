"""`/slipmark connect`, and the buttons that confirm a sign-in or revoke a token."""

from slipmark.bot.client.context import BotContext
from slipmark.bot.handlers import clicks
from slipmark.bot.outbound import sending
from slipmark.bot.views import home
from slipmark.bot.views import tokens as views
from slipmark.bot.views.answers import refusal
from slipmark.bot.views.blocks import Message, button, notice
from slipmark.errors import RefusedError
from slipmark.ledger import tokens
from slipmark.ledger.access import Actor
from slipmark.ledger.log.queues import INBOX, Job, Topic
from slipmark.ledger.oauth import sign_ins

CLICK = Topic[clicks.ClickPayload](INBOX, "token_click")


def run(bot: BotContext, actor: Actor, code: str, response_url: str) -> Message | None:
    """Ask the person to confirm the sign-in that shows `code`. Without one, give them a token."""
    if code:
        return views.confirmation(sign_ins.claim(bot.ledger, actor, code))
    # Sent at once, not through the outbox: the token must never be written to disk.
    message = views.instructions(tokens.create_personal(bot.ledger, actor), bot.settings.server_url)
    bot.slack.respond(response_url, dict(sending.private_response(message)))
    return None


def handle_click(bot: BotContext, job: Job[clicks.ClickPayload]) -> None:
    click = job.payload
    actor = bot.directory.actor(click["user"])
    try:
        outcome = _act(bot, actor, click["action"], click["value"])
    except RefusedError as error:
        outcome = refusal(error)
    if click["action"] in (views.SHOW_ALL, views.REVOKE_IN_ALL):
        back = button("Back to decisions", home.GO, home.HomePosition().dumps())
        with bot.ledger.reading() as db:
            view = views.all_in_home(db, actor, outcome.blocks, back)
        bot.slack.call("views.publish", user_id=actor.id, view=view)
    else:
        clicks.answer_click(bot, job.key, actor, click, outcome)


def _act(bot: BotContext, actor: Actor, action: str, value: str) -> Message:
    if action == views.SHOW_ALL:
        return Message("", [])
    if action in (views.REVOKE, views.REVOKE_IN_ALL):
        tokens.revoke_own(bot.ledger, actor, int(value))
        return notice("The token is revoked, and has stopped working.")
    sign_ins.answer(bot.ledger, actor, value, confirm=action == views.CONFIRM)
    return views.answered(confirmed=action == views.CONFIRM)
