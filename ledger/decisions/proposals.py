"""Proposing a decision and rewording it. Nothing here makes anything binding."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from sqlite3 import Connection

from slipmark.errors import InputError, RefusedError
from slipmark.ledger import limits
from slipmark.ledger.access import EVERYTHING, Actor, Viewer, reaches_audience, require_member
from slipmark.ledger.decisions import exceptions, parts, queries, replaced_choices
from slipmark.ledger.decisions.parts import OptionalParts, RuledOut
from slipmark.ledger.decisions.queries import WAITS_FOR, Decision
from slipmark.ledger.decisions.related import Related, Source
from slipmark.ledger.decisions.related import related as related
from slipmark.ledger.decisions.reversals import binding_today
from slipmark.ledger.decisions.status import BINDING
from slipmark.ledger.decisions.topics import Topics
from slipmark.ledger.kinds.decisions import (
    LinkFacts,
    MessageState,
    NewDecisionFields,
    ProposalFacts,
    RevisionFacts,
    Via,
)
from slipmark.ledger.slack import cards
from slipmark.ledger.store import Ledger, Transaction

OFFERED = 3


@dataclass(frozen=True)
class Draft(OptionalParts):
    """`origin` names the event behind it, so that handling one twice proposes once."""

    statement: str
    via: Via
    origin: str | None = None
    channel: str | None = None
    quote: str | None = None
    permalink: str | None = None
    message_ts: str | None = None
    thread_ts: str | None = None
    author: str | None = None
    confidence: float | None = None
    paths: Sequence[str] = ()
    repo: str | None = None
    exception_to: int | None = None
    reverses: bool = False  # it takes back what its thread had decided
    replaces: int | None = None  # a person's own choice, in place of the matcher's


@dataclass(frozen=True)
class Proposed:
    """`new` is false when the same words were already proposed or already bind."""

    decision: Decision
    may_replace: list[Decision]
    new: bool


@dataclass(frozen=True)
class Wording(OptionalParts):
    """All that an edit can change, and all that an approval covers."""

    statement: str
    paths: Sequence[str] = ()
    repo: str | None = None
    replaces: Sequence[int] = ()
    exception_to: int | None = None


def propose(
    ledger: Ledger,
    actor: Actor,
    draft: Draft,
    *,
    audience: Viewer | None = None,
    imported_by: str | None = None,
) -> Proposed:
    """`audience` is who will read the card: it is only tied to decisions that they all see."""
    statement = limits.line("statement", draft.statement, limits.STATEMENT)
    # A person is always recorded by id, which is what `exclude_author` goes by.
    by_name = actor.name and actor.kind in ("agent", "bot", "operator")
    author = draft.author or actor.owner or (None if by_name else actor.id)
    paths, repo = limits.paths(draft.paths), limits.repo(draft.repo)
    fields: NewDecisionFields = {
        "statement": statement,
        "quote": draft.quote and limits.verbatim("quote", draft.quote, limits.QUOTE),
        "permalink": draft.permalink and limits.verbatim("link", draft.permalink, limits.PERMALINK),
        "author": None if author else actor.name,
        "imported_by": imported_by,
        **parts.entry_fields(draft),
    }
    viewer = audience or actor.viewer
    source = Source(
        draft.channel, draft.thread_ts, draft.author or actor.id, draft.quote, draft.reverses
    )
    near = related(ledger, viewer, statement, source=source)
    with ledger.writing() as tx:
        known = queries.with_origin(tx.db, draft.origin) if draft.origin else None
        same = same_words(tx, viewer, statement, draft.channel)
        if same and not known and not _adds_to(queries.get(tx.db, EVERYTHING, same), draft):
            known = same
        decision = known or queries.next_id(tx.db)
        if not known:
            likely = _preselected(tx.db, viewer, statement, source, near)
            chosen = _replaceable(tx.db, draft.channel, list(filter(None, [draft.replaces, same])))
            likely, rule = _replaced_and_rule(tx.db, viewer, draft, chosen[:1], likely, near)
            links = _links(tx, decision, draft.channel, likely, _without(near, rule))
            if likely and not paths:
                paths, repo = _inherited_scope(tx.db, draft, likely[0])
            facts: ProposalFacts = {
                "decision": decision,
                "by": actor.id,
                "via": draft.via,
                "origin": draft.origin,
                "channel": draft.channel,
                "message_ts": draft.message_ts,
                "thread_ts": draft.thread_ts,
                "author": author,
                "confidence": None if draft.confidence is None else round(draft.confidence * 100),
                "paths": paths,
                "repo": repo,
                **links,
                **parts.entry_facts(draft, rule),
            }
            asked = [*likely, *links["may_replace"]]
            inferred = replaced_choices.infer(tx.db, statement, draft.channel, asked)
            options = replaced_choices.added_to(draft.ruled_out, inferred)
            fields["ruled_out"] = parts.ruled_out_json(options)
            tx.record("decision.proposed", facts, fields)
            cards.refresh(tx, decision)
        found = queries.get(tx.db, viewer, decision)
        offered = [each for each in near.possible if each != decision]
        offered = _replaceable(tx.db, draft.channel, offered)[:OFFERED]
        return Proposed(found, queries.several(tx.db, viewer, offered), new=not known)


def revise(
    ledger: Ledger, actor: Actor, decision: int, revision: int, wording: Wording
) -> Decision:
    """Reword an open proposal. That clears its approvals, objections and lost rivalries.

    An edit that changes nothing is not recorded, unless it is needed to end a lost rivalry.
    """
    require_member(actor, "edit a proposal")
    statement = limits.line("statement", wording.statement, limits.STATEMENT)
    paths, repo = limits.paths(wording.paths), limits.repo(wording.repo)
    if len(wording.replaces) > limits.REPLACES:
        raise InputError(f"One decision can replace {limits.REPLACES} others at most.")
    near = related(ledger, actor.viewer, statement, besides=decision)
    with ledger.writing() as tx:
        found = open_proposal(tx.db, actor, decision, revision)
        replaces = sorted(set(wording.replaces))
        for replaced in replaces:
            check_replaceable(tx.db, actor.viewer, found, replaced)
        if rule := wording.exception_to:
            exceptions.check_rule(tx.db, actor.viewer, found.channel, rule, replaces)
        before = current_wording(tx.db, decision)
        edit = parts.edit(before, before.exception_to, wording, wording.exception_to)
        said = (before.statement, list(before.paths), before.repo, sorted(before.replaces))
        unchanged = said == (statement, paths, repo, replaces) and not edit.changed
        if unchanged and (found.objections or not _lost_to_hidden_or_ended(tx.db, actor, decision)):
            return found
        cards.refresh(tx, decision)
        links = _links(tx, decision, found.channel, replaces, _without(near, rule))
        # Whoever takes a decision out of "Replaces" has answered the question about it.
        links["may_replace"] = [n for n in links["may_replace"] if n not in before.replaces]
        asked = [*replaces, *links["may_replace"]]
        options = _options_after_edit(tx.db, found, before, wording, asked)
        before = replace(before, ruled_out=replaced_choices.stored(tx.db, decision))
        edit = parts.edit(before, before.exception_to, replace(wording, ruled_out=options), rule)
        facts: RevisionFacts = {
            "decision": decision,
            "by": actor.id,
            "revision": revision + 1,
            "paths": paths,
            "repo": repo,
            **links,
            **edit.facts,
            "changed": edit.changed,
        }
        tx.record("decision.revised", facts, {"statement": statement, **edit.fields})
        cards.refresh(tx, decision)
        return queries.get(tx.db, actor.viewer, decision)


def _options_after_edit(
    db: Connection, found: Decision, before: Wording, wording: Wording, asked: Sequence[int]
) -> list[RuledOut]:
    """Return the edited options, with the replaced choices that the editor did not take out."""
    offered = replaced_choices.infer(db, before.statement, found.channel, before.replaces)
    declined = {each.name for each in offered} - {each.name for each in wording.ruled_out}
    inferred = replaced_choices.infer(db, wording.statement, found.channel, asked)
    return replaced_choices.added_to(wording.ruled_out, inferred, declined)


def _lost_to_hidden_or_ended(db: Connection, actor: Actor, decision: int) -> bool:
    """Return whether it lost to a rival that its card can offer no buttons for."""
    rivals = queries.several(db, EVERYTHING, queries.get(db, EVERYTHING, decision).rivals)
    for each in rivals:
        today = [found.id for found in binding_today(db, [each.id])]
        if (each.binds or each.status == "superseded") and not queries.several(
            db, actor.viewer, today
        ):
            return True
    return False


def current_wording(db: Connection, decision: int) -> Wording:
    """Return all that a decision says now, for an edit to start from. Nothing in it is hidden."""
    found = queries.with_details(db, queries.get(db, EVERYTHING, decision))
    return Wording(
        found.statement,
        found.paths,
        found.repo,
        found.replaces,
        found.exception_to,
        **parts.copy_from(found),
    )


def replaceable_by(
    ledger: Ledger, viewer: Viewer, decision: Decision, limit: int
) -> list[Decision]:
    """Settled decisions that a proposal could replace: the likeliest, then the latest."""
    ledger.index.catch_up()
    with ledger.reading() as db:
        topics = Topics(db, viewer, ledger.index)
        linked = [*decision.replaces, *filter(None, [decision.exception_to]), *decision.rivals]
        ids = [topics.today(each) for each in linked]
        ids += [rival.topic for rival in topics.rivals(decision.statement, besides=decision.id)]
        ids += ledger.index.nominate(db, viewer, decision.statement)
        ids += [each.id for each in queries.newest(db, viewer, [BINDING], limit=limit)]
        allowed = _replaceable(db, decision.channel, list(dict.fromkeys(ids)))
        return queries.several(db, viewer, allowed[:limit])


def record_message_change(ledger: Ledger, channel: str, ts: str, state: MessageState) -> None:
    """Note that a source message was edited or deleted. What binds stays as it is."""
    with ledger.reading() as db:
        if not queries.from_message(db, EVERYTHING, channel, ts):
            return
    with ledger.writing() as tx:
        for found in queries.from_message(tx.db, EVERYTHING, channel, ts):
            if found.message_state not in (state, "deleted"):
                tx.record("decision.message_changed", {"decision": found.id, "state": state})
                cards.refresh(tx, found.id)


def open_proposal(db: Connection, actor: Actor, decision: int, revision: int | None) -> Decision:
    """The proposal that an action is for, provided that it is still as the actor saw it."""
    found = queries.get(db, actor.viewer, decision)
    if not found.is_open:
        ending = " It ends only by being replaced or retired." if found.binds else ""
        raise RefusedError(f"{found.ref} is already {found.status}.{ending}")
    if revision is not None and revision != found.revision:
        raise RefusedError(
            f"{found.ref} was edited after you saw it. Read it again, then use its new buttons."
        )
    return found


def check_replaceable(db: Connection, viewer: Viewer, proposal: Decision, replaced: int) -> None:
    visible = queries.several(db, viewer, [replaced])
    if not visible:
        raise RefusedError(
            f"{proposal.ref} would replace a decision that you cannot see. Leave it to a member "
            "of that decision's channel, or press Edit so that it replaces nothing."
        )
    original = visible[0]
    if not original.binds:
        raise RefusedError(
            f"{proposal.ref} cannot replace {original.ref}, which is {original.status}. "
            "Press Edit and choose what it replaces now."
        )
    if not reaches_audience(db, proposal.channel, original.channel):
        raise RefusedError(
            f"{proposal.ref} is private, so people who follow {original.ref} could not see what "
            f"replaced it. Propose the change where {original.ref} was decided."
        )


def _replaceable(db: Connection, channel: str | None, ids: Sequence[int]) -> list[int]:
    return [
        each.id
        for each in queries.several(db, EVERYTHING, ids)
        if each.binds and reaches_audience(db, channel, each.channel)
    ]


def _preselected(
    db: Connection, viewer: Viewer, statement: str, source: Source, near: Related
) -> list[int]:
    """Return what a plain approval will replace: what it restates, and what it plainly replaces."""
    restated = [each.id for each in _with_words(db, viewer, statement) if each.maybe_reversed]
    restated = _replaceable(db, source.channel, restated)
    likely = _replaceable(db, source.channel, [n for n in near.likely if n not in restated])
    named = [n for n in likely if n in queries.refs_in(f"{statement} {source.quote or ''}")]
    return [*(named or likely[:1]), *restated][: limits.REPLACES]


def _adds_to(same: Decision, draft: Draft) -> bool:
    """Return whether a draft with a decision's words would still change what is in force."""
    names = {each.name.casefold() for each in same.ruled_out}
    return draft.via != "import" and bool(
        draft.replaces
        or draft.expires_at not in (None, same.expires_at)
        or draft.exception_to not in (None, same.exception_to)
        or any(each.name.casefold() not in names for each in draft.ruled_out)
    )


