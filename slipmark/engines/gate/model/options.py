"""What a caller can ask of `verify`."""

from collections.abc import Sequence
from typing import NamedTuple

from slipmark.engines.gate.model.policy import Policy, Rule
from slipmark.engines.gate.model.records import DIRECTORY


class Approval(NamedTuple):
    """A person's pass that the caller vouches for. It lapses when the file's hash changes.

    `sha256` is what a failure gave as its `sha256`; `roles` are those that the person has.
    """

    path: str
    sha256: str
    by: str
    roles: tuple[str, ...] = ()


class Options(NamedTuple):
    """`base` chooses the policy and defines the changes; `coverage` requires a review of each.

    An `ignore` of None keeps the policy's list. A `policy` is used in place of any file.
    Each of `rules` that matches applies, besides the policy's. With `claims_are_not_people`,
    only an approval or a trusted signature counts as a person.
    """

    directory: str = DIRECTORY
    require: Sequence[str] = ()
    base: str | None = None
    coverage: bool = False
    ignore: Sequence[str] | None = None
    scope: str | None = None
    require_signed: bool = False
    trusted_signers: Sequence[str] = ()
    policy_from: str | None = None
    no_policy: bool = False
    policy: Policy | None = None
    bytes_only: bool = False
    repo: str | None = None
    rules: Sequence[Rule] = ()
    approvals: Sequence[Approval] = ()
    claims_are_not_people: bool = False
    check_signatures: bool = True
    check_decisions: bool = True
