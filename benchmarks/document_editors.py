"""Three ways for a model to edit a file. Tools are called in plain text, so any model can try."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from slipmark.errors import InputError, RefusedError, SlipmarkError
from slipmark.mcp_server import document_tools
from slipmark.workflows.service.context import ToolContext

MOST_TURNS = 8

Model = Callable[[str], str]

_PROTOCOL = (
    'Reply with one JSON object and nothing else: {"tool": NAME, "arguments": {...}} to call a '
    'tool, or {"done": true} when the task is done. The tools:'
)
_REPLACE = {
    "name": "replace",
    "description": "Replace old_text, which must occur exactly once in the file, with new_text.",
    "arguments": ["old_text", "new_text"],
}


def whole_rewrite(model: Model, file: Path, instruction: str) -> None:
    ask = "Reply with the whole edited file between <document> and </document>."
    reply = model(f"{_briefing(file, instruction)}\n\n{ask}")
    # A reply that was cut off is written as it stands: that is the failure being measured.
    body = reply.split("<document>\n", 1)[-1].rsplit("</document>", 1)[0]
    file.write_bytes(body.encode())


def plain_replace(model: Model, file: Path, instruction: str) -> None:
    def call(name: str, arguments: dict[str, Any]) -> str:
        old, new = arguments.get("old_text"), arguments.get("new_text")
        if name != "replace" or not isinstance(old, str) or not isinstance(new, str):
            raise InputError("Call replace, with old_text and new_text.")
        text = file.read_bytes().decode()
        if text.count(old) != 1:
            raise RefusedError(f"old_text occurs {text.count(old)} times.")
        file.write_bytes(text.replace(old, new).encode())
        return "Replaced."

    _converse(model, _briefing(file, instruction), [_REPLACE], call)


def slipmark(model: Model, file: Path, instruction: str) -> None:
    tools = {tool.name: tool for tool in document_tools.TOOLS}
    context = ToolContext(_no_ledger, lambda: False, file.parent)

    def call(name: str, arguments: dict[str, Any]) -> str:
        if name not in tools:
            raise InputError(f"Use one of {', '.join(tools)}.")
        return json.dumps(tools[name].call(context, arguments).structured_content)

    listed = [
        tool.listing().model_dump(include={"name", "description", "input_schema"})
        for tool in tools.values()
    ]
    _converse(model, _briefing(file, instruction), listed, call)


WAYS = {"rewrite": whole_rewrite, "replace": plain_replace, "slipmark": slipmark}


def _briefing(file: Path, instruction: str) -> str:
    return (
        f"This is {file.name}:\n<document>\n{file.read_bytes().decode()}</document>\n\n"
        f"Task: {instruction}\nChange nothing else."
    )


def _converse(
    model: Model, briefing: str, tools: object, call: Callable[[str, dict[str, Any]], str]
) -> None:
    transcript = f"{briefing}\n\n{_PROTOCOL}\n{json.dumps(tools)}"
    for _ in range(MOST_TURNS):
        reply = model(transcript)
        move = _first_object(reply)
        if move.get("done") and "tool" not in move:
            return
        try:
            if not isinstance(move.get("arguments"), dict):
                raise InputError("That was not a tool call; reply with one JSON object.")
            result = call(str(move.get("tool")), move["arguments"])
        except SlipmarkError as error:
            result = f"Error: {error}"
        transcript += f"\n\nYou replied: {reply}\nResult: {result}"


def _first_object(reply: str) -> dict[str, Any]:
    """Models wrap JSON in fences and remarks."""
    for brace in re.finditer(r"\{", reply):
        try:
            return dict(json.JSONDecoder(strict=False).raw_decode(reply, brace.start())[0])
        except ValueError:
            continue
    return {}


def _no_ledger() -> NoReturn:
    raise RuntimeError("the harness uses no ledger")
