import json
import re
import subprocess
from datetime import UTC, datetime

import httpx2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slipmark.engines.gate.setup import instructions
from slipmark.ledger import tokens
from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from slipmark.ledger.decisions.parts import RuledOut
from slipmark.ledger.preflight.receipt import PreflightReceipt
from slipmark.ledger.store import Ledger
from slipmark.mcp_server import brief_answers, brief_tools
from slipmark.mcp_server.catalog import STDIO_TOOLS, choose
from slipmark.mcp_server.shortening import wire_bytes
from slipmark.mcp_server.tool import compact
from slipmark.workflows.hooks import wording
from slipmark.workflows.service.ledger_api import BindingRequest
from slipmark.workflows.service.local_ledger import LocalLedger
from tests import needs
from tests.cli.running import FORKED, environment
from tests.engines.gate.project import project
from tests.mcp_server.clients import MODES, in_process, over_http, over_stdio
from tests.web.hosting import application, bearer, hosting
from tests.workflows.sample import open_sample

__all__ = ["project"]

LONG = "; ".join(f"step {number} needs two reviewers" for number in range(25))
ROWS = [
    ImportRow(
        "6",
        "Use SQS for the job queue",
        "queue",
        "settled",
        reason="It is managed for us",
        ruled_out=[RuledOut(name="Kafka", why="too much to operate")],
    ),
    ImportRow("7", "Invoices are sent on Mondays", "monday", "settled"),
    ImportRow("8", "Invoices are sent on Fridays", status="settled", may_reverse=["monday"]),
    ImportRow(
        "9",
        f"Follow the release checklist: {LONG}",
        status="settled",
        reason="We missed a step. " * 30,
    ),
    ImportRow("10", "Lint the Ruby code with Rubocop", status="retired"),
    ImportRow("11", "The mobile app is written in Flutter", status="rejected", reason="too new"),
    ImportRow(
        "12",
        "The video encoder may use Kafka for its job queue",
        status="settled",
        exception_to="queue",
        paths=["video/**"],
        expires_at=datetime(2999, 1, 1, tzinfo=UTC),
    ),
]
META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    with open_sample(tmp_path_factory.mktemp("home")) as ledger:
        import_decisions(ledger, ROWS, "tester")
        yield ledger


@pytest.fixture(scope="module")
def agent(ledger):
    with in_process(ledger, brief_tools.TOOLS) as agent:
        yield agent


@pytest.fixture(scope="module")
def url(ledger):
    with hosting(application(ledger)) as url:
        yield url


@pytest.fixture(scope="module")
def secret(ledger):
    return tokens.create(ledger, "ci")


def request(number, method, **params):
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params | {"_meta": META}}


def wire(home, topics):
    """Return the bytes that `slipmark mcp --brief` writes: its tool list, then each answer."""
    calls = [
        request(number, "tools/call", name="is_binding", arguments={"topic": topic})
        for number, topic in enumerate(topics, 1)
    ]
    sent = "".join(json.dumps(each) + "\n" for each in [request(0, "tools/list"), *calls])
    done = subprocess.run(
        [*FORKED, "mcp", "--brief"],
        input=sent.encode(),
        env=environment(home),
        capture_output=True,
        check=True,
    )
    return sorted(done.stdout.splitlines(keepends=True), key=lambda line: json.loads(line)["id"])


def answer_in(line):
    return json.loads(json.loads(line)["result"]["content"][0]["text"])


def test_the_list_and_a_binding_answer_are_small_on_the_wire(ledger):
    listed, *answers = wire(ledger.home, ["Postgres datastore", "release checklist"])
    assert len(listed) <= 8_000
    assert b"null" not in listed
    assert [answer_in(each)["decision"]["ref"] for each in answers] == ["D-2", "D-9"]
    assert max(map(len, answers)) <= 1_200


def test_they_are_as_small_over_http(url, secret):
    def post(message, **headers):
        headers |= {"Mcp-Method": message["method"], "MCP-Protocol-Version": "2026-07-28"}
        headers |= bearer(secret) | {"Accept": "application/json, text/event-stream"}
        reply = httpx2.post(f"{url}/mcp/brief/", json=message, headers=headers, trust_env=False)
        return reply.raise_for_status().content

    assert len(post(request(1, "tools/list"))) <= 8_000
    call = request(2, "tools/call", name="is_binding", arguments={"topic": "release checklist"})
    answer = post(call, **{"Mcp-Name": "is_binding"})
    assert answer_in(answer)["verdict"] == "binding"
    assert len(answer) <= 1_200


