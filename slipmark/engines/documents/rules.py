"""`.slipmark/documents.json`: which rules apply to a file."""

import json
import os
from collections import Counter
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from slipmark.engines.documents.paths import RULES, Place, folded, read_file
from slipmark.errors import InputError
from slipmark.util.gitignore import matches_gitignore
from slipmark.util.validation import explain

MOST_BYTES = 2**20

Percent = Annotated[float, Field(ge=0, le=100)]
Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class _Strict(BaseModel):
    """A misspelt rule would otherwise protect nothing, silently."""

    model_config = ConfigDict(extra="forbid")


class Budget(_Strict):
    percent: float = Field(ge=0, le=10_000)
    hours: float = Field(default=24, gt=0, le=1_000_000)


class Total(_Strict):
    column: Words
    row: Words = "Total"
    section: Words | None = None
    decimal: Literal[".", ","] = "."


class Rules(_Strict):
    max_percent: Percent | None = None
    budget: Budget | None = None
    locked: bool = False
    locked_sections: list[Words] = []
    section_limits: dict[Words, Percent] = {}
    required_headings: list[Words] = []
    required_text: list[Words] = []
    table_shape: bool = False
    totals: list[Total] = []
    internal_links: bool = False


class _File(_Strict):
    documents: dict[Words, Rules]


def rules_for(place: Place) -> list[tuple[str, Rules]]:
    """Every pattern that matches, with its rules. All of them apply, so none can loosen another.

    Folders above the root count too: starting an agent in a subfolder escapes nothing.
    """
    return [
        (pattern, rules)
        for folder in dict.fromkeys([*place.real.parents, *place.named.parents])
        for pattern, rules in _load(folder / RULES).items()
        if _matches(folder, pattern, place)
    ]


def is_literal(pattern: str) -> bool:
    return not any(character in pattern for character in "*?[")


def _matches(folder: Path, pattern: str, place: Place) -> bool:
    pattern = pattern.replace("\\", "/")
    pattern = pattern[1:] if pattern.startswith("./") else pattern
    names = [
        path.relative_to(folder).as_posix()
        for path in (place.real, place.named)
        if path.is_relative_to(folder)
    ]
    # The pattern may reach this file through a link, whatever it was asked for as.
    parts = pattern.strip("/").split("/")
    for way in _ways_in(folder, parts):
        target = os.path.realpath(way)
        if place.real.is_relative_to(target):
            names.append((way / place.real.relative_to(target)).relative_to(folder).as_posix())
    lines = [folded(pattern)]
    return any(
        name == pattern.lstrip("/") or matches_gitignore(folded(name), lines) for name in names
    )


def _ways_in(folder: Path, parts: list[str]) -> list[Path]:
    """The pattern's fixed start and what is directly in it; no tree is walked."""
    start = folder.joinpath(*takewhile(is_literal, parts))
    return [start, *(each for each in start.glob("*") if each.is_symlink())]


def _load(path: Path) -> dict[str, Rules]:
    data = read_file(Path(os.path.realpath(path)), MOST_BYTES)
    if data is None and not path.is_symlink():
        return {}
    try:
        documents = _File.model_validate(json.loads(data or b"", object_pairs_hook=_once)).documents
        for pattern in documents:
            if pattern.startswith(("!", "#")) or ".." in pattern.split("/"):
                raise ValueError(f"the pattern {pattern} can match no file")
    except ValidationError as error:
        if len(error.errors()[0]["loc"]) < 2:
            cause = 'it must be {"documents": {"PATTERN": {RULES}}} and no more'
        else:
            cause = explain(error, _File).removesuffix(".")
    except UnicodeDecodeError:
        cause = "it is not UTF-8"
    except json.JSONDecodeError as error:
        cause = f"it is not plain JSON, without comments or a last comma ({error})"
    except (ValueError, RecursionError) as error:
        cause = str(error)
    else:
        return documents
    raise InputError(f"{path} cannot be used: {cause}. No patch applies until a person fixes it.")


def _once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, times in Counter(key for key, _ in pairs).items():
        if times > 1:
            raise ValueError(f"`{key}` is given twice")
    return {key: value for key, value in pairs if key != "$comment"}
