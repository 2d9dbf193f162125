"""Decisions in past chat become proposals without cards: they wait in App Home."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from sqlite3 import Connection

from slipmark.bot.client.message_text import message_text
from slipmark.bot.client.recent_messages import CONTEXT, LONGEST, is_from_a_person, thread_of
from slipmark.bot.client.settings import Sensitivities
from slipmark.bot.client.slack import Json
from slipmark.bot.handlers.messages import MOST_CARDS
from slipmark.engines.language import detection
from slipmark.errors import InputError
from slipmark.ledger import limits
from slipmark.ledger.access import EVERYTHING, Actor, Viewer
from slipmark.ledger.decisions import parts, proposals, queries
from slipmark.ledger.decisions.proposals import Draft
from slipmark.ledger.log import bookmarks
from slipmark.ledger.search.index import Progress
from slipmark.ledger.store import Ledger, Transaction
from slipmark.workflows.importing.run import Report, Skipped

MOST_PROPOSALS = 5_000

_TS = re.compile(r"[0-9]{1,11}\.[0-9]{1,9}")
_MEMBER = re.compile(r"[A-Z][A-Z0-9_]{1,30}")
_TOKEN = re.compile(r"[?&]t=xox[a-z]-[\w-]*|\bxox[a-z][-.][\w.-]+")
_SURROGATE = re.compile(r"[\ud800-\udfff]")


@dataclass
class BackfillProposer:
    """`plain` decodes Slack's markup; `permalink` takes a channel, a message and its thread."""

    format: str
    plain: Callable[[str], str]
    permalink: Callable[[str, str, str | None], str]
    sensitivity: Sensitivities
    since: datetime | None = None
    drafts: list[Draft] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    def read(self, channel: str, messages: Iterable[Json]) -> None:
        """Take all of one channel's messages, in any order."""
        earlier: dict[str | None, list[detection.Message]] = defaultdict(list)
        threshold = self.sensitivity.threshold(channel)
        for message in self._by_people(messages):
            text = _TOKEN.sub("", self.plain(message["text"]))[: limits.QUOTE]
            thread = thread_of(message)
            if self.since and float(message["ts"]) < self.since.timestamp():
                self.skipped["messages from before --since"] += 1
            elif threshold == detection.THRESHOLDS["off"]:
                self.skipped["messages where slipmark.toml sets `sensitivity` to off"] += 1
            else:
                said = detection.Message(message["user"], text)
                self._take(channel, message, detection.detect(said, earlier[thread], threshold))
            for key in [thread] if thread else [None, message["ts"]]:
                earlier[key].append(detection.Message(message["user"], text[:LONGEST]))
                del earlier[key][:-CONTEXT]

    def _by_people(self, messages: Iterable[Json]) -> Iterator[Json]:
        kept: dict[str, Json] = {}
        deleted = set()
        for message in messages:
            ts, user, thread = map(message.get, ("ts", "user", "thread_ts"))
            if message.get("subtype") == "message_deleted":
                original = message.get("original")
                gone = original.get("ts") if isinstance(original, dict) else None
                deleted.add(str(gone or message.get("deleted_ts")))
            elif not is_from_a_person(message):
                self.skipped["messages from bots, apps or Slack itself"] += 1
            elif not (_is(_TS, ts) and _is(_MEMBER, user) and _is(_TS, thread or ts)):
                self.skipped["malformed messages"] += 1
            else:
                text = _SURROGATE.sub("\ufffd", message_text(message))
                kept[str(ts)] = {"ts": ts, "user": user, "text": text, "thread_ts": thread or None}
        return (kept[ts] for ts in sorted(kept.keys() - deleted, key=Decimal))

    def _take(self, channel: str, message: Json, found: list[detection.Detection]) -> None:
        ts, thread = message["ts"], thread_of(message)
        if not found:
            self.skipped["messages that state no decision"] += 1
        if len(found) > MOST_CARDS:
            self.skipped[f"decisions past a message's first {MOST_CARDS}"] += (
                len(found) - MOST_CARDS
            )
        for position, each in enumerate(found[:MOST_CARDS]):
            # Past chat is read without looking up its authors, so its dates are in UTC.
            at = datetime.fromtimestamp(float(ts), UTC)
            statement, said = parts.read_from(detection.parts_of(each, at))
            draft = Draft(
                statement,
                "import",
                origin=f"slack:{channel}:{ts}:{position}",
                channel=channel,
                quote=each.quote,
                permalink=self.permalink(channel, ts, thread),
                message_ts=ts,
                thread_ts=thread,
                author=message["user"],
                confidence=each.score,
                **parts.copy_from(said),
            )
            self.drafts.append(draft)


