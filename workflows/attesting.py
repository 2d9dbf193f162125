"""The gate's two ties to the record: asking how decisions stand, and entering attestations.

Importing this is cheap: the ledger is loaded only once a decision is cited.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from engines.errors import SlipmarkError
from engines.gate.checkout import Checkout
from engines.gate.decisions import Answers, DecisionsUnavailableError, Governing, Standing
from engines.gate.records import Citation, Record
from workflows.workplace import Workplace

if TYPE_CHECKING:
    from engines.gate.attest import Attested, Review
    from ledger.activity import Activity
    from ledger.citations import Citable
    from workflows.desk import Desk

_NO_ENTRY = "0" * 64


class DeskDecisions:
    """The gate's `Decisions`, served by a desk that is opened on first use."""

    def __init__(self, desk: Callable[[], "Desk"]) -> None:
        self._desk = desk

    def cite(self, refs: Sequence[str]) -> list[Standing]:
        from ledger.decisions import parse_ref

        ids = [parse_ref(each.strip()) for given in refs for each in given.split(",")]
        known = self._ask(ids, governing=False)
        return [
            _standing(_citation(known[n]) if n in known else Citation(f"D-{n}", _NO_ENTRY), known)
            for n in ids
        ]

    def look_up(self, citations: Sequence[Citation], governing: bool) -> Answers:
        known = self._ask(sorted({_number(each) for each in citations}), governing)
        return Answers(
            {each: _standing(each, known) for each in citations},
            [
                Governing(_citation(each), each.statement, tuple(each.paths), each.repo)
                for each in known.values()
                if governing and each.status == "settled" and each.paths
            ],
        )

    def _ask(self, ids: list[int], governing: bool) -> dict[int, "Citable"]:
        from workflows.desk import Cited

        asked = Cited.parse({"decisions": ids, "governing": governing})
        try:
            return {each.id: each for each in self._desk().citations(asked).decisions}
        except SlipmarkError as error:
            raise DecisionsUnavailableError(error) from error


def attest_and_enter(
    workplace: Workplace, review: "Review", environment: Mapping[str, str]
) -> "Attested":
    """The file is the verdict: if the ledger does not take its entry, that is only a warning."""
    from engines.gate.attest import attest

    done = attest(workplace.root, review, environment, DeskDecisions(workplace.desk))
    checkout = Checkout(workplace.root, environment)
    warning = workplace.enter(lambda: _activity(done.record, checkout.repo_name()))
    return done._replace(warnings=[*done.warnings, warning]) if warning else done


def _activity(record: Record, repo: str | None) -> "Activity":
    from ledger.activity import MOST_SUBJECTS, Activity, Subject
    from ledger.limits import REASON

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


def _standing(citation: Citation, known: Mapping[int, "Citable"]) -> Standing:
    found = known.get(_number(citation))
    if found is None or found.entry != citation.entry:
        return Standing(citation, "unknown")
    if found.status == "settled":
        return Standing(citation, "binds", found.statement, private=found.private)
    if found.status != "superseded":
        state = found.status if found.status == "retired" else "unratified"
        return Standing(citation, state, found.statement)
    chain: list[Citable] = []
    while (later := known.get((chain[-1] if chain else found).superseded_by or 0)) is not None:
        if later in chain:
            break
        chain.append(later)
    latest = chain[-1] if chain else None
    return Standing(
        citation,
        "superseded",
        found.statement,
        tuple(f"D-{each.id}" for each in chain),
        latest.statement if latest else None,
        bool(latest and latest.status == "settled"),
    )
