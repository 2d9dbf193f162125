"""`setup`."""

import os
import re
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from getpass import getpass
from pathlib import Path

import click

from slipmark.app import slack_setup
from slipmark.app.slack_setup import APP, BOT, KINDS, ReviewChannel, TokenKind, kind_of
from slipmark.cli.admin.doctor import say_check
from slipmark.cli.output import say, warn
from slipmark.config.env_file import save_settings
from slipmark.config.settings import Settings, load_settings
from slipmark.config.sources import ENVIRONMENT
from slipmark.errors import InputError, SlipmarkError
from slipmark.util.decoding import decode

INPUT_SECONDS = 10
INPUT_BYTES = 64 * 1024

_API_URL, _REVIEW_CHANNEL = "SLACK_API_URL", "SLIPMARK_REVIEW_CHANNEL"
_SLACK_TOKEN = re.compile(r"\b(?:xox[a-z]|xapp)-[^\s\"'`“”‘’,;]+")
# What a copy from a page or a chat can bring with it.
_PADDING = " \t\"'`“”‘’\u00a0\u200b\ufeff"
_BRACKETED_PASTE = re.compile(r"\x1b\[20[01]~")


@click.command()
@click.option(
    "--review-channel",
    metavar="CHANNEL",
    help="The channel for agents' proposals and pull requests, by name or id.",
)
def setup(review_channel: str | None) -> None:
    """Create the Slack app, then check and save its two tokens.

    It prints a link that creates the app, and asks for the tokens and a review channel. They are
    saved in .env in the data folder, which only you can read. It is safe to run again.

    Without a terminal, it takes the tokens from SLACK_BOT_TOKEN and SLACK_APP_TOKEN, or from
    standard input, one on each line.
    """
    settings = load_settings(working_directory=True)
    path = settings.home / ".env"
    _say_api_url(settings, path)
    say("1. Create the Slack app with this link, unless you have it already:")
    print(f"\n{slack_setup.creation_link()}\n")
    say("2. On the app's Install App page, install it and copy the Bot User OAuth Token.")
    say("3. On its Basic Information page, under App-Level Tokens, generate a token with the")
    say("   scope connections:write.")
    print(flush=True)
    if sys.stdin and sys.stdin.isatty():
        tokens = _ask_for_tokens(settings)
        _save_tokens(settings, path, tokens)
        channel = _ask_for_channel(settings, tokens[BOT], review_channel)
    else:
        tokens, piped_channel = _read_tokens(settings)
        _save_tokens(settings, path, tokens)
        named = review_channel or piped_channel or settings.review_channel
        channel = slack_setup.find_channel(settings, tokens[BOT], _clean(named)) if named else None
    if channel:
        _save_channel(settings, path, channel)
    say()
    say("Next, run `slipmark serve`. While it runs, type /invite @Slipmark in")
    also = f"#{channel.name} and in " if channel and not channel.joined else ""
    say(f"{also}each channel where your team makes decisions.")


def _say_api_url(settings: Settings, path: Path) -> None:
    if not settings.slack_api_url:
        return
    source = settings.values[_API_URL].source
    # A repository's file must not choose who is sent the tokens.
    if source not in (ENVIRONMENT, str(path)):
        raise InputError(
            f"{source} sets {_API_URL}, which would be sent your tokens; if you meant that, "
            f"set it in the environment or in {path}"
        )
    say(f"The tokens will be sent to {settings.slack_api_url} ({_API_URL}, from {source}).")
    say()


def _ask_for_tokens(settings: Settings) -> dict[TokenKind, str]:
    current = _from_settings(settings)
    accepted: dict[TokenKind, str] = {}
    while kind := next((each for each in KINDS if each not in accepted), None):
        again = ", or press Enter to use the same one" if kind in current else ""
        typed = _clean(_ask(f"Paste the {kind.label} ({kind.prefix}…){again}: ", hidden=True))
        token = typed or current.get(kind)
        if not token:
            say(f"{kind.remedy} It is not shown as you paste it. Ctrl-C quits.")
            continue
        actual = kind_of(token) or kind
        if actual is not kind:
            say(f"That is the {actual.label}, not the {kind.label}.")
            if actual in accepted:
                continue
        try:
            _check(settings, actual, token)
        except SlipmarkError as error:
            warn(str(error))
            # Fixing the scopes or the network does not change the token.
            if kind_of(token):
                current[actual] = token
        else:
            accepted[actual] = token
    return accepted


def _read_tokens(settings: Settings) -> tuple[dict[TokenKind, str], str | None]:
    """Return the checked tokens, and the review channel if standard input also names one."""
    tokens, channel = _from_settings(settings), None
    if not all(os.environ.get(kind.setting, "").strip() for kind in KINDS):
        piped, channel = _parse(_read_input())
        tokens |= piped
    if missing := [kind for kind in KINDS if kind not in tokens]:
        raise InputError(
            f"no {' or '.join(kind.label for kind in missing)} was given, so nothing was saved; "
            f"set {' and '.join(kind.setting for kind in missing)}, send the tokens on standard "
            "input, one on each line, or run this in a terminal"
        )
    for kind in KINDS:
        _check(settings, kind, tokens[kind])
    return tokens, channel


