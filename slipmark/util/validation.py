"""Wording pydantic's validation errors for the person who wrote the input."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import get_args

from pydantic import BaseModel, ValidationError

_FAULTS_SHOWN = 3
_LONGEST_QUOTE = 60


def explain(error: ValidationError, model: type[BaseModel], *, quote_values: bool = False) -> str:
    """Return a sentence for each of the first faults that validating a `model` found.

    `quote_values` repeats a value that is not among the choices. Leave it off near secrets.
    """
    sentences = []
    for fault in error.errors()[:_FAULTS_SHOWN]:
        path = ".".join(map(str, fault["loc"]))
        # The end of a long path is the part that is wrong.
        name = f"`{'…' * (len(path) > _LONGEST_QUOTE)}{path[-_LONGEST_QUOTE:]}`" if path else ""
        if fault["type"] == "extra_forbidden":
            known = _field_names(model, fault["loc"][:-1])
            close = get_close_matches(str(fault["loc"][-1])[:_LONGEST_QUOTE].lower(), known, n=1)
            guess = f" (is it `{close[0]}`?)" if close else ""
            remedy = f"use only {', '.join(known)}" if known else "this takes nothing"
            sentences.append(f"{name} is not known{guess}; {remedy}.")
        elif fault["type"] == "missing":
            sentences.append(f"{name} is required.")
        elif fault["type"] == "model_type":
            sentences.append(f"{name or 'The top level'} must be an object.")
        else:
            cause = fault["msg"].removeprefix("Value error, ").rstrip(".")
            if quote_values and fault["type"] == "literal_error":
                cause += f", not {str(fault['input'])[:_LONGEST_QUOTE]!r}"
            stop = "" if cause.endswith("?") else "."
            sentences.append(f"{name}: {cause}{stop}" if name else f"{cause}{stop}")
    return " ".join(sentences)


def _field_names(model: type[BaseModel], location: Sequence[int | str]) -> list[str]:
    """Return the fields of the nested model at `location`, skipping indexes and mapping keys."""
    for step in location:
        if field := model.model_fields.get(str(step)):
            model = next(_models_in(field.annotation), model)
    return list(model.model_fields)


def _models_in(annotation: object) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
