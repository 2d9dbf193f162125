"""The gate's tools. What they record is an agent's word: they run nothing and sign nothing."""

import os
import re
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, StringConstraints, field_validator

from slipmark.engines.gate.attest.record import Review
from slipmark.engines.gate.model.options import Options
from slipmark.engines.gate.policy.report import VERIFIED, WAYS_FORWARD
from slipmark.engines.gate.repo.git import find_repository
from slipmark.errors import InputError
from slipmark.mcp_server.tool import Tool
from slipmark.workflows.attesting import attest_and_enter
from slipmark.workflows.gate import run_gate
from slipmark.workflows.service.arguments import Arguments
from slipmark.workflows.service.context import ToolContext

RESULTS_SHOWN = 200

_ERROR_LEAD = "slipmark: "
_A_PERSON = re.compile(r"\s*(human|person)\s*($|[:@/(])", re.IGNORECASE)

Words = Annotated[str, StringConstraints(pattern=r"\S")]


class Claim(Arguments):
    command: Words
    exitCode: int = Field(strict=True, gt=-(2**31), lt=2**32)  # noqa: N815


class Verdict(Arguments):
    by: Words = Field(description="Your role, like security-reviewer. Keep it when you re-attest.")
    verdict: Literal["pass", "cleared", "fail", "blocked"]
    subjects: list[Words] = Field(min_length=1, description="The files that you reviewed.")
    against: list[Words] = Field(default=[], description="Specifications you checked them against.")
    decisions: list[Words | int] = Field(
        default=[], description="Binding decisions that the review relied on, like D-12."
    )
    note: Words | None = Field(default=None, description="What you found.")
    model: Words | None = Field(default=None, description="Your model's name.")
    harness: Words | None = Field(default=None, description="Your app, like claude-code.")
    checks: list[Claim] = Field(
        default=[], description="Commands that you ran. They are not verified."
    )
    reverse: Words | None = Field(
        default=None, description="Why you withdraw your own fail on unchanged files."
    )

    renew: Words | None = Field(
        default=None,
        description="The path of your stale record, to keep its decisions, specs and model.",
    )

    @field_validator("by")
    @classmethod
    def _refuse_human_role(cls, by: str) -> str:
        if _A_PERSON.match(by):
            raise ValueError("an agent cannot record a person's approval; name your own role")
        return by


class Hashed(BaseModel):
    path: str
    sha256: str


class Recorded(BaseModel):
    path: str
    by: str
    verdict: str
    subjects: list[Hashed]
    against: list[Hashed]
    decisions: list[str]
    context_files: int
    warnings: list[str]


class VerifyArguments(Arguments):
    coverageBase: Words | None = Field(  # noqa: N815
        default=None, description="Like origin/main: each change since then needs a pass."
    )
    require: list[Words] = Field(default=[], description="Files that need a pass.")


class Checked(BaseModel):
    ok: bool
    verified: int
    refused: int
    results: list[dict[str, str]] = Field(description=f"Failures first; {RESULTS_SHOWN} at most.")
    notes: list[str]
    fixes: list[str]


def slipmark_attest(context: ToolContext, arguments: Verdict) -> Recorded:
    review = Review(
        **arguments.model_dump(exclude={"checks", "decisions"}),
        claims=[(each.command, each.exitCode) for each in arguments.checks],
        decisions=[str(each) for each in arguments.decisions],
        mcp=True,
    )
    done = attest_and_enter(context, review, os.environ)
    record = done.record
    return Recorded(
        path=record.name,
        by=record.by,
        verdict=record.verdict,
        subjects=[Hashed(path=each.path, sha256=each.sha256) for each in record.subjects],
        against=[Hashed(path=each.path, sha256=each.sha256) for each in record.against],
        decisions=[each.ref for each in record.decisions],
        context_files=len(record.document["context"]),
        warnings=done.warnings,
    )


