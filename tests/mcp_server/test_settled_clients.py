"""Replays what a client sent to Settled, against the same decisions in our ledger."""

import json
import sqlite3
import subprocess
from contextlib import closing

import jsonschema
import pytest

from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from slipmark.ledger.store import Ledger
from tests.cli.running import FORKED, environment
from tests.needs import shared

# Prose, and values that an import does not carry over.
OURS_MAY_DIFFER = {"note", "error", "rows", "topic", "confidence", "message_ts", "settled_on"}
OURS_MAY_DIFFER |= {"created_ts", "updated_ts"}


def import_sample(home):
    sample = shared("data/settled/settled-sample.db")
    with closing(sqlite3.connect(f"file:{sample}?immutable=1", uri=True)) as db:
        found = db.execute(
            """SELECT d.id, statement, status, owner_user, d.channel_id, permalink, quote,
                   (SELECT to_id FROM edges WHERE from_id = d.id AND type = 'supersedes')
               FROM decisions d JOIN anchors ON decision_id = d.id ORDER BY d.id"""
        ).fetchall()
    rows = [
        ImportRow("", text, str(key), status, [str(old)] if old else [], None, *rest)
        for key, text, status, *rest, old in found
    ]
    with Ledger(home, create=True) as ledger:
        import_decisions(ledger, rows, "tester", public={row.channel for row in rows})


@pytest.fixture(scope="module")
def exchanges(tmp_path_factory):
    recorded = json.loads(shared("data/settled/settled-mcp-wire.json").read_text())["exchanges"]
    home = tmp_path_factory.mktemp("home")
    import_sample(home)
    requests = [exchange["request"] for exchange in recorded]
    requests.insert(1, {"jsonrpc": "2.0", "method": "notifications/initialized"})
    # Piped in one go, so the input has closed long before the last answer.
    ran = subprocess.run(
        [*FORKED, "mcp"],
        input="".join(json.dumps(request) + "\n" for request in requests).encode(),
        env=environment(home),
        stdout=subprocess.PIPE,
        check=True,
        timeout=60,
    )
    ours = {reply["id"]: reply["result"] for reply in map(json.loads, ran.stdout.splitlines())}
    return [
        (each["request"], each["response"]["result"], ours[each["request"]["id"]])
        for each in recorded
    ]


def of(exchanges, method):
    found = [exchange for exchange in exchanges if exchange[0]["method"] == method]
    assert found
    return found


def assert_reads_the_same(theirs, ours, key=None):
    assert type(ours) is type(theirs), key
    if isinstance(theirs, dict):
        for name, value in theirs.items():
            if not (key == "edges" and name == "id"):
                assert_reads_the_same(value, ours[name], name)
    elif isinstance(theirs, list):
        if key == "pending":
            theirs, ours = (sorted(side, key=lambda d: d["id"]) for side in (theirs, ours))
        for their, our in zip(theirs, ours, strict=True):
            assert_reads_the_same(their, our, key)
    elif key not in OURS_MAY_DIFFER:
        assert ours == theirs, key


def test_everything_that_settled_lists_is_listed(exchanges):
    [(_, theirs, ours)] = of(exchanges, "initialize")
    assert ours["protocolVersion"] == theirs["protocolVersion"]
    for method, key, fields in [
        ("tools/list", "tools", ["name"]),
        ("resources/list", "resources", ["name", "uri", "mimeType"]),
        ("resources/templates/list", "resourceTemplates", ["name", "uriTemplate", "mimeType"]),
        ("prompts/list", "prompts", ["name"]),
    ]:
        [(_, theirs, ours)] = of(exchanges, method)
        offered = [[each[field] for field in fields] for each in ours[key]]
        assert all([each[field] for field in fields] in offered for each in theirs[key])


def test_tool_results_read_the_same(exchanges):
    [(_, listed, _)] = of(exchanges, "tools/list")
    schemas = {tool["name"]: tool["outputSchema"] for tool in listed["tools"]}
    for request, theirs, ours in of(exchanges, "tools/call"):
        assert ours.get("isError", False) == theirs["isError"]
        if theirs["isError"]:
            continue
        [content] = ours["content"]
        assert ours["structuredContent"]["result"] == content["text"]
        jsonschema.validate(ours["structuredContent"], schemas[request["params"]["name"]])
        answer = json.loads(content["text"])
        if request["params"]["arguments"] == {"topic": "MongoDB"}:
            assert answer["statement"] == "Move primary datastore to Aurora"  # Settled finds none
        elif isinstance(answer, list):
            expected = json.loads(theirs["content"][0]["text"])
            assert answer[:1] == [each for each in answer if each["status"] == "settled"]
            assert_reads_the_same(*(sorted(s, key=lambda d: d["id"]) for s in (expected, answer)))
        else:
            assert_reads_the_same(json.loads(theirs["content"][0]["text"]), answer)


def test_resources_read_the_same(exchanges):
    for _, theirs, ours in of(exchanges, "resources/read"):
        [their], [our] = theirs["contents"], ours["contents"]
        assert_reads_the_same(
            their | {"text": json.loads(their["text"])}, our | {"text": json.loads(our["text"])}
        )
