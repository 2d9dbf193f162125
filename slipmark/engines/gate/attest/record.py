"""Recording a verdict, bound to the bytes that it was given on."""

import json
import os
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal, NamedTuple

from slipmark.engines.gate.attest import checks, record_names
from slipmark.engines.gate.attest.filing import Filing
from slipmark.engines.gate.attest.renewal import Renewal, find_record
from slipmark.engines.gate.attest.superseding import Succession, objection_stands, outranks
from slipmark.engines.gate.checkout.mismatch_causes import missing_cause, portable_spelling
from slipmark.engines.gate.checkout.worktree import Checkout
from slipmark.engines.gate.model.conflicts import with_conflict_sides
from slipmark.engines.gate.model.decisions import (
    Decisions,
    DecisionsUnavailableError,
    reversal_warning,
    why_not_binding,
)
from slipmark.engines.gate.model.policy import KINDS, REASONS, WATCHED, Policy
from slipmark.engines.gate.model.records import (
    DELETED,
    DIRECTORY,
    EXTENDED,
    PASSING,
    PLAIN,
    RECORD_BYTES,
    VERDICTS,
    Entry,
    Record,
    parse_record,
)
from slipmark.engines.gate.policy.source import WORKING_TREE, load_policy
from slipmark.engines.gate.repo.paths import clean
from slipmark.engines.gate.repo.sparse import SparseError
from slipmark.engines.gate.repo.writing import check_target
from slipmark.engines.gate.signing.signers import Signers
from slipmark.errors import InputError

NAME_LENGTH = 200
NOTE_LENGTH = 100_000
MOST_DECISIONS = 100

_ANY_NAME = "record.json"
_PROSE = ("note", "reverse")


class Review(NamedTuple):
    """`context` of None follows the policy. `reverse` says why an own objection is withdrawn.

    With `mcp` the record is an agent's, includes its context and gets a name of its own. `renew`
    names a record that supplies whatever is left empty, `by` and `subjects` included.
    """

    by: str
    verdict: str
    subjects: Sequence[str]
    against: Sequence[str] = ()
    run: Sequence[str] = ()
    claims: Sequence[tuple[str, int]] = ()
    decisions: Sequence[str] = ()
    model: str | None = None
    harness: str | None = None
    kind: str | None = None
    note: str | None = None
    reason: str | None = None
    reverse: str | None = None
    acknowledge_hidden: bool = False
    context: bool | None = None
    digests: bool = False
    delta: bool = False
    sign: Literal["slipmark", "intoto"] | None = None
    directory: str = DIRECTORY
    out: str | None = None
    seconds: float = checks.SECONDS
    mcp: bool = False
    renew: str | None = None


class Attested(NamedTuple):
    """`record.name` is where it was written. `tails` has the end of each failed command."""

    record: Record
    warnings: list[str]
    tails: dict[str, list[str]]


def attest(
    root: Path, review: Review, environment: Mapping[str, str], decisions: Decisions | None = None
) -> Attested:
    """Raises a SlipmarkError, and writes nothing, where the verdict cannot be recorded."""
    if review.mcp:
        if review.run or review.sign or review.out or review.kind not in (None, "agent"):
            raise InputError("an agent's tool cannot run commands, sign or act as a person")
        review = review._replace(kind="agent", context=True)
    if review.renew is None:
        _check(review)
    return _Attesting(Checkout(root, environment), review, decisions).attest()


