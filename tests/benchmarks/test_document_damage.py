"""The harness, with scripted editors whose harm is known."""

import json
import shlex
import sys

import pytest
from click.testing import CliRunner

from benchmarks.document_damage import DOCUMENTS, ROUNDS, main, measure
from benchmarks.document_rounds import Score, score, similarity, tasks
from tests.engines.documents.folder import EXAMPLE, PLAN
from tests.loopback import serving

WORK = tasks(PLAN, 4)


def faultless(prompt):
    shown, _, asked = prompt.partition("</document>")
    if "You replied" in asked:
        return '{"done": true}'
    task = next(each for each in WORK if each.edit in asked or each.undo in asked)
    old, new = (task.old, task.new) if task.edit in asked else (task.new, task.old)
    if "propose_patch" in asked:
        operations = [{"op": "replace", "anchor": old, "text": new}]
        arguments = {"path": "plan.md", "reason": "asked", "operations": operations}
        move = {"tool": "propose_patch", "arguments": arguments}
    elif "old_text" in asked:
        move = {"tool": "replace", "arguments": {"old_text": old, "new_text": new}}
    else:
        return "Here:" + shown.partition(":")[2].replace(old, new) + "</document>"
    return f"I will use {{a tool}}:\n```json\n{json.dumps(move)}\n```"


@pytest.mark.parametrize("way", ["rewrite", "replace", "slipmark"])
def test_a_faultless_editor_does_no_harm(tmp_path, way):
    result = measure(faultless, way, PLAN, WORK, tmp_path / "run/plan.md")
    assert (result.similarity, result.rounds) == (1, [Score(True, 0, 0, 0)] * 4)
    kept = map(json.loads, (tmp_path / "run/replies.jsonl").read_text().splitlines())
    assert {each["round"] for each in kept if each["reply"] == faultless(each["prompt"])} == {
        1,
        2,
        3,
        4,
    }


def test_a_reply_that_is_cut_off_is_a_catastrophe(tmp_path):
    result = measure(
        lambda p: faultless(p)[:400], "rewrite", PLAN, WORK[:1], tmp_path / "run/plan.md"
    )
    assert result.similarity < 0.6
    assert result.rounds[0].catastrophes == 1
    assert result.rounds[0].damage > 10


def test_damage_and_drift_are_told_apart():
    task = WORK[0]
    edited = PLAN.replace(task.old, task.new)
    assert score(task, PLAN, edited, edited) == Score(True, 0, 1, 0)
    assert score(task, PLAN, edited, PLAN.replace("$8,000", "$800")) == Score(True, 1, 0, 0)
    assert score(task, PLAN, PLAN, PLAN) == Score(False, 0, 0, 0)
    assert similarity("a\nb\nc\nd\n", "a\nc\nx\nd\n") == 0.75


@pytest.mark.parametrize("path", DOCUMENTS, ids=lambda path: path.name)
def test_no_task_is_a_catastrophe_in_itself(path):
    text = path.read_text()
    scores = [score(t, text, text.replace(t.old, t.new), text) for t in tasks(text, ROUNDS)]
    assert scores == [Score(True, 0, 0, 0)] * ROUNDS


def pilot(out, *editor):
    sample = str(EXAMPLE / "launch-plan.md")
    return CliRunner().invoke(main, [sample, "--pilot", "--out", str(out), *editor])


def test_a_pilot_runs_a_command(tmp_path):
    idle = shlex.join([sys.executable, "-Sc", """print('{"done": true}')"""])
    ran = pilot(tmp_path / "out", "--command", idle)
    assert ran.stdout.splitlines()[-1].split() == ["slipmark", "1.0000", "0", "0", "0", "0/2"]
    assert len(json.loads((tmp_path / "out/results.json").read_text())["results"]) == 3
    assert "exists" in pilot(tmp_path / "out", "--command", idle).stderr
    assert "gave no answer" in pilot(tmp_path / "other", "--command", "false").stderr


def test_a_pilot_asks_an_openai_compatible_server(tmp_path, monkeypatch):
    def scripted(path, headers, asked):
        reply = faultless(asked["messages"][0]["content"]).replace("plan.md", "launch-plan.md")
        return 200, {"choices": [{"message": {"content": reply}}]}

    with serving(scripted) as url:
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        monkeypatch.delenv("OPENAI_API_KEY", raising=False)
        ran = pilot(tmp_path / "out", "--model", "scripted")
    figures = [line.split()[1:] for line in ran.stdout.splitlines()[2:]]
    assert figures == [["1.0000", "0", "0", "0", "2/2"]] * 3
