"""The signature of `Transaction.record`: which facts and fields go with each kind."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Literal, overload

from slipmark.ledger.kinds import base, decisions, general, pulls
from slipmark.ledger.log.entries import Entry


class Recorder(ABC):
    @overload
    def record(self, kind: Literal["ledger.created"], facts: general.LedgerFacts) -> Entry: ...
    @overload
    def record(self, kind: Literal["ledger.restored"], facts: general.RestoreFacts) -> Entry: ...
    @overload
    def record(self, kind: Literal["key.rotated"], facts: general.KeyFacts) -> Entry: ...
    @overload
    def record(
        self, kind: Literal["text.erased"], facts: general.ErasureFacts, fields: base.ReasonField
    ) -> Entry: ...
    @overload
    def record(self, kind: Literal["workspace.linked"], facts: general.WorkspaceFacts) -> Entry: ...
    @overload
    def record(
        self, kind: Literal["channel.seen"], facts: general.ChannelFacts, fields: base.NameField
    ) -> Entry: ...
    @overload
    def record(
        self, kind: Literal["token.created"], facts: general.TokenFacts, fields: base.NameField
    ) -> Entry: ...
    @overload
    def record(self, kind: Literal["token.revoked"], facts: general.RevocationFacts) -> Entry: ...
    @overload
    def record(
        self,
        kind: Literal["activity.entered"],
        facts: general.ActivityFacts,
        fields: Mapping[str, str],
    ) -> Entry: ...
    @overload
    def record(
        self,
        kind: Literal["decision.proposed"],
        facts: decisions.ProposalFacts,
        fields: decisions.NewDecisionFields,
    ) -> Entry: ...
    @overload
    def record(
        self,
        kind: Literal["decision.imported"],
        facts: decisions.ImportFacts,
        fields: decisions.ImportFields,
    ) -> Entry: ...
    @overload
    def record(
        self,
        kind: Literal["decision.text_synced"],
        facts: decisions.TextSyncFacts,
        fields: decisions.TextSyncFields,
    ) -> Entry: ...
    @overload
    def record(
        self, kind: Literal["decision.status_synced"], facts: decisions.StatusSyncFacts
    ) -> Entry: ...
    @overload
    def record(
        self,
        kind: Literal["decision.revised"],
        facts: decisions.RevisionFacts,
        fields: decisions.WordingFields,
    ) -> Entry: ...
    @overload
    def record(
        self,
        kind: Literal["decision.approved"],
        facts: decisions.ApprovalFacts,
        fields: base.NameField,
    ) -> Entry: ...
    @overload
    def record(
        self,
        kind: Literal["decision.ratified"],
        facts: decisions.RatificationFacts,
        fields: base.NameField,
    ) -> Entry: ...
    @overload
    def record(
        self, kind: Literal["decision.approval_withdrawn"], facts: decisions.WithdrawalFacts
    ) -> Entry: ...
    @overload
    def record(
        self,
        kind: Literal["decision.contested"],
        facts: decisions.ActionFacts,
        fields: base.ReasonField,
    ) -> Entry: ...
    @overload
    def record(
        self, kind: Literal["decision.rejected", "decision.reopened"], facts: decisions.ActionFacts
    ) -> Entry: ...
    @overload
    def record(
        self,
        kind: Literal["decision.answered"],
        facts: decisions.AnswerFacts,
        fields: base.NameField,
    ) -> Entry: ...
    @overload
    def record(
        self, kind: Literal["decision.answer_undone"], facts: decisions.AnswerUndoFacts
    ) -> Entry: ...
    @overload
    def record(
        self,
        kind: Literal["decision.retirement_asked", "decision.retired"],
        facts: decisions.ActionFacts,
        fields: base.ReasonAndName,
    ) -> Entry: ...
    @overload
    def record(
        self, kind: Literal["decision.scope_asked", "decision.scoped"], facts: decisions.ScopeFacts
    ) -> Entry: ...
    @overload
    def record(
        self, kind: Literal["decision.keep_asked", "decision.kept"], facts: decisions.KeepFacts
    ) -> Entry: ...
    @overload
    def record(
        self, kind: Literal["decision.message_changed"], facts: decisions.MessageFacts
    ) -> Entry: ...
    @overload
    def record(
        self, kind: Literal["card.shown"], facts: decisions.CardFacts, fields: decisions.CardFields
    ) -> Entry: ...
    @overload
    def record(
        self, kind: Literal["run.recorded"], facts: pulls.RunFacts, fields: pulls.RunFields
    ) -> Entry: ...
    @overload
    def record(
        self, kind: Literal["pull.closed", "pull.reopened"], facts: pulls.PullFacts
    ) -> Entry: ...
    @overload
    def record(self, kind: Literal["pull.thread_opened"], facts: pulls.ThreadFacts) -> Entry: ...
    @overload
    def record(
        self,
        kind: Literal["override.granted"],
        facts: pulls.OverrideFacts,
        fields: base.ReasonAndName,
    ) -> Entry: ...
    @overload
    def record(
        self, kind: Literal["override.ended"], facts: pulls.OverrideEndFacts, fields: base.NameField
    ) -> Entry: ...
    @overload
    def record(
        self, kind: Literal["request.made"], facts: pulls.RequestFacts, fields: pulls.RequestFields
    ) -> Entry: ...
    @overload
    def record(self, kind: Literal["request.shown"], facts: pulls.RequestCardFacts) -> Entry: ...
    @overload
    def record(
        self,
        kind: Literal["request.approved", "request.denied"],
        facts: pulls.AnswerFacts,
        fields: base.NameField,
    ) -> Entry: ...
    @overload
    def record(self, kind: Literal["request.lapsed"], facts: pulls.LapseFacts) -> Entry: ...
    @overload
    def record(
        self, kind: Literal["request.approval_withdrawn"], facts: pulls.WithdrawalFacts
    ) -> Entry: ...
    @overload
    def record(
        self, kind: Literal["policy.changed"], facts: pulls.PolicyFacts, fields: pulls.PolicyFields
    ) -> Entry: ...
    @overload
    def record(
        self, kind: Literal["change.landed"], facts: pulls.LandingFacts, fields: pulls.LandingFields
    ) -> Entry: ...
    @overload
    def record(
        self, kind: Literal["rules.changed"], facts: pulls.RulesFacts, fields: pulls.RulesFields
    ) -> Entry: ...
    def record(
        self, kind: str, facts: Mapping[str, Any], fields: Mapping[str, Any] | None = None
    ) -> Entry:
        """Append an entry and apply it. Absent and empty values are left out of it.

        `facts` are permanent. Whatever a person wrote, or names them, belongs in `fields`.
        """
        return self._append(
            kind,
            {name: value for name, value in facts.items() if value not in (None, [], ())},
            {name: text for name, text in (fields or {}).items() if text},
        )

    @abstractmethod
    def _append(self, kind: str, facts: dict[str, Any], fields: dict[str, str]) -> Entry: ...
