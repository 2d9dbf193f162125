"""Opening a pack file. A Python pack only ever runs in a child, under the user's interpreter."""

import base64
import os
import shutil
import sys
import tempfile
import threading
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from slipmark.engines.drift import process
from slipmark.engines.drift.files import parse_json, read_bytes
from slipmark.engines.drift.pack import Pack, compact_json
from slipmark.engines.drift.repository import Repository
from slipmark.errors import InputError

_GUEST = Path(__file__).parent / "guest" / "main.py"
_LOAD_SECONDS = 120


class CrashError(InputError):
    """The child gave no answer."""


@dataclass(frozen=True)
class PackFile:
    """`source` is kept, so that today's locks can be run against an older checkout.

    `root` is the repository's top folder, or the pack's own where there is none.
    """

    path: Path
    source: bytes
    root: Path
    python: str | None = None
    environment: dict[str, str] = field(default_factory=dict)

    def ask(
        self, lock: int | None, seconds: float, stop: threading.Event | None = None
    ) -> dict[str, Any]:
        """Run the Python pack's lock at this position, or with None have it describe itself."""
        assert self.python
        with tempfile.TemporaryDirectory(prefix="slipmark-") as scratch:
            answer = Path(scratch, "answer.json")
            request = {
                "path": str(self.path),
                "root": str(self.root),
                "source": base64.b64encode(self.source).decode(),
                "lock": lock,
                "answer": str(answer),
            }
            ended = process.run(
                [self.python, str(_GUEST)],
                self.path.parent,
                seconds,
                stdin=compact_json(request),
                # Optimising would remove every assert.
                environment={**self.environment, "PYTHONOPTIMIZE": ""},
                stop=stop,
            )
            if ended.fault or not answer.exists():
                raise CrashError(ended.fault or "exited before it had finished.")
            if answer.stat().st_size > process.OUTPUT_BYTES:
                raise CrashError("returned more than the output limit.")
            given = parse_json(answer.read_bytes(), self.path)
        assert isinstance(given, dict)
        if "crash" in given:
            raise CrashError(f"raised {given['crash']}")
        return given


@dataclass(frozen=True)
class Loaded:
    """`checked` lists the keys of the locks that have a Python function."""

    pack: Pack
    file: PackFile
    repository: Repository | None
    checked: frozenset[str] = frozenset()


def read_pack(path: Path) -> bytes:
    if path.suffix.lower() not in (".json", ".py"):
        raise InputError(
            f"{path} is not a .json or .py pack. JavaScript and TypeScript packs cannot be run: "
            "name their code as the `target` of a JSON pack, or use `define_pack` in Python"
        )
    return read_bytes(path)


def load_pack(path: Path, source: bytes, *, python: str | None = None) -> Loaded:
    place = path.parent.resolve() / path.name
    repository = Repository.around(place.parent)
    file = PackFile(place, source, repository.root if repository else place.parent)
    if path.suffix.lower() == ".py":
        file = replace(file, python=_interpreter(python, file))
        try:
            described = file.ask(None, _LOAD_SECONDS)
        except CrashError as error:
            raise InputError(
                f"{path} could not be loaded by {file.python} (--python names another): it {error}"
            ) from None
        given, checked = described["pack"], frozenset(map(str, described["checked"]))
    else:
        given, checked = parse_json(source, path), frozenset()
    pack = Pack.parse(given, path)
    for lock in pack.locks:
        if not lock.assertions and lock.key not in checked:
            raise InputError(f"{path}: the lock `{lock.key}` has no `assertions`; give it one")
        if lock.target.command and lock.key in checked:
            raise InputError(f"{path}: the lock `{lock.key}` has a check and a target; keep one")
    return Loaded(pack, file, repository, checked)


def _interpreter(named: str | None, file: PackFile) -> str:
    # Never resolved: a virtual environment's python is a link, and is known by where the link is.
    if named:
        if not (found := shutil.which(named)):
            raise InputError(f"--python {named} is not a program; give an interpreter's path")
        return str(Path(found).absolute())
    active = [Path(folder) for folder in [os.environ.get("VIRTUAL_ENV")] if folder]
    nearby = [
        folder / name
        for folder in file.path.parents
        if folder.is_relative_to(file.root)
        for name in (".venv", "venv")
    ]
    inside = "Scripts/python.exe" if sys.platform == "win32" else "bin/python"
    choices = [*(str(each / inside) for each in active + nearby), "python3", "python"]
    return str(Path(next(filter(None, map(shutil.which, choices)), sys.executable)).absolute())
