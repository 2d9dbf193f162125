"""Whose approval a channel requires."""

from collections.abc import Collection
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

UserId = Annotated[str, StringConstraints(pattern=r"^[UW][A-Z0-9_]+$")]
ChannelId = Annotated[str, StringConstraints(pattern=r"^[CG][A-Z0-9_]+$")]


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


class ApprovalRules(BaseModel):
    """A decision from no channel, such as an agent's, answers to `review_channel` (id or name)."""

    model_config = ConfigDict(frozen=True)

    default: ApprovalRule = ApprovalRule()
    channels: dict[ChannelId, ApprovalRule] = {}
    review_channel: str | None = None

    def for_channel(self, channel: str | None) -> ApprovalRule:
        return self.channels.get(channel or "", self.default)
