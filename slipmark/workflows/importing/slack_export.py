"""A Slack workspace export, zipped or unpacked. Nothing in it is written to disk."""

import json
import re
import unicodedata
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, groupby, product
from pathlib import Path, PurePosixPath
from typing import Any

from slipmark.errors import InputError
from slipmark.workflows.importing.source import at_place, check_json_size

NAME = "Slack export"
FILE_BYTES = 150 * 1024 * 1024
ALL_BYTES = 20 * 1024**3
FILES = 2_000_000
MESSAGE = 1_000_000  # characters; Slack itself cuts a message at 40,000
RATIO = 200  # chat compresses about tenfold

_SMALL = 10 * 1024 * 1024
_UTF8_NAMES = 0x800
_CHANNELS = "channels.json"
_LISTINGS = (_CHANNELS, "groups.json")
_DAY = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}\.json")
_ID = re.compile(r"[A-Z][A-Z0-9_]{1,30}")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError)

Json = dict[str, Any]


@dataclass(frozen=True)
class Channel:
    id: str
    name: str
    private: bool


class Export:
    def __init__(
        self, files: Mapping[PurePosixPath, Path | zipfile.ZipInfo], archive: zipfile.ZipFile | None
    ) -> None:
        self._files = files
        self._archive = archive
        lists = [name for name in files if name.name == _CHANNELS]
        if not lists:
            raise InputError(
                f"It has no {_CHANNELS}, so it is not a Slack export; name the file that Slack "
                "gave you, or unpack it if it contains something else."
            )
        # An Enterprise Grid export has a folder for each workspace, laid out like the top one.
        self._roots = sorted({name.parent for name in files if name.name in _LISTINGS})
        self._days: dict[PurePosixPath, list[PurePosixPath]] = defaultdict(list)
        for name in sorted(files):
            if _DAY.fullmatch(name.name):
                self._days[name.parent].append(name)
        self._folders: dict[str, list[PurePosixPath]] = defaultdict(list)
        found: dict[str, Channel] = {}
        for root, listing in product(self._roots, _LISTINGS):
            for each in self._channels(root / listing):
                folder = root / each.name if root / each.name in self._days else root / each.id
                self._folders[each.id].append(folder)
                if each.private or each.id not in found:  # several workspaces may share it
                    found[each.id] = each
        self.channels = list(found.values())

    def people(self) -> dict[str, str]:
        """Return the members' names by id."""
        files = (name for name in self._files if name.name in ("users.json", "org_users.json"))
        return {str(u.get("id")): display_name(u) for name in files for u in self._list(name)}

    def other_folders(self) -> list[str]:
        """Return the folders of direct messages, and of whatever else is no listed channel."""
        return sorted(map(str, self._days.keys() - set(chain(*self._folders.values()))))

    def messages(self, channel: Channel) -> Iterator[Json]:
        folders = dict.fromkeys(self._folders[channel.id])
        days = sorted(chain(*(self._days.get(each, []) for each in folders)), key=lambda d: d.name)
        for _, copies in groupby(days, key=lambda day: day.name):
            seen: set[str] = set()
            for day in copies:
                new = [each for each in self._list(day) if str(each.get("ts")) not in seen]
                seen |= {str(each.get("ts")) for each in new}
                if any(len(str(each.get("text"))) > MESSAGE for each in new):
                    raise InputError(
                        f"{day} has a message of over {MESSAGE:,} characters, which Slack does "
                        "not allow; download the export again."
                    )
                yield from new

    def _channels(self, listing: PurePosixPath) -> Iterator[Channel]:
        for each in self._list(listing):
            if not _ID.fullmatch(str(each.get("id"))) or not isinstance(each.get("name"), str):
                raise InputError(f"{listing} has a channel without an id or name; export again.")
            private = listing.name != _CHANNELS or bool(each.get("is_private"))
            yield Channel(each["id"], unicodedata.normalize("NFC", each["name"]), private)

    def _list(self, name: PurePosixPath) -> list[Json]:
        if name not in self._files:
            return []
        try:
            content = self._read(name)
            with at_place(str(name)):
                check_json_size(content, "export a shorter period")
            items = json.loads(content)
        except (ValueError, *_DAMAGE):
            items = None
        if not isinstance(items, list):
            raise InputError(f"{name} is damaged or encrypted; download the export again.")
        return [each for each in items if isinstance(each, dict)]

    def _read(self, name: PurePosixPath) -> bytes:
        file = self._files[name]
        size = file.stat().st_size if isinstance(file, Path) else file.file_size
        if size > FILE_BYTES:
            raise InputError(f"{name} is over {FILE_BYTES // 2**20} MB; export a shorter period.")
        if isinstance(file, Path):
            return file.read_bytes()
        if self._archive is None:
            raise RuntimeError("a zip member without its archive")
        # Asking for the stated size bounds the work, even if the zip understates it.
        with self._archive.open(file) as member:
            return member.read(size + 1)


