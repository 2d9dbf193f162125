"""Bearer tokens. Only a hash is stored, and issuing or revoking one is an entry."""

import json
import secrets
from collections.abc import Collection
from datetime import datetime
from hashlib import sha256
from sqlite3 import Connection, Row
from typing import Literal, get_args

from pydantic import BaseModel

from slipmark.errors import InputError, NotFoundError, RefusedError
from slipmark.ledger import limits
from slipmark.ledger.access import Actor, require_member
from slipmark.ledger.kinds.general import TokenGrant
from slipmark.ledger.log.database import NOW
from slipmark.ledger.log.entries import timestamp
from slipmark.ledger.store import Ledger, Transaction, next_number

Scope = Literal["read", "propose", "attest", "upload"]

SCOPES: tuple[Scope, ...] = get_args(Scope)
DEFAULT_SCOPES: tuple[Scope, ...] = ("read", "propose")
PERSONAL_SCOPES: tuple[Scope, ...] = (*DEFAULT_SCOPES, "attest")
PREFIX = "slm_"
MOST_SIGN_INS = 40  # for one person; App Home must be able to show them all

_END_OF_KEY = "."


class Token(BaseModel):
    """`owner` is the Slack user behind a personal token. No `repos` means any."""

    id: int
    name: str | None
    owner: str | None
    scopes: list[Scope]
    repos: list[str]
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None

    def is_live(self, now: datetime) -> bool:
        return self.revoked_at is None and (self.expires_at is None or now < self.expires_at)


def create(
    ledger: Ledger,
    name: str,
    scopes: Collection[Scope] = DEFAULT_SCOPES,
    *,
    expires_at: datetime | None = None,
    repos: Collection[str] = (),
) -> str:
    """The operator's token for an agent. The secret is returned once and kept nowhere."""
    name = limits.line("token name", name, limits.NAME)
    if name.isdecimal():
        raise InputError("A token's name cannot be a number, which would read as an id.")
    if not scopes or not set(scopes) <= set(SCOPES):
        raise InputError(f"Give the token one or more of these scopes: {', '.join(SCOPES)}.")
    with ledger.writing() as tx:
        if expires_at and expires_at <= tx.now:
            raise InputError("The token would have expired already; choose a time in the future.")
        if any(each.name == name and each.is_live(tx.now) for each in all_tokens(tx.db)):
            raise InputError(f"A token named {name} is in use; revoke it or choose another name.")
        facts: TokenGrant = {
            "by": "operator",
            "owner": None,
            "scopes": [scope for scope in SCOPES if scope in scopes],
            "repos": sorted(filter(None, map(limits.repo, repos))),
            "expires_at": timestamp(expires_at) if expires_at else None,
        }
        secret = _new_secret()
        _issue(tx, secret, name, facts)
        return secret


def create_personal(ledger: Ledger, person: Actor) -> str:
    """Return a person's own token, in place of the last one. Their sign-ins are not affected."""
    require_member(person, "connect an agent")
    with ledger.writing() as tx:
        signed_in = last_refreshed(tx.db, person.id)
        for token in owned_by(tx.db, person.id):
            if token.id not in signed_in:
                record_revocation(tx, token.id, by=person.id)
        secret = _new_secret()
        _issue(tx, secret, f"personal-{person.id}", _personal(person.id, PERSONAL_SCOPES))
        return secret


def create_for_sign_in(
    tx: Transaction, owner: str, name: str, scopes: Collection[Scope]
) -> tuple[int, str]:
    """Return a new personal token's id, and the key that its access tokens will begin with."""
    require_room(tx.db, owner)
    key = _new_secret() + _END_OF_KEY
    return _issue(tx, key, name, _personal(owner, scopes)), key


def require_room(db: Connection, owner: str) -> None:
    if len(last_refreshed(db, owner)) >= MOST_SIGN_INS:
        raise RefusedError(
            f"You have {MOST_SIGN_INS} sign-ins, which is the limit. Revoke one in Slipmark's "
            "Home tab in Slack, then try again."
        )


