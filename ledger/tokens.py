"""Bearer tokens. Only a hash is stored, and issuing or revoking one is an entry."""

import json
import secrets
from collections.abc import Collection
from datetime import datetime
from hashlib import sha256
from sqlite3 import Connection, Row
from typing import Literal, get_args

from pydantic import BaseModel

from slipmark.errors import InputError, NotFoundError
from slipmark.ledger import limits
from slipmark.ledger.access import Actor, require_member
from slipmark.ledger.kinds.general import TokenGrant
from slipmark.ledger.log.entries import timestamp
from slipmark.ledger.store import Ledger, Transaction, next_number

Scope = Literal["read", "propose", "attest", "upload"]

SCOPES: tuple[Scope, ...] = get_args(Scope)
DEFAULT_SCOPES: tuple[Scope, ...] = ("read", "propose")
PERSONAL_SCOPES: tuple[Scope, ...] = (*DEFAULT_SCOPES, "attest")
PREFIX = "slm_"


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
        return _issue(tx, name, facts)


def create_personal(ledger: Ledger, person: Actor) -> str:
    """A person's own token, in place of any that they had."""
    require_member(person, "connect an agent")
    with ledger.writing() as tx:
        _revoke_owned(tx, person.id, by=person.id)
        facts: TokenGrant = {
            "by": person.id,
            "owner": person.id,
            "scopes": list(PERSONAL_SCOPES),
            "repos": [],
            "expires_at": None,
        }
        return _issue(tx, f"personal-{person.id}", facts)


def revoke(ledger: Ledger, name_or_id: str) -> Token:
    with ledger.writing() as tx:
        for token in reversed(all_tokens(tx.db)):
            if name_or_id in (token.name, str(token.id)) and token.revoked_at is None:
                tx.record("token.revoked", {"token": token.id, "by": "operator"})
                return token.model_copy(update={"revoked_at": tx.now})
    raise NotFoundError(f"No token in use is named {name_or_id}; see `slipmark token list`.")


def revoke_owned(ledger: Ledger, owner: str) -> None:
    """A personal token dies with its owner's account."""
    with ledger.writing() as tx:
        _revoke_owned(tx, owner, by="slack")


def authenticate(ledger: Ledger, secret: str) -> Token | None:
    with ledger.reading() as db:
        row = db.execute("SELECT * FROM tokens WHERE sha256 = ?", (_digest(secret),)).fetchone()
    token = _token(row) if row else None
    return token if token and token.is_live(ledger.clock()) else None


def all_tokens(db: Connection) -> list[Token]:
    return [_token(row) for row in db.execute("SELECT * FROM tokens ORDER BY id")]


def _issue(tx: Transaction, name: str, facts: TokenGrant) -> str:
    secret = PREFIX + secrets.token_urlsafe(32)
    number = next_number(tx.db, "tokens")
    tx.record(
        "token.created", {"token": number, "sha256": _digest(secret), **facts}, {"name": name}
    )
    return secret


def _revoke_owned(tx: Transaction, owner: str, by: str) -> None:
    rows = tx.db.execute("SELECT id FROM tokens WHERE owner = ? AND revoked_at IS NULL", (owner,))
    for row in rows.fetchall():
        tx.record("token.revoked", {"token": row["id"], "by": by})


def _digest(secret: str) -> str:
    # 256 random bits cannot be guessed, so a slow hash would add nothing.
    return sha256(secret.encode(errors="replace")).hexdigest()


def _token(row: Row) -> Token:
    lists = {name: json.loads(row[name]) for name in ("scopes", "repos")}
    return Token.model_validate(dict(row) | lists)
