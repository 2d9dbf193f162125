"""A document's versions, whole, in a hidden folder beside it.

The folder may have come with a repository, so nothing in it is trusted: no link is followed, and
a version's bytes are checked against its hash. Every file is written by rename.
"""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from slipmark.engines.documents.paths import STORE, Place, read_file
from slipmark.engines.documents.text import sha256
from slipmark.errors import InputError, RefusedError, UnavailableError
from slipmark.util.files import sync_folder

REFUSALS_KEPT = 100

_LOCK_SECONDS = 60
_RECORD = re.compile(r"v(0|[1-9][0-9]{0,8})\.json")

Id = Annotated[str, Field(pattern=r"^v[0-9]{1,9}$")]
Kind = Literal["opened", "outside", "patch", "revert", "renewal"]
Model = TypeVar("Model", bound=BaseModel)


class Version(BaseModel):
    """`lines` are the ranges that changed, as numbered in this version."""

    id: Id
    at: AwareDatetime
    kind: Kind
    summary: str
    reason: str
    sha256: str
    size: int
    lines: list[tuple[int, int]] = []


class Cost(BaseModel):
    """Characters changed, out of how many there were."""

    changed: int = Field(ge=0)
    out_of: int = Field(ge=0)


class Record(Version):
    """`costs` are by section, with "" for the whole. A revert that `rewinds` refunds them."""

    costs: dict[str, Cost] = {}
    rewinds: Id | None = None
    origin: int | None = None


class Refusal(BaseModel):
    """`reason` is the caller's, and `why` is ours."""

    at: AwareDatetime
    summary: str
    reason: str
    why: str


class Refusals(BaseModel):
    count: int = 0
    latest: list[Refusal] = []


class Store:
    """Reading needs no lock. Everything that writes is called inside `locked`."""

    def __init__(self, place: Place) -> None:
        self._place = place
        self._folder = place.real.parent / STORE / place.real.name
        self._pending = self._folder / "pending.json"
        for folder in (self._folder.parent, self._folder):
            if folder.is_symlink() or (folder.exists() and not folder.is_dir()):
                raise RefusedError(f"{folder} is not a real folder; a person must move it aside.")

    @contextmanager
    def locked(self) -> Iterator[None]:
        from filelock import FileLock, Timeout  # slow, and the MCP server's start does not need it

        self._folder.mkdir(parents=True, exist_ok=True)
        read_file(self._folder / "lock")
        try:
            with FileLock(self._folder / "lock", timeout=_LOCK_SECONDS):
                if not (self._folder / ".gitignore").exists():
                    self._write(self._folder / ".gitignore", b"*\n")
                yield
        except Timeout:
            raise UnavailableError(
                f"Another program has locked {self._place.name}; try again."
            ) from None

    def records(self, current: bytes | None) -> list[Record]:
        """Oldest first. A write that was cut short counts if the document shows that it landed."""
        pending = self._parse(self._pending, Record)
        names = (_RECORD.fullmatch(path.name) for path in self._folder.glob("v*.json"))
        records = []
        for number in sorted(int(name[1]) for name in names if name):
            record = self._parse(self._folder / f"v{number}.json", Record)
            if record is None or record.id != f"v{number}":
                raise self._damaged(self._folder / f"v{number}.json")
            records.append(record)
        landed = pending and current is not None and pending.sha256 == sha256(current)
        if pending and landed and pending.id == next_id(records):
            records.append(pending)
        return records

    def recover(self, current: bytes | None) -> list[Record]:
        records = self.records(current)
        if records and not (self._folder / f"{records[-1].id}.json").exists():
            self._commit(records[-1])
        self._pending.unlink(missing_ok=True)
        return records

    def made_here(self, record: Record) -> bool:
        """A clone or a copy makes a new folder, so a record that came with one says another."""
        return record.origin == self._folder.stat().st_ino

    def matches(self, version: Version, data: bytes) -> bool:
        return version.sha256 == sha256(data) and read_file(self._folder / version.id) == data

    def content(self, version: Version) -> bytes:
        data = read_file(self._folder / version.id)
        if data is None or sha256(data) != version.sha256:
            raise RefusedError(
                f"The stored {version.id} of {self._place.name} is missing or does not match its "
                "hash; choose another version."
            )
        return data

    def keep(self, record: Record, data: bytes) -> None:
        """Store what the document already contains."""
        self._prepare(record, data)
        self._commit(record)

    def replace(self, record: Record, old: bytes | None, new: bytes) -> None:
        """Store the version, then swap the document; a kill leaves it all old or all new."""
        document, staged = self._place.real, self._folder / "staged"
        if old is not None:
            _check_replaceable(self._place)
        self._prepare(record, new)
        self._write(staged, new)
        if old is not None:
            _copy_attributes(document, staged)
        # An editor takes no lock of ours, so look again at the last moment.
        if read_file(document) != old:
            self._pending.unlink()
            raise RefusedError(f"{self._place.name} was saved by another program just now; retry.")
        staged.replace(document)
        sync_folder(document.parent)
        self._commit(record)

    def refusals(self) -> Refusals:
        return self._parse(self._folder / "refusals.json", Refusals) or Refusals()

    def add_refusal(self, refusal: Refusal) -> None:
        old = self.refusals()
        new = Refusals(count=old.count + 1, latest=[*old.latest, refusal][-REFUSALS_KEPT:])
        self._write(self._folder / "refusals.json", new.model_dump_json().encode())

    def _prepare(self, record: Record, data: bytes) -> None:
        record.origin = self._folder.stat().st_ino
        self._write(self._folder / record.id, data)
        self._write(self._pending, record.model_dump_json().encode())

    def _commit(self, record: Record) -> None:
        self._pending.replace(self._folder / f"{record.id}.json")
        sync_folder(self._folder)

    def _write(self, path: Path, data: bytes) -> None:
        draft = self._folder / "draft"
        draft.unlink(missing_ok=True)
        mode = self._mode()
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
        sync_folder(self._folder)

    def _mode(self) -> int:
        """Nobody can read a version who cannot read the document."""
        for model in (self._place.real, self._folder / "v0"):
            with suppress(FileNotFoundError):
                return model.lstat().st_mode & 0o666 | 0o600
        return 0o600

    def _parse(self, path: Path, model: type[Model]) -> Model | None:
        try:
            data = read_file(path)
            return None if data is None else model.model_validate_json(data)
        except FileNotFoundError:
            return None  # a writer has just renamed it
        except ValidationError:
            raise self._damaged(path) from None

    def _damaged(self, path: Path) -> InputError:
        return InputError(
            f"{path} is damaged; a person must move it aside. Each version is a plain file."
        )


def next_id(records: list[Record]) -> str:
    return f"v{int(records[-1].id[1:]) + 1}" if records else "v0"


def _check_replaceable(place: Place) -> None:
    status = place.real.stat()
    if status.st_nlink > 1:
        raise RefusedError(
            f"{place.name} has another name (a hard link), which a safe write would split from "
            "it. A person can make one of them a symbolic link."
        )
    # A rename would succeed all the same.
    if not status.st_mode & 0o222 or not os.access(place.real, os.W_OK):
        raise RefusedError(f"{place.name} is read-only; ask a person to make it writable.")


def _copy_attributes(document: Path, staged: Path) -> None:
    status = document.stat()
    if hasattr(os, "chown"):
        for owner in (-1, status.st_uid):
            with suppress(PermissionError):
                os.chown(staged, owner, status.st_gid)
    shutil.copystat(document, staged)
    staged.touch()