def _replaced_and_rule(
    db: Connection,
    viewer: Viewer,
    draft: Draft,
    chosen: list[int],
    likely: list[int],
    near: Related,
) -> tuple[list[int], int | None]:
    """Return what a draft would replace, and the rule that it would be an exception to."""
    if rule := draft.exception_to:
        exceptions.check_rule(db, viewer, draft.channel, rule)
    elif not chosen:
        opposed = likely or _replaceable(db, draft.channel, near.plausible)
        rule = exceptions.default_rule(db, draft.expires_at, opposed)
    replaces = [each for each in chosen or likely if each != rule]
    # What replaces an exception is an exception to the same rule.
    for replaced in queries.several(db, viewer, replaces[:1] if rule is None else []):
        inherited = exceptions.rule_of(db, viewer, replaced)
        if inherited and inherited.id not in replaces:
            rule = next(iter(_replaceable(db, draft.channel, [inherited.id])), None)
    return replaces, rule


def _without(near: Related, rule: int | None) -> Related:
    """Leave out an exception's rule, so that its card does not ask whether it replaces that."""
    likely, plausible = ([n for n in ids if n != rule] for ids in (near.likely, near.plausible))
    return replace(near, likely=likely, plausible=plausible)


def _inherited_scope(db: Connection, draft: Draft, replaced: int) -> tuple[list[str], str | None]:
    """Or a reversal would leave the original's files governed by nothing."""
    original = queries.get(db, EVERYTHING, replaced)
    if original.paths and not draft.repo and reaches_audience(db, original.channel, draft.channel):
        return original.paths, original.repo
    return [], limits.repo(draft.repo)


