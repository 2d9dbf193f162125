"""One line of `slipmark doctor`."""

from dataclasses import dataclass
from typing import Literal, Self

State = Literal["ok", "warning", "failed"]


@dataclass(frozen=True)
class DoctorCheck:
    name: str
    state: State
    detail: str
    remedy: str | None = None

    @classmethod
    def from_message(cls, name: str, state: State, message: str) -> Self:
        """An error's message is its cause, a semicolon and the next step."""
        cause, _, remedy = message.partition("; ")
        return cls(name, state, cause, remedy[:1].upper() + remedy[1:] or None)
