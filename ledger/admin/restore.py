"""Putting a copy of the ledger back. This is the operator's act alone.

Nothing on a new machine can tell that a copy is the latest. So every restore is an entry, and
the log goes on under a new name: no name is ever signed for two histories.
"""

import secrets
import shutil
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from slipmark.errors import InputError, RefusedError, SlipmarkError, UnavailableError
from slipmark.ledger import FILE_NAME, keys, tokens
from slipmark.ledger.access import EVERYTHING
from slipmark.ledger.admin import erasure, restore_impact
from slipmark.ledger.admin.backup import FILES_TABLE
from slipmark.ledger.admin.restore_impact import RestoreImpact
from slipmark.ledger.audit.rebuild import rebuild
from slipmark.ledger.audit.replica import Progress
from slipmark.ledger.audit.verify import verify
from slipmark.ledger.decisions import queries
from slipmark.ledger.kinds.general import RestoreFacts
from slipmark.ledger.kinds.pulls import OverrideEndFacts
from slipmark.ledger.log import checkpoints, entries, files, merkle
from slipmark.ledger.log.checkpoints import Checkpoint
from slipmark.ledger.log.database import LedgerFormatError, connect, is_environment_fault
from slipmark.ledger.log.lock import WriteLock
from slipmark.ledger.log.merkle import ProofError
from slipmark.ledger.log.notary import CHECKPOINT_FILE, KEY_FILE, Notary, new_signer
from slipmark.ledger.log.queues import INBOX, OUTBOX
from slipmark.ledger.log.signed_notes import Signer, Verifier
from slipmark.ledger.pulls import notifications, pull_queries, requests
from slipmark.ledger.slack import channels
from slipmark.ledger.store import Ledger, Transaction

HIGHEST_NUMBER = 1_000_000


class Reverted(BaseModel):
    """`now` is None for a decision that the copy does not have."""

    decision: int
    was: str
    now: str | None


class Restored(BaseModel):
    """Of the `lost` entries, the `unread` ones may contain anything."""

    entries: int
    as_of: str
    key: str
    new_key: bool
    lost: int
    unread: int
    next_decision: int
    reverted: list[Reverted] = []
    revoked_again: list[int] = []
    ended_again: int = 0
    erased_again: int = 0
    live_tokens: list[int] = []
    jobs_dropped: int = 0
    mended: list[str] = []
    files: list[str] = []
    set_aside: str | None = None


@dataclass(frozen=True)
class RestoreRequest:
    """`witnessed` lists checkpoints that were kept elsewhere. `consent` raises to refuse a loss."""

    source: Path
    consent: Callable[[str], None]
    witnessed: Sequence[str] = ()
    last_decision: int = 0
    progress: Progress | None = None


def restore(home: Path, request: RestoreRequest) -> Restored:
    """All is prepared and checked in a folder apart, so a refusal changes nothing."""
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with WriteLock(home / FILE_NAME), _staging(home) as staging:
        contents = _unpack(request.source, staging)
        with _open(staging, request.source) as copy:
            kept = copy.notary.checkpoint_path.exists()
            found = verify(copy, kept=kept, progress=request.progress)
            if not found.ok and not found.rebuildable:
                raise _unusable(request.source, str(found.error))
            key, new_key = _rename(copy, home)
            mended = [] if found.ok else rebuild(copy, request.progress)
            result = _carry_on(copy, key, _assess(copy, home, request), new_key)
        result.mended = mended
        result.set_aside = _install(staging, home)
        result.files = _put_back(contents, home)
    return result


