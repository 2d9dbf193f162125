"""`init`, `check` and `stop-hook`."""

import json
import os
import sys
from pathlib import Path

import click

from slipmark.cli.gate.command import GateCommand, directory_option
from slipmark.cli.output import json_option, say, say_json, warn
from slipmark.engines.gate.model.policy import POLICY_PATH
from slipmark.engines.gate.setup.clients import CLIENTS
from slipmark.engines.gate.setup.init import (
    UNIQUE_NAMES,
    WARN_OF_CONFLICTS,
    WORKFLOW,
    InitOptions,
    Step,
    carry_out,
    ignores_conflicts,
    lacks_unique_names,
    plan,
)
from slipmark.engines.gate.setup.source import Source, installed_source, parse_source
from slipmark.engines.gate.setup.stop_hook import reason_to_go_on
from slipmark.engines.gate.setup.survey import Survey, survey
from slipmark.engines.gate.setup.workflow import lacks_merge_queue, lacks_source, only_reports
from slipmark.errors import SlipmarkError
from slipmark.util.text import counted

_ACTION_SYMBOLS = {"create": "+", "update": "~", "skip": "·"}
_EVENT_BYTES = 16 * 1024 * 1024
_FILES_SHOWN = 10


@click.command(cls=GateCommand)
@click.option(
    "--from",
    "address",
    metavar="GIT_URL[@REF]",
    help="The git repository that the workflow installs Slipmark from.",
)
@click.option("--dry-run", is_flag=True, help="Show what would change, and write nothing.")
@click.option("--no-workflow", is_flag=True, help="Do not write the GitHub workflow.")
@click.option("--no-agents", is_flag=True, help="Do not write instructions or hooks for agents.")
@click.option(
    "--client",
    "clients",
    multiple=True,
    type=click.Choice(list(CLIENTS)),
    help="Add hooks and the MCP server for this agent. Default: those that the repository uses.",
)
@click.option("--force", is_flag=True, help="Overwrite the workflow, discarding your edits.")
@json_option
def init(
    address: str | None,
    dry_run: bool,
    no_workflow: bool,
    no_agents: bool,
    clients: tuple[str, ...],
    force: bool,
    as_json: bool,
) -> None:
    """Add the gate's workflow, and instructions and hooks for agents, to this repository."""
    source = installed_source() if address is None else parse_source(address)
    options = InitOptions(
        source, address is not None, force, not no_workflow, not no_agents, clients
    )
    steps = plan(Path.cwd(), options)
    if not dry_run:
        carry_out(Path.cwd(), steps)
    advice = [each.advice for each in steps if each.advice]
    if not dry_run:
        advice += _next_steps(steps, source) + ([] if no_agents else _about_clients(steps))
    if as_json:
        files = [{"action": s.action, "path": s.path, "reason": s.reason} for s in steps]
        say_json({"dryRun": dry_run, "files": files, "next": advice})
        return
    lines = ["", f"Slipmark init{' (dry run: nothing is written)' if dry_run else ''}", ""]
    lines += [f"  {_ACTION_SYMBOLS[s.action]} {s.action:<6} {s.path:<36} {s.reason}" for s in steps]
    if advice:
        lines += ["", "  Next:", *(f"  {n}. {each}" for n, each in enumerate(advice, start=1))]
    for line in (*lines, ""):
        say(line)


