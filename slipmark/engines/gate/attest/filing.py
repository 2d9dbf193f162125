"""Writing a new record, and putting away the records that it replaces."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from slipmark.engines.gate.attest import record_names
from slipmark.engines.gate.attest.superseding import Succession
from slipmark.engines.gate.checkout.worktree import Checkout
from slipmark.engines.gate.model.records import Record
from slipmark.engines.gate.repo.writing import write_inside
from slipmark.engines.gate.signing.signers import Signers
from slipmark.errors import InputError


class Filing(NamedTuple):
    """`records` are those in `directory`, with both sides of any that has conflict markers.

    `renewed` is the name of the record that is being renewed, and `built_on` a delta's base.
    """

    checkout: Checkout
    signers: Signers
    directory: str
    records: Sequence[Record]
    unique_names: bool
    mcp: bool
    out: str | None
    renewed: str | None
    built_on: Record | None

    def write(self, new: Record) -> tuple[Record, set[str]]:
        """Return the record under its name, and the names of the records that it replaced."""
        root = self.checkout.root
        replaceable = self._replaceable(new)
        path, overwritten = self._place(new, replaceable)
        name = os.path.relpath(root / path, root).replace(os.sep, "/")
        removed = [
            old
            for sides in replaceable.values()
            for old in sides
            if old.name != name and self._is_removed(sides)
        ]
        # An objection that is answered leaves a trace, and a delta needs what it builds on.
        kept = [old for old in overwritten if not old.passing]
        kept += [old for old in removed if self._is_archived(old)]
        for each in filter(None, (self.built_on, *kept)):
            record_names.archive(root, each.name, each.content)
        write_inside(root, path, new.content, ".json")
        for each in removed:
            (root / each.name).unlink(missing_ok=True)
        return new._replace(name=name), {name, *(each.name for each in removed)}

    def _replaceable(self, new: Record) -> dict[str, list[Record]]:
        """Return the reviewer's records that the new one leaves nothing to say, by file."""
        succession = Succession([*self.records, new], self.checkout, self.signers)

        def is_replaced(old: Record) -> bool:
            if record_names.is_second_opinion(old, new, self.checkout) and old.name != self.renewed:
                return False
            if not record_names.why_keep(old, new, self.checkout, self.signers):
                return True
            still_valid = old.passing and self.checkout.unchanged_since(old)
            return (
                not still_valid and succession.succeeded(old) and not self._has_valid_part(old, new)
            )

        paths = {each.path for each in new.subjects}
        files: dict[str, list[Record]] = {
            old.name: [] for old in record_names.same_reviewer(self.records, new.by, paths)
        }
        for old in self.records:
            if old.name in files:
                files[old.name].append(old)
        return {name: sides for name, sides in files.items() if all(map(is_replaced, sides))}

    def _has_valid_part(self, old: Record, new: Record) -> bool:
        """A pass still counts for an unchanged file, even under a newer verdict on that file."""
        paths = {each.path for each in new.subjects}
        state = self.checkout.known_state
        others = (each for each in old.subjects if each.path not in paths)
        return old.passing and any(state(each.path) == each.sha256 for each in others)

    def _place(self, new: Record, replaceable: dict[str, list[Record]]) -> tuple[str, list[Record]]:
        """Return where to write, and what is there now."""
        checkout = self.checkout
        if self.out is not None:
            there = record_names.occupants(checkout.root, self.out)
            for old in there:
                if why := record_names.why_keep(old, new, checkout, self.signers):
                    raise InputError(
                        f"{self.out} is not replaced, because {why}; choose another --out"
                    )
            return self.out, there
        if self.mcp:
            name = record_names.mcp_name(new.by, new.content)
        elif self.unique_names:
            name = record_names.unique_name(new)
        elif self.renewed is None:
            return record_names.free_name(new, self.directory, checkout, self.signers)
        elif self.renewed in replaceable and not record_names.is_mcp_name(self.renewed):
            return self.renewed, replaceable[self.renewed]
        else:
            # Another command from the same refusal may name the record at the usual place.
            name = record_names.usual_name(new.by, new.subjects[0].path)
            if os.path.lexists(checkout.root / self.directory / name):
                name = record_names.unique_name(new)
        path = f"{self.directory}/{name}"
        if any(old.content != new.content for old in record_names.occupants(checkout.root, path)):
            raise InputError(f"{path} is already there; attest again")
        return path, []

    def _is_removed(self, sides: Sequence[Record]) -> bool:
        if self.unique_names and self.out is None:
            return True
        built_on = self.built_on.name if self.built_on else None
        conflicted = len(sides) > 1
        return sides[0].name in (self.renewed, built_on) or (conflicted and not self.mcp)

    def _is_archived(self, old: Record) -> bool:
        """Whether to move a replaced record to the archive; a draft is just deleted.

        If two branches deleted one record and each added a similar one, git would see two
        different renames and report a conflict. The same move on both sides merges cleanly.
        """
        repository = self.checkout.repository
        tracked = repository is not None and self.checkout.from_top(old.name) in repository.tracked
        return tracked or self.mcp or not old.passing or self.renewed not in (None, old.name)
