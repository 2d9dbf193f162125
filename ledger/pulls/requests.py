"""Asking a person for a verdict on exact files, and their answer."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from sqlite3 import Connection

from slipmark.errors import InputError, NotFoundError, RefusedError
from slipmark.ledger import limits
from slipmark.ledger.access import Actor, require_member
from slipmark.ledger.decisions.approvals import ButtonRequiredError, NotAnApproverError
from slipmark.ledger.kinds.base import How
from slipmark.ledger.kinds.pulls import AnswerFacts, FileFact, RequestFields, RequestSource
from slipmark.ledger.log.entries import timestamp
from slipmark.ledger.pulls import notifications, pull_queries
from slipmark.ledger.pulls.model import File, PullRef, Request, RequiredReview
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
_AN_AGENTS = "number IS NULL AND status IN ('pending', 'approved')"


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
    """An agent's request. Its earlier ones on other bytes of the same files lapse."""
    summary = limits.line("summary", summary, limits.STATEMENT)
    hashes = _checked(files)
    with ledger.writing() as tx:
        mine = pull_queries.requests(tx.db, f"asked_by = ? AND {_AN_AGENTS}", agent.id)
        for earlier in mine:
            if (earlier.summary, _hashes(earlier.files)) == (summary, hashes):
                return earlier
        for earlier in mine:
            _lapse_if_changed(tx, earlier, hashes)
        facts: RequestSource = {"by": agent.id, "owner": agent.owner}
        return _make(tx, facts, {"summary": summary, "asker": agent.name}, hashes, None)


def status(ledger: Ledger, agent: Actor, request: int, now_hashed: Mapping[str, str]) -> Request:
    """`now_hashed` is what the asker's files hash to now, as far as it can tell."""
    with ledger.writing() as tx:
        found = get(tx.db, request)
        is_theirs = found.asked_by == agent.id or (found.owner and found.owner == agent.owner)
        if not is_theirs:
            raise NotFoundError(f"There is no request {found.ref} of yours. Check the id.")
        if found.status in ("pending", "approved"):
            _lapse_if_changed(tx, found, now_hashed)
        return get(tx.db, request)


def follow_run(tx: Transaction, ref: PullRef, needs: Sequence[RequiredReview]) -> None:
    """Keep a pull request's requests to what its latest run needs.

    `needs` also lists files that are already approved, so that those approvals stay.
    """
    wanted = {(need.rule, need.role, file) for need in needs for file in need.files}
    standing = []
    for each in pull_queries.requests(
        tx.db, "repo = ? AND number = ? AND status != 'lapsed'", *ref
    ):
        rule = next(
            (need for need in needs if (need.rule, need.role) == (each.rule, each.role)), None
        )
        same = wanted.issuperset((each.rule, each.role, file) for file in each.files)
        if same and rule and rule.approvers == each.approvers:
            standing.append(each)
        else:
            _lapse(tx, each)
    asked = {(each.rule, each.role, file) for each in standing for file in each.files}
    room = MOST_CARDS - sum(each.status == "pending" for each in standing)
    for need in needs:
        files = [file for file in need.files if (need.rule, need.role, file) not in asked]
        facts: RequestSource = {
            "by": "server",
            "repo": ref.repo,
            "number": ref.number,
            "rule": need.rule,
            "role": need.role,
            "approvers": need.approvers,
        }
        for start in range(0, len(files), MOST_FILES):
            if (room := room - 1) >= 0:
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
    """Approve or deny. An approver can also deny what was approved, to take that back."""
    require_member(actor, "answer a request for approval")
    with ledger.writing() as tx:
        found = get(tx.db, request)
        rule = check_may_decide(tx.db, ledger, actor, authority, found)
        wanted = "approved" if approve else "denied"
        if found.status == wanted:
            return found
        if found.status == "lapsed":
            raise RefusedError(f"{found.ref} has lapsed, so an answer to it would bind nothing.")
        if found.status == "denied" and (how == "reaction" or found.decided_by != actor.id):
            raise RefusedError(f"{found.ref} was denied. Whoever denied it can press Approve.")
        if approve and how == "reaction" and rule.require_button:
            raise ButtonRequiredError(f"Here a reaction does not approve {found.ref}.")
        facts: AnswerFacts = {"request": request, "by": actor.id, "how": how}
        tx.record("request.approved" if approve else "request.denied", facts, {"name": actor.name})
        notifications.redraw_request(tx, request, found.pull)
        if found.pull:
            notifications.recheck(tx, found.pull, "approval")
        return get(tx.db, request)


def withdraw(ledger: Ledger, actor: Actor, request: int) -> None:
    """Their ✅ is gone, so an approval that it gave lapses. A rule then asks again."""
    with ledger.writing() as tx:
        found = get(tx.db, request)
        if (found.status, found.decided_by, found.how) != ("approved", actor.id, "reaction"):
            return
        pull = found.pull and pull_queries.find_pull(tx.db, found.pull, tx.now)
        if pull and pull.merged:
            return
        _lapse(tx, found)
        if pull:
            notifications.recheck(tx, pull.ref, "approval")


def lapse_unanswered(tx: Transaction, ref: PullRef) -> None:
    """Nobody is waited for on a closed pull request."""
    for each in pull_queries.requests(
        tx.db, "repo = ? AND number = ? AND status = 'pending'", *ref
    ):
        _lapse(tx, each)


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
            _lapse(tx, request)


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
    files: list[FileFact] = [{"path": path, "sha256": digest} for path, digest in hashes.items()]
    tx.record("request.made", {**facts, "request": number, "files": files}, fields)
    notifications.redraw_request(tx, number, pull)
    return get(tx.db, number)


def _lapse_if_changed(tx: Transaction, request: Request, hashes: Mapping[str, str]) -> None:
    if any(hashes.get(file.path, file.sha256) != file.sha256 for file in request.files):
        _lapse(tx, request)


def _lapse(tx: Transaction, request: Request) -> None:
    tx.record("request.lapsed", {"request": request.id})
    notifications.redraw_request(tx, request.id, request.pull)
