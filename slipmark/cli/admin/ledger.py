"""`ledger`, with its `verify`, `rebuild` and `redact`."""

import re
from collections.abc import Iterator

import click

from slipmark.app.wiring import open_api, open_ledger
from slipmark.cli.admin import backups, proof_inputs, proofs
from slipmark.cli.admin.operator import agreed, operator_settings
from slipmark.cli.output import json_option, progress, say, say_json
from slipmark.config.settings import load_settings
from slipmark.errors import InputError, RefusedError
from slipmark.ledger import limits
from slipmark.ledger.admin import erasure
from slipmark.ledger.admin.erasure import Erased
from slipmark.ledger.audit import rebuild as rebuilding
from slipmark.ledger.audit import verify as verifying
from slipmark.ledger.audit.verify import Verification
from slipmark.ledger.decisions.queries import parse_ref, ref
from slipmark.util.parallel import ALL_CORES
from slipmark.util.text import counted

_MEMBER_ID = re.compile(r"[UW](?=.*\d)[A-Z\d]+", re.IGNORECASE)


@click.group(
    commands=[
        proofs.checkpoint,
        proofs.key,
        proofs.receipt,
        proofs.check_receipt,
        backups.backup,
        backups.restore,
        backups.export,
    ]
)
def ledger() -> None:
    """Verify, back up, restore and redact the ledger, and print proofs from it."""


@ledger.command()
@proof_inputs.checkpoint_option
@click.option("--log-only", is_flag=True, help="Skip the tables, which take most of the time.")
@click.option(
    "--vectors",
    is_flag=True,
    help="Also recompute every search vector with the model, and compare.",
)
@json_option
@click.pass_context
def verify(
    context: click.Context,
    checkpoint_files: tuple[str, ...],
    log_only: bool,
    vectors: bool,
    as_json: bool,
) -> None:
    """Check the log against its signed checkpoint, and every table against the log."""
    if log_only and vectors:
        raise InputError("--vectors checks a table, so it cannot go with --log-only")
    earlier, settings = proof_inputs.checkpoints_in(checkpoint_files), load_settings()
    if settings.team_server and not (earlier or log_only or vectors):
        with open_api(settings) as api:
            found = api.verify()
    else:
        with open_ledger(operator_settings("ledger verify"), matching=vectors) as opened:
            if vectors and not opened.index.matcher.embedder:
                raise InputError("--vectors needs the model; see SLIPMARK_EMBEDDING_MODEL")
            found = verifying.verify(
                opened,
                "log" if log_only else "everything",
                earlier=earlier,
                every_vector=vectors,
                progress=progress("Checking entries"),
            )
    if as_json:
        say_json(found)
    else:
        for line in _findings(found, len(earlier)):
            say(line)
    context.exit(0 if found.ok else 1)


@ledger.command()
@json_option
def rebuild(as_json: bool) -> None:
    """Rebuild every table from the log, and fix any that differs."""
    with open_ledger(operator_settings("ledger rebuild"), matching=True) as opened:
        repaired = rebuilding.rebuild(opened, progress("Replaying entries"))
        opened.index.refresh(progress("Indexing decisions"), threads=ALL_CORES)
    if as_json:
        say_json({"mended": repaired})
    elif repaired:
        say(f"Rebuilt from the log. These had been changed: {', '.join(repaired)}.")
    else:
        say("Rebuilt the search index. Every other table already matched the log.")


@ledger.command()
@click.argument("decision", metavar="[D-12]", required=False)
@click.option(
    "--person", metavar="WHO", help="Erase a person's text, by Slack member id or imported name."
)
@click.option(
    "--entry", type=click.IntRange(1, 10**15), help="Erase the text of the entry with this number."
)
@click.option(
    "--reason",
    required=True,
    help="The reason. It is saved in the log, so leave out personal data.",
)
@click.option("--yes", is_flag=True, help="Do not ask for confirmation.")
@json_option
def redact(
    decision: str | None,
    person: str | None,
    entry: int | None,
    reason: str,
    yes: bool,
    as_json: bool,
) -> None:
    """Permanently erase the text of a decision, a person or an entry. Proofs stay valid."""
    if [decision, person, entry].count(None) != 2:
        raise InputError("name one thing to erase: a decision like D-12, --person or --entry")
    limits.line("reason", reason, limits.REASON)
    with open_ledger(operator_settings("ledger redact")) as opened:
        if decision is not None:
            target = erasure.of_decision(opened, parse_ref(decision))
        elif entry is not None:
            target = erasure.of_entry(opened, entry)
        else:
            target = erasure.of_person(opened, person or "")
        what = ref(parse_ref(decision)) if decision else person or f"entry {entry}"
        if not yes and not agreed(
            f"Erase the text of {what}? It cannot be undone.", otherwise=True
        ):
            raise RefusedError("nothing was erased")
        done = erasure.erase(opened, target, reason, progress("Replaying entries"))
    if as_json:
        say_json(done)
        return
    for line in _erased(done, what):
        say(line)
    if person and not done.fields:
        say("If this is your first try, check the spelling.")
    if person and not _MEMBER_ID.fullmatch(person.strip()):
        say("What someone wrote in Slack is under their member id, like U0123ABCD, not their name.")


def _findings(found: Verification, earlier: int) -> Iterator[str]:
    if found.ok:
        yield f"The ledger is intact. Entries: {found.size:,}. Head: {found.head}"
        yield str(found.checked)
        if earlier:
            yield f"It extends {'each' if earlier > 1 else 'the'} checkpoint that you gave."
        return
    yield f"The ledger does not verify: {found.error}."
    yield f"Do not rely on its answers. {found.remedy}"


def _erased(done: Erased, what: str) -> Iterator[str]:
    if done.fields:
        yield f"Erased {counted(done.fields, 'field')} of {what}, as entry {done.entries[0]} says."
    else:
        yield f"No text of {what} is left in the ledger."
    if done.fields:
        yield "No status changed. The bot's messages are redrawn while `slipmark serve` runs."
    if done.jobs_dropped:
        yield f"Dropped {counted(done.jobs_dropped, 'waiting job')} that contained the text."
    if done.files_deleted:
        yield f"Deleted older copies in the data folder: {', '.join(done.files_deleted)}."
    if done.also_in:
        yield (
            f"The same words are also in entry {', '.join(map(str, done.also_in))}. Read one with "
            "`slipmark ledger receipt N`, and erase it with --entry N."
        )
    yield "Backups, exports, receipts and people's own Slack messages are not touched."
