"""The `conflicts` command."""

import json
import os
from pathlib import Path

import click

from slipmark.app.wiring import open_api
from slipmark.cli.output import json_option, say, warn
from slipmark.config.settings import load_settings
from slipmark.engines.conflicts.bans import Finding
from slipmark.engines.gate.checkout.worktree import Checkout
from slipmark.engines.gate.repo.changes import Changes
from slipmark.errors import InputError
from slipmark.ledger import limits
from slipmark.util.text import counted
from slipmark.workflows import conflicts as flow


@click.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@click.option(
    "--base", metavar="REF", help="The git ref to compare with. Default: the default branch."
)
@click.option(
    "--repo",
    metavar="OWNER/NAME",
    help="This repository's name. Default: taken from the `origin` remote.",
)
@json_option
@click.pass_context
def conflicts(
    ctx: click.Context, paths: tuple[str, ...], base: str | None, repo: str | None, as_json: bool
) -> None:
    """List what this change adds that a decision ruled out, and exit with 1 if there is any.

    The change is everything since this branch left the default branch, committed or not.
    A PATH narrows it to a file or a folder.
    """
    checkout = flow.open_checkout(Path.cwd(), os.environ)
    changes = _within(checkout, flow.changed_files(checkout, base), paths)
    with open_api(load_settings()) as api:
        bans = api.bans().bans
    found = flow.scan(checkout, changes, bans, limits.repo(repo) or checkout.repo_name())
    for path in found.unread:
        warn(f"{path} was not read: it is over {flow.LARGEST_FILE // 2**20} MB")
    if as_json:
        rows = [each.as_json() for each in found.findings]
        click.echo(json.dumps({"conflicts": rows, "unread": found.unread}, indent=2))
    else:
        for finding in found.findings:
            _print_finding(finding)
        say(_summary(found, len(bans)))
    ctx.exit(1 if found.findings else 0)


def _within(checkout: Checkout, changes: Changes, paths: tuple[str, ...]) -> Changes:
    """Keep the changes under these paths, and the files that those were renamed from."""
    wanted = []
    for path in paths:
        absolute = Path(os.path.normpath(Path.cwd().resolve() / path))
        if not absolute.is_relative_to(checkout.root):
            raise InputError(f"{path} is outside this repository")
        wanted.append(absolute.relative_to(checkout.root))
        if not os.path.lexists(absolute) and wanted[-1].as_posix() not in changes:
            raise InputError(f"{path} does not exist; name a file or a folder")
    return {
        path: change
        for path, change in changes.items()
        if not wanted or any(map(Path(change.renamed_to or path).is_relative_to, wanted))
    }


def _print_finding(finding: Finding) -> None:
    ban = finding.ban
    inferred = "" if ban.ratified else " (inferred from its wording)"
    say(f"{finding.path}:{finding.line}: adds {ban.name} ({finding.kind} {finding.identifier})")
    say(f"  {ban.decision} rules it out{inferred}: {ban.statement}")
    for line in filter(None, (ban.why and f"Why: {ban.why}", ban.permalink)):
        say(f"  {line}")
    say()


def _summary(found: flow.Scan, names: int) -> str:
    if found.findings:
        return (
            f"{counted(len(found.findings), 'conflict')}. Follow the decision, or ask the team to "
            "change it or to ratify an exception."
        )
    return (
        f"No conflict: {counted(found.files, 'changed file')} checked for "
        f"{counted(names, 'ruled-out name')}. Numbers and what code does are not checked."
    )