@contextmanager
def _staging(home: Path) -> Iterator[Path]:
    staging = home / erasure.STAGING
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir(mode=0o700)
    try:
        yield staging
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _unpack(source: Path, staging: Path) -> dict[str, bytes]:
    """Returns the backup's files, apart from the key and the checkpoint."""
    if not source.is_file():
        raise InputError(f"{source} is not a file; give a backup, or a copy of {FILE_NAME}")
    contents = {}
    (staging / FILE_NAME).touch(mode=0o600)
    try:
        with closing(connect(source)) as given, closing(connect(staging / FILE_NAME)) as db:
            given.backup(db)
            db.execute("SELECT seq, nodes FROM entries LIMIT 1").fetchall()
            if db.execute("SELECT 1 FROM sqlite_schema WHERE name = ?", (FILES_TABLE,)).fetchone():
                contents = dict(map(tuple, db.execute(f"SELECT * FROM {FILES_TABLE}")))
                db.execute(f"DROP TABLE {FILES_TABLE}")
            db.execute("PRAGMA journal_mode=WAL").fetchall()
    except sqlite3.Error as error:
        if is_environment_fault(error):
            raise UnavailableError(
                f"cannot copy {source} ({error}); check its permissions and the free disk space"
            ) from None
        raise _unusable(source, f"it is damaged, or is not a ledger ({error})") from None
    for name in (KEY_FILE, CHECKPOINT_FILE):
        if name in contents:
            files.replace(staging / name, contents.pop(name))
    return contents


def _open(staging: Path, source: Path) -> Ledger:
    try:
        return Ledger(staging)
    except LedgerFormatError as error:
        raise LedgerFormatError(str(error).replace(str(staging / FILE_NAME), str(source))) from None


def _rename(copy: Ledger, home: Path) -> tuple[Verifier, bool]:
    """Sign the copy under a new name. True if that took a new key, as its own is not at hand."""
    at_hand = [*_signers(copy.notary), *_signers(Notary(home))]
    with copy.reading() as db:
        current, size = keys.every(db)[-1], entries.head(db).size
        root = merkle.root(entries.subtrees(db), size)
    name = checkpoints.restored_origin(current.name)
    own = [Signer(name, key.seed) for key in at_hand if key.verifier.public == current.public]
    signer = own[0] if own else new_signer(name)
    copy.notary.keep_keys([signer])
    copy.notary.keep(checkpoints.sign(size, root, [signer]))
    return signer.verifier, not own


def _signers(notary: Notary) -> list[Signer]:
    try:
        return notary.signers()
    except UnavailableError:
        return []


def _assess(copy: Ledger, home: Path, request: RestoreRequest) -> RestoreImpact:
    present = Notary(home)
    with copy.reading() as db:
        trusted = [*keys.every(db), *(signer.verifier for signer in _signers(present))]
        signed = [_witnessed(note, trusted) for note in request.witnessed]
        with suppress(SlipmarkError):
            signed.append(checkpoints.open_checkpoint(present.note(), trusted))
        ours = checkpoints.family(trusted[0].name)
        if any(checkpoints.family(each.origin) != ours for each in signed):
            request.consent(f"{home} contains another ledger, which this one would replace")
            lost = restore_impact.assess(db, None, signed[: len(request.witnessed)])
        else:
            lost = restore_impact.assess(db, home / FILE_NAME, signed)
    lost.issued["decisions"] = max(lost.issued["decisions"], request.last_decision)
    if lost.entries:
        request.consent(
            f"this copy is older than the log was: it lacks {lost.entries:,} of its entries"
        )
    return lost


def _witnessed(note: str, trusted: Sequence[Verifier]) -> Checkpoint:
    try:
        return checkpoints.open_checkpoint(note, trusted)
    except ProofError as error:
        raise InputError(f"the checkpoint that you gave is not this log's: {error}") from None


def _carry_on(copy: Ledger, key: Verifier, lost: RestoreImpact, new_key: bool) -> Restored:
    with copy.writing() as tx:
        size = entries.head(tx.db).size
        last = "SELECT json_extract(body, '$.at') FROM entries WHERE seq = ?"
        result = Restored(
            entries=size,
            as_of=tx.db.execute(last, (size,)).fetchone()[0],
            key=str(key),
            new_key=new_key,
            lost=lost.entries,
            unread=lost.unread,
            next_decision=lost.issued["decisions"] + 1,
        )
        facts: RestoreFacts = {
            "by": "operator",
            "key": result.key,
            "lost": lost.entries,
            "issued": lost.issued,
        }
        tx.record("ledger.restored", facts)
        for token in tokens.all_tokens(tx.db):
            if token.id in lost.revoked and token.revoked_at is None:
                tx.record("token.revoked", {"token": token.id, "by": "operator"})
                result.revoked_again.append(token.id)
            elif token.is_live(tx.now):
                result.live_tokens.append(token.id)
        result.reverted = list(_reverted(tx.db, lost))
    for channel in sorted(lost.hidden_channels):
        channels.record_channel(copy, channel, private=True)
    if lost.erased:
        reason = "Erased again after a restore"
        result.erased_again = erasure.erase(copy, erasure.of_fields(lost.erased), reason).fields
    with copy.database.writing() as db:
        result.jobs_dropped = _drop_old_work(db)
    with copy.writing() as tx:
        result.ended_again = _end_again(tx, lost)
    return result


