"""`doc`: a document's versions, for people."""

from collections.abc import Iterable
from pathlib import Path

import click

from slipmark.app.context import open_context
from slipmark.cli.output import escape_controls, json_option, say, say_json, warn
from slipmark.engines.documents.editor import Editor
from slipmark.engines.documents.patches import Operation
from slipmark.engines.documents.versions import Version
from slipmark.errors import RefusedError
from slipmark.util.text import counted, utc_minute
from slipmark.workflows.documents import Applied, follow_up

path_argument = click.argument("path")


@click.group()
def doc() -> None:
    """Inspect and restore the documents that agents patch. Paths stay under this folder."""


@doc.command("open")
@path_argument
@json_option
def open_(path: str, as_json: bool) -> None:
    """Save the document's current version, and show its outline."""
    opened = Editor(Path.cwd()).open(path)
    if as_json:
        say_json(opened)
        return
    say(
        f"{opened.path} is {opened.version}: {counted(opened.lines, 'line')}, "
        f"{counted(opened.size, 'byte')}"
    )
    for heading in opened.outline:
        say(f"{heading.line:>5}  {'#' * heading.level} {heading.title}")
    for problem in opened.problems:
        warn(problem)


@doc.command()
@path_argument
@click.option("--reason", required=True, help="The reason for the change, saved with the version.")
@click.option(
    "--replace",
    nargs=2,
    multiple=True,
    metavar="ANCHOR TEXT",
    help="Replace ANCHOR, text that occurs exactly once, with TEXT. Repeatable.",
)
@click.option(
    "--insert-after",
    nargs=2,
    multiple=True,
    metavar="ANCHOR TEXT",
    help="Insert TEXT after ANCHOR, text that occurs exactly once. Repeatable.",
)
@click.option(
    "--delete-section",
    multiple=True,
    metavar="HEADING",
    help="Delete the section with this heading. Repeatable.",
)
@json_option
def patch(
    path: str,
    reason: str,
    replace: tuple[tuple[str, str], ...],
    insert_after: tuple[tuple[str, str], ...],
    delete_section: tuple[str, ...],
    as_json: bool,
) -> None:
    """Patch the document as an agent would, under the same rules."""
    operations = [
        *(_operation("replace", *each) for each in replace),
        *(_operation("insert_after", *each) for each in insert_after),
        *(_operation("delete_section", each) for each in delete_section),
    ]
    with open_context(Path.cwd()) as context:
        try:
            written = Editor(context.root).patch(path, reason, operations)
        except RefusedError as refusal:
            first, *rest = str(refusal).split("\n")
            warn(first)
            for line in rest:
                click.echo(escape_controls(line), err=True)
            raise click.exceptions.Exit(1) from None
        _say_applied(follow_up(context, written, "patched"), as_json)


@doc.command()
@path_argument
@json_option
def versions(path: str, as_json: bool) -> None:
    """List the versions, oldest first."""
    history = Editor(Path.cwd()).versions(path)
    if as_json:
        say_json(history)
        return
    for version in history.versions:
        say(f"{version.id:<4} {utc_minute(version.at)}  {_described(version)}")
    if not history.versions:
        say("No versions yet. `slipmark doc open` stores the first.")
    if history.edited_outside:
        say("The file has changed since; it will be kept as a version before the next write.")


@doc.command()
@path_argument
@click.argument("old", default="v0")
@click.argument("new", required=False)
@json_option
def diff(path: str, old: str, new: str | None, as_json: bool) -> None:
    """Compare two versions; by default, v0 with the file as it is now."""
    difference = Editor(Path.cwd()).diff(path, old, new)
    if as_json:
        say_json({"lines": difference.ranges, "diff": "\n".join(difference.unified())})
    elif difference.hunks:
        _say_diff([f"--- {path} {old}", f"+++ {path} {new or 'now'}", *difference.unified()])
    else:
        say("No line differs.")


@doc.command()
@path_argument
@click.argument("version")
@click.option("--reason", help="The reason for the change, saved with the new version.")
@json_option
def revert(path: str, version: str, reason: str | None, as_json: bool) -> None:
    """Restore a version byte for byte, as a new version. The agents' rules do not apply."""
    with open_context(Path.cwd()) as context:
        written = Editor(context.root).revert(path, version, reason, by_person=True)
        _say_applied(follow_up(context, written, "reverted"), as_json)


@doc.command()
@path_argument
@json_option
def report(path: str, as_json: bool) -> None:
    """Show the patches, the refusals, and the lines that differ from v0."""
    found = Editor(Path.cwd()).report(path)
    if as_json:
        say_json(found)
        return
    say(
        f"{found.path}: {counted(found.version_count, 'version')}, {found.patch_count:,} patched, "
        f"{found.revert_count:,} reverted, {found.refusal_count:,} refused, "
        f"{found.outside_edit_count + found.edited_outside:,} edited outside"
    )
    for version in found.patches:
        say(f"  {version.id}, lines {_ranges(version.lines)}: {_described(version)}")
    for refusal in found.refusals:
        say(f"  refused: {refusal.summary} ({refusal.reason})")
        for line in refusal.why.split("\n"):
            say(f"    {line}")
    say(f"Lines that differ from v0: {_ranges(found.changed_lines)}")


@doc.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@json_option
def check(paths: tuple[str, ...], as_json: bool) -> None:
    """List where documents break the rules in .slipmark/documents.json."""
    problems = {path: Editor(Path.cwd()).problems(path) for path in paths}
    if as_json:
        say_json(problems)
    else:
        for path, found in problems.items():
            for problem in found or ["no problems"]:
                say(f"{path}: {problem}")
    raise click.exceptions.Exit(int(any(problems.values())))


@doc.command()
@path_argument
@json_option
def renew(path: str, as_json: bool) -> None:
    """Accept the document as it is now, and reset its change budget."""
    version = Editor(Path.cwd()).renew(path)
    if as_json:
        say_json(version)
        return
    say(f"The budget of {path} now counts from {version.id}.")


def _operation(op: str, anchor: str, text: str | None = None) -> Operation:
    try:
        return Operation.model_validate({"op": op, "anchor": anchor, "text": text})
    except ValueError:
        raise click.UsageError("An anchor cannot be empty, and text must be UTF-8.") from None


def _say_applied(applied: Applied, as_json: bool) -> None:
    if as_json:
        say_json(applied)
        return
    say(f"{applied.path} is now {applied.version}: {applied.summary}")
    _say_diff(applied.diff.split("\n") if applied.diff else [])
    for note in applied.notes:
        say(note)


def _say_diff(lines: Iterable[str]) -> None:
    colours = {"+": "green", "-": "red", "@": "cyan"}
    for line in lines:
        safe = "\t".join(map(escape_controls, line.removesuffix("\r").split("\t")))
        click.secho(safe, fg=colours.get(line[:1]))


def _described(version: Version) -> str:
    repeated = version.reason == version.summary
    return version.summary + ("" if repeated else f" ({version.reason})")


def _ranges(ranges: list[tuple[int, int]]) -> str:
    return ", ".join(f"{a}-{b}" if b > a else str(a) for a, b in ranges) or "none"
