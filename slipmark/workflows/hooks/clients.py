"""Each client's hook events and replies. No reply allows a tool: that is for the client to ask."""

import json
from typing import Any, Literal, NamedTuple

from slipmark.errors import InputError

CLIENTS = ("claude-code", "codex", "cursor", "gemini")
EVENT_BYTES = 16 * 2**20

Task = Literal["prompt", "stop", "mention"]

# Gemini CLI takes context only after a tool has run.
_TASKS: dict[str, tuple[Task, ...]] = {
    "UserPromptSubmit": ("prompt",),
    "PreToolUse": ("stop", "mention"),
    "beforeSubmitPrompt": ("prompt",),
    "preToolUse": ("stop", "mention"),
    "BeforeAgent": ("prompt",),
    "BeforeTool": ("stop",),
    "AfterTool": ("mention",),
}


class Event(NamedTuple):
    """`conversation` is None if the client names none. `client` is the one that sent it."""

    client: str
    name: str = ""
    tasks: tuple[Task, ...] = ()
    conversation: str | None = None
    folders: tuple[str, ...] = ()
    prompt: str = ""
    tool_input: object = None


class Reply(NamedTuple):
    """`stop` and `context` are for the agent, and `warning` is for the person."""

    stop: str = ""
    context: str = ""
    warning: str = ""


def parse_event(client: str, raw: bytes) -> Event:
    """Return the event that a client wrote to standard input."""
    if len(raw) > EVENT_BYTES:
        raise InputError(f"the event is over {EVENT_BYTES // 2**20} MB")
    try:
        event = json.loads(raw)
    except (ValueError, RecursionError):
        event = None
    if not isinstance(event, dict) or not isinstance(event.get("hook_event_name"), str):
        raise InputError("standard input is not a JSON object with a `hook_event_name`")
    name = event["hook_event_name"]
    session = event.get("conversation_id") or event.get("session_id")
    folders = [event.get("cwd"), *(event.get("workspace_roots") or ())]
    return Event(
        # Cursor also runs the hooks that are configured for Claude Code.
        client="cursor" if "cursor_version" in event else client,
        name=name,
        tasks=_TASKS.get(name, ()),
        # A subagent shares the session, but not what was said in it.
        conversation=json.dumps([session, event.get("agent_id")]) if session else None,
        folders=tuple(each for each in folders if each and isinstance(each, str)) or (".",),
        prompt=str(event.get("prompt") or ""),
        tool_input=event.get("tool_input"),
    )


def render(event: Event, reply: Reply) -> str:
    """Return what to print, which is empty if there is nothing to say."""
    if event.client == "cursor":
        # It can take empty output for a broken hook, and block.
        return json.dumps(_for_cursor(event, reply))
    output: dict[str, Any] = {"systemMessage": reply.warning} if reply.warning else {}
    specific = {"additionalContext": reply.context} if reply.context else {}
    if reply.stop and event.client == "gemini":
        output |= {"decision": "deny", "reason": reply.stop}
    elif reply.stop:
        specific = {"permissionDecision": "deny", "permissionDecisionReason": reply.stop}
    if specific:
        output["hookSpecificOutput"] = {"hookEventName": event.name, **specific}
    return json.dumps(output) if output else ""


def _for_cursor(event: Event, reply: Reply) -> dict[str, object]:
    if reply.stop:
        # Some versions give the agent only the user's message.
        return {"permission": "deny", "user_message": reply.stop, "agent_message": reply.stop}
    fields = {
        "continue": "prompt" in event.tasks,
        "additional_context": reply.context,
        "user_message": reply.warning,
    }
    return {key: value for key, value in fields.items() if value}
