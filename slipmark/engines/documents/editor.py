"""The document tools. This is where files are read and written; the judging is done elsewhere."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from slipmark.engines.documents import patches, reading
from slipmark.engines.documents.changes import Difference
from slipmark.engines.documents.guards import DocumentChange, Guard
from slipmark.engines.documents.lines import split_lines
from slipmark.engines.documents.patches import Operation
from slipmark.engines.documents.paths import Place, locate, read_file
from slipmark.engines.documents.replies import Excerpt, Opened, Report, VersionList, Written
from slipmark.engines.documents.rules import rules_for
from slipmark.engines.documents.structure import Structure, TooComplexError
from slipmark.engines.documents.text import MOST_BYTES, Text, quoted, sha256
from slipmark.engines.documents.versions import Kind, Record, Refusal, Store, Version, next_id
from slipmark.errors import InputError, NotFoundError, RefusedError, SlipmarkError
from slipmark.util.text import clipped

LONGEST_REASON = 2_000

_MOST_RANGES = 200
_MOST_PROBLEMS = 20


@dataclass
class _Document:
    """`data` is None where the file was deleted and only its versions remain."""

    place: Place
    store: Store
    data: bytes | None
    history: list[Record]

    @property
    def edited_outside(self) -> bool:
        return bool(self.history) and self.history[-1].sha256 != self.sha256

    @property
    def sha256(self) -> str | None:
        return None if self.data is None else sha256(self.data)

    def structure(self) -> Structure:
        if self.data is None:
            raise NotFoundError(
                f"{self.place.name} was deleted; revert to {self.history[-1].id} to restore it."
            )
        return Structure(Text.decode(self.data, self.place.name))

    def legible(self, data: bytes | None) -> Text:
        """Empty for what is no longer text, which a revert must still be able to replace."""
        with suppress(SlipmarkError):
            return Text.decode(data or b"", self.place.name)
        return Text("")

    def version(self, name: str) -> Record:
        wanted = "v" + name.strip().lower().removeprefix("v")
        for record in self.history:
            if record.id == wanted:
                return record
        known = f"v0 to {self.history[-1].id}" if self.history else "none until it is opened"
        raise NotFoundError(f"{self.place.name} has no version {quoted(name)}; it has {known}.")


class Editor:
    def __init__(
        self, root: Path, clock: Callable[[], datetime] = lambda: datetime.now(UTC)
    ) -> None:
        self._root = root
        self._clock = clock

    def open(self, path: str) -> Opened:
        with self._writing(path) as document:
            structure = document.structure()
        text, head, guard = structure.text, document.history[-1], self._guard(document)
        advice = "Read with read_section, then call propose_patch with this sha256 as base_sha256."
        try:
            outline, headings = reading.outline(structure), len(structure.sections)
        except TooComplexError as error:
            outline, headings, advice = [], 0, f"{advice} {error}"
        if len(outline) < headings:
            advice += f" The outline has {len(outline)} of {headings:,} headings."
        return Opened(
            path=document.place.name,
            version=head.id,
            size=head.size,
            sha256=head.sha256,
            lines=len(text.lines),
            encoding=text.encoding + (" with BOM" if text.bom else ""),
            line_endings=text.line_endings,
            outline=outline,
            rules=[rules.model_dump(exclude_defaults=True) for _, rules in guard.matched],
            problems=guard.problems(structure)[:_MOST_PROBLEMS],
            budget_left=guard.budget_left(len(text.plain)),
            advice=advice,
        )

    def read(
        self,
        path: str,
        heading: str | None = None,
        start_line: int | None = None,
        end_line: int | None = None,
    ) -> Excerpt:
        with self._reading(path) as document:
            structure = document.structure()
        first, last = reading.span(structure, heading, start_line, end_line)
        digest = document.sha256 or ""
        return reading.excerpt(structure, first, last, path=document.place.name, sha256=digest)

    def patch(
        self,
        path: str,
        reason: str,
        operations: Sequence[Operation],
        base_sha256: str | None = None,
    ) -> Written:
        reason, summary = _reason(reason), patches.summary(operations)
        with self._writing(path) as document, self._attempt(document, summary, reason):
            before, guard = document.structure(), self._guard(document)
            _check_base(document, base_sha256)
            edits = patches.plan(before, operations)
            data = before.text.edited(edits)
            if data == document.data:
                raise RefusedError("The patch changes nothing; its text is there already.")
            if len(data) > MOST_BYTES:
                raise RefusedError(f"The document would pass {MOST_BYTES // 2**20} MB; split it.")
            change = DocumentChange(
                before, Structure(Text.decode(data, document.place.name)), edits
            )
            record = self._record(document, "patch", data, summary, reason)
            record.costs = guard.admit_patch(change)
            written = _write(document, record, data, change)
        written.notes += patches.joined_lines(before.text, operations)
        return written

    def revert(
        self, path: str, version: str, reason: str | None = None, *, by_person: bool = False
    ) -> Written:
        """The rules bind agents; a person can restore any version."""
        summary = f"revert to {clipped(version.strip(), 12)}"
        reason = _reason(reason or summary)
        with self._writing(path) as document, self._attempt(document, summary, reason):
            target = document.version(version)
            data = document.store.content(target)
            change = DocumentChange(
                Structure(document.legible(document.data)), Structure(document.legible(data))
            )
            record = self._record(document, "revert", data, summary, reason)
            ours = document.store.made_here(target)
            costs = None if by_person else self._guard(document).admit_revert(change, target, ours)
            record.costs, record.rewinds = costs or {}, None if costs else target.id
            written = _write(document, record, data, change)
        if not ours:
            written.notes.append(f"{target.id} was copied here with its folder; check the diff.")
        return written

    def renew(self, path: str) -> Version:
        """A person accepts the document as it stands, and its budget starts afresh."""
        with self._writing(path) as document:
            document.structure()
            return self._keep(document, "renewal", "budget renewed", "accepted by a person")

    def problems(self, path: str) -> list[str]:
        with self._reading(path) as document:
            return self._guard(document).problems(document.structure())

    def versions(self, path: str, latest: int | None = None) -> VersionList:
        with self._reading(path) as document:
            return VersionList(
                path=document.place.name,
                count=len(document.history),
                versions=[*document.history[-(latest or 0) :]],
                edited_outside=document.edited_outside,
            )

    def content(self, path: str, version: str) -> bytes:
        with self._reading(path) as document:
            return document.store.content(document.version(version))

    def diff(self, path: str, old: str = "v0", new: str | None = None) -> Difference:
        """Without `new`, up to the file as it is now. Lines keep their real endings."""
        with self._reading(path) as document:
            first = document.store.content(document.version(old))
            second = document.store.content(document.version(new)) if new else document.data
        before, after = (split_lines(document.legible(each).raw) for each in (first, second))
        return Difference(before, after)

    def report(self, path: str, latest: int | None = None) -> Report:
        with self._reading(path) as document:
            history, refusals = document.history, document.store.refusals()
            first = document.store.content(history[0]) if history else document.data
        kinds = Counter(record.kind for record in history)
        applied: list[Version] = [record for record in history if record.kind == "patch"]
        since_first = Difference.of(document.legible(first), document.legible(document.data))
        return Report(
            path=document.place.name,
            version_count=len(history),
            patch_count=kinds["patch"],
            revert_count=kinds["revert"],
            refusal_count=refusals.count,
            outside_edit_count=kinds["outside"],
            patches=applied[-(latest or 0) :],
            refusals=refusals.latest[-(latest or 0) :],
            changed_lines=since_first.ranges[:_MOST_RANGES],
            edited_outside=document.edited_outside,
        )

    @contextmanager
    def _reading(self, path: str) -> Iterator[_Document]:
        try:
            place = locate(self._root, path)
            store, data = Store(place), read_file(place.real)
            history = store.records(data)
            if data is None and not history:
                raise NotFoundError(
                    f"There is no file {quoted(place.name)} under {place.root}; check the path. "
                    "These tools edit files that exist."
                )
            yield _Document(place, store, data, history)
        except OSError as error:
            raise InputError(
                f"The system refused to use {quoted(path)} or its versions ({error.strerror}). "
                "Check the path, its permissions and the disk, then open it again."
            ) from None
        except UnicodeEncodeError:
            raise InputError("The path is not valid Unicode; send it as UTF-8.") from None

    @contextmanager
    def _writing(self, path: str) -> Iterator[_Document]:
        """Holds the lock, with whatever the file has now safely stored."""
        with self._reading(path) as document:
            if not document.history:
                document.structure()  # so that a binary file is refused before it is copied
            with document.store.locked():
                data = document.data = read_file(document.place.real)
                history = document.history = document.store.recover(data)
                if not history:
                    self._keep(document, "opened", "as first opened", "the original")
                elif data is not None and not document.store.matches(history[-1], data):
                    self._keep(document, "outside", "edited outside", "kept before any write")
                yield document

    @contextmanager
    def _attempt(self, document: _Document, summary: str, reason: str) -> Iterator[None]:
        try:
            yield
        except RefusedError as error:
            why = clipped(str(error), 1_000)
            refusal = Refusal(at=self._clock(), summary=summary, reason=reason, why=why)
            document.store.add_refusal(refusal)
            raise type(error)(f"Refused; {document.place.name} is unchanged. {error}") from None

    def _keep(self, document: _Document, kind: Kind, summary: str, reason: str) -> Record:
        record = self._record(document, kind, document.data or b"", summary, reason)
        document.store.keep(record, document.data or b"")
        document.history.append(record)
        return record

    def _record(
        self, document: _Document, kind: Kind, data: bytes, summary: str, reason: str
    ) -> Record:
        return Record(
            id=next_id(document.history),
            at=self._clock(),
            kind=kind,
            summary=summary,
            reason=reason,
            sha256=sha256(data),
            size=len(data),
        )

    def _guard(self, document: _Document) -> Guard:
        return Guard(document.place, rules_for(document.place), document.history, self._clock())


def _write(document: _Document, record: Record, data: bytes, change: DocumentChange) -> Written:
    record.lines = change.difference.ranges[:_MOST_RANGES]
    head = document.history[-1]
    written = Written(
        path=document.place.name,
        version=record.id,
        sha256=record.sha256,
        previous_version=head.id,
        previous_sha256=document.sha256,
        summary=record.summary,
        reason=record.reason,
        lines=record.lines,
        diff=change.difference.short(),
        notes=[f"An edit made outside is kept as {head.id}."] if head.kind == "outside" else [],
    )
    document.store.replace(record, document.data, data)
    return written


def _reason(reason: str) -> str:
    if not reason.strip() or len(reason) > LONGEST_REASON or re.search("[\ud800-\udfff]", reason):
        raise InputError(f"Give a reason, in 1 to {LONGEST_REASON:,} characters of valid Unicode.")
    return reason.strip()


def _check_base(document: _Document, base: str | None) -> None:
    base = (base or "").strip().lower().removeprefix("sha256:")
    if not base or base == document.sha256:
        return
    known = [record.id for record in document.history if record.sha256 == base]
    raise RefusedError(
        f"base_sha256 is stale: it is the hash of {known[-1] if known else 'no stored version'}, "
        f"and the document is now {document.history[-1].id}, {document.sha256}. Read it again "
        "before you patch it."
    )
