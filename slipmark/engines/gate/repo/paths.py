"""Reading files by the paths that a repository names. Nothing outside the root is opened."""

# Plain strings and descriptors: on 10,000 files, pathlib would cost more than the hashing.
# ruff: noqa: PTH112, PTH114, PTH115, PTH118, PTH208

import errno
import os
import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from stat import S_ISREG

from slipmark.errors import InputError

OURS = ".slipmark/"
PATH_LENGTH = 4_096

_CHUNK = 1 << 20
_POINTER_START = b"version https://git-lfs"
_NO_FOLLOW = getattr(os, "O_NOFOLLOW", 0)
# Opening a named pipe would otherwise wait for a writer.
_READ = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG, errno.ELOOP, errno.EISDIR)
_ABSOLUTE = re.compile(r"/|\\\\|[A-Za-z]:[\\/]")


class PathError(InputError):
    """A path that the gate will not or cannot read."""


def clean(path: str) -> str:
    """The path as records store it: from the root, with forward slashes and no dots."""
    if not path or "\0" in path or len(path) > PATH_LENGTH:
        raise PathError(f"{path[:80]!r} is not a file's path")
    if _ABSOLUTE.match(path):
        raise PathError(f"{path} is an absolute path; write it from the working directory")
    cleaned = posixpath.normpath(path if os.sep == "/" else path.replace(os.sep, "/"))
    if cleaned[0] == "." and (cleaned in (".", "..") or cleaned.startswith("../")):
        raise PathError(f"{path} is not a file inside the working directory")
    return cleaned


def read_file(location: str, limit: int) -> bytes | None:
    """Up to `limit` bytes and one more; None unless it is a regular file. Raises on a link."""
    descriptor = os.open(location, _READ | _NO_FOLLOW)
    try:
        found = os.fstat(descriptor)
        if not S_ISREG(found.st_mode):
            return None
        wanted = min(found.st_size, limit + 1)
        content = os.read(descriptor, wanted)
        while len(content) < wanted and (more := os.read(descriptor, wanted - len(content))):
            content += more
        return content
    finally:
        os.close(descriptor)


class Tree:
    """The files under a root. A file is hashed once, so one run sees one state of it.

    Methods take cleaned paths, and raise PathError for one that a link takes outside.
    """

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self._prefix = os.path.join(self.root, "")
        self._folders_inside = {""}
        self._digests: dict[str, str | None] = {}
        self._listings: dict[str, dict[str, list[str]]] = {}

    def digest(self, path: str) -> str | None:
        """None where there is no regular file."""
        if path not in self._digests:
            self._digests[path] = self._hash(path) or self._digest_of_absent(path)
        return self._digests[path]

    def read(self, path: str, limit: int) -> bytes | None:
        """Up to `limit` bytes and one more, so that the caller can tell a larger file."""
        try:
            return read_file(self._prefix + self.resolve(path), limit)
        except OSError as error:
            _raise_unless_absent(path, error)
            return None

    def resolve(self, path: str) -> str:
        """Where the path leads once links are followed."""
        try:
            real = os.path.realpath(self._prefix + path)
        except (ValueError, RecursionError):
            raise PathError(f"{path} is not a path that this system can follow") from None
        if not (real + os.sep).startswith(self._prefix):
            raise PathError(f"{path} leads outside the working directory through a link")
        return real[len(self._prefix) :].replace(os.sep, "/")

    def link_text(self, path: str) -> str | None:
        return os.readlink(self._prefix + path) if os.path.islink(self._prefix + path) else None

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(self._prefix + path) and self.link_text(path) is None

    def names_like(self, folder: str, name: str) -> list[str]:
        """The names in a folder that differ from this one in case or Unicode form at most."""
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            with suppress(OSError, PathError):
                for each in os.listdir(self._prefix + self.resolve(folder)):
                    listing.setdefault(_folded(each), []).append(each)
        return self._listings[folder].get(_folded(name), [])

    # Only git knows the rest, so `TrackedTree` overrides these.

    def expect(self, paths: Iterable[str]) -> None:
        """Say which files are about to be hashed, so that git can read them together."""

    def require_checked_out(self, path: str) -> None:
        """Raise if a sparse checkout leaves out this file, or a file directly in this folder."""

    def pointer_digest(self, path: str) -> str | None:
        """Return the hash of the LFS pointer itself, where `digest` has followed one."""
        return None

    def _digest_of_absent(self, path: str) -> str | None:
        return None

    def _digest_of_pointer(self, path: str, content: bytes, digest: str) -> str:
        return digest

    def _hash(self, path: str) -> str | None:
        try:
            descriptor = self._open(path)
            try:
                found = os.fstat(descriptor)
                if not S_ISREG(found.st_mode):
                    return None
                piece = os.read(descriptor, min(found.st_size + 1, _CHUNK))
                hashed = sha256(piece)
                if len(piece) != found.st_size:
                    while piece := os.read(descriptor, _CHUNK):
                        hashed.update(piece)
                elif piece.startswith(_POINTER_START):
                    return self._digest_of_pointer(path, piece, hashed.hexdigest())
                return hashed.hexdigest()
            finally:
                os.close(descriptor)
        except OSError as error:
            _raise_unless_absent(path, error)
            return None
        except ValueError:
            raise PathError(f"{path} is not a path that this system can follow") from None

    def _open(self, path: str) -> int:
        folder = path.rpartition("/")[0]
        if folder not in self._folders_inside:
            self.resolve(folder)
            self._folders_inside.add(folder)
        if _NO_FOLLOW:
            try:
                return os.open(self._prefix + path, _READ | _NO_FOLLOW)
            except OSError as error:
                if error.errno not in (errno.ELOOP, errno.EMLINK):
                    raise
        return os.open(self._prefix + self.resolve(path), _READ | _NO_FOLLOW)


def _raise_unless_absent(path: str, error: OSError) -> None:
    if error.errno not in _ABSENT:
        raise PathError(f"{path} cannot be read ({error.strerror})") from None


def _folded(name: str) -> str:
    from unicodedata import normalize

    return normalize("NFC", name).casefold()
