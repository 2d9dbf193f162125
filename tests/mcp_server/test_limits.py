import io
import json
import subprocess

import httpx2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slipmark.ledger import tokens
from slipmark.mcp_server import sessions, stdio_lines
from tests.cli.running import FORKED, environment
from tests.web.hosting import application, bearer, hosting

CLIENT = {"name": "test", "version": "1"}
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": CLIENT}
ASK = {"name": "is_binding", "arguments": {"topic": "D-2"}}
JSON = {"Content-Type": "application/json"}


def request(number, method, params):
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params}


def call_with(number, topic):
    return json.dumps(request(number, "tools/call", ASK)).replace('"D-2"', topic)


def test_stdio_refuses_a_message_past_a_limit_and_carries_on(ledger):
    lines = [
        json.dumps(request(1, "initialize", HELLO)),
        json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        call_with(2, '"' + "x" * stdio_lines.MOST_BYTES + '"'),
        call_with(3, "[" * 100_000 + "]" * 100_000),
        call_with(4, "[" + "[]," * stdio_lines.MOST_VALUES + "0]"),
        "[" * 100_000,
        call_with(5, '"D-2"'),
    ]
    ran = subprocess.run(
        [*FORKED, "mcp"],
        input="\n".join(lines),
        env=environment(ledger.home),
        capture_output=True,
        text=True,
        timeout=120,
    )
    replies = {reply["id"]: reply for reply in map(json.loads, ran.stdout.splitlines())}
    for number, limit in {2: "16 MB", 3: "100 levels", 4: "200,000", None: "100 levels"}.items():
        assert limit in replies[number]["error"]["message"]
    assert replies[5]["result"]["structuredContent"]["binding"]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ('{"id":7,"jsonrpc":"2.0","params":{"id":1,"a":"LONG"}}', 7),
        ('{"method":"m","params":{"a":"LONG","id":1},"jsonrpc":"2.0","id":"a-7"}', "a-7"),
        ('{"params": "LONG", "id": 0, "jsonrpc": "2.0"}\r', 0),
        ('{"method":"m","params":{"a":"LONG","id":1}}', None),
    ],
)
def test_a_refusal_has_the_id_of_its_request(monkeypatch, line, expected):
    monkeypatch.setattr(stdio_lines, "MOST_BYTES", 100)
    monkeypatch.setattr(stdio_lines, "_CHUNK_BYTES", 16)
    for length in range(100, 130):
        source = io.BytesIO(f"{line}\nnext\n".replace("LONG", "x" * length).encode())
        assert stdio_lines.read(source).id == expected
        assert stdio_lines.read(source) == "next\n"


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(st.text('[{,"\\é\n', min_size=1, max_size=6))
def test_punctuation_inside_a_string_is_not_counted(text):
    line = json.dumps({"a": text, "b": text * 200}, ensure_ascii=False)
    assert stdio_lines.read(io.BytesIO(line.encode())) == line


def test_a_token_with_too_many_sessions_loses_only_its_own_least_used(ledger, monkeypatch):
    monkeypatch.setattr(sessions, "MOST_PER_TOKEN", 3)
    greedy, modest = (bearer(tokens.create(ledger, name)) for name in ("greedy", "modest"))
    accept = {"Accept": "application/json, text/event-stream"}
    with (
        hosting(application(ledger)) as url,
        httpx2.Client(base_url=url, headers=accept, trust_env=False, timeout=30) as http,
    ):

        def open_session(token):
            opened = http.post("/mcp", json=request(1, "initialize", HELLO), headers=token)
            return token | {"Mcp-Session-Id": opened.headers["mcp-session-id"]}

        def ping(session):
            return http.post("/mcp", json=request(2, "ping", {}), headers=session).status_code

        other, used, unused = map(open_session, (modest, greedy, greedy))
        for _ in range(4):
            assert http.delete("/mcp", headers=open_session(greedy)).is_success
        assert ping(unused) == 200
        for _ in range(5):
            assert ping(used) == 200
            newest = open_session(greedy)
        assert [ping(each) for each in (other, used, unused, newest)] == [200, 200, 404, 200]
        assert http.post("/mcp", content="[" * 100_000, headers=other | JSON).status_code == 400
