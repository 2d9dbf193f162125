"""The passes that count for each file, whether from a record or from a person's approval."""

from collections.abc import Sequence
from typing import NamedTuple

from slipmark.engines.gate.model.records import Record


class Pass(NamedTuple):
    """`record` is None for an approval, which the caller vouches for."""

    by: str
    record: Record | None = None
    roles: Sequence[str] = ()

    def has_role(self, role: str) -> bool:
        return role in self.roles if self.record is None else self.by == role

    @property
    def is_override(self) -> bool:
        return self.record is not None and self.record.reason is not None


Passes = dict[str, list[Pass]]
