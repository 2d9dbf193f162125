import pytest

from slipmark.ledger.log.database import Database
from slipmark.ledger.schema import migrations


@pytest.fixture
def db(tmp_path):
    database = Database(tmp_path / "ledger.db", migrations)
    with database.writing() as db:
        yield db
    database.close()
