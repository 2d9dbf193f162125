"""The hooks and MCP servers that `init` adds to agents' settings."""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from slipmark.engines.gate.setup.clients import CLIENTS
from slipmark.workflows.hooks import clients as answered
from tests.cli.record.test_hook import fill, settled

EVERY = [word for name in CLIENTS for word in ("--client", name)]
THEIR_HOOK = {"matcher": "Bash", "hooks": [{"type": "command", "command": "./lint é"}]}


def init(run, *flags):
    ran = run("init", "--no-workflow", "--json", *flags)
    return {each["path"]: each["action"] for each in ran.json["files"]}, " ".join(ran.json["next"])


def test_only_the_agents_in_use_are_set_up_and_no_secret_is_written(project, run, monkeypatch):
    monkeypatch.setenv("SLIPMARK_TOKEN", "slm_secret")
    files, advice = init(run)
    assert (len(files), "--client" in advice) == (3, True)
    project.write("GEMINI.md", "")
    assert len(init(run, "--no-agents")[0]) == 2
    assert list(init(run)[0])[3:] == [".gemini/settings.json"]
    files, _ = init(run, *EVERY)
    assert not any("slm_secret" in project.read(path) for path in files)
    assert init(run)[0] == dict.fromkeys(files, "skip")


def test_what_the_files_have_is_kept(project, run):
    theirs = {"model": "x", "hooks": {"PreToolUse": [THEIR_HOOK], "Stop": []}}
    text = "\ufeff" + json.dumps(theirs, indent="\t", ensure_ascii=False)
    project.write(".claude/settings.json", text.replace("\n", "\r\n"))
    own = '{"mcpServers": {"slipmark": {"url": "https://bot.example/mcp"}}}'
    project.write(".mcp.json", own)
    project.write(".cursor/mcp.json", '{"mcpServers": {"other": {"command": "x"}}}')
    project.write(".codex/config.toml", '# Ours\n[mcp_servers.other]\ncommand = "x"')
    init(run)
    written = project.read(".claude/settings.json")
    assert written.startswith('\ufeff{\r\n\t"model": "x",\r\n')
    assert "./lint é" in written
    assert json.loads(written[1:])["hooks"]["PreToolUse"][0] == THEIR_HOOK
    assert project.read(".mcp.json") == own
    servers = json.loads(project.read(".cursor/mcp.json"))["mcpServers"]
    assert list(servers) == ["other", "slipmark"]
    assert servers["slipmark"]["args"][-2:] == ["--root", "${workspaceFolder}"]
    codex = project.read(".codex/config.toml")
    assert codex.startswith("# Ours\n")
    assert list(tomllib.loads(codex)["mcp_servers"]) == ["other", "slipmark"]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (".gemini/settings.json", '// Ours\n{"theme": "dark"}'),
        (".claude/settings.json", '{"env": {}, "env": {"A": "1"}}'),
        (".cursor/hooks.json", '{"hooks": {"preToolUse": {}}}'),
        (".mcp.json", "[]"),
        (".codex/config.toml", 'mcp_servers = { other = { command = "x" } }'),
    ],
)
def test_a_file_that_would_lose_something_is_left_alone(project, run, path, text):
    project.write(path, text)
    files, advice = init(run)
    assert (files[path], project.read(path)) == ("skip", text)
    assert f"{path} was not changed" in advice


@pytest.mark.parametrize("client", CLIENTS)
def test_the_command_stops_an_edit_and_an_old_or_missing_one_does_not(
    project, run, home, tmp_path, client
):
    fill(home, [settled("1", "Use SQS", "Kafka")])
    init(run, "--client", client)
    text = project.read(next(iter(CLIENTS[client].files)))
    [command] = set(re.findall(r'"command": "(slipmark hook .*)"', text))
    events = list(json.loads(text)["hooks"])
    for name in events:
        assert answered.parse_event(client, json.dumps({"hook_event_name": name}).encode()).tasks
    project.write("sub/a.py", "")
    edit = {"file_path": "a.py", "content": "import kafka"}
    event = json.dumps({"hook_event_name": events[1], "tool_input": edit})

    def answer(script):
        Path(tmp_path, "slipmark").write_text(f"#!/bin/sh\n{script}")
        Path(tmp_path, "slipmark").chmod(0o755)
        variables = os.environ | {"PATH": str(tmp_path if script else tmp_path / "none")}
        return subprocess.check_output(
            command, shell=True, cwd="sub", env=variables, input=event, text=True
        ).strip()

    assert '"deny"' in answer(f'"{sys.executable}" -m slipmark "$@"')
    assert answer("exit 2") == answer("") == ("{}" if client == "cursor" else "")
