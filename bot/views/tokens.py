"""Connecting an agent: the instructions, the confirmation of a sign-in, and a person's tokens."""

import json
from collections.abc import Sequence
from datetime import datetime
from sqlite3 import Connection

from slipmark.bot.client import markup
from slipmark.bot.client.slack import Json
from slipmark.bot.views.blocks import (
    Message,
    actions,
    button,
    context,
    divider,
    header,
    label,
    mrkdwn,
    notice,
    words,
)
from slipmark.bot.views.blocks import markup as section
from slipmark.ledger import tokens
from slipmark.ledger.access import Actor
from slipmark.ledger.oauth.sign_ins import SignIn
from slipmark.workflows.addresses import BRIEF_PATH, is_exposed, is_loopback

CONFIRM, DECLINE = "sign_in_confirm", "sign_in_decline"
REVOKE, SHOW_ALL, REVOKE_IN_ALL = "token_revoke", "tokens_all", "tokens_all_revoke"
ACTIONS = (CONFIRM, DECLINE, REVOKE, SHOW_ALL, REVOKE_IN_ALL)

IN_HOME = 4

_ALLOWS = {
    "read": "read the decisions that you can see, including those in your private channels",
    "propose": "propose decisions",
    "attest": "record its reviews",
}


def instructions(token: str, server_url: str) -> Message:
    """Return the reply to `/slipmark connect`: how to sign in, and a token to paste instead."""
    url, bearer = server_url + BRIEF_PATH, f"Bearer {token}"
    add = f"claude mcp add --transport http --scope user slipmark {url}"
    server = {"type": "http", "url": url, "headers": {"Authorization": bearer}}
    if is_exposed(server_url):
        sign_in = [
            section(
                "*Sign-in is off*, because this server has no https address. To turn it on, ask "
                "whoever runs Slipmark to set `SLIPMARK_PUBLIC_URL` to one."
            )
        ]
    else:
        sign_in = [
            section(
                "*Sign in, with no token to paste.* Add this address to your agent as a connector "
                "or MCP server. Your browser will show a code to send here."
            ),
            _snippet("Claude, ChatGPT, Cursor and others", url),
            _snippet("Claude Code (then run `/mcp` to sign in)", add),
        ]
    blocks = [
        *sign_in,
        divider(),
        section(
            f"*{'Use' if is_exposed(server_url) else 'Or use'} this token, which is shown only "
            f"once.* It lets an agent {_allowed(tokens.PERSONAL_SCOPES)}. It cannot ratify."
        ),
        _snippet("Claude Code", f'{add} --header "Authorization: {bearer}"'),
        _snippet(
            "An MCP configuration file", json.dumps({"mcpServers": {"slipmark": server}}, indent=2)
        ),
        _snippet(
            "The `slipmark` command, its hooks and `slipmark mcp --brief`",
            f"export SLIPMARK_URL={server_url}\nexport SLIPMARK_TOKEN={token}",
        ),
        context(
            "Any earlier token from this command has stopped working. Your sign-ins still work. "
            "You can list and revoke them all in my Home tab."
        ),
    ]
    if is_loopback(server_url):
        blocks.insert(
            0,
            section(
                "⚠️ This server has no public address, so what follows works only on the machine "
                "that runs Slipmark. For any other, ask whoever runs it to set "
                "`SLIPMARK_PUBLIC_URL`."
            ),
        )
    return Message("Connect your agent to Slipmark", blocks)


def confirmation(sign_in: SignIn) -> Message:
    """Return the question that a person answers after sending a code."""
    host = sign_in.redirect_host
    if is_loopback(sign_in.redirect_uri) and "://" not in host:
        host += " (a program on the computer that shows the code)"
    blocks = [
        section("*Let this client use Slipmark as you?*"),
        context("The name that it gives, which nobody has checked"),
        words(sign_in.shown_name),
        context("Where your access will be sent"),
        words(host),
        section(f"It will be able to {_allowed(sign_in.scopes)}. It cannot ratify."),
        section(
            "⚠️ *Confirm only if you started this sign-in yourself, and your own browser shows "
            f"`{sign_in.shown_code}` now.* If someone else sent you the code or a link to it, "
            "decline: confirming would give them your access."
        ),
        actions(
            button("Confirm", CONFIRM, sign_in.id, "primary"),
            button("Decline", DECLINE, sign_in.id),
        ),
    ]
    return Message("Confirm or decline a sign-in to Slipmark", blocks)


def answered(*, confirmed: bool) -> Message:
    if confirmed:
        return notice(
            "Confirmed. Go back to your browser, which finishes the sign-in by itself. You can "
            "revoke it at any time in my Home tab."
        )
    return notice("Declined. The client was given no access.")


def in_home(db: Connection, actor: Actor) -> list[Json]:
    """Return App Home's section with a person's newest tokens."""
    rows = _rows(db, actor, REVOKE)
    if not rows:
        return []
    blocks = [divider(), header("Your tokens"), *rows[:IN_HOME]]
    if len(rows) > IN_HOME:
        blocks.append(actions(button(f"Show all {len(rows)} tokens", SHOW_ALL, "all")))
    return blocks


def all_in_home(db: Connection, actor: Actor, note: Sequence[Json], back: Json) -> Json:
    """Return the App Home view that lists all of a person's tokens."""
    listed = _rows(db, actor, REVOKE_IN_ALL)
    empty = [context("You have no tokens. `/slipmark connect` shows how to connect an agent.")]
    blocks = [*note, actions(back), header("Your tokens"), *(listed or empty)]
    return {"type": "home", "blocks": blocks}


def _rows(db: Connection, actor: Actor, revoke: str) -> list[Json]:
    refreshed = tokens.last_refreshed(db, actor.id)
    return [_row(each, refreshed.get(each.id), revoke) for each in tokens.owned_by(db, actor.id)]


def _row(token: tokens.Token, refreshed_at: datetime | None, revoke: str) -> Json:
    created = markup.moment(token.created_at)
    name, dates = mrkdwn("Token from `/slipmark connect`"), f"Created {created}"
    if refreshed_at:
        name = label(token.name or "A client whose name was erased", 1_500)
        dates = f"Signed in {created}\nLast active {markup.date(refreshed_at)}"
    accessory = button("Revoke", revoke, str(token.id), "danger")
    return {"type": "section", "fields": [name, mrkdwn(dates)], "accessory": accessory}


def _allowed(scopes: Sequence[str]) -> str:
    *first, last = (_ALLOWS[scope] for scope in scopes)
    return f"{', '.join(first)}, and {last}" if first else last


def _snippet(title: str, text: str) -> Json:
    return section(f"{title}\n```{markup.escape(text)}```")