def _links(
    tx: Transaction, decision: int, channel: str | None, replaces: list[int], near: Related
) -> LinkFacts:
    """Rivals are waiting proposals on the same subject, or that would replace the same thing."""
    competing = queries.several(tx.db, EVERYTHING, near.likely)
    for replaced in replaces:
        challengers = queries.challengers(tx.db, EVERYTHING, replaced)
        competing += [each for each in challengers if replaced in each.replaces]
    rivals = {
        each.id
        for each in competing
        if each.id != decision
        and _is_waiting(tx, each)
        and reaches_audience(tx.db, channel, each.channel)
        and reaches_audience(tx.db, each.channel, channel)
    }
    others = [each for each in near.plausible if each not in replaces and each not in rivals]
    asked = _replaceable(tx.db, channel, others)[:OFFERED]
    # Whatever may have reversed the likeliest one is on the same subject.
    for first in queries.several(tx.db, EVERYTHING, (replaces + asked)[:1]):
        asked += _replaceable(tx.db, channel, first.unresolved_with)[:OFFERED]
    # The card asks about one of these if that is ratified first.
    waiting = [each for each in queries.several(tx.db, EVERYTHING, others) if _is_waiting(tx, each)]
    asked += [each.id for each in waiting[:OFFERED]]
    return {
        "replaces": replaces,
        "may_replace": [each for each in dict.fromkeys(asked) if each not in replaces],
        "rivals": sorted(rivals),
    }


def same_words(tx: Transaction, viewer: Viewer, statement: str, channel: str | None) -> int | None:
    """Return the decision that already says this. One that may have been reversed does not."""
    for each in _with_words(tx.db, viewer, statement):
        standing = (each.binds and not each.maybe_reversed) or _is_waiting(tx, each)
        if standing and reaches_audience(tx.db, each.channel, channel):
            return each.id
    return None


def _with_words(db: Connection, viewer: Viewer, statement: str) -> list[Decision]:
    rows = db.execute(
        "SELECT id FROM decisions WHERE rtrim(statement, '.!') = ? COLLATE NOCASE",
        (statement.rstrip(".!"),),
    )
    return queries.several(db, viewer, [row["id"] for row in rows])


def _is_waiting(tx: Transaction, decision: Decision) -> bool:
    return decision.is_open and decision.updated_at > tx.now - WAITS_FOR
