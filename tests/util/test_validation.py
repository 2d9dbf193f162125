from typing import Literal

import pytest
from pydantic import BaseModel, ConfigDict, ValidationError

from slipmark.util.validation import explain


class Lock(BaseModel):
    model_config = ConfigDict(extra="forbid")

    key: str
    level: Literal["low", "high"] = "low"


class Pack(BaseModel):
    model_config = ConfigDict(extra="forbid")

    locks: dict[str, list[Lock]] = {}


def message(value, **options):
    with pytest.raises(ValidationError) as raised:
        Pack.model_validate(value)
    return explain(raised.value, Pack, **options)


@pytest.mark.parametrize(
    ("lock", "expected"),
    [
        ({}, "`locks.a.0.key` is required."),
        (1, "`locks.a.0` must be an object."),
        ({"key": "k", "zzz": 1}, "`locks.a.0.zzz` is not known; use only key, level."),
        (
            {"key": "k", "Levl": 1},
            "`locks.a.0.Levl` is not known (is it `level`?); use only key, level.",
        ),
    ],
)
def test_a_nested_fault_is_named_with_its_remedy(lock, expected):
    assert message({"locks": {"a": [lock]}}) == expected


def test_a_value_is_quoted_only_on_request():
    pack = {"locks": {"a": [{"key": "k", "level": "secret"}]}}
    assert "secret" not in message(pack)
    assert message(pack, quote_values=True).endswith("'low' or 'high', not 'secret'.")


def test_the_message_stays_short_whatever_was_sent():
    assert len(message({str(n) * 10_000: 1 for n in range(9)})) < 400
