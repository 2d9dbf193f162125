"""`verify`."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from slipmark.app.context import open_context
from slipmark.cli.gate.annotations import annotations
from slipmark.cli.gate.command import GateCommand, directory_option
from slipmark.cli.output import escape_controls, json_option
from slipmark.engines.gate.model.options import Options
from slipmark.engines.gate.model.policy import SCOPES
from slipmark.engines.gate.policy.report import VERIFIED, Report, Result
from slipmark.workflows.gate import run_gate

Command = TypeVar("Command", bound=Callable[..., Any])

_OPTIONS = (
    directory_option,
    click.option(
        "--require",
        multiple=True,
        metavar="FILE",
        help="Require a passing verdict for this file. Repeatable.",
    ),
    click.option("--base", metavar="REF", help="The branch that this one will merge into."),
    click.option(
        "--coverage",
        type=click.Choice(["diff"]),
        help="Require a passing verdict for every changed file.",
    ),
    click.option(
        "--ignore",
        multiple=True,
        metavar="GLOB",
        help="Leave files that match this glob out of --coverage. Repeatable.",
    ),
    click.option(
        "--scope",
        type=click.Choice(SCOPES),
        help="With `changed`, failures that this branch did not cause are only warnings.",
    ),
    click.option("--require-signed", is_flag=True, help="Refuse unsigned records."),
    click.option(
        "--trusted-signer",
        "trusted_signers",
        multiple=True,
        metavar="PATTERN",
        help="An identity whose signatures are trusted. Repeatable.",
    ),
    click.option(
        "--policy-from",
        metavar="REF",
        help="Read the policy from this git ref, or from `working-tree`.",
    ),
    click.option("--no-policy", is_flag=True, help="Ignore the policy file."),
    click.option(
        "--hash",
        "hash_mode",
        type=click.Choice(["byte"]),
        help="Compare exact bytes, even where the policy ignores formatting.",
    ),
)


def gate_options(command: Command) -> Command:
    """The flags of `verify`, for any command that runs the gate; `check_here` takes them."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def check_here(
    coverage: str | None, ignore: tuple[str, ...], hash_mode: str | None, **flags: Any
) -> Report:
    options = Options(coverage=bool(coverage), ignore=ignore, bytes_only=bool(hash_mode), **flags)
    with open_context(Path.cwd()) as context:
        return run_gate(context, options, os.environ)


@click.command(cls=GateCommand)
@gate_options
@click.option(
    "--repo",
    metavar="OWNER/NAME",
    help="This repository's name. Default: taken from the `origin` remote.",
)
@json_option
@click.pass_context
def verify(ctx: click.Context, /, as_json: bool, **flags: Any) -> None:
    """Check that every verdict is still valid, and that every file that requires one has one."""
    report = check_here(**flags)
    if os.environ.get("GITHUB_ACTIONS") and not as_json:
        for command in annotations(report.conflicts):
            print(command)
    print(report_json(report) if as_json else report_text(report))
    ctx.exit(0 if report.ok else 1)


def report_json(report: Report) -> str:
    """As `json.dumps` with an indent of 2, which is several times slower on many results."""
    members = []
    for key, value in report.as_json().items():
        if key in ("results", "failures", "inherited") and value:
            # Results are flat, and no JSON string contains a line break.
            flat = json.dumps(value, separators=(",\n      ", ": "))[2:-2]
            rows = flat.replace("},\n      {", "\n    },\n    {\n      ")
            text = f"[\n    {{\n      {rows}\n    }}\n  ]"
        else:
            text = json.dumps(value, indent=2).replace("\n", "\n  ")
        members.append(f'  "{key}": {text}')
    return "{\n" + ",\n".join(members) + "\n}"


def report_text(report: Report) -> str:
    refused = len(report.failures)
    lines = [
        "",
        f"Slipmark verify: {len(report.results) - refused} verified · {refused} refused",
        "",
    ]
    following: dict[str | None, dict[str, None]] = {}
    for result in report.failures:
        if result.caused_by:
            following.setdefault(result.cause, {})[result.status] = None
    for result in report.results:
        if result.status == VERIFIED:
            lines.append(f"  ✓ {VERIFIED:<20} {result.message}")
        elif not result.caused_by:
            lines += _failure(result)
            if also := following.pop(result.cause, None):
                lines.append(f"      for the same reason: {', '.join(also)}")
    lines += [f"  ! {'conflict warning':<20} {each.message}" for each in report.warnings]
    lines += ["", f"  Policy: {report.policy.describe()}"]
    lines += [f"  ! {note}" for note in (*report.policy.notes, *report.notes)]
    lines += [f"  ! Inherited {each.status}: {each.message}" for each in report.inherited]
    for advice in report.ways_forward:
        lines += ["", f"  {advice}"]
    if report.fixes:
        lines += ["", "  Review the files as they are now. If they pass, record that:"]
        lines += [f"    {fix}" for fix in report.fixes]
    lines += ["", f"  {_outcome(report)}", ""]
    return "\n".join(line if line.isprintable() else escape_controls(line) for line in lines)


def _failure(result: Result) -> list[str]:
    lines = [f"  ✗ {result.status:<20} {result.message}"]
    if result.inherited:
        lines.append("      not caused by this branch: its base fails in the same way")
    if result.actual and result.status in ("hash_mismatch", "against_changed"):
        lines += [f"      attested: {result.expected}", f"      now:      {result.actual}"]
    return lines


def _outcome(report: Report) -> str:
    if not report.ok:
        return "Gate refused: each ✗ above must be fixed first."
    if report.warnings:
        return "Gate passed, but check each conflict warning above against its decision."
    if report.inherited:
        return "Gate passed: the failures above were there before this branch."
    return "Gate passed: every verdict is valid for the current files."
