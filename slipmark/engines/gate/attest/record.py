"""Recording a verdict, bound to the bytes that it was given on."""

import json
import os
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal, NamedTuple

from slipmark.engines.gate.attest import checks, record_names
from slipmark.engines.gate.attest.superseding import Succession, objection_stands, outranks
from slipmark.engines.gate.checkout.mismatch_causes import missing_cause, portable_spelling
from slipmark.engines.gate.checkout.worktree import Checkout
from slipmark.engines.gate.model.decisions import (
    Decisions,
    DecisionsUnavailableError,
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
    load_records,
    parse_record,
    readable,
)
from slipmark.engines.gate.policy.source import WORKING_TREE, load_policy
from slipmark.engines.gate.repo.paths import Tree, clean
from slipmark.engines.gate.repo.writing import check_target, write_inside
from slipmark.engines.gate.signing.signers import Signers
from slipmark.errors import InputError

NAME_LENGTH = 200
NOTE_LENGTH = 100_000
MOST_DECISIONS = 100

_PROSE = ("note", "reverse")


class Review(NamedTuple):
    """`context` of None follows the policy. `reverse` says why an own objection is withdrawn.

    With `mcp` the record is an agent's, holds its context, gets a name of its own and replaces
    nothing.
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


class Attested(NamedTuple):
    """`record.name` is where it was written. `tails` holds the end of each failed command."""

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
        raise InputError(f"an override takes --kind human, and a --reason of {', '.join(REASONS)}")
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
        self._policy = self._checkout_policy()
        self._signers = Signers(self._policy.signatures.issuer, self._policy.signatures.trusted)
        first = f"{review.directory}/{record_names.usual_name(review.by, 'x')}"
        folder = check_target(checkout.root, first if review.out is None else review.out, ".json")
        self._directory = os.path.relpath(folder.parent, checkout.root).replace(os.sep, "/")
        self._records = readable(load_records(checkout.tree, self._directory))

    def attest(self) -> Attested:
        review, checkout = self._review, self._checkout
        subjects = [self._describe(path, subject=True) for path in review.subjects]
        against = [self._describe(path, subject=False) for path in review.against]
        earlier = record_names.same_reviewer(
            self._records, review.by, {s["path"] for s in subjects}
        )
        if review.out is not None:
            record_names.occupant(checkout.root, review.out)
        cited = self._citations()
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
        record = self._file(document, delta[0] if delta else None)
        checkout.history.keep(record.subjects)
        self._warn_of_what_stands(earlier, record)
        return Attested(record, self._warnings, self._tails)

    def _checkout_policy(self) -> Policy:
        checkout = self._checkout
        try:
            return load_policy(checkout.root, checkout.environment, policy_from=WORKING_TREE).policy
        except InputError as error:
            self._warnings.append(f"The policy was not applied: {error}.")
            return Policy()

    def _describe(self, typed: str, *, subject: bool) -> dict[str, Any]:
        checkout = self._checkout
        path = clean(typed)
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

        content = self._checkout.tree.read(path, LOOSE_BYTES) or b""
        same = sha256(content).hexdigest() == self._checkout.tree.digest(path)
        return {"digests": found} if same and (found := loose_digests(path, content)) else {}

    def _citations(self) -> list[dict[str, str]]:
        if not self._review.decisions:
            return []
        if self._decisions is None:
            raise DecisionsUnavailableError("no ledger is in use here")
        standings = self._decisions.cite(self._review.decisions)
        for standing in standings:
            if standing.state != "binds":
                raise InputError(f"{why_not_binding(standing)}; cite only decisions that bind")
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
            raise InputError(f"{earlier.name} is no pass to build on; review all of {path}")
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
                f"`{failed['command']}` exited with {code}{late}, so nothing was recorded; mend "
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
        context = InstructionFiles(Tree(self._checkout.root), self._checkout.repository, globs)
        return {"context": _listed(context.files), "imports": _listed(context.imports) or None}

    def _file(self, document: dict[str, Any], built_on: Record | None) -> Record:
        review, checkout = self._review, self._checkout
        text = json.dumps(document, indent=2, ensure_ascii=False) + "\n"
        content = text.encode(errors="backslashreplace")
        if len(content) > RECORD_BYTES:
            raise InputError(f"the record would be over {RECORD_BYTES >> 20} MB; split the review")
        record, old = parse_record("", content), None
        if review.mcp:
            path = f"{self._directory}/{record_names.mcp_name(review.by, content)}"
            if (there := record_names.occupant(checkout.root, path)) and there.content != content:
                raise InputError(f"{path} is already there; attest again")
        elif review.out is None:
            path, old = record_names.free_name(record, self._directory, checkout, self._signers)
        else:
            path, old = review.out, record_names.occupant(checkout.root, review.out)
            if old and (why := record_names.why_keep(old, record, checkout, self._signers)):
                raise InputError(f"{path} is not replaced, because {why}; choose another --out")
        # An objection that is answered leaves a trace, and a delta needs what it builds on.
        for each in filter(None, (built_on, old if old and not old.passing else None)):
            record_names.archive(checkout.root, each.name, each.content)
        target = write_inside(checkout.root, path, content, ".json")
        if built_on and not review.mcp and not (checkout.root / built_on.name).samefile(target):
            self._remove_if_replaced(built_on, record)
        return record._replace(name=os.path.relpath(target, checkout.root).replace(os.sep, "/"))

    def _remove_if_replaced(self, old: Record, new: Record) -> None:
        if not record_names.why_keep(old, new, self._checkout, self._signers):
            (self._checkout.root / old.name).unlink()

    def _warn_of_what_stands(self, earlier: Sequence[Record], new: Record) -> None:
        succession = Succession([new], self._checkout, self._signers)
        paths = {each.path for each in new.subjects}
        for old in earlier:
            shared: list[Entry] = [each for each in old.subjects if each.path in paths]
            holds = old.passing and self._checkout.unchanged_since(old)
            if holds or old.name == new.name or succession.successor(old, shared[0]):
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
