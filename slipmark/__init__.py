"""Slipmark: what a team decided, and whether it still binds.

Importing this loads the standard library alone; the rest is loaded on first use.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from slipmark.api import decisions, is_binding, propose
    from slipmark.engines.drift.guest.authoring import Check, define_pack
    from slipmark.engines.drift.guest.search import bisect
    from slipmark.errors import SlipmarkError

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

_DEFINED_IN = {
    "Check": "engines.drift.guest.authoring",
    "SlipmarkError": "errors",
    "bisect": "engines.drift.guest.search",
    "decisions": "api",
    "define_pack": "engines.drift.guest.authoring",
    "is_binding": "api",
    "propose": "api",
}


def version() -> str:
    from importlib.metadata import version

    return version("slipmark")


def __getattr__(name: str) -> object:
    if name not in _DEFINED_IN:
        raise AttributeError(f"module 'slipmark' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"slipmark.{_DEFINED_IN[name]}"), name)
