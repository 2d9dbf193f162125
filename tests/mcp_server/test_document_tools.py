import json
from contextlib import contextmanager

import jsonschema
import pytest
from mcp import Client

from slipmark.errors import UnavailableError
from slipmark.mcp_server.catalog import STDIO_TOOLS
from slipmark.mcp_server.document_tools import TOOLS
from slipmark.mcp_server.server import HTTP_TOOLS, build
from slipmark.workflows.service.context import ToolContext
from slipmark.workflows.service.local_ledger import LocalLedger
from tests.engines.documents.folder import PLAN
from tests.mcp_server.clients import _agent

TEN = {"op": "replace", "anchor": "twelve", "text": "ten"}
PATCH = {"path": "plan.md", "reason": "Fewer signed up", "operations": [TEN]}


def unreachable():
    raise UnavailableError("The server did not answer.")


@contextmanager
def working_in(folder, api=None):
    (folder / "plan.md").write_text(PLAN)
    context = ToolContext(api or unreachable, lambda: api is not None, folder)
    with _agent(Client(build(STDIO_TOOLS, lambda _: context, "1.0"))) as agent:
        yield agent


@pytest.fixture
def editing(tmp_path):
    with working_in(tmp_path) as agent:
        yield agent


def test_all_six_work_without_a_ledger_and_say_truly_whether_they_write(editing, tmp_path):
    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    listed = {tool.name: tool for tool in editing.tools()}
    for name, arguments in [
        ("read_section", {"heading": "Risks"}),
        ("list_versions", {}),
        ("open_document", {}),
        ("propose_patch", PATCH),
        ("revert", {"version": "v0"}),
        ("get_report", {}),
    ]:
        before, tool = files(), listed[name]
        jsonschema.validate(
            editing.ask(name, **{"path": "plan.md"} | arguments), tool.output_schema
        )
        assert tool.annotations.read_only_hint == (files() == before)
        changed = before[tmp_path / "plan.md"] != files()[tmp_path / "plan.md"]
        assert tool.annotations.destructive_hint == changed
    assert not set(TOOLS) & set(HTTP_TOOLS)


@pytest.mark.parametrize("operations", [TEN, json.dumps([TEN])])
def test_operations_may_come_alone_or_as_a_string(editing, operations):
    assert editing.ask("propose_patch", **PATCH | {"operations": operations})["version"] == "v1"


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        ({"operations": [{"op": "replace", "anchor": "twelve"}]}, "needs `text`"),
        ({"operations": [TEN | {"op": "delete_section"}]}, "takes no `text`"),
        ({"operations": [TEN | {"op": "append"}]}, "insert_after"),
        ({"operations": [TEN | {"all": True}]}, "op, anchor and text"),
        ({"operations": [TEN | {"anchor": "twelv customers"}]}, "line 8"),
        ({"reason": " "}, "Give a reason"),
        ({"base_sha256": "0" * 64}, "stale"),
        ({"max_percent": 100}, "is not known"),
    ],
)
def test_a_refusal_says_how_to_succeed(editing, tmp_path, change, advice):
    assert advice in editing.refusal("propose_patch", **PATCH | change)
    assert (tmp_path / "plan.md").read_text() == PLAN


def test_patches_and_reverts_are_entered_in_the_ledger(ledger, tmp_path):
    with working_in(tmp_path, lambda: LocalLedger(ledger)) as agent:
        first = agent.ask("open_document", path="plan.md")["sha256"]
        second = agent.ask("propose_patch", **PATCH, base_sha256=first)["sha256"]
        agent.ask("revert", path="plan.md", version="v0")
        assert agent.ask("verify_audit_log")["ok"]
    with ledger.reading() as db:
        bodies = [json.loads(body) for (body,) in db.execute("SELECT body FROM entries")]
        texts = [text for (text,) in db.execute("SELECT text FROM fields")]
    facts = [body["facts"] for body in bodies if body["kind"] == "activity.entered"]
    assert [(each["outcome"], each["subjects"]) for each in facts] == [
        ("patched", [{"path": "plan.md", "before": first, "sha256": second}]),
        ("reverted", [{"path": "plan.md", "before": second, "sha256": first}]),
    ]
    assert "Fewer signed up" in texts


def test_a_patch_stands_when_the_ledger_cannot_be_reached(tmp_path):
    with working_in(tmp_path, unreachable) as agent:
        assert "not entered" in agent.ask("propose_patch", **PATCH)["notes"][0]
    assert "ten customers" in (tmp_path / "plan.md").read_text()
