"""`evidence` and `check-evidence`."""

import sys
from pathlib import Path

import click
from pydantic import ValidationError

from slipmark.app.wiring import open_ledger
from slipmark.cli.admin import proof_inputs
from slipmark.cli.admin.operator import operator_settings
from slipmark.cli.output import json_option, progress, say, say_json, warn
from slipmark.errors import InputError
from slipmark.ledger import limits
from slipmark.ledger.log.merkle import ProofError
from slipmark.util.decoding import decode
from slipmark.util.files import replacing
from slipmark.util.text import counted
from slipmark.workflows.evidence import pack as packs
from slipmark.workflows.evidence.model import Pack
from slipmark.workflows.evidence.period import Period
from slipmark.workflows.evidence.sheet import as_csv
from slipmark.workflows.importing.dates import DateOrder

PACK_BYTES = 2**30

out_option = click.option(
    "--out", type=click.Path(path_type=Path), help="Write a .pdf, .csv or .json file."
)
force_option = click.option("--force", is_flag=True, help="Overwrite the --out file if it exists.")


@click.command()
@click.option(
    "--from",
    "first",
    required=True,
    metavar="DATE",
    help="The start of the period: a day, month, quarter or year.",
)
@click.option(
    "--to",
    "last",
    default="today",
    metavar="DATE",
    help="The end of the period, inclusive. Default: today.",
)
@out_option
@click.option(
    "--repo",
    "repos",
    multiple=True,
    help="Include only this repository, as OWNER/NAME or OWNER/*. Repeatable.",
)
@click.option(
    "--time-zone",
    default="UTC",
    metavar="ZONE",
    help="The time zone for dates, like Asia/Tokyo. Default: UTC.",
)
@click.option(
    "--dates",
    type=click.Choice(["dmy", "mdy"]),
    help="Whether the day or the month comes first in a date like 03/04/2026.",
)
@force_option
@json_option
def evidence(
    first: str,
    last: str,
    out: Path | None,
    repos: tuple[str, ...],
    time_zone: str,
    dates: DateOrder | None,
    force: bool,
    as_json: bool,
) -> None:
    """Write an audit evidence pack of a period's changes, reviews and exceptions."""
    if not (out or as_json):
        raise InputError("say where to write it, like --out evidence.pdf, or print it with --json")
    _require_writable(out, force)
    with open_ledger(operator_settings("evidence")) as ledger:
        period = Period.parse(first, last, time_zone, ledger.clock(), dates)
        pack = packs.make(ledger, period, list(map(_repo, repos)), progress("Checking entries"))
        if out and out.resolve().is_relative_to(ledger.home.resolve()):
            warn(f"{out} is in the data folder, where no erasure will reach it; move it out.")
    for warning in pack.findings.cautions:
        warn(warning)
    if out:
        _write(pack, out)
    if not out:
        sys.stdout.buffer.write(pack.model_dump_json(ensure_ascii=True).encode() + b"\n")
    elif as_json:
        say_json({"path": str(out), **_outline(pack)})
    else:
        say(f"Wrote {out}: {_summary(pack)}")


@click.command("check-evidence")
@click.argument("file", type=click.Path(path_type=Path, dir_okay=False))
@proof_inputs.key_option
@out_option
@force_option
@json_option
@click.pass_context
def check_evidence(
    context: click.Context,
    file: Path,
    key_texts: tuple[str, ...],
    out: Path | None,
    force: bool,
    as_json: bool,
) -> None:
    """Check an evidence pack's PDF or JSON with the public key alone. Needs no ledger."""
    trusted = [key for text in key_texts for key in proof_inputs.public_keys(text)]
    _require_writable(out, force)
    pack = _read(file)
    try:
        packs.check(pack, trusted)
    except ProofError as error:
        if as_json:
            say_json({"ok": False, "error": str(error)})
        else:
            say(f"The pack is not valid: {error}.")
        context.exit(1)
    if out:
        _write(pack, out)
    if as_json:
        say_json({"ok": True, **_outline(pack)})
        return
    say(
        f"The pack's data is valid, according to {counted(len(pack.receipts), 'receipt')}: "
        f"{_summary(pack)}"
    )
    say("Receipts cannot show that nothing was left out.")
    say(
        f"Wrote {out} from that data."
        if out
        else "To read pages drawn from it, add --out FILE.pdf."
    )


def _repo(name: str) -> str:
    limits.repo(name.strip().replace("/*", "/any") or "/")
    return name.strip().lower()


def _require_writable(out: Path | None, force: bool) -> None:
    if out is None:
        return
    if out.suffix.lower() not in (".pdf", ".csv", ".json") or out.is_dir():
        raise InputError(f"cannot tell the format from {out}; name a .pdf, .csv or .json file")
    if not out.parent.is_dir():
        raise InputError(f"there is no folder {out.parent}; create it first")
    if out.exists() and not force:
        raise InputError(f"{out} exists; choose another name, or add --force to replace it")


def _write(pack: Pack, out: Path) -> None:
    with replacing(out, mode=0o600) as file:
        if out.suffix.lower() == ".pdf":
            from slipmark.workflows.evidence import pdf

            for note in pdf.write(pack, file, progress("Setting parts", least=3)):
                warn(note)
        else:
            text = as_csv(pack) if out.suffix.lower() == ".csv" else pack.model_dump_json()
            file.write(text.encode())


def _read(path: Path) -> Pack:
    if not path.exists():
        raise InputError(f"there is no file {path}; check the name")
    if path.stat().st_size > PACK_BYTES:
        raise InputError(f"{path} is over 1 GB; check that it is the right file")
    with path.open("rb") as file:
        if file.peek(5).startswith(b"%PDF-"):
            from slipmark.workflows.evidence import pdf

            content = pdf.attached(file, str(path), PACK_BYTES)
        else:
            content = file.read(-1 if path.is_file() else PACK_BYTES)  # a pipe has no size
    try:
        return Pack.model_validate_json(decode(content, "strict"))
    except (ValidationError, UnicodeError, InputError):
        raise InputError(
            f"{path} is not a whole evidence pack; give the PDF or JSON that "
            "`slipmark evidence` wrote"
        ) from None


def _outline(pack: Pack) -> dict[str, object]:
    found = pack.findings.model_dump(mode="json", include={"summary", "cautions"})
    return {"scope": pack.scope.model_dump(mode="json"), **found, "receipts": len(pack.receipts)}


def _summary(pack: Pack) -> str:
    period, counts = pack.scope.period, pack.findings.summary.changes
    states = ", ".join(f"{count:,} {state}" for state, count in counts)
    return (
        f"{counted(counts.total, 'change')} from {period.first} to {period.last}, "
        f"{period.zone} time ({states})."
    )