def _from_settings(settings: Settings) -> dict[TokenKind, str]:
    texts = {kind: _clean(settings.text(kind.setting) or "") for kind in KINDS}
    if kind_of(texts[BOT]) is APP or kind_of(texts[APP]) is BOT:
        say(
            f"{BOT.setting} and {APP.setting} are swapped; each will be saved under the right name."
        )
    return {kind: text for kind, text in texts.items() if text and not kind_of(text)} | {
        kind: text for text in texts.values() if (kind := kind_of(text))
    }


def _read_input() -> str:
    """Return what standard input gives in INPUT_SECONDS, since a caller may never close it."""
    if not sys.stdin:
        return ""
    content, descriptor = bytearray(), sys.stdin.fileno()

    def read() -> None:
        with suppress(OSError):  # as under nohup
            while len(content) <= INPUT_BYTES and (chunk := os.read(descriptor, INPUT_BYTES)):
                content.extend(chunk)

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    reader.join(INPUT_SECONDS)
    if len(content) > INPUT_BYTES:
        raise InputError("standard input is over 64 KB; send only the two tokens")
    return decode(bytes(content))


def _parse(text: str) -> tuple[dict[TokenKind, str], str | None]:
    """Return the tokens, bare or as in a .env file, and a channel if one follows both."""
    tokens: dict[TokenKind, str] = {}
    channel = None
    for line in map(_clean_line, text.splitlines()):
        if found := _SLACK_TOKEN.findall(line):
            if not line.startswith("#"):
                # One of another kind is refused later, unless a bot token comes with it.
                for token in found:
                    if (kind := kind_of(token)) or BOT not in tokens:
                        tokens[kind or BOT] = token
        elif named := re.fullmatch(rf"(?:export )?{_REVIEW_CHANNEL} *=(.*)", line):
            channel = named[1]
        elif len(tokens) == len(KINDS) and re.fullmatch(r"#?[\w-]+", line):
            channel = line
    if text.strip() and not tokens:
        raise InputError("standard input has no Slack token; they start with xoxb- and xapp-")
    return tokens, channel


def _clean_line(line: str) -> str:
    return _BRACKETED_PASTE.sub("", line).strip(_PADDING)


def _clean(text: str) -> str:
    """Return a pasted value without the spaces, quotes or NAME= around it."""
    return _clean_line(re.sub(r"^(?:export )?\w+ *=", "", _clean_line(text)))


def _check(settings: Settings, kind: TokenKind, token: str) -> None:
    for check in slack_setup.check_token(settings, kind, token):
        say_check(check)


def _ask(prompt: str, *, hidden: bool = False) -> str:
    try:
        return getpass(prompt) if hidden else input(prompt)
    except EOFError:
        say()
        raise InputError("the input ended; run `slipmark setup` again to finish") from None


def _ask_for_channel(settings: Settings, token: str, named: str | None) -> ReviewChannel | None:
    current = settings.text(_REVIEW_CHANNEL)
    if not named:
        say()
        say("A review channel is where the bot posts agents' proposals, failed pull-request")
        say("checks and the ledger's daily checkpoint. Without one, proposals wait in App Home.")
    otherwise = f"keep {current}" if current else "skip"
    while True:
        named = named or _clean(_ask(f"Review channel, like #decisions (Enter to {otherwise}): "))
        if not (named := named or current):
            return None
        try:
            return slack_setup.find_channel(settings, token, _clean(named))
        except SlipmarkError as error:
            warn(str(error))
            if named == current:
                return None
            named = None


def _save_tokens(settings: Settings, path: Path, tokens: Mapping[TokenKind, str]) -> None:
    values = {kind.setting: tokens[kind] for kind in KINDS}
    # Or a later `serve` would send these tokens to a Slack that they are not for.
    if api_url := settings.text(_API_URL):
        values[_API_URL] = api_url
    save_settings(path, values)
    say(f"Saved the tokens in {path}.")
    for name, value in values.items():
        _warn_if_overridden(settings, name, value)


def _save_channel(settings: Settings, path: Path, channel: ReviewChannel) -> None:
    # The id still works after the channel is renamed.
    save_settings(path, {_REVIEW_CHANNEL: channel.id})
    say(f"Saved #{channel.name} as the review channel.")
    _warn_if_overridden(settings, _REVIEW_CHANNEL, channel.id, channel.name, f"#{channel.name}")


def _warn_if_overridden(settings: Settings, name: str, *saved: str) -> None:
    given = settings.values.get(name)
    if given and given.source == ENVIRONMENT and given.text not in saved:
        warn(f"{name} in the environment differs, and overrides the saved value; unset it")
