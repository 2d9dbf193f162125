"""What the gate needs to know of a team's decisions, from whoever keeps them."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, Protocol

from slipmark.engines.gate.model.records import Citation
from slipmark.errors import UnavailableError


class DecisionsUnavailableError(UnavailableError):
    """There is no ledger, or it did not answer."""

    def __init__(self, cause: object) -> None:
        super().__init__(f"cannot check decisions: {cause}")


class DecisionState(NamedTuple):
    """`unknown` is also a decision that the caller may not see, and another ledger's.

    `replacements` runs from the decision that superseded it to the latest, as far as visible.
    For an `unknown` one, `latest_binds` means that its number binds in another wording.
    """

    citation: Citation
    state: Literal["binds", "superseded", "retired", "unratified", "unknown"]
    statement: str | None = None
    replacements: tuple[str, ...] = ()
    latest_statement: str | None = None
    latest_binds: bool = False
    private: bool = False
    maybe_reversed: bool = False
    unresolved_with: tuple[str, ...] = ()

    @property
    def cite_instead(self) -> str | None:
        """The decision that a new review should cite in this one's place, which may be itself."""
        if self.state != "binds" and not self.latest_binds:
            return None
        return self.replacements[-1] if self.replacements else self.citation.ref


class Governing(NamedTuple):
    """A binding decision with gitignore-style paths, in one repository or in all."""

    citation: Citation
    statement: str
    paths: tuple[str, ...]
    repo: str | None = None


class Answers(NamedTuple):
    standings: Mapping[Citation, DecisionState]
    governing: Sequence[Governing] = ()


class Decisions(Protocol):
    """Both raise DecisionsUnavailableError when they cannot answer."""

    def cite(self, refs: Sequence[str]) -> list[DecisionState]:
        """How each decision stands today, with the citation for its present wording."""

    def look_up(self, citations: Sequence[Citation], governing: bool) -> Answers:
        """A standing for every citation and, if asked, the binding decisions that have paths."""


def why_not_binding(standing: DecisionState) -> str:
    ref = standing.citation.ref
    if standing.state == "unknown":
        return (
            f"{ref} is not a decision that this ledger shows you: it may be another ledger's, "
            "private, or reworded since"
        )
    if standing.state == "unratified":
        return f"{ref} is not ratified"
    if standing.state == "retired":
        return f"{ref} was retired, and nothing replaces it"
    if not standing.replacements:
        return f"{ref} was superseded by a decision that you cannot see"
    first, latest = standing.replacements[0], standing.replacements[-1]
    onwards = "" if first == latest else f", and since then by {latest}"
    ended = "" if standing.latest_binds else ", which no longer binds either"
    return f'{ref} was superseded by {first}{onwards} ("{standing.latest_statement}"){ended}'


def reversal_warning(standing: DecisionState) -> str | None:
    """Return the warning for a review that cites a decision which a later one may have reversed."""
    if not standing.maybe_reversed:
        return None
    others = ", ".join(standing.unresolved_with) or "a decision that you cannot see"
    return (
        f"{standing.citation.ref} may have been reversed: it is unresolved with {others}. Ask an "
        "approver to answer in Slack, since a review that cites it fails if it was replaced."
    )


def governed(paths: Sequence[str], decision: Governing, repo: str | None) -> list[str]:
    """Return the paths that a decision's own paths match."""
    from slipmark.util.gitignore import matches_gitignore

    if not applies_in(decision, repo):
        return []
    return [path for path in paths if matches_gitignore(path, decision.paths)]


def applies_in(decision: Governing, repo: str | None) -> bool:
    """Where the repository's name is not known, a decision that is tied to one still applies."""
    return not decision.repo or not repo or decision.repo.lower() == repo.lower()
