"""Describes a Python pack or runs one of its locks. A request comes on standard input.

The answer goes to a file, so the pack may print what it likes.
"""

from __future__ import annotations

import base64
import inspect
import json
import os
import sys
import threading
import traceback
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, FrameType, ModuleType
from typing import Any

HERE = Path(__file__).resolve().parent
MOST_TRACED = 500


class Tracer:
    """Notes the project's own functions as they are called, and its files as they are read."""

    def __init__(self, root: Path, pack: Path) -> None:
        self._root = root
        self._pack = pack
        self._ran: dict[tuple[str, str], object] = {}
        self._opened: dict[str, None] = {}
        sys.addaudithook(self._audit)

    def start(self) -> None:
        threading.settrace(self._call)
        sys.settrace(self._call)

    def finish(self) -> dict[str, list[str]]:
        sys.settrace(None)
        ran = dict(self._ran)
        read = [file for file in list(self._opened) if not file.endswith((".py", ".pyc"))]
        # A module of constants matters although none of its functions ran.
        modules = [each for each in list(sys.modules.values()) if type(each) is ModuleType]
        imported = (str(vars(module).get("__file__")) for module in modules)
        read += [file for file in imported if file.startswith(str(self._root))]
        own = {file: self._own(file) for file in {*(file for file, _ in ran), *read}}
        calls = [(file, name, module) for (file, name), module in ran.items() if own[file]]
        found = {
            "modules": [str(module) for _, _, module in calls],
            "symbols": [name for _, name, _ in calls if not name.startswith("<")],
            "files": [own[file] for file in [*(file for file, _, _ in calls), *read] if own[file]],
        }
        return {kind: list(dict.fromkeys(names))[:MOST_TRACED] for kind, names in found.items()}

    def _call(self, frame: FrameType, event: str, argument: object) -> None:
        code: CodeType = frame.f_code
        self._ran[code.co_filename, code.co_name] = frame.f_globals.get("__name__")

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(arguments[0], (str, os.PathLike)):
            self._opened[str(arguments[0])] = None

    def _own(self, file: str) -> str:
        try:
            path = Path(file).resolve()
            inside = path.relative_to(self._root)
            borrowed = {"site-packages", "dist-packages"} & set(inside.parts) or path.parent == HERE
            return "" if borrowed or path == self._pack or not path.is_file() else inside.as_posix()
        except (OSError, ValueError):
            return ""


def prepare_imports(pack: Path, root: Path) -> Any:
    """Returns the module that `from slipmark import define_pack` will draw on."""
    sys.path[:] = [each for each in sys.path if Path(each).resolve() != HERE]
    installed = find_spec("slipmark")
    if installed and installed.origin and hasattr(__import__("slipmark"), "define_pack"):
        authoring = sys.modules[__import__("slipmark").define_pack.__module__]
    else:
        spec = spec_from_file_location("slipmark", HERE / "authoring.py")
        assert spec
        assert spec.loader
        authoring = sys.modules["slipmark"] = module_from_spec(spec)
        spec.loader.exec_module(authoring)
    sys.path[:0] = dict.fromkeys([str(pack.parent), str(root)])
    return authoring


def load(source: bytes, path: Path, authoring: Any) -> Any:
    module = sys.modules["__pack__"] = ModuleType("__pack__")
    module.__file__ = str(path)
    sys.argv[:] = [str(path)]
    exec(compile(source, str(path), "exec", dont_inherit=True, optimize=0), vars(module))
    packs = {each for each in vars(module).values() if type(each) is authoring.PythonPack}
    if len(packs) != 1:
        raise LookupError(f"it has {len(packs)} packs; write one `pack = define_pack(…)` in it")
    return packs.pop()


def describe(pack: Any) -> dict[str, object]:
    checked = [lock.get("key") for lock in pack.locks if callable(lock.get("check"))]
    locks = [
        {key: value for key, value in lock.items() if not (key == "check" and callable(value))}
        for lock in pack.locks
    ]
    return {"pack": {**pack.settings, "locks": locks}, "checked": checked}


def attempt(lock: dict[str, Any], authoring: Any, tracer: Tracer) -> dict[str, object]:
    check = authoring.Check(lock.get("fixture"))
    answer: dict[str, object] = {}
    tracer.start()
    try:
        returned = call(lock["check"], check)
        if isinstance(returned, bool):
            check.that("check", returned, "the check returned False")
        elif returned is not None:
            check.output = returned
    except AssertionError as error:
        line = traceback.extract_tb(error.__traceback__)[-1].line
        check.that("assert", False, str(error) or line or "an assert failed")
    except authoring.Skipped as skipped:
        answer["skipped"] = str(skipped)
    trace = {**tracer.finish(), "observations": plain(check.observations)}
    return {**answer, "failures": check.failures, "output": plain(check.output), "trace": trace}


def call(function: Any, check: object) -> object:
    returned = function(check) if inspect.signature(function).parameters else function()
    if inspect.iscoroutine(returned):
        import asyncio

        returned = asyncio.run(returned)
    if inspect.isgenerator(returned) or inspect.isasyncgen(returned):
        raise TypeError("the check is a generator, so none of it ran; return instead of yield")
    # NumPy's booleans are not Python's, and a false one must not pass as mere output.
    return bool(returned) if type(returned).__name__ in ("bool", "bool_") else returned


def plain(value: object) -> object:
    return json.loads(json.dumps(value, default=str), parse_constant=str)


def crash(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [f for f in frames if Path(f.filename).is_file() and Path(f.filename).parent != HERE]
    place = f" ({theirs[-1].filename}, line {theirs[-1].lineno})" if theirs else ""
    return f"{type(error).__name__}: {str(error)[:1000]}{place}"


def main() -> None:
    request = json.load(sys.stdin)
    path, root = Path(request["path"]), Path(request["root"])
    try:
        authoring = prepare_imports(path, root)
        tracer = Tracer(root, path)
        pack = load(base64.b64decode(request["source"]), path, authoring)
        if request["lock"] is None:
            answer = json.dumps(describe(pack), allow_nan=False)
        else:
            answer = json.dumps(attempt(pack.locks[request["lock"]], authoring, tracer))
    except BaseException as error:
        answer = json.dumps({"crash": crash(error)})
    Path(request["answer"]).write_text(answer, encoding="ascii")
    if any(not each.daemon for each in threading.enumerate()[1:]):
        os._exit(0)  # Python would wait for a thread that the pack left running


if __name__ == "__main__":
    main()
