"""Checking what a caller sent, with a message that says how to mend it."""

from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError

from slipmark.errors import InputError

_FAULTS_SHOWN = 3


class Arguments(BaseModel):
    """An unknown name is refused: a misspelt filter would otherwise give an unfiltered answer."""

    model_config = ConfigDict(extra="forbid")

    @classmethod
    def parse(cls, given: object) -> Self:
        if not isinstance(given, dict):
            raise InputError("Send the arguments as one JSON object.")
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise InputError(explain(error, cls)) from None


def explain(error: ValidationError, model: type[BaseModel]) -> str:
    faults = []
    for fault in error.errors()[:_FAULTS_SHOWN]:
        name = ".".join(str(part) for part in fault["loc"])[:60]
        if fault["type"] == "extra_forbidden":
            known = ", ".join(model.model_fields)
            remedy = f"use only {known}" if known else "this takes nothing"
            faults.append(f"`{name}` is not known; {remedy}.")
        elif fault["type"] == "missing":
            faults.append(f"`{name}` is required.")
        else:
            cause = fault["msg"].removeprefix("Value error, ").rstrip(".")
            faults.append(f"`{name}`: {cause}." if name else f"{cause}.")
    return " ".join(faults)
