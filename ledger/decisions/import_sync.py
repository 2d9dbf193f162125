"""Brings imported decisions into line with a source that has changed, as recorded steps.

The aim is the state that a first import of today's source would give. What a person did in Slack
and what was erased come first, and a decision that the source no longer has is left alone.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from sqlite3 import Connection
from typing import TYPE_CHECKING, Any, cast

from slipmark.ledger import kinds, limits
from slipmark.ledger.access import EVERYTHING
from slipmark.ledger.decisions import pairs, parts, proposals, queries
from slipmark.ledger.decisions.status import BINDING, OPEN, RATIFIED, Status
from slipmark.ledger.history import Aspect, Step, changed_by, changes
from slipmark.ledger.kinds.decisions import (
    ImportFields,
    StatusSyncFacts,
    TextSynced,
    TextSyncFacts,
    TextSyncFields,
)
from slipmark.ledger.slack import cards
from slipmark.ledger.store import Transaction

if TYPE_CHECKING:
    from slipmark.ledger.decisions.imports import ImportRow

OPERATOR = "operator"

# A person's steps that say nothing about the decision's own wording or status.
_ASIDES = (
    *(Step.SCOPE_ASKED, Step.SCOPED, Step.RETIREMENT_ASKED, Step.RIVAL_PROPOSED, Step.RIVAL_GONE),
    *(Step.MAYBE_REVERSED, Step.ANSWERED, Step.KEPT_BOTH, Step.REPLACED_ANOTHER),
    *(Step.ANSWER_UNDONE, Step.KEEP_ASKED, Step.KEPT),
)


@dataclass(frozen=True)
class Match:
    """A row, and the decision that an earlier import made of it."""

    row: "ImportRow"
    decision: int
    origin: str
    fields: ImportFields
    author: str | None  # a Slack id


@dataclass
class Update:
    """The entries that one match calls for, and what the operator should know."""

    text: tuple[TextSyncFacts, TextSyncFields] | None = None
    status: StatusSyncFacts | None = None
    notes: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.text or self.status)

    def record(self, tx: Transaction) -> None:
        if self.text:
            tx.record("decision.text_synced", *self.text)
        if self.status:
            tx.record("decision.status_synced", self.status)
            cards.refresh(tx, self.status["decision"], *self.status["supersedes"])


class Sync:
    """Plans updates. `ids` has the decisions of the source's keys, and grows as rows are added.

    Without `everything`, only a status that the operator gave with --status is applied.
    """

    def __init__(
        self, rows: Sequence["ImportRow"], ids: Mapping[str, int], *, everything: bool
    ) -> None:
        self._ids, self._everything = ids, everything
        self._rows = {ids[row.key]: row for row in rows if row.key and row.key in ids}
        self._replaced = {
            key for row in rows if row.status in (BINDING, "superseded") for key in row.replaces
        }

    def plan(self, db: Connection, match: Match) -> Update:
        """Return what would bring a decision into line with its row. Read-only."""
        row, update = match.row, Update()
        stored = db.execute("SELECT * FROM decisions WHERE id = ?", (match.decision,)).fetchone()
        if stored["via"] != "import" or not (self._everything or row.status_from == "option"):
            return update
        steps = _steps_by_people(db, match.decision)
        act = next((step for step in reversed(steps) if step not in _ASIDES), None)
        status = self._status(row, stored)
        if self._everything and not _has_erased_text(db, match.decision):
            update.text = self._text(db, match, stored, status or stored["status"], steps)
        if act:
            is_new = status and status != _last_imported_status(db, match.decision)
            if is_new or (update.text and not changed_by(act) & Aspect.END):
                update.notes.append(
                    f"{row.place} differs from {queries.ref(match.decision)}, which stays as it "
                    f"is: a person acted on it in Slack ({act}). Change it there, or import a "
                    "record that replaces it."
                )
            update.text = status = None
        update.status = self._status_facts(db, match, stored, status, update)
        return update

    def _status(self, row: "ImportRow", stored: Mapping[str, Any]) -> Status | None:
        """Return the status to give the decision, or None to leave it as it is."""
        today = stored["status"]
        if row.status_from == "default" or (row.status in OPEN and today in OPEN):
            return None
        if stored["superseded_by"]:
            # It comes back only if its successor is in this source, and no longer replaces it.
            successor = self._rows.get(stored["superseded_by"])
            if not successor or not self._everything:
                return None
            stands = successor.status in RATIFIED or successor.status_from == "default"
            stays = stands and row.key in successor.replaces
            return None if stays and row.status not in ("retired", "rejected") else row.status
        # Its successor's entry will end it, so that the two are linked.
        is_replaced = row.key in self._replaced and row.status not in ("retired", "rejected")
        if is_replaced and today in (BINDING, "superseded"):
            return None
        return None if row.status == today else row.status

    def _status_facts(
        self,
        db: Connection,
        match: Match,
        stored: Mapping[str, Any],
        status: Status | None,
        update: Update,
    ) -> StatusSyncFacts | None:
        row, decision, today = match.row, match.decision, stored["status"]
        if not (status or self._everything):
            return None
        linked = queries.get(db, EVERYTHING, decision).replaces
        named = (self._ids[key] for key in row.replaces if key in self._ids)
        replaces = list(dict.fromkeys(each for each in named if each != decision))
        supersedes = []
        if {status or today, row.status} <= {BINDING, "superseded"}:
            for original in queries.several(db, EVERYTHING, replaces):
                if original.superseded_by or original.status in ("rejected", "retired"):
                    continue
                was_restored = Step.RESTORED in _steps_by_people(db, original.id)
                if was_restored or pairs.states(db, decision).get(original.id) == "kept":
                    update.notes.append(
                        f"{row.place} replaces {original.ref}, which a person kept."
                    )
                else:
                    supersedes.append(original.id)
        if set(_steps_by_people(db, decision)) & {Step.EDITED, Step.REPLACED_ANOTHER}:
            replaces = list(dict.fromkeys([*linked, *supersedes]))
        is_relinked = (status or today) in OPEN and set(replaces) != set(linked)
        if not (status or supersedes or is_relinked):
            return None
        return {
            "decision": decision,
            "by": OPERATOR,
            "revision": stored["revision"] + bool(update.text),
            "status": status,
            "replaces": replaces,
            "supersedes": supersedes,
        }

    def _text(
        self,
        db: Connection,
        match: Match,
        stored: Mapping[str, Any],
        status: Status,
        steps: list[Step],
    ) -> tuple[TextSyncFacts, TextSyncFields] | None:
        row, before = match.row, proposals.current_wording(db, match.decision)
        # A dry run has no id for a rule that is new, and none is 0.
        rule = self._ids.get(row.exception_to, 0) if row.exception_to else None
        # Reading a ratified decision confirms its inferred names, which is no change of text.
        before = replace(before, ruled_out=parts.read_ruled_out(stored["ruled_out"]))
        if Step.KEPT in steps:  # a person set its dates
            row = replace(row, expires_at=before.expires_at, review_at=before.review_at)
        edit = parts.edit(before, before.exception_to, row, rule)
        scope = (list(before.paths), before.repo)
        paths, repo = scope if Step.SCOPED in steps else (limits.paths(row.paths), row.repo)
        link, statement = match.fields["permalink"], match.fields["statement"]
        # A path on disk differs from one checkout to the next.
        if link == stored["permalink"] or (stored["permalink"] and str(link).startswith("file:")):
            link = None
        if not (edit.changed or link) and (statement, paths, repo) == (before.statement, *scope):
            return None
        facts: TextSyncFacts = {
            "decision": match.decision,
            "by": OPERATOR,
            "origin": match.origin,
            "author": match.author,
            "status": status,
            "revision": stored["revision"] + 1,
            "paths": paths,
            "repo": repo,
            "changed": edit.changed,
            **edit.facts,
        }
        # The author is repeated so that erasing what they wrote reaches this text too.
        fields: TextSyncFields = {
            "statement": statement,
            "permalink": link,
            "author": match.fields["author"],
            "imported_by": match.fields["imported_by"],
            **edit.fields,
        }
        return facts, fields


def later_origins(db: Connection) -> dict[str, int]:
    """Return the decisions by the names that their rows have had since they were reworded."""
    steps = db.execute(f"SELECT seq FROM history WHERE event = '{Step.TEXT_SYNCED}'").fetchall()
    entries = (kinds.read(db, seq, TextSynced) for (seq,) in steps)
    return {each.facts["origin"]: each.facts["decision"] for each in entries}


def _steps_by_people(db: Connection, decision: int) -> list[Step]:
    query = "SELECT event FROM history WHERE decision = ? AND actor != ? ORDER BY seq"
    return [Step(event) for (event,) in db.execute(query, (decision, OPERATOR))]


def _last_imported_status(db: Connection, decision: int) -> Status | None:
    query = "SELECT status FROM history WHERE decision = ? AND actor = ? ORDER BY seq DESC"
    found = db.execute(query, (decision, OPERATOR)).fetchone()
    return cast("Status", found[0]) if found else None


def _has_erased_text(db: Connection, decision: int) -> bool:
    """Return whether any of its wordings has lost a text. A whole record repeats all of them."""
    rows = db.execute(
        f"""SELECT json_extract(body, '$.fields'),
                   (SELECT json_group_array(name) FROM fields f WHERE f.seq = h.seq)
            FROM history h JOIN entries USING (seq)
            WHERE decision = ? AND {changes(Aspect.WORDING)}""",
        (decision,),
    )
    return any(
        json.loads(committed or "{}").keys() - {"imported_by", *json.loads(kept)}
        for committed, kept in rows
    )