@pytest.mark.parametrize("source", ["jabref", "james"])
def test_every_real_record_fits_with_its_reason_and_what_it_ruled_out(tmp_path, source):
    command = [*FORKED, "import", needs.shared(f"data/records/{source}"), "--status", "settled"]
    subprocess.run(command, env=environment(tmp_path), capture_output=True, check=True)
    topics = [f"D-{number}" for number in range(1, 71)]
    with Ledger(tmp_path) as ledger:
        whole = [LocalLedger(ledger).is_binding(BindingRequest(topic=each)) for each in topics]
    checked = 0
    for default, line in zip(whole, wire(tmp_path, topics)[1:], strict=True):
        if default.decision:
            checked += 1
            decision = answer_in(line)["decision"]
            assert len(line) <= 1_200
            assert len(decision.get("ruled_out", [])) == len(default.decision.ruled_out)
            if reason := default.decision.reason:
                assert reason[:20] in decision.get("reason", default.decision.statement)
    assert checked > 50


def texts(longest):
    pieces = st.sampled_from(['"', "\\", "😀", "語", "\n", "word ", "x"])
    return st.builds(lambda piece, size: (piece * size)[:longest], pieces, st.integers(1, longest))


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    st.fixed_dictionaries(
        {
            "statement": texts(1_000),
            "reason": texts(2_000),
            "permalink": st.none() | texts(2_000),
            "source": texts(200),
            "repo": texts(200),
            "paths": st.lists(texts(200), max_size=50),
            "expires_at": st.just(datetime(2999, 1, 1, tzinfo=UTC)),
            "ruled_out": st.lists(
                st.builds(RuledOut, name=texts(120), why=texts(500), inferred=st.booleans()),
                max_size=20,
            ),
        }
    )
)
def test_any_decision_that_the_ledger_accepts_fits(ledger, parts):
    answer = LocalLedger(ledger).is_binding(BindingRequest(topic="D-2"))
    answer.decision = answer.decision.model_copy(update=parts)
    answer.replaced = [answer.decision] * 10
    brief = brief_answers.binding(answer, full=False)
    assert wire_bytes(compact(brief)) <= brief_answers.PLAIN_BYTES
    assert parts["statement"].startswith(brief["decision"]["statement"].removesuffix("…"))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("transport", ["stdio", "http", "stdio to the team's server"])
def test_an_agent_learns_of_a_reversal(ledger, url, secret, tmp_path, transport, mode):
    if transport == "http":
        connection = over_http(url, secret, mode, "/mcp/brief")
    elif transport == "stdio":
        connection = over_stdio(ledger.home, mode, flags=["--brief"])
    else:
        server = {"SLIPMARK_URL": url, "SLIPMARK_TOKEN": secret}
        connection = over_stdio(tmp_path, mode, flags=["--brief"], **server)
    with connection as agent:
        assert ("slipmark_attest" in [tool.name for tool in agent.tools()]) == (transport != "http")
        assert agent.brief("is_binding", topic="primary datastore") == {
            "verdict": "binding",
            "advice": "Follow D-2, which replaced D-1.",
            "decision": {
                "ref": "D-2",
                "statement": "Move the primary datastore to Aurora",
                "permalink": "https://acme.example/archives/C1/p2",
            },
            "replaced": [{"ref": "D-1", "statement": "Use Postgres for the primary datastore"}],
            "matching": "words only",
        }
        assert "Initech" not in agent.text("query_decisions", limit=200)
        assert agent.brief("preflight", action="primary datastore")["decisions"]


def test_the_default_form_is_still_at_the_old_address(url, secret):
    with over_http(url, secret) as agent:
        assert agent.ask("is_binding", topic="D-2")["decision_id"] == 2


@pytest.mark.parametrize(("tool", "argument"), [("is_binding", "topic"), ("preflight", "action")])
@pytest.mark.parametrize(
    "plan", ["Add Kafka as the job queue", "Add a retry to the SQS job queue", "why not Kafka?"]
)
def test_each_fact_is_given_once(agent, tool, argument, plan):
    text = agent.text(tool, **{argument: plan})
    assert "null" not in text
    assert "[]" not in text
    for fact in ("Use SQS for the job queue", "It is managed for us", "too much to operate"):
        assert text.count(fact) <= 1
    assert "Use SQS for the job queue" in text


@pytest.mark.parametrize(("tool", "argument"), [("is_binding", "topic"), ("preflight", "action")])
def test_a_conflict_leads_the_advice(agent, tool, argument):
    answer = agent.brief(tool, **{argument: "Replace SQS with Kafka as the job queue"})
    assert answer["advice"].startswith("This conflicts with D-6")
    conflict = {"decision": "D-6", "name": "Kafka", "ratified": True, "why": "too much to operate"}
    assert conflict.items() <= answer["conflicts"][0].items()