def _check(review: Review) -> None:
    if review.verdict not in VERDICTS:
        raise InputError(f"{review.verdict[:40]!r} is not a verdict; use {', '.join(VERDICTS)}")
    if not review.subjects:
        raise InputError("name at least one file that was reviewed")
    for what in ("by", "model", "harness", "reverse", "note"):
        text, limit = getattr(review, what), NOTE_LENGTH if what in _PROSE else NAME_LENGTH
        if text is not None and (len(text) > limit or (what != "note" and not text.strip())):
            raise InputError(f"`{what}` must have from 1 to {limit:,} characters")
    if not all(each.strip() for each in (*review.run, *(claim[0] for claim in review.claims))):
        raise InputError("a check's command is empty; give the command")
    if review.kind not in (None, *KINDS):
        raise InputError(f"the kind must be one of {', '.join(KINDS)}")
    if review.reason and (review.reason not in REASONS or review.kind != "human"):
        raise InputError(
            f"an override requires --kind human, and a --reason of {', '.join(REASONS)}"
        )
    if review.reason == "other" and not (review.note or "").strip():
        raise InputError("--reason other needs a --note that gives the reason")
    if review.delta and len(set(review.subjects)) > 1:
        raise InputError("--delta reviews one file's changes; give one --subject")
    if len(review.decisions) > MOST_DECISIONS:
        raise InputError(f"one verdict can cite {MOST_DECISIONS} decisions at most")


