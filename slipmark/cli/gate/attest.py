"""`attest`, `retire`, `hash` and `diff-since`."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from slipmark.app.context import open_context
from slipmark.cli.gate.command import GateCommand, directory_option
from slipmark.cli.output import escape_controls, json_option, say, say_json, warn
from slipmark.engines.gate.attest import checks
from slipmark.engines.gate.attest.record import Review
from slipmark.engines.gate.checkout.worktree import Checkout
from slipmark.engines.gate.model.conflicts import with_conflict_sides
from slipmark.engines.gate.model.policy import HASH_MODES, KINDS, REASONS
from slipmark.engines.gate.model.records import ARCHIVE, DELETED, VERDICTS, Record
from slipmark.engines.gate.repo.paths import clean
from slipmark.errors import InputError
from slipmark.workflows.attesting import attest_and_enter

_CONTEXT_SHOWN = 4


@click.command(cls=GateCommand)
@click.option("--by", metavar="ROLE", help="The reviewer's name or role, like security-reviewer.")
@click.option(
    "--renew",
    metavar="RECORD",
    help="Take the reviewer, files, specs, decisions and model from this record.",
)
@click.option(
    "--verdict",
    required=True,
    metavar="|".join(VERDICTS),
    shell_complete=lambda _context, _option, begun: [v for v in VERDICTS if v.startswith(begun)],
    help="The review's result. The first two values count as a pass.",
)
@click.option(
    "--subject",
    "subjects",
    multiple=True,
    metavar="FILE",
    help="A file that was reviewed, or whose deletion was reviewed. Repeatable.",
)
@click.option(
    "--against",
    multiple=True,
    metavar="FILE",
    help="A specification that the files were checked against. Repeatable.",
)
@click.option(
    "--decision",
    "decisions",
    multiple=True,
    metavar="D-12",
    help="A decision that the review relied on. Repeatable.",
)
@click.option(
    "--run",
    multiple=True,
    metavar="COMMAND",
    help="Run this command as a check, and record its result. Repeatable.",
)
@click.option(
    "--check",
    "claims",
    multiple=True,
    metavar="COMMAND=CODE",
    help="Record a check that you ran yourself, and its exit code. Repeatable.",
)
@click.option(
    "--timeout",
    "seconds",
    type=click.IntRange(1, 86_400),
    default=checks.SECONDS,
    show_default=True,
    metavar="SECONDS",
    help="The time limit for each --run, in seconds.",
)
@click.option("--model", help="The model that did the review. Default: SLIPMARK_MODEL.")
@click.option("--harness", help="The program that ran the model.")
@click.option("--kind", type=click.Choice(KINDS), help="The kind of reviewer. Default: agent.")
@click.option("--note", help="A note to save with the verdict.")
@click.option("--reason", type=click.Choice(REASONS), help="Why a person overrides a review.")
@click.option(
    "--reverse",
    metavar="WHY",
    help="Withdraw your own failing verdict on the same file contents, for this reason.",
)
@click.option(
    "--delta", is_flag=True, help="Record that you reviewed only the changes since your last pass."
)
@click.option(
    "--digests",
    is_flag=True,
    help="Also record hashes that ignore formatting, even if the policy does not ask for them.",
)
@click.option(
    "--context",
    "with_context",
    is_flag=True,
    help="Record the agent instruction files, even if the policy does not ask for them.",
)
@click.option("--no-context", is_flag=True, help="Do not record the agent instruction files.")
@click.option(
    "--acknowledge-hidden", is_flag=True, help="Accept hidden content in agent instruction files."
)
@click.option("--sign", is_flag=True, help="Sign the record with Sigstore.")
@click.option(
    "--sign-format",
    type=click.Choice(["slipmark", "intoto"]),
    help="The signature's format. Implies --sign.",
)
@directory_option
@click.option(
    "--out", metavar="FILE", help="Write the record to this file instead of the default one."
)
@json_option
def attest(
    claims: tuple[str, ...],
    with_context: bool,
    no_context: bool,
    sign: bool,
    sign_format: Any,
    as_json: bool,
    **flags: Any,
) -> None:
    """Record a review's verdict. It is valid only while the reviewed files stay the same."""
    for name, key in (("--by", "by"), ("--subject", "subjects")):
        if flags["renew"] is None and flags[key] in (None, ()):
            raise click.UsageError(f"Missing option '{name}'.")
    review = Review(
        by=flags.pop("by") or "",
        claims=[checks.parse_claim(each) for each in claims],
        context=False if no_context else with_context or None,
        sign=sign_format or ("slipmark" if sign else None),
        **flags,
    )
    try:
        with open_context(Path.cwd()) as context:
            done = attest_and_enter(context, review, os.environ)
    except checks.CheckFailedError as error:
        _show_output(error.tail)
        raise
    if as_json:
        say_json({"file": done.record.name, "attestation": done.record.document})
    else:
        _describe(done.record)
    for tail in done.tails.values():
        _show_output(tail)
    for warning in done.warnings:
        warn(warning)


