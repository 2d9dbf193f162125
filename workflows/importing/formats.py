"""Tells a file's format by its content, whatever it is called."""

from pathlib import Path
from typing import Protocol

from engines.errors import InputError
from workflows.importing import jsonl
from workflows.importing.source import Source, read_bytes


class Format(Protocol):
    NAME: str

    def recognises(self, content: bytes) -> bool: ...

    def read(self, content: bytes) -> Source: ...


FORMATS: tuple[Format, ...] = (jsonl,)


def read_source(path: Path) -> Source:
    try:
        return _read(read_bytes(path))
    except OSError as error:
        raise InputError(f"cannot read {path} ({error.strerror}); name a file to import") from None
    except InputError as error:
        raise InputError(f"{path}: {error} Nothing was imported.") from None


def _read(content: bytes) -> Source:
    example = 'Write one decision to a line, like {"statement": "Use Postgres"}.'
    found = next((each for each in FORMATS if each.recognises(content)), None)
    if found is None and content.strip():
        names = ", ".join(each.NAME for each in FORMATS)
        raise InputError(f"It is not in a format that can be imported ({names}). {example}")
    source = found.read(content) if found else Source()
    if not source.rows:
        raise InputError(f"It holds no decisions. {example}")
    return source
