"""Holds the manual to the code."""

import json
import re
import tomllib

import click
import pytest

from slipmark.cli import cli
from slipmark.config.rules_file import load_rules
from slipmark.config.settings import load_settings
from slipmark.config.variables import SETTINGS
from slipmark.ledger import limits
from slipmark.ledger.preflight.applicable import MOST_BINDING
from slipmark.ledger.rules import ApprovalRule
from slipmark.mcp_server import resources
from slipmark.mcp_server.server import STDIO_TOOLS
from slipmark.web import api
from slipmark.web.wire import BODY_BYTES
from slipmark.workflows.importing import records
from slipmark.workflows.service.ledger_api import MOST_PATHS
from slipmark.workflows.service.quotas import PER_MINUTE
from tests.needs import ROOT

AGENTS, CLI, SETTINGS_PAGE = (
    (ROOT / "docs" / f"{name}.md").read_text() for name in ("agents", "cli", "settings")
)
IMPORTING = (ROOT / "docs" / "importing.md").read_text()


def table(page, heading):
    """The first table under a heading, as the rest of each row by its first cell."""
    rows = re.search(r"\|---.*\n((?:\|.*\n)+)", page.partition(f"# {heading}\n")[2])[1]
    cells = [row.strip("| ").split(" | ") for row in rows.replace("| |", "|  |").splitlines()]
    return {first.strip("`"): rest for first, *rest in cells}


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)
    assert found
    return found


def commands(group, path=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))
        else:
            yield " ".join((*path, name)), command


def test_every_command_and_option_is_listed():
    listed = {
        re.sub(r" \[?[A-Z].*", "", usage): set(re.findall(r"--[\w-]+", options))
        for usage, (options, _) in table(CLI, "Commands").items()
    }
    assert listed == {
        name: {flag for each in command.params for flag in each.opts if flag.startswith("--")}
        for name, command in commands(cli)
    }


def test_every_setting_rule_and_import_key_is_listed():
    assert table(SETTINGS_PAGE, "Settings").keys() == SETTINGS.keys()
    assert table(SETTINGS_PAGE, "Who may approve").keys() == ApprovalRule.model_fields.keys()
    assert table(IMPORTING, "JSONL").keys() == set(records.KEYS)


def test_every_tool_resource_and_route_is_listed():
    tools = table(AGENTS, "Tools")
    assert tools.keys() == {tool.name for tool in STDIO_TOOLS}
    for tool in STDIO_TOOLS:
        assert all(f"`{name}`" in tools[tool.name][0] for name in tool.arguments.model_fields)
    uris = [each.uri for each in resources.RESOURCES] + [
        t.uri_template for t in resources.TEMPLATES
    ]
    assert list(table(AGENTS, "Resources")) == uris
    assert table(AGENTS, "HTTP API").keys() == {
        f"{min(route.methods)} /api{route.path}" for route in api.routes()
    }


@pytest.mark.parametrize(
    ("what", "figures"),
    [
        ("A statement", [limits.STATEMENT]),
        ("A reason", [limits.REASON]),
        ("A quote", [limits.QUOTE]),
        ("A topic or query", [limits.TOPIC]),
        ("A preflight", [MOST_PATHS, MOST_BINDING]),
        ("A decision's paths", [limits.PATHS, limits.PATH]),
        ("An HTTP request's body", [BODY_BYTES // 1024]),
        ("One token's proposals", [PER_MINUTE["proposals"]]),
        ("One token's verifications", [PER_MINUTE["verifications"]]),
    ],
)
def test_each_limit_is_the_real_one(what, figures):
    [stated] = table(CLI, "Limits")[what]
    assert [int(n) for n in re.findall(r"\d+", stated.replace(",", ""))] == figures


def test_the_examples_work(run, home, tmp_path, capsys):
    (tmp_path / "rows").write_text(blocks(IMPORTING, "jsonl")[0])
    assert run("import", "rows", "--json").json["added"] == 2
    exec(blocks(AGENTS, "python")[0], {})
    assert capsys.readouterr().out == "D-2 Move the primary datastore to Aurora\n"
    (home / "slipmark.toml").write_text(blocks(SETTINGS_PAGE, "toml")[0])
    assert load_rules(load_settings()).for_channel("C0123ABCD").required == 2
    assert all(map(json.loads, blocks(AGENTS, "json")))
    assert all(map(tomllib.loads, blocks(AGENTS, "toml")))
