from datetime import UTC, datetime, timedelta

import pytest

from slipmark.errors import InputError, NotFoundError, RefusedError
from slipmark.ledger import tokens
from slipmark.ledger.access import Actor
from tests.ledger.team import ANA, BEN


def test_a_token_authenticates_and_its_secret_is_stored_nowhere(team):
    secret = tokens.create(team.ledger, "ci", ["upload", "read"], repos=["acme/api"])
    token = tokens.authenticate(team.ledger, secret)
    assert (token.name, token.scopes, token.repos) == ("ci", ["read", "upload"], ["acme/api"])
    for wrong in (secret[:-1], "", "\ud800"):
        assert tokens.authenticate(team.ledger, wrong) is None
    assert not any(secret.encode() in path.read_bytes() for path in team.ledger.home.iterdir())


@pytest.mark.parametrize("named", ["ci", "1"])
def test_a_revoked_token_stops_working_and_frees_its_name(team, named):
    secret = tokens.create(team.ledger, "ci")
    with pytest.raises(InputError, match="in use"):
        tokens.create(team.ledger, "ci")
    assert tokens.revoke(team.ledger, named).revoked_at == team.now
    assert tokens.authenticate(team.ledger, secret) is None
    with pytest.raises(NotFoundError):
        tokens.revoke(team.ledger, named)
    assert tokens.authenticate(team.ledger, tokens.create(team.ledger, "ci")).id == 2


def test_a_token_expires(team):
    secret = tokens.create(team.ledger, "ci", expires_at=team.now + timedelta(days=1))
    assert tokens.authenticate(team.ledger, secret)
    team.wait(days=1)
    assert tokens.authenticate(team.ledger, secret) is None


def test_a_personal_token_replaces_the_last_and_dies_with_its_owner(team):
    first, second, bens = (tokens.create_personal(team.ledger, who) for who in (ANA, ANA, BEN))
    assert tokens.authenticate(team.ledger, first) is None
    assert tokens.authenticate(team.ledger, second).owner == "U1"
    tokens.revoke_owned(team.ledger, "U1")
    assert tokens.authenticate(team.ledger, second) is None
    assert tokens.authenticate(team.ledger, bens)
    with pytest.raises(RefusedError, match="guests"):
        tokens.create_personal(team.ledger, Actor("U9", "guest"))


@pytest.mark.parametrize(
    ("bad", "fault"),
    [
        ({"name": "12"}, "cannot be a number"),
        ({"scopes": []}, "scopes: read"),
        ({"scopes": ["read", "ratify"]}, "scopes: read"),
        ({"repos": ["api"]}, "OWNER/NAME"),
        ({"expires_at": datetime(2020, 1, 1, tzinfo=UTC)}, "expired already"),
    ],
)
def test_a_token_that_could_not_work_is_refused(unchecked, bad, fault):
    with pytest.raises(InputError, match=fault):
        tokens.create(unchecked.ledger, **{"name": "ci", **bad})
