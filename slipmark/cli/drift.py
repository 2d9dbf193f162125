"""`slipmark PACK`, `bisect` and `dashboard`."""

import math
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from slipmark.app.context import open_context
from slipmark.cli import drift_output
from slipmark.cli.output import escape_controls, json_option, say, say_json, warn
from slipmark.engines.drift import exports, history
from slipmark.engines.drift.bisection import Bisection, command_probe
from slipmark.engines.drift.changes import read_context
from slipmark.engines.drift.checking import CheckRequest, checked_commit
from slipmark.engines.drift.dashboard import render
from slipmark.engines.drift.files import write_whole
from slipmark.engines.drift.loading import load_pack, read_pack
from slipmark.engines.drift.pack import LONGEST_SECONDS, MOST_JOBS, MOST_REPEATS
from slipmark.engines.drift.report import Bisected, Run
from slipmark.engines.drift.running import Pace
from slipmark.errors import InputError
from slipmark.workflows.drift import run_pack

Decorator = Callable[[Any], Any]

_PATH = click.Path(path_type=Path, readable=False)


def _first(ctx: click.Context, option: click.Parameter, values: tuple[object, ...]) -> object:
    for value in values:
        is_nan = isinstance(value, float) and math.isnan(value)  # click's ranges let it through
        if str(value).startswith("--") or value == "" or is_nan:
            ctx.fail(f"{option.opts[0]} needs a value.")
    return values[0] if values else None


def _value(*names: str, **settings: Any) -> Decorator:
    """An option whose first occurrence wins, and which never takes the next option as its value."""
    return click.option(*names, multiple=True, callback=_first, **settings)


