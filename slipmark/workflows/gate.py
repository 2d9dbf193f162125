"""Runs the whole gate in a checkout: the verdicts, and conflicts where the policy asks for them.

Importing this is cheap: the ledger and the conflict readers are loaded only at need.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from slipmark.engines.gate.model.decisions import DecisionsUnavailableError
from slipmark.engines.gate.model.options import Options
from slipmark.engines.gate.policy.report import Report
from slipmark.engines.gate.verify.run import verify
from slipmark.errors import SlipmarkError
from slipmark.workflows.attesting import LedgerDecisions
from slipmark.workflows.service.context import ToolContext

if TYPE_CHECKING:
    from slipmark.engines.conflicts.bans import Ban


def run_gate(context: ToolContext, options: Options, environment: Mapping[str, str]) -> Report:
    """Return the gate's report. Under `warn`, a failure to look for conflicts is only a note."""
    report = verify(context.root, options, environment, LedgerDecisions(context.api))
    mode = report.policy.policy.conflicts
    if mode == "off":
        return report
    try:
        bans = _bans(context)
    except SlipmarkError as error:
        if mode == "refuse":
            raise
        return report._replace(notes=[*report.notes, f"Conflicts were not looked for: {error}."])
    from slipmark.workflows.gate_conflicts import check_conflicts

    found = check_conflicts(context.root, environment, report, bans, options.repo)
    failures = found.failures()
    return report._replace(
        results=[*report.results, *failures],
        checked=report.checked + len(failures),
        notes=[*report.notes, *found.notes],
        conflicts=found.conflicts,
    )


def _bans(context: ToolContext) -> Sequence["Ban"]:
    try:
        if context.has_record():
            return context.api().bans().bans
    except SlipmarkError as error:
        raise DecisionsUnavailableError(str(error).rstrip(".")) from error
    raise DecisionsUnavailableError(
        "the policy has decisions.conflicts, and no ledger is in use here; set SLIPMARK_URL and "
        "SLIPMARK_TOKEN to the team's server, or SLIPMARK_HOME to a local ledger"
    )
