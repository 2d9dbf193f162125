"""Erasing text from the whole data folder. This is the operator's act alone.

Copies in the read tables are found by replaying the log without the text, so no table and no
kind of entry needs to be known here.
"""

import json
import re
import shutil
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from sqlite3 import Connection
from typing import Any, NamedTuple

from pydantic import BaseModel

from slipmark.errors import NotFoundError, UnavailableError
from slipmark.ledger import FILE_NAME, kinds, limits
from slipmark.ledger.access import EVERYTHING
from slipmark.ledger.admin import posts
from slipmark.ledger.audit import index_check, rebuild
from slipmark.ledger.audit.replica import Progress
from slipmark.ledger.decisions import queries
from slipmark.ledger.kinds.general import ErasureFacts
from slipmark.ledger.log import entries
from slipmark.ledger.log.entries import ERASURE, Entry
from slipmark.ledger.log.queues import INBOX, OUTBOX
from slipmark.ledger.oauth import clients
from slipmark.ledger.slack import cards
from slipmark.ledger.store import Ledger, Transaction

SET_ASIDE = "replaced-*"
STAGING = ".restoring"
READER_SECONDS = 30

_COPIES = (SET_ASIDE, f"{STAGING}/*", ".*.db.new*")
_LITESTREAM = f".{FILE_NAME}-litestream"
_FIELDS_TO_AN_ENTRY = 1_000
_PHRASE_WORDS = 5
_MOST_LISTED = 20
_FACT = "json_extract(body, '$.facts.{}')".format

Phrase = tuple[str, ...]


class Field(NamedTuple):
    seq: int
    name: str


@dataclass(frozen=True)
class Target:
    """`condition` picks rows of `fields JOIN entries`; the log names `decision`."""

    condition: str
    parameters: Mapping[str, Any]
    decision: int | None = None
    name: str | None = None


class Erased(BaseModel):
    """`also_in` lists other entries with the same words, which were not erased."""

    fields: int
    entries: list[int]
    decisions: list[int]
    also_in: list[int]
    jobs_dropped: int
    files_deleted: list[str]


def of_decision(ledger: Ledger, decision: int) -> Target:
    with ledger.reading() as db:
        queries.get(db, EVERYTHING, decision)
    condition = f"{_FACT('decision')} = :decision AND json_extract(body, '$.kind') != '{ERASURE}'"
    return Target(condition, {"decision": decision}, decision)


def of_entry(ledger: Ledger, seq: int) -> Target:
    with ledger.reading() as db:
        if not 1 <= seq <= entries.head(db).size:
            raise NotFoundError(f"There is no entry {seq}.")
    return Target("seq = :seq", {"seq": seq})


def of_person(ledger: Ledger, person: str) -> Target:
    """All that a Slack id or an imported name wrote, also through a token, and the name itself."""
    person = limits.line("person", person, limits.NAME)
    with ledger.reading() as db:
        owned = db.execute("SELECT 'token:' || id FROM tokens WHERE owner = ?", (person.upper(),))
        ids = [person.upper(), *(token for (token,) in owned)]
        named = db.execute(
            f"""SELECT DISTINCT text FROM fields
                WHERE length(text) <= {limits.NAME} AND name NOT IN ('statement', 'quote')"""
        )
        name = person.casefold().removeprefix("@")
        spellings = [text for (text,) in named if text.casefold().removeprefix("@") == name]
    acted = " OR ".join(
        f"{_FACT(role)} IN (SELECT value FROM json_each(:ids))"
        for role in ("by", "author", "owner")
    )
    is_named = "text IN (SELECT value FROM json_each(:names))"
    authored = f"seq IN (SELECT seq FROM fields WHERE name = 'author' AND {is_named})"
    parameters = {"ids": json.dumps(ids), "names": json.dumps(spellings)}
    return Target(f"{acted} OR {is_named} OR {authored}", parameters, name=person)


def of_fields(fields: Iterable[Field]) -> Target:
    listed = "SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]') FROM json_each(:all)"
    return Target(f"(seq, name) IN ({listed})", {"all": json.dumps(list(fields))})


