"""Reading the JSON that users write, and writing files whole."""

import json
import re
from collections import Counter
from difflib import get_close_matches
from pathlib import Path
from typing import ClassVar, NoReturn, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from slipmark.errors import InputError
from slipmark.util import files
from slipmark.util.validation import explain

FILE_BYTES = 64 * 2**20
_DEEPEST = 200


class Shape(BaseModel):
    """camelCase in JSON. A Python pack may use either spelling."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        defer_build=True,
    )


class Written(Shape):
    """What a user wrote. A misspelt key is refused, and unless `lenient` any unknown one."""

    lenient: ClassVar[bool] = False

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        known = [to_camel(name) for name in cls.model_fields]
        for key in given:
            if key in known or key in cls.model_fields or cls.model_config.get("extra") == "allow":
                continue
            absent = [name for name in known if name not in given]
            if close := get_close_matches(key, absent, n=1, cutoff=0.8):
                raise ValueError(f"`{key[:60]}` is not a known key; did you mean `{close[0]}`?")
            if not cls.lenient:
                raise ValueError(f"`{key[:60]}` is not a known key; use {', '.join(known)}")
        return {key: value for key, value in given.items() if value is not None}

    @classmethod
    def parse(cls, given: object, path: Path) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            faults = explain(error, cls, quote_values=True)
            raise InputError(f"{path} cannot be used: {faults}") from None


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path} ({error.strerror}); check the path") from None
    if len(content) > FILE_BYTES:
        raise InputError(f"{path} is larger than {FILE_BYTES // 2**20} MB; split it")
    return content


def parse_json(content: bytes, path: Path) -> object:
    try:
        parsed = json.loads(content, object_pairs_hook=_without_repeats, parse_constant=_not_json)
        return _storable(parsed, _DEEPEST)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 or UTF-16; save it as UTF-8") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to read; flatten it") from None
    except json.JSONDecodeError as error:
        cause = error if error.doc.strip() else "it is empty"
        raise InputError(
            f"{path} is not valid JSON ({cause}); it can have no comments, fence or last comma"
        ) from None
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON ({error}); correct it there") from None


def _storable(value: object, depth: int) -> object:
    """Without halves of surrogate pairs, which JavaScript leaves when it cuts a text short."""
    if not depth:
        raise RecursionError
    if isinstance(value, dict):
        return {_storable(k, depth): _storable(each, depth - 1) for k, each in value.items()}
    if isinstance(value, list):
        return [_storable(each, depth - 1) for each in value]
    return re.sub("[\ud800-\udfff]", "\ufffd", value) if isinstance(value, str) else value


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    found = dict(pairs)
    if len(found) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"one object has the key `{key}` twice")
    return found


def _not_json(word: str) -> NoReturn:
    raise ValueError(f"{word} is not a number")


def write_whole(path: Path, text: str) -> None:
    """A reader sees the old file or the new one. A link is replaced, never followed."""
    content = text.encode(errors="replace")
    try:
        if path.is_char_device() or path.is_fifo():
            path.write_bytes(content)
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        files.replace(path, content)
    except OSError as error:
        raise InputError(f"cannot write {path} ({error.strerror}); choose another place") from None
