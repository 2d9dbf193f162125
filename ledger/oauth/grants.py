"""The access and refresh tokens of finished sign-ins.

Each is `KEY.RANDOM`. The key stays the same for a sign-in, and the log has its hash as one
personal token. The random part changes at every refresh, and only the newest is valid. So a row
that is added to `oauth_grants` by hand gives no access, and an old refresh token is recognised.
"""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from slipmark.errors import RefusedError
from slipmark.ledger import tokens
from slipmark.ledger.log.timestamps import timestamp
from slipmark.ledger.oauth import sign_ins
from slipmark.ledger.store import Ledger, Transaction

ACCESS_LIFE = timedelta(hours=1)
# Two requests of one client may both try to refresh. That is no sign of theft.
REUSE_GRACE = timedelta(minutes=1)

_SIGN_IN_AGAIN = "Sign in again."


@dataclass(frozen=True)
class Grant:
    token: tokens.Token
    client: str
    refresh_sha256: str
    refreshed_at: datetime


@dataclass(frozen=True)
class Secrets:
    access: str = field(repr=False)
    refresh: str = field(repr=False)
    scopes: Sequence[str]


def redeem(ledger: Ledger, authorization_code: str) -> Secrets:
    """Give a confirmed sign-in its token. A second use revokes that token (RFC 6749, 4.1.2)."""
    with ledger.writing() as tx:
        found = sign_ins.find_confirmed(tx.db, authorization_code)
        if found is None or found.person is None:
            raise RefusedError(f"The authorization code has expired. {_SIGN_IN_AGAIN}")
        if found.token is None:
            name = f"{found.shown_name} ({found.redirect_host})"
            token, key = tokens.create_for_sign_in(tx, found.person, name, found.scopes)
            tx.db.execute("UPDATE oauth_sign_ins SET token = ? WHERE id = ?", (token, found.id))
            return _rotate(tx, token, found.client, key, found.scopes)
        tokens.record_revocation(tx, found.token, by="server")
    raise RefusedError(f"The authorization code was already used. {_SIGN_IN_AGAIN}")


def find(ledger: Ledger, secret: str) -> Grant | None:
    """Return the live sign-in that issued this access or refresh token, however long ago."""
    with ledger.reading() as db:
        token = tokens.find(db, secret)
        if token is None or not token.is_live(ledger.clock()):
            return None
        row = db.execute("SELECT * FROM oauth_grants WHERE token = ?", (token.id,)).fetchone()
    if row is None:
        return None
    refreshed_at = datetime.fromisoformat(row["refreshed_at"])
    return Grant(token, row["client"], row["refresh_sha256"], refreshed_at)


def refresh(ledger: Ledger, secret: str) -> Secrets:
    """Replace both tokens. An old refresh token may have been stolen, so it ends the sign-in."""
    with ledger.writing() as tx:
        grant = find(ledger, secret)
        if grant is None:
            raise RefusedError(f"The sign-in was revoked. {_SIGN_IN_AGAIN}")
        if grant.refresh_sha256 == tokens.digest(secret):
            key = tokens.key_of(secret)
            return _rotate(tx, grant.token.id, grant.client, key, grant.token.scopes)
        if tx.now - grant.refreshed_at < REUSE_GRACE:
            raise RefusedError("The refresh token has been replaced. Use the newest one.")
        tokens.record_revocation(tx, grant.token.id, by="server")
    raise RefusedError(
        f"The refresh token had been replaced, so the sign-in is now revoked. {_SIGN_IN_AGAIN}"
    )


def revoke(ledger: Ledger, secret: str) -> None:
    """End a sign-in at its client's request."""
    with ledger.writing() as tx:
        if token := tokens.find(tx.db, secret):
            tokens.record_revocation(tx, token.id, by=f"token:{token.id}")


def _rotate(tx: Transaction, token: int, client: str, key: str, scopes: Sequence[str]) -> Secrets:
    new = Secrets(key + secrets.token_urlsafe(32), key + secrets.token_urlsafe(32), scopes)
    tx.db.execute(
        "INSERT OR REPLACE INTO oauth_grants VALUES (?, ?, ?, ?, ?, ?)",
        (
            token,
            client,
            tokens.digest(new.access),
            timestamp(tx.now + ACCESS_LIFE),
            tokens.digest(new.refresh),
            timestamp(tx.now),
        ),
    )
    return new
