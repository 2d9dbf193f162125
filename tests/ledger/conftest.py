import pytest

from slipmark.engines.language.matching import Matcher
from slipmark.ledger.audit.verify import verify
from tests import model
from tests.ledger.team import Team


@pytest.fixture
def unchecked(tmp_path):
    """A team whose ledger the test may damage."""
    team = Team(tmp_path)
    with team.ledger:
        yield team


@pytest.fixture
def team(unchecked):
    """Whatever a test does through the ledger's own functions must still verify."""
    yield unchecked
    assert verify(unchecked.ledger).error is None


@pytest.fixture(params=["model", "words"])
def matching(request, tmp_path):
    """A team with the real matcher."""
    team = Team(tmp_path, Matcher(model.embedder() if request.param == "model" else None))
    with team.ledger:
        yield team
