"""Examples, completion, colour and the choice of tools."""

import os
import pty
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import anyio
import click
import pytest
from mcp import Client, StdioServerParameters

from slipmark.cli import cli, examples
from tests.references import leaves

TOOLS = str(Path(sys.executable).parent)


@pytest.mark.parametrize(
    "name", sorted(dict(leaves(cli)).keys() - {"help", "version", "stop-hook"})
)
def test_each_command_shows_examples_that_it_accepts(run, name):
    shown = run("help", *name.split()).out.partition("Examples:\n")[2].splitlines()
    assert shown
    Path("chat.jsonl").touch()
    Path("preflight.json").touch()
    command = dict(leaves(cli))[name]
    for line in shown:
        words = shlex.split(line.partition(">")[0])[1:]
        with command.make_context(name, words if name == "PACK" else words[len(name.split()) :]):
            pass


def test_every_example_belongs_to_a_command():
    assert {line for name, _ in leaves(cli) for line in examples.of(name)} >= {*examples._COMMANDS}


def in_bash(line):
    words = shlex.split(line) + [""] * line.endswith(" ")
    script = f"""
        compopt() {{ echo compopt $1 $2; }}
        eval "$(slipmark completion bash)"
        COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
        _slipmark_completion slipmark
        printf '%s\\n' "${{COMPREPLY[@]}}"
    """
    environment = os.environ | {"PATH": TOOLS + os.pathsep + os.environ["PATH"]}
    ran = subprocess.run(["bash", "-c", script], env=environment, capture_output=True, text=True)
    assert ran.stderr == ""
    return ran.stdout.strip().splitlines()


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("slipmark veri", ["verify", "verify-bundle"]),
        ("slipmark ledger ba", ["backup"]),
        ("slipmark verify --cov", ["--coverage"]),
        ("slipmark decisions --status se", ["settled"]),
        ("slipmark attest --by me --subject ", ["compopt -o default"]),
        ("slipmark attest --verdict pa", ["pass"]),
        ("slipmark help bin", ["binding"]),
        ("slipmark ./pa", ["compopt -o default"]),
        ("slipmark nonsense x", ["compopt -o default"]),
    ],
)
def test_bash_completes_commands_options_choices_and_paths(line, offered):
    assert in_bash(line) == offered


@pytest.mark.skipif(not shutil.which("zsh"), reason="needs zsh")
def test_completion_loads_in_a_zsh_that_has_no_settings(run, tmp_path):
    script = run("completion", "zsh").out + "print $_comps[slipmark]"
    environment = os.environ | {"ZDOTDIR": str(tmp_path)}
    ran = subprocess.run(["zsh", "-fc", script], env=environment, capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == ("_slipmark_completion\n", "")


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_colour_unless_no_color_is_set(run, no_color, coloured):
    Path("plan.md").write_text("# Plan\n\nWe ship in March, once the beta has run for a month.\n")
    patch = run("doc", "patch", "plan.md", "--reason", "Slipped", "--replace", "March", "April")
    assert (patch.code, "April" in patch.out, "\x1b" in patch.out) == (0, True, False)
    reader, terminal = pty.openpty()
    command = [sys.executable, "-m", "slipmark", "doc", "diff", "plan.md"]
    subprocess.run(command, stdout=terminal, env=os.environ | {"NO_COLOR": no_color}, check=True)
    shown = os.read(reader, 65536).decode()
    os.close(reader)
    os.close(terminal)
    assert "April" in shown
    assert (click.unstyle(shown) != shown) == coloured


def test_mcp_offers_only_the_tools_that_are_named(run, home):
    assert "no tool or group 'gates'; use preflight" in run("mcp", "--tools", "gates").error
    assert "no tool or group ''" in run("mcp", "--tools", "").error
    command = ["-m", "slipmark", "mcp", "--tools", "Gate, is_binding"]

    async def offered():
        server = StdioServerParameters(command=sys.executable, args=command, env=dict(os.environ))
        async with Client(server) as client:
            assert (await client.call_tool("open_document", {"path": "a.md"})).is_error
            return client.instructions, [tool.name for tool in (await client.list_tools()).tools]

    instructions, names = anyio.run(offered)
    assert names == ["is_binding", "slipmark_attest", "slipmark_verify"]
    assert ("is_binding" in instructions, "preflight" in instructions) == (True, False)
