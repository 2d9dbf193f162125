"""What a branch owes for its changes, and which failures it only inherited."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

from slipmark.engines.gate.attest.superseding import Succession, objection_stands
from slipmark.engines.gate.model.decisions import Governing, governed
from slipmark.engines.gate.model.policy import Coverage
from slipmark.engines.gate.model.records import (
    ARCHIVE,
    RECORD_BYTES,
    Record,
    RecordError,
    parse_record,
)
from slipmark.engines.gate.policy.report import VERIFIED, Result, attest_again, attest_command
from slipmark.engines.gate.repo.changes import Changes, changes_since, differences
from slipmark.engines.gate.repo.paths import OURS, PathError, clean
from slipmark.engines.gate.verify.effective_policy import EffectivePolicy
from slipmark.engines.gate.verify.passes import Passes
from slipmark.engines.gate.verify.record_checks import RecordChecker
from slipmark.errors import InputError, SlipmarkError
from slipmark.util.text import some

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

    def set_aside_inherited(self, results: list[Result]) -> tuple[list[Result], list[Result]]:
        if self._policy.scope != "changed":
            return results, []
        if self.changes is None:
            self._judge.notes.append("Every record counts, since no base is known; pass --base.")
            return results, []
        touched = {*self.changes, *self._to_cover}
        # A file that lost its verdict on this branch is this branch's to answer for.
        touched |= {entry.path for record in self._removed for entry in record.subjects}
        own, inherited = [], []
        for each in results:
            if each.status == VERIFIED or not touched.isdisjoint(self._bears_on(each)):
                own.append(each)
            else:
                inherited.append(each)
        return own, inherited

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
                told = f"{path} {what}, and no verdict covers that"
                yield Result("uncovered", told, subject=path, fix=attest_command(None, [path]))

    def _unreviewed(self, passes: Passes, governing: Sequence[Governing]) -> Iterator[Result]:
        paths = self._changed_or_reviewed(passes)
        tied = any(each.repo for each in governing)
        repo = self._judge.options.repo or (self._checkout.repo_name() if tied else None)
        # A decision's paths are from the top level, wherever the gate runs.
        above = self._checkout.from_top("")
        whole = [above + path for path in paths]
        by_path: dict[str, list[Governing]] = {}
        for decision in governing:
            for path in governed(whole, decision, repo):
                by_path.setdefault(path.removeprefix(above), []).append(decision)
        for path, decisions in sorted(by_path.items()):
            given = passes.get(path, [])
            cited = {c for each in given if each.record for c in each.record.decisions}
            flags = [word for each in decisions for word in ("--decision", each.citation.ref)]
            for decision in decisions:
                if decision.citation not in cited:
                    ref = decision.citation.ref
                    told = f'{ref} ("{decision.statement}") governs {path}, and no pass cites it'
                    fix = attest_command(given[0].by if given else None, [path], *flags)
                    yield Result("decision_unreviewed", told, subject=path, decision=ref, fix=fix)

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
        return removed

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
            told = f'{old.name}, where {old.by} gave "{old.verdict}" on {about}, was removed'
            if self._succession.succeeded(old):
                if not old.passing:
                    self._judge.notes.append(f"{told}; their newer verdict takes its place.")
            elif objection_stands(old, self._checkout):
                told += " although nothing that it reviewed has changed; restore it"
                fix = attest_again(old, paths, "--reverse", "WHY")
                failure = Result("record_removed", told, old.name, None, old.by, old.verdict)
                yield failure._replace(fix=fix, covers=paths)
            else:
                self._judge.notes.append(f"{told} on this branch.")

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
