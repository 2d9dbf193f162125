"""What a tool is: its arguments, its result, and a function from one to the other."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from mcp import types
from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from slipmark.workflows.service.arguments import Arguments
from slipmark.workflows.service.context import ToolContext

ToolArguments = TypeVar("ToolArguments", bound=Arguments)


class _LeanSchema(GenerateJsonSchema):
    """Without the titles and class docstrings, which tell an agent nothing."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        generated = super().model_schema(schema)
        generated.pop("title", None)
        generated.pop("description", None)
        return generated


@dataclass(frozen=True)
class Tool(Generic[ToolArguments]):
    """The text content is the result as JSON, or only its `text_key`, or else its `lines`.

    With `for_settled`, the structured content repeats that text under `result`, where clients
    written for Settled read it.
    """

    name: str
    title: str
    description: str
    arguments: type[ToolArguments]
    result: type[BaseModel]
    run: Callable[[ToolContext, ToolArguments], BaseModel]
    read_only: bool = True
    destructive: bool = False
    for_settled: bool = False
    text_key: str | None = None
    lines: Callable[[Any], list[str]] | None = None
    error_lead: str = ""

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
        arguments = self.arguments.parse(raw_arguments)
        result = self.run(context, arguments)
        structured = _unicode(result.model_dump(mode="json"))
        if self.lines:
            # A name or a path must not start a line of its own.
            text = _unicode("\n".join(" ".join(each.splitlines()) for each in self.lines(result)))
        else:
            text = compact(structured[self.text_key] if self.text_key else structured)
        if self.for_settled:
            structured["result"] = text
        return types.CallToolResult(
            content=[types.TextContent(type="text", text=text)], structured_content=structured
        )


def _unicode(value: Any) -> Any:
    """A file's name may hold bytes that are not UTF-8, which no transport can send."""
    return json.loads(compact(value).encode(errors="replace"))


def compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
