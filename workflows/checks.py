"""One line of `slipmark doctor`."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Check:
    name: str
    state: Literal["ok", "warning", "failed"]
    detail: str
    remedy: str | None = None
