from datetime import UTC, datetime, timedelta

import pytest

from slipmark.ledger.store import Ledger
from tests.web.oauth.flow import Client, caller


class Clock:
    ahead = timedelta()

    def __call__(self):
        return datetime.now(UTC) + self.ahead

    def skip(self, **span):
        self.ahead += timedelta(**span)


@pytest.fixture
def ledger(tmp_path):
    with Ledger(tmp_path / "home", create=True, clock=Clock()) as ledger:
        yield ledger


@pytest.fixture
def http(ledger):
    return caller(ledger)


@pytest.fixture
def client(ledger, http):
    return Client(ledger, http)
