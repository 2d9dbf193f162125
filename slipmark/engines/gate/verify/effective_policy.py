"""The terms of one run: the policy, with what the caller's options add to it.

A pull request can edit the workflow that passes the options. So against a base's policy they only
tighten, and where they choose another policy or base, a note says so.
"""

from typing import NamedTuple

from slipmark.engines.gate.checkout.worktree import Checkout
from slipmark.engines.gate.model.options import Options
from slipmark.engines.gate.model.policy import SCOPES, Coverage, Policy
from slipmark.engines.gate.model.records import DIRECTORY
from slipmark.engines.gate.policy.source import AppliedPolicy, load_policy, pull_request_base
from slipmark.engines.gate.repo.globs import matches
from slipmark.engines.gate.signing.signers import Signers
from slipmark.errors import InputError


class EffectivePolicy(NamedTuple):
    """`base` is what changes are counted from. A path is ignored if every list matches it."""

    applied: AppliedPolicy
    policy: Policy
    signers: Signers
    base: str | None
    ignore_lists: list[tuple[str, ...]]
    notes: list[str]

    def ignores(self, path: str) -> bool:
        return all(matches(path, globs) for globs in self.ignore_lists)


def settle_terms(checkout: Checkout, options: Options) -> EffectivePolicy:
    _check(options)
    applied = _applied(checkout, options)
    policy, binding = applied.policy, applied.source == "base"
    notes = _departures(checkout, options, applied)

    signatures, given = policy.signatures, tuple(options.trusted_signers)
    listed = signatures.trusted if binding or not given else ()
    if options.require_signed and not given and not listed:
        raise InputError("--require-signed needs a signer: pass --trusted-signer, or list one")
    if listed and set(given) - set(listed):
        notes.append("--trusted-signer cannot add to the base's policy: a signer must be on both.")
    signers = Signers(signatures.issuer, listed, given, check=options.check_signatures)
    signatures = signatures._replace(require=signatures.require or options.require_signed)

    coverage = policy.coverage
    ignore_lists = [coverage.ignore if coverage else ()]
    if options.coverage and options.base:
        if options.ignore is not None:
            held = ignore_lists if binding and coverage else []
            if held and set(options.ignore) - set(held[0]):
                notes.append("--ignore cannot add to the base's policy: a path must match both.")
            ignore_lists = [*held, tuple(options.ignore)]
        coverage = (coverage or Coverage(options.base))._replace(base=options.base)

    scope = options.scope or policy.scope
    if binding and policy.scope == "all" and scope != "all":
        notes.append('--scope cannot loosen the base\'s policy, whose scope is "all".')
        scope = "all"
    policy = policy._replace(signatures=signatures, coverage=coverage, scope=scope)
    base = options.base or applied.ref or (coverage and coverage.base)
    base = base or pull_request_base(checkout.environment)
    return EffectivePolicy(applied, policy, signers, base, ignore_lists, notes)


def _check(options: Options) -> None:
    if options.coverage and options.base is None:
        raise InputError("--coverage needs --base, the branch that this one will merge into")
    if options.base is not None and options.base.strip() in ("", "HEAD", "@", "working-tree"):
        raise InputError(f"{options.base!r} is not a base; name a branch, like origin/main")
    if options.ignore and not options.coverage:
        raise InputError("--ignore only applies with --coverage diff; pass that too")
    if options.no_policy and options.policy_from is not None:
        raise InputError("--no-policy and --policy-from contradict each other; pass one")
    if options.scope not in (None, *SCOPES):
        raise InputError(f"the scope must be {' or '.join(SCOPES)}")
    if not all(each.strip() for each in options.trusted_signers):
        raise InputError("--trusted-signer is empty; give an identity pattern")


def _applied(checkout: Checkout, options: Options) -> AppliedPolicy:
    if options.policy is not None:
        return AppliedPolicy(options.policy)
    if options.no_policy:
        return AppliedPolicy()
    return load_policy(
        checkout.root,
        checkout.environment,
        policy_from=options.policy_from,
        base=options.base,
        repository=checkout.repository,
    )


def _departures(checkout: Checkout, options: Options, applied: AppliedPolicy) -> list[str]:
    def differs(one: str, other: str | None) -> bool:
        repository = checkout.repository
        if other is None or repository is None:
            return True
        return one != other and repository.commit(one) != repository.commit(other)

    notes = []
    target = pull_request_base(checkout.environment)
    if target and options.policy is None and differs(target, applied.ref):
        notes.append(
            f"The options set aside the policy of the pull request's base, {target}; that may "
            "have loosened the gate."
        )
    if applied.source == "base":
        coverage = applied.policy.coverage
        expected = coverage.base if coverage else applied.ref
        if options.base and expected and differs(options.base, expected):
            notes.append(
                f"Changes are counted from {options.base}, not from the policy's {expected}; that "
                "may have loosened the gate."
            )
        if applied.sha256 and checkout.root / options.directory != checkout.root / DIRECTORY:
            notes.append(f"Records were read from {options.directory}, and none from {DIRECTORY}.")
    return notes