def texts(db: Connection, target: Target) -> dict[Field, str]:
    rows = db.execute(
        f"SELECT seq, name, text FROM fields JOIN entries USING (seq) WHERE {target.condition}",
        target.parameters,
    )
    return {Field(seq, name): text for seq, name, text in rows}


def erase(ledger: Ledger, target: Target, reason: str, progress: Progress | None = None) -> Erased:
    """Safe to repeat: with nothing left to erase, it only clears the files again."""
    reason = limits.line("reason", reason, limits.REASON)
    result = Erased(
        fields=0, entries=[], decisions=[], also_in=[], jobs_dropped=0, files_deleted=[]
    )
    erased: dict[Field, str] = {}
    with ledger.reading() as db:
        doomed = texts(db, target)
        quoting = _quotations(db, doomed)
    doomed |= quoting
    if doomed:
        with rebuild.replayed(ledger, progress, lambda log: _without(log, doomed)) as (tx, rebuilt):
            erased = texts(tx.db, of_fields(doomed))
            rebuild.copy_tables(rebuilt, tx.db)
            result.entries = _record(tx, sorted(erased), target, reason)
            result.fields, result.decisions = len(erased), _decisions_of(tx.db, erased)
            written = [text for each, text in erased.items() if each not in quoting]
            result.jobs_dropped = _drop_jobs(tx.db, written, result.decisions, target)
            index_check.forget(tx.db, result.decisions)
            clients.forget_erased(tx.db)
            if any(each.name == "ruled_out" for each in erased):
                cards.refresh_open(tx)
            if erased:
                posts.queue_erasure(tx, result.entries[0], {each.seq for each in erased})
    elif target.name:
        with ledger.database.writing() as db:
            result.jobs_dropped = _drop_jobs(db, [], [], target)
    with ledger.reading() as db:
        result.also_in = _also_in(db, erased, target)
    try:
        result.files_deleted = _scrub(ledger)
    except UnavailableError as error:
        raise _unfinished(str(error), result.also_in) from None
    return result


def _quotations(db: Connection, doomed: Mapping[Field, str]) -> dict[Field, str]:
    """Where a drift's diagnosis repeated one of these statements, beside its number."""
    phrases: dict[int, set[Phrase]] = defaultdict(set)
    for each, text in doomed.items():
        if each.name == "statement":
            entry = kinds.typed(entries.entry_at(db, each.seq))
            if kinds.is_about_decision(entry):
                phrases[entry.facts["decision"]].update(_phrases(text))
    causes = db.execute("SELECT seq, text FROM fields WHERE name = 'cause'") if phrases else ()
    return {
        Field(seq, "cause"): text
        for seq, text in causes
        if any(_repeats(text, phrases[each]) for each in queries.refs_in(text))
    }


def _without(log: Iterable[Entry], doomed: Collection[Field]) -> Iterator[Entry]:
    touched = {each.seq for each in doomed}
    for entry in log:
        if entry.seq in touched:
            kept = {n: text for n, text in entry.fields.items() if (entry.seq, n) not in doomed}
            entry = entry._replace(fields=kept)
        yield entry


def _record(tx: Transaction, fields: list[Field], target: Target, reason: str) -> list[int]:
    tx.db.executemany("DELETE FROM fields WHERE seq = ? AND name = ?", fields)
    recorded = []
    for start in range(0, len(fields), _FIELDS_TO_AN_ENTRY):
        erased = [(seq, name) for seq, name in fields[start : start + _FIELDS_TO_AN_ENTRY]]
        facts: ErasureFacts = {"by": "operator", "erased": erased, "decision": target.decision}
        recorded.append(tx.record("text.erased", facts, {"reason": reason}).seq)
    return recorded


def _decisions_of(db: Connection, fields: Iterable[Field]) -> list[int]:
    rows = db.execute(
        f"""SELECT DISTINCT id FROM entries JOIN decisions ON id = {_FACT("decision")}
            WHERE seq IN (SELECT value FROM json_each(?)) ORDER BY id""",
        (json.dumps([each.seq for each in fields]),),
    )
    return [decision for (decision,) in rows]


