"""Whose approval a channel requires."""

import re
from collections.abc import Collection
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

CHANNEL_ID = re.compile(r"[CG][A-Z0-9_]+")

UserId = Annotated[str, StringConstraints(pattern=r"^[UW][A-Z0-9_]+$")]
ChannelId = Annotated[str, StringConstraints(pattern=f"^{CHANNEL_ID.pattern}$")]


class ApprovalRule(BaseModel):
    """With no `approvers`, any full member of the workspace is one."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    approvers: tuple[UserId, ...] = ()
    required: int = Field(default=1, ge=1, le=20)
    exclude_author: bool = False
    require_button: bool = False

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.approvers and self.required > len(set(self.approvers)):
            raise ValueError(f"required is {self.required}, but fewer approvers are named")
        return self

    def admits(self, person: str, authors: Collection[str] = ()) -> bool:
        if self.exclude_author and person in authors:
            return False
        return not self.approvers or person in self.approvers

    def missing(self, votes: Collection[str], authors: Collection[str] = ()) -> int:
        return max(0, self.required - sum(self.admits(person, authors) for person in votes))

    def missing_for_change(self, backers: Collection[str]) -> int:
        """For retiring or rescoping, whose author is the approver who asks first.

        `exclude_author` then takes one more person, unless that is more than are named.
        """
        needed = self.required + self.exclude_author
        if self.approvers:
            needed = min(needed, len(set(self.approvers)))
        return max(0, needed - sum(map(self.admits, backers)))


class ApprovalRules(BaseModel):
    """A decision from no channel, such as an agent's, answers to `review_channel` (id or name)."""

    model_config = ConfigDict(frozen=True)

    default: ApprovalRule = ApprovalRule()
    channels: dict[ChannelId, ApprovalRule] = {}
    review_channel: str | None = None

    def for_channel(self, channel: str | None) -> ApprovalRule:
        return self.channels.get(channel or "", self.default)
