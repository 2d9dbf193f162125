"""The `hook` command."""

import click

from slipmark.app.hooks import run_hook


# Click must refuse nothing, since its exit code for a usage error would block the agent.
@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("client", metavar="CLIENT", nargs=-1)
@click.pass_context
def hook(ctx: click.Context, client: tuple[str, ...]) -> None:
    """Answer a hook of claude-code, codex, cursor or gemini, whose event is on standard input.

    It adds the decisions that apply to a prompt or a file, and stops an edit that adds something
    that a person ruled out. If it cannot check, it warns and lets the work go on.
    """
    ctx.exit(run_hook(client))
