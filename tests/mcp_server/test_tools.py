import json

import jsonschema
import pytest
from mcp import MCPError

from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from slipmark.mcp_server import resources
from tests.mcp_server.clients import in_process


@pytest.fixture
def agent(ledger):
    with in_process(ledger) as agent:
        yield agent


def ids(found):
    return [each["id"] for each in found]


def test_fault_7_a_private_decision_reaches_no_agent(agent):
    answers = [
        agent.ask("is_binding", topic="acquire in March"),
        agent.ask("is_binding", topic="D-3"),
        agent.ask("query_decisions", query="acquire D-3"),
        agent.ask("query_decisions"),
        agent.ask("propose_decision", statement="Acquire Globex in March"),
        *(agent.read(f"decisions://{name}") for name in ("all", "settled", "awaiting", 3)),
    ]
    assert "Initech" not in json.dumps(answers)
    hidden, absent = (agent.read(f"decisions://{n}")["error"] for n in (3, 9))
    assert hidden.replace("3", "9") == absent


def test_fault_28_every_decision_is_listed_or_paged(ledger, agent, monkeypatch):
    import_decisions(ledger, [ImportRow("", f"Idea number {n}") for n in range(149)], "tester")
    assert sorted(ids(agent.read("decisions://settled"))) == [2, 5]
    everything = ids(agent.read("decisions://all"))
    assert len(everything) == 153

    monkeypatch.setattr(resources, "PAGE", 40)
    for name, total in (("all", 153), ("awaiting", 150)):
        paged = agent.read(f"decisions://{name}")
        assert len(paged) == 40
        while "next_page" in paged[-1]:
            paged += agent.read(paged[-1]["next_page"])
        assert len(paged) == len(set(ids(paged))) == total

    found, cursor = [], None
    while not found or cursor:
        page = agent.ask("query_decisions", limit=60, cursor=cursor)
        found, cursor = found + ids(page["decisions"]), page["next_cursor"]
        assert json.loads(page["result"])[-1].get("next_cursor") == cursor
    assert found == everything


def test_case_13_punctuation_is_text(agent):
    assert ids(agent.ask("query_decisions", query="POL-358")["decisions"]) == [5]
    for query in ("src/a.py", "don't", "", '"', "C++ AND", "NEAR(", "*", "\0"):
        assert isinstance(json.loads(agent.ask("query_decisions", query=query)["result"]), list)
        assert not agent.ask("is_binding", topic=query)["binding"]


def test_case_15_results_fit_their_schemas_and_errors_have_none(agent):
    schemas = {tool.name: tool.output_schema for tool in agent.tools()}
    for tool, arguments in [
        ("query_decisions", {"query": "kubernetes"}),
        ("query_decisions", {"limit": 2}),
        *(("is_binding", {"topic": topic}) for topic in ("kubernetes", "D-1", "D-4", "D-999")),
        ("verify_audit_log", {}),
        ("propose_decision", {"statement": "Move the primary datastore to Spanner"}),
    ]:
        jsonschema.validate(agent.ask(tool, **arguments), schemas[tool])
    assert "next_cursor" in agent.refusal("query_decisions", cursor="999")
    assert "no D-999" in agent.read("decisions://999")["error"]
    with pytest.raises(MCPError, match="no such resource"):
        agent.read("other://1")


@pytest.mark.parametrize(
    ("tool", "arguments", "told"),
    [
        ("is_binding", {"topic": "x", "as_of": "last week"}, "Write the time like"),
        ("is_binding", {}, "`topic` is required"),
        ("is_binding", {"topic": "x" * 5000}, "shorten"),
        ("query_decisions", {"state": "settled"}, "use only query, q, status"),
        ("query_decisions", {"status": "done"}, "'settled'"),
        ("query_decisions", {"query": "a", "q": "b"}, "not both"),
        ("query_decisions", {"limit": 0}, "`limit`"),
        ("verify_audit_log", {"fast": True}, "takes nothing"),
        ("propose_decision", {"statement": "Use Redis", "status": "settled"}, "not known"),
        ("ratify", {"id": 4}, "no such tool"),
    ],
)
def test_a_refusal_says_how_to_succeed(agent, tool, arguments, told):
    assert told in agent.refusal(tool, **arguments)


def test_a_search_filters_by_status(agent):
    assert ids(agent.ask("query_decisions", q="datastore", status="superseded")["decisions"]) == [1]


def test_proposing_what_already_binds_adds_nothing(agent):
    made = agent.ask("propose_decision", statement="Move the primary datastore to Aurora")
    assert (made["new"], made["advice"]) == (False, "D-2 already says this, and binds.")


def test_a_long_quote_does_not_fill_a_list(ledger, agent):
    import_decisions(ledger, [ImportRow("", "Use Redis", quote="word " * 8000)], "tester")
    assert len(agent.ask("query_decisions", query="Redis")["result"]) < 2000
    assert len(agent.read("decisions://D-6")["decision"]["quote"]) == 40_000


def test_tampering_is_reported(ledger, agent):
    with ledger.database.writing() as db:
        db.execute("UPDATE decisions SET statement = 'Use MongoDB' WHERE id = 2")
    found = agent.ask("verify_audit_log")
    assert not found["ok"]
    assert "D-2" in found["error"]
