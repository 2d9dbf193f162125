"""The OpenAPI document. It describes the routes and no data, so it needs no token."""

from functools import cache
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import JsonSchemaMode, models_json_schema
from starlette.responses import JSONResponse
from starlette.routing import Route

import slipmark
from slipmark.web.wire import API_PREFIX, ERRORS, UPLOAD
from slipmark.workflows.service.ledger_api import OPERATIONS
from slipmark.workflows.service.operations import Operation

Json = dict[str, Any]
Schemas = dict[tuple[Any, JsonSchemaMode], Json]

_BEARER = {
    "type": "http",
    "scheme": "bearer",
    "description": "A token from `/slipmark connect` in Slack, or from `slipmark token create`.",
}
_ERROR = {
    "type": "object",
    "required": ["error", "message"],
    "properties": {
        "error": {"type": "string", "enum": list(ERRORS)},
        "message": {"type": "string", "description": "The cause and the next step."},
    },
}


def route() -> Route:
    return Route("/openapi.json", lambda _: JSONResponse(document()))


@cache
def document() -> Json:
    """Return the OpenAPI 3.1 description of every route under /api."""
    operations: list[Operation[BaseModel]] = [*OPERATIONS.values(), UPLOAD]
    models: list[tuple[type[BaseModel], JsonSchemaMode]] = [
        *((each.request, "validation") for each in operations if each.method == "POST"),
        *((each.reply, "serialization") for each in operations),
    ]
    schemas, definitions = models_json_schema(models, ref_template="#/components/schemas/{model}")
    paths: dict[str, Json] = {}
    for each in operations:
        paths.setdefault(API_PREFIX + each.path, {})[each.method.lower()] = _describe(each, schemas)
    statuses = ", ".join(f"`{kind}` {status}" for kind, (_, status) in ERRORS.items())
    error = {"$ref": "#/components/schemas/Error"}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Slipmark", "version": slipmark.version()},
        "security": [{"bearer": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"bearer": _BEARER},
            "schemas": definitions["$defs"] | {"Error": _ERROR},
            "responses": {
                "Error": _body(error, f"An error. Its kind sets the status: {statuses}.")
            },
        },
    }


def _describe(operation: Operation[BaseModel], schemas: Schemas) -> Json:
    summary, _, details = operation.description.partition("\n\n")
    error = {"$ref": "#/components/responses/Error"}
    reply = _body(schemas[operation.reply, "serialization"], "Success.")
    described: Json = {
        "operationId": operation.name,
        "summary": summary,
        "description": details or summary,
        "responses": {str(operation.status): reply, "4XX": error, "5XX": error},
    }
    if operation.method == "GET":
        described["parameters"] = [
            {"name": name, "in": "path", "required": True, "schema": schema}
            for name, schema in operation.request.model_json_schema()["properties"].items()
        ]
    else:
        required = any(field.is_required() for field in operation.request.model_fields.values())
        body = _body(schemas[operation.request, "validation"], "The arguments.")
        described["requestBody"] = body | {"required": required}
    return described


def _body(schema: Json, description: str) -> Json:
    return {"description": description, "content": {"application/json": {"schema": schema}}}