def _end_again(tx: Transaction, lost: RestoreImpact) -> int:
    """What a person took back must not let a merge through once more."""
    in_force = pull_queries.overrides(tx.db, "ended IS NULL")
    overrides = [each for each in in_force if each.id in lost.ended_overrides]
    for each in overrides:
        facts: OverrideEndFacts = {
            "repo": each.repo,
            "number": each.number,
            "override": each.id,
            "by": "operator",
            "ending": lost.ended_overrides[each.id],
        }
        tx.record("override.ended", facts, {"name": None})
    approved = tx.db.execute("SELECT id FROM requests WHERE status = 'approved'").fetchall()
    denied = [request for (request,) in approved if request in lost.denied]
    for request in denied:
        found = requests.get(tx.db, request)
        requests.lapse(tx, found, "restored")
        if found.pull:
            notifications.recheck(tx, found.pull, "approval")
    return len(overrides) + len(denied)


def _reverted(db: sqlite3.Connection, lost: RestoreImpact) -> Iterator[Reverted]:
    now = {each.id: each.status for each in queries.several(db, EVERYTHING, list(lost.statuses))}
    for decision, was in sorted(lost.statuses.items()):
        if now.get(decision) != was:
            yield Reverted(decision=decision, was=was, now=now.get(decision))


def _drop_old_work(db: sqlite3.Connection) -> int:
    """It may all have been done since the copy was made, and so may Slack's later history."""
    db.execute("DELETE FROM marks WHERE key LIKE 'slack:%' OR key LIKE 'digest:%'")
    drop = "UPDATE {} SET payload = NULL, attempts = 0, not_before = 0 WHERE payload IS NOT NULL"
    return sum(db.execute(drop.format(queue.table)).rowcount for queue in (INBOX, OUTBOX))


def _install(staging: Path, home: Path) -> str | None:
    """Until the checkpoint is in place writers refuse, so a crash here only needs another try."""
    path = home / FILE_NAME
    aside = home / erasure.SET_ASIDE.replace("*", f"{secrets.token_hex(4)}.db")
    if not (path.is_file() and _overwrite(path, staging / FILE_NAME, aside)):
        for suffix in ("", "-wal", "-shm"):
            with suppress(FileNotFoundError):
                Path(f"{path}{suffix}").replace(f"{aside}{suffix}")
        with files.drafting(path) as draft:
            shutil.copyfile(staging / FILE_NAME, draft)
    for name in (KEY_FILE, CHECKPOINT_FILE):
        files.replace(home / name, (staging / name).read_bytes())
    return aside.name if aside.exists() else None


def _overwrite(path: Path, new: Path, aside: Path) -> bool:
    """In place, so that a process which has the file open follows. False if it is too damaged."""
    try:
        with closing(connect(path)) as db, closing(connect(new)) as copy:
            with files.drafting(aside) as draft, closing(connect(draft)) as kept:
                db.backup(kept)
            copy.backup(db)
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    except sqlite3.Error as error:
        if is_environment_fault(error):
            raise UnavailableError(f"cannot write {path} ({error}); check the disk") from None
        return False
    return True


def _put_back(contents: dict[str, bytes], home: Path) -> list[str]:
    """A file that the folder already has is newer than the backup's, and stays."""
    written = []
    for name, content in contents.items():
        path = home / name
        if path.resolve().is_relative_to(home.resolve()) and not path.exists():
            path.parent.mkdir(mode=0o700, exist_ok=True)
            files.replace(path, content)
            written.append(name)
    return written


def _unusable(source: Path, fault: str) -> RefusedError:
    return RefusedError(
        f"{source} cannot be restored: {fault}. Nothing was changed; try an older copy"
    )
