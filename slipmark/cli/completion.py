"""`completion`, and the answers that its script asks for."""

import click
from click.shell_completion import CompletionItem, ShellComplete, get_completion_class

from slipmark.errors import InputError

VARIABLE = "_SLIPMARK_COMPLETE"
SHELLS = ("bash", "zsh", "fish")

# zsh as it comes has completion switched off, and Click's script then fails in every new shell.
_START_ZSH = "(( $+functions[compdef] )) || { autoload -Uz compinit && compinit -i; }"


@click.command()
@click.argument("shell", type=click.Choice(SHELLS))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands, options and paths in a shell."""
    script = _completer(context.find_root().command, shell).source()
    click.echo(script.replace("\n", f"\n{_START_ZSH}\n", 1) if shell == "zsh" else script)


def answer(cli: click.Command, instruction: str) -> None:
    completer = _completer(cli, instruction.removesuffix("_complete"))
    arguments, begun = completer.get_completion_args()
    # Nearly every free argument is a path, and so is a pack in a command's place.
    items = completer.get_completions(arguments, begun) or [CompletionItem(begun, type="file")]
    click.echo("\n".join(map(completer.format_completion, items)))


def _completer(cli: click.Command, shell: str) -> ShellComplete:
    kind = get_completion_class(shell)
    if kind is None:
        raise InputError(f"{VARIABLE} is set; unset it, and see `slipmark completion --help`")
    return kind(cli, {}, "slipmark", VARIABLE)