def _next_steps(steps: list[Step], source: Source | None) -> list[str]:
    workflow = next((each for each in steps if each.path == WORKFLOW), Step("skip", WORKFLOW, ""))
    advice = []
    if lacks_source(workflow.content):
        advice.append(
            "Say which git repository the workflow gets Slipmark from, or it will fail: "
            "slipmark init --from GIT_URL@REF"
        )
    elif source and workflow.action != "skip":
        at = source.ref or "its latest commit (add @REF to pin one)"
        advice.append(f"Check that GitHub's runners can fetch {source.url} at {at}.")
    if any(each.action != "skip" for each in steps):
        advice.append("Record a review: slipmark attest --by NAME --verdict pass --subject FILE")
        advice.append("Commit these files and the record.")
    if any(each.path == POLICY_PATH and lacks_unique_names(each) for each in steps):
        advice.append(f"So that two branches' records merge, add {UNIQUE_NAMES} to {POLICY_PATH}.")
    if any(each.path == POLICY_PATH and ignores_conflicts(each) for each in steps):
        advice.append(
            f"To be warned about code that goes against a decision, add {WARN_OF_CONFLICTS} to "
            f"{POLICY_PATH}, once the workflow runs this release: an older one refuses that key."
        )
    if lacks_merge_queue(workflow.content):
        advice.append(f"If you use a merge queue, add `merge_group:` under `on:` in {WORKFLOW}.")
    if only_reports(workflow.content):
        advice.append(f'To enforce the gate, set fail-on-refusal to "true" in {WORKFLOW}.')
    return advice


def _about_clients(steps: list[Step]) -> list[str]:
    paths = {path for client in CLIENTS.values() for path in client.files}
    actions = {each.action for each in steps if each.path in paths}
    if not actions:
        return [f"To add an agent's hooks and tools: slipmark init --client {'|'.join(CLIENTS)}"]
    if actions == {"skip"}:
        return []
    return [
        "For the hooks and tools to reach your team's server, each person sets SLIPMARK_URL and "
        "SLIPMARK_TOKEN outside this repository; `/slipmark connect` in Slack shows both."
    ]


@click.command(cls=GateCommand)
@click.option(
    "--since",
    default="90 days ago",
    show_default=True,
    help="Count commits since this date, in any form that git accepts.",
)
@directory_option
@json_option
def check(since: str, directory: str, as_json: bool) -> None:
    """Count agents' commits, and their files that have no verdict. Changes nothing."""
    found = survey(Path.cwd(), since, directory, os.environ)
    for warning in found.warnings:
        warn(warning)
    if as_json:
        say_json(found.as_json())
        return
    for line in ("", f"Slipmark check: commits since {since}", "", *_findings(found), ""):
        say(line)


def _findings(found: Survey) -> list[str]:
    lines = [f"  {found.agent_commits:,} of {counted(found.commits, 'commit')} came from an agent."]
    lines += [f"    {commits:>6,}  {agent}" for agent, commits in found.by_agent]
    if not found.files:
        return lines
    lines += ["", f"  They touched {counted(len(found.files), 'file')} that you still have."]
    if found.coverage_error:
        return [*lines, f"  The verdicts could not be checked: {found.coverage_error}"]
    bare = sorted({*found.files} - {*found.covered})
    lines.append(
        f"  With a current passing verdict: {len(found.covered):,}. Without: {len(bare):,}."
    )
    lines += [f"    {path}" for path in bare[:_FILES_SHOWN]]
    if bare[_FILES_SHOWN:]:
        lines.append(f"    and {len(bare) - _FILES_SHOWN:,} more, which --json lists")
    return [*lines, "", "  `slipmark init` has agents record their reviews."] if bare else lines


@click.command("stop-hook")
def stop_hook() -> None:
    """Answer Claude Code's Stop hook, whose event is on standard input. Always exits with 0."""
    try:
        event = dict(json.loads(sys.stdin.buffer.read(_EVENT_BYTES)))
    except (ValueError, TypeError, RecursionError):
        event = {}
    if event.get("stop_hook_active") is True:
        return
    try:
        reason = reason_to_go_on(Path(event.get("cwd") or "."), os.environ)
    except (SlipmarkError, OSError, TypeError, ValueError):
        return
    if reason:
        # `"decision": "block"` would be shown as a hook's error.
        output = {"hookEventName": "Stop", "additionalContext": reason}
        print(json.dumps({"hookSpecificOutput": output}))