class _Attesting:
    def __init__(self, checkout: Checkout, review: Review, decisions: Decisions | None) -> None:
        self._checkout = checkout
        self._review = review
        self._decisions = decisions
        self._warnings: list[str] = []
        self._tails: dict[str, list[str]] = {}
        self._absent: set[str] = set()
        self._policy = self._checkout_policy()
        self._signers = Signers(self._policy.signatures.issuer, self._policy.signatures.trusted)
        named = (
            [] if review.renew is None else find_record(checkout, review.renew, review.directory)
        )
        usual = named[0].name if named else f"{review.directory}/{_ANY_NAME}"
        folder = check_target(checkout.root, usual if review.out is None else review.out, ".json")
        self._directory = os.path.relpath(folder.parent, checkout.root).replace(os.sep, "/")
        self._records = with_conflict_sides(checkout.tree, checkout.records(self._directory))
        self._renewed = named[0].name if named else None
        if named:
            self._renew(named)

    def _renew(self, named: Sequence[Record]) -> None:
        checkout, given = self._checkout, self._review
        present = {each.digest for each in self._records}
        self._records += [each for each in named if each.digest not in present]
        self._absent = {each.digest for each in named} - present
        succession = Succession(self._records, checkout, self._signers)
        renewal = Renewal(checkout, named, self._records, succession)
        self._review = renewal.complete(given, self._decisions, self._policy.unique_names)
        self._warnings += renewal.warnings
        if not given.subjects:
            terms = {"against": self._specs(), "decisions": self._citations, **self._context()}
            self._review = self._review._replace(subjects=renewal.narrowed(self._review, terms))
        _check(self._review)

    def _specs(self) -> list[dict[str, Any]]:
        return [self._describe(path, subject=False) for path in self._review.against]

    def attest(self) -> Attested:
        review, checkout = self._review, self._checkout
        subjects = [self._describe(path, subject=True) for path in review.subjects]
        against = self._specs()
        earlier = record_names.same_reviewer(
            self._records, review.by, {s["path"] for s in subjects}
        )
        if review.out is not None:
            record_names.occupants(checkout.root, review.out)
        cited = self._citations
        delta = self._delta(subjects[0]["path"]) if review.delta else None
        reverses = self._reversals(earlier)
        ran = self._checks([*subjects, *against])
        extended = {
            "kind": review.kind,
            "agent": self._agent() or None,
            "against": against or None,
            "checks": ran or None,
            **self._context(),
            "acknowledgedHidden": review.acknowledge_hidden or None,
            "decisions": cited or None,
            "reason": review.reason,
            "reverses": reverses or None,
            "review": delta and delta[1],
        }
        extended = {key: value for key, value in extended.items() if value is not None}
        loose = any("digests" in each for each in subjects)
        document: dict[str, Any] = {
            "schema": EXTENDED if extended or loose else PLAIN,
            "by": review.by,
            "verdict": review.verdict,
            "at": _time_after(earlier),
            "subjects": subjects,
            **extended,
            **({"note": review.note} if review.note else {}),
        }
        if review.sign:
            from slipmark.engines.gate.signing.signatures import sign

            document["signature"] = sign(document, review.sign, checkout.environment)
        record, replaced = self._file(document, delta[0] if delta else None)
        checkout.history.keep(record.subjects)
        self._warn_of_what_stands([e for e in earlier if e.name not in replaced], record)
        return Attested(record, self._warnings, self._tails)

    def _checkout_policy(self) -> Policy:
        checkout = self._checkout
        try:
            return load_policy(checkout.root, checkout.environment, policy_from=WORKING_TREE).policy
        except SparseError:
            raise
        except InputError as error:
            self._warnings.append(f"The policy was not applied: {error}.")
            return Policy()

    def _describe(self, typed: str, *, subject: bool) -> dict[str, Any]:
        checkout = self._checkout
        path = checkout.spelling(clean(typed))
        if digest := checkout.tree.digest(path):
            path = portable_spelling(checkout.tree, path)
            return {"path": path, "sha256": digest, **self._digests(path)}
        if digest := checkout.submodule_digest(path):
            return {"path": path, "sha256": digest, "submodule": True}
        if subject and checkout.state(path) == DELETED and self._once_existed(path):
            return {"path": path, "sha256": DELETED, "deleted": True}
        if checkout.tree.is_folder(path):
            raise InputError(f"{typed} is a folder; name each file that was reviewed")
        hint = missing_cause(checkout.tree, path) or "write its path from the working directory"
        raise InputError(f"there is no file {typed}; {hint}")

    def _once_existed(self, path: str) -> bool:
        named = any(each.path == path for record in self._records for each in record.subjects)
        return named or self._checkout.history.ever_tracked(path)

    def _digests(self, path: str) -> dict[str, Any]:
        if not self._review.digests and not self._policy.rules:
            return {}
        from slipmark.engines.gate.repo.digests import LOOSE_BYTES, loose_digests

        if self._checkout.tree.pointer_digest(path):
            return {}
        content = self._checkout.tree.read(path, LOOSE_BYTES) or b""
        same = sha256(content).hexdigest() == self._checkout.tree.digest(path)
        return {"digests": found} if same and (found := loose_digests(path, content)) else {}

    @cached_property
    def _citations(self) -> list[dict[str, str]]:
        if not self._review.decisions:
            return []
        if self._decisions is None:
            raise DecisionsUnavailableError("no ledger is in use here")
        standings = self._decisions.cite(self._review.decisions)
        for standing in standings:
            if standing.state != "binds":
                raise InputError(f"{why_not_binding(standing)}; cite only decisions that bind")
            if warning := reversal_warning(standing):
                self._warnings.append(warning)
            if standing.private:
                self._warnings.append(
                    f"{standing.citation.ref} is private, so the gate will refuse this verdict in "
                    "CI and for anyone outside its channel. To avoid that, attest again without it."
                )
        return [each._asdict() for each in dict.fromkeys(each.citation for each in standings)]

    def _delta(self, path: str) -> tuple[Record, dict[str, object]]:
        from slipmark.engines.gate.checkout.delta import diff_since

        difference = diff_since(self._checkout, self._records, path, self._review.by)
        earlier = difference.record
        if not earlier.passing or earlier.reason:
            raise InputError(
                f"{earlier.name} is not a pass, so a delta review cannot build on it; review all "
                f"of {path}"
            )
        return earlier, difference.as_review()

    def _reversals(self, earlier: Sequence[Record]) -> list[dict[str, str]]:
        review = self._review
        if review.reverse is None:
            return []
        found = [each for each in earlier if objection_stands(each, self._checkout)]
        if not found or review.verdict not in PASSING:
            raise InputError(
                f"--reverse is for a pass on files that {review.by} failed and that have not "
                "changed since; leave it out"
            )
        return [
            {"sha256": each.digest, "verdict": each.verdict, "why": review.reverse}
            for each in found
        ]

    def _checks(self, files: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
        review, checkout = self._review, self._checkout
        found = []
        for command in review.run:
            ran = checks.run_check(command, checkout.root, checkout.environment, review.seconds)
            found.append(ran.check)
            if ran.check["exitCode"]:
                self._tails[command] = ran.tail
        for command, code in review.claims:
            found.append({"command": command.strip(), "exitCode": code, "witnessed": False})
        failed = next((each for each in found if each["exitCode"]), None)
        if failed and review.verdict in PASSING:
            code = failed["exitCode"]
            late = " (the time limit, which --timeout raises)" if code == checks.TIMED_OUT else ""
            raise checks.CheckFailedError(
                f"`{failed['command']}` exited with {code}{late}, so nothing was recorded; fix "
                'that, or give the verdict "fail"',
                self._tails.get(failed["command"], []),
            )
        afterwards = Checkout(checkout.root, checkout.environment)
        for each in files if review.run else ():
            if afterwards.known_state(each["path"]) != each["sha256"]:
                raise InputError(
                    f"{each['path']} changed while the checks ran, so nothing was recorded; "
                    "review it as it is now"
                )
        return found

    def _agent(self) -> dict[str, str]:
        model = self._review.model or self._checkout.environment.get("SLIPMARK_MODEL", "").strip()
        named = {"model": model, "harness": self._review.harness}
        return {key: value for key, value in named.items() if value}

    def _context(self) -> dict[str, object]:
        review, guard = self._review, self._policy.context
        by_policy = guard is not None and review.kind != "human"
        if not (by_policy if review.context is None else review.context):
            return {}
        from slipmark.engines.gate.checkout.instruction_files import InstructionFiles

        globs = guard.files if guard else WATCHED
        # A check may have changed them since this checkout first hashed them.
        now = Checkout(self._checkout.root, self._checkout.environment)
        context = InstructionFiles(now.tree, now.repository, globs)
        return {"context": _listed(context.files), "imports": _listed(context.imports) or None}

    def _file(self, document: dict[str, Any], built_on: Record | None) -> tuple[Record, set[str]]:
        text = json.dumps(document, indent=2, ensure_ascii=False) + "\n"
        content = text.encode(errors="backslashreplace")
        if len(content) > RECORD_BYTES:
            raise InputError(f"the record would be over {RECORD_BYTES >> 20} MB; split the review")
        filing = Filing(
            self._checkout,
            self._signers,
            self._directory,
            [each for each in self._records if not self._absent or each.digest not in self._absent],
            self._policy.unique_names,
            self._review.mcp,
            self._review.out,
            self._renewed,
            built_on,
        )
        return filing.write(parse_record("", content))

    def _warn_of_what_stands(self, earlier: Sequence[Record], new: Record) -> None:
        succession = Succession([new], self._checkout, self._signers)
        paths = {each.path for each in new.subjects}
        for old in earlier:
            shared: list[Entry] = [each for each in old.subjects if each.path in paths]
            still_valid = old.passing and self._checkout.unchanged_since(old)
            if still_valid or succession.successor(old, shared[0]):
                continue
            if not outranks(new, old, self._signers):
                how = "only a signed verdict" if old.signed else "only a person's verdict"
            elif objection_stands(old, self._checkout):
                how = "the files have not changed, so only a pass with --reverse WHY"
            else:
                how = "it is dated later, so only `slipmark retire`"
            self._warnings.append(
                f'The earlier "{old.verdict}" in {old.name} still counts: {how} retires it.'
            )


def _listed(digests: Mapping[str, str]) -> list[dict[str, str]]:
    paths = sorted(digests, key=lambda path: (path.casefold(), path))
    return [{"path": path, "sha256": digests[path]} for path in paths]


def _time_after(earlier: Sequence[Record]) -> str:
    """Now, nudged past a verdict from the same instant or from a clock that runs a little fast."""
    now = datetime.now(UTC).timestamp()
    near = [each.time + 0.0015 for each in earlier if now - 1 < each.time < now + 60]
    moment = datetime.fromtimestamp(max([now, *near]), UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
