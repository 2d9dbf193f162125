import json
import subprocess
import sys

import pytest

ROWS = [
    {"id": "a", "context": [], "user": "ana", "text": "Karar: İstanbul ofisi kapanacak"},
    {"id": 2, "context": [], "user": "ana", "text": "The build is green again"},
    {
        "id": "c",
        "context": [{"user": "bo", "text": "Should we drop IE11?"}],
        "user": "ana",
        "text": "OK, let's do that",
    },
]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


@pytest.fixture
def detect(run, tmp_path):
    def detect(content, *options):
        path = tmp_path / "chat.jsonl"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return run("detect", path, *options)

    return detect


def answers(ran):
    assert (ran.code, ran.err) == (0, "")
    return [json.loads(line) for line in ran.out.splitlines()]


def test_each_row_is_answered_and_nothing_is_recorded(detect, home):
    found = answers(detect(LINES))
    assert [(each["id"], each["decision"], each["statements"]) for each in found] == [
        ("a", True, ["İstanbul ofisi kapanacak"]),
        (2, False, []),
        ("c", True, ["Drop IE11"]),
    ]
    assert found[2]["quotes"] == ["OK, let's do that"]
    assert 0 <= found[1]["score"] < 0.5 < found[2]["score"] <= 1
    assert not home.exists()


def test_the_id_and_the_label_change_nothing(detect):
    rows = [ROWS[1] | {"id": "Decision: yes-pos", "decision": True}, ROWS[1]]
    first, second = answers(detect("\n".join(map(json.dumps, rows))))
    assert first | {"id": 2} == second


@pytest.mark.parametrize(
    "saved",
    [
        LINES.encode("utf-8-sig"),
        LINES.encode("utf-16"),
        LINES.replace("\n", "\r\n\r\n"),
        LINES.replace("\n", "\r"),
        LINES.replace('"text"', '"Text"').rstrip(),
        "Chat of 3 March\n" + LINES,
        json.dumps(ROWS),
        json.dumps(ROWS, indent=2),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(detect, saved):
    assert answers(detect(saved)) == answers(detect(LINES))


@pytest.mark.parametrize(
    ("content", "told"),
    [
        ('\n{"text": "cut', "line 2: it is not valid JSON"),
        ('{"id": 1}', "line 1: a message has no `text`"),
        ('{"text": ["a"]}', "`text` must be a string"),
        ('{"text": "a", "context": "b"}', "`context` must be a list"),
        ('{"text": "a", "context": [1]}', "must be an object"),
        ('{"text": "café"}'.encode("cp1252"), "line 1: the text is not UTF-8"),
        ("id,text\n1,hello\n", "no JSON"),
        pytest.param(json.dumps({"text": "a" * 1_000_000}), "over 1,000,000", id="long"),
    ],
)
def test_a_bad_row_is_named(detect, content, told):
    assert told in detect(content).error


def test_a_row_is_answered_before_the_next_is_written():
    command = [sys.executable, "-m", "slipmark", "detect", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for row in ROWS:
            process.stdin.write(json.dumps(row).encode() + b"\n")
            process.stdin.flush()
            assert json.loads(process.stdout.readline())["id"] == row["id"]
    assert process.returncode == 0
