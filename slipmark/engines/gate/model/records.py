"""Attestation records, as read from a repository."""

import json
import os
import re
from collections.abc import Mapping
from functools import cache, partial
from hashlib import sha256
from typing import Any, NamedTuple, NoReturn

from slipmark.engines.gate.model.policy import KINDS, REASONS
from slipmark.engines.gate.repo.paths import PathError, Tree, clean, read_file
from slipmark.errors import InputError

DIRECTORY = ".slipmark/attestations"
ARCHIVE = "superseded"
PLAIN, EXTENDED = "slipmark/attestation@1", "slipmark/attestation@2"
LEGACY, LEGACY_DIRECTORY = "driftguard/attestation@1", ".driftguard/attestations"
PASSING = ("pass", "cleared")
VERDICTS = (*PASSING, "fail", "blocked")
RECORD_BYTES = 32 * 2**20

# Stands for the hash of a file that is gone. No bytes hash to it.
DELETED = "0" * 64

_is_hash = re.compile(r"[0-9a-f]{64}").fullmatch


class RecordError(InputError):
    pass


class Entry(NamedTuple):
    """A file as a reviewer saw it. `path` is cleaned where it can be."""

    path: str
    sha256: str
    digests: Mapping[str, str] | None = None
    submodule: bool = False
    rejected: str | None = None


class Check(NamedTuple):
    command: str
    exit_code: int
    witnessed: bool


class Citation(NamedTuple):
    """`entry` is the hash of the ledger entry that gave the decision its wording."""

    ref: str
    entry: str


class Delta(NamedTuple):
    supersedes: str
    since: str
    lines: int
    chain: int


class Record(NamedTuple):
    """`name` is the file's path from the root. `reverses` lists other records' digests."""

    name: str
    content: bytes
    document: dict[str, Any]
    by: str
    verdict: str
    subjects: list[Entry]
    signed: bool
    kind: str = "agent"
    model: str | None = None
    against: tuple[Entry, ...] = ()
    checks: tuple[Check, ...] = ()
    context: tuple[Entry, ...] | None = None
    imports: tuple[Entry, ...] | None = None
    acknowledged_hidden: bool = False
    decisions: tuple[Citation, ...] = ()
    reason: str | None = None
    reverses: tuple[str, ...] = ()
    delta: Delta | None = None

    @property
    def passing(self) -> bool:
        return self.verdict in PASSING

    @property
    def digest(self) -> str:
        return record_digest(self.content)

    @property
    def time(self) -> float:
        """A record with no usable time is older than any other."""
        from datetime import UTC, datetime

        try:
            moment = datetime.fromisoformat(self.document["at"])
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        except (KeyError, TypeError, ValueError, OverflowError):
            return float("-inf")


class Unreadable(NamedTuple):
    name: str
    fault: str


def record_digest(content: bytes) -> str:
    # A checkout on Windows may have changed the line endings, and nothing else.
    return sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def load_records(tree: Tree, directory: str = DIRECTORY) -> list[Record | Unreadable]:
    """Every *.json directly in the folder, by name."""
    folder = os.path.normpath(tree.root / directory)
    shown = os.path.relpath(folder, tree.root).replace(os.sep, "/")
    if not shown.startswith(".."):
        tree.resolve(shown)
    try:
        names = sorted(name for name in os.listdir(folder) if name.endswith(".json"))  # noqa: PTH208
    except FileNotFoundError:
        return []
    except OSError as error:
        raise InputError(f"cannot read the records in {shown} ({error.strerror})") from None
    prefix = "" if shown == "." else f"{shown}/"
    return [_load(tree, f"{folder}{os.sep}{name}", prefix + name) for name in names]


def readable(loaded: list[Record | Unreadable]) -> list[Record]:
    return [each for each in loaded if isinstance(each, Record)]


def _load(tree: Tree, location: str, name: str) -> Record | Unreadable:
    try:
        try:
            if os.name == "nt" and tree.link_text(name):
                raise OSError
            content = read_file(location, RECORD_BYTES)
        except OSError:
            content = tree.read(name, RECORD_BYTES)
        if content is None:
            raise RecordError("it is not a file")
        return parse_record(name, content)
    except (RecordError, PathError) as error:
        return Unreadable(name, str(error))


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a number")


# json.loads would build a decoder for each record, which takes as long as reading it.
_shared_decoder: Any = cache(partial(json.JSONDecoder, parse_constant=_no_constant))


