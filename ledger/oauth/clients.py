"""Registered OAuth clients. Anyone can register one, so all that it says of itself is untrusted."""

import json
from collections.abc import Sequence
from sqlite3 import Connection

from pydantic import BaseModel

from slipmark.ledger.log.timestamps import timestamp
from slipmark.ledger.store import Ledger

MOST_UNUSED = 2_000


class Client(BaseModel):
    id: str
    name: str | None
    redirect_uris: Sequence[str]
    auth_method: str
    secret_sha256: str | None
    scope: str


def register(ledger: Ledger, client: Client) -> None:
    """Store a client. Past the limit, drop the oldest that nobody has signed in with.

    Refusing the new one instead would let anyone fill the table and keep everybody out.
    """
    row = client.model_dump() | {
        "redirect_uris": json.dumps(client.redirect_uris),
        "now": timestamp(ledger.clock()),
    }
    with ledger.database.writing() as db:
        db.execute(
            """INSERT INTO oauth_clients
               VALUES (:id, :name, :redirect_uris, :auth_method, :secret_sha256, :scope, :now)""",
            row,
        )
        db.execute(
            """DELETE FROM oauth_clients WHERE id IN (
                   SELECT id FROM oauth_clients
                   WHERE id NOT IN (SELECT client FROM oauth_grants)
                     AND id NOT IN (SELECT client FROM oauth_sign_ins)
                   ORDER BY registered_at DESC LIMIT -1 OFFSET ?)""",
            (MOST_UNUSED,),
        )


def find(ledger: Ledger, client_id: str) -> Client | None:
    with ledger.reading() as db:
        row = db.execute("SELECT * FROM oauth_clients WHERE id = ?", (client_id,)).fetchone()
    if row is None:
        return None
    return Client.model_validate(dict(row) | {"redirect_uris": json.loads(row["redirect_uris"])})


def forget_erased(db: Connection) -> None:
    """Remove the text of each client whose name was erased from a token.

    One that is still signed in loses only its name, so that it can go on refreshing.
    """
    with_token = "SELECT client FROM oauth_grants JOIN tokens ON tokens.id = token WHERE"
    erased = f"{with_token} tokens.name IS NULL"
    db.execute(f"UPDATE oauth_clients SET name = NULL WHERE id IN ({erased})")
    db.execute(
        f"DELETE FROM oauth_clients WHERE id IN ({erased} EXCEPT {with_token} revoked_at IS NULL)"
    )
    db.execute("DELETE FROM oauth_sign_ins WHERE client NOT IN (SELECT id FROM oauth_clients)")
