"""`ledger checkpoint`, `key`, `receipt` and `check-receipt`."""

import json
import sys

import click

from slipmark.app.wiring import open_ledger
from slipmark.cli.admin import proof_inputs
from slipmark.cli.admin.operator import operator_settings
from slipmark.cli.output import json_option, say, say_json, warn
from slipmark.errors import InputError
from slipmark.ledger import keys
from slipmark.ledger.access import EVERYTHING
from slipmark.ledger.audit import receipts
from slipmark.ledger.audit.receipts import VerifiedReceipt
from slipmark.ledger.decisions import queries
from slipmark.ledger.log import entries, signed_notes
from slipmark.ledger.log.merkle import ProofError
from slipmark.ledger.log.notary import require_extends

no_text_option = click.option(
    "--no-text", is_flag=True, help="Leave out all text that people wrote."
)


@click.command()
@click.option("--anchor", is_flag=True, help="Also add it to the Rekor log at SLIPMARK_REKOR_URL.")
@json_option
def checkpoint(anchor: bool, as_json: bool) -> None:
    """Print a signed checkpoint, to keep somewhere else."""
    settings = operator_settings("ledger checkpoint")
    with open_ledger(settings) as ledger:
        with ledger.reading() as db:
            size = entries.head(db).size
        signed = receipts.covering(ledger, size)
        with ledger.reading() as db:
            require_extends(db, signed)
        if anchor:
            from slipmark.workflows.jobs import witness

            if not (log := settings.rekor):
                raise InputError("--anchor needs SLIPMARK_REKOR_URL, a Rekor v2 log's address")
            warn(f"anchored; the proof is in {witness.anchor(ledger, log, signed.note)}")
    if as_json:
        root = signed_notes.encode(signed.root)
        say_json(
            {"origin": signed.origin, "size": signed.size, "root": root, "checkpoint": signed.note}
        )
    else:
        # As bytes: another encoding or line ending would void the signature.
        sys.stdout.buffer.write(signed.note.encode())


@click.command()
@click.option("--rotate", is_flag=True, help="Sign with a new key from now on.")
@click.option("--all", "every", is_flag=True, help="Print the earlier keys too, oldest first.")
@json_option
def key(rotate: bool, every: bool, as_json: bool) -> None:
    """Print the public key that checks this ledger's receipts."""
    with open_ledger(operator_settings("ledger key")) as ledger:
        handover = keys.rotate(ledger).note if rotate else None
        with ledger.reading() as db:
            known = [str(each) for each in keys.every(db)]
    if as_json:
        say_json({"key": known[-1], "earlier": known[:-1], "handover": handover})
        return
    for each in known if every else known[-1:]:
        say(each)
    if rotate:
        warn("give this key to your auditors, and make a new backup; old receipts need the old key")


@click.command()
@click.argument("subject", metavar="D-12|ENTRY")
@no_text_option
@json_option
def receipt(subject: str, no_text: bool, as_json: bool) -> None:
    """Prove a decision's wording and ratification, or one entry by its number. Prints JSON."""
    number = queries.parse_ref(subject)
    with open_ledger(operator_settings("ledger receipt")) as ledger:
        if subject.strip().isdecimal():
            say_json(receipts.receipt(ledger, number, reveal=not no_text).model_dump())
        else:
            made = receipts.for_decision(ledger, EVERYTHING, number, reveal=not no_text)
            say_json([each.model_dump() for each in made])


@click.command("check-receipt")
@click.argument("file")
@proof_inputs.key_option
@json_option
@click.pass_context
def check_receipt(
    context: click.Context, file: str, key_texts: tuple[str, ...], as_json: bool
) -> None:
    """Check a receipt with the public key alone. Needs no ledger and no network."""
    trusted = [key for text in key_texts for key in proof_inputs.public_keys(text)]
    try:
        proven = [receipts.check(each, trusted) for each in proof_inputs.receipts_in(file)]
    except ProofError as error:
        if as_json:
            say_json({"ok": False, "error": str(error)})
        else:
            say(f"The receipt is not valid: {error}.")
        context.exit(1)
    ratified = receipts.ratifications(proven)
    if as_json:
        listed = [each.model_dump() for each in proven]
        say_json({"ok": True, "entries": listed, "ratified": [r.model_dump() for r in ratified]})
        return
    say("The receipt is valid.")
    for each in ratified:
        how = "was imported as settled" if each.imported else "was ratified"
        by = "" if each.imported else f" by {', '.join(each.by)}"
        statement = each.statement or "(withheld)"
        say(f"{queries.ref(each.decision)} {how}{by} at {each.at}: {statement}")
    if ratified:
        say("A receipt cannot show that a decision still binds.")
    for entry in proven:
        _show(entry)


def _show(entry: VerifiedReceipt) -> None:
    say()
    say(f"Entry {entry.seq:,} of {entry.size:,} in {entry.origin}: {entry.kind} at {entry.at}")
    for name, value in entry.facts.items():
        say(f"  {name}: {value if isinstance(value, str) else json.dumps(value)}")
    for name, text in (entry.fields | dict.fromkeys(entry.withheld, "(withheld)")).items():
        say(f"  {name}: {text}")
