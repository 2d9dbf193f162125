"""Asking a person for a verdict on exact files, and their answer."""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from sqlite3 import Connection

from slipmark.errors import InputError, NotFoundError, RefusedError
from slipmark.ledger import limits
from slipmark.ledger.access import Actor, require_member
from slipmark.ledger.decisions.approvals import ButtonRequiredError, NotAnApproverError
from slipmark.ledger.kinds.base import How
from slipmark.ledger.kinds.pulls import (
    AnswerFacts,
    LapseFacts,
    RequestDenied,
    RequestEvent,
    RequestFacts,
    RequestFields,
    RequestSource,
    WithdrawalFacts,
)
from slipmark.ledger.log.entries import timestamp
from slipmark.ledger.pulls import answers, notifications, pull_queries
from slipmark.ledger.pulls.model import (
    Answer,
    File,
    LapseCause,
    PullRef,
    Request,
    RequestStatus,
    RequiredReview,
)
from slipmark.ledger.pulls.overrides import Authority
from slipmark.ledger.rules import ApprovalRule
from slipmark.ledger.slack import channels
from slipmark.ledger.store import Ledger, Transaction, next_number

MOST_FILES = 25  # as many as one card can show
MOST_CARDS = 8  # for one run; the rest are asked for as these are answered
LONGEST_PATH = 300
WAITS_FOR = timedelta(days=7)

_REFERENCE = re.compile(r"\s*(?:A-?)?([0-9]{1,15})\s*", re.IGNORECASE)
_SHA256 = re.compile(r"[0-9a-f]{64}")
_AN_AGENTS = "number IS NULL AND status != 'lapsed'"


def parse_ref(text: str) -> int:
    found = _REFERENCE.fullmatch(text)
    if not found:
        raise InputError("Name the request by the id that request_approval gave, like A-12.")
    return int(found[1])


def get(db: Connection, request: int) -> Request:
    found = pull_queries.requests(db, "id = ?", request)
    if not found:
        raise NotFoundError(f"There is no request A-{request}. Check the id.")
    return found[0]


def ask(ledger: Ledger, agent: Actor, summary: str, files: Sequence[File]) -> Request:
    """Make an agent's request, or return the one that it repeats.

    Its earlier requests on other bytes of the same files lapse, unless they were denied.
    """
    summary = limits.line("summary", summary, limits.STATEMENT)
    hashes = _checked(files)
    with ledger.writing() as tx:
        mine = pull_queries.requests(tx.db, f"asked_by = ? AND {_AN_AGENTS} ORDER BY id", agent.id)
        facts: RequestSource = {"by": agent.id, "owner": agent.owner}
        standing, _ = _earlier_denials(tx.db, facts, hashes)
        for earlier in reversed(mine):
            same = (earlier.summary, _hashes(earlier.files)) == (summary, hashes)
            if same and {each.seq for each in earlier.denials} == set(standing):
                return earlier
        for earlier in mine:
            _lapse_if_changed(tx, earlier, hashes)
        return _make(tx, facts, {"summary": summary, "asker": agent.name}, hashes, None)


def status(ledger: Ledger, agent: Actor, request: int, now_hashed: Mapping[str, str]) -> Request:
    """`now_hashed` is what the asker's files hash to now, as far as it can tell."""
    with ledger.writing() as tx:
        found = get(tx.db, request)
        is_theirs = found.asked_by == agent.id or (found.owner and found.owner == agent.owner)
        if not is_theirs:
            raise NotFoundError(f"There is no request {found.ref} of yours. Check the id.")
        _lapse_if_changed(tx, found, now_hashed)
        return get(tx.db, request)


def follow_run(tx: Transaction, ref: PullRef, needs: Sequence[RequiredReview]) -> None:
    """Keep a pull request's requests to what its latest run needs.

    `needs` also lists files that are already approved, so that those approvals stay.
    """
    standing = []
    for each in pull_queries.requests(
        tx.db, "repo = ? AND number = ? AND status != 'lapsed'", *ref
    ):
        if cause := _why_outdated(each, needs):
            lapse(tx, each, cause)
        else:
            standing.append(each)
    asked = {(each.rule, each.role, file) for each in standing for file in each.files}
    budget = MOST_CARDS - sum(each.status == "pending" for each in standing)
    for need in needs:
        files = [file for file in need.files if (need.rule, need.role, file) not in asked]
        facts: RequestSource = {
            "by": "server",
            "repo": ref.repo,
            "number": ref.number,
            "rule": need.rule,
            "role": need.role,
            "approvers": need.approvers,
            "quorum": need.quorum if need.quorum > 1 else None,
        }
        for start in range(0, len(files), MOST_FILES):
            if (budget := budget - 1) >= 0:
                _make(tx, facts, {}, _hashes(files[start : start + MOST_FILES]), ref)


