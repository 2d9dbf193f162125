"""What a tool is: its arguments, its result, and a function from one to the other."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from typing import Any, Generic, TypeVar, get_args, get_origin

import mcp.types as types
from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from slipmark.errors import InputError
from slipmark.mcp_server.stdio_lines import past_limit
from slipmark.workflows.service.arguments import Arguments
from slipmark.workflows.service.context import ToolContext

ToolArguments = TypeVar("ToolArguments", bound=Arguments)
Json = dict[str, Any]


class _LeanSchema(GenerateJsonSchema):
    """Without the titles and class docstrings, which tell an agent nothing."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        generated = super().model_schema(schema)
        generated.pop("title", None)
        generated.pop("description", None)
        return generated


class _BriefSchema(_LeanSchema):
    """Also without nulls, empty defaults, and the checks that a refusal explains just as well."""

    def nullable_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        generated = super().default_schema(schema)
        if not generated.get("default"):
            generated.pop("default", None)
        return generated

    def str_schema(self, schema: Any) -> JsonSchemaValue:
        return {"type": "string"}

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        generated = super().model_schema(schema)
        generated.pop("additionalProperties", None)
        return generated


@dataclass(frozen=True)
class BaseTool(ABC, Generic[ToolArguments]):
    """What a tool's default form and its brief form have in common."""

    name: str
    title: str
    description: str
    arguments: type[ToolArguments]
    _: KW_ONLY
    read_only: bool = True
    destructive: bool = False
    error_lead: str = ""

    @abstractmethod
    def listing(self) -> types.Tool: ...

    @abstractmethod
    def call(self, context: ToolContext, raw_arguments: dict[str, Any]) -> types.CallToolResult: ...

    def parse(self, raw_arguments: dict[str, Any]) -> ToolArguments:
        """Return the checked arguments. Some clients send every list as JSON text."""
        decoded = {
            name: _decode(name, raw_arguments[name])
            for name, field in self.arguments.model_fields.items()
            if isinstance(raw_arguments.get(name), str) and _is_list(field.annotation)
        }
        return self.arguments.parse(raw_arguments | decoded)


@dataclass(frozen=True)
class Tool(BaseTool[ToolArguments]):
    """The text content is the result as JSON, or only its `text_key`, or else its `lines`.

    With `for_settled`, the structured content repeats that text under `result`, where clients
    written for Settled read it.
    """

    result: type[BaseModel]
    run: Callable[[ToolContext, ToolArguments], BaseModel]
    for_settled: bool = False
    text_key: str | None = None
    lines: Callable[[Any], list[str]] | None = None

    def listing(self) -> types.Tool:
        output = self.result.model_json_schema(mode="serialization", schema_generator=_LeanSchema)
        if self.for_settled:
            output["properties"]["result"] = {"type": "string", "description": "The text content."}
            output["required"].append("result")
        return types.Tool(
            name=self.name,
            title=self.title,
            description=self.description,
            input_schema=self.arguments.model_json_schema(schema_generator=_LeanSchema),
            output_schema=output,
            annotations=types.ToolAnnotations(
                read_only_hint=self.read_only,
                destructive_hint=self.destructive,
                open_world_hint=False,
            ),
        )

    def call(self, context: ToolContext, raw_arguments: dict[str, Any]) -> types.CallToolResult:
        result = self.run(context, self.parse(raw_arguments))
        structured = json.loads(_sendable(compact(result.model_dump(mode="json"))))
        if self.lines:
            text = _sendable(_joined(self.lines(result)))
        else:
            text = compact(structured[self.text_key] if self.text_key else structured)
        if self.for_settled:
            structured["result"] = text
        return types.CallToolResult(
            content=[types.TextContent(type="text", text=text)], structured_content=structured
        )

    def brief(
        self, answer: Callable[[ToolContext, Any], Json | list[str]] | None = None, **changes: Any
    ) -> "BriefTool[Any]":
        """Return the brief form. Without an `answer`, it gives this tool's result, once."""
        same = ("name", "title", "description", "arguments", "read_only", "destructive")
        fields = {name: getattr(self, name) for name in (*same, "error_lead")}
        return BriefTool(**fields | changes, answer=answer or self._result_once)

    def _result_once(self, context: ToolContext, arguments: ToolArguments) -> Json | list[str]:
        result = self.run(context, arguments)
        return self.lines(result) if self.lines else without_empty(result.model_dump(mode="json"))


@dataclass(frozen=True)
class BriefTool(BaseTool[ToolArguments]):
    """A tool with no output schema. Its `answer`, JSON or lines, is sent only as text content."""

    answer: Callable[[ToolContext, ToolArguments], Json | list[str]]

    def listing(self) -> types.Tool:
        return types.Tool(
            name=self.name,
            description=self.description,
            input_schema=self.arguments.model_json_schema(schema_generator=_BriefSchema),
            # A hint that is left out has the cautious meaning.
            annotations=types.ToolAnnotations(
                read_only_hint=self.read_only or None,
                destructive_hint=None if self.read_only else self.destructive,
                open_world_hint=False,
            ),
        )

    def call(self, context: ToolContext, raw_arguments: dict[str, Any]) -> types.CallToolResult:
        answer = self.answer(context, self.parse(raw_arguments))
        text = _sendable(_joined(answer) if isinstance(answer, list) else compact(answer))
        return types.CallToolResult(content=[types.TextContent(type="text", text=text)])


def compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def without_empty(value: Any) -> Any:
    """Return JSON data without the keys whose values are null, "", [] or {}."""
    if isinstance(value, list):
        return [without_empty(each) for each in value]
    if isinstance(value, dict):
        kept = {key: without_empty(each) for key, each in value.items()}
        return {key: each for key, each in kept.items() if each not in (None, "", [], {})}
    return value


def _is_list(annotation: object) -> bool:
    return any(get_origin(each) is list for each in (annotation, *get_args(annotation)))


def _decode(name: str, text: str) -> object:
    if excess := past_limit(text.encode(errors="replace")):
        raise InputError(f"`{name}` {excess}. Send less in one call.")
    with suppress(ValueError):
        return json.loads(text)
    return text


def _joined(lines: list[str]) -> str:
    # A name or a path must not start a line of its own.
    return "\n".join(" ".join(each.splitlines()) for each in lines)


def _sendable(text: str) -> str:
    """A file's name may contain bytes that are not UTF-8, which no transport can send."""
    return text.encode(errors="replace").decode()
