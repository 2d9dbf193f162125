"""How the gate's commands read their arguments, so that none is misread or silently dropped."""

import re
from collections.abc import Iterator

import click

from slipmark.cli.output import warn

_LONG_OPTION = re.compile(r"--[a-z][a-z-]*")
_FREE_TEXT = ("--note", "--reverse")


class GateCommand(click.Command):
    """An option's first value wins, and another option is never taken as its value."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        checked = args if ctx.resilient_parsing else list(self._check_flags(ctx, iter(args)))
        return super().parse_args(ctx, checked)

    def _check_flags(self, ctx: click.Context, words: Iterator[str]) -> Iterator[str]:
        with_value = {
            name: option
            for option in self.params
            if isinstance(option, click.Option) and not option.is_flag
            for name in option.opts
        }
        first: dict[str, str] = {}
        for word in words:
            name, joined, value = word.partition("=")
            if name not in with_value:
                yield word
                if word == "--":
                    yield from words
                continue
            if not joined:
                value = _value(ctx, name, next(words, None))
            if with_value[name].multiple or name not in first:
                first[name] = value
                yield from (name, value)
            elif value != first[name]:
                warn(f"{name} is given more than once, and only its first value counts")


def _value(ctx: click.Context, name: str, word: str | None) -> str:
    if word is None or (_LONG_OPTION.fullmatch(word) if name in _FREE_TEXT else word[:2] == "--"):
        ctx.fail(f"{name} needs a value.")
    return word


directory_option = click.option(
    "--dir",
    "directory",
    default=".slipmark/attestations",
    show_default=True,
    metavar="FOLDER",
    help="The folder of verdict records.",
)
