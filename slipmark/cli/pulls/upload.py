"""`upload`."""

import json
import os
from pathlib import Path
from typing import Any

import click

from slipmark.cli.gate.command import GateCommand
from slipmark.cli.gate.verify import check_here, gate_options, report_text
from slipmark.cli.output import escape_controls, json_option, say, say_json, warn
from slipmark.client import uploader
from slipmark.config.settings import load_settings
from slipmark.engines.gate.checkout.worktree import Checkout
from slipmark.engines.gate.policy.report import Report
from slipmark.errors import InputError, SlipmarkError
from slipmark.web.wire import Uploaded, looks_like_jwt


@click.command(cls=GateCommand)
@gate_options
@click.option(
    "--repo",
    metavar="OWNER/NAME",
    help="This repository's name. With OIDC, it comes from the token.",
)
@click.option(
    "--pr", type=click.IntRange(1, 10**9 - 1), metavar="N", help="The pull request's number."
)
@click.option("--url", metavar="URL", help="The team's server. Default: SLIPMARK_URL.")
@click.option("--strict", is_flag=True, help="Exit with 1 if the run was not recorded.")
@json_option
@click.pass_context
def upload(
    context: click.Context,
    /,
    pr: int | None,
    url: str | None,
    strict: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Run the gate, and send the run for the checked-out commit to the team's server.

    The server checks that commit again. Exits with 0 even if the gate refuses it.
    """
    report = check_here(**flags)
    sent, fault = None, None
    try:
        sent = _send(report, url, flags["repo"], pr)
        state = f", {sent.state}" if sent.state else ""
        outcome = " ".join(
            filter(None, (f"recorded as run {sent.run_id}{state}.", sent.note, sent.url))
        )
    except SlipmarkError as error:
        outcome = fault = f"not recorded: {error}"
    if as_json:
        said = sent.model_dump(mode="json") | {"proof_url": sent.url} if sent else {"error": fault}
        say_json({"uploaded": sent is not None, **said, "report": report.as_json()})
    else:
        print(report_text(report))
        say(f"Slipmark Cloud: {outcome}")
    if fault:
        warn(f"the run was {fault}")
    _report_to_github_actions(report, sent, outcome, quiet=as_json)
    context.exit(1 if fault and strict else 0)


def _send(report: Report, url: str | None, repo: str | None, pr: int | None) -> Uploaded:
    server = uploader.server_for(load_settings({"SLIPMARK_CLOUD_URL": url}), os.environ)
    checkout = Checkout(Path.cwd(), os.environ)
    commit = checkout.repository.head if checkout.repository else None
    if not looks_like_jwt(server.token):
        repo = repo or checkout.repo_name()
        pr = pr or _pull_request_of_this_job()
        if not (repo and commit):
            raise InputError("run this in a git checkout, and pass --repo OWNER/NAME and --pr N")
    return uploader.send(server, report, uploader.Subject(repo, pr, commit, _head(commit)))


def _head(commit: str | None) -> str | None:
    if commit != os.environ.get("GITHUB_SHA"):
        return None
    try:
        event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
        return str(event["pull_request"]["head"]["sha"])
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _pull_request_of_this_job() -> int | None:
    parts = os.environ.get("GITHUB_REF", "").split("/")
    return int(parts[2]) if parts[:2] == ["refs", "pull"] and parts[2].isdecimal() else None


def _report_to_github_actions(
    report: Report, sent: Uploaded | None, outcome: str, *, quiet: bool
) -> None:
    refused = len(report.failures)
    counts = f"{len(report.results) - refused} verified, {refused} refused"
    link = escape_controls(sent.url).replace(" ", "%20") if sent and sent.url else None
    proof = f"[Proof](<{link}>)" if link else "The run was not recorded."
    lines = {"GITHUB_STEP_SUMMARY": f"**Slipmark:** {counts}. {proof}"}
    if link:
        lines["GITHUB_OUTPUT"] = f"proof-url={link}"
    for variable, line in lines.items():
        if os.environ.get(variable):
            with Path(os.environ[variable]).open("a", encoding="utf-8") as file:
                print(line, file=file)
    if sent is None and os.environ.get("GITHUB_ACTIONS") and not quiet:
        say("::warning title=Slipmark::" + outcome.replace("%", "%25"))
