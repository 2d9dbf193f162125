"""Declaring an API operation. The server, the client and the OpenAPI document all read these."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar, get_type_hints

from pydantic import BaseModel

from slipmark.workflows.service.arguments import Arguments

TIMEOUT_SECONDS = 30
LONG_TIMEOUT_SECONDS = 600

HttpMethod = Literal["GET", "POST"]
Method = TypeVar("Method", bound=Callable[..., BaseModel])
Reply = TypeVar("Reply", bound=BaseModel, covariant=True)


@dataclass(frozen=True)
class Operation(Generic[Reply]):
    """One route under /api. A POST's request is its JSON body, and a GET's is in its path."""

    name: str
    description: str
    method: HttpMethod
    path: str
    request: type[BaseModel]
    reply: type[Reply]
    status: int = 200
    timeout: float = TIMEOUT_SECONDS


def operation(
    method: HttpMethod, path: str, *, timeout: float = TIMEOUT_SECONDS
) -> Callable[[Method], Method]:
    """Declare a method as an operation. It takes one model named `request`, or nothing."""

    def declare(function: Method) -> Method:
        types = get_type_hints(function)
        request, reply = types.pop("request", Arguments), types.pop("return")
        if types or request.model_config.get("extra") != "forbid":
            raise TypeError(f"{function.__name__} may take only `request`, a subclass of Arguments")
        description = inspect.getdoc(function) or ""
        vars(function)["operation"] = Operation(
            function.__name__, description, method, path, request, reply, timeout=timeout
        )
        return function

    return declare


def operations_of(interface: type) -> dict[str, Operation[BaseModel]]:
    """Return the operations that a class declares, by method name."""
    members = vars(interface).items()
    return {name: member.operation for name, member in members if hasattr(member, "operation")}
