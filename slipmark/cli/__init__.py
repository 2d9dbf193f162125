"""The command line. A command's module is imported only when that command is run."""

import io
import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple, NoReturn

import click

import slipmark
from slipmark.cli import examples
from slipmark.cli.output import warn
from slipmark.errors import RefusedError, SlipmarkError

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem


class CommandEntry(NamedTuple):
    """`target` is module:attribute within this package."""

    target: str
    summary: str


COMMANDS = {
    "Try it": {
        "demo": CommandEntry("demo:demo", "Run a short demo against a local Slack."),
    },
    "Look up decisions": {
        "preflight": CommandEntry(
            "record.preflight:preflight", "List the decisions and reviews for an action."
        ),
        "conflicts": CommandEntry(
            "record.conflicts:conflicts", "List what a change adds that was ruled out."
        ),
        "impact": CommandEntry(
            "record.impact:impact", "List code and reviews that follow a replaced decision."
        ),
        "binding": CommandEntry("record.queries:binding", "Show the binding decision on a topic."),
        "decisions": CommandEntry("record.queries:decisions", "List decisions."),
        "history": CommandEntry(
            "record.queries:history", "Show one decision and what happened to it."
        ),
        "hook": CommandEntry("record.hook:hook", "Answer a coding agent's prompt or edit hook."),
        "mcp": CommandEntry("admin.serve:mcp", "Run the MCP server on standard input and output."),
    },
    "Protect documents": {
        "doc": CommandEntry(
            "documents:doc", "List, compare and restore the versions of a document."
        ),
    },
    "Diagnose drift": {
        "PACK": CommandEntry("drift:pack_", "Run a pack of behaviour locks, named by its path."),
        "bisect": CommandEntry("drift:bisect", "Find the commit that broke a behaviour."),
        "dashboard": CommandEntry("drift:dashboard", "Write an HTML page of a pack's runs."),
    },
    "Gate a repository": {
        "check": CommandEntry("gate.setup:check", "Count agents' changes that have no verdict."),
        "init": CommandEntry("gate.setup:init", "Add the workflow and instructions for agents."),
        "attest": CommandEntry(
            "gate.attest:attest", "Record a review's verdict on exact file contents."
        ),
        "verify": CommandEntry("gate.verify:verify", "Check that every verdict is still valid."),
        "diff-since": CommandEntry(
            "gate.attest:diff_since", "Show a file's changes since its review."
        ),
        "retire": CommandEntry("gate.attest:retire", "Retire stale verdict records."),
        "hash": CommandEntry("gate.attest:hash_", "Print a file's hash."),
        "export-intoto": CommandEntry(
            "gate.bundles:export_intoto", "Export verdicts signed for in-toto."
        ),
        "verify-bundle": CommandEntry(
            "gate.bundles:verify_bundle", "Check a file of signed statements."
        ),
        "stop-hook": CommandEntry("gate.setup:stop_hook", "Warn Claude Code about stale verdicts."),
    },
    "Pull requests": {
        "upload": CommandEntry(
            "pulls.upload:upload", "Run the gate, and send the run to the team's server."
        ),
        "status": CommandEntry(
            "pulls.status:status", "Show a pull request's status on the server."
        ),
        "evidence": CommandEntry(
            "pulls.evidence:evidence", "Write an audit evidence pack for a period."
        ),
        "check-evidence": CommandEntry(
            "pulls.evidence:check_evidence", "Check an evidence pack with the public key."
        ),
        "alerts": CommandEntry(
            "pulls.alerts:alerts", "Send a test alert to the configured targets."
        ),
        "digest": CommandEntry("pulls.alerts:digest", "Print the week's digest."),
    },
    "Run it for a team": {
        "setup": CommandEntry("admin.setup:setup", "Create the Slack app and save its tokens."),
        "serve": CommandEntry("admin.serve:serve", "Run the Slack bot and the HTTP server."),
        "doctor": CommandEntry("admin.doctor:doctor", "Check the set-up, and say how to fix it."),
        "token": CommandEntry("admin.tokens:token", "Create, list and revoke agents' tokens."),
        "import": CommandEntry(
            "admin.importing:import_", "Add decisions that were recorded elsewhere."
        ),
        "backfill": CommandEntry(
            "admin.importing:backfill", "Propose the decisions in a channel's history."
        ),
        "export": CommandEntry("admin.exporting:export", "Write decisions as MADR, CSV or JSONL."),
        "detect": CommandEntry("admin.detect:detect", "Find the decisions in a file of chat."),
        "ledger": CommandEntry(
            "admin.ledger:ledger", "Verify, back up, restore and redact the ledger."
        ),
    },
    "About": {
        "help": CommandEntry("about:help_", "Show this list, or a command's options."),
        "completion": CommandEntry("completion:completion", "Print a shell's completion script."),
        "version": CommandEntry("about:version", "Print the version."),
    },
}