def preview(ledger: Ledger | None, history: BackfillProposer, public: set[str]) -> Report:
    """What `propose` would report, with nothing changed. `public` are channels' ids."""
    new: list[Draft] = []
    seen: dict[str, set[str | None]] = defaultdict(set)
    with ledger.reading() if ledger else nullcontext() as db:
        for draft in _unseen(db, history):
            words = draft.statement.rstrip(".!").lower()
            repeated = draft.channel in seen[words] or seen[words] & public
            if not repeated and not (ledger and db and _stands(db, ledger, draft)):
                seen[words].add(draft.channel)
                new.append(draft)
    return _report(history, len(new)).model_copy(update={"dry_run": True})


def propose(ledger: Ledger, history: BackfillProposer, operator: str, progress: Progress) -> Report:
    with ledger.reading() as db:
        drafts = _unseen(db, history)
    added = 0
    for done, draft in enumerate(drafts, start=1):
        actor = Actor("detector", "bot", _audience(draft))
        made = proposals.propose(ledger, actor, draft, imported_by=operator)
        added += made.new
        if not made.new:
            # Or the repeat would be proposed anew once the first was dismissed, or erased.
            with ledger.database.writing() as db:
                bookmarks.put(db, f"repeat:{draft.origin}", made.decision.id)
        progress(done, len(drafts))
    return _report(history, added)


def _unseen(db: Connection | None, history: BackfillProposer) -> list[Draft]:
    """Oldest first, across channels."""
    drafts = [draft for draft in history.drafts if not (db and _was_proposed(db, draft))]
    if len(drafts) > MOST_PROPOSALS:
        raise InputError(
            f"It would make {len(drafts):,} proposals, and one run makes {MOST_PROPOSALS:,} at "
            "most; take a shorter period with --since."
        )
    return sorted(drafts, key=lambda draft: Decimal(draft.message_ts or 0))


def _was_proposed(db: Connection, draft: Draft) -> bool:
    origin = draft.origin or ""
    if queries.with_origin(db, origin) or bookmarks.get(db, f"repeat:{origin}"):
        return True
    # By hand or from Settled, under another origin; or erased, and now detected differently.
    quoted = queries.from_message(db, EVERYTHING, draft.channel or "", draft.message_ts or "")
    return any(
        each.via != "import" or each.confidence is None or each.statement == queries.ERASED
        for each in quoted
    )


def _stands(db: Connection, ledger: Ledger, draft: Draft) -> bool:
    now = Transaction(db, ledger.clock())
    return bool(proposals.same_words(now, _audience(draft), draft.statement, draft.channel))


def _audience(draft: Draft) -> Viewer:
    # Only full members have a waiting list, and they see every public channel.
    return Viewer(frozenset({draft.channel or ""}))


def _report(history: BackfillProposer, added: int) -> Report:
    return Report(
        format=history.format,
        added=added,
        already_present=len(history.drafts) - added,
        skipped=[Skipped(reason=why, count=count) for why, count in history.skipped.items()],
        notes=history.notes,
    )


def _is(pattern: re.Pattern[str], value: object) -> bool:
    return isinstance(value, str) and pattern.fullmatch(value) is not None