def revoke(ledger: Ledger, name_or_id: str) -> Token:
    with ledger.writing() as tx:
        found = [
            token
            for token in all_tokens(tx.db)
            if name_or_id in (token.name, str(token.id)) and token.revoked_at is None
        ]
        if not found:
            raise NotFoundError(
                f"No token in use is named {name_or_id}; see `slipmark token list`."
            )
        if sum(token.is_live(tx.now) for token in found) > 1:
            raise InputError(
                f"Several tokens are named {name_or_id}; give an id from `slipmark token list`."
            )
        record_revocation(tx, found[-1].id, by="operator")
        return found[-1].model_copy(update={"revoked_at": tx.now})


def revoke_own(ledger: Ledger, person: Actor, token_id: int) -> None:
    with ledger.writing() as tx:
        if token_id not in (token.id for token in owned_by(tx.db, person.id)):
            raise NotFoundError("That token is already revoked.")
        record_revocation(tx, token_id, by=person.id)


def revoke_owned(ledger: Ledger, owner: str) -> None:
    """A personal token dies with its owner's account, and so does a sign-in in progress."""
    with ledger.writing() as tx:
        for token in owned_by(tx.db, owner):
            record_revocation(tx, token.id, by="slack")
        tx.db.execute("DELETE FROM oauth_sign_ins WHERE person = ?", (owner,))


def record_revocation(tx: Transaction, token_id: int, by: str) -> None:
    """Revoke a token, unless it is revoked already."""
    unrevoked = "SELECT 1 FROM tokens WHERE id = ? AND revoked_at IS NULL"
    if tx.db.execute(unrevoked, (token_id,)).fetchone():
        tx.record("token.revoked", {"token": token_id, "by": by})


def authenticate(ledger: Ledger, secret: str) -> Token | None:
    """Return the live token for a bearer secret, or for a sign-in's current access token."""
    with ledger.reading() as db:
        token = find(db, secret)
        if token and _END_OF_KEY in secret:
            current = db.execute(
                f"""SELECT 1 FROM oauth_grants
                    WHERE token = ? AND access_sha256 = ? AND access_expires_at > {NOW}""",
                (token.id, digest(secret)),
            )
            token = token if current.fetchone() else None
    return token if token and token.is_live(ledger.clock()) else None


def find(db: Connection, secret: str) -> Token | None:
    """Return the token that a secret belongs to, whether or not the secret is still valid."""
    row = db.execute("SELECT * FROM tokens WHERE sha256 = ?", (digest(key_of(secret)),)).fetchone()
    return _token(row) if row else None


def all_tokens(db: Connection) -> list[Token]:
    return [_token(row) for row in db.execute("SELECT * FROM tokens ORDER BY id")]


def owned_by(db: Connection, owner: str) -> list[Token]:
    """Return a person's live tokens, newest first."""
    rows = db.execute(
        "SELECT * FROM tokens WHERE owner = ? AND revoked_at IS NULL ORDER BY id DESC", (owner,)
    )
    return [_token(row) for row in rows]


def last_refreshed(db: Connection, owner: str) -> dict[int, datetime]:
    """Return when each of a person's live sign-ins last got an access token, by token id."""
    rows = db.execute(
        """SELECT id, refreshed_at FROM tokens JOIN oauth_grants ON token = id
           WHERE owner = ? AND revoked_at IS NULL""",
        (owner,),
    )
    return {token_id: datetime.fromisoformat(at) for token_id, at in rows}


def key_of(secret: str) -> str:
    """Return the part of a secret whose hash is in the log: all of it, unless from a sign-in."""
    return "".join(secret.partition(_END_OF_KEY)[:2])


def digest(secret: str) -> str:
    # 256 random bits cannot be guessed, so a slow hash would add nothing.
    return sha256(secret.encode(errors="replace")).hexdigest()


def _new_secret() -> str:
    return PREFIX + secrets.token_urlsafe(32)


def _personal(owner: str, scopes: Collection[Scope]) -> TokenGrant:
    return {"by": owner, "owner": owner, "scopes": list(scopes), "repos": [], "expires_at": None}


def _issue(tx: Transaction, secret: str, name: str, facts: TokenGrant) -> int:
    number = next_number(tx.db, "tokens")
    tx.record("token.created", {"token": number, "sha256": digest(secret), **facts}, {"name": name})
    return number


def _token(row: Row) -> Token:
    lists = {name: json.loads(row[name]) for name in ("scopes", "repos")}
    return Token.model_validate(dict(row) | lists)
