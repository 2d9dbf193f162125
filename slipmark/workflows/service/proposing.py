"""What an agent sends to propose a decision, and the draft that it becomes."""

from datetime import datetime

from pydantic import Field

from slipmark.errors import InputError
from slipmark.ledger import limits
from slipmark.ledger.decisions import queries
from slipmark.ledger.decisions.parts import RuledOut, read_from
from slipmark.ledger.decisions.point_in_time import parse_moment
from slipmark.ledger.decisions.proposals import Draft
from slipmark.workflows.service.arguments import Arguments, optional


class Option(Arguments):
    name: str
    why: str | None = None


class ProposalRequest(Arguments):
    statement: str = Field(description="The decision in one sentence that stands on its own.")
    reason: str | None = Field(default=None, description="Why, for the people who will decide.")
    paths: list[str] = Field(default=[], description="Files it would govern, like db/**.")
    repo: str | None = Field(default=None, description="OWNER/NAME, if the paths are in one.")
    ruled_out: list[Option | str] = optional([], "Options that it rejects or bans.")
    details: str | None = optional(None, "Longer text, such as a design note.")
    owner: str | None = optional(None, "Who is responsible for it: a Slack id or a name.")
    expires_at: str | None = optional(None, "When it stops binding, like 2027-03-01.")
    review_at: str | None = optional(None, "When to ask its owner if it still applies.")
    exception_to: int | str | None = optional(None, "The rule that it departs from, like D-12.")

    def draft(self, now: datetime) -> Draft:
        """Return the draft. The statement stays as written, and supplies any part not given."""
        from slipmark.engines.language import detection  # slow, and no question needs it

        limits.verbatim("statement", self.statement, limits.QUOTE)
        _, said = read_from(detection.read_parts(self.statement, now))
        options = [
            RuledOut(name=each) if isinstance(each, str) else RuledOut(**dict(each))
            for each in self.ruled_out
        ]
        expires_at = _time("expires_at", self.expires_at)
        if expires_at and expires_at <= now:
            raise InputError("`expires_at` has already passed; give a later time, or none.")
        rule = self.exception_to
        return Draft(
            self.statement,
            "agent",
            paths=self.paths,
            repo=self.repo,
            reason=self.reason,
            ruled_out=options or said.ruled_out,
            details=self.details,
            owner=self.owner,
            expires_at=expires_at or said.expires_at,
            review_at=_time("review_at", self.review_at) or said.review_at,
            exception_to=None if rule is None else queries.parse_ref(str(rule)),
        )


def _time(name: str, text: str | None) -> datetime | None:
    try:
        return parse_moment(text) if text else None
    except InputError as error:
        raise InputError(f"`{name}` is not a time. {error}") from None
