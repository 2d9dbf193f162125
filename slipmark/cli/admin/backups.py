"""`ledger backup`, `restore` and `export`."""

import sys
from collections.abc import Iterator
from pathlib import Path

import click

from slipmark.app.wiring import only_server, open_ledger
from slipmark.cli.admin import proof_inputs
from slipmark.cli.admin.operator import agreed, operator_settings
from slipmark.cli.admin.proofs import no_text_option
from slipmark.cli.output import json_option, progress, say, say_json
from slipmark.errors import InputError, RefusedError
from slipmark.ledger.admin import backup as copies
from slipmark.ledger.admin import restore as restoring
from slipmark.ledger.admin.restore import Restored
from slipmark.ledger.decisions.queries import parse_ref, ref
from slipmark.ledger.log import files
from slipmark.util.text import counted, some

EXTRA_FILE_PATTERNS = (".env", "*.toml", "*.pem", "anchors/*.json")
MOST_LISTED = 50

_FILE = click.Path(path_type=Path, readable=False)


@click.command()
@click.argument("file", type=_FILE)
@json_option
def backup(file: Path, as_json: bool) -> None:
    """Copy the ledger, its key and its settings to one file. The server can keep running."""
    with open_ledger(operator_settings("ledger backup")) as ledger:
        made = copies.back_up(ledger, file, EXTRA_FILE_PATTERNS)
    if as_json:
        say_json(made)
        return
    say(f"Backed up to {file}, as far as entry {made.entries:,}, with {', '.join(made.files)}.")
    say("It contains the signing key and private channels' text, so keep it secret.")
    say("Settings that come from the environment are not in it.")


@click.command()
@click.argument("file", type=_FILE)
@click.option("--accept-loss", is_flag=True, help="Restore even though later entries will be lost.")
@proof_inputs.checkpoint_option
@click.option(
    "--last-decision",
    metavar="D-12",
    help="The highest decision number that was used, so that none is reused.",
)
@json_option
def restore(
    file: Path,
    accept_loss: bool,
    checkpoint_files: tuple[str, ...],
    last_decision: str | None,
    as_json: bool,
) -> None:
    """Restore a backup, or a plain copy of ledger.db such as Litestream's."""

    def consent(loss: str) -> None:
        if not accept_loss and not agreed(f"Restore, although {loss}?", otherwise=False):
            raise RefusedError(f"{loss}. Nothing was changed; to continue, add --accept-loss")

    settings = operator_settings("ledger restore")
    last = parse_ref(last_decision) if last_decision else 0
    if last > restoring.HIGHEST_NUMBER:
        raise InputError(f"--last-decision can be {ref(restoring.HIGHEST_NUMBER)} at most")
    witnessed = proof_inputs.checkpoints_in(checkpoint_files)
    request = restoring.RestoreRequest(file, consent, witnessed, last, progress("Checking entries"))
    with only_server(settings):
        done = restoring.restore(settings.home, request)
    if as_json:
        say_json(done)
        return
    say(f"Restored to {settings.home}, as far as entry {done.entries:,} of {done.as_of}.")
    for line in (*_changes(done), *_warnings(done)):
        say(line)


@click.command()
@click.argument("file", type=_FILE, required=False)
@no_text_option
def export(file: Path | None, no_text: bool) -> None:
    """Write the whole log as JSON lines, with private channels, to FILE or standard output."""
    with open_ledger(operator_settings("ledger export")) as ledger:
        if file is None or str(file) == "-":
            sys.stdout.writelines(f"{line}\n" for line in copies.export(ledger, reveal=not no_text))
            return
        copies.require_outside(ledger, file)
        if file.exists() and file.stat().st_size:
            raise InputError(f"{file} exists; choose another name, or delete it")
        lines = copies.export(ledger, reveal=not no_text, progress=progress("Exporting entries"))
        with files.drafting(file) as draft, draft.open("w", newline="\n") as out:
            out.writelines(f"{line}\n" for line in lines)


def _changes(done: Restored) -> Iterator[str]:
    if done.new_key:
        yield f"The signing key was not found. Give your auditors the new one: {done.key}"
    else:
        yield f"The log keeps its key and continues under a new name: {done.key}"
    yield f"The next decision will be {ref(done.next_decision)}."
    if done.files:
        yield f"Put back: {', '.join(done.files)}."
    if done.mended:
        yield f"Rebuilt from the log: {', '.join(done.mended)}."
    if done.jobs_dropped:
        yield f"Dropped {counted(done.jobs_dropped, 'waiting job')}, so that nothing is sent twice."
    if done.revoked_again:
        yield f"Revoked again: token {_listed(done.revoked_again)}."
    if done.ended_again:
        yield f"Overrides and approvals that were ended again: {done.ended_again:,}."
    if done.erased_again:
        yield f"Erased again: {counted(done.erased_again, 'field')}."
    if done.set_aside:
        yield (
            f"The database that was here is now {done.set_aside}. To keep it, move it out of the "
            "data folder: the next erasure deletes it."
        )


def _warnings(done: Restored) -> Iterator[str]:
    if done.lost:
        yield f"Later entries lost: {done.lost:,}, of which {done.unread:,} could not be read."
    for each in done.reverted[:MOST_LISTED]:
        yield f"  {ref(each.decision)} was {each.was}, and is now {each.now or 'gone'}."
    if len(done.reverted) > MOST_LISTED:
        yield f"  And {len(done.reverted) - MOST_LISTED:,} more decisions."
    yield f"Whatever else happened after {done.as_of} is undone. Check for:"
    live = _listed(done.live_tokens) or "none"
    yield f"  revoked tokens that work again (in use now: {live}; see `slipmark token list`)"
    yield "  erased text that is back (run `slipmark ledger redact` again)"
    yield "  reversed decisions that bind again (compare `slipmark decisions` with Slack's cards)"
    yield "  overrides and approvals that were taken back and count again (see App Home)"


def _listed(numbers: list[int]) -> str:
    return some([str(each) for each in numbers], MOST_LISTED)