def decide(
    ledger: Ledger,
    actor: Actor,
    authority: Authority,
    request: int,
    *,
    approve: bool,
    how: How = "button",
) -> Request:
    """Approve or deny. One denial refuses, and takes back the approvals given before it."""
    require_member(actor, "answer a request for approval")
    with ledger.writing() as tx:
        found = get(tx.db, request)
        rule = check_may_decide(tx.db, ledger, actor, authority, found)
        if found.status == "lapsed":
            raise RefusedError(f"{found.ref} has lapsed, so it can no longer be answered.")
        if actor.id in _people(found.approvals if approve else found.denials):
            return found
        deniers = _people(found.denials)
        if approve and deniers and (how == "reaction" or actor.id not in deniers):
            raise NotAnApproverError(
                f"{found.ref} was denied. Only whoever denied it can lift that, with Approve.",
                deniers,
            )
        if approve and how == "reaction" and rule.require_button:
            raise ButtonRequiredError(f"Here a reaction does not approve {found.ref}.")
        facts: AnswerFacts = {
            "request": request,
            "by": actor.id,
            "how": how,
            "follows": found.last_event,
            "leaves": _short_of_approval(found, actor.id) if approve else None,
        }
        tx.record("request.approved" if approve else "request.denied", facts, {"name": actor.name})
        _follow_answer(tx, found)
        return get(tx.db, request)


def withdraw(ledger: Ledger, actor: Actor, request: int) -> None:
    """Drop the approval of a ✅ that was removed. If too few remain, a rule asks again."""
    with ledger.writing() as tx:
        found = get(tx.db, request)
        given = {(each.by, each.how) for each in found.approvals}
        pull = found.pull and pull_queries.find_pull(tx.db, found.pull, tx.now)
        if (actor.id, "reaction") not in given or found.status == "lapsed":
            return
        if pull and pull.merged:
            return
        if found.status == "approved" and len(found.approvals) <= found.quorum:
            lapse(tx, found, "withdrawn", actor.id)
        else:
            facts: WithdrawalFacts = {
                "request": request,
                "by": actor.id,
                "follows": found.last_event,
            }
            tx.record("request.approval_withdrawn", facts)
        _follow_answer(tx, found)


def lapse(tx: Transaction, request: Request, cause: LapseCause, by: str | None = None) -> None:
    facts: LapseFacts = {
        "request": request.id,
        "follows": request.last_event,
        "cause": cause,
        "by": by,
    }
    tx.record("request.lapsed", facts)
    notifications.redraw_request(tx, request.id, request.pull)


def lapse_unanswered(tx: Transaction, ref: PullRef) -> None:
    """Nobody is waited for on a closed pull request."""
    for each in pull_queries.requests(
        tx.db, "repo = ? AND number = ? AND status = 'pending'", *ref
    ):
        lapse(tx, each, "closed")


def check_may_decide(
    db: Connection, ledger: Ledger, actor: Actor, authority: Authority, request: Request
) -> ApprovalRule:
    """Returns the rule of the channel where it is answered."""
    if request.pull is None:
        channel = channels.find(db, ledger.rules.review_channel) or ledger.rules.review_channel
        rule = ledger.rules.for_channel(channel)
        if not actor.viewer.sees_channel(db, channel):
            raise NotFoundError(f"There is no request {request.ref} that you can see.")
        if not rule.admits(actor.id, [request.owner or ""]):
            others = [each for each in rule.approvers if each != actor.id]
            raise NotAnApproverError(f"You are not an approver of {request.ref}.", others)
        return rule
    pull = pull_queries.get_pull(db, actor.viewer, request.pull, ledger.clock())
    named = not authority.aliases.isdisjoint(request.approvers)
    if not (named if request.approvers else authority.may_override()):
        who = "its rule's approvers" if request.approvers else "admins and overriders"
        raise NotAnApproverError(f"Only {who} can answer {request.ref}.", request.approvers)
    if authority.wrote(pull):
        raise RefusedError(f"You are the author of {pull.ref}, so someone else must answer.")
    if not pull.open:
        raise RefusedError(f"{pull.ref} is closed, so there is nothing to answer.")
    return ledger.rules.for_channel(pull.channel)


def expire(ledger: Ledger) -> None:
    """An agent's request that nobody answered in a week lapses."""
    due = "status = 'pending' AND number IS NULL AND at < ?"
    with ledger.reading() as db:
        if not pull_queries.requests(db, due, _week_before(ledger.clock())):
            return
    with ledger.writing() as tx:
        for request in pull_queries.requests(tx.db, due, _week_before(tx.now)):
            lapse(tx, request, "unanswered")


def record_shown(ledger: Ledger, request: int, channel: str, ts: str) -> None:
    with ledger.writing() as tx:
        tx.record("request.shown", {"request": request, "channel": channel, "ts": ts})


def card_of(db: Connection, request: int) -> tuple[str, str] | None:
    row = db.execute("SELECT channel, ts FROM requests WHERE id = ?", (request,)).fetchone()
    return (row["channel"], row["ts"]) if row["ts"] else None