def _show_output(tail: list[str]) -> None:
    for line in tail:
        print(f"  | {escape_controls(line)}", file=sys.stderr)


def _describe(record: Record) -> None:
    say()
    say(f'  {record.by} → "{record.verdict}" on {len(record.subjects)} file(s)')
    for entry in record.subjects:
        say(f"    {entry.sha256[:12]}  {entry.path}{' (deleted)' * (entry.sha256 == DELETED)}")
    for entry in record.against:
        say(f"    {entry.sha256[:12]}  {entry.path} (checked against)")
    for check in record.checks:
        how = "ran" if check.witnessed else "claimed"
        say(f"    {how}: {check.command} → exit {check.exit_code}")
    if record.context is not None:
        paths = [each.path for each in record.context]
        shown = paths[:_CONTEXT_SHOWN] + ["..."] * (len(paths) > _CONTEXT_SHOWN)
        say(
            f"    agent context: {len(paths)} file(s)" + (f" ({', '.join(shown)})" if paths else "")
        )
    if record.decisions:
        say(f"    relied on: {', '.join(each.ref for each in record.decisions)}")
    if record.delta:
        say(f"    delta {record.delta.chain}: {record.delta.lines} changed line(s)")
    if record.reverses:
        say(f"    reverses {len(record.reverses)} earlier objection(s)")
    if record.signed:
        say("    signed with Sigstore")
    say(f"  written → {record.name}")
    say()


@click.command(cls=GateCommand)
@click.argument("records", nargs=-1)
@click.option(
    "--stale", is_flag=True, help="Retire every record that matches none of the current files."
)
@click.option("--dry-run", is_flag=True, help="List the records, and change nothing.")
@directory_option
@json_option
def retire(records: tuple[str, ...], as_json: bool, **flags: Any) -> None:
    """Move verdict records to the superseded folder, so that the gate ignores them."""
    from slipmark.engines.gate.attest.retire import retire as retire_records

    if not records and not flags["stale"]:
        raise InputError("name the records to retire, or pass --stale")
    retired = retire_records(Path.cwd(), records, os.environ, **flags)
    if as_json:
        say_json({"retired": retired, "dryRun": flags["dry_run"]})
        return
    for name in retired:
        say(f"Would retire {name}" if flags["dry_run"] else f"Retired {name} to {ARCHIVE}/")
    if not retired:
        say("No record is stale.")


@click.command("hash", cls=GateCommand)
@click.argument("file")
@click.option(
    "--mode",
    type=click.Choice(HASH_MODES),
    default="byte",
    show_default=True,
    help="Hash the exact bytes, or ignore formatting.",
)
@json_option
def hash_(file: str, mode: str, as_json: bool) -> None:
    """Print the hash of a file's bytes, or a hash that ignores formatting."""
    from slipmark.engines.gate.repo.digests import LOOSE_BYTES, digest_key, loose_digest

    tree, path = Checkout(Path.cwd(), os.environ).tree, clean(file)
    digest, key = tree.digest(path), digest_key(path, mode)
    if digest is None:
        raise InputError(f"there is no file {file}; write its path from the working directory")
    if mode != "byte":
        digest = key and loose_digest(key, tree.read(path, LOOSE_BYTES) or b"")
    if digest is None:
        needs = "text" if mode == "normalised" else "well-formed Python, or unambiguous JSON,"
        raise InputError(f"{file} has no {mode} hash, which needs {needs} of 2 MB at most")
    if as_json:
        say_json({"path": path, "mode": mode, "key": key or "byte", "sha256": digest})
    else:
        say(f"{digest}  {path}")


@click.command("diff-since", cls=GateCommand)
@click.argument("file")
@click.option(
    "--by", metavar="ROLE", help="Compare with this reviewer's verdict instead of the newest one."
)
@directory_option
@json_option
def diff_since(file: str, by: str | None, directory: str, as_json: bool) -> None:
    """Show how a file has changed since it was last reviewed."""
    from slipmark.engines.gate.checkout import delta

    checkout = Checkout(Path.cwd(), os.environ)
    path = checkout.spelling(clean(file))
    records = with_conflict_sides(checkout.tree, checkout.records(directory))
    found = delta.diff_since(checkout, records, path, by)
    record, text = found.record, found.text.decode(errors="replace")
    if as_json:
        about = {"path": path, "attestation": record.name, "by": record.by}
        say_json(about | {"from": found.entry.sha256, "diffLines": found.lines, "diff": text})
    elif not text:
        say(f'{path} has not changed since {record.by} gave "{record.verdict}" on it.')
    else:
        for line in text.removesuffix("\n").split("\n"):
            print("\t".join(map(escape_controls, line.removesuffix("\r").split("\t"))))
