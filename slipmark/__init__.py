"""Slipmark: what a team decided, and whether it still binds.

Importing this loads the standard library alone; the rest is loaded on first use.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from engines.drift.guest.authoring import Check, define_pack
    from engines.drift.guest.search import bisect
    from engines.errors import SlipmarkError
    from slipmark.api import decisions, is_binding, propose

__all__ = [
    "Check",
    "SlipmarkError",
    "bisect",
    "decisions",
    "define_pack",
    "is_binding",
    "propose",
    "version",
]

_ROOMS_USED = ("engines", "ledger", "workflows", "web")
_STANDALONE = {"Check": "authoring", "define_pack": "authoring", "bisect": "search"}


def version() -> str:
    from importlib.metadata import version

    return version("slipmark")


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'slipmark' has no attribute {name!r}")
    if name in _STANDALONE:
        return getattr(_standalone(_STANDALONE[name]), name)
    from importlib import import_module

    _refuse_namesakes()
    return getattr(import_module("slipmark.api"), name)


def _standalone(stem: str) -> object:
    """Loaded by path, so that it works beside a user's own `engines` and never takes that name."""
    import sys
    from importlib.util import module_from_spec, spec_from_file_location
    from pathlib import Path

    name = f"slipmark._{stem}"
    if name not in sys.modules:
        path = Path(__file__).resolve().parent.parent / "engines/drift/guest" / f"{stem}.py"
        spec = spec_from_file_location(name, path)
        assert spec
        assert spec.loader
        sys.modules[name] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


def _refuse_namesakes() -> None:
    from importlib.util import find_spec
    from pathlib import Path

    for room in _ROOMS_USED:
        spec = find_spec(room)
        ours = Path(__file__).resolve().parent.parent / room / "__init__.py"
        if spec and spec.origin and Path(spec.origin).resolve() != ours:
            raise ImportError(
                f"{spec.origin} has the name of one of Slipmark's own packages, so the two cannot "
                "share a process; run `slipmark binding TOPIC --json` or call the HTTP API instead"
            )
