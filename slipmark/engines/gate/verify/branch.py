"""What a branch owes for its changes, and which failures it only inherited."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from slipmark.engines.gate.attest.superseding import Succession, objection_stands
from slipmark.engines.gate.model.decisions import Governing, applies_in, governed
from slipmark.engines.gate.model.policy import Coverage
from slipmark.engines.gate.model.records import (
    ARCHIVE,
    DIRECTORY,
    RECORD_BYTES,
    Record,
    RecordError,
    parse_record,
)
from slipmark.engines.gate.policy.commands import flag, renew_command
from slipmark.engines.gate.policy.report import VERIFIED, Result
from slipmark.engines.gate.repo.changes import Changes, changes_since, differences
from slipmark.engines.gate.repo.paths import OURS, PathError, clean
from slipmark.engines.gate.verify.effective_policy import EffectivePolicy
from slipmark.engines.gate.verify.passes import Passes
from slipmark.engines.gate.verify.record_checks import RecordChecker
from slipmark.errors import InputError, SlipmarkError
from slipmark.util.text import some

if TYPE_CHECKING:
    from slipmark.engines.gate.verify.planning import Requirements

_LINKS_FOLLOWED = 64


class Branch:
    """`changes` is None where no base is known."""

    def __init__(
        self,
        judge: RecordChecker,
        terms: EffectivePolicy,
        records: Sequence[Record],
        succession: Succession,
    ) -> None:
        self._judge = judge
        self._checkout = judge.checkout
        self._policy = judge.policy
        self._terms = terms
        self._records = records
        self._succession = succession
        root = self._checkout.root
        folder = os.path.relpath(root / judge.options.directory, root)
        self._directory = "" if folder == "." else folder.replace(os.sep, "/")
        self._compared: dict[str, Changes] = {}
        self.changes = self._against_base()
        coverage = self._policy.coverage
        self._to_cover = self._since(coverage.base) if coverage else {}

    def failures(
        self, passes: Passes, required: Mapping[str, str], governing: Sequence[Governing]
    ) -> Iterator[Result]:
        judge, policy = self._judge, self._policy
        if policy.coverage:
            yield from self._uncovered(policy.coverage, {*passes, *required.values()})
        if policy.context:
            from slipmark.engines.gate.verify.instruction_approval import instruction_failures

            yield from instruction_failures(judge, passes, self.changes)
        if policy.rules or judge.options.rules:
            from slipmark.engines.gate.verify.rules import rule_failures

            guarded = [*self._changed_or_reviewed(passes), *required.values()]
            yield from rule_failures(judge, passes, guarded, passes)
        if governing:
            yield from self._unreviewed(passes, governing)
        yield from self._removed_objections()

    def empty_glob_warnings(self, governing: Sequence[Governing]) -> list[str]:
        rules = [*self._policy.rules, *self._judge.options.rules]
        if not rules and not governing:
            return []
        from slipmark.engines.gate.verify.empty_globs import decision_warnings, rule_warnings

        changed = list(self.changes or ())
        here = [each for each in governing if not each.repo or applies_in(each, self._repo)]
        return [
            *rule_warnings(self._checkout, rules, changed),
            *decision_warnings(self._checkout, here, changed),
        ]

    def requirements(self, path: str, governing: Sequence[Governing]) -> "Requirements":
        """Return what the policy will require of a file once it has been reviewed."""
        from slipmark.engines.gate.verify.planning import Requirements
        from slipmark.engines.gate.verify.rules import rules_for

        changed = self.changes is not None and path in self.changes
        guarded = changed or self.changes is None
        context = self._judge.context
        decisions = self._governed([path], governing).get(path, []) if guarded else []
        return Requirements(
            rules_for(self._judge, path, guarded=guarded or path in self._policy.require),
            [each.citation.ref for each in decisions],
            self._policy.context if changed and context and context.watches(path) else None,
        )

    def set_aside_inherited(self, results: list[Result]) -> tuple[list[Result], list[Result]]:
        """Mark the failures that the branch did not cause, and under `changed` take them out."""
        only_own = self._policy.scope == "changed"
        if self.changes is None:
            if only_own:
                self._judge.notes.append(
                    "Every record counts, since no base is known; pass --base."
                )
            return results, []
        touched = {*self.changes, *self._to_cover}
        # A file that lost its verdict on this branch is this branch's to answer for.
        touched |= {entry.path for record in self._removed for entry in record.subjects}
        marked = [
            each._replace(inherited=True)
            if each.status != VERIFIED and touched.isdisjoint(self._bears_on(each))
            else each
            for each in results
        ]
        if not only_own:
            return marked, []
        return [e for e in marked if not e.inherited], [e for e in marked if e.inherited]

    def _against_base(self) -> Changes | None:
        policy, base = self._policy, self._terms.base
        if policy.coverage:
            repository = self._checkout.repository
            if repository and repository.top != self._checkout.root:
                raise InputError(f"coverage works from the top level; run this in {repository.top}")
        if base is None:
            return None
        rules = any(each.demands_review for each in policy.rules) or self._judge.options.rules
        needed = (policy.coverage, policy.context, policy.require_decisions, rules)
        try:
            return self._since(base)
        except SlipmarkError as error:
            if any(needed) or policy.scope == "changed":
                raise
            self._judge.notes.append(f"Removed records were not looked for: {error}.")
            return None

    def _since(self, base: str) -> Changes:
        repository = self._checkout.repository
        if repository is None:
            raise InputError(f"cannot compare with {base}: this is not a git repository")
        if base not in self._compared:
            self._compared[base] = changes_since(repository, base, self._checkout.tree)
        return self._compared[base]

    def _is_record(self, path: str) -> bool:
        return path.rpartition("/")[0] == self._directory and path.endswith(".json")

    def _not_ours(self, changes: Changes) -> list[str]:
        """Outside .slipmark, a file is ours only if it is, or was, a readable record."""
        ours = {each.name for each in (*self._records, *self._removed)}
        archive = f"{self._directory}/{ARCHIVE}/".lstrip("/")
        return sorted(
            path
            for path in changes
            if not (path.startswith(OURS) or path in ours)
            and not (path.startswith(archive) and path.endswith(".json"))
        )

    def _changed_or_reviewed(self, passes: Passes) -> list[str]:
        if self.changes is not None:
            return self._not_ours(self.changes)
        return sorted({*passes, *self._uncommitted})

    @cached_property
    def _uncommitted(self) -> list[str]:
        policy, repository = self._policy, self._checkout.repository
        demanding = any(each.demands_review for each in policy.rules) or self._judge.options.rules
        if not demanding and not policy.require_decisions:
            return []
        self._judge.notes.append(
            "Rules and decisions were applied only to reviewed and uncommitted files, since no "
            "base is known; pass --base."
        )
        if repository is None or repository.head is None:
            return []
        return self._not_ours(differences(repository, repository.head, self._checkout.tree))

    def _uncovered(self, coverage: Coverage, answered: set[str]) -> Iterator[Result]:
        owed = [path for path in self._not_ours(self._to_cover) if not self._terms.ignores(path)]
        counted = set(owed)
        for path in owed:
            change = self._to_cover[path]
            # A rename counts as its new name, unless that name is one that needs no review.
            if path in answered or change.renamed_to in counted:
                continue
            try:
                if not change.deleted and self._checkout.state(clean(path)) is None:
                    raise PathError(f"{path} is a link to no file")
            except PathError as error:
                yield Result("invalid", f"{error}, so it cannot be reviewed", subject=path)
                continue
            if coverage.deletions or not (change.deleted or self._checkout.tree.is_folder(path)):
                what = "was deleted" if change.deleted else "has changed"
                message = f"{path} {what}, and no verdict covers that"
                yield Result("uncovered", message, subject=path)

    def _unreviewed(self, passes: Passes, governing: Sequence[Governing]) -> Iterator[Result]:
        by_path = self._governed(self._changed_or_reviewed(passes), governing)
        for path, decisions in sorted(by_path.items()):
            given = passes.get(path, [])
            cited = {c for each in given if each.record for c in each.record.decisions}
            for decision in decisions:
                if decision.citation not in cited:
                    ref = decision.citation.ref
                    message = f'{ref} ("{decision.statement}") governs {path}, and no pass cites it'
                    yield Result("decision_unreviewed", message, subject=path, decision=ref)

    def _governed(
        self, paths: Sequence[str], governing: Sequence[Governing]
    ) -> dict[str, list[Governing]]:
        # A decision's paths are from the top level, wherever the gate runs.
        above = self._checkout.from_top("") if governing else ""
        whole = [above + path for path in paths]
        by_path: dict[str, list[Governing]] = {}
        for decision in governing:
            for path in governed(whole, decision, self._repo if decision.repo else None):
                by_path.setdefault(path.removeprefix(above), []).append(decision)
        return by_path

    @cached_property
    def _repo(self) -> str | None:
        return self._judge.options.repo or self._checkout.repo_name()

    @cached_property
    def _removed(self) -> list[Record]:
        """The base's records that this branch deleted or rewrote."""
        changes = (self.changes or {}).items()
        blobs = {
            path: each.before for path, each in changes if each.before and self._is_record(path)
        }
        if not blobs or self._checkout.repository is None:
            return []
        contents = self._checkout.repository.blobs(list(blobs.values()), RECORD_BYTES)
        removed = []
        for path, oid in sorted(blobs.items()):
            with suppress(RecordError):
                removed.append(parse_record(path, contents.get(oid, b"")))
        return self._checkout.respelled(removed)

    def _removed_objections(self) -> Iterator[Result]:
        """Deleting an objection does not answer it. Any other removal earns a note."""
        kept: dict[tuple[str, str], list[object]] = {}
        for record in self._records if self._removed else ():
            kept.setdefault((record.by, record.subjects[0].path), []).append(record.document)
        for old in self._removed:
            paths = tuple(each.path for each in old.subjects)
            if old.document in kept.get((old.by, paths[0]), []):
                continue
            about = some(paths, 1)
            message = f'{old.name}, where {old.by} gave "{old.verdict}" on {about}, was removed'
            if self._succession.succeeded(old):
                if not old.passing:
                    self._judge.notes.append(f"{message}; their newer verdict takes its place.")
            elif objection_stands(old, self._checkout):
                message += " although nothing that it reviewed has changed; restore it"
                failure = Result("record_removed", message, old.name, None, old.by, old.verdict)
                yield failure._replace(fix=self._reversal(old), covers=paths)
            else:
                self._judge.notes.append(f"{message} on this branch.")

    def _reversal(self, removed: Record) -> str:
        """The record is no longer in the folder, so the command names it by its git blob."""
        flags = ["--kind", "human"] if removed.kind == "human" else []
        flags += ["--sign"] if removed.signed or self._policy.signatures.require else []
        flags += flag("--dir", self._directory) if self._directory != DIRECTORY else []
        blob = str((self.changes or {})[removed.name].before)
        return renew_command(blob, [], *flags, "--reverse", "WHY")

    def _bears_on(self, failure: Result) -> Iterator[str]:
        """Its paths, the folders above them, and the same for each link on the way."""
        for named in filter(None, (failure.attestation, failure.subject, *failure.covers)):
            yield named
            waiting, seen = [named], set[str]()
            while waiting and len(seen) < _LINKS_FOLLOWED:
                seen.add(path := waiting.pop())
                with suppress(PathError):
                    parts = clean(path).split("/")
                    for depth in range(1, len(parts) + 1):
                        yield (step := "/".join(parts[:depth]))
                        if (link := self._checkout.tree.link_text(step)) is not None:
                            waiting += {
                                "/".join([*parts[: depth - 1], link, *parts[depth:]])
                            } - seen
