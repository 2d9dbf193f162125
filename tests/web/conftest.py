import pytest

from tests.workflows.sample import open_sample


@pytest.fixture
def ledger(tmp_path):
    with open_sample(tmp_path / "home") as ledger:
        yield ledger