def pending_cards(db: Connection, limit: int) -> list[tuple[str, str]]:
    rows = db.execute(
        """SELECT channel, ts FROM requests WHERE status = 'pending' AND ts IS NOT NULL
           ORDER BY id DESC LIMIT ?""",
        (limit,),
    )
    return [(channel, ts) for channel, ts in rows]


def on_card(db: Connection, channel: str, ts: str) -> Request | None:
    return next(iter(pull_queries.requests(db, "channel = ? AND ts = ?", channel, ts)), None)


def _week_before(now: datetime) -> str:
    return timestamp(now - WAITS_FOR)


def _checked(files: Sequence[File]) -> dict[str, str]:
    if not 1 <= len(files) <= MOST_FILES:
        raise InputError(f"A request takes from 1 to {MOST_FILES} files; split a larger one.")
    hashes: dict[str, str] = {}
    for file in files:
        if limits.line("path", file.path, LONGEST_PATH) != file.path:
            raise InputError("A path has a control character or stray spaces; rename the file.")
        if not _SHA256.fullmatch(file.sha256):
            raise InputError(f"The sha256 of {file.path} must be 64 lower-case hex digits.")
        if hashes.setdefault(file.path, file.sha256) != file.sha256:
            raise InputError(f"{file.path} is given with two hashes; give it once.")
    return hashes


def _hashes(files: Sequence[File]) -> dict[str, str]:
    return {file.path: file.sha256 for file in files}


def _make(
    tx: Transaction,
    facts: RequestSource,
    fields: RequestFields,
    hashes: Mapping[str, str],
    pull: PullRef | None,
) -> Request:
    number = next_number(tx.db, "requests")
    denials, related = _earlier_denials(tx.db, facts, hashes)
    made: RequestFacts = {
        **facts,
        "request": number,
        "files": [{"path": path, "sha256": digest} for path, digest in hashes.items()],
        "denials": denials,
        "related_denials": related,
    }
    tx.record("request.made", made, fields)
    notifications.redraw_request(tx, number, pull)
    return get(tx.db, number)


def _earlier_denials(
    db: Connection, source: RequestSource, hashes: Mapping[str, str]
) -> tuple[list[int], list[int]]:
    """Return the entries of the unlifted denials that stand against a new request, and the rest.

    A denial stands if the same approvers are asked about all of its files again. The rest were
    denials of some of these bytes.
    """
    rows = db.execute(
        """SELECT id FROM requests CROSS JOIN entries USING (seq)
           WHERE repo IS ? AND (decided_seq OR status = 'denied')
               AND json_extract(body, '$.facts.rule') IS ? AND EXISTS (
                   SELECT 1 FROM json_each(body, '$.facts.files')
                   WHERE json_extract(value, '$.sha256') IN (SELECT value FROM json_each(?)))""",
        (source.get("repo"), source.get("rule"), json.dumps(list(hashes.values()))),
    )
    stories = [pull_queries.request_entries(db, request) for (request,) in rows.fetchall()]
    stands: list[int] = []
    related: list[int] = []
    for made, events in stories:
        again = [hashes.get(each["path"]) == each["sha256"] for each in made.facts["files"]]
        same_people = list(made.facts.get("approvers", ())) == list(source.get("approvers", ()))
        for event in events if any(again) else ():
            if event.kind != "request.denied" or event.facts["request"] != made.facts["request"]:
                continue
            if not any(_lifts(other, event) for _, other in stories):
                (stands if all(again) and same_people else related).append(event.seq)
    return sorted(stands), sorted(related)


def _lifts(events: Sequence[RequestEvent], denial: RequestDenied) -> bool:
    return any(each.seq == denial.seq for each in events) and bool(answers.lifting(denial, events))


def _why_outdated(request: Request, needs: Sequence[RequiredReview]) -> LapseCause | None:
    need = next((n for n in needs if (n.rule, n.role) == (request.rule, request.role)), None)
    wanted = _hashes(need.files if need else [])
    if _has_changed(request, wanted):
        return "files"
    if need is None or any(file.path not in wanted for file in request.files):
        return "unneeded"
    return None if (need.approvers, need.quorum) == (request.approvers, request.quorum) else "rule"


def _short_of_approval(request: Request, by: str) -> RequestStatus | None:
    """Return the status that this person's approval leaves, unless that is `approved`."""
    if any(each.by != by for each in request.denials):
        return "denied"
    return "pending" if len(request.approvals) + 1 < request.quorum else None


def _people(given: Sequence[Answer]) -> list[str]:
    return [each.by for each in given]


def _follow_answer(tx: Transaction, request: Request) -> None:
    notifications.redraw_request(tx, request.id, request.pull)
    if request.pull:
        notifications.recheck(tx, request.pull, "approval")


def _has_changed(request: Request, hashes: Mapping[str, str]) -> bool:
    return any(hashes.get(file.path, file.sha256) != file.sha256 for file in request.files)


def _lapse_if_changed(tx: Transaction, request: Request, hashes: Mapping[str, str]) -> None:
    if request.status in ("pending", "approved") and _has_changed(request, hashes):
        lapse(tx, request, "files")
