"""The gate's two ties to the record: asking how decisions stand, and entering attestations.

Importing this is cheap: the ledger is loaded only once a decision is cited.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from slipmark.engines.gate.checkout.worktree import Checkout
from slipmark.engines.gate.model.decisions import (
    Answers,
    DecisionState,
    DecisionsUnavailableError,
    Governing,
)
from slipmark.engines.gate.model.records import Citation, Record
from slipmark.errors import SlipmarkError
from slipmark.workflows.service.context import ToolContext

if TYPE_CHECKING:
    from slipmark.engines.gate.attest.record import Attested, Review
    from slipmark.ledger.activity import Activity
    from slipmark.ledger.decisions.citations import Citable
    from slipmark.workflows.service.ledger_api import LedgerApi

_NO_ENTRY = "0" * 64


class LedgerDecisions:
    """The gate's `Decisions`, served by a `LedgerApi` that is opened on first use."""

    def __init__(self, api: Callable[[], "LedgerApi"]) -> None:
        self._api = api

    def cite(self, refs: Sequence[str]) -> list[DecisionState]:
        from slipmark.ledger.decisions.queries import parse_ref

        ids = [parse_ref(each.strip()) for argument in refs for each in argument.split(",")]
        known = self._ask(ids, governing=False)
        return [
            _decision_state(
                _citation(known[n]) if n in known else Citation(f"D-{n}", _NO_ENTRY), known
            )
            for n in ids
        ]

    def look_up(self, citations: Sequence[Citation], governing: bool) -> Answers:
        known = self._ask(sorted({_number(each) for each in citations}), governing)
        return Answers(
            {each: _decision_state(each, known) for each in citations},
            [
                Governing(_citation(each), each.statement, tuple(each.paths), each.repo)
                for each in known.values()
                if governing and each.binds and each.paths
            ],
        )

    def _ask(self, ids: list[int], governing: bool) -> dict[int, "Citable"]:
        from slipmark.workflows.service.ledger_api import CitationsRequest

        asked = CitationsRequest.parse({"decisions": ids, "governing": governing})
        try:
            return {each.id: each for each in self._api().citations(asked).decisions}
        except SlipmarkError as error:
            raise DecisionsUnavailableError(error) from error


def attest_and_enter(
    context: ToolContext, review: "Review", environment: Mapping[str, str]
) -> "Attested":
    """The file is the verdict: if the ledger does not take its entry, that is only a warning."""
    from slipmark.engines.gate.attest.record import attest

    done = attest(context.root, review, environment, LedgerDecisions(context.api))
    checkout = Checkout(context.root, environment)
    warning = context.enter(lambda: _activity(done.record, checkout.repo_name()))
    return done._replace(warnings=[*done.warnings, warning]) if warning else done


def _activity(record: Record, repo: str | None) -> "Activity":
    from slipmark.ledger.activity import MOST_SUBJECTS, Activity, Subject
    from slipmark.ledger.limits import REASON

    details = {
        "by": record.by,
        "kind": record.kind,
        "model": record.model,
        "note": record.document.get("note"),
        "reverses": record.reverses and record.document["reverses"][0]["why"],
    }
    return Activity(
        kind="attestation",
        outcome=record.verdict,
        subjects=[
            Subject(path=_unicode(each.path), sha256=each.sha256)
            for each in record.subjects[:MOST_SUBJECTS]
        ],
        digest=record.digest,
        decisions=[_number(each) for each in record.decisions],
        repo=repo,
        details={name: _unicode(text)[:REASON] for name, text in details.items() if text},
    )


def _unicode(text: str) -> str:
    return text.encode(errors="replace").decode()


def _number(citation: Citation) -> int:
    return int(citation.ref.removeprefix("D-"))


def _citation(decision: "Citable") -> Citation:
    return Citation(f"D-{decision.id}", decision.entry)


def _decision_state(citation: Citation, known: Mapping[int, "Citable"]) -> DecisionState:
    found = known.get(_number(citation))
    if found is None or found.entry != citation.entry:
        reworded = found is not None and found.status == "settled" and not found.private
        return DecisionState(citation, "unknown", latest_binds=reworded)
    if found.binds:
        return DecisionState(
            citation,
            "binds",
            found.statement,
            private=found.private,
            maybe_reversed=found.maybe_reversed,
            unresolved_with=tuple(f"D-{each}" for each in found.unresolved_with),
        )
    if found.status != "superseded":
        state = found.status if found.status == "retired" else "unratified"
        return DecisionState(citation, state, found.statement)
    chain: list[Citable] = []
    while (later := known.get((chain[-1] if chain else found).superseded_by or 0)) is not None:
        if later in chain:
            break
        chain.append(later)
    latest = chain[-1] if chain else None
    return DecisionState(
        citation,
        "superseded",
        found.statement,
        tuple(f"D-{each.id}" for each in chain),
        latest.statement if latest else None,
        bool(latest and latest.binds),
    )
