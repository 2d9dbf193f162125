"""A pack: locks on a feature's behaviour, and what its team knows about how they break."""

import json
import re
from collections import Counter
from typing import Annotated, Any, Literal, Self

import rfc8785
from pydantic import Field, StringConstraints, field_validator, model_validator

from slipmark.engines.drift.files import Written

MOST_LOCKS = 1_000
MOST_REPEATS = 100
MOST_JOBS = 64
LONGEST_SECONDS = 86_400

Name = Annotated[str, StringConstraints(pattern=r"\S", max_length=200)]
Seconds = Annotated[float, Field(gt=0, le=LONGEST_SECONDS)]
Repeats = Annotated[int, Field(ge=1, le=MOST_REPEATS)]
Rate = Annotated[float, Field(gt=0, le=1)]


class Assertion(Written):
    name: str = "assertion"
    type: Literal["contains", "not_contains", "matches", "not_matches", "equals", "not_equals"]
    value: str
    ignore_case: bool = True


class Target(Written):
    command: str | None = None
    input_format: Literal["stdin-json", "stdin-text"] = "stdin-json"


class Trace(Written):
    """Only a `collected` trace was seen by Slipmark. Its `files` ran or were read."""

    lenient = True

    modules: list[str] = Field(default=[])
    symbols: list[str] = Field(default=[])
    observations: dict[str, Any] | list[Any] = Field(default={})
    files: list[str] = Field(default=[])
    source: Literal["declared", "supplied", "collected"] = "declared"

    def labelled(self, source: str) -> Self | None:
        return self.model_copy(update={"source": source}) if self.model_fields_set else None


class Signature(Written):
    key: Name
    label: str = ""
    description: str = ""
    assertion_names: list[str] = Field(default=[])
    patterns: list[str] = Field(default=[])


class Lock(Written):
    key: Name
    name: str = ""
    scope: str = "ai"
    assertions: list[Assertion] = Field(default=[])
    invariants: list[str] = Field(default=[])
    likely_files: list[str] = Field(default=[])
    likely_modules: list[str] = Field(default=[])
    failure_signatures: list[str] = Field(default=[])
    watched_symbols: list[str] = Field(default=[])
    target: Target = Field(default_factory=Target)
    fixture: Any = None
    drift_message: str | None = None
    trace: Trace | None = None
    decision: int | None = None
    timeout_seconds: Seconds | None = None
    repeat: Repeats | None = None
    pass_rate: Rate | None = None

    @field_validator("decision", mode="before")
    @classmethod
    def _reference(cls, given: object) -> int:
        if not (found := re.fullmatch(r"(?:[Dd]-?)?([1-9][0-9]{0,13})", str(given).strip())):
            raise ValueError("name the decision by its number, like D-12")
        return int(found[1])

    @model_validator(mode="after")
    def _usable(self) -> Self:
        self.name = self.name or self.key
        if self.target.input_format == "stdin-text" and isinstance(self.fixture, dict | list):
            raise ValueError(
                "stdin-text needs a string as its fixture; use stdin-json for this one"
            )
        return self

    @property
    def stdin(self) -> str:
        if self.target.input_format == "stdin-json":
            return compact_json(self.fixture)
        return "" if self.fixture is None else self.golden

    @property
    def golden(self) -> str:
        if isinstance(self.fixture, str):
            return self.fixture
        return compact_json("" if self.fixture is None else self.fixture)


class Pack(Written):
    id: Name
    locks: list[Lock] = Field(min_length=1, max_length=MOST_LOCKS)
    signatures: list[Signature] = Field(default=[])
    signature_to_modules: dict[str, list[str]] = Field(default={})
    base_constraints: list[str] = Field(default=[])
    scope_constraints: dict[str, list[str]] = Field(default={})
    scope_impact: dict[str, str] = Field(default={})
    signature_goals: dict[str, str] = Field(default={})
    signature_impact: dict[str, str] = Field(default={})
    diff_keywords: list[str] = Field(default=[])
    system_map: dict[str, Any] = Field(default={})
    timeout_seconds: Seconds = 120
    repeat: Repeats = 1
    pass_rate: Rate = 1
    jobs: int = Field(default=4, ge=1, le=MOST_JOBS)

    @field_validator("locks", "signatures")
    @classmethod
    def _distinct(cls, given: list[Any]) -> list[Any]:
        for key, count in Counter(each.key for each in given).items():
            if count > 1:
                raise ValueError(f"the key `{key}` is a duplicate; give each its own")
        return given


def compact_json(value: object) -> str:
    """As JavaScript writes it, since packs were written against that: 1.0 is 1, indexes lead."""
    if isinstance(value, dict):
        indexes = sorted((k for k in value if re.fullmatch(r"0|[1-9][0-9]{0,8}", k)), key=int)
        keys = dict.fromkeys([*indexes, *value])
        return "{" + ",".join(f"{compact_json(k)}:{compact_json(value[k])}" for k in keys) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(compact_json, value)) + "]"
    if isinstance(value, float):
        return rfc8785.dumps(value).decode() if abs(value) < float("inf") else "null"
    return json.dumps(value, ensure_ascii=False)