def test_a_decision_keeps_its_reason_options_and_exceptions(agent):
    answer = agent.brief("is_binding", topic="D-6")
    assert answer["decision"]["reason"] == "It is managed for us"
    assert answer["decision"]["ruled_out"] == [{"name": "Kafka", "why": "too much to operate"}]
    assert answer["exceptions"][0]["paths"] == ["video/**"]
    assert agent.brief("is_binding", topic="D-12")["rule"]["ref"] == "D-6"


def test_an_unresolved_pair_is_unsure_with_the_later_one_first(agent):
    answer = agent.brief("is_binding", topic="when are invoices sent?")
    assert answer["verdict"] == "unsure"
    assert [each["ref"] for each in answer["candidates"]] == ["D-8", "D-7"]
    assert answer["candidates"][1]["maybe_reversed"]


def test_what_does_not_bind_is_still_shown(agent):
    assert agent.brief("is_binding", topic="Okta SSO")["pending"][0]["ref"] == "D-4"
    assert agent.brief("is_binding", topic="Rubocop")["retired"]["ref"] == "D-10"
    assert agent.brief("is_binding", topic="Flutter app")["rejected"][0]["reason"] == "too new"


def test_a_far_candidate_is_left_out(ledger):
    answer = LocalLedger(ledger).is_binding(BindingRequest(topic="D-2"))
    near, far = (answer.candidates[0].model_copy(update={"score": each}) for each in (0.5, 0.01))
    for verdict in ("unsure", "open", "none"):
        update = {"verdict": verdict, "decision": None, "candidates": [near, far]}
        brief = brief_answers.binding(answer.model_copy(update=update), full=False)
        assert len(brief["candidates"]) == 1


def test_a_shortened_answer_says_how_to_get_the_rest(agent):
    short = agent.brief("is_binding", topic="D-9")
    assert "full=true" in short["shortened"]
    assert short["decision"]["statement"].endswith("…")
    whole = agent.brief("is_binding", topic="D-9", full=True)
    assert whole["decision"]["statement"].endswith(LONG)
    assert "shortened" not in whole


def test_a_receipt_comes_only_on_request_and_can_be_checked(agent, ledger):
    assert "receipt" not in agent.brief("preflight", action="change the datastore")
    text = agent.text("preflight", action="change the datastore", receipt=True)
    assert "null" not in text
    assert LocalLedger(ledger).check_receipt(PreflightReceipt(**json.loads(text)["receipt"])).ok


def test_a_search_has_pages_and_says_what_was_replaced(agent):
    first = agent.brief("query_decisions", query="primary datastore", limit=1)
    second = agent.brief("query_decisions", q="primary datastore", cursor=first["next_cursor"])
    found = {each["ref"]: each for each in first["decisions"] + second["decisions"]}
    assert (found["D-1"]["superseded_by"], found["D-2"]["status"]) == ("D-2", "settled")


def test_every_tool_that_init_and_the_hooks_name_is_offered():
    told = set(re.findall(r"`(\w+)[`(]", instructions.BLOCK + wording.stop([])))
    told &= {tool.name for tool in STDIO_TOOLS}
    assert {"preflight", "propose_decision"} <= told <= {tool.name for tool in brief_tools.TOOLS}


def test_an_agent_can_follow_the_instructions_from_preflight_to_verify(project, tmp_path_factory):
    project.commit()
    flags = ["--brief", "--root", str(project.root)]
    with (
        open_sample(tmp_path_factory.mktemp("home")) as ledger,
        over_stdio(ledger.home, flags=flags) as agent,
    ):
        review = {"by": "reviewer", "verdict": "pass", "subjects": ["a.md"]}
        record = re.search(
            r"Written to (\S+)\. ", agent.text("slipmark_attest", **review, decisions=["D-2"])
        )[1]
        project.write("a.md", "changed")
        before = agent.brief("preflight", action="tidy up", paths=["a.md"])
        assert (before["reviews"][0]["state"], before["decisions"][0]["ref"]) == ("stale", "D-2")
        assert f"record: {record}" in agent.text("slipmark_verify")
        assert "relies on: D-2" in agent.text("slipmark_attest", **review, renew=record)
        assert agent.text("slipmark_verify").endswith("0 refused. The gate passes.")
        made = agent.brief("propose_decision", statement="Reports use DuckDB", exception_to="D-2")
        assert made["decision"] == {"ref": "D-6", "status": "proposed"}
        asked = agent.brief("request_approval", summary="Ship it", subjects=["a.md"])
        assert agent.brief("approval_status", id=asked["id"]).keys() == asked.keys()
        assert "decided_by" not in asked


def test_other_tools_can_be_added_in_the_brief_form():
    tools = choose(["is_binding", "documents"], brief=True)
    assert tools[0] in brief_tools.TOOLS
    assert "propose_patch" in [tool.name for tool in tools]
    assert not any(tool.listing().output_schema for tool in tools)