def parse_record(name: str, content: bytes) -> Record:
    if len(content) > RECORD_BYTES:
        raise RecordError(f"it is over {RECORD_BYTES >> 20} MB")
    try:
        # Given bytes, json reads UTF-8, -16 and -32 by fixed rules, so every machine agrees.
        document = json.loads(content, cls=_shared_decoder)
    except (ValueError, RecursionError) as error:
        raise RecordError(f"it is not JSON ({error})") from None
    return as_record(name, document, content)


def as_record(name: str, document: object, content: bytes = b"") -> Record:
    if not isinstance(document, dict):
        raise RecordError("it is not a JSON object")
    schema, by, verdict = document.get("schema"), document.get("by"), document.get("verdict")
    if schema not in (PLAIN, EXTENDED, LEGACY):
        raise RecordError(f"its schema is not {PLAIN} or {EXTENDED}")
    if not isinstance(by, str) or not isinstance(verdict, str):
        raise RecordError("`by` and `verdict` must be text")
    subjects = _entries(document, "subjects", schema == EXTENDED)
    if not subjects:
        raise RecordError("it has no subjects")
    if signed := "signature" in document:
        signature = document["signature"]
        if not isinstance(signature, dict) or not isinstance(signature.get("bundle"), dict):
            raise RecordError("`signature` must contain a `bundle` object")
    extended = _extended(document) if schema == EXTENDED else {}
    return Record(name, content, document, by, verdict, subjects, signed, **extended)


def _entries(document: dict[str, Any], key: str, extended: bool = False) -> list[Entry]:
    entries = []
    for each in _objects(document, key):
        path, digest = each.get("path"), each.get("sha256")
        if not isinstance(path, str) or not isinstance(digest, str) or not _is_hash(digest):
            raise RecordError(f"each of `{key}` needs a path and 64 lower-case hex digits")
        digests = each.get("digests") if extended else None
        if digests is not None and not isinstance(digests, dict):
            raise RecordError("`digests` must be an object")
        try:
            entries.append(Entry(clean(path), digest, digests, each.get("submodule") is True))
        except PathError as error:
            entries.append(Entry(path, digest, rejected=str(error)))
    return entries


def _objects(document: dict[str, Any], key: str) -> list[dict[str, Any]]:
    listed = document.get(key, [])
    if not isinstance(listed, list):
        raise RecordError(f"`{key}` must be a list of objects")
    for each in listed:
        if not isinstance(each, dict):
            raise RecordError(f"`{key}` must be a list of objects")
    return listed


def _fields(item: object, where: str, **types: type) -> list[Any]:
    if not isinstance(item, dict) or any(type(item.get(k)) is not t for k, t in types.items()):
        raise RecordError(f"`{where}` needs {', '.join(types)}, each of the right type")
    return [item[key] for key in types]


def _extended(document: dict[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if "kind" in document:
        found["kind"] = document["kind"]
        if found["kind"] not in KINDS:
            raise RecordError(f"`kind` must be one of {', '.join(KINDS)}")
    if "agent" in document:
        agent = document["agent"]
        if not isinstance(agent, dict) or not isinstance(agent.get("model", ""), str):
            raise RecordError("`agent` must be an object, and its `model` text")
        found["model"] = agent.get("model")
    for key in ("against", "context", "imports"):
        if key in document:
            found[key] = tuple(_entries(document, key, key == "against"))
    if "checks" in document:
        found["checks"] = tuple(
            Check(*_fields(each, "checks", command=str, exitCode=int, witnessed=bool))
            for each in _objects(document, "checks")
        )
    if "acknowledgedHidden" in document:
        if document["acknowledgedHidden"] is not True:
            raise RecordError("`acknowledgedHidden` can only be true")
        found["acknowledged_hidden"] = True
    if "decisions" in document:
        found["decisions"] = tuple(map(_citation, _objects(document, "decisions")))
    if "reason" in document:
        found["reason"] = document["reason"]
        if found["reason"] not in REASONS or found.get("kind") != "human":
            raise RecordError(f"`reason` is a person's, and one of {', '.join(REASONS)}")
    if "reverses" in document:
        found["reverses"] = tuple(
            _fields(each, "reverses", sha256=str, why=str)[0]
            for each in _objects(document, "reverses")
        )
    if "review" in document:
        types = {"supersedes": str, "from": str, "diffLines": int, "chain": int}
        found["delta"] = Delta(*_fields(document["review"], "review", **types))
    return found


def _citation(item: dict[str, Any]) -> Citation:
    citation = Citation(*_fields(item, "decisions", ref=str, entry=str))
    if not re.fullmatch(r"D-[1-9][0-9]{0,14}", citation.ref) or not _is_hash(citation.entry):
        raise RecordError("each of `decisions` needs a ref like D-12 and its entry's hash")
    return citation
