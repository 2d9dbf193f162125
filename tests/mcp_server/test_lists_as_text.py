import json

import pytest

from slipmark.errors import InputError
from slipmark.mcp_server import brief_tools
from slipmark.mcp_server.catalog import STDIO_TOOLS
from tests.mcp_server.clients import in_process

ARGUMENTS = {
    "preflight": {"action": "edit", "paths": ["a.md"]},
    "propose_decision": {
        "statement": '["a string that looks like JSON"]',
        "paths": ["db/**"],
        "ruled_out": ["Kafka", {"name": "NATS", "why": "new"}],
    },
    "request_approval": {"summary": "[1]", "subjects": [{"path": "a", "sha256": "0" * 64}]},
    "slipmark_attest": {
        "by": "reviewer",
        "verdict": "pass",
        "subjects": ["a.md"],
        "against": [],
        "decisions": ["D-1", 2],
        "checks": [{"command": "make test", "exitCode": 0}],
    },
    "slipmark_verify": {"require": ["a.md"]},
    "propose_patch": {
        "path": "a.md",
        "reason": "why",
        "operations": [{"op": "delete_section", "anchor": "## Costs"}],
    },
}


def test_every_list_argument_may_be_json_text():
    for tool in (*STDIO_TOOLS, *brief_tools.TOOLS):
        schemas = tool.listing().input_schema["properties"]
        lists = [name for name, schema in schemas.items() if '"array"' in json.dumps(schema)]
        for name in lists:
            given = ARGUMENTS[tool.name]
            assert tool.parse(given | {name: json.dumps(given[name])}) == tool.arguments(**given)


def test_a_client_gets_the_same_answer_for_both(ledger):
    with in_process(ledger) as agent:
        made = agent.ask("propose_decision", statement="Use Flyway", paths='["db/**"]')
    assert made["decision"]["paths"] == ["db/**"]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("a.md", "should be a valid list"),
        ('["a.md"', "should be a valid list"),
        ('"a.md"', "should be a valid list"),
        ("[" * 101, "nested more than 100 levels"),
        (json.dumps([0] * 200_001), "more than 200,000 JSON values"),
    ],
    ids=["a path", "unfinished", "a string", "deep", "long"],
)
def test_other_text_is_refused(text, fault):
    with pytest.raises(InputError, match=f"`paths`.*{fault}"):
        STDIO_TOOLS[0].parse({"action": "edit", "paths": text})