def display_name(user: Json) -> str:
    profile = user["profile"] if isinstance(user.get("profile"), dict) else {}
    name = profile.get("display_name") or profile.get("real_name") or user.get("name")
    return str(name or user.get("id"))


def recognises(path: Path) -> bool:
    if path.is_dir():
        nested = chain(
            *(path.glob(f"{each}/{_CHANNELS}") for each in ("*", "teams/*", "*/teams/*"))
        )
        is_grid = (path / "org_users.json").is_file()
        return (path / _CHANNELS).is_file() or any(
            is_grid or (found.parent / "users.json").is_file() for found in nested
        )
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")
    return False


@contextmanager
def open_export(path: Path) -> Iterator[Export]:
    if path.is_dir():
        found = (file for depth in range(5) for file in path.glob("*/" * depth + "*.json"))
        files = [file for file in found if file.is_file() and not file.is_symlink()]
        _check_size(len(files), sum(file.stat().st_size for file in files))
        yield Export({_name(file.relative_to(path).as_posix()): file for file in files}, None)
        return
    try:
        archive = zipfile.ZipFile(path)
    except _DAMAGE:
        raise InputError("The zip is damaged or cut short; download the export again.") from None
    with archive:
        yield Export(_members(archive, path.stat().st_size), archive)


def _members(archive: zipfile.ZipFile, packed: int) -> dict[PurePosixPath, zipfile.ZipInfo]:
    if "xl/workbook.xml" in archive.NameToInfo or "content.xml" in archive.NameToInfo:
        raise InputError("It is a workbook; save the sheet as CSV, and import that.")
    members = [each for each in archive.infolist() if each.filename.endswith(".json")]
    unpacked = sum(each.file_size for each in members)
    _check_size(len(members), unpacked)
    # Python bounds what one read unpacks for these two methods only.
    plain = all(m.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members)
    if unpacked > max(_SMALL, RATIO * packed) or not plain:
        raise InputError(
            "It is packed more tightly than any Slack export; if you trust it, unpack it "
            "and import the folder."
        )
    return {_name(_spelling(each)): each for each in members}


def _spelling(member: zipfile.ZipInfo) -> str:
    """Slack writes UTF-8 names without saying so, and Python then reads them as code page 437."""
    if not member.flag_bits & _UTF8_NAMES:
        with suppress(UnicodeError):
            return member.filename.encode("cp437").decode()
    return member.filename


def _name(text: str) -> PurePosixPath:
    # macOS stores names decomposed, and some Windows tools zip with backslashes.
    return PurePosixPath(unicodedata.normalize("NFC", text).replace("\\", "/"))


def _check_size(files: int, size: int) -> None:
    if files > FILES or size > ALL_BYTES:
        raise InputError(
            f"It contains over {FILES:,} files or {ALL_BYTES // 2**30} GB; export a shorter period."
        )