def _drop_jobs(db: Connection, erased: Iterable[str], about: list[int], target: Target) -> int:
    """A waiting job may have the text escaped or shortened, so a few words in a row are enough."""
    phrases = {phrase for text in [*erased, target.name or ""] for phrase in _phrases(text)}
    phrases |= {
        _words(ts)
        for each in queries.several(db, EVERYTHING, about)
        if (ts := each.message_ts) and "." in ts
    }
    lengths = {len(phrase) for phrase in phrases}
    dropped = 0
    for queue in (INBOX, OUTBOX):
        waiting = db.execute(
            f"SELECT id, payload FROM {queue.table} WHERE payload IS NOT NULL AND topic != ?",
            (cards.CARD.name,),
        )
        for job, payload in waiting.fetchall():
            held = map(_words, _prose(json.loads(payload)))
            if any(not phrases.isdisjoint(_runs(words, n)) for words in held for n in lengths):
                db.execute(f"UPDATE {queue.table} SET payload = NULL WHERE id = ?", (job,))
                dropped += 1
    return dropped


def _repeats(text: str, phrases: set[Phrase]) -> bool:
    words = _words(text)
    return any(not phrases.isdisjoint(_runs(words, n)) for n in set(map(len, phrases)))


def _unescaped(text: str) -> str:
    """Some fields are JSON, which spells quotes and most letters as escapes."""
    if "\\" not in text:
        return text
    try:
        return re.sub(r'\\(["\\])', r"\1", json.dumps(json.loads(text), ensure_ascii=False))
    except (ValueError, RecursionError):
        return text


def _words(text: str) -> Phrase:
    return tuple(re.findall(r"[^\W_]+", re.sub(r"&(?:amp|lt|gt);", " ", text).casefold()))


def _runs(words: Phrase, length: int) -> Iterator[Phrase]:
    return (words[start : start + length] for start in range(len(words) - length + 1))


def _phrases(text: str) -> Iterable[Phrase]:
    words = _words(text)
    # Links share their beginnings, so only a whole one counts.
    if len(words) <= _PHRASE_WORDS or " " not in text:
        return [words] if words else []
    return _runs(words, _PHRASE_WORDS)


def _prose(value: Any, key: str = "") -> Iterator[str]:
    """The strings that a person may have written, or that name a message or its sender."""
    if isinstance(value, str) and (key in ("text", "ts", "user") or " " in value or "://" in value):
        yield value
    elif isinstance(value, dict):
        for name, each in value.items():
            yield from _prose(each, name)
    elif isinstance(value, list):
        for each in value:
            yield from _prose(each, key)


def _also_in(db: Connection, erased: Mapping[Field, str], target: Target) -> list[int]:
    worded = [text for each, text in erased.items() if each.name in ("statement", "quote")]
    needles = {text.casefold() for text in ([target.name] if target.name else worded)}
    rows = db.execute("SELECT seq, text FROM fields ORDER BY seq") if needles else ()
    said = ((seq, f"{text}\n{_unescaped(text)}".casefold()) for seq, text in rows)
    found = (seq for seq, text in said if any(each in text for each in needles))
    return list(dict.fromkeys(islice(found, _MOST_LISTED)))


def _scrub(ledger: Ledger) -> list[str]:
    """Clear what lingers in the file's unused space, in its WAL and in copies left by a restore."""
    with ledger.database.lock:  # a restore that is under way holds it
        copies = [copy for pattern in _COPIES for copy in ledger.home.glob(pattern)]
        for copy in copies:
            copy.unlink()
    ledger.database.vacuum()
    deadline = time.monotonic() + READER_SECONDS
    while not ledger.database.truncate_wal():
        if time.monotonic() > deadline:
            raise UnavailableError(
                "another program, such as Litestream, is reading the ledger; stop it"
            )
        time.sleep(0.05)
    # Litestream always holds a read, so it is not running. It starts afresh without this folder.
    if (pages := ledger.home / _LITESTREAM).is_dir():
        shutil.rmtree(pages)
        copies.append(pages)
    return sorted(copy.name for copy in copies)


def _unfinished(cause: str, also_in: list[int]) -> UnavailableError:
    # A second run no longer has the words to look for.
    others = f". The same words are also in entry {', '.join(map(str, also_in))}" if also_in else ""
    return UnavailableError(
        f"the text is out of every answer, but not yet out of the files: {cause}. Then run the "
        f"same command again{others}"
    )
