"""Checking what a caller sent, with a message that says how to fix it."""

from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from slipmark.errors import InputError
from slipmark.util.validation import explain

Model = TypeVar("Model", bound=BaseModel)


class Arguments(BaseModel):
    """Named arguments. An unknown name is refused, so a misspelt filter is never ignored."""

    model_config = ConfigDict(extra="forbid")

    @classmethod
    def parse(cls, arguments: object) -> Self:
        return parse_arguments(cls, arguments)


def optional(default: Any, description: str) -> Any:
    """Return a field that is sent only when it is set, since an older server would refuse it."""
    return Field(default=default, description=description, exclude_if=lambda value: not value)


def parse_arguments(model: type[Model], arguments: object) -> Model:
    """Return the JSON object as a `model`, or raise an InputError that names its faults."""
    if not isinstance(arguments, dict):
        raise InputError("Send the arguments as one JSON object.")
    try:
        return model.model_validate(arguments)
    except ValidationError as error:
        raise InputError(explain(error, model)) from None
