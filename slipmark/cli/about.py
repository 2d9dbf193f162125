"""`help` and `version`."""

import click
from click.shell_completion import CompletionItem

import slipmark


def _commands(context: click.Context, _: click.Parameter, begun: str) -> list[CompletionItem]:
    root = context.find_root()
    return [] if context.params.get("names") else root.command.shell_complete(root, begun)


@click.command("help")
@click.argument("names", nargs=-1, metavar="[COMMAND]", shell_complete=_commands)
@click.pass_context
def help_(context: click.Context, names: tuple[str, ...]) -> None:
    """Show the commands, or one command's options."""
    context = context.find_root()
    for name in names:
        group = context.command
        command = group.get_command(context, name) if isinstance(group, click.Group) else None
        if command is None:
            context.fail(f"There is no command `{name}`.")
        context = click.Context(command, context, name)
    click.echo(context.get_help())


@click.command()
def version() -> None:
    """Print the version."""
    click.echo(slipmark.version())
