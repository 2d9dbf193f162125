"""A decision's history for people to read: with what each step changed, and agents by name."""

from collections.abc import Sequence
from sqlite3 import Connection

from slipmark.ledger import kinds
from slipmark.ledger.access import Viewer
from slipmark.ledger.decisions import queries
from slipmark.ledger.decisions.queries import HistoryEvent
from slipmark.ledger.history import Step
from slipmark.ledger.kinds.decisions import DecisionEntry, ScopeFacts
from slipmark.ledger.log.entries import entry_at

_ANOTHER_CAUSED = {
    Step.SUPERSEDED: "Replaced by",
    Step.MAYBE_REVERSED: "Unresolved with",
    Step.KEPT_BOTH: "Kept beside",
}


def detailed_history(db: Connection, viewer: Viewer, decision: int) -> list[HistoryEvent]:
    """Return every step, oldest first. It names only the decisions that the viewer sees."""
    events = queries.history(db, viewer, decision)
    describer = _Describer(db, viewer, decision)
    for event in events:
        entry = kinds.typed(entry_at(db, event.seq))
        if kinds.is_about_decision(entry):
            event.detail = "; ".join(filter(None, describer.changes(event, entry))) or None
        event.actor_name = _agent_name(db, event.actor)
    return events


class _Describer:
    """Remembers the paths and replacements so far, to say only what a step changed."""

    def __init__(self, db: Connection, viewer: Viewer, decision: int) -> None:
        self._db, self._viewer, self._decision = db, viewer, decision
        self._scope: str | None = None
        self._replaces: str | None = None

    def changes(self, event: HistoryEvent, entry: DecisionEntry) -> list[str | None]:
        cause = entry.facts["decision"]
        if cause != self._decision:
            lead = _ANOTHER_CAUSED.get(Step(event.event))
            return [lead and self._named(lead, [cause])]
        match entry.kind:
            case "decision.proposed" | "decision.imported" | "decision.revised":
                return [
                    self._new_scope(entry.facts),
                    self._proposed(entry.facts.get("replaces", ())),
                ]
            case "decision.text_synced":
                parts = ", ".join(entry.facts.get("changed", ()))
                return [parts and f"Changed {parts}", self._new_scope(entry.facts)]
            case "decision.status_synced":
                status = entry.facts.get("status")
                replaced = self._named("Replaced", entry.facts.get("supersedes", ()))
                return [status and f"Its source says {status}", replaced]
            case "decision.scoped":
                return [self._new_scope(entry.facts)]
            case "decision.ratified":
                return [
                    self._named("Replaced", entry.facts.get("supersedes", ())),
                    self._named("Kept beside", entry.facts.get("kept", ())),
                    self._named("Unresolved with", entry.facts.get("unresolved", ())),
                ]
            case "decision.answered" if entry.facts.get("supersedes") or entry.facts.get("kept"):
                return [
                    self._named("Replaced", entry.facts.get("supersedes", ())),
                    self._named("Kept beside", entry.facts.get("kept", ())),
                ]
            case "decision.approved" | "decision.answered":
                return [
                    self._named("Chose to replace", entry.facts.get("chose_to_replace", ())),
                    self._named("Chose to keep", entry.facts.get("chose_to_keep", ())),
                ]
            case "decision.approval_withdrawn" | "decision.answer_undone":
                return [self._named("Restored", entry.facts.get("restores", ()))]
            case _:
                return []

    def _new_scope(self, facts: ScopeFacts) -> str | None:
        paths, repo = ", ".join(facts.get("paths", ())), facts.get("repo")
        before = self._scope
        self._scope = f"{paths or 'no files'} in {repo}" if repo else paths or None
        if self._scope == before:
            return None
        return f"Governs {self._scope or 'no files'}" + (f" (was {before})" if before else "")

    def _proposed(self, replaces: Sequence[int]) -> str | None:
        before, self._replaces = self._replaces, self._refs(replaces)
        if self._replaces == before:
            return None
        return f"Would replace {self._replaces or 'nothing'}" + (
            f" (was {before})" if before else ""
        )

    def _named(self, lead: str, ids: Sequence[int]) -> str | None:
        refs = self._refs(ids)
        return refs and f"{lead} {refs}"

    def _refs(self, ids: Sequence[int]) -> str | None:
        return ", ".join(each.ref for each in queries.several(self._db, self._viewer, ids)) or None


def _agent_name(db: Connection, actor: str | None) -> str | None:
    if not (actor and actor.startswith("token:")):
        return "an agent (local agent)" if actor == "agent:local" else None
    row = db.execute("SELECT name, owner FROM tokens WHERE 'token:' || id = ?", (actor,)).fetchone()
    if not (row and row["name"]):
        return "an agent"
    # A signed-in client chooses its own name, so it is known by its owner instead.
    name = f"personal-{row['owner']}" if row["owner"] else row["name"]
    return f"an agent ({name})"