_ENTRIES = {name: entry for group in COMMANDS.values() for name, entry in group.items()}


def _is_path(word: str) -> bool:
    return any(character in word for character in "./\\") or os.path.isfile(word)  # noqa: PTH113


class _LazyGroup(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        own = {flag for option in self.get_params(ctx) for flag in option.opts}
        if args and args[0] not in {*_ENTRIES, *own}:
            # A pack's options may come before it.
            words = args if args[0].startswith("--") else args[:1]
            if any(map(_is_path, words)):
                args = ["PACK", *args]
        return super().parse_args(ctx, args)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_ENTRIES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _ENTRIES:
            if ctx.resilient_parsing:
                return None
            from difflib import get_close_matches  # only here, to keep start-up fast

            close = get_close_matches(cmd_name, _ENTRIES, n=1)
            hint = f" Did you mean `{close[0]}`?" if close else ""
            ctx.fail(f"There is no command `{cmd_name}`.{hint}")
        module, _, attribute = _ENTRIES[cmd_name].target.partition(":")
        command: click.Command = getattr(import_module(f"{__name__}.{module}"), attribute)
        examples.attach(command, cmd_name)
        return command

    def shell_complete(self, ctx: click.Context, incomplete: str) -> "list[CompletionItem]":
        from click.shell_completion import CompletionItem

        # Click would import every command for its summary.
        names = [name for name in _ENTRIES if name.startswith(incomplete) and name != "PACK"]
        options = click.Command.shell_complete(self, ctx, incomplete)
        return [*(CompletionItem(name, help=_ENTRIES[name].summary) for name in names), *options]

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _ENTRIES))
        for task, group in COMMANDS.items():
            with formatter.section(task):
                formatter.write_dl([(name.ljust(width), e.summary) for name, e in group.items()])


@click.group(
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog=f"{examples.epilog(examples.OVERVIEW)}\n\n"
    "Exit codes: 0 yes, 1 no or refused, 2 could not check.",
)
@click.version_option(None, "-v", "--version", package_name="slipmark", message="%(version)s")
def cli() -> None:
    """What your team decided in Slack, and whether it is still binding."""


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        code = _run(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes once more on its way out, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 141
    except KeyboardInterrupt:
        code = 130
    sys.exit(code)


def _run(arguments: list[str]) -> int:
    try:
        if instruction := os.environ.get("_SLIPMARK_COMPLETE"):
            from slipmark.cli import completion

            completion.answer(cli, instruction)
            return 0
        colour = False if os.environ.get("NO_COLOR") else None
        with cli.make_context("slipmark", arguments, color=colour) as context:
            cli.invoke(context)
    except click.exceptions.Exit as stop:
        return stop.exit_code
    except click.exceptions.NoArgsIsHelpError as bare:
        click.echo(bare.format_message())
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "slipmark"
        warn(f"{error.format_message()} See `{command} --help`.")
        return 2
    except SlipmarkError as error:
        warn(str(error))
        return 1 if isinstance(error, RefusedError) else 2
    except BrokenPipeError:
        raise
    except OSError as error:
        warn(f"operating system error: {error}")
        return 2
    except Exception:
        import traceback  # only here, to keep start-up fast

        # Python's own exit code would be 1, which a script reads as "no".
        traceback.print_exc()
        warn(f"this is a bug in Slipmark {slipmark.version()}; please report the lines above")
        return 2
    return 0
