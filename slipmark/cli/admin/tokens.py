"""`token`."""

from datetime import datetime

import click

from slipmark.app.wiring import open_ledger
from slipmark.cli.admin.operator import operator_settings
from slipmark.cli.output import json_option, say, say_json
from slipmark.errors import InputError
from slipmark.ledger import limits, tokens
from slipmark.ledger.log.database import system_clock
from slipmark.ledger.tokens import DEFAULT_SCOPES, SCOPES, Scope, Token
from slipmark.workflows.importing.dates import parse_date, parse_span


@click.group()
def token() -> None:
    """Manage the bearer tokens that agents use over HTTP."""


@token.command()
@click.argument("name")
@click.option(
    "--scope",
    "scopes",
    multiple=True,
    type=click.Choice(SCOPES, case_sensitive=False),
    help=f"What the token may do. Repeatable. Default: {' and '.join(DEFAULT_SCOPES)}.",
)
@click.option(
    "--expires",
    metavar="WHEN",
    help="When the token expires: 12h, 90d, 8w or a date. Default: never.",
)
@click.option(
    "--repo",
    "repos",
    multiple=True,
    metavar="OWNER/NAME",
    help="Limit the token to this repository. Repeatable.",
)
@json_option
def create(
    name: str, scopes: tuple[Scope, ...], expires: str | None, repos: tuple[str, ...], as_json: bool
) -> None:
    """Create a token and print it. It can read only public channels, and is shown only once."""
    expires_at = None if expires is None else _expiry(expires, system_clock())
    for repo in repos:
        # An unset shell variable must not widen a token to every repository.
        limits.repo(repo or "(empty)")
    with open_ledger(operator_settings("token"), create=True) as ledger:
        secret = tokens.create(
            ledger, name, scopes or DEFAULT_SCOPES, expires_at=expires_at, repos=repos
        )
        made = tokens.authenticate(ledger, secret)
    if as_json:
        say_json({"token": secret} | (made.model_dump(mode="json") if made else {}))
    else:
        say(secret)


@token.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List tokens, without their secrets."""
    with open_ledger(operator_settings("token")) as ledger, ledger.reading() as db:
        found = tokens.all_tokens(db)
    if as_json:
        say_json(found)
        return
    now = system_clock()
    width = max((len(each.name or "") for each in found), default=0)
    for each in found:
        access = ",".join(each.scopes) + (f" in {','.join(each.repos)}" if each.repos else "")
        access += f" for {each.owner}" if each.owner else ""
        say(f"{each.id:>3}  {each.name or '':<{width}}  {_state(each, now):<18}  {access}")
    if not found:
        say("No tokens. Make one with `slipmark token create NAME`.")


@token.command()
@click.argument("name", metavar="NAME_OR_ID")
@json_option
def revoke(name: str, as_json: bool) -> None:
    """Revoke a token. It stops working immediately."""
    with open_ledger(operator_settings("token")) as ledger:
        revoked = tokens.revoke(ledger, name)
    if as_json:
        say_json(revoked)
    else:
        say(f"Revoked token {revoked.id}, {revoked.name}.")


def _expiry(text: str, now: datetime) -> datetime:
    span = parse_span(text)
    try:
        when = parse_date(text) if span is None else now + span
    except InputError as error:
        raise InputError(f"--expires takes 12h, 90d, 8w or a date. {error}") from None
    if when <= now:
        raise InputError(f"--expires {text} is not in the future; give a later time, like 90d")
    return when


def _state(token: Token, now: datetime) -> str:
    if token.revoked_at:
        return f"revoked {token.revoked_at:%Y-%m-%d}"
    if token.expires_at:
        return f"{'expires' if token.is_live(now) else 'expired'} {token.expires_at:%Y-%m-%d}"
    return "never expires"
