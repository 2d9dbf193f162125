"""Sign-ins in progress: a browser shows a code, and a person confirms it in Slack."""

import math
import re
import secrets
from collections.abc import Sequence
from datetime import datetime, timedelta
from sqlite3 import Connection
from typing import Literal
from urllib.parse import urlsplit

from pydantic import BaseModel

from slipmark.errors import NotFoundError, RefusedError
from slipmark.ledger import tokens
from slipmark.ledger.access import Actor, require_member
from slipmark.ledger.log import bookmarks
from slipmark.ledger.log.database import NOW
from slipmark.ledger.log.timestamps import timestamp
from slipmark.ledger.store import Ledger

CODE_MINUTES = 10
FINISH_MINUTES = 5
MOST_WAITING = 1_000
MOST_WRONG_CODES = 5  # for one person, within CODE_MINUTES

# Without vowels, a code spells no word and has no O or I to misread (RFC 8628, section 6.1).
_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"
_CODE_LENGTH = 8
_START_AGAIN = "Start the sign-in again from your agent to get a new code."


class AuthorizationRequest(BaseModel):
    """What a client asked for."""

    client: str
    redirect_uri: str
    redirect_uri_given: bool
    state: str | None
    code_challenge: str
    scopes: Sequence[tokens.Scope]


class SignIn(AuthorizationRequest):
    """`person` is whoever first sent the code in Slack. `token` is set once it is finished."""

    id: str
    client_name: str | None
    code: str
    status: Literal["waiting", "confirmed", "declined"]
    person: str | None
    token: int | None
    expires_at: datetime

    @property
    def shown_name(self) -> str:
        return self.client_name or "Unnamed client"

    @property
    def shown_code(self) -> str:
        return f"{self.code[:4]}-{self.code[4:]}"

    @property
    def redirect_host(self) -> str:
        """Return where access goes. An app's scheme is kept: app://claude.ai is not claude.ai."""
        parts = urlsplit(self.redirect_uri)
        if parts.scheme in ("http", "https"):
            return parts.hostname or ""
        return f"{parts.scheme}://{parts.hostname or ''}"


def id_for(browser_secret: str) -> str:
    """Return the id of the sign-in that a browser began. The id does not reveal the secret."""
    return tokens.digest(f"id:{browser_secret}")[:32]


def authorization_code(browser_secret: str) -> str:
    """Return what the browser takes to the client. It is valid once the sign-in is confirmed."""
    return tokens.digest(f"code:{browser_secret}")


def begin(ledger: Ledger, request: AuthorizationRequest, browser_secret: str) -> None:
    """Store a new sign-in. Past the limit, drop the oldest whose code nobody has sent."""
    with ledger.database.writing() as db:
        forget_expired(db)
        db.execute(
            "INSERT INTO oauth_sign_ins VALUES (?, ?, ?, ?, ?, 'waiting', NULL, NULL, ?)",
            (
                id_for(browser_secret),
                _unused_code(db),
                tokens.digest(authorization_code(browser_secret)),
                request.client,
                request.model_dump_json(),
                timestamp(ledger.clock() + timedelta(minutes=CODE_MINUTES)),
            ),
        )
        db.execute(
            """DELETE FROM oauth_sign_ins WHERE id IN (
                   SELECT id FROM oauth_sign_ins WHERE person IS NULL
                   ORDER BY expires_at DESC LIMIT -1 OFFSET ?)""",
            (MOST_WAITING,),
        )


def find(db: Connection, sign_in_id: str) -> SignIn | None:
    return _find(db, "oauth_sign_ins.id = ?", sign_in_id)


def find_confirmed(db: Connection, code: str) -> SignIn | None:
    """Return the confirmed sign-in that an authorization code belongs to."""
    return _find(db, "status = 'confirmed' AND authorization_sha256 = ?", tokens.digest(code))


def claim(ledger: Ledger, person: Actor, typed: str) -> SignIn:
    """Return the sign-in that shows this code, which from now on only this person can answer."""
    require_member(person, "connect an agent")
    code, now = re.sub(r"[\W_]", "", typed).upper(), ledger.clock().timestamp()
    key, window = f"wrong-codes:{person.id}", CODE_MINUTES * 60
    with ledger.database.writing() as db:
        wrong = [at for at in bookmarks.get(db, key) or [] if at > now - window]
        if len(wrong) >= MOST_WRONG_CODES:
            minutes = math.ceil((wrong[0] + window - now) / 60)
            raise RefusedError(
                f"You have sent {MOST_WRONG_CODES} codes that were not valid. "
                f"Try again in {minutes} minute{'s' * (minutes > 1)}."
            )
        found = _find(db, "status = 'waiting' AND code = ?", code)
        if found and found.person in (None, person.id):
            tokens.require_room(db, person.id)
            db.execute("UPDATE oauth_sign_ins SET person = ? WHERE id = ?", (person.id, found.id))
            return found
        bookmarks.put(db, key, [*wrong, now], seconds=window)
    raise NotFoundError(
        "That code is not valid. Check it against the sign-in page in your browser. A code works "
        f"once, for {CODE_MINUTES} minutes; for a new one, start the sign-in again from your agent."
    )


def answer(ledger: Ledger, person: Actor, sign_in_id: str, *, confirm: bool) -> SignIn:
    """Confirm or decline a sign-in that this person claimed. Repeating an answer is harmless."""
    require_member(person, "connect an agent")
    status = "confirmed" if confirm else "declined"
    with ledger.database.writing() as db:
        found = find(db, sign_in_id)
        if found is None or found.person != person.id:
            raise NotFoundError(f"That sign-in has expired. {_START_AGAIN}")
        if found.status == "waiting":
            expires_at = timestamp(ledger.clock() + timedelta(minutes=FINISH_MINUTES))
            db.execute(
                "UPDATE oauth_sign_ins SET status = ?, expires_at = ? WHERE id = ?",
                (status, expires_at, found.id),
            )
        elif found.status != status:
            then = _START_AGAIN if confirm else "To end it, revoke its token in my Home tab."
            raise RefusedError(f"You already {found.status} that sign-in. {then}")
    return found


def forget_expired(db: Connection) -> None:
    db.execute(f"DELETE FROM oauth_sign_ins WHERE expires_at <= {NOW}")


def _unused_code(db: Connection) -> str:
    while True:
        code = "".join(secrets.choice(_LETTERS) for _ in range(_CODE_LENGTH))
        if not db.execute("SELECT 1 FROM oauth_sign_ins WHERE code = ?", (code,)).fetchone():
            return code


def _find(db: Connection, condition: str, value: str) -> SignIn | None:
    row = db.execute(
        f"""SELECT oauth_sign_ins.*, name AS client_name
            FROM oauth_sign_ins JOIN oauth_clients ON oauth_clients.id = client
            WHERE {condition} AND expires_at > {NOW}""",
        (value,),
    ).fetchone()
    if row is None:
        return None
    request = AuthorizationRequest.model_validate_json(row["request"])
    return SignIn.model_validate(dict(row) | request.model_dump())
