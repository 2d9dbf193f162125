"""`attest --renew`: a new verdict on the terms of an earlier record."""

import os
import re
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from slipmark.engines.gate.attest import record_names
from slipmark.engines.gate.attest.superseding import Succession
from slipmark.engines.gate.checkout.worktree import Checkout
from slipmark.engines.gate.model.conflicts import describe_conflict, parse_conflict
from slipmark.engines.gate.model.decisions import (
    Decisions,
    DecisionsUnavailableError,
    why_not_binding,
)
from slipmark.engines.gate.model.records import RECORD_BYTES, Record, RecordError, parse_record
from slipmark.engines.gate.repo.paths import read_file
from slipmark.engines.gate.repo.writing import check_target
from slipmark.errors import InputError

if TYPE_CHECKING:
    from slipmark.engines.gate.attest.record import Review

_BLOB = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_TERMS = ("against", "decisions", "context", "imports")


def find_record(checkout: Checkout, typed: str, directory: str) -> list[Record]:
    """Return the record with this name or git blob id; both sides if it has conflict markers."""
    if _BLOB.fullmatch(typed) and checkout.repository:
        name = f"{directory}/{typed}.json"
        content = checkout.repository.blobs([typed], RECORD_BYTES).get(typed)
    else:
        place = typed if "/" in typed.replace(os.sep, "/") else f"{directory}/{typed}"
        target = check_target(checkout.root, place, ".json")
        name = os.path.relpath(target, checkout.root).replace(os.sep, "/")
        content = read_file(str(target), RECORD_BYTES) if target.exists() else None
    if content is None:
        # An earlier command from the same refusal may have replaced it.
        archived = checkout.archive(name.rpartition("/")[0]).values()
        kept = [e for e in archived if e.name == record_names.archived_name(name, e.content)]
        if not kept:
            raise InputError(f"there is no record {typed}; `slipmark verify --json` names each one")
        content = max(kept, key=lambda each: each.time).content
    if conflict := parse_conflict(name, content):
        if not conflict.sides:
            raise InputError(describe_conflict(conflict))
        return checkout.respelled(conflict.sides)
    try:
        return checkout.respelled([parse_record(name, content)])
    except RecordError as error:
        raise InputError(f"{typed} cannot be renewed: {error}") from None


class Renewal:
    """`named` is what `find_record` gave, and `records` are all that are in its folder."""

    def __init__(
        self,
        checkout: Checkout,
        named: Sequence[Record],
        records: Sequence[Record],
        succession: Succession,
    ) -> None:
        self._checkout = checkout
        self._records = records
        self._succession = succession
        self.named = named
        self.warnings: list[str] = []

    def complete(self, review: "Review", decisions: Decisions | None, merged: bool) -> "Review":
        """Return the review, with all that it leaves unsaid taken from the record.

        With `merged`, an older record that is still there came from another branch, and its
        citations and specs are kept too.
        """
        old = self.named[-1]
        if review.by not in ("", old.by):
            raise InputError(f"{old.name} is {old.by}'s, and only they can renew it")
        if old.kind == "human" and review.kind != "human":
            raise InputError(f"{old.name} is a person's; they renew it with --kind human")
        subjects = list(review.subjects) or self._subjects()
        sources = [*self.named, *self._others(set(subjects), merged)]
        agent = old.document.get("agent") if old.model or "agent" in old.document else None
        harness = agent.get("harness") if isinstance(agent, dict) else None
        reviewing = self._checkout.environment.get("SLIPMARK_MODEL", "").strip()
        had_context = old.context is not None or None
        if not review.run and (ran := [each.command for each in old.checks if each.witnessed]):
            self.warnings.append(f"`{ran[0]}` was not run again; --run records a check.")
        return review._replace(
            by=old.by,
            subjects=subjects,
            against=list(dict.fromkeys([*self._specs(sources), *review.against])),
            decisions=[*self._citations(sources, review, decisions), *review.decisions],
            model=review.model or reviewing or old.model or None,
            harness=review.harness or (harness if isinstance(harness, str) else None),
            kind=review.kind or (old.kind if old.kind != "agent" else None),
            context=had_context if review.context is None else review.context,
            digests=review.digests or any(each.digests for each in old.subjects),
        )

    def narrowed(self, review: "Review", terms: Mapping[str, Any]) -> Sequence[str]:
        """Return only the changed files, where the record is still valid for the others.

        Two branches that each renew it for a different file then merge without a new review.
        """
        old = self.named[-1]
        same_terms = (
            all(_essentials(terms.get(key)) == _essentials(old.document.get(key)) for key in _TERMS)
            and (review.kind or "agent", review.model) == (old.kind, old.model)
            and not (review.run or review.claims or review.sign)
        )
        sound = old.passing and old.time <= time.time() and not any(c.exit_code for c in old.checks)
        if len(self.named) > 1 or not (same_terms and sound):
            return review.subjects
        reviewed = {each.path: each.sha256 for each in old.subjects}
        state = self._checkout.known_state
        return [
            path for path in review.subjects if state(path) != reviewed[path]
        ] or review.subjects

    def _subjects(self) -> list[str]:
        """Return the record's files, less those on which its reviewer has a newer verdict."""
        entries = [(record, entry) for record in self.named for entry in record.subjects]
        left = [each for each in entries if not self._succession.successor(*each)]
        whole = len(self.named) > 1 or not left
        return list(dict.fromkeys(entry.path for _, entry in (entries if whole else left)))

    def _others(self, paths: set[str], merged: bool) -> list[Record]:
        """Return the reviewer's other records that the new verdict will take the place of."""
        return [
            record
            for record in record_names.same_reviewer(self._records, self.named[-1].by, paths)
            if merged
            or any(
                entry.path in paths and not self._succession.successor(record, entry)
                for entry in record.subjects
            )
        ]

    def _specs(self, sources: Sequence[Record]) -> list[str]:
        specs = []
        for path in dict.fromkeys(
            e.path for each in sources for e in each.against if not e.rejected
        ):
            if self._checkout.exists(path):
                specs.append(path)
            else:
                self.warnings.append(
                    f"The spec {path} is gone; if it moved, add it with --against."
                )
        return specs

    def _citations(
        self, sources: Sequence[Record], review: "Review", decisions: Decisions | None
    ) -> list[str]:
        citations = list(dict.fromkeys(each for record in sources for each in record.decisions))
        if not citations:
            return []
        if decisions is None:
            raise DecisionsUnavailableError("no ledger is in use here")
        standings, refs = decisions.look_up(citations, False).standings, []
        for standing in (standings[each] for each in citations):
            # Under the same number, another ledger has another decision: that takes --decision.
            ref = standing.cite_instead if standing.state != "unknown" else None
            if ref:
                refs.append(ref)
            if standing.state != "binds" and standing.cite_instead not in review.decisions:
                outcome = f"cites {ref} instead" if ref else "does not cite it"
                self.warnings.append(f"{why_not_binding(standing)}. This verdict {outcome}.")
        return refs


def _essentials(entries: object) -> list[tuple[object, ...]]:
    listed = entries if isinstance(entries, list) else []
    keys = ("path", "sha256", "ref", "entry")
    return [tuple(map(each.get, keys)) for each in listed if isinstance(each, dict)]
