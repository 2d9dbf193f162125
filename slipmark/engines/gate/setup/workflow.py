"""The GitHub workflow that `init` writes, and the one edit that it later makes to it."""

import json
import re
from textwrap import indent

from slipmark.engines.gate.setup.source import Source

MARKER = "# Written by `slipmark init`"
# Under .git, where a pull request can put nothing and coverage does not look.
_CLONE = ".git/slipmark-action"
_UNKNOWN = "Run slipmark init --from GIT_URL@REF and commit this workflow"

_TEMPLATE = f"""\
{MARKER}. Edit it freely: running init again keeps your changes.
name: Slipmark
on:
  pull_request:
  merge_group:
  push:
    branches: [main]
permissions:
  contents: read
jobs:
  verify:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
      - uses: ./{_CLONE}
        with:
          scope: changed
          # Refusals are only reported. Set this to "true" to enforce them.
          fail-on-refusal: "false"
          # Needed once verdicts cite decisions. Also add the token to Dependabot's secrets.
          slipmark-url: ${{{{ vars.SLIPMARK_URL }}}}
          slipmark-token: ${{{{ secrets.SLIPMARK_TOKEN }}}}
"""
_FETCH_STEP = re.compile(r"^( *)- name: Fetch Slipmark\n(?:\1 .*\n)+", re.MULTILINE)
_OUR_STEP = re.compile(
    rf"^(?P<indent> *)- (?:.*\n(?P=indent)  ++)*?uses: "
    rf"(?P<action>\./{re.escape(_CLONE)}|\S+ # Slipmark$|[\w-]+/(?i:slipmark)@.*)",
    re.MULTILINE,
)
_REPORT_ONLY = re.compile(r"""^ *fail-on-refusal: *["']?false""", re.MULTILINE)


def new_workflow(source: Source | None, branch: str, replacing: str = "") -> str:
    """Return a workflow that only reports, unless the one that it replaces already enforced."""
    text = _TEMPLATE
    if _OUR_STEP.search(replacing) and not only_reports(replacing):
        text = re.sub(r" *# Refusals are only.*\n", "", text).replace('"false"', '"true"')
    # Quoted unless YAML is sure to read it as text: `1.0` and `on` are valid branch names.
    name = branch if branch in ("main", "master") else json.dumps(branch)
    text = text.replace("[main]", f"[{name}]")
    return point_at(text, source) or text


def point_at(workflow: str, source: Source | None) -> str | None:
    """Changes where Slipmark comes from and nothing else. None if our step cannot be found."""
    workflow = _FETCH_STEP.sub("", workflow)
    step = _OUR_STEP.search(workflow)
    if not step:
        return None
    if source and source.action:
        fetch, action = "", f"{source.action} # Slipmark"
    else:
        fetch, action = indent(_fetch_step(source), step["indent"]), f"./{_CLONE}"
    before, opening = workflow[: step.start()], workflow[step.start() : step.start("action")]
    return before + fetch + opening + action + workflow[step.end("action") :]


def lacks_source(workflow: str) -> bool:
    return _UNKNOWN in workflow


def lacks_merge_queue(workflow: str) -> bool:
    return "pull_request" in workflow and "merge_group" not in workflow


def only_reports(workflow: str) -> bool:
    return bool(_REPORT_ONLY.search(workflow))


def _fetch_step(source: Source | None) -> str:
    if source is None:
        commands = [f'echo "::error::{_UNKNOWN}"', "exit 2"]
    else:
        commands = [
            f"git init --quiet {_CLONE}",
            f"git -C {_CLONE} fetch --quiet --depth=1 {source.url} {source.ref or 'HEAD'}",
            f"git -C {_CLONE} checkout --quiet FETCH_HEAD",
        ]
    return "- name: Fetch Slipmark\n  run: |\n" + "".join(f"    {line}\n" for line in commands)