def slipmark_verify(context: ToolContext, arguments: VerifyArguments) -> Checked:
    environment = {name: value for name, value in os.environ.items() if name != "GITHUB_BASE_REF"}
    if base := arguments.coverageBase:
        if base.startswith("-") or re.search(r"\s", base):
            raise InputError("`coverageBase` must name a branch or commit, like origin/main.")
        repository = find_repository(context.root, environment)
        if repository and repository.head and repository.commit(base) == repository.head:
            raise InputError(
                f"`coverageBase` {base} is the current commit, so no committed change would be "
                "checked; name the branch that this one will merge into."
            )
    options = Options(require=arguments.require, base=base, coverage=bool(base))
    report = run_gate(context, options, environment)
    results = sorted(report.results, key=lambda each: each.status == VERIFIED)
    notes = [*report.policy.notes, *report.notes, *report.ways_forward]
    notes += [f"Conflict warning: {each.message}" for each in report.warnings]
    notes += [f"Inherited {each.status}: {each.message}" for each in report.inherited]
    notes = notes[:RESULTS_SHOWN]
    if rest := results[RESULTS_SHOWN:]:
        notes.append(f"{len(rest):,} more results are left out; `slipmark verify` lists them all.")
    return Checked(
        ok=report.ok,
        verified=len(results) - len(report.failures),
        refused=len(report.failures),
        results=[each.as_json() for each in results[:RESULTS_SHOWN]],
        notes=notes,
        fixes=list(report.fixes[:RESULTS_SHOWN]),
    )


def failure_lines(context: ToolContext, arguments: VerifyArguments) -> list[str]:
    """Return the text of `slipmark_verify` without a line for each verdict that is valid."""
    found = slipmark_verify(context, arguments)
    found.results = [each for each in found.results if each["status"] != VERIFIED]
    return _checked_text(found)


def _recorded_text(done: Recorded) -> list[str]:
    return [
        f'Recorded: {done.by} gave "{done.verdict}" on {len(done.subjects)} file(s).',
        *(f"  {each.sha256[:12]}  {each.path}" for each in done.subjects),
        *(f"  {each.sha256[:12]}  {each.path} (checked against)" for each in done.against),
        f"  agent context: {done.context_files} file(s)",
        *([f"  relies on: {', '.join(done.decisions)}"] if done.decisions else []),
        *(f"note: {each}" for each in done.warnings),
        f"Written to {done.path}. Commit it with the files that it covers.",
    ]


def _checked_text(found: Checked) -> list[str]:
    outcome = "The gate passes." if found.ok else "The gate refuses."
    lines = [f"Slipmark verify: {found.verified} verified, {found.refused} refused. {outcome}"]
    for each in found.results:
        if "causedBy" in each:
            continue
        label = "ok" if each["status"] == VERIFIED else "REFUSED"
        lines.append(f"{label} {each['status']}: {each['message']}")
        if label != "ok" and "attestation" in each:
            lines.append(f"  record: {each['attestation']}")
    lines += [f"note: {each}" for each in found.notes]
    if any(each["status"] not in (VERIFIED, *WAYS_FORWARD) for each in found.results):
        lines.append(
            "Call preflight, review those files as they are now, and call slipmark_attest again "
            "with the same `by`, and with `renew` naming the record. Never edit a record; what "
            "needs a person, leave to a person."
        )
    return lines


TOOLS: tuple[Tool[Any], ...] = (
    Tool(
        "slipmark_attest",
        "Record a verdict",
        "Record your verdict after you review files. It is valid until one of the files changes "
        "or one of the `decisions` is reversed. A new verdict replaces your stale one. It never "
        "counts as a person's approval.",
        Verdict,
        Recorded,
        slipmark_attest,
        read_only=False,
        lines=_recorded_text,
        error_lead=_ERROR_LEAD,
    ),
    Tool(
        "slipmark_verify",
        "Run the gate",
        "Check that every verdict is still valid for the current files and decisions. Call it "
        "before you say that work is reviewed or done, and fix each failure.",
        VerifyArguments,
        Checked,
        slipmark_verify,
        lines=_checked_text,
        error_lead=_ERROR_LEAD,
    ),
)