def _combine_options(*options: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


_evidence_options = _combine_options(
    _value("--git", type=_PATH, help="Read what changed from this git-context file."),
    _value("--since", metavar="REF", help="Diagnose against all changes since this git ref."),
    _value(
        "--history",
        "log",
        type=_PATH,
        help="Add the run to this history file, and compare with its last passing run.",
    ),
    _value("--project", metavar="NAME", help="The project name to put in a new history file."),
)
_running_options = _combine_options(
    _value(
        "--jobs",
        metavar="N",
        type=click.IntRange(1, MOST_JOBS),
        help="How many locks to run in parallel.",
    ),
    _value(
        "--timeout",
        metavar="SECONDS",
        type=click.FloatRange(0, LONGEST_SECONDS, min_open=True),
        help="The time limit for each attempt or bisect step, in seconds.",
    ),
    _value(
        "--repeat",
        metavar="N",
        type=click.IntRange(1, MOST_REPEATS),
        help="How many times to run each lock.",
    ),
    _value(
        "--pass-rate",
        metavar="SHARE",
        type=click.FloatRange(0, 1, min_open=True),
        help="The share of attempts that must pass.",
    ),
    click.option(
        "--no-trials", is_flag=True, help="Do not re-run locks to find which file caused the drift."
    ),
    _value("--python", metavar="PATH", help="The interpreter for a Python pack."),
)
_report_options = _combine_options(
    click.option("--prompts", is_flag=True, help="Print each repair prompt."),
    _value("--emit", type=_PATH, metavar="DIR", help="Write the repair prompts to this folder."),
    _value("--junit", type=_PATH, help="Write JUnit XML to this file."),
    json_option,
)


@dataclass(frozen=True)
class _Request:
    pack: Path
    git: Path | None = None
    since: str | None = None
    log: Path | None = None
    project: str | None = None
    jobs: int | None = None
    timeout: float | None = None
    repeat: int | None = None
    pass_rate: float | None = None
    python: str | None = None
    no_trials: bool = False
    prompts: bool = False
    emit: Path | None = None
    junit: Path | None = None
    out: Path | None = None
    as_json: bool = False


@click.command("PACK", options_metavar="")
@click.argument("pack", type=_PATH, metavar="[OPTIONS]")
@_evidence_options
@_value(
    "--bisect",
    "commits",
    metavar="GOOD..BAD",
    help="Find the first commit in this range where each drifted lock fails.",
)
@_running_options
@_report_options
def pack_(commits: str | None, **options: Any) -> None:
    """Run the behaviour locks in PACK, a .json or .py file, and diagnose those that fail.

    Exits with 1 if any lock drifted or errored.
    """
    request = _Request(**options)
    with _stoppable():
        bisection = Bisection(request.pack.parent, commits, _note_probe) if commits else None
        run, _ = _run(request, bisection)
    _report(run, request)
    click.get_current_context().exit(int(bool(run.failing)))


@click.command()
@_value("--range", "commits", metavar="GOOD..BAD", required=True, help="The commits to search.")
@_value(
    "--command",
    metavar="CMD",
    help="The command that tests a commit. Exit code 0 passes, 125 to 127 skip, others fail.",
)
@_value(
    "--cwd",
    type=_PATH,
    metavar="DIR",
    help="The folder to run the command in. Default: this folder.",
)
@_value(
    "--pack",
    type=_PATH,
    help="Diagnose this pack using the first failing commit. Without --command, the pack also "
    "tests each commit.",
)
@_running_options
@_report_options
def bisect(commits: str, command: str | None, cwd: Path | None, **options: Any) -> None:
    """Find the first failing commit, and leave the checkout as it was.

    Exits with 0 if the newest commit passes, and with 1 if it fails.
    """
    ctx, pack = click.get_current_context(), options["pack"]
    if not pack:
        if not command:
            ctx.fail("Give the probe with --command or --pack.")
        _refuse_unused(options, ("timeout", "as_json"), "needs --pack")
    folder = (cwd or Path()).resolve()
    found = run = None
    with _stoppable():
        bisection = Bisection(folder if command or cwd else pack.parent, commits, _note_probe)
        if command:
            found = bisection.search(command_probe(command, folder, options["timeout"]))
        if pack:
            run, _ = _run(_Request(**options), bisection, found)
    if found and not options["as_json"]:
        drift_output.show_bisect(commits, command or "", found)
    if run:
        _report(run, _Request(**options))
    elif found and options["as_json"]:
        say_json(found)
    ctx.exit(int(found.verdict != "passes" if found else bool(run and run.failing)))


@click.command()
@click.argument("pack", type=_PATH, required=False)
@_value("--from", "source", type=_PATH, help="Show this history file instead of running a pack.")
@_value("--out", type=_PATH, help="The page to write. Default: dashboard.html.")
@_evidence_options
@_running_options
@json_option
def dashboard(source: Path | None, out: Path | None, **options: Any) -> None:
    """Run PACK, or read a history, and write one offline HTML page."""
    out = out or Path("dashboard.html")
    if bool(source) == bool(options["pack"]):
        click.get_current_context().fail("Give either a pack or --from HISTORY.")
    if source:
        _refuse_unused(options, ("project", "as_json"), "needs a pack, and --from runs none")
        _check_output_paths([source], [out])
        past = history.read_history(source)
        past.project = past.project or options["project"] or ""
    else:
        with _stoppable():
            _, past = _run(_Request(out=out, **options))
    write_whole(out, render(past))
    if options["as_json"]:
        say_json({"out": str(out), "project": past.project, "runs": len(past.runs)})
    else:
        say(f"Wrote {out}.")


def _run(
    request: _Request, bisection: Bisection | None = None, bisected: Bisected | None = None
) -> tuple[Run, history.RunHistory]:
    if request.git and request.since:
        click.get_current_context().fail("Give --git or --since, not both.")
    written = [request.log, request.junit, request.out]
    if request.emit:
        exports.require_free(request.emit)
        written += [request.emit / exports.INDEX, request.emit / exports.RULES]
    reports = _check_output_paths([request.pack, request.git], written)
    loaded = load_pack(request.pack, read_pack(request.pack), python=request.python)
    check_request = CheckRequest(
        context=read_context(request.git) if request.git else None,
        since=request.since,
        history=history.read_history(request.log, may_be_new=True) if request.log else None,
        bisection=bisection,
        bisected=bisected,
        trials=not request.no_trials,
        reports=reports,
        pace=Pace(request.jobs, request.timeout, request.repeat, request.pass_rate),
    )
    commit, dirty = checked_commit(loaded, reports) if request.log or request.out else (None, False)
    with open_context(Path.cwd()) as context:
        run = run_pack(context, loaded, check_request)
    for warning in run.warnings:
        warn(warning)
    latest = history.as_past(run, datetime.now(UTC), commit, dirty)
    if request.log:
        return run, history.add_to_history(request.log, latest, request.project)
    return run, history.RunHistory(project=request.project or run.pack_id, runs=[latest])


def _report(run: Run, request: _Request) -> None:
    emitted = exports.emit(run, request.emit) if request.emit else []
    if request.junit:
        write_whole(request.junit, exports.junit(run))
    if request.as_json:
        say_json(run)
    else:
        drift_output.show_run(run, request.prompts, emitted)


def _check_output_paths(read: list[Path | None], written: list[Path | None]) -> list[Path]:
    """The files to be written, once it is plain that none would overwrite another in use."""
    taken = {path.resolve() for path in read if path}
    for path in filter(None, written):
        if path.is_dir():
            raise InputError(f"{path} is a folder; name a file to write")
        if path.resolve() in taken:
            raise InputError(
                f"{path} is named twice, and would be overwritten; choose another file"
            )
        taken.add(path.resolve())
    return [path.resolve() for path in written if path]


def _refuse_unused(options: dict[str, Any], used: tuple[str, ...], why: str) -> None:
    ctx = click.get_current_context()
    for option in ctx.command.params:
        if options.get(option.name or "") and option.name not in used:
            ctx.fail(f"{option.opts[0]} {why}.")


def _note_probe(commit: str, verdict: bool | None) -> None:
    if sys.stderr.isatty():
        word = {True: "passes", False: "fails", None: "skipped"}[verdict]
        print(escape_controls(f"  {commit[:10]} {word}"), file=sys.stderr)


@contextmanager
def _stoppable() -> Iterator[None]:
    """A cancelled job or closed terminal unwinds like Ctrl-C: targets end, the checkout returns."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    # Under nohup, a hang-up stays ignored.
    numbers = [each for each in numbers if signal.getsignal(each) is signal.SIG_DFL]
    for each in numbers:
        signal.signal(each, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for each in numbers:
            signal.signal(each, signal.SIG_DFL)
