"""`export-intoto` and `verify-bundle`."""

import os
import sys
from pathlib import Path

import click

from slipmark.app.context import open_context
from slipmark.cli.gate.command import GateCommand, directory_option
from slipmark.cli.output import json_option, say, say_json, warn
from slipmark.engines.gate.checkout.worktree import Checkout
from slipmark.engines.gate.model.policy import POLICY_PATH
from slipmark.engines.gate.policy.report import Result
from slipmark.engines.gate.policy.source import AppliedPolicy, load_policy
from slipmark.engines.gate.repo.writing import check_target, write_inside
from slipmark.engines.gate.signing.bundles import BundleResult, Layout, export, judge_lines
from slipmark.engines.gate.verify.run import judge_document
from slipmark.errors import InputError, RefusedError
from slipmark.util.text import counted
from slipmark.workflows.attesting import LedgerDecisions

_STATUS_SYMBOLS = {"verified": "✓", "ignored": "·", "refused": "✗", "malformed": "✗"}
_UNUSED = "Accepted for existing workflows, and not used."


@click.command("export-intoto", cls=GateCommand)
@directory_option
@click.option("--out", metavar="FILE.jsonl", help="Write to this file instead of standard output.")
@click.option(
    "--format",
    "layout",
    type=click.Choice(["dsse", "sigstore"]),
    default="dsse",
    help="Write DSSE envelopes (the default), or the Sigstore bundles that verify-bundle reads.",
)
@click.option(
    "--include",
    multiple=True,
    type=Path,
    metavar="FILE",
    help="Append this file's lines to the output. Repeatable.",
)
def export_intoto(directory: str, out: str | None, layout: Layout, include: tuple[Path]) -> None:
    """Write a line for each verdict that was signed as an in-toto statement."""
    root = Path.cwd()
    if out is not None:
        check_target(root, out, ".jsonl")
    lines, skipped = export(Checkout(root, os.environ).records(directory), layout, include)
    for reason in skipped:
        warn(reason)
    if not lines:
        raise RefusedError("nothing to export; sign a verdict with attest --sign-format intoto")
    content = b"".join(line + b"\n" for line in lines)
    if out is None:
        sys.stdout.buffer.write(content)
    else:
        write_inside(root, out, content, ".jsonl")
        warn(f"wrote {counted(len(lines), 'line')} to {out}")


@click.command("verify-bundle", cls=GateCommand)
@click.argument("file", type=Path)
@click.option(
    "--policy-from",
    metavar="REF",
    help="Read the policy from this git ref, or from `working-tree`.",
)
@click.option("--repo", metavar="OWNER/NAME", expose_value=False, help=_UNUSED)
@click.option("--head", metavar="COMMIT", expose_value=False, help=_UNUSED)
@click.option("--base", metavar="COMMIT", expose_value=False, help=_UNUSED)
@json_option
@click.pass_context
def verify_bundle(ctx: click.Context, file: Path, policy_from: str | None, as_json: bool) -> None:
    """Check a file of Sigstore bundles against the policy's `bundle` section."""
    applied = load_policy(Path.cwd(), os.environ, policy_from=policy_from)
    requirements = applied.policy.bundle
    if requirements is None:
        raise InputError(
            f"verify-bundle needs a `bundle` section in {POLICY_PATH}, to say who may sign what "
            f"(policy: {applied.describe()})"
        )
    signatures = applied.policy.signatures._replace(issuer=requirements.issuer)
    policy = applied.policy._replace(signatures=signatures)
    with open_context(Path.cwd()) as context:
        decisions = LedgerDecisions(context.api)

        def judge(document: object) -> list[Result]:
            return judge_document(
                context.root, document, policy, os.environ, decisions, name=file.name
            )

        outcome = judge_lines(file, requirements, judge)
    if as_json:
        say_json(
            {
                "ok": outcome.ok,
                "entries": [each.as_json() for each in outcome.lines],
                "missing": outcome.missing,
                "policy": applied.as_json(),
                "notes": list(applied.notes),
            }
        )
    else:
        _show(outcome, applied)
    ctx.exit(0 if outcome.ok else 1)


def _show(outcome: BundleResult, applied: AppliedPolicy) -> None:
    counts = (
        f"{outcome.counted('verified')} verified · {outcome.counted('refused', 'malformed')} "
        f"refused · {outcome.counted('ignored')} ignored"
    )
    lines = ["", f"Slipmark verify-bundle: {counts}", ""]
    for each in outcome.lines:
        lines.append(
            f"  {_STATUS_SYMBOLS[each.status]} {each.status:<10} line {each.number}: {each.message}"
        )
    lines += [f"  ✗ {'missing':<10} no verified line has the type {t}" for t in outcome.missing]
    lines += ["", f"  Policy: {applied.describe()}", *(f"  ! {note}" for note in applied.notes)]
    for line in (*lines, "", f"  Bundle {'accepted' if outcome.ok else 'refused'}.", ""):
        say(line)
